"""Verdicts for every listener. A fault or a time-out gives `unscored`.

Handing work to a thread costs about as much as scoring, so a small message for one user is scored in the
event loop whenever that needs no waiting: for the database, a plugin, or the process that parses attachments.
Input that has already come is read first, and the messages that are then ready make one batch. The loop never
sleeps while it holds one.
A message whose user's model is still being read waits in the event loop, and so takes up no thread.
"""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import zip_longest
from queue import SimpleQueue
from threading import Thread
from typing import NamedTuple, Protocol

from nbfilter.config.settings import Config
from nbfilter.delivery import Delivery, probability_of
from nbfilter.endpoints.faults import describe
from nbfilter.engine.grounds import from_the_header
from nbfilter.engine.loading import Load, Patience, StillLoading, patience
from nbfilter.entry import NOBODY
from nbfilter.lessons import Lesson, Reading, Receipt
from nbfilter.monitor import Monitor
from nbfilter.verdict import Verdict, public_class, unscored

log = logging.getLogger(__name__)

# More than one, so that a slow message does not hold up the rest.
_THREADS = 4
_SMALL_BYTES = 64 * 1024
# A batch holds up the event loop, so it ends once it has this much.
_BATCH_BYTES = 4 * _SMALL_BYTES
# How long a batch may be put off for other clients' input. With four busy clients, batches grow from 1.4
# messages to 3.
_GATHER_SECONDS = 0.002
_MOST_LOGGED = 20
# How often a message that waits for a load looks whether the load is hung.
_LOOK_SECONDS = 0.1
# After this share of `score_seconds`, a verdict without the user's folders is better than none.
_HURRY_AFTER = 0.8


class Classifier(Protocol):
    """The part of `Filter` that listeners use."""

    @property
    def monitor(self) -> Monitor: ...

    def read_for_scoring(self, raw: bytes) -> Reading: ...
    def classify(self, message: bytes | Reading, user: str | None = None) -> Verdict: ...
    def classify_shared(self, message: bytes | Reading) -> Verdict: ...
    def classify_at_once(self, mail: Sequence[tuple[bytes, str | None]]) -> list[Verdict | None]: ...
    def user(self, address: str) -> str: ...
    def teach(self, lessons: Sequence[Lesson]) -> list[Receipt]: ...


@dataclass
class _Job:
    """`load` is what the next verdict waits for. No verdict is put off twice."""

    message: bytes | Reading
    users: Sequence[str | None]
    verdicts: list[Verdict] = field(default_factory=list)
    load: Load | None = None


class _Ready(NamedTuple):
    """A message for the next batch. Its verdict is None if it must go to a thread."""

    raw: bytes
    user: str | None
    verdict: asyncio.Future[Verdict | None]


class Scoring:
    """Its threads are daemons, unlike an executor's, so a stuck one cannot keep the process alive."""

    def __init__(self, classifier: Classifier, config: Config) -> None:
        self._classifier = classifier
        self._config = config
        self._seconds = config.limits.score_seconds
        # Only the future is queued, so a job that times out while waiting lets go of its message.
        self._queue: SimpleQueue[asyncio.Future[None] | None] = SimpleQueue()
        self._jobs: dict[asyncio.Future[None], _Job] = {}
        self._threads: list[Thread] = []
        self._loop = asyncio.get_running_loop()
        self._ready: deque[_Ready] = deque()
        self._is_stirred = False

    def stir(self) -> None:
        """A client has been heard, so the loop's next turn may bring another message."""
        self._is_stirred = True

    async def verdicts(self, raw: bytes, users: Sequence[str | None]) -> list[Verdict]:
        """Each user's own verdict, or for None the shared model's. The message is tokenised once."""
        began = time.perf_counter()
        is_quick = len(users) == 1 and len(raw) <= _SMALL_BYTES
        verdict = await self._in_batch(raw, users[0]) if is_quick else None
        reached = [verdict] if verdict else await self._in_thread(raw, users)
        self._classifier.monitor.scored(time.perf_counter() - began)
        return [each if each.posteriors else self.passed_over(raw) for each in reached]

    def passed_over(self, raw: bytes) -> Verdict:
        """`unscored`, with enough of the message to find it by in the record."""
        return from_the_header(unscored(), raw, self._config)

    async def answer(self, raw: bytes, user: str | None, via: str) -> Verdict:
        """For a client that delivers the message itself, and so has the verdict recorded at once."""
        (verdict,) = await self.verdicts(raw, [user])
        self.delivered(verdict, (user or NOBODY,), via)
        return verdict

    def delivered(
        self, verdict: Verdict, users: Iterable[str], via: str, refused: bool = False, may_repeat: bool = True
    ) -> None:
        """Have it recorded for each of those who get this copy. See `Delivery`."""
        now = time.time()
        for user in users:
            self._classifier.monitor.delivered(Delivery(now, user, via, verdict, refused, may_repeat))

    def close(self) -> None:
        while self._threads:
            self._threads.pop()
            self._queue.put(None)

    def _in_batch(self, raw: bytes, user: str | None) -> asyncio.Future[Verdict | None]:
        if not self._ready:
            self._loop.call_soon(self._gather, time.monotonic() + _GATHER_SECONDS)
        self._ready.append(ready := _Ready(raw, user, self._loop.create_future()))
        self.stir()
        return ready.verdict

    def _gather(self, until: float) -> None:
        if self._is_stirred and time.monotonic() < until:
            self._is_stirred = False
            self._loop.call_soon(self._gather, until)
        else:
            self._score_ready()

    def _score_ready(self) -> None:
        batch, size = [], 0
        while self._ready and size < _BATCH_BYTES:
            batch.append(self._ready.popleft())
            size += len(batch[-1].raw)
        if self._ready:
            self._loop.call_soon(self._score_ready)
        verdicts: list[Verdict | None] = []
        try:
            verdicts = self._at_once([each[:2] for each in batch])
        finally:  # A compiled library's panic is no Exception, and must not leave the batch waiting.
            for ready, verdict in zip_longest(batch, verdicts):
                if not ready.verdict.done():
                    ready.verdict.set_result(verdict)

    def _at_once(self, mail: list[tuple[bytes, str | None]]) -> list[Verdict | None]:
        try:
            return self._classifier.classify_at_once(mail)
        except Exception as error:
            if len(mail) > 1:  # The fault may be one message's, and must not spoil the rest.
                return [self._at_once([each])[0] for each in mail]
            _report(error)
            return [unscored()]

    async def _in_thread(self, raw: bytes, users: Sequence[str | None]) -> list[Verdict]:
        job, hurry_at = _Job(raw, users), time.monotonic() + _HURRY_AFTER * self._seconds
        try:
            async with asyncio.timeout(self._seconds):
                await self._run(job)
                while load := job.load:
                    done = asyncio.wrap_future(load.done)
                    while not (done.done() or load.is_hung):
                        if load.without_folders and time.monotonic() > hurry_at:
                            break
                        await asyncio.wait([done], timeout=_LOOK_SECONDS)
                    await self._run(job)
        except TimeoutError:
            log.warning("scoring took more than %g s", self._seconds)
            if len(self._threads) < _THREADS:
                self._add_thread()  # One may be stuck for good.
        reached = job.verdicts.copy()  # After a time-out, the thread may still add one.
        return reached + [unscored() for _ in users[len(reached) :]]

    async def _run(self, job: _Job) -> None:
        if len(self._threads) <= len(self._jobs) < _THREADS:
            self._add_thread()
        future: asyncio.Future[None] = self._loop.create_future()
        self._jobs[future] = job
        self._queue.put(future)
        try:
            await future
        finally:
            del self._jobs[future]

    def _add_thread(self) -> None:
        thread = Thread(target=self._work, name="nbfilter-scoring", daemon=True)
        thread.start()
        self._threads.append(thread)

    def _work(self) -> None:
        while (future := self._queue.get()) is not None:
            self._score(future)

    def _score(self, future: asyncio.Future[None]) -> None:
        if (job := self._jobs.get(future)) is None:
            return
        has_waited, job.load = job.load is not None, None
        try:
            if len(job.users) > 1 and not isinstance(job.message, Reading):
                job.message = self._classifier.read_for_scoring(job.message)
            for user in job.users[len(job.verdicts) :]:
                if future in self._jobs:
                    patience.set(Patience.HURRY if has_waited else Patience.DEFER)
                    job.verdicts.append(self._classify(job.message, user))
                    has_waited = False
        except StillLoading as waiting:
            job.load = waiting.load
        except Exception as error:
            _report(error)
        with suppress(RuntimeError):  # The loop has closed, so nobody is waiting.
            future.get_loop().call_soon_threadsafe(_settle, future)

    def _classify(self, message: bytes | Reading, user: str | None) -> Verdict:
        try:
            if user is None:
                return self._classifier.classify_shared(message)
            return self._classifier.classify(message, user=user)
        except StillLoading:
            raise
        except Exception as error:
            _report(error)
            return unscored()


def for_the_log(verdicts: Sequence[Verdict | None]) -> str:
    """Of one message's copies, with None for one that is not ours to judge.

    The Message-ID is quoted, so it cannot forge a line, and no folder is named.
    """
    message_id = next((verdict.grounds.message_id for verdict in verdicts if verdict), "")
    copies = sorted(set(map(_class_and_probability, verdicts))) or [("-", "-")]
    labels, chances = map(",".join, zip(*copies[:_MOST_LOGGED], strict=True))
    return f"class={labels} probability={chances} message_id={message_id!r}"


def _class_and_probability(verdict: Verdict | None) -> tuple[str, str]:
    if verdict is None:
        return "untagged", "-"
    chance = probability_of(verdict)
    return public_class(verdict.label), "-" if chance is None else f"{chance:.3f}"


def _report(error: Exception) -> None:
    log.error("scoring failed: %s", describe(error))


def _settle(future: asyncio.Future[None]) -> None:
    if not future.done():
        future.set_result(None)
