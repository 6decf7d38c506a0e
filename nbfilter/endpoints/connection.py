"""What every listener does with a client: admit it, wait for it, count its bytes, and let it go.

Only waiting for the client is timed or interrupted, and that raises ConnectionError.
"""

import asyncio
import logging
from abc import ABC, abstractmethod
from collections.abc import Sequence
from enum import Enum, auto
from ipaddress import IPv4Network, IPv6Network

from nbfilter.endpoints.admission import is_allowed
from nbfilter.endpoints.faults import describe
from nbfilter.endpoints.services import Services

log = logging.getLogger(__name__)

CHUNK = 256 * 1024

Peers = Sequence[IPv4Network | IPv6Network]


class Reason(Enum):
    """Why we end a connection that the client has not finished with."""

    DENIED = auto()
    BUSY = auto()
    IDLE = auto()
    SHUTDOWN = auto()


class Connection(ABC):
    """One client of any protocol. A subclass writes `converse`. `host` is None on a Unix socket."""

    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    def __init__(self, services: Services, peers: Peers) -> None:
        self.services = services
        self.held = services.bytes_in_flight.holding(self._displace)
        self.host: str | None = None
        self._peers = peers
        self._idle = False

    @abstractmethod
    async def converse(self) -> None:
        """Talk to an admitted client. The connection is closed, and `held` released, afterwards."""

    def make_protocol(self) -> asyncio.BaseProtocol:
        """The object for the event loop, which calls `serve` once it is connected."""
        return asyncio.StreamReaderProtocol(asyncio.StreamReader(CHUNK), self.serve)

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.reader, self.writer = reader, writer
        peer = writer.get_extra_info("peername")
        self.host = peer[0] if isinstance(peer, tuple) else None
        reason = None
        try:
            if not is_allowed(self.host, self._peers):
                log.warning("refused %s: not in allowed_peers", self.host)
                reason = Reason.DENIED
            elif not self.services.connections.admit(self.held):
                reason = Reason.BUSY
            else:
                await self._run_session()
        except ConnectionError:
            log.debug("the connection from %s ended early", self.host)
        except asyncio.CancelledError:  # Not raised again: asyncio logs a cancelled handler as a fault.
            reason = Reason.SHUTDOWN
        except Exception as error:
            log.error("dropped %s: %s", self.host or "a local client", describe(error))
        finally:
            self.held.release()
            self.hang_up(reason)

    async def receive(self, idle: bool = False, seconds: float | None = None) -> bytes:
        """More input, never empty, within `seconds` or else `idle_seconds`.

        `idle` says that no work is in hand, so shutdown need not wait.
        """
        if idle and self.services.closing:
            self.hang_up(Reason.SHUTDOWN)
            raise ConnectionError
        self._idle = idle
        seconds = seconds or self.services.limits.idle_seconds
        timer = asyncio.get_running_loop().call_later(seconds, self._time_out)
        self.held.begin_wait()
        try:
            return await self._next_chunk()
        finally:
            self.held.end_wait()
            self._idle = False
            timer.cancel()

    async def send(self, output: bytes) -> None:
        """Write an answer, and wait until the system has all of it, so that closing loses none."""
        if self.writer.is_closing():
            raise ConnectionError
        self.writer.write(output)
        if self.writer.transport.get_write_buffer_size():
            self.writer.transport.set_write_buffer_limits(0)
            self.held.begin_wait()
            try:
                await asyncio.wait_for(self.writer.drain(), self.services.limits.idle_seconds)
            except OSError as error:
                raise ConnectionError from error
            finally:
                self.held.end_wait()

    def last_words(self, reason: Reason | None) -> bytes:
        """What to write just before closing, if the protocol has anything to say."""
        return b""

    def hang_up(self, reason: Reason | None) -> None:
        transport = self.writer.transport
        if transport.is_closing():
            return
        if words := self.last_words(reason):
            transport.write(words)
        # A polite close would wait for ever on a client that has stopped reading.
        if transport.get_write_buffer_size():
            transport.abort()
        else:
            transport.close()

    async def _run_session(self) -> None:
        """Converse as one of the sessions that shutdown waits for."""
        task = asyncio.current_task()
        assert task is not None
        self.services.sessions[task] = self._close_if_idle
        try:
            await self.converse()
        finally:
            del self.services.sessions[task]
            self.services.connections.leave(self.held)

    async def _next_chunk(self) -> bytes:
        try:
            await self.writer.drain()
            chunk = await self.reader.read(CHUNK)
        except OSError as error:
            raise ConnectionError from error
        if not chunk:
            raise ConnectionError
        return chunk

    def _time_out(self) -> None:
        self.hang_up(Reason.IDLE)

    def _displace(self) -> None:
        self.hang_up(Reason.IDLE)
        # Closing TLS waits for the client, and its message would stay in memory meanwhile.
        self.writer.transport.abort()

    def _close_if_idle(self) -> None:
        if self._idle:
            self.hang_up(Reason.SHUTDOWN)
