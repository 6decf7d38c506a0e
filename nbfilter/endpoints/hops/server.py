"""An SMTP or LMTP server as the next hop, driven in step with the client.

Its answers to MAIL, RCPT and DATA are returned as they came. Any other trouble is 451.

A transaction carries one text. So where users get copies of their own, the first transaction serves only
to have the recipients checked, and is then made again for each copy.
"""

import logging
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress

from nbfilter.endpoints.faults import describe
from nbfilter.endpoints.hops.connection import Connection, require
from nbfilter.endpoints.hops.pool import Pool
from nbfilter.endpoints.smtp_syntax.data import encode_data
from nbfilter.endpoints.smtp_syntax.paths import MailPath
from nbfilter.endpoints.smtp_syntax.reply import Reply, reply
from nbfilter.verdict import Verdict

log = logging.getLogger(__name__)

_UNAVAILABLE = reply(451, "4.4.0 The next hop is unavailable, try again later")


class ServerHop:
    """`report` is told of each failure to talk to the server. Without one, those are logged."""

    def __init__(
        self, pool: Pool, seconds: float, own_copies: bool, report: Callable[[OSError], None] | None = None
    ) -> None:
        self._report = report or self._log
        self._lmtp = pool.server.lmtp
        # Dovecot has no DSN. Without it on offer, the server before us sends the notices of success.
        self.extensions: tuple[str, ...] = () if self._lmtp else ("DSN",)
        self._pool = pool
        self._seconds = seconds
        self._own_copies = own_copies
        self._connection: Connection | None = None
        self._sender = MailPath(b"<>")
        self._xforward: Sequence[bytes] = ()
        self._accepted = 0
        # The answer to a RCPT that was sent along with MAIL.
        self._early: list[Reply] = []
        # Whether the server holds nothing of this client's: no open transaction, XFORWARD or count of errors.
        self._clean = False

    async def mail(self, sender: MailPath, xforward: Sequence[bytes], ahead: MailPath | None) -> Reply:
        self._sender, self._xforward, self._accepted = sender, xforward, 0
        self._connection = self._pool.take()
        if self._connection:
            # A kept connection may have gone stale. No mail has been sent yet, so trying again is safe.
            with suppress(OSError):
                if (answer := await self._start(ahead)).code != 421:
                    return answer
            self.finish()
        try:
            self._connection = await self._pool.connect()
            return await self._start(ahead)
        except OSError as error:
            return self._trouble(error)

    async def rcpt(self, recipient: MailPath, user: str) -> tuple[Reply, Hashable]:
        try:
            answer = await self._add(recipient)
        except OSError as error:
            return self._trouble(error), None
        self._accepted += answer.accepted
        return answer, user if self._own_copies else None

    async def send(
        self, copy: Hashable, recipients: Sequence[MailPath], added: bytes, message: bytes, verdict: Verdict
    ) -> list[Reply]:
        if len(recipients) == self._accepted:
            return await self._data(added, message, len(recipients))
        # After a loss the other copies are deferred, since each new attempt could take as long to fail.
        if self._connection is None:
            return [_UNAVAILABLE] * len(recipients)
        try:
            answers = await self._start_again(recipients)
        except OSError as error:
            return [self._trouble(error)] * len(recipients)
        count = sum(answer.accepted for answer in answers)
        outcomes = iter(await self._data(added, message, count) if count else ())
        return [next(outcomes) if answer.accepted else answer for answer in answers]

    def finish(self) -> None:
        connection, self._connection = self._connection, None
        if connection and self._clean:
            self._pool.give_back(connection)
        elif connection:
            connection.close()

    async def _start(self, ahead: MailPath | None) -> Reply:
        self._clean, self._early = False, []
        connection = self._open()
        known = connection.offered.get(b"XFORWARD", ())
        for argument in self._xforward:
            if kept := [each for each in argument.split() if each.partition(b"=")[0].upper() in known]:
                # These only inform the next hop's log, so a refusal does not hold up the mail.
                await connection.ask(b"XFORWARD %b\r\n" % b" ".join(kept), self._seconds)
        request = b"MAIL FROM:%b\r\n" % self._sender.written_for(connection.offered)
        if ahead is None or b"PIPELINING" not in connection.offered:
            return await connection.ask(request, self._seconds)
        answers: list[Reply] = []
        try:
            # RFC 2920
            await connection.collect([request + self._rcpt_command(ahead)], self._seconds, 2, answers)
        except OSError:
            if not answers:  # Otherwise the loss comes to light at the next step, as it would one by one.
                raise
        self._early = answers[1:]
        return answers[0]

    async def _add(self, recipient: MailPath) -> Reply:
        if self._early:
            return self._early.pop()
        return await self._open().ask(self._rcpt_command(recipient), self._seconds)

    def _rcpt_command(self, recipient: MailPath) -> bytes:
        return b"RCPT TO:%b\r\n" % recipient.written_for(self._open().offered)

    async def _start_again(self, recipients: Sequence[MailPath]) -> list[Reply]:
        """Open a transaction for these recipients alone, and give the answer for each."""
        if not self._clean:
            require("answer to RSET", await self._open().ask(b"RSET\r\n", self._seconds))
        if not (answer := await self._start(recipients[0])).accepted:
            return [answer] * len(recipients)
        return [await self._add(recipient) for recipient in recipients]

    async def _data(self, added: bytes, message: bytes, count: int) -> list[Reply]:
        """Send the text, and give the outcome for each of the open transaction's `count` recipients."""
        answers: list[Reply] = []
        try:
            connection = self._open()
            if (answer := await connection.ask(b"DATA\r\n", self._seconds, success=3)).code >= 400:
                return [answer] * count
            # RFC 2033 section 4.2
            await connection.collect(
                encode_data(message, added), self._seconds, count if self._lmtp else 1, answers
            )
        except OSError as error:
            return answers + [self._trouble(error)] * (count - len(answers))
        self._clean = all(answer.accepted for answer in answers)
        return answers if self._lmtp else answers * count

    def _open(self) -> Connection:
        if self._connection is None:
            raise ConnectionError("the connection was lost earlier in this transaction")
        return self._connection

    def _log(self, error: OSError) -> None:
        log.warning("next hop %s: %s", self._pool.server.address, describe(error))

    def _trouble(self, error: OSError) -> Reply:
        self._report(error)
        self._clean = False
        self.finish()
        return _UNAVAILABLE
