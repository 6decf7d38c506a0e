"""Run one plugin's code with a deadline. A failure is logged and counted, and raised as a Fault.

A thread cannot be killed, so a call that overruns is left behind, and their number is bounded. No thread
outlives its call, which leaves nothing to close and nothing for a fork to miss.
"""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

log = logging.getLogger(__name__)

T = TypeVar("T")

MOST_THREADS = 8
MOST_OVERDUE = 3


class Fault(Exception):
    """The plugin gave no answer that can be used."""


class Guard:
    def __init__(self, name: str, faults: Counter[tuple[str, str]]) -> None:
        self._name, self._faults = name, faults
        self._slots = threading.Semaphore(MOST_THREADS)
        self._lock = threading.Lock()
        self._overdue: set[object] = set()

    def run(self, what: str, call: Callable[[], T], seconds: float) -> T:
        if len(self._overdue) >= MOST_OVERDUE:
            raise self.fault("skipped", "is left out until a call that hangs returns")
        deadline = time.monotonic() + seconds
        if not self._slots.acquire(timeout=seconds):
            raise self.fault("timeout", f"had no thread free for {what}")
        answer: Future[T] = Future()
        try:
            threading.Thread(target=self._work, args=(call, answer), name="plugin", daemon=True).start()
        except RuntimeError as refusal:
            self._slots.release()
            raise self.fault("error", f"got no thread for {what}") from refusal
        try:
            error = answer.exception(max(0.0, deadline - time.monotonic()))
        except TimeoutError:
            self._overdue.add(answer)
            answer.add_done_callback(self._overdue.discard)
            raise self.fault("timeout", f"took more than {seconds:g} s in {what}") from None
        if error is not None:
            raise self.fault("error", f"failed in {what}: {error!r:.300}") from error
        return answer.result()

    def fault(self, kind: str, problem: str) -> Fault:
        with self._lock:
            self._faults[self._name, kind] += 1
            count = self._faults[self._name, kind]
        # A plugin that fails on every message must not flood the log.
        if count <= 10 or count.bit_count() == 1:
            log.error("the plugin %r %s (%s %d)", self._name, problem, kind, count)
        return Fault(f"the plugin {self._name!r} {problem}")

    def _work(self, call: Callable[[], T], answer: Future[T]) -> None:
        try:
            answer.set_result(call())
        except BaseException as error:  # Even sys.exit() is only the plugin's failure.
            answer.set_exception(error)
        finally:
            self._slots.release()
