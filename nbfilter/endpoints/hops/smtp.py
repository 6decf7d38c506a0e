"""An SMTP next hop, driven in step with the client and kept open between its messages.

Its answers to MAIL, RCPT and DATA are returned as they came. Any other trouble is 451.
"""

import asyncio
import logging
from collections.abc import Hashable, Sequence
from contextlib import suppress

from nbfilter.config.listen import HostPort, Limits
from nbfilter.endpoints.faults import describe
from nbfilter.endpoints.hops.connection import Connection
from nbfilter.endpoints.smtp.data import encode_data
from nbfilter.endpoints.smtp.paths import MailPath
from nbfilter.endpoints.smtp.reply import Reply, reply
from nbfilter.verdict import Verdict

log = logging.getLogger(__name__)

_UNAVAILABLE = reply(451, "4.4.0 The next hop is unavailable, try again later")


class SmtpHop:
    extensions: tuple[str, ...] = ("DSN",)

    def __init__(self, target: HostPort, hostname: str, limits: Limits) -> None:
        self._target = target
        self._hostname = hostname.encode()
        self._limits = limits
        self._connection: Connection | None = None
        self._offered: dict[bytes, list[bytes]] = {}
        self._needs_reset = False

    async def mail(self, sender: MailPath, xforward: Sequence[bytes]) -> Reply:
        if self._connection and self._connection.usable:
            # A kept connection may have gone stale. No mail has been sent yet, so trying again is safe.
            with suppress(OSError):
                if (answer := await self._start(sender, xforward)).code != 421:
                    return answer
        try:
            await self._connect()
            return await self._start(sender, xforward)
        except OSError as error:
            return self._trouble(error)

    async def rcpt(self, recipient: MailPath, user: str) -> tuple[Reply, Hashable]:
        try:
            return await self._ask(b"RCPT TO:%b\r\n" % recipient.written_for(self._offered)), None
        except OSError as error:
            return self._trouble(error), None

    async def send(self, copy: Hashable, message: bytes, verdict: Verdict) -> Reply:
        try:
            answer = await self._ask(b"DATA\r\n", success=3)
            if answer.code < 400:
                answer = await self._ask(encode_data(message))
                self._needs_reset = not answer.accepted
        except OSError as error:
            return self._trouble(error)
        return answer

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    async def _connect(self) -> None:
        self.close()
        seconds = self._limits.connect_seconds
        async with asyncio.timeout(seconds):
            _, self._connection = await asyncio.get_running_loop().create_connection(
                Connection, *self._target
            )
            _require("greeting", await self._connection.answer(seconds))
            answer = await self._ask(b"EHLO %b\r\n" % self._hostname)
            lines = [line[4:].upper().split() for line in answer.wire.splitlines()[1:] if answer.accepted]
            if answer.code >= 500:  # RFC 5321 section 3.2
                answer = await self._ask(b"HELO %b\r\n" % self._hostname)
            _require("answer to EHLO", answer)
        self._offered = {words[0]: words[1:] for words in lines if words}
        self._needs_reset = False

    async def _start(self, sender: MailPath, xforward: Sequence[bytes]) -> Reply:
        if self._needs_reset:
            _require("answer to RSET", await self._ask(b"RSET\r\n"))
        self._needs_reset = True
        known = self._offered.get(b"XFORWARD", [])
        for argument in xforward:
            if kept := [each for each in argument.split() if each.partition(b"=")[0].upper() in known]:
                # These only inform the next hop's log, so a refusal does not hold up the mail.
                await self._ask(b"XFORWARD %b\r\n" % b" ".join(kept))
        return await self._ask(b"MAIL FROM:%b\r\n" % sender.written_for(self._offered))

    async def _ask(self, request: bytes, success: int = 2) -> Reply:
        """A refusal, or a reply whose first digit is `success`."""
        if self._connection is None:
            raise ConnectionError("the connection was lost earlier in this transaction")
        answer = await self._connection.ask(request, self._limits.next_hop_seconds)
        if answer.code < 400 and answer.code // 100 != success:
            raise ConnectionError(f"it answered {answer.code} out of place")
        return answer

    def _trouble(self, error: OSError) -> Reply:
        log.warning("next hop %s:%d: %s", *self._target, describe(error))
        self.close()
        return _UNAVAILABLE


def _require(what: str, answer: Reply) -> None:
    if not answer.accepted:
        raise ConnectionError(f"its {what} was {answer.wire[:200]!r}")
