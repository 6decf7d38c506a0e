"""Take note of verdicts and lessons in memory, and write them out from a thread, so that nobody waits.

Events that find the queue full or the database unusable are dropped from the history, and counted.
"""

import logging
import socket
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Self

from nbfilter.engine.filter import Filter
from nbfilter.errors import StoreError
from nbfilter.lessons import Lesson, Outcome, Receipt
from nbfilter.monitor import Monitor
from nbfilter.store.history import CORRECTION, HEARTBEAT_SECONDS, VERDICT, Event, Health
from nbfilter.verdict import SPAM, UNSURE, Verdict
from nbfilter.web.metrics import Series, Totals, public_class

log = logging.getLogger(__name__)

QUEUE_LENGTH = 20_000
_FLUSH_SECONDS = 1.0
_ERROR_CHARACTERS = 500


class Recorder(Monitor):
    """One for each process. In the watcher's, it reports the watcher's health too."""

    def __init__(
        self,
        totals: Totals,
        mail_filter: Callable[[], Filter],
        plugin_faults: Callable[[], Mapping[str, int]],
        measures_lessons: bool = False,
    ) -> None:
        self.measures_lessons = measures_lessons
        self._mailboxes: int | None = None
        self._totals, self._filter, self._plugin_faults = totals, mail_filter, plugin_faults
        self._lock = threading.Lock()
        self._counts: defaultdict[Series, float] = defaultdict(float)
        self._events: dict[str, list[Event]] = {VERDICT: [], CORRECTION: []}
        self._faults_counted: dict[str, int] = {}
        self._error = ("", 0.0)
        self._reported = Health(socket.gethostname(), 0.0, 0)
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="nbfilter-history", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.join(2 * _FLUSH_SECONDS)

    def scored(self, users: Sequence[str | None], verdicts: Sequence[Verdict], seconds: float) -> None:
        now = time.time()
        with self._lock:
            self._counts["scorings", ""] += 1
            self._counts["scoring_seconds", ""] += seconds
            for user, (label, posteriors, *_) in zip(users, verdicts, strict=True):
                self._counts["verdicts", public_class(label)] += 1
                probability = posteriors.get(SPAM if label == UNSURE else label)
                self._queue(VERDICT, Event(now, user or "", label, probability))

    def taught(self, lessons: Sequence[Lesson], receipts: Sequence[Receipt]) -> None:
        now = time.time()
        with self._lock:
            for lesson, receipt in zip(lessons, receipts, strict=True):
                if receipt.outcome == Outcome.UNCHANGED:
                    continue
                self._counts["lessons", receipt.outcome.value] += 1
                was = receipt.was if receipt.outcome == Outcome.RELABELLED else receipt.verdict
                if was and receipt.now and was != receipt.now and not lesson.hint:
                    self._counts["corrections", ""] += 1
                    self._queue(CORRECTION, Event(now, lesson.user or "", receipt.now, receipt.before, was))

    def count(self, metric: str) -> None:
        with self._lock:
            self._counts[metric, ""] += 1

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
        with self._lock:
            events, self._events = self._events, {VERDICT: [], CORRECTION: []}
        waiting = sum(map(len, events.values()))
        try:
            if waiting:
                self._filter().history().record(events[VERDICT], events[CORRECTION])
                waiting = 0
            if self._mailboxes is not None:
                self._report(self._mailboxes)
        except StoreError:
            self._totals.add({("history_dropped", ""): waiting})

    def _queue(self, kind: str, event: Event) -> None:
        if len(self._events[kind]) < QUEUE_LENGTH:
            self._events[kind].append(event)
        else:
            self._counts["history_dropped", ""] += 1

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

    def _run(self) -> None:
        stopping = False
        while not stopping:
            stopping = self._stopping.wait(_FLUSH_SECONDS)
            try:
                self.flush()
            except Exception:
                log.exception("could not write the history and metrics")
