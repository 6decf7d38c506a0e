"""Verdicts for every listener, off the event loop. A fault or a time-out gives `unscored`."""

import asyncio
import logging
from contextlib import suppress
from queue import SimpleQueue
from threading import Thread
from typing import Protocol

from nbfilter.endpoints.faults import describe
from nbfilter.verdict import Verdict, unscored

log = logging.getLogger(__name__)

# More than one, so that a slow message does not hold up the rest.
_THREADS = 4


class Classifier(Protocol):
    """The part of `Filter` that listeners use."""

    def classify(self, raw: bytes, user: str | None = None) -> Verdict: ...
    def classify_shared(self, raw: bytes) -> Verdict: ...
    def user(self, address: str) -> str: ...


class Scoring:
    """Its threads are daemons, unlike an executor's, so a stuck one cannot keep the process alive."""

    def __init__(self, classifier: Classifier, seconds: float) -> None:
        self._classifier = classifier
        self._seconds = seconds
        # Only the future is queued, so a job that times out while waiting lets go of its message.
        self._queue: SimpleQueue[asyncio.Future[Verdict] | None] = SimpleQueue()
        self._jobs: dict[asyncio.Future[Verdict], tuple[bytes, str | None]] = {}
        self._threads: list[Thread] = []

    async def verdict(self, raw: bytes, user: str | None) -> Verdict:
        """The user's own verdict, or with no user the shared model's."""
        if len(self._threads) <= len(self._jobs) < _THREADS:
            self._add_thread()
        loop = asyncio.get_running_loop()
        future: asyncio.Future[Verdict] = loop.create_future()
        self._jobs[future] = raw, user
        self._queue.put(future)
        timer = loop.call_later(self._seconds, self._give_up, future)
        try:
            return await future
        finally:
            timer.cancel()
            del self._jobs[future]

    def close(self) -> None:
        while self._threads:
            self._threads.pop()
            self._queue.put(None)

    def _add_thread(self) -> None:
        thread = Thread(target=self._work, name="nbfilter-scoring", daemon=True)
        thread.start()
        self._threads.append(thread)

    def _give_up(self, future: asyncio.Future[Verdict]) -> None:
        log.warning("scoring took more than %g s", self._seconds)
        if len(self._threads) < _THREADS:
            self._add_thread()  # One may be stuck for good.
        _settle(future, unscored())

    def _work(self) -> None:
        while (future := self._queue.get()) is not None:
            self._score(future)

    def _score(self, future: asyncio.Future[Verdict]) -> None:
        if (job := self._jobs.get(future)) is None:
            return
        raw, user = job
        try:
            if user is None:
                verdict = self._classifier.classify_shared(raw)
            else:
                verdict = self._classifier.classify(raw, user=user)
        except Exception as error:
            log.error("scoring failed: %s", describe(error))
            verdict = unscored()
        with suppress(RuntimeError):  # The loop has closed, so nobody is waiting.
            future.get_loop().call_soon_threadsafe(_settle, future, verdict)


def _settle(future: asyncio.Future[Verdict], verdict: Verdict) -> None:
    if not future.done():
        future.set_result(verdict)
