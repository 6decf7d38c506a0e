"""Bind the configured addresses, serve them, and stop cleanly. A failure to bind is an NBFilterError."""

import asyncio
import logging
import os
import socket
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from nbfilter.config.listen import Listen, MaildirTemplate, MailServer
from nbfilter.config.settings import Config
from nbfilter.endpoints.accepting import Acceptor, Slot, shared_counts
from nbfilter.endpoints.admission import allowing
from nbfilter.endpoints.connection import Connection
from nbfilter.endpoints.hops.attempts import Observer
from nbfilter.endpoints.hops.base import NextHop
from nbfilter.endpoints.hops.maildir import MaildirHop
from nbfilter.endpoints.hops.pool import Pool
from nbfilter.endpoints.hops.server import ServerHop
from nbfilter.endpoints.milter.session import MilterSession
from nbfilter.endpoints.peers import MailServers
from nbfilter.endpoints.scoring import Classifier
from nbfilter.endpoints.services import Services
from nbfilter.endpoints.smtp.lmtp import LmtpSession
from nbfilter.endpoints.smtp.session import SmtpSession
from nbfilter.endpoints.spamd.session import SpamdSession
from nbfilter.endpoints.tls import listener_context
from nbfilter.errors import NBFilterError

_BACKLOG = 1024
_SESSION_START_SECONDS = 0.2


def bind(listen: Listen) -> socket.socket:
    """A listening socket, made without an event loop so that forked workers can share it."""
    where = listen.endpoint()
    try:
        if isinstance(where, Path):
            # Any account may reach spamd, which goes by the peer's uid.
            return _bind_unix(where, 0o666 if listen.protocol == "spamd" else 0o660)
        family = socket.AF_INET6 if ":" in where.host else socket.AF_INET
        return socket.create_server(where, family=family, backlog=_BACKLOG)
    except OSError as error:
        reason = str(error.strerror or error).partition(" (while")[0]
        raise NBFilterError(f"cannot listen on {listen.address}: {reason}") from None


def _bind_unix(path: Path, mode: int) -> socket.socket:
    if path.is_socket():
        with socket.socket(socket.AF_UNIX) as probe, suppress(BlockingIOError):
            probe.setblocking(False)
            try:
                probe.connect(str(path))
            except ConnectionRefusedError:  # Left by a process that has ended.
                path.unlink()
    sock = socket.socket(socket.AF_UNIX)
    try:
        sock.bind(str(path))
        os.chmod(path, mode)
        sock.listen(_BACKLOG)
    except OSError:
        sock.close()
        raise
    return sock


class Listeners:
    """Every listener of one process."""

    def __init__(self, config: Config, filter: Classifier, slot: Slot | None = None) -> None:
        self._slot = slot or Slot(shared_counts(1), 0)
        self._config = config
        self.services = Services(config, filter)
        self._servers: list[Acceptor] = []
        self._pools: dict[MailServer, Pool] = {}
        # At INFO, aiosmtpd writes a line for each connection.
        logging.getLogger("mail.log").setLevel(logging.WARNING)

    async def start(self, listen: Listen, sock: socket.socket, observer: Observer | None = None) -> None:
        """Serve a socket from `bind`, which is closed at shutdown."""
        # A spamd connection brings one message, so whichever worker is free should take it.
        slot = Slot(shared_counts(1), 0) if listen.protocol == "spamd" else self._slot
        self._servers.append(Acceptor(slot, self._sessions(listen, observer), sock))

    async def drain(self) -> None:
        """Leave new clients to the other workers, and serve those in hand until they go."""
        self._stop_accepting()
        with suppress(TimeoutError):
            async with asyncio.timeout(self.services.limits.idle_seconds):
                # A client that has only just been accepted is not yet among the sessions.
                await asyncio.sleep(_SESSION_START_SECONDS)
                while self.services.sessions:
                    await asyncio.wait(self.services.sessions)

    async def shutdown(self) -> None:
        """Stop accepting, send idle clients away with 421, and finish the messages in flight."""
        self._stop_accepting()
        await self.services.shutdown()
        for pool in self._pools.values():
            pool.close()

    def _stop_accepting(self) -> None:
        while self._servers:
            self._servers.pop().close()

    def _sessions(self, listen: Listen, observer: Observer | None) -> Callable[[str | None], Connection]:
        """What makes a session for each of a listener's clients."""
        peers = allowing(listen.networks())
        if listen.protocol == "milter":
            servers = MailServers(listen)
            return lambda host: MilterSession(self.services, peers, host, servers)
        if listen.protocol == "spamd":
            return lambda host: SpamdSession(self.services, peers, host, listen, self._config)
        next_hop = self._next_hops(listen)
        tls = listener_context(listen)
        kind = LmtpSession if listen.protocol == "lmtp" else SmtpSession
        return lambda host: kind(self.services, next_hop(), peers, host, tls, observer)

    def _next_hops(self, listen: Listen) -> Callable[[], NextHop]:
        """What makes the next hop for each of a listener's sessions."""
        destination, limits = listen.destination(), self.services.limits
        if isinstance(destination, MaildirTemplate):
            return lambda: MaildirHop(destination.template, self._config.folders, listen.create_maildirs)
        pool = Pool(destination, self.services.hostname, limits.connect_seconds)
        pool = self._pools.setdefault(destination, pool)
        own_copies = destination.lmtp or listen.protocol == "lmtp"
        return lambda: ServerHop(pool, limits.next_hop_seconds, own_copies)
