"""What runs in the daemon's child processes: the listeners, or the watcher.

A child says on its pipe that it is ready, or why it cannot start, and then obeys what comes down it. It
finishes its work and exits on SIGTERM, or when the pipe closes, as it does if the supervisor is killed.
"""

import asyncio
import os
import signal
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager, suppress
from functools import partial
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING

import uvloop

from nbfilter.config.settings import Config
from nbfilter.daemon.allocator import share_one_heap
from nbfilter.daemon.lazy_filter import LazyFilter
from nbfilter.daemon.shared_state import SharedState
from nbfilter.endpoints.accepting import Acceptor, Slot
from nbfilter.endpoints.listeners import Listeners
from nbfilter.engine.recorder import Recorder as PlainRecorder
from nbfilter.errors import NBFilterError, StoreError

if TYPE_CHECKING:
    from nbfilter.feedback.watcher import Watcher
    from nbfilter.web.recorder import Recorder

# What a service does between being retired and being stopped.
Drain = Callable[[], Awaitable[None]] | None
Running = AbstractAsyncContextManager[Drain]
Service = Callable[[Config, Sequence[socket.socket], SharedState | None, Slot], Running]

PING, RETIRE = "ping", "retire"

_WATCHER_NICENESS = 5
_REOPEN_SECONDS = 1.0


@contextmanager
def _lazy_filter(
    config: Config, shared: SharedState | None
) -> Iterator[tuple[LazyFilter, "Recorder | None"]]:
    """Without an `http` listener nothing is `shared`, and there are no metrics."""
    if shared is None:
        plain = PlainRecorder(lambda: mail_filter.opened())
        mail_filter: LazyFilter = LazyFilter(config, plain)
        with mail_filter, plain:
            yield mail_filter, None
    else:
        from nbfilter.daemon.monitoring import recorded

        with recorded(config, shared.totals) as both:
            yield both


@asynccontextmanager
async def relaying(
    config: Config, sockets: Sequence[socket.socket], shared: SharedState | None, slot: Slot
) -> AsyncIterator[Drain]:
    with _lazy_filter(config, shared) as (mail_filter, recorder):
        mail_filter.load_soon()
        listeners = Listeners(config, mail_filter, slot)
        sites, hops = [], {}
        if shared and recorder:
            from nbfilter.daemon.monitoring import http_listener, next_hops

            hops = next_hops(config, listeners.services, shared, recorder)
        for number, (listen, sock) in enumerate(zip(config.listen, sockets, strict=True), 1):
            if recorder and listen.protocol == "http":
                sites.append(http_listener(config, listen, listeners.services, mail_filter, recorder, hops))
                await sites[-1].start(partial(Acceptor, slot, sock=sock))
            else:
                await listeners.start(listen, sock, hops[number].observe if number in hops else None)

        async def drain() -> None:
            await asyncio.gather(listeners.drain(), *(site.drain() for site in sites))

        yield drain
        await asyncio.gather(listeners.shutdown(), *(site.shutdown() for site in sites))


@asynccontextmanager
async def watching(
    config: Config, sockets: Sequence[socket.socket], shared: SharedState | None, slot: Slot
) -> AsyncIterator[Drain]:
    for sock in sockets:
        sock.close()
    os.nice(_WATCHER_NICENESS)  # Learning a large mailbox gives way to relaying.
    with _lazy_filter(config, shared) as (mail_filter, _):
        starting = asyncio.create_task(_start_watcher(config, mail_filter))
        # If it cannot start, this process ends, for the supervisor to try another.
        starting.add_done_callback(_end_on_failure)
        yield None
        if not starting.cancel():
            starting.result().stop()


async def _start_watcher(config: Config, mail_filter: LazyFilter) -> "Watcher":
    from nbfilter.feedback.watcher import Watcher

    while True:
        with suppress(StoreError):
            watcher = Watcher(config, await asyncio.to_thread(mail_filter.opened))
            watcher.start()
            return watcher
        await asyncio.sleep(_REOPEN_SECONDS)


def _end_on_failure(task: "asyncio.Task[Watcher]") -> None:
    if not task.cancelled() and task.exception():
        signal.raise_signal(signal.SIGTERM)


def run(service: Running, pipe: Connection) -> None:
    # A terminal sends these to the whole process group, and the supervisor decides what they mean.
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    share_one_heap()
    uvloop.run(_until_stopped(service, pipe))


async def _until_stopped(service: Running, pipe: Connection) -> None:
    stop = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    started = False
    try:
        async with service as drain:
            started = True
            _tell(pipe, "")
            await _obey(pipe, stop, drain)
    except (NBFilterError, OSError) as error:
        if started:
            raise
        _tell(pipe, str(error))


async def _obey(pipe: Connection, stop: asyncio.Event, drain: Drain) -> None:
    loop = asyncio.get_running_loop()
    draining: list[asyncio.Future[None]] = []

    def hear() -> None:
        try:
            order = pipe.recv()
        except (EOFError, ConnectionError):
            order = None
        if order == PING:
            _tell(pipe, "")
        elif order == RETIRE and drain:
            draining.append(asyncio.ensure_future(drain()))
            draining[0].add_done_callback(lambda _: stop.set())
        else:
            stop.set()

    loop.add_reader(pipe.fileno(), hear)
    await stop.wait()
    loop.remove_reader(pipe.fileno())
    for task in draining:
        task.cancel()


def _tell(pipe: Connection, problem: str) -> None:
    with suppress(ConnectionError):
        pipe.send(problem)
