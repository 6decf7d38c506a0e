"""The messages that a command was given. A bad one is reported, the rest go on, and the exit is 1."""

import os
import sys
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import Generic, TypeVar

from nbfilter.cli.printing import complain
from nbfilter.cli.progress import with_progress
from nbfilter.cli.standard_input import piped_message
from nbfilter.engine.bulk import Failure, Results
from nbfilter.errors import InputError
from nbfilter.mailboxes.sources import Source, messages

T = TypeVar("T")
Note = TypeVar("Note")


def messages_at(path: str) -> Iterable[Source]:
    if path == "-":
        return [piped_message()]
    return messages(Path(path))


def one_message(path: str | None) -> bytes:
    found = list(islice(messages_at(path or "-"), 2))
    if len(found) != 1:
        raise InputError(f"{path} must hold exactly one message")
    return found[0].read()


class Inputs(Generic[Note]):
    """`contents` gives the messages at one path, each with a note for whoever gets its result."""

    def __init__(self, paths: Sequence[str], contents: Callable[[str], Iterable[tuple[Source, Note]]]):
        if "" in paths:
            raise InputError("a path is empty")  # As from an unset variable; it would mean this folder.
        self._paths = paths or ["-"]
        self._contents = contents
        self._listed: dict[str, list[tuple[Source, Note]]] = {}
        self._failed = False

    def __iter__(self) -> Iterator[tuple[Source, Note]]:
        for path in self._paths:
            try:
                yield from self._listed.get(path) or self._contents(path)
            except InputError as error:
                self._report(error)

    def successes(
        self, results: Results[Note, T], *, bar: bool = True
    ) -> Generator[tuple[Note, T], None, None]:
        with closing(results):
            shown = bar and sys.stderr.isatty() and "-" not in self._paths
            for note, result in with_progress(results, self._count()) if shown else results:
                if isinstance(result, Failure):
                    self._report(result.reason)
                else:
                    yield note, result

    def finish(self) -> None:
        if self._failed:
            sys.exit(1)

    def _count(self) -> int | None:
        """List the messages ahead of time, unless that would mean holding their bytes."""
        for path in self._paths:
            if os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path):
                return None  # A pipe can be read only once.
            with suppress(InputError):  # It comes again, and is reported, when the path's turn comes.
                found = []
                for source, note in self._contents(path):
                    if source.content is not None:
                        return None
                    found.append((source, note))
                self._listed[path] = found
        return sum(len(self._listed.get(path, ())) for path in self._paths)

    def _report(self, problem: Exception | str) -> None:
        self._failed = True
        complain(problem)
