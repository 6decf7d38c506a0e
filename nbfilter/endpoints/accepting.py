"""Accept clients from a socket that several workers share, so that each worker gets about as many.

Left to the system, one worker often takes a whole burst of connections, and keeps them for hours.
A worker only ever holds back for a moment, so one that is dead or stuck shuts nobody out.
"""

import asyncio
import logging
import mmap
import socket
from collections.abc import Callable
from typing import NamedTuple

log = logging.getLogger(__name__)

# A worker holds back once it has this many more connections than another.
_LEAD = 2
_PAUSE_SECONDS = 0.001
_MOST_PAUSES = 10
_RETRY_SECONDS = 0.5


def shared_counts(workers: int) -> memoryview:
    """A count of open connections for each worker, in memory that forked processes share."""
    return memoryview(mmap.mmap(-1, 8 * workers)).cast("q")


class Slot(NamedTuple):
    """A worker's place in the shared table of connection counts. Only that worker writes it."""

    counts: memoryview
    number: int

    def add(self, connections: int) -> None:
        self.counts[self.number] += connections

    def is_ahead(self) -> bool:
        return self.counts[self.number] - min(self.counts) >= _LEAD


class _Counted(socket.socket):
    """An event loop is done with a socket when it closes or detaches it, whichever protocol it served."""

    slot: Slot | None = None

    def close(self) -> None:
        self._leave()
        super().close()

    def detach(self) -> int:
        self._leave()
        return super().detach()

    def _leave(self) -> None:
        if self.slot:
            self.slot.add(-1)
            self.slot = None


class Acceptor:
    """It serves `sock` until `close`, which closes that too.

    `protocol` is given each client's address, or None on a Unix socket.
    """

    def __init__(
        self, slot: Slot, protocol: Callable[[str | None], asyncio.BaseProtocol], sock: socket.socket
    ) -> None:
        self._slot, self._protocol, self._sock = slot, protocol, sock
        self._family = sock.family
        self._loop = asyncio.get_running_loop()
        self._timer: asyncio.TimerHandle | None = None
        self._pauses = 0
        self._starting: set[asyncio.Task[None]] = set()
        if self._family != socket.AF_UNIX:
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Each connection inherits it.
        sock.setblocking(False)
        self._loop.add_reader(sock.fileno(), self._accept)

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._loop.remove_reader(self._sock.fileno())
        self._sock.close()

    def _accept(self) -> None:
        if not self._slot.is_ahead():
            self._pauses = 0
        elif self._pauses < _MOST_PAUSES:
            self._pauses += 1
            return self._pause(_PAUSE_SECONDS)
        try:
            accepted, address = self._sock.accept()
        except (BlockingIOError, ConnectionError):  # Another worker took it, or the client left.
            return None
        except OSError as error:
            log.error("cannot accept a connection: %s", error)
            return self._pause(_RETRY_SECONDS)
        client = _Counted(self._family, socket.SOCK_STREAM, 0, accepted.detach())
        client.slot = self._slot
        self._slot.add(1)
        host = None if self._family == socket.AF_UNIX else address[0]
        task = self._loop.create_task(self._start(client, host))
        self._starting.add(task)
        task.add_done_callback(self._starting.discard)

    async def _start(self, client: socket.socket, host: str | None) -> None:
        try:
            await self._loop.connect_accepted_socket(lambda: self._protocol(host), client)
        except OSError:
            client.close()

    def _pause(self, seconds: float) -> None:
        self._loop.remove_reader(self._sock.fileno())
        self._timer = self._loop.call_later(seconds, self._loop.add_reader, self._sock.fileno(), self._accept)
