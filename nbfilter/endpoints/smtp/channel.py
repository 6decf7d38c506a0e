"""An SMTP client's connection: command lines and message text in, and replies out.

Only waiting for the client is timed or interrupted, and that raises ConnectionError.
"""

from collections.abc import Awaitable
from io import BytesIO
from ssl import SSLContext

from nbfilter.endpoints.admission import Peers
from nbfilter.endpoints.connection import Connection, Reason
from nbfilter.endpoints.services import Services
from nbfilter.endpoints.smtp_syntax.data import DataDecoder
from nbfilter.endpoints.smtp_syntax.reply import NO_ROOM, SHUTTING_DOWN, TOO_BIG, Reply, reply

# Far above RFC 5321's 512, which ORCPT, ENVID and AUTH each extend.
LONGEST_COMMAND = 16 * 1024
_LAST_REPLIES = {
    Reason.DENIED: reply(554, "5.7.1 Access denied"),
    Reason.BUSY: reply(421, "4.3.2 Too many connections, try again later"),
    Reason.IDLE: reply(421, "4.4.2 Idle for too long"),
    Reason.SHUTDOWN: SHUTTING_DOWN,
}


class Channel(Connection):
    def __init__(self, services: Services, peers: Peers, host: str | None) -> None:
        super().__init__(services, peers, host)
        self._input = b""
        self._position = 0
        self._output: list[bytes] = []

    def say(self, answer: Reply) -> None:
        """Queue a reply. Those to pipelined commands go out together (RFC 2920 section 3.2)."""
        self._output.append(answer.wire)

    def flush(self) -> None:
        if self._output and not self.transport.is_closing():
            self.transport.write(b"".join(self._output))
        self._output.clear()

    def last_words(self, reason: Reason | None) -> bytes:
        if reason:
            self.say(_LAST_REPLIES[reason])
        return b"".join(self._output)

    async def start_tls(self, context: SSLContext) -> None:
        """Send the queued replies and shake hands. A failure raises ConnectionError."""
        self.flush()
        self._take_input()
        await super().start_tls(context)

    async def read_command(self, idle: bool) -> bytes | None:
        """The next line without its end, or None for one that was too long."""
        too_long = False
        while (end := self._input.find(b"\n", self._position)) < 0:
            start = self._take_input()
            if len(start) > LONGEST_COMMAND:
                too_long, start = True, b""
            self._input = start + await self._receive(idle)
        if self.transport.is_closing():
            raise ConnectionError
        line, self._position = self._input[self._position : end], end + 1
        return None if too_long or len(line) > LONGEST_COMMAND else line.strip()

    def next_command(self) -> bytes:
        """What `read_command` will give, if all of it has come. Otherwise it is empty."""
        end = self._input.find(b"\n", self._position, self._position + LONGEST_COMMAND)
        return self._input[self._position : end].strip() if end >= 0 else b""

    async def read_message(self, lead: bytes, limit: int) -> tuple[bytes | Reply, int]:
        """The text of DATA behind `lead`, or a refusal; and the text's size, which is counted in `held`."""
        decoder, size = DataDecoder(), 0
        # It gives up its bytes without a copy, where joining pieces would need twice the room.
        text = BytesIO()
        text.write(lead)
        while decoder.rest is None:
            piece = decoder.feed(self._take_input() or await self._receive())
            size += len(piece)
            if not text.closed and size <= limit and await self.held.take(len(piece)):
                text.write(piece)
            else:
                text.close()
                self.held.release()
        self._input = decoder.rest
        if text.closed:
            return (TOO_BIG if size > limit else NO_ROOM), size
        return text.getvalue(), size

    def _take_input(self) -> bytes:
        unread = self._input[self._position :]
        self._input, self._position = b"", 0
        return unread

    def _receive(self, idle: bool = False) -> Awaitable[bytes]:
        self.flush()
        return self.receive(idle)
