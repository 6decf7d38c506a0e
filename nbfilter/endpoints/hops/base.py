"""What a session needs of a next hop. One object serves one session, a transaction at a time."""

from collections.abc import Hashable, Sequence
from typing import Protocol

from nbfilter.endpoints.smtp_syntax.paths import MailPath
from nbfilter.endpoints.smtp_syntax.reply import Reply
from nbfilter.verdict import Verdict


class NextHop(Protocol):
    """An expected failure comes back as a 4xx reply, and 2xx from `send` means that the mail is safe."""

    extensions: tuple[str, ...]
    """What the listener may offer only because this kind of hop can pass it on."""

    async def mail(self, sender: MailPath, xforward: Sequence[bytes], ahead: MailPath | None) -> Reply:
        """Start a transaction. Whatever the answer, `finish` comes before the next.

        `ahead` is the first recipient, if the client has named it already. `rcpt` is still called for it.
        """

    async def rcpt(self, recipient: MailPath, user: str) -> tuple[Reply, Hashable]:
        """Add a recipient, and name the copy that they get. Recipients with equal names share one."""

    async def send(
        self, copy: Hashable, recipients: Sequence[MailPath], added: bytes, message: bytes, verdict: Verdict
    ) -> list[Reply]:
        """Hand over one copy, whose line ends are all CRLF, and give a reply for each of its recipients.

        The fields that are `added` go in front. They come apart to spare a copy of a large message.
        """

    def finish(self) -> None:
        """Let go of what the transaction holds, abandoning whatever was not sent."""
