"""Take note of verdicts in memory, and write them to the record from a thread, so that no mail waits.

While the database cannot be written they are kept and tried again. Those that find the queue full are left
out of the record, and that is logged.
"""

import logging
import threading
from collections import deque
from collections.abc import Callable
from typing import Self

from nbfilter.delivery import Delivery
from nbfilter.engine.filter import Filter
from nbfilter.errors import StoreError
from nbfilter.monitor import Monitor

log = logging.getLogger(__name__)

QUEUE_LENGTH = 20_000
_FLUSH_SECONDS = 1.0


class Recorder(Monitor):
    """One for each process."""

    keeps_verdicts = True

    def __init__(self, mail_filter: Callable[[], Filter]) -> None:
        self._filter = mail_filter
        self._waiting: deque[Delivery] = deque()
        self._is_dropping = False
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="nbfilter-history", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.join(2 * _FLUSH_SECONDS)
        if self._waiting:
            log.warning("%d verdicts could not be written to the record", len(self._waiting))

    def delivered(self, delivery: Delivery) -> None:
        if len(self._waiting) < QUEUE_LENGTH:
            self._waiting.append(delivery)
        else:
            self.dropped(1)

    def dropped(self, verdicts: int) -> None:
        if not self._is_dropping:
            log.warning("the record of verdicts cannot be written, and some are being left out of it")
        self._is_dropping = True

    def flush(self) -> None:
        """For one thread at a time."""
        if not (batch := list(self._waiting.copy())):
            return
        try:
            self._filter().record(batch)
        except StoreError:
            return
        except Exception:
            log.exception("could not write to the record of verdicts")
            self.dropped(len(batch))
        else:
            self._is_dropping = False
        for _ in batch:
            self._waiting.popleft()

    def _run(self) -> None:
        stopping = False
        while not stopping:
            stopping = self._stopping.wait(_FLUSH_SECONDS)
            try:
                self.flush()
            except Exception:
                log.exception("could not write the history and metrics")
