"""A process that reads a first look's next batch while the one in hand is learned.

It only saves time. If it cannot start, or dies, that is logged, and the watcher reads the mail itself.
"""

import logging
import subprocess
import sys
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from weakref import WeakSet

from nbfilter.config.settings import Config
from nbfilter.engine.reader import Reader, in_stages
from nbfilter.lessons import Reading

log = logging.getLogger(__name__)

# Twice a usual batch. What is past this is left for the watcher to read.
_MOST_BYTES = 4_000_000
# A fork of a process with threads is not safe, so the child starts afresh.
_PROGRAM = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"

Readings = dict[bytes, Reading]
"""By the whole message, so that a file which has changed since is not taken for what it was."""


class ReadAhead:
    """For one thread. The process starts at the first need, and lasts until `close`.

    Callers may hold only `most_batches` at a time, which bounds the memory however many mailboxes wait.
    """

    def __init__(self, config: Config, most_batches: int) -> None:
        self._most_batches = most_batches
        self._held: WeakSet[Future[Readings]] = WeakSet()
        self._config = Config(database=config.database, reading=config.reading, upstream=config.upstream)
        # A plugin's faults are counted where it runs.
        self._is_of_use = config.processes() > 1 and not config.plugins.enabled
        self._child: _Child | None = None

    def begin(self, raws: Iterable[bytes]) -> Future[Readings] | None:
        """It may read only the first few of them, or none."""
        if not self._is_of_use or len(self._held) >= self._most_batches:
            return None
        taken, room = [], _MOST_BYTES
        for raw in raws:
            if (room := room - len(raw)) < 0:
                break
            taken.append(raw)
        if not taken:
            return None
        try:
            self._child = self._child or _Child(self._config)
        except OSError as error:
            log.warning("cannot start a process to read ahead, so first looks are slower: %s", error)
            self._is_of_use = False
            return None
        self._held.add(coming := self._child.begin(taken))
        return coming

    def close(self) -> None:
        if self._child:
            self._child.stop()
        self._child = None


class _Child:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._line, theirs = Pipe()
        with theirs:
            # In a session of its own, since the daemon decides what a terminal's signals mean.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", _PROGRAM, *map(str, sys.path)],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                start_new_session=True,
            )
        self._asking = ThreadPoolExecutor(1, "read-ahead")
        self._has_ended = False

    def begin(self, raws: list[bytes]) -> Future[Readings]:
        return self._asking.submit(self._read, raws)

    def stop(self) -> None:
        self._has_ended = True
        self._process.kill()
        self._process.wait()
        self._asking.shutdown()
        self._line.close()

    def _read(self, raws: list[bytes]) -> Readings:
        try:
            self._line.send((self._config, raws))
            return dict(zip(raws, self._line.recv(), strict=True))
        except (EOFError, OSError):
            if not self._has_ended:
                log.warning("the process that reads ahead has died, so this first look is slower")
            self._has_ended = True
            return {}


def serve() -> None:
    """The child's work, which ends when its parent does."""
    line = Connection(sys.stdin.fileno())
    with suppress(EOFError, ConnectionError):
        while True:
            config, raws = line.recv()
            reader = Reader(config)
            line.send([reading for stage in in_stages(raws, len) for reading in reader.read_many(stage)])
