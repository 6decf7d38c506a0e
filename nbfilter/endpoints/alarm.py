"""A connection's time limit, which is set and cleared at every exchange and hardly ever reached."""

import asyncio
from collections.abc import Callable
from math import inf
from time import monotonic


class Alarm:
    """The event loop's timers are dear, so one is kept running, and is moved on only when it fires early."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._due = self._fires_at = inf
        self._ring: Callable[[], None] | None = None
        self._timer: asyncio.TimerHandle | None = None

    def set(self, seconds: float, ring: Callable[[], None]) -> None:
        self._due, self._ring = monotonic() + seconds, ring
        if self._due < self._fires_at:
            self._start(seconds)

    def clear(self) -> None:
        self._ring = None

    def close(self) -> None:
        self._ring, self._fires_at = None, inf
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def _start(self, seconds: float) -> None:
        if self._timer:
            self._timer.cancel()
        self._fires_at, self._timer = self._due, self._loop.call_later(seconds, self._fire)

    def _fire(self) -> None:
        self._fires_at, self._timer = inf, None
        if self._ring is None:
            return
        if (left := self._due - monotonic()) > 0:
            self._start(left)
        else:
            self._ring()
