"""Read or classify a stream of messages on every core, in order, in bounded memory.

Each message comes with a note of the caller's, which is handed back beside its result. A message that
cannot be read gives a Failure; any other NBFilterError ends the run. Workers are forked before the first
result, so the caller must not have a Filter open until then.
"""

import gc
import os
import signal
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from itertools import chain, islice
from typing import TYPE_CHECKING, Generic, NamedTuple, TypeVar, cast

from nbfilter.config.settings import Config
from nbfilter.engine.filter import Filter
from nbfilter.engine.input_checks import is_empty_message
from nbfilter.engine.reader import Reader, in_stages
from nbfilter.errors import InputError, NBFilterError
from nbfilter.lessons import Reading
from nbfilter.mailboxes.sources import Source
from nbfilter.verdict import Verdict

if TYPE_CHECKING:
    from multiprocessing.connection import Connection


class Failure(NamedTuple):
    reason: str


T = TypeVar("T")
Note = TypeVar("Note")
Work = Callable[[list[bytes]], list[T]]
Job = Callable[[], AbstractContextManager[Work[T]]]
Chunk = list[tuple[Source, Note]]
Results = Generator[tuple[Note, T | Failure], None, None]

# A worker's share at one time. It takes longer than a fork does, so two of them are worth the forks.
CHUNK = 250
_CHUNK_BYTES = 16 * 1024 * 1024
# Chunks for each worker that may be under way or waiting for an earlier one.
_AHEAD = 3
# Python's own 700 has it walk a large mailbox's records again and again.
OBJECTS_A_COLLECTION = 50_000
# Teaching is the slower part and has one process, so those that read for it must not take its core.
# At this, two of them weigh about as much as it does. Much more would starve them on a busy machine.
_READER_NICENESS = 4


def read_all(config: Config, messages: Iterable[tuple[Source, Note]]) -> Results[Note, Reading]:
    teacher = os.getpid()

    def job() -> AbstractContextManager[Work[Reading]]:
        if os.getpid() != teacher:
            with suppress(OSError):
                os.nice(_READER_NICENESS)
        return nullcontext(Reader(config).read_many)

    return _in_order(job, messages, config.processes())


def classify_all(
    config: Config,
    messages: Iterable[tuple[Source, Note]],
    user: str | None,
    describe: Callable[[Verdict], T],
) -> Results[Note, T]:
    """The workers `describe` each verdict, so that only what is wanted of it is sent back."""

    @contextmanager
    def job() -> Iterator[Work[T]]:
        with Filter(config.database, config) as mail_filter:
            yield lambda raws: list(map(describe, mail_filter.classify_many(raws, user)))

    return _in_order(job, messages, config.processes())


def _in_order(job: Job[T], messages: Iterable[tuple[Source, Note]], cores: int) -> Results[Note, T]:
    chunks = _chunks(messages)
    first = list(islice(chunks, cores))
    if len(first) > 1:
        yield from _in_parallel(job, first, chunks)
    elif first:
        with job() as work:
            for chunk in chain(first, chunks):
                yield from zip((note for _, note in chunk), _attempt(work, _sources(chunk)), strict=True)


def _chunks(messages: Iterable[tuple[Source, Note]]) -> Iterator[Chunk[Note]]:
    chunk: Chunk[Note] = []
    held = 0
    for source, note in messages:
        chunk.append((source, note))
        held += len(source.content or b"")
        if len(chunk) == CHUNK or held >= _CHUNK_BYTES:
            yield chunk
            chunk, held = [], 0
    if chunk:
        yield chunk


def _attempt(work: Work[T], sources: list[Source]) -> list[T | Failure]:
    results: list[T | Failure] = []
    for loaded in in_stages(map(_load, sources), len):
        done = iter(work([raw for raw in loaded if isinstance(raw, bytes)]))
        results += [next(done) if isinstance(raw, bytes) else raw for raw in loaded]
    return results


def _load(source: Source) -> bytes | Failure:
    try:
        raw = source.read()
    except InputError as error:
        return Failure(str(error))
    return Failure(f"{source.name}: the message is empty") if is_empty_message(raw) else raw


def _in_parallel(job: Job[T], first: list[Chunk[Note]], rest: Iterator[Chunk[Note]]) -> Results[Note, T]:
    """A worker has one chunk at a time, so the two ends of its pipe are never both writing.

    Whichever finishes first is given the next, so that none waits for another.
    """
    from multiprocessing.connection import wait

    with ExitStack() as stack:
        waiting = deque(_Share[Note, T](chunk) for chunk in first)
        busy = dict(zip(_start_workers(job, first, stack), waiting, strict=True))
        idle: list[Connection] = []
        while waiting:
            # Made ready while the workers work.
            following = next(rest, None)
            while waiting and not (following and idle and len(waiting) < _AHEAD * len(first)):
                if (results := waiting[0].results) is not None:
                    yield from zip((note for _, note in waiting.popleft().chunk), results, strict=True)
                    continue
                for pipe in cast("list[Connection]", wait(busy)):
                    busy.pop(pipe).receive(pipe)
                    idle.append(pipe)
            if following:
                waiting.append(share := _Share[Note, T](following))
                busy[idle[-1]] = share
                share.send(idle.pop())


class _Share(Generic[Note, T]):
    """A chunk that a worker was given, with its `results` once they have come."""

    def __init__(self, chunk: Chunk[Note]) -> None:
        self.chunk = chunk
        self.results: list[T | Failure] | None = None

    def send(self, pipe: "Connection") -> None:
        with self._worker_alive():
            pipe.send(_sources(self.chunk))

    def receive(self, pipe: "Connection") -> None:
        with self._worker_alive():
            answer = pipe.recv()
        if isinstance(answer, NBFilterError):
            raise answer
        self.results = answer

    @contextmanager
    def _worker_alive(self) -> Iterator[None]:
        try:
            yield
        except (EOFError, OSError):
            raise NBFilterError(f"a worker process died, at or after {self.chunk[0][0].name}") from None


def _start_workers(job: Job[T], chunks: list[Chunk[Note]], stack: ExitStack) -> "list[Connection]":
    import multiprocessing

    # Nothing made from here on holds a cycle, so the collector would only walk the same objects again.
    gc.freeze()
    gc.set_threshold(OBJECTS_A_COLLECTION)

    context, pipes = multiprocessing.get_context("fork"), []
    for chunk in chunks:
        ours, theirs = context.Pipe()
        pipes.append(stack.enter_context(ours))
        process = context.Process(target=_work, args=(job, _sources(chunk), theirs, pipes))
        with theirs:
            process.start()
        stack.callback(process.join)
        stack.callback(process.kill)
    return pipes


def _sources(chunk: Chunk[Note]) -> list[Source]:
    return [source for source, _ in chunk]


def _work(job: Job[T], sources: list[Source], pipe: "Connection", inherited: Sequence["Connection"]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    for other in inherited:
        other.close()  # So that the parent's death closes our pipe.
    with suppress(EOFError, ConnectionError):
        try:
            with job() as work:
                while True:
                    pipe.send(_attempt(work, sources))
                    sources = pipe.recv()
        except NBFilterError as error:
            pipe.send(error)
