"""The SMTP conversation with one client. A fault of ours is answered with 451, never 5xx."""

from collections.abc import Awaitable, Callable
from functools import cache
from ssl import SSLContext
from typing import ClassVar

from nbfilter.endpoints.admission import Peers
from nbfilter.endpoints.hops.attempts import Attempt, Observer
from nbfilter.endpoints.hops.base import NextHop
from nbfilter.endpoints.relay import Client, Recipient, Transaction, fault, log_message
from nbfilter.endpoints.services import Services
from nbfilter.endpoints.smtp.channel import Channel
from nbfilter.endpoints.smtp.protocol import SmtpProtocol
from nbfilter.endpoints.smtp_syntax.paths import MailPath, has_control, parse_path
from nbfilter.endpoints.smtp_syntax.reply import OK, SHUTTING_DOWN, TOO_BIG, Reply, one_for_all, reply

_XFORWARD = "XFORWARD NAME ADDR PORT PROTO HELO IDENT SOURCE"
_MOST_XFORWARDS = 16
_MOST_UNKNOWN_COMMANDS = 20
_GO_AHEAD = reply(354, "End with <CR><LF>.<CR><LF>")
_READY_FOR_TLS = reply(220, "2.0.0 Ready to start TLS")
_BYE = reply(221, "2.0.0 Bye")
# For replies that depend on the settings alone.
_fixed_reply = cache(reply)


class SmtpSession(Channel, SmtpProtocol):  # type: ignore[misc]
    protocol = "ESMTP"
    replies_to_each = False

    def __init__(
        self,
        services: Services,
        hop: NextHop,
        peers: Peers,
        host: str | None,
        tls: SSLContext | None = None,
        observer: Observer | None = None,
    ) -> None:
        SmtpProtocol.__init__(self, services, tls)
        Channel.__init__(self, services, peers, host)
        self._hop = hop
        self._observer = observer
        self._client: Client | None = None
        self._transaction: Transaction | None = None
        self._xforward: list[bytes] = []
        self._deferred = False
        self._unknown_commands = 0

    async def converse(self) -> None:
        try:
            await self._answer_commands()
        finally:
            self._hop.finish()

    async def _answer_commands(self) -> None:
        greeting = _fixed_reply(220, f"{self.hostname} {self.protocol} nbfilter")
        answer = SHUTTING_DOWN if self.services.closing else greeting
        self.say(answer)
        # RFC 5321 section 3.8: 421 ends the session, whether it is ours or the next hop's.
        while answer is not _BYE and answer.code != 421:
            idle = self._transaction is None
            if idle and self.services.closing:
                return self.say(SHUTTING_DOWN)
            line = await self.read_command(idle)
            answer = reply(500, "5.5.2 Command is too long") if line is None else await self._obey(line)
            self._deferred |= answer.code // 100 == 4
            self.say(answer)
            if answer is _READY_FOR_TLS:
                assert self.tls_context
                await self.start_tls(self.tls_context)

    async def _obey(self, line: bytes) -> Reply:
        verb, _, argument = line.partition(b" ")
        command = self.commands.get(verb.upper(), SmtpSession._unknown)
        try:
            return await command(self, argument.lstrip())
        except ConnectionError:
            raise
        except Exception as error:
            return fault(error, self._hop)

    def _out_of_order(self, text: str) -> Reply:
        """A command pipelined behind one that was deferred is deferred too, so nothing bounces."""
        return reply(451, f"4.5.1 {text}") if self._deferred else reply(503, f"5.5.1 {text}")

    def _end_transaction(self) -> None:
        self._transaction = None
        self._xforward = []
        self._hop.finish()

    def _sum_up(self, answers: list[Reply]) -> Reply:
        """What to say after a message, given the outcome for each recipient."""
        return one_for_all(answers)

    def _greet(self, name: bytes, protocol: str, *extensions: str) -> Reply:
        if not name:
            return reply(501, "5.5.4 A host name is needed")
        self._end_transaction()
        self._client = Client(name, self.host, protocol, self.replies_to_each)
        return _fixed_reply(250, self.hostname, *extensions)

    async def _helo(self, argument: bytes) -> Reply:
        return self._greet(argument, "SMTP")

    async def _ehlo(self, argument: bytes) -> Reply:
        size = f"SIZE {self.data_size_limit}"
        always = ("PIPELINING", size, "8BITMIME", "SMTPUTF8", "ENHANCEDSTATUSCODES", _XFORWARD)
        starttls = ("STARTTLS",) if self.tls_context and not self.encrypted else ()
        protocol = f"{self.protocol}S" if self.encrypted else self.protocol
        return self._greet(argument, protocol, *always, *starttls, *self._hop.extensions)

    async def _starttls(self, argument: bytes) -> Reply:
        if self.tls_context is None:
            return await self._unknown(argument)
        if self.encrypted:
            return reply(503, "5.5.1 TLS has already started")
        if argument:
            return reply(501, "5.5.4 Syntax: STARTTLS")
        # RFC 3207 section 4.2: nothing that the client has said so far is kept.
        self._end_transaction()
        self._client = None
        return _READY_FOR_TLS

    async def _forward(self, argument: bytes) -> Reply:
        if self._transaction:
            return reply(503, "5.5.1 XFORWARD must come before MAIL")
        if b"=" not in argument or has_control(argument) or len(self._xforward) >= _MOST_XFORWARDS:
            return reply(501, "5.5.4 Syntax: XFORWARD name=value ...")
        self._xforward.append(argument)
        return OK

    async def _mail(self, argument: bytes) -> Reply:
        self._deferred = False
        if self._client is None:
            return reply(503, "5.5.1 Say hello first")
        if self._transaction:
            return reply(503, "5.5.1 A transaction is already open")
        # Even if this MAIL is refused, they describe no later message.
        xforward, self._xforward = self._xforward, []
        if (sender := parse_path(b"FROM", argument)) is None:
            return reply(501, "5.5.4 Syntax: MAIL FROM:<address>")
        if sender.declared_size() > self.data_size_limit:
            return TOO_BIG
        try:
            answer = await self._hop.mail(sender, xforward, self._recipient_ahead())
        except Exception as error:
            answer = fault(error, self._hop)
        if answer.accepted:
            self._transaction = Transaction(self._client, sender)
        else:
            self._hop.finish()
            self._report(Attempt("MAIL", answer, sender))
        return answer

    def _report(self, attempt: Attempt) -> None:
        if self._observer:
            self._observer([attempt])

    def _recipient_ahead(self) -> MailPath | None:
        verb, _, argument = self.next_command().partition(b" ")
        return parse_path(b"TO", argument.lstrip()) if verb.upper() == b"RCPT" else None

    async def _rcpt(self, argument: bytes) -> Reply:
        if self._transaction is None:
            return self._out_of_order("Send MAIL first")
        if (path := parse_path(b"TO", argument)) is None:
            return reply(501, "5.5.4 Syntax: RCPT TO:<address>")
        if len(self._transaction.recipients) >= self.services.limits.recipients:
            return reply(452, "4.5.3 Too many recipients")
        address = path.address()
        user = self.services.policy.user(address)
        try:
            answer, copy = await self._hop.rcpt(path, user)
        except Exception as error:
            answer, copy = fault(error, self._hop), None
        if answer.accepted:
            self._transaction.recipients.append(Recipient(path, address, user, copy))
        else:
            self._report(Attempt("RCPT", answer, self._transaction.sender, path, user))
        return answer

    async def _data(self, argument: bytes) -> Reply:
        transaction = self._transaction
        if transaction is None or not transaction.recipients:
            return self._out_of_order("No recipient has been accepted")
        self.say(_GO_AHEAD)
        try:
            answers = await self._take_message(transaction)
            if self._observer:
                outcomes = zip(answers, transaction.recipients, strict=True)
                self._observer(
                    [Attempt("DATA", answer, transaction.sender, to.path, to.user) for answer, to in outcomes]
                )
            return self._sum_up(answers)
        finally:
            self.held.release()
            self._end_transaction()
            # The answer must not wait behind a pipelined MAIL that is slow.
            self.loop.call_soon(self.flush)

    async def _take_message(self, transaction: Transaction) -> list[Reply]:
        """The outcome for each recipient."""
        count = len(transaction.recipients)
        pipeline = self.services.pipeline
        # Only our own line names the client, and a sender's history rests on the route.
        message, size = await self.read_message(pipeline.received(transaction), self.data_size_limit)
        if isinstance(message, Reply):
            log_message(transaction, size, [message] * count)
            return [message] * count
        relaying = pipeline.relay(transaction, message, size, self._hop)
        del message  # So that it is freed at once, if the pipeline has to mend it.
        try:
            return await relaying
        except Exception as error:
            return [fault(error, self._hop)] * count

    async def _rset(self, argument: bytes) -> Reply:
        self._end_transaction()
        return OK

    async def _noop(self, argument: bytes) -> Reply:
        return OK

    async def _vrfy(self, argument: bytes) -> Reply:
        return reply(252, "2.0.0 Try RCPT")

    async def _quit(self, argument: bytes) -> Reply:
        return _BYE

    async def _unknown(self, argument: bytes) -> Reply:
        self._unknown_commands += 1
        if self._unknown_commands > _MOST_UNKNOWN_COMMANDS:
            return reply(421, "4.7.0 Too many unknown commands")
        return reply(500, "5.5.2 Unknown command")

    commands: ClassVar[dict[bytes, Callable[["SmtpSession", bytes], Awaitable[Reply]]]] = {
        b"HELO": _helo,
        b"EHLO": _ehlo,
        b"STARTTLS": _starttls,
        b"XFORWARD": _forward,
        b"MAIL": _mail,
        b"RCPT": _rcpt,
        b"DATA": _data,
        b"RSET": _rset,
        b"NOOP": _noop,
        b"VRFY": _vrfy,
        b"QUIT": _quit,
    }
