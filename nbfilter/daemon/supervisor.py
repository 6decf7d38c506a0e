"""Bind the sockets, start the children, replace any that die, and stop them all on a signal.

The supervisor has one thread and keeps no database open, which makes it safe to fork at any time. If the
first start fails it raises an NBFilterError and leaves nothing running.
"""

import logging
import multiprocessing
import os
import signal
import socket
import time
from contextlib import ExitStack
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import NamedTuple, Self

from nbfilter.config.settings import Config
from nbfilter.daemon import children
from nbfilter.endpoints.listeners import bind
from nbfilter.engine.filter import Filter
from nbfilter.errors import NBFilterError

log = logging.getLogger(__name__)

_SIGNALS = {signal.SIGTERM, signal.SIGINT, signal.SIGALRM, signal.SIGCHLD}
# A child that dies at once must not make us spin.
_RESTART_SECONDS = 1.0
# Beyond the time that messages in flight are given.
_EXIT_SECONDS = 5.0


class Child(NamedTuple):
    service: children.Service
    process: BaseProcess
    report: Connection
    born: float

    def problem(self) -> str:
        """Wait for it to start, and say why it could not, if so."""
        with self.report:
            try:
                return str(self.report.recv())
            except EOFError:
                return f"the {self.process.name} process died as it started"


class Supervisor:
    """Serving from `__enter__` to `__exit__`."""

    def __init__(self, config: Config) -> None:
        self.location = config.database
        self._config = config
        self._sockets: list[socket.socket] = []
        self._children: list[Child] = []
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        config = self._config
        with ExitStack() as stack:
            # Signals are taken in turn by sigwait, so none can land between a fork and the child's handlers.
            signal.signal(signal.SIGCHLD, lambda *_: None)
            signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)
            self._sockets = [stack.enter_context(bind(listen)) for listen in config.listen]
            # Made, migrated or refused once, before several processes open it together.
            with Filter(config.database, config) as model:
                self.location = model.status().location
            self._lifeline, self._held = os.pipe()
            stack.callback(self._stop)
            if config.listen:
                for _ in range(config.processes()):
                    self._children.append(self._spawn(children.relaying))
            if config.watch:
                self._children.append(self._spawn(children.watching))
            for child in self._children:
                if problem := child.problem():
                    raise NBFilterError(problem)
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def addresses(self) -> list[str]:
        """Each listener's address, with the port that the system chose for a port of 0."""
        return [
            listen.address
            if sock.family == socket.AF_UNIX
            else f"{listen.address.rpartition(':')[0]}:{sock.getsockname()[1]}"
            for listen, sock in zip(self._config.listen, self._sockets, strict=True)
        ]

    def run(self) -> None:
        """Keep the children alive until SIGTERM or SIGINT."""
        # Stop signals have lower numbers than SIGCHLD, so they are taken first.
        while signal.sigwait(_SIGNALS) == signal.SIGCHLD:
            for place, child in enumerate(self._children):
                if not child.process.is_alive():
                    self._children[place] = self._replace(child)
        log.info("stopping once the messages in flight are done; press Ctrl-C again to stop now")

    def _replace(self, dead: Child) -> Child:
        process = dead.process
        log.warning("the %s process %s ended with status %s", process.name, process.pid, process.exitcode)
        process.close()
        time.sleep(max(0, dead.born + _RESTART_SECONDS - time.monotonic()))
        child = self._spawn(dead.service)
        if problem := child.problem():
            log.error("cannot replace it yet: %s", problem)
        return child

    def _spawn(self, service: children.Service) -> Child:
        context = multiprocessing.get_context("fork")
        ours, theirs = context.Pipe(duplex=False)

        def main() -> None:
            os.close(self._held)
            children.run(service(self._config, self._sockets), self._lifeline, theirs)

        process = context.Process(target=main, name=service.__name__)
        with theirs:
            process.start()
        return Child(service, process, ours, time.monotonic())

    def _stop(self) -> None:
        for sock in self._sockets:
            sock.close()  # New clients are refused, rather than left waiting in the backlog.
        os.close(self._held)
        os.close(self._lifeline)
        signal.setitimer(signal.ITIMER_REAL, self._config.limits.shutdown_seconds + _EXIT_SECONDS)
        while living := [child.process for child in self._children if child.process.is_alive()]:
            # A repeated SIGTERM means nothing new: wrappers send it to the process and to its group.
            if signal.sigwait(_SIGNALS) in (signal.SIGINT, signal.SIGALRM):
                for process in living:
                    process.kill()
