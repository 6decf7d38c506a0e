"""The dashboard's pages, which run no script and load nothing.

Whoever mounts them checks the token, and refuses a POST that another site has sent. Bad input gets a page
with status 400 or 413, a database that cannot be read one with 503, and any other fault one with 500.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from aiohttp import web

from nbfilter.engine.filter import Filter
from nbfilter.errors import InputError, StoreError
from nbfilter.store.verdicts import described
from nbfilter.web.dashboard import figures, senders, verdicts
from nbfilter.web.dashboard.alerts import Alert
from nbfilter.web.dashboard.evidence import MOST_CHARACTERS, evidence, shown
from nbfilter.web.dashboard.responses import error_page, page

log = logging.getLogger(__name__)

Values = dict[str, object]
Handler = Callable[[web.Request], Awaitable[web.Response]]


def routes(
    mail_filter: Callable[[], Filter], alerts: Callable[[], Awaitable[list[Alert]]]
) -> list[web.RouteDef]:
    """`mail_filter` is called in a thread, once for each page that needs it. `alerts` are the daemon's."""

    async def render(name: str, gather: Callable[[Filter], Values], status: int = 200) -> web.Response:
        return await asyncio.to_thread(lambda: page(name, gather(mail_filter()), status))

    async def overview(request: web.Request) -> web.Response:
        found = await alerts()
        return await render("overview.html", lambda model: figures.overview(model, found))

    async def users(request: web.Request) -> web.Response:
        return await render("users.html", lambda model: figures.users(model, request.query))

    async def search(request: web.Request) -> web.Response:
        return await render("search.html", lambda model: verdicts.search(model, request.query))

    async def compare(request: web.Request) -> web.Response:
        return await render("compare.html", lambda model: verdicts.comparison(model, request.query))

    async def lists(
        request: web.Request, refused: senders.Change | None = None, why: str = ""
    ) -> web.Response:
        """A form may be filled in by the link that led here, or as it was when it was refused."""
        query = request.query
        typed = refused or senders.Change("", query.get("sender", ""), query.get("user", ""))
        form = {"typed": typed, "problem": why, "done": query.get("done")}
        return await render(
            "senders.html", lambda model: senders.listed(model, query) | form, 400 if why else 200
        )

    async def change_list(request: web.Request) -> web.Response:
        change = senders.Change(*await _fields(request, *senders.Change._fields))
        try:
            await asyncio.to_thread(lambda: senders.apply(mail_filter(), change))
        except InputError as error:
            return await lists(request, change, str(error))
        # So that loading the page again does not repeat the change.
        return web.Response(status=303, headers={"Location": f"senders?done={change.action}"})

    async def paste_box(request: web.Request) -> web.Response:
        return page("explain.html", {"message": "", "user": ""})

    async def explain(request: web.Request) -> web.Response:
        message, user = await _fields(request, "message", "user")
        if not message.strip():
            raise InputError("paste a message, with its header")
        return await render("explain.html", lambda model: _explained(model, message, user.strip()))

    return [
        web.route(method, path, _answering(handler))
        for method, path, handler in (
            ("GET", "/", overview),
            ("GET", "/users", users),
            ("GET", "/search", search),
            ("GET", "/compare", compare),
            ("GET", "/senders", lists),
            ("POST", "/senders", change_list),
            ("GET", "/explain", paste_box),
            ("POST", "/explain", explain),
        )
    ]


def _answering(handler: Handler) -> Handler:
    async def answer(request: web.Request) -> web.Response:
        try:
            return await handler(request)
        except web.HTTPRequestEntityTooLarge:
            return error_page(request, 413, f"a form may have {request.client_max_size:,} bytes")
        except InputError as error:
            return error_page(request, 400, str(error))
        except StoreError as error:
            return error_page(request, 503, str(error))
        except Exception:
            log.exception("the dashboard's page %s failed", request.path)
            return error_page(request, 500, "this page failed, and the daemon's log says why")

    return answer


async def _fields(request: web.Request, *names: str) -> list[str]:
    try:
        form = await request.post()
    except (ValueError, LookupError, ConnectionError, web.RequestPayloadError):
        raise InputError("the form cannot be read as UTF-8 text") from None
    texts = [value for name in names if isinstance(value := form.get(name, ""), str)]
    if len(texts) < len(names):
        raise InputError("the form must hold text, not a file")
    return texts


def _explained(mail_filter: Filter, message: str, user: str) -> Values:
    # A blank line that was pasted above the header would make all of it body.
    raw = message.lstrip().encode("utf-8", "replace")
    explanation, text = mail_filter.explain(raw, user or None), shown(raw, mail_filter.config.reading)
    return {
        # Part of it would be judged differently if it were sent again.
        "message": message if len(message) <= MOST_CHARACTERS else "",
        "user": user,
        "explanation": explanation,
        "decided_by": described(explanation.verdict.cause),
        "evidence": [evidence(text, question) for question in explanation.questions],
        "is_cut": text.is_cut,
    }
