"""One message as the mail server shows it to a milter, and our answer to it.

One that is too big to hold, or cannot be scored, loses its forged fields and goes on as `unscored`.
"""

import logging
from collections.abc import Iterable
from io import BytesIO

from nbfilter.endpoints.admission import Holding
from nbfilter.endpoints.milter import wire
from nbfilter.endpoints.milter.forgeries import Forgeries
from nbfilter.endpoints.policy import Readers, for_a_stranger
from nbfilter.endpoints.scoring import for_the_log
from nbfilter.endpoints.services import Services
from nbfilter.endpoints.smtp_syntax.paths import MailPath
from nbfilter.endpoints.smtp_syntax.reply import NO_ROOM, REJECTED, Reply, reply
from nbfilter.entry import NOBODY
from nbfilter.message.tagging import fields
from nbfilter.verdict import Verdict, unscored

log = logging.getLogger(__name__)

# As much of a message that is too big as is searched for its sender and Message-ID.
_HEADER_BYTES = 64 * 1024
_FORGED = "Too many forged X-NBFilter fields to remove"


class Message:
    """`received` stands for the server's own Received line. It is scored, but never added."""

    def __init__(
        self,
        services: Services,
        held: Holding,
        terms: wire.Terms,
        sender: bytes,
        authenticated: bool,
        received: bytes,
    ) -> None:
        self.has_content = False
        self._services = services
        self._held = held
        self._space, self._can_hold = terms.space, terms.can_hold
        self._sender = MailPath(sender).address()
        self._authenticated = authenticated
        self._first_recipient = ""
        self._readers = Readers(services.policy)
        self._forgeries = Forgeries()
        self._text = None if authenticated else BytesIO()
        if self._text:
            self._text.write(received)
        self._size = 0
        self._verdict: Verdict | None = None
        self._in_body = False

    def add_recipient(self, path: bytes) -> None:
        address = MailPath(path).address()
        if not self._readers.count:
            self._first_recipient = address
        self._readers.add(address, self._services.policy.user(address))

    async def add_header(self, named: Iterable[tuple[bytes, bytes]]) -> None:
        """Its next fields, each a name and a value."""
        self.has_content = True
        clean, space = self._forgeries.clean, b":" + self._space
        lines = [name + space + kept for name, value in named if (kept := clean(name, value)) is not None]
        # Servers fold a value with a bare LF, but send the body with CRLF.
        await self._keep(b"\r\n".join([*lines, b""]).replace(b"\r\n", b"\n").replace(b"\n", b"\r\n"))

    async def add_body(self, chunk: bytes) -> None:
        if not self._in_body:
            self.has_content = self._in_body = True
            await self._keep(b"\r\n")
        await self._keep(chunk)

    async def answer(self, queue_id: bytes, is_server: bool) -> bytes:
        """The packets that end the message: our changes, or a refusal.

        Only the mail server is told anything that comes of a user's own model or lists.
        """
        outcome = await self._decide(is_server)
        if isinstance(outcome, Reply):
            self._log(queue_id, [self._verdict] if self._verdict else [], outcome.wire.decode().rstrip())
            return wire.refuse(outcome.wire)
        # What cannot be cleaned must not reach a mailbox, where a rule would take the forgery for ours.
        hold = wire.hold(_FORGED.encode()) if self._forgeries.too_many else b""
        self._log(queue_id, [outcome], f"hold: {_FORGED}" if hold else "continue")
        ours = fields(outcome, self._services.headers) if outcome else []
        lead = b"" if self._space else b" "
        inserts = [wire.insert_header(name.encode(), lead + value.encode()) for name, value in reversed(ours)]
        return b"".join((self._forgeries.edits(), *inserts, hold, wire.CONTINUE))

    async def _decide(self, is_server: bool) -> Reply | Verdict | None:
        """A refusal, the verdict to tag it with, or None for mail that is not ours to judge."""
        services = self._services
        if self._forgeries.too_many and not self._can_hold:
            return reply(451, f"4.6.0 {_FORGED}")
        if self._authenticated or not self._readers.any_local:
            return None
        if self._text is None:
            if self._size <= services.limits.message_bytes:
                self._verdict = None
                return NO_ROOM
            verdict = self._verdict or unscored()
        else:
            raw, self._text = self._text.getvalue(), None
            (verdict,) = await services.scoring.verdicts(raw, [self._readers.user if is_server else None])
        self._verdict, refused = verdict, self._readers.refuse(verdict)
        users = self._readers.local_users if is_server else {NOBODY}
        services.scoring.delivered(verdict, users, "milter", refused)
        return REJECTED if refused else verdict if is_server else for_a_stranger(verdict)

    async def _keep(self, piece: bytes) -> None:
        self._size += len(piece)
        if self._text is None or not self._readers.any_local:
            return
        if self._size <= self._services.limits.message_bytes and await self._held.take(len(piece)):
            self._text.write(piece)
        else:
            start = (self._text.getvalue()[:_HEADER_BYTES] + piece[:_HEADER_BYTES])[:_HEADER_BYTES]
            self._verdict = self._services.scoring.passed_over(start)
            self._text = None
            self._held.release()

    def _log(self, queue_id: bytes, verdicts: list[Verdict | None], answer: str) -> None:
        """Text from outside is quoted, so it cannot forge a line."""
        log.info(
            "queue_id=%r from=%r to=%r recipients=%d size=%d %s reply=%r",
            queue_id.decode("ascii", "replace"),
            self._sender,
            self._first_recipient,
            self._readers.count,
            self._size,
            for_the_log(verdicts),
            answer,
        )
