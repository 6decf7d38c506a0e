"""The Recorder of a daemon that has an `http` listener: it also keeps the metrics and the watcher's health.

They too are noted in memory and written from its thread. Health that cannot be written is tried again.
"""

import socket
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from nbfilter.delivery import Delivery
from nbfilter.engine import recorder
from nbfilter.engine.filter import Filter
from nbfilter.errors import StoreError
from nbfilter.lessons import Lesson, Outcome, Receipt
from nbfilter.store.history import HEARTBEAT_SECONDS, Health
from nbfilter.verdict import public_class
from nbfilter.web.metrics import Series, Totals

_ERROR_CHARACTERS = 500


class Recorder(recorder.Recorder):
    """One for each process. In the watcher's, it reports the watcher's health too."""

    def __init__(
        self,
        totals: Totals,
        mail_filter: Callable[[], Filter],
        plugin_faults: Callable[[], Mapping[str, int]],
    ) -> None:
        super().__init__(mail_filter)
        self._mailboxes: int | None = None
        self._totals, self._plugin_faults = totals, plugin_faults
        self._lock = threading.Lock()
        self._counts: defaultdict[Series, float] = defaultdict(float)
        self._faults_counted: dict[str, int] = {}
        self._error = ("", 0.0)
        self._reported = Health(socket.gethostname(), 0.0, 0)

    def scored(self, seconds: float) -> None:
        with self._lock:
            self._counts["scorings", ""] += 1
            self._counts["scoring_seconds", ""] += seconds

    def delivered(self, delivery: Delivery) -> None:
        with self._lock:
            self._counts["verdicts", public_class(delivery.verdict.label)] += 1
        super().delivered(delivery)

    def dropped(self, verdicts: int) -> None:
        super().dropped(verdicts)
        self.count("history_dropped", verdicts)

    def taught(self, lessons: Sequence[Lesson], receipts: Sequence[Receipt]) -> None:
        with self._lock:
            for receipt in receipts:
                if receipt.outcome != Outcome.UNCHANGED:
                    self._counts["lessons", receipt.outcome.value] += 1

    def corrected(self, verdicts: int) -> None:
        self.count("corrections", verdicts)

    def count(self, metric: str, amount: int = 1) -> None:
        with self._lock:
            self._counts[metric, ""] += amount

    def watching(self, mailboxes: int) -> None:
        self._mailboxes = mailboxes

    def watcher_failed(self, error: str) -> None:
        # A path may hold bytes that are not text.
        text = error[:_ERROR_CHARACTERS].encode(errors="backslashreplace").decode()
        with self._lock:
            self._counts["watcher_errors", ""] += 1
            self._error = (text, time.time())

    def metrics(self) -> bytes:
        """Other processes' counts may be a second old."""
        self._add_counts()
        return self._totals.exposition()

    def flush(self) -> None:
        self._add_counts()
        super().flush()
        if self._mailboxes is not None:
            with suppress(StoreError):
                self._report(self._mailboxes)

    def _add_counts(self) -> None:
        with self._lock:
            for plugin, faults in self._plugin_faults().items():
                if new := faults - self._faults_counted.get(plugin, 0):
                    self._counts["plugin_faults", plugin] += new
                    self._faults_counted[plugin] = faults
            counts, self._counts = self._counts, defaultdict(float)
        if counts:
            self._totals.add(counts)

    def _report(self, mailboxes: int) -> None:
        last, (error, error_at) = self._reported, self._error
        health = Health(
            last.host, time.time(), mailboxes, error if error_at > last.error_at else "", error_at
        )
        if (
            health.error
            or mailboxes != last.mailboxes
            or health.heartbeat - last.heartbeat >= HEARTBEAT_SECONDS
        ):
            self._filter().history().report(health)
            self._reported = health
