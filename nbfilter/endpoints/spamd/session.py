"""One spamd connection: one request, one reply. A scoring fault gives `unscored`, and any other a refusal."""

import asyncio
import logging
import os
import zlib
from io import BytesIO

from nbfilter.config.listen import Listen
from nbfilter.config.settings import Config
from nbfilter.endpoints.admission import Peers
from nbfilter.endpoints.connection import Connection, Reason
from nbfilter.endpoints.faults import describe
from nbfilter.endpoints.peers import Peer, local_peer, peer_uid, remote_peer
from nbfilter.endpoints.policy import for_a_stranger
from nbfilter.endpoints.scoring import for_the_log
from nbfilter.endpoints.services import Services
from nbfilter.endpoints.spamd import access, answers, wire
from nbfilter.endpoints.spamd.wire import Refusal, Request
from nbfilter.errors import InputError
from nbfilter.lessons import Lesson, Outcome
from nbfilter.message.tagging import strip
from nbfilter.verdict import Verdict, public_class

log = logging.getLogger(__name__)

_BUSY = "too busy; try again"


class SpamdSession(Connection):
    def __init__(
        self, services: Services, peers: Peers, host: str | None, listen: Listen, config: Config
    ) -> None:
        super().__init__(services, peers, host)
        self._listen = listen
        self._config = config
        self._judged: tuple[str, str | None, int, Verdict] | None = None

    def last_words(self, reason: Reason | None) -> bytes:
        if reason is Reason.BUSY:
            return wire.refusal(Refusal(_BUSY, os.EX_TEMPFAIL))
        if reason is Reason.DENIED:
            return wire.refusal(Refusal("not an allowed peer", os.EX_NOPERM))
        return b""

    async def converse(self) -> None:
        try:
            await self.send(await self._answer())
            return
        except Refusal as refusal:
            log.warning("spamd refused %s: %r", self.host or "a local client", str(refusal))
            await self.send(wire.refusal(refusal))
        finally:
            if self._judged:  # spamc reads to the end of the stream, and need not wait for the log.
                self.hang_up(None)
                self.loop.call_soon(_log_verdict, *self._judged)
        self.held.release()
        # Closing with input unread would reset the connection, and the client might never see why.
        self.transport.write_eof()
        while True:
            await self.receive(idle=True)

    async def _answer(self) -> bytes:
        data = b""
        while not (parts := wire.split_head(data)):
            data += await self.receive(idle=not data)
        request = wire.parse_request(parts[0])
        if request.command == "PING":
            return wire.PONG
        user = access.user_for(request, await self._peer(), self._listen.user_domain, self.services.user)
        raw = await self._message(request, parts[1])
        if request.command in wire.TEACHING:
            outcome = await self._teach(Lesson(raw, request.label, user))
            label = request.label and public_class(request.label)
            log.info("spamd %s user=%r class=%r %s", request.command, user, label, outcome)
            return answers.taught(request, outcome)
        verdict = await self.services.scoring.answer(strip(raw), user, "spamd")
        self._judged = request.command, user, len(raw), verdict
        if user is None:
            verdict = for_a_stranger(verdict)
        return answers.judged(request, raw, verdict, self._config.model.spam_threshold, self._config.headers)

    async def _peer(self) -> Peer:
        if self.host:
            return remote_peer(self.host, self._listen)
        return await local_peer(peer_uid(self.transport.get_extra_info("socket")), self._listen)

    async def _message(self, request: Request, chunk: bytes) -> bytes:
        self._check_size(request.length or 0)
        text, size = BytesIO(), 0
        while True:
            if request.length is not None:
                chunk = chunk[: request.length - size]
            size += len(chunk)
            await self._hold(len(chunk), size)
            text.write(chunk)
            if size == request.length:
                break
            try:
                chunk = await self.receive()
            except ConnectionError:
                if self.transport.is_closing():
                    raise
                if request.length is None:
                    break
                raise Refusal("the message is shorter than its Content-length") from None
        return await self._inflated(text.getvalue()) if request.compressed else text.getvalue()

    async def _inflated(self, data: bytes) -> bytes:
        inflater, text, size = zlib.decompressobj(), BytesIO(), 0
        while not inflater.eof:
            try:
                chunk = inflater.decompress(data, 4 << 20)
            except zlib.error:
                raise Refusal("the compressed message is damaged") from None
            if not chunk and not inflater.eof:
                raise Refusal("the compressed message is cut short")
            size += len(chunk)
            await self._hold(len(chunk), size)
            text.write(chunk)
            data = inflater.unconsumed_tail
            await asyncio.sleep(0)  # Other clients get their turn between pieces.
        return text.getvalue()

    async def _hold(self, more: int, total: int) -> None:
        self._check_size(total)
        if not await self.held.take(more):
            raise Refusal(_BUSY, os.EX_TEMPFAIL)

    def _check_size(self, size: int) -> None:
        if size > (limit := self.services.limits.message_bytes):
            raise Refusal(f"the message is larger than {limit} bytes", os.EX_DATAERR)

    async def _teach(self, lesson: Lesson) -> Outcome:
        try:
            async with self.services.teaching:
                (receipt,) = await asyncio.to_thread(self.services.classifier.teach, [lesson])
        except InputError as error:
            raise Refusal(str(error), os.EX_DATAERR) from None
        except Exception as error:
            raise Refusal(f"could not learn: {describe(error)}", os.EX_TEMPFAIL) from None
        return receipt.outcome


def _log_verdict(command: str, user: str | None, size: int, verdict: Verdict) -> None:
    log.info("spamd %s user=%r size=%d %s", command, user, size, for_the_log([verdict]))
