"""One connection to a mail server: send bytes, get one reply.

A close, a time-out, or anything but one well-formed reply to each request raises ConnectionError,
and the connection stays unusable, so that a reply is never taken for the answer to something else.
"""

import asyncio
import re
from typing import cast

from nbfilter.endpoints.smtp.reply import Reply

_LONGEST_REPLY = 64 * 1024
_REPLY = re.compile(rb"(?:[2-5][0-9]{2}-[^\r\n]*+\r?\n)*+([2-5][0-9]{2})(?: [^\r\n]*+)?\r?\n")
_UNFINISHED = re.compile(rb"(?:[2-5][0-9]{2}-[^\r\n]*+\r?\n)*+[^\n]*+")
_LINE_END = re.compile(rb"\r?\n")


class Connection(asyncio.Protocol):
    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._transport: asyncio.Transport
        self._received = b""
        self._failure: str | None = None
        # None stands for a failure. The first reply, the greeting, comes unasked.
        self._waiter: asyncio.Future[Reply | None] = self._loop.create_future()

    @property
    def usable(self) -> bool:
        return self._failure is None

    async def ask(self, request: bytes, seconds: float) -> Reply:
        if self._failure:
            raise ConnectionError(self._failure)
        self._waiter = self._loop.create_future()
        self._transport.write(request)
        return await self.answer(seconds)

    async def answer(self, seconds: float) -> Reply:
        timer = self._loop.call_later(seconds, self._fail, f"no reply in {seconds:g} s")
        try:
            reply = await self._waiter
        finally:
            timer.cancel()
        if reply is None:
            raise ConnectionError(self._failure)
        return reply

    def close(self) -> None:
        # QUIT in the middle of a request would be read as part of it.
        if self.usable and self._waiter.done() and not self._waiter.cancelled():
            self._failure = "closed"
            self._transport.write(b"QUIT\r\n")
            self._transport.close()
        else:
            self._fail("closed")

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def connection_lost(self, exc: Exception | None) -> None:
        self._fail("it closed the connection")

    def data_received(self, data: bytes) -> None:
        if self._waiter.done():
            self._fail("it spoke out of turn")
            return
        self._received += data
        if match := _REPLY.match(self._received):
            reply = Reply(int(match[1]), _LINE_END.sub(b"\r\n", match[0]))
            out_of_turn = match.end() < len(self._received) or self._transport.get_write_buffer_size()
            self._received = b""
            # A refusal stands even if it comes early. An acceptance of what was not yet sent does not.
            if reply.code >= 400 or not self._transport.get_write_buffer_size():
                self._waiter.set_result(reply)
            if out_of_turn:
                self._fail("it spoke out of turn")
        elif len(self._received) > _LONGEST_REPLY or not _UNFINISHED.fullmatch(self._received):
            self._fail("its reply is not SMTP")

    def _fail(self, reason: str) -> None:
        self._failure = self._failure or reason
        self._transport.abort()
        if not self._waiter.done():
            self._waiter.set_result(None)
