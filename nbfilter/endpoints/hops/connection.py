"""One connection to a mail server: send bytes, get the replies that are due.

A close, a time-out, or anything but the due number of well-formed replies raises ConnectionError,
and the connection stays unusable, so that a reply is never taken for the answer to something else.
"""

import asyncio
import re
from collections.abc import Iterable, Iterator
from ssl import SSLContext
from typing import cast

from nbfilter.endpoints.alarm import Alarm
from nbfilter.endpoints.smtp_syntax.reply import Reply

_LONGEST_REPLY = 64 * 1024
_REPLY = re.compile(rb"(?>[2-5][0-9]{2}-[^\r\n]*+\r?\n)*+([2-5][0-9]{2})(?: [^\r\n]*+)?\r?\n")
_UNFINISHED = re.compile(rb"(?>[2-5][0-9]{2}-[^\r\n]*+\r?\n)*+[^\n]*+")


class Connection(asyncio.Protocol):
    def __init__(self) -> None:
        # The server's extensions and their arguments, in capitals.
        self.offered: dict[bytes, list[bytes]] = {}
        self._loop = asyncio.get_running_loop()
        self._alarm = Alarm(self._loop)
        self._transport: asyncio.Transport | None = None
        self._received = b""
        # The next piece of a request that the server is not yet ready for, and those after it.
        self._unsent = b""
        self._pieces: Iterator[bytes] = iter(())
        self._congested = False
        self._failure: str | None = None
        # The first reply, the greeting, comes unasked.
        self._replies: list[Reply] = []
        self._due = 1
        self._success = 2
        self._waiter: asyncio.Future[None] = self._loop.create_future()

    @property
    def usable(self) -> bool:
        return self._failure is None

    async def greeting(self, seconds: float) -> Reply:
        await self._wait(seconds)
        return self._replies[0]

    async def ask(self, request: bytes, seconds: float, success: int = 2) -> Reply:
        """A refusal, or a reply whose first digit is `success`."""
        self._write([request], [], 1, success)
        await self._wait(seconds)
        return self._replies[0]

    async def collect(
        self, request: Iterable[bytes], seconds: float, count: int, replies: list[Reply]
    ) -> None:
        """Send the pieces, and add `count` replies to a list. Those that came before a failure remain."""
        self._write(request, replies, count, 2)
        await self._wait(seconds)

    async def start_tls(self, context: SSLContext, host: str, seconds: float) -> None:
        """RFC 3207. A refusal, a failed handshake or an untrusted certificate raises OSError."""
        if b"STARTTLS" not in self.offered:
            raise ConnectionError("it does not offer STARTTLS")
        require("answer to STARTTLS", await self.ask(b"STARTTLS\r\n", seconds))
        # Plaintext behind that answer has made the connection unusable.
        if self._failure or not self._transport:
            raise ConnectionError(self._failure)
        plain, self._transport = self._transport, None  # So that closing cannot write QUIT into a handshake.
        self._transport = await self._loop.start_tls(plain, self, context, server_hostname=host)

    def close(self) -> None:
        # QUIT in the middle of a request would be read as part of it.
        if self._transport and self.usable and not self._due:
            self._failure = "closed"
            self._transport.write(b"QUIT\r\n")
            self._transport.close()
        else:
            self._fail("closed")

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def connection_lost(self, exc: Exception | None) -> None:
        self._fail("it closed the connection")

    def pause_writing(self) -> None:
        self._congested = True

    def resume_writing(self) -> None:
        self._congested = False
        self._write_pieces()

    def data_received(self, data: bytes) -> None:
        if not self._transport:  # The handshake has only just ended, and nothing has been asked.
            return self._fail("it spoke out of turn")
        received, position = self._received + data, 0
        early = self._unsent or self._transport.get_write_buffer_size()
        while self._due and (match := _REPLY.match(received, position)):
            code, position = int(match[1]), match.end()
            # A refusal stands even if it comes early. An acceptance of what was not yet sent does not.
            if code < 400 and (early or code // 100 != self._success):
                return self._fail(f"it answered {code} out of place")
            self._replies.append(Reply(code, match[0].replace(b"\r", b"").replace(b"\n", b"\r\n")))
            self._due -= 1
        self._received = rest = received[position:]
        if self._due:
            if len(rest) > _LONGEST_REPLY or not _UNFINISHED.fullmatch(rest):
                self._fail("its reply is not SMTP")
        elif rest or early:
            self._fail("it spoke out of turn")
        else:
            self._wake()

    def _write(self, request: Iterable[bytes], replies: list[Reply], count: int, success: int) -> None:
        if self._failure or not self._transport:
            raise ConnectionError(self._failure)
        self._replies, self._due, self._success = replies, count, success
        self._waiter = self._loop.create_future()
        self._pieces = iter(request)
        self._unsent = next(self._pieces)
        self._write_pieces()

    def _write_pieces(self) -> None:
        transport = self._transport
        while self._unsent and transport and not (self._congested or transport.is_closing()):
            piece, self._unsent = self._unsent, next(self._pieces, b"")
            transport.write(piece)

    async def _wait(self, seconds: float) -> None:
        self._alarm.set(seconds, lambda: self._fail(f"no reply in {seconds:g} s"))
        try:
            await self._waiter
        finally:
            self._alarm.clear()
        if self._due:
            raise ConnectionError(self._failure)

    def _fail(self, reason: str) -> None:
        self._failure = self._failure or reason
        self._alarm.close()
        self._unsent, self._pieces = b"", iter(())
        if self._transport:
            self._transport.abort()
        self._wake()

    def _wake(self) -> None:
        if not self._waiter.done():
            self._waiter.set_result(None)


def require(what: str, answer: Reply) -> None:
    if not answer.accepted:
        raise ConnectionError(f"its {what} was {answer.wire[:200]!r}")
