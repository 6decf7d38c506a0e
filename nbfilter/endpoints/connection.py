"""What every listener does with a client: admit it, wait for it, count its bytes, and let it go.

Only waiting for the client is timed or interrupted, and that raises ConnectionError.
"""

import asyncio
import logging
from abc import ABC, abstractmethod
from enum import Enum, auto
from ssl import SSLContext
from typing import cast

from nbfilter.endpoints.admission import Peers
from nbfilter.endpoints.alarm import Alarm
from nbfilter.endpoints.faults import describe
from nbfilter.endpoints.services import Services

log = logging.getLogger(__name__)

# With more unread than this, the client is left to wait.
_MOST_UNREAD = 256 * 1024


class Reason(Enum):
    """Why we end a connection that the client has not finished with."""

    DENIED = auto()
    BUSY = auto()
    IDLE = auto()
    SHUTDOWN = auto()


class Connection(asyncio.Protocol, ABC):
    """One client of any protocol. A subclass writes `converse`. `host` is None on a Unix socket."""

    transport: asyncio.Transport

    def __init__(self, services: Services, peers: Peers, host: str | None) -> None:
        self.services = services
        self.loop = services.loop
        self.held = services.bytes_in_flight.holding(self._displace)
        self.host = host
        self.encrypted = False
        self._peers = peers
        self._alarm = Alarm(self.loop)
        self._unread = bytearray()
        self._paused: asyncio.Transport | None = None
        self._waiter: asyncio.Future[None] | None = None
        self._idle = self._congested = self._ended = self._lost = False

    @abstractmethod
    async def converse(self) -> None:
        """Talk to an admitted client. The connection is closed, and `held` released, afterwards."""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        if not self._peers(self.host):
            log.warning("refused %s: not in allowed_peers", self.host)
            self.hang_up(Reason.DENIED)
        else:
            self.services.sessions[self.loop.create_task(self._serve())] = self._close_if_idle

    def data_received(self, data: bytes) -> None:
        self._unread += data
        self.services.scoring.stir()
        if len(self._unread) > _MOST_UNREAD and not self._paused:
            self._paused = self.transport
            self._paused.pause_reading()
        self._wake()

    def eof_received(self) -> bool:
        self._ended = True
        self._wake()
        # A client that has finished sending may still be reading, but asyncio's TLS cannot stay half open.
        return not self.encrypted

    def connection_lost(self, exc: Exception | None) -> None:
        self._lost = True
        self._wake()

    def pause_writing(self) -> None:
        self._congested = True

    def resume_writing(self) -> None:
        self._congested = False
        self._wake()

    async def receive(self, idle: bool = False, seconds: float | None = None) -> bytes:
        """More input, never empty, within `seconds` or else `idle_seconds`.

        `idle` says that no work is in hand, so shutdown need not wait.
        """
        if idle and self.services.closing:
            self.hang_up(Reason.SHUTDOWN)
            raise ConnectionError
        await self._clients_turn(True, idle, seconds)
        if not (chunk := self._take_unread()):
            raise ConnectionError
        return chunk

    async def send(self, output: bytes) -> None:
        """Write an answer, and wait until the system has all of it, so that closing loses none."""
        if self.transport.is_closing():
            raise ConnectionError
        self.transport.write(output)
        if self.transport.get_write_buffer_size():
            self.transport.set_write_buffer_limits(0)
            await self._clients_turn(False)

    async def start_tls(self, context: SSLContext) -> None:
        """Drop the unread input and shake hands. A failure raises ConnectionError."""
        await self._clients_turn(False)
        # RFC 3207 section 4.2: anyone on the path could have written what came before the handshake.
        self._take_unread()
        self.encrypted = True
        self.held.begin_wait()
        try:
            async with asyncio.timeout(self.services.limits.idle_seconds):
                secured = await self.loop.start_tls(self.transport, self, context, server_side=True)
        except OSError as error:
            raise ConnectionError from error
        finally:
            self.held.end_wait()
        if secured is None:  # The client left as the handshake ended.
            raise ConnectionError
        self.transport = secured

    def last_words(self, reason: Reason | None) -> bytes:
        """What to write just before closing, if the protocol has anything to say."""
        return b""

    def hang_up(self, reason: Reason | None) -> None:
        transport = self.transport
        if transport.is_closing():
            return
        if words := self.last_words(reason):
            transport.write(words)
        # A polite close would wait for ever on a client that has stopped reading.
        if transport.get_write_buffer_size():
            transport.abort()
        else:
            transport.close()

    async def _serve(self) -> None:
        task, reason = cast("asyncio.Task[None]", asyncio.current_task(self.loop)), None
        try:
            if self.services.connections.admit(self.held):
                await self.converse()
            else:
                reason = Reason.BUSY
        except ConnectionError:
            log.debug("the connection from %s ended early", self.host)
        except asyncio.CancelledError:
            reason = Reason.SHUTDOWN
        except Exception as error:
            log.error("dropped %s: %s", self.host or "a local client", describe(error))
        finally:
            del self.services.sessions[task]
            self.services.connections.leave(self.held)
            self.held.close()
            self._alarm.close()
            self.hang_up(reason)

    async def _clients_turn(self, for_input: bool, idle: bool = False, seconds: float | None = None) -> None:
        """Until it has read enough of our output and, if asked, has sent more or finished sending."""
        self._idle = idle
        self.services.scoring.stir()
        self._alarm.set(seconds or self.services.limits.idle_seconds, self._time_out)
        self.held.begin_wait()
        try:
            while not self._lost:
                if not self._congested and (not for_input or self._unread or self._ended):
                    return
                self._waiter = self.loop.create_future()
                await self._waiter
            raise ConnectionError
        finally:
            self.held.end_wait()
            self._alarm.clear()
            self._idle = False

    def _wake(self) -> None:
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(None)

    def _take_unread(self) -> bytes:
        chunk = bytes(self._unread)
        self._unread.clear()
        if paused := self._paused:
            self._paused = None
            if not paused.is_closing():
                paused.resume_reading()
        return chunk

    def _time_out(self) -> None:
        self.hang_up(Reason.IDLE)

    def _displace(self) -> None:
        self.hang_up(Reason.IDLE)
        # Closing TLS waits for the client, and its message would stay in memory meanwhile.
        self.transport.abort()

    def _close_if_idle(self) -> None:
        if self._idle:
            self.hang_up(Reason.SHUTDOWN)
