"""The routes for programs. A scoring fault gives `unscored`, as it does on every listener."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import NamedTuple, Protocol

import msgspec
from aiohttp import web

from nbfilter.config.listen import Limits
from nbfilter.engine.filter import Filter
from nbfilter.engine.input_checks import checked_message, checked_user
from nbfilter.entry import NOBODY
from nbfilter.errors import InputError, StoreError
from nbfilter.lessons import Lesson
from nbfilter.message.tagging import strip
from nbfilter.verdict import Verdict
from nbfilter.web.access import refusal

OPEN_PATHS = ("/healthz", "/metrics")


class Holding(Protocol):
    async def take(self, more: int) -> bool: ...
    def release(self) -> None: ...
    def begin_wait(self) -> None: ...
    def end_wait(self) -> None: ...


class Room(Protocol):
    def holding(self, send_away: Callable[[], None]) -> Holding: ...


class Backend(NamedTuple):
    """What the process lends to its HTTP listeners. `mail_filter` and `metrics` may block."""

    mail_filter: Callable[[], Filter]
    user: Callable[[str], str]
    answer: Callable[[bytes, str, str], Awaitable[Verdict]]
    metrics: Callable[[], bytes]
    next_hop_problems: Callable[[], Awaitable[list[str]]]
    teaching: asyncio.Lock
    bytes_in_flight: Room
    limits: Limits


class Api:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def routes(self) -> list[web.RouteDef]:
        return [
            web.post("/classify", self._classify),
            web.post("/learn", self._learn),
            web.post("/forget", self._forget),
            web.get("/healthz", self._health),
            web.get("/metrics", self._metrics),
        ]

    async def _classify(self, request: web.Request) -> web.Response:
        user = self._user(request)
        verdict = await self._backend.answer(strip(await self._message(request)), user or NOBODY, "http")
        return _json({"class": verdict.label, "folder": verdict.folder, "posteriors": verdict.posteriors})

    async def _learn(self, request: web.Request) -> web.Response:
        if not (label := request.query.get("class")):
            raise InputError("name the class, as in /learn?class=spam")
        return await self._teach(request, label, self._user(request, "class"))

    async def _forget(self, request: web.Request) -> web.Response:
        return await self._teach(request, None, self._user(request))

    async def _teach(self, request: web.Request, label: str | None, user: str | None) -> web.Response:
        lesson = Lesson(await self._message(request), label, user)
        async with self._backend.teaching:
            (receipt,) = await asyncio.to_thread(lambda: self._backend.mail_filter().teach([lesson]))
        return _json({"outcome": receipt.outcome, "was": receipt.was, "now": receipt.now})

    async def _health(self, _: web.Request) -> web.Response:
        problems = await self._backend.next_hop_problems()
        try:
            await asyncio.to_thread(lambda: self._backend.mail_filter().ping())
        except StoreError:  # Its text names a path, and this route needs no token.
            problems.insert(0, "no database")
        return web.Response(
            status=503 if problems else 200, text=f"{'; '.join(problems) or 'ok'}: nbfilter\n"
        )

    async def _metrics(self, _: web.Request) -> web.Response:
        body = await asyncio.to_thread(self._backend.metrics)
        return web.Response(body=body, headers={"Content-Type": "text/plain; version=0.0.4; charset=utf-8"})

    def _user(self, request: web.Request, *others: str) -> str | None:
        """A misspelt `user` must not quietly teach everyone's model."""
        if unknown := request.query.keys() - {"user", *others}:
            raise InputError(f"there is no parameter named {min(unknown)!r}")
        if (name := request.query.get("user")) is None:
            return None
        # A query reads a bare + as a space, which would make ann+lists@example.org someone else.
        return self._backend.user(checked_user(name.strip().replace(" ", "+")))

    async def _message(self, request: web.Request) -> bytes:
        if request.headers.get("Content-Type", "").lower().startswith("multipart/form-data"):
            raise refusal(web.HTTPUnsupportedMediaType, "send the message itself as the body, not a form")
        try:
            async with asyncio.timeout(self._backend.limits.idle_seconds):
                raw = await request.read()
        except (TimeoutError, ConnectionError, web.RequestPayloadError):
            raise refusal(web.HTTPRequestTimeout, "the whole message did not arrive") from None
        return checked_message(raw)


def _json(value: object) -> web.Response:
    return web.Response(body=msgspec.json.encode(value), content_type="application/json")
