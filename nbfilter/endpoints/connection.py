"""What every listener does with a client: admit it, wait for it, count its bytes, and let it go.

Only waiting for the client is timed or interrupted, and that raises ConnectionError.
"""

import asyncio
import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from ipaddress import IPv4Network, IPv6Network

from nbfilter.endpoints.admission import Holding, is_allowed
from nbfilter.endpoints.faults import describe
from nbfilter.endpoints.services import Services

log = logging.getLogger(__name__)

CHUNK = 256 * 1024

Peers = Sequence[IPv4Network | IPv6Network]


class TurnedAwayError(Exception):
    """A client is not admitted: for now if we are `busy`, and otherwise for its address."""

    def __init__(self, busy: bool) -> None:
        self.busy = busy


def peer_host(writer: asyncio.StreamWriter) -> str | None:
    """The client's address, or None on a Unix socket."""
    peer = writer.get_extra_info("peername")
    return peer[0] if isinstance(peer, tuple) else None


@contextmanager
def admitted(
    services: Services, host: str | None, peers: Peers, close_if_idle: Callable[[], None]
) -> Iterator[None]:
    """Count the running task as a session, which shutdown waits for, or raise TurnedAwayError."""
    if not is_allowed(host, peers):
        log.warning("refused %s: not in allowed_peers", host)
        raise TurnedAwayError(busy=False)
    if not services.connections.take():
        raise TurnedAwayError(busy=True)
    task = asyncio.current_task()
    assert task is not None
    services.sessions[task] = close_if_idle
    try:
        yield
    finally:
        del services.sessions[task]
        services.connections.give_back()


async def next_chunk(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> bytes:
    """More input, never empty, once the client has taken our output."""
    try:
        await writer.drain()
        chunk = await reader.read(CHUNK)
    except OSError as error:
        raise ConnectionError from error
    if not chunk:
        raise ConnectionError
    return chunk


def close(transport: asyncio.WriteTransport) -> None:
    if transport.is_closing():
        return
    # A polite close would wait for ever on a client that has stopped reading.
    if transport.get_write_buffer_size():
        transport.abort()
    else:
        transport.close()


class Connection(asyncio.StreamReaderProtocol, ABC):
    """A protocol object for `create_server`. A subclass writes `converse`."""

    writer: asyncio.StreamWriter

    def __init__(self, services: Services, peers: Peers) -> None:
        self.reader = asyncio.StreamReader(CHUNK)
        super().__init__(self.reader, self._serve)
        self.services = services
        self.held = Holding(services.bytes_in_flight)
        self._peers = peers
        self._idle = False

    @abstractmethod
    async def converse(self) -> None:
        """Talk to an admitted client. The connection is closed, and `held` released, afterwards."""

    def turn_away(self, busy: bool) -> None:
        """Write a last word to a client that is not admitted, if the protocol has one."""

    async def receive(self, idle: bool = False, patience: int = 1) -> bytes:
        """More input, never empty, within `patience` times `idle_seconds`.

        `idle` says that no work is in hand, so shutdown need not wait.
        """
        if idle and self.services.closing:
            raise ConnectionError
        self._idle = idle
        seconds = patience * self.services.limits.idle_seconds
        timer = asyncio.get_running_loop().call_later(seconds, self._close)
        try:
            return await self.services.connections.wait_for(next_chunk(self.reader, self.writer), self._close)
        finally:
            self._idle = False
            timer.cancel()

    async def send(self, output: bytes) -> None:
        """Write an answer, and wait until the system has all of it, so that closing loses none."""
        if self.writer.is_closing():
            raise ConnectionError
        self.writer.write(output)
        if self.writer.transport.get_write_buffer_size():
            self.writer.transport.set_write_buffer_limits(0)
            try:
                await asyncio.wait_for(self.writer.drain(), self.services.limits.idle_seconds)
            except OSError as error:
                raise ConnectionError from error

    async def _serve(self, _: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.writer, host = writer, peer_host(writer)
        try:
            with admitted(self.services, host, self._peers, self._close_if_idle):
                await self.converse()
        except TurnedAwayError as refusal:
            self.turn_away(refusal.busy)
        except (ConnectionError, asyncio.CancelledError):  # asyncio logs a cancelled handler as a fault.
            log.debug("the connection from %s ended early", host)
        except Exception as error:
            log.error("dropped %s: %s", host or "a local client", describe(error))
        finally:
            self.held.release()
            self._close()

    def _close_if_idle(self) -> None:
        if self._idle:
            self._close()

    def _close(self) -> None:
        close(self.writer.transport)
