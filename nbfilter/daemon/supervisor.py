"""Bind the sockets, start the children, replace any that die, and reload or stop on a signal.

The supervisor has one thread and keeps no database open, which makes it safe to fork at any time. If the
first start fails it raises an NBFilterError and leaves nothing running; if a reload fails, nothing changes.
"""

import logging
import math
import signal
import socket
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Self

from nbfilter.config.listen import Listen
from nbfilter.config.location import is_url, without_password
from nbfilter.config.settings import Config
from nbfilter.daemon.child import EXIT_SECONDS, Child
from nbfilter.daemon.notify import Notifier
from nbfilter.daemon.outage import is_outage
from nbfilter.daemon.preloading import preload
from nbfilter.daemon.shared_state import SharedState
from nbfilter.daemon.workers import Service, relaying, watching
from nbfilter.endpoints.accepting import Slot, shared_counts
from nbfilter.endpoints.listeners import bind
from nbfilter.engine.filter import Filter
from nbfilter.errors import NBFilterError, StoreError
from nbfilter.mailboxes.roles import Roles

log = logging.getLogger(__name__)

_SIGNALS = {signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGALRM, signal.SIGCHLD}
# A child that dies at once must not make us spin.
_RESTART_SECONDS = 1.0
_PINGS_PER_WATCHDOG = 4


class Supervisor:
    """Serving from `__enter__` to `__exit__`. `load` gives the settings, at the start and at each reload."""

    def __init__(self, load: Callable[[], Config]) -> None:
        self.config = load()
        self.location = ""
        self._load = load
        self._systemd = Notifier()
        self._sockets: list[socket.socket] = []
        self._children: list[Child] = []
        self._shared: SharedState | None = None
        self._counts = shared_counts(1)
        self._spawn_at = self._ping_at = 0.0

    def __enter__(self) -> Self:
        # Signals are taken in turn by sigwait, so none can land between a fork and the child's handlers.
        for number in (signal.SIGCHLD, signal.SIGHUP):
            signal.signal(number, lambda *_: None)
        signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)
        with ExitStack() as undo:
            undo.push(self)
            self._adopt(self.config)
            self._fill()
            undo.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        for sock in self._sockets:
            sock.close()  # New clients are refused, rather than left waiting in the backlog.
        for child in self._children:
            child.pipe.close()
        signal.setitimer(signal.ITIMER_REAL, 0)
        if signal.SIGALRM in signal.sigpending():
            signal.sigwait({signal.SIGALRM})
        signal.setitimer(signal.ITIMER_REAL, self.config.limits.shutdown_seconds + EXIT_SECONDS)
        while living := [child.process for child in self._children if child.process.is_alive()]:
            # A repeated SIGTERM means nothing new: wrappers send it to the process and to its group.
            if signal.sigwait(_SIGNALS) in (signal.SIGINT, signal.SIGALRM):
                for process in living:
                    process.kill()

    def addresses(self) -> list[str]:
        """Each listener's address, with the port that the system chose for a port of 0."""
        return [
            listen.address
            if sock.family == socket.AF_UNIX
            else f"{listen.address.rpartition(':')[0]}:{sock.getsockname()[1]}"
            for listen, sock in zip(self.config.listen, self._sockets, strict=True)
        ]

    def run(self, reloaded: Callable[[], None]) -> None:
        """Keep the children alive until SIGTERM or SIGINT."""
        self._systemd.ready()
        # Stop signals have lower numbers than SIGCHLD, so they are taken first.
        while (number := self._next_signal()) not in (signal.SIGTERM, signal.SIGINT):
            if number == signal.SIGHUP:
                self._reload(reloaded)
            self._reap()
            try:
                if time.monotonic() >= self._spawn_at:
                    self._fill()
            except (NBFilterError, OSError) as error:
                log.error("cannot replace it yet: %s", error)
                self._spawn_at = time.monotonic() + _RESTART_SECONDS
            self._feed_watchdog()
        self._systemd.stopping()
        log.info("stopping once the messages in flight are done; press Ctrl-C again to stop now")

    def _next_signal(self) -> int:
        """SIGALRM comes when something is due, so an idle daemon sleeps."""
        times = [child.deadline for child in self._children]
        times += [self._spawn_at] if self._missing() else []
        times += [self._ping_at] if self._systemd.watchdog_seconds else []
        wait = min(times, default=math.inf) - time.monotonic()
        signal.setitimer(signal.ITIMER_REAL, min(max(wait, 0.01), 3600))
        return signal.sigwait(_SIGNALS)

    def _reload(self, reloaded: Callable[[], None]) -> None:
        self._systemd.reloading()
        try:
            self._adopt(self._load())
        except Exception as error:  # Whatever is wrong with the new settings, the old ones work.
            expected = isinstance(error, NBFilterError | OSError)
            log.error("not reloaded, so the old settings stay: %s", error, exc_info=not expected)
            self._systemd.ready(f"Running on the old settings: {error}")
        else:
            reloaded()
            self._systemd.ready()

    def _adopt(self, config: Config) -> None:
        """Start workers on these settings, and only then retire the children that there were."""
        old = [child for child in self._children if not child.retired]
        spare = dict(zip(self._sockets, self.config.listen, strict=False))
        with ExitStack() as undo:
            sockets = []
            for listen in config.listen:
                kept = next((sock for sock, was in spare.items() if _same_socket(was, listen)), None)
                if kept:
                    del spare[kept]
                sockets.append(kept or undo.enter_context(bind(listen)))
            location = _prepared_database(config, may_be_down=not old)
            # The watcher's settings are checked while refusing them is still possible.
            Roles(config.folders)
            preload(config)
            counts = shared_counts(config.processes())
            self._start([relaying] * _workers(config), config, sockets, counts)
            undo.pop_all()
        for child in old:
            child.retire()
        for sock in spare:
            sock.close()
        self.config, self.location, self._sockets, self._counts = config, location, sockets, counts

    def _start(
        self, services: list[Service], config: Config, sockets: Sequence[socket.socket], counts: memoryview
    ) -> None:
        """All of them, or none."""
        dropped = [sock for sock in self._sockets if sock not in sockets]
        shared, first = self._shared_for(config), len(self._children)
        try:
            for service in services:
                pipes = [child.pipe for child in self._children]
                slot = self._free_slot(counts) if service is relaying else Slot(shared_counts(1), 0)
                self._children.append(Child(service, config, sockets, shared, slot, [*dropped, *pipes]))
            for child in self._children[first:]:
                if problem := child.problem():
                    raise NBFilterError(problem)
        except BaseException:
            for child in self._children[first:]:
                child.retire()
            raise

    def _free_slot(self, counts: memoryview) -> Slot:
        taken = {
            child.slot.number for child in self._children if child.slot.counts is counts and not child.retired
        }
        number = next((each for each in range(len(counts)) if each not in taken), 0)
        counts[number] = 0
        return Slot(counts, number)

    def _shared_for(self, config: Config) -> SharedState | None:
        """Only if a listener serves the metrics and the health check."""
        if not any(listen.protocol == "http" for listen in config.listen):
            return None
        self._shared = self._shared or SharedState()
        self._shared.provide_for(config)
        return self._shared

    def _missing(self) -> list[Service]:
        """A retired watcher holds its place until it has gone: two would each see half of a move."""
        workers = sum(child.service is relaying and not child.retired for child in self._children)
        missing: list[Service] = [relaying] * (_workers(self.config) - workers)
        if self.config.watch and not any(child.service is watching for child in self._children):
            missing.append(watching)
        return missing

    def _fill(self) -> None:
        for service in self._missing():
            self._start([service], self.config, self._sockets, self._counts)

    def _reap(self) -> None:
        for child in list(self._children):
            process = child.process
            if process.is_alive():
                if time.monotonic() >= child.deadline:
                    process.kill()
                continue
            if not child.retired:
                log.warning(
                    "the %s process %s ended with status %s", process.name, process.pid, process.exitcode
                )
                self._spawn_at = max(self._spawn_at, child.born + _RESTART_SECONDS)
            self._children.remove(child)
            child.pipe.close()
            process.close()

    def _feed_watchdog(self) -> None:
        if not self._systemd.watchdog_seconds or time.monotonic() < self._ping_at:
            return
        self._ping_at = time.monotonic() + self._systemd.watchdog_seconds / _PINGS_PER_WATCHDOG
        silent = [child.process for child in self._children if not child.retired and not child.responds()]
        for process in silent:
            log.warning("the %s process %s is not answering", process.name, process.pid)
        if not silent and not self._missing():
            self._systemd.alive()


def _prepared_database(config: Config, may_be_down: bool) -> str:
    """Its location. It is made, migrated or refused once, before several processes open it together.

    A reload during an outage is refused, since only the old workers have the model in memory.
    """
    try:
        with Filter(config.database, config) as mail_filter:
            return mail_filter.status().location
    except StoreError as error:
        if may_be_down and is_url(config.database) and is_outage(error, config.database):
            return without_password(config.database)
        raise


def _workers(config: Config) -> int:
    return config.processes() if config.listen else 0


def _same_socket(old: Listen, new: Listen) -> bool:
    """A Unix socket's mode goes with its protocol, so another protocol may not take it over."""
    return old.endpoint() == new.endpoint() and (
        old.protocol == new.protocol or not new.address.startswith("unix:")
    )
