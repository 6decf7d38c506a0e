"""One `http` listener in one worker: who is let in, within what limits, and how it stops.

A token that cannot be read is a ConfigError at the start. Later, a user's mistake is a 4xx and a database
fault a 503: JSON on the API's paths, and a page on any other.
"""

import asyncio
import json
import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Protocol

from aiohttp import web
from aiohttp.http import HttpProcessingError
from aiohttp.typedefs import Handler

from nbfilter.config.listen import Listen
from nbfilter.errors import InputError, StoreError
from nbfilter.web import access
from nbfilter.web.access import refusal
from nbfilter.web.api import OPEN_PATHS, Api, Backend
from nbfilter.web.dashboard.responses import error_page

log = logging.getLogger(__name__)

_STEP_SECONDS = 0.1


class Server(Protocol):
    def close(self) -> None: ...


class _Door(asyncio.Protocol):
    """Decides on a client before anything that it sends is parsed."""

    def __init__(self, admit: Callable[[asyncio.Transport], None]) -> None:
        self._admit = admit

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self._admit(transport)


class HttpListener:
    """`allowed` is given a client's address, or None on a Unix socket. `pages` go behind the token."""

    def __init__(
        self,
        listen: Listen,
        backend: Backend,
        allowed: Callable[[str | None], bool],
        pages: Sequence[web.RouteDef],
    ) -> None:
        self._token = listen.secret()
        self._limits, self._room, self._allowed = backend.limits, backend.bytes_in_flight, allowed
        self._busy: dict[web.RequestHandler, web.Request] = {}
        self._server: Server | None = None

        api = Api(backend).routes()
        api_paths = {route.path for route in api}

        @web.middleware
        async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
            if request.path in OPEN_PATHS:
                return await handler(request)
            try:
                return await self._guarded(request, handler)
            except web.HTTPError as error:
                if request.path in api_paths:
                    raise
                return _as_page(request, error)

        app = web.Application(middlewares=[guard], client_max_size=self._limits.message_bytes)
        app.add_routes([*api, *pages])
        log.addFilter(_without_request_text)
        self._runner = web.AppRunner(
            app,
            logger=log,
            access_log=None,
            auto_decompress=False,
            keepalive_timeout=self._limits.idle_seconds,
            shutdown_timeout=_STEP_SECONDS,
        )

    async def start(self, serve: Callable[[Callable[[str | None], asyncio.Protocol]], Server]) -> None:
        """`serve` starts accepting clients, with a protocol object made for each one's address."""
        await self._runner.setup()
        self._server = serve(lambda host: _Door(partial(self._admit, host)))

    async def drain(self) -> None:
        """Stop accepting, and finish the requests in hand."""
        if self._server:
            self._server.close()
            self._server = None
        with suppress(TimeoutError):
            async with asyncio.timeout(self._limits.shutdown_seconds):
                # A client that has only just been accepted has not yet been heard.
                await asyncio.sleep(_STEP_SECONDS)
                while self._busy:
                    await asyncio.sleep(_STEP_SECONDS)

    async def shutdown(self) -> None:
        await self.drain()
        await self._runner.cleanup()

    def _admit(self, host: str | None, transport: asyncio.Transport) -> None:
        server = self._runner.server
        if not self._allowed(host):
            _turn_away(transport, b"403 Forbidden")
        elif server is None or not self._make_room(server.connections):
            _turn_away(transport, b"503 Service Unavailable")
        else:
            protocol = server()
            transport.set_protocol(protocol)
            protocol.connection_made(transport)

    def _make_room(self, connections: list[web.RequestHandler]) -> bool:
        """When all are taken, the oldest client that is sending a request, or has none, gives way."""
        living = [each for each in connections if each.transport]
        if len(living) < self._limits.connections:
            return True
        working = {each for each, request in self._busy.items() if request.content.is_eof()}
        if idle := next((each for each in living if each not in working), None):
            idle.force_close()
        return idle is not None

    async def _guarded(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        access.check(request, self._token)
        most = self._limits.message_bytes
        # A body of unknown length may be as long as any.
        size = (request.content_length or most) if request.body_exists else 0
        if size > most:
            raise _too_large(most)
        if request.headers.get("Content-Encoding", "identity").lower() != "identity":
            raise refusal(web.HTTPUnsupportedMediaType, "send the message uncompressed")
        held = self._room.holding(partial(_cut_off, request))
        if not await held.take(size):
            raise refusal(web.HTTPServiceUnavailable, "too busy; try again")
        self._busy[request.protocol] = request
        held.begin_wait()
        request.content.on_eof(held.end_wait)
        try:
            response = await handler(request)
        except web.HTTPRequestEntityTooLarge:
            raise _too_large(most) from None
        except InputError as error:
            raise refusal(web.HTTPBadRequest, str(error)) from None
        except StoreError as error:
            raise refusal(web.HTTPServiceUnavailable, str(error)) from None
        finally:
            self._busy.pop(request.protocol, None)
            held.end_wait()
            held.release()
        if self._server is None:
            response.force_close()  # The client's next request goes to a worker that is staying.
        return response


def _cut_off(request: web.Request) -> None:
    if request.transport:
        request.transport.abort()


def _as_page(request: web.Request, error: web.HTTPError) -> web.Response:
    """The router's own errors are not JSON, and say no more than their status."""
    is_ours = error.content_type == "application/json"
    reason = json.loads(error.text or "")["error"] if is_ours else "there is no such page"
    response = error_page(request, error.status, reason)
    response.headers.update(
        {n: error.headers[n] for n in ("WWW-Authenticate", "Allow") if n in error.headers}
    )
    return response


def _without_request_text(record: logging.LogRecord) -> bool:
    """The parser's errors quote the line at fault, which may hold the token."""
    if record.exc_info and isinstance(record.exc_info[1], HttpProcessingError):
        record.msg, record.args, record.exc_info = "refused a request that is not valid HTTP", (), None
    return True


def _too_large(most: int) -> web.HTTPError:
    text = f'{{"error": "the message is larger than {most} bytes"}}'
    return web.HTTPRequestEntityTooLarge(most, 0, text=text, content_type="application/json")


def _turn_away(transport: asyncio.Transport, status: bytes) -> None:
    transport.write(b"HTTP/1.1 %s\r\nContent-Length: 0\r\nConnection: close\r\n\r\n" % status)
    transport.close()
