"""The lock on a process's models: any number of threads may score, or one may change them.

A thread that changes the models has to ask the database as it goes. If a server leaves it waiting, scoring
goes on beside it, from the models as they stand, and it resumes only when that scoring is done.
"""

import threading
import time

# Far longer than a query takes on a healthy server, and far shorter than `score_seconds`.
_HUNG_SECONDS = 0.2


class ModelLock:
    """`with` it, or `acquire` it, to change the models. That may be nested, but never with `share`."""

    def __init__(self) -> None:
        self._turn = threading.RLock()
        self._mutex = threading.Lock()
        self._changed = threading.Condition(self._mutex)
        self._sharers = 0
        self._holder: int | None = None
        self._depth = 0
        self._asking_since: float | None = None

    def acquire(self) -> bool:
        self._turn.acquire()
        with self._mutex:
            self._holder = threading.get_ident()
            self._depth += 1
            self._changed.wait_for(lambda: not self._sharers)
        return True

    def release(self) -> None:
        with self._mutex:
            self._depth -= 1
            if not self._depth:
                self._holder = self._asking_since = None
                self._changed.notify_all()
        self._turn.release()

    def __enter__(self) -> None:
        self.acquire()

    def __exit__(self, *_: object) -> None:
        self.release()

    def share(self, wait: bool) -> bool:
        """To score. If it gives True, call `unshare` afterwards."""
        with self._mutex:
            while self._holder is not None and self.waited() < _HUNG_SECONDS:
                if not wait:
                    return False
                self._changed.wait(_HUNG_SECONDS / 4)
            self._sharers += 1
        return True

    def unshare(self) -> None:
        with self._mutex:
            self._sharers -= 1
            if self._holder is not None:
                self._changed.notify_all()

    def note_wait(self, is_waiting: bool) -> None:
        """For `store.waits`. Only the holder's waits count."""
        if self._holder == threading.get_ident():
            with self._mutex:
                self._asking_since = time.monotonic() if is_waiting else None
                self._changed.wait_for(lambda: not self._sharers)

    def waited(self) -> float:
        """For how many seconds the holder has been waiting for the server."""
        since = self._asking_since
        return 0.0 if since is None else time.monotonic() - since
