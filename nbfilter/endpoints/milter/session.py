"""The milter conversation with one mail server process, which may bring any number of messages.

A fault of ours at a message's end is answered with 451. Any other fault closes the connection, and the
server then takes its default action.
"""

import logging
from itertools import groupby
from operator import itemgetter

from nbfilter.endpoints.admission import Peers
from nbfilter.endpoints.connection import Connection
from nbfilter.endpoints.faults import describe
from nbfilter.endpoints.milter import wire
from nbfilter.endpoints.milter.client import Client
from nbfilter.endpoints.milter.message import Message
from nbfilter.endpoints.peers import MailServers
from nbfilter.endpoints.services import Services
from nbfilter.endpoints.smtp_syntax.reply import LOCAL_FAULT
from nbfilter.errors import InputError

log = logging.getLogger(__name__)

# A server is silent for as long as its own client takes to send a message. With the default
# `idle_seconds`, this gives libmilter's two hours.
_UPLOAD_IDLE_FACTOR = 24


class MilterSession(Connection):
    def __init__(self, services: Services, peers: Peers, host: str | None, servers: MailServers) -> None:
        super().__init__(services, peers, host)
        self._servers = servers
        self._is_server: bool | None = None
        self._terms: wire.Terms | None = None
        self._message: Message | None = None
        self._client = Client()
        self._authenticated = False
        self._queue_id = b""

    async def converse(self) -> None:
        buffer = bytearray()
        upload_seconds = _UPLOAD_IDLE_FACTOR * self.services.limits.idle_seconds
        while True:
            message = self._message
            # The server stays on the line between messages too.
            waiting = self._terms and not buffer and not (message and message.has_content)
            buffer += await self.receive(message is None, upload_seconds if waiting else None)
            for command, packets in groupby(wire.take_packets(buffer), itemgetter(0)):
                if command == wire.QUIT:
                    return
                if command == wire.HEADER and self._terms:
                    await self._note_header([data for _, data in packets], self._terms)
                else:
                    for _, data in packets:
                        await self._obey(command, data)

    async def _note_header(self, fields: list[bytes], terms: wire.Terms) -> None:
        await self._current().add_header(map(wire.read_header, fields))
        if wire.HEADER in terms.answered:
            await self.send(wire.CONTINUE * len(fields))

    async def _obey(self, command: int, data: bytes) -> None:
        if command == wire.OPTIONS:
            self._terms, answer = wire.negotiate(data)
            await self.send(answer)
        elif self._terms is None:
            raise InputError("a milter conversation must start with its options")
        elif command == wire.END_OF_MESSAGE:
            await self.send(await self._finish(data))
        else:
            await self._note(command, data, self._terms)
            if command in self._terms.answered:
                await self.send(wire.CONTINUE)

    async def _note(self, command: int, data: bytes, terms: wire.Terms) -> None:
        match command:
            case wire.MACROS:
                if len(data) > 1:
                    macros = wire.read_macros(data)
                    self._queue_id = macros.get(b"i", self._queue_id)
                    if data[0] == wire.MAIL:
                        self._authenticated = bool(macros.get(b"auth_authen"))
            case wire.BODY:
                await self._current().add_body(data)
            case wire.MAIL:
                # This message's macros came just before, so they outlive the last message.
                authenticated, queue_id = self._authenticated, self._queue_id
                self._forget()
                sender, self._queue_id = data.partition(b"\0")[0], queue_id
                self._message = Message(
                    self.services, self.held, terms, sender, authenticated, self._client.received()
                )
            case wire.RCPT:
                self._current().add_recipient(data.partition(b"\0")[0])
            case wire.CONNECT:
                self._client = Client.connected(data)
            case wire.HELO:
                self._client = self._client.greeted(data)
            case wire.ABORT:
                self._forget()
            case wire.NEW_CLIENT:
                self._client = Client()
                self._forget()
            case _ if command not in terms.answered:
                raise InputError(f"{chr(command)!r} is not a milter command")

    async def _finish(self, last_chunk: bytes) -> bytes:
        message = self._current()
        try:
            await message.add_body(last_chunk)
            if self._is_server is None:
                self._is_server = await self._servers.include(self.host, self.transport)
            return await message.answer(self._queue_id, self._is_server)
        except Exception as error:
            log.error("milter fault: %s", describe(error))
            return wire.refuse(LOCAL_FAULT.wire)
        finally:
            self._forget()

    def _current(self) -> Message:
        if self._message is None:
            raise InputError("part of a message came to the milter before MAIL")
        return self._message

    def _forget(self) -> None:
        self._message, self._authenticated, self._queue_id = None, False, b""
        self.held.release()
