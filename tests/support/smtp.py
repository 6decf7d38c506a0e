"""A scriptable SMTP or LMTP sink and a raw client. Neither shares any code with the relay."""

import asyncio
import inspect
import re
from typing import NamedTuple

EXTENSIONS = ("PIPELINING", "SIZE", "8BITMIME", "SMTPUTF8", "DSN", "XFORWARD NAME ADDR HELO")
HANG_UP = object()
SILENCE = object()
_STREAM_LIMIT = 2**27


async def until(condition, seconds=10):
    async with asyncio.timeout(seconds):
        while not condition():
            await asyncio.sleep(0.002)


class Delivery(NamedTuple):
    mail: bytes
    rcpts: list[bytes]
    data: bytes


class Sink:
    """`async with Sink() as sink` listens at `sink.url` and collects `sink.messages`.

    `script` maps a verb, "greeting" or "." to a reply, HANG_UP, SILENCE, or a function (it may be async)
    of the command line that gives one of those, or None for the usual reply.
    With `lmtp`, "." is answered for each recipient, and its function is given the RCPT line.
    Like a lenient server, it takes a dot between bare LFs for the end of a message.
    """

    def __init__(self, script=None, extensions=EXTENSIONS, lmtp=False):
        self.lmtp = lmtp
        self.script = dict(script or {})
        self.extensions = extensions
        self.messages = []
        self.commands = []
        self.connections = 0
        self._sessions = {}

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0, limit=_STREAM_LIMIT)
        self.port = self._server.sockets[0].getsockname()[1]
        self.url = f"{'lmtp' if self.lmtp else 'smtp'}://127.0.0.1:{self.port}"
        return self

    async def __aexit__(self, *_):
        await self.stop()

    async def stop(self):
        self._server.close()
        await self.drop_connections()

    async def drop_connections(self, farewell=b""):
        for writer in self._sessions.values():
            writer.write(farewell)
            writer.close()
        await asyncio.gather(*self._sessions)

    async def _serve(self, reader, writer):
        self.connections += 1
        self._sessions[asyncio.current_task()] = writer
        try:
            await self._converse(reader, writer)
        except (ConnectionError, asyncio.IncompleteReadError):
            pass
        finally:
            del self._sessions[asyncio.current_task()]
            writer.close()

    async def _converse(self, reader, writer):
        await self._answer(writer, "greeting", b"", "220 sink")
        mail, rcpts = None, []
        while True:
            line = (await reader.readuntil(b"\n")).rstrip(b"\r\n")
            self.commands.append(line)
            verb = line.partition(b" ")[0].decode("latin-1").upper()
            usual = "250 2.0.0 fine"
            if verb == "QUIT":
                return writer.write(b"221 bye\r\n")
            if verb == ("LHLO" if self.lmtp else "EHLO"):
                usual = "".join(f"250-{each}\r\n" for each in ("sink", *self.extensions)) + "250 HELP"
            elif verb in ("LHLO", "EHLO"):
                usual = "500 wrong protocol"
            elif (verb == "MAIL" and mail) or (verb == "RCPT" and not mail) or (verb == "DATA" and not rcpts):
                usual = "503 out of order"
            elif verb == "DATA":
                usual = "354 go on"
            if not await self._answer(writer, verb, line, usual):
                continue
            if verb == "MAIL":
                mail = line
            elif verb == "RCPT":
                rcpts.append(line)
            elif verb == "DATA":
                data = await self._read_data(reader)
                for group in [[each] for each in rcpts] if self.lmtp else [rcpts]:
                    if await self._answer(writer, ".", group[0], "250 2.0.0 queued"):
                        self.messages.append(Delivery(mail, group, data))
            if verb in ("DATA", "RSET"):
                mail, rcpts = None, []

    async def _read_data(self, reader):
        lines = []
        while (line := await reader.readuntil(b"\n")) not in (b".\r\n", b".\n"):
            lines.append(line.removeprefix(b"."))
        return b"".join(lines)

    async def _answer(self, writer, step, line, usual):
        answer = self.script.get(step)
        if callable(answer):
            answer = answer(line)
        if inspect.isawaitable(answer):
            answer = await answer
        if answer is HANG_UP:
            raise ConnectionError
        if answer is SILENCE:
            return False
        answer = answer or usual
        writer.write(answer.encode() + b"\r\n")
        return answer[0] in "23"


class Client:
    """Sends exactly what it is given. Each reply is returned as text, and "" means a closed connection."""

    @classmethod
    async def connect(cls, address, hello="EHLO client.example"):
        """`address` is a port on loopback, or a Unix socket's path."""
        self = cls()
        if isinstance(address, int):
            self.reader, self.writer = await asyncio.open_connection("127.0.0.1", address)
        else:
            self.reader, self.writer = await asyncio.open_unix_connection(address)
        self.greeting = await self.reply()
        if hello and self.greeting.startswith("220"):
            self.offered = await self.ask(hello)
        return self

    async def reply(self):
        lines = []
        async with asyncio.timeout(30):
            while not lines or lines[-1][3:4] == b"-":
                lines.append(await self.reader.readline())
        return b"".join(lines).decode().removesuffix("\r\n")

    async def ask(self, line):
        self.writer.write((line.encode() if isinstance(line, str) else line) + b"\r\n")
        return await self.reply()

    async def begin(self, *recipients, sender="sender@example.com"):
        """Go as far as DATA's 354, or the first refusal, and return that reply."""
        rcpts = [f"RCPT TO:<{each}>" for each in recipients or ["ann@example.org"]]
        for line in (f"MAIL FROM:<{sender}>", *rcpts, "DATA"):
            if not (answer := await self.ask(line)).startswith("2"):
                break
        return answer

    async def data(self, message):
        """Stuff and send a message that ends in CRLF."""
        return await self.ask(re.sub(rb"\r\n\.", b"\r\n..", b"\r\n" + message)[2:] + b".")

    async def send(self, message, *recipients, sender="sender@example.com"):
        answer = await self.begin(*recipients, sender=sender)
        return await self.data(message) if answer.startswith("354") else answer

    def close(self):
        self.writer.close()
