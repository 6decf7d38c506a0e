"""A template and its values as an HTTP response, under a policy that lets it run and load nothing."""

import secrets
import time
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import cache
from http import HTTPStatus

from aiohttp import web
from jinja2 import Environment

from nbfilter.pages.rendering import templates_of
from nbfilter.store.verdicts import is_disputed
from nbfilter.web.dashboard.charts import colour_of

_POLICY = (
    "default-src 'none'; style-src 'nonce-{}'; img-src data:; form-action 'self';"
    " base-uri 'none'; frame-ancestors 'none'"
)
_LONGEST_NAME = 80


def page(name: str, values: Mapping[str, object], status: int = 200) -> web.Response:
    nonce = secrets.token_urlsafe()
    html = _templates().get_template(name).render(values, nonce=nonce)
    headers = {
        "Content-Security-Policy": _POLICY.format(nonce),
        "Content-Type": "text/html; charset=utf-8",
        "X-Content-Type-Options": "nosniff",
        "Cache-Control": "no-store",
    }
    # Mail in an undeclared charset leaves bytes in the text that UTF-8 cannot hold.
    return web.Response(body=html.encode("utf-8", "replace"), status=status, headers=headers)


def error_page(request: web.Request, status: int, reason: str) -> web.Response:
    """Links are relative, for a proxy that serves the pages under a path of its own."""
    root = "../" * (request.rel_url.raw_path.count("/") - 1)
    values = {"status": HTTPStatus(status), "reason": reason, "root": root}
    return page("problem.html", values, status)


@cache
def _templates() -> Environment:
    templates = templates_of("nbfilter.web.dashboard")
    templates.filters.update(colour=colour_of, brief=_brief, number="{:,}".format, ago=_ago, utc=_utc)
    templates.tests["disputed"] = is_disputed
    return templates


def _brief(name: str, longest: int = _LONGEST_NAME) -> str:
    return name if len(name) <= longest else name[:longest] + "…"


def _utc(moment: float) -> str:
    return f"{datetime.fromtimestamp(moment, UTC):%Y-%m-%d %H:%M:%S} UTC"


def _ago(moment: float) -> str:
    seconds = max(0, time.time() - moment)
    for unit, length in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= length:
            return f"{seconds // length:.0f} {unit} ago"
    return f"{seconds:.0f} s ago"
