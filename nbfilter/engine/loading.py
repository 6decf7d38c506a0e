"""The threads that read users' models, each on a connection of its own and with no lock.

Large users have a thread to themselves, so nobody else queues behind them. A load that fails keeps its error
for those who waited, and the next need of that user starts another.
"""

import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from enum import Enum, auto
from queue import SimpleQueue
from typing import TypeVar

from nbfilter.engine.model_lock import ModelLock
from nbfilter.engine.user_cache import Pace
from nbfilter.model.users import UserModel
from nbfilter.store.database import Database, Session
from nbfilter.store.opening import open_database
from nbfilter.store.waits import waiting, watched

_Item = TypeVar("_Item")

# A server that has not answered a loading thread for this long counts as away.
_SILENT_SECONDS = 2.0
# Python runs one thread at a time. So while mail is being scored, a load that is not over at once works and
# rests by turns, each shorter than a message takes.
_AT_ONCE_SECONDS = 0.02
_WORK_SECONDS = 0.0006
_REST_SECONDS = 0.0002
_BUSY_SECONDS = 1.0


class Patience(Enum):
    """What a caller wants while its user's model is being read."""

    WAIT = auto()
    # To be told so by `StillLoading`.
    DEFER = auto()
    # To make do without the user's folders, if all else has been read.
    HURRY = auto()


patience = ContextVar("patience", default=Patience.WAIT)


class Load:
    """`done` holds the error, if there was one. `without_folders` is the model so far, for a large user."""

    def __init__(self, owner: str, lane: "_Lane") -> None:
        self.owner = owner
        self.lane = lane
        self.without_folders: UserModel | None = None
        self.done: Future[Exception | None] = Future()
        self.done.set_running_or_notify_cancel()  # One who gives up waiting cannot cancel it for the rest.

    @property
    def is_hung(self) -> bool:
        return self.lane.is_hung


class StillLoading(Exception):
    """Ask again once the load is done or hung, or in a hurry."""

    def __init__(self, load: Load) -> None:
        self.load = load


class TooLarge(Exception):
    """For the thread of small users."""


# Reads a user's model in a transaction and hands it over. It is told whether large users are to be refused.
Read = Callable[[AbstractContextManager[Session], Load, Pace, bool], None]


class _Lane:
    """`lock` is given if the database is a server, since a load is handed over under it."""

    def __init__(self, lock: ModelLock | None) -> None:
        self._lock = lock
        self.queue: SimpleQueue[Load | None] = SimpleQueue()
        self.thread: threading.Thread | None = None
        self._asking_since: float | None = None

    def note_wait(self, is_waiting: bool) -> None:
        self._asking_since = time.monotonic() if is_waiting else None

    @property
    def is_hung(self) -> bool:
        since = self._asking_since
        waited = 0.0 if since is None else time.monotonic() - since
        return self._lock is not None and max(waited, self._lock.waited()) > _SILENT_SECONDS


class Loader:
    """Whoever scores a message sets `scored_at`, by `time.monotonic`."""

    def __init__(self, location: str, remote_lock: ModelLock | None, read: Read) -> None:
        self._location = location
        self._read = read
        self._lock = threading.Lock()
        self._loads: dict[str, Load] = {}
        self._small, self._large = _Lane(remote_lock), _Lane(remote_lock)
        self.scored_at = 0.0

    def load(self, owner: str) -> Load:
        """The one that is under way, or else a new one."""
        with self._lock:
            if owner not in self._loads:
                self._loads[owner] = Load(owner, self._small)
                self._queue(self._loads[owner])
            return self._loads[owner]

    @property
    def is_hung(self) -> bool:
        return self._small.is_hung

    def close(self) -> None:
        for lane in (self._small, self._large):
            if lane.thread:
                lane.queue.put(None)
                lane.thread.join(_SILENT_SECONDS)
                lane.thread = None

    def _queue(self, load: Load) -> None:
        lane = load.lane
        if lane.thread is None:
            thread = threading.Thread(target=self._work, args=(lane,), name="nbfilter-users", daemon=True)
            thread.start()
            lane.thread = thread
        lane.queue.put(load)

    def _work(self, lane: _Lane) -> None:
        database: Database | None = None
        while load := lane.queue.get():
            failure = None
            try:
                with waiting(lane.note_wait):
                    database = database or open_database(self._location)
                transaction = watched(database.reading(), lane.note_wait)
                with _quick_turns(lane is self._large):
                    self._read(transaction, load, _Pacer(self), lane is self._small)
            except TooLarge:
                load.lane = self._large
                self._queue(load)
                continue
            except Exception as error:
                failure = error
            # Large users are rare, and a server's connections are few.
            if database and (failure or lane is self._large):
                database.close()
                database = None
            with self._lock:
                del self._loads[load.owner]
            load.done.set_result(failure)
        if database:
            database.close()


class _Pacer:
    def __init__(self, loader: Loader) -> None:
        self._loader = loader
        self._rest_at = time.monotonic() + _AT_ONCE_SECONDS

    def __call__(self, items: Iterable[_Item], /) -> Iterator[_Item]:
        for item in items:
            if (now := time.monotonic()) > self._rest_at:
                if now - self._loader.scored_at < _BUSY_SECONDS:
                    time.sleep(_REST_SECONDS)
                self._rest_at = time.monotonic() + _WORK_SECONDS
            yield item


@contextmanager
def _quick_turns(is_wanted: bool) -> Iterator[None]:
    """Between rests, the event loop would wait 5 ms for the interpreter after each system call."""
    usual = sys.getswitchinterval()
    if is_wanted:
        sys.setswitchinterval(_REST_SECONDS)
    try:
        yield
    finally:
        if is_wanted:
            sys.setswitchinterval(usual)
