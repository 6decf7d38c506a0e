"""Both sides of the milter protocol, written apart from the code that they test."""

import asyncio
import re
import struct
from contextlib import contextmanager
from socketserver import StreamRequestHandler, ThreadingTCPServer
from threading import Thread

POSTFIX = (6, 0x1FF, 0x1FFFFF)
VERSION_2 = (2, 0x3F, 0x7F)
_NO_REPLY = {b"L": 0x80, b"M": 0x4000, b"R": 0x8000, b"B": 0x80000, b"T": 0x10000}


class MilterClient:
    def __init__(self, reader, writer):
        self.reader, self.writer = reader, writer
        self.held = False

    @classmethod
    async def connect(cls, address):
        if isinstance(address, str):
            return cls(*await asyncio.open_unix_connection(address))
        return cls(*await asyncio.open_connection("127.0.0.1", address))

    def write(self, command, data=b""):
        self.writer.write(struct.pack("!I", len(data) + 1) + command + data)

    async def read(self):
        (length,) = struct.unpack("!I", await asyncio.wait_for(self.reader.readexactly(4), 30))
        data = await self.reader.readexactly(length)
        return data[:1], data[1:]

    async def negotiate(self, offer=POSTFIX):
        self.write(b"O", struct.pack("!III", *offer))
        self.steps = struct.unpack_from("!III", (await self.read())[1])[2]
        self.space = b"" if self.steps & 0x100000 else b" "

    async def step(self, command, data=b""):
        self.write(command, data)
        if not self.steps & _NO_REPLY[command]:
            assert await self.read() == (b"c", b"")

    async def begin(self, raw, *recipients, login=b"", queue_id=b""):
        """Everything but the message's end."""
        macros = {b"{auth_authen}": login, b"i": queue_id}
        self.write(b"D", b"M" + b"".join(b"%b\0%b\0" % macro for macro in macros.items() if macro[1]))
        await self.step(b"M", b"<sender@example.net>\0SIZE=1\0")
        for recipient in recipients or ["ann@example.org"]:
            await self.step(b"R", f"<{recipient}>\0".encode())
        await self.step(b"T")
        head, _, self.body = raw.partition(b"\r\n\r\n")
        self.fields = [field.split(b":", 1) for field in re.split(rb"\r\n(?![ \t])", head)]
        for name, value in self.fields:
            await self.step(
                b"L", b"%b\0%b\0" % (name, value.removeprefix(self.space).replace(b"\r\n", b"\n"))
            )
        for at in range(0, len(self.body), 65535):
            await self.step(b"B", self.body[at : at + 65535])

    async def end(self):
        """The message as changed, or the code of a refusal."""
        self.write(b"E")
        while (answer := await self.read()) != (b"c", b""):
            command, data = answer
            if command == b"y":
                return int(data[:3])
            if command == b"q":
                self.held = True
                continue
            index, (name, value, _) = int.from_bytes(data[:4]), data[4:].split(b"\0")
            field = [name, self.space + value.replace(b"\n", b"\r\n")]
            if command == b"i":
                self.fields.insert(index, field)
            else:
                at = [at for at, each in enumerate(self.fields) if each[0].lower() == name.lower()][index - 1]
                self.fields[at : at + 1] = [field] if value else []
        return b"".join(b"%b:%b\r\n" % tuple(field) for field in self.fields) + b"\r\n" + self.body

    async def send(self, raw, *recipients, **options):
        await self.begin(raw, *recipients, **options)
        return await self.end()

    async def is_closed(self):
        try:
            return await asyncio.wait_for(self.reader.read(), 30) == b""
        except ConnectionResetError:
            return True


class _Verifying(StreamRequestHandler):
    def handle(self):
        names = []
        while length := int.from_bytes(self.rfile.read(4)):
            command, data = self.rfile.read(1), self.rfile.read(length - 1)
            if command == b"O":
                self.answer(b"O" + struct.pack("!III", 6, 0x1, 0))
            elif command == b"L":
                names.append(data.partition(b"\0")[0].decode())
            elif command == b"E":
                self.server.seen.append(names)
                names = []
                self.answer(b"hX-Verified\0yes\0")
            if command not in b"ODAQK":
                self.answer(b"c")

    def answer(self, packet):
        self.wfile.write(struct.pack("!I", len(packet)) + packet)


@contextmanager
def verifier():
    """A milter that a site already has. It adds `X-Verified`; `seen` has each message's header names."""
    with ThreadingTCPServer(("127.0.0.1", 0), _Verifying) as server:
        server.daemon_threads = True
        server.seen, server.address = [], f"inet:127.0.0.1:{server.server_address[1]}"
        Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield server
        finally:
            server.shutdown()
