"""Who may go beyond health and metrics. A refusal is an HTTP error whose body is one line of JSON."""

import hmac
import json
from base64 import b64decode
from hashlib import sha256

from aiohttp import web


def refusal(kind: type[web.HTTPError], reason: str) -> web.HTTPError:
    return kind(text=json.dumps({"error": reason}), content_type="application/json")


def check(request: web.Request, token: str | None) -> None:
    if token is None:
        raise refusal(web.HTTPForbidden, "this listener has no token or token_file, so this is turned off")
    if request.method not in ("GET", "HEAD") and _is_cross_site(request):
        raise refusal(web.HTTPForbidden, "a request from another site is refused")
    # Digests are of one length, so the time taken does not show the token's.
    if not hmac.compare_digest(sha256(_offered(request)).digest(), sha256(token.encode()).digest()):
        error = refusal(web.HTTPUnauthorized, "give the token, as a Bearer token or as the password")
        error.headers["WWW-Authenticate"] = 'Basic realm="nbfilter"'
        raise error


def _offered(request: web.Request) -> bytes:
    """RFC 6750 section 2.1, or RFC 7617 with any user name."""
    scheme, _, value = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return value.strip().encode(errors="surrogateescape")
    try:
        return b64decode(value).partition(b":")[2] if scheme.lower() == "basic" else b""
    except ValueError:
        return b""


def _is_cross_site(request: web.Request) -> bool:
    """A browser adds a remembered password to any site's form. Other clients send neither header."""
    if site := request.headers.get("Sec-Fetch-Site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("Origin")
    return origin is not None and origin.partition("://")[2].lower() != request.host.lower()
