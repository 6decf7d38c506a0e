"""What runs in the daemon's child processes: the listeners, or the watcher.

A child says on its pipe that it is ready, or why it cannot start. It finishes its work and exits on SIGTERM,
or when the lifeline closes, which is also what happens if the supervisor is killed.
"""

import asyncio
import os
import signal
import socket
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from multiprocessing.connection import Connection

import uvloop

from nbfilter.config.settings import Config
from nbfilter.endpoints.listeners import Listeners
from nbfilter.engine.filter import Filter
from nbfilter.errors import NBFilterError
from nbfilter.feedback.watcher import Watcher

Service = Callable[[Config, Sequence[socket.socket]], AbstractAsyncContextManager[None]]

_WATCHER_NICENESS = 5


@asynccontextmanager
async def relaying(config: Config, sockets: Sequence[socket.socket]) -> AsyncIterator[None]:
    with Filter(config.database, config) as model:
        listeners = Listeners(config, model)
        for listen, sock in zip(config.listen, sockets, strict=True):
            await listeners.start(listen, sock)
        yield
        await listeners.shutdown()


@asynccontextmanager
async def watching(config: Config, sockets: Sequence[socket.socket]) -> AsyncIterator[None]:
    for sock in sockets:
        sock.close()
    os.nice(_WATCHER_NICENESS)  # Learning a large mailbox gives way to relaying.
    with Filter(config.database, config) as model:
        watcher = Watcher(config, model)
        watcher.start()
        yield
        watcher.stop()


def run(service: AbstractAsyncContextManager[None], lifeline: int, report: Connection) -> None:
    # Ctrl-C goes to the whole process group, and the supervisor decides what it means.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        uvloop.run(_until_stopped(service, lifeline, report))
    except (NBFilterError, OSError) as error:
        if report.closed:
            raise
        _tell(report, str(error))


async def _until_stopped(
    service: AbstractAsyncContextManager[None], lifeline: int, report: Connection
) -> None:
    loop = asyncio.get_running_loop()
    stop = asyncio.Event()
    loop.add_signal_handler(signal.SIGTERM, stop.set)
    loop.add_reader(lifeline, stop.set)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    async with service:
        _tell(report, "")
        await stop.wait()
        loop.remove_reader(lifeline)


def _tell(report: Connection, problem: str) -> None:
    with report, suppress(BrokenPipeError):
        report.send(problem)
