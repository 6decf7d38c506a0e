"""Where a link leads, as a browser reads it (the WHATWG URL Standard). Never raises, and fetches nothing.

A link is written here without its scheme, starting at what follows `://`.
"""

import re
import string
from base64 import urlsafe_b64decode
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import unquote

MOST_LINKS = 200
# So much of a link gives tokens, and so much is searched for its target.
READ, SEARCHED = 200, 4096
# Spelling out white space makes the search a fifth faster than `\s` does.
LINK = re.compile(rb"://([^\t-\r <>\"')\]]{1,%d}+)" % SEARCHED)
LINK_END = re.compile(rb"[\s<>\"')\]]")

# Two gateways, a tracker and a search engine make four.
_MOST_REDIRECTS = 6
# RFC 1035. Punycode takes quadratic time.
_LONGEST_HOST, _LONGEST_LABEL = 253, 63
_AUTHORITY = re.compile(r"[/\\]*+(?:([^/\\?#]*)@)?(\[[^\]/]*+\]?|[^/\\?#:]*+)(:\d++)?")
# What a decoded host holds: of ASCII only letters, digits and `._-`, since a link in prose runs on.
_HOST = re.compile(r"\[[\da-f:.]++|[^\x00-,/:-@\[-^`{-\x7f]*+")
_NUMERIC = re.compile(r"(?:(?:0x[\da-f]++|\d++)(?:\.|$)){1,4}")
_CARRIED = re.compile(
    r"(?<=[=/?*])(?:https?(?::|%(?:25)?3a)(?:/|%(?:25)?2f)|(?:(?<=[?&]url=)|(?<=[?&][uq]=))www\.)", re.I
)
# Any page can put a URL in its query, so a phisher could mask their host with a bank's. Only the redirectors
# of gateways and large sites vanish behind their target.
_REDIRECTOR = re.compile(
    r"(?:[\w-]++\.)*?(?:safelinks\.protection\.(?:outlook\.com|office365\.us)|secure-web\.cisco\.com"
    r"|linkprotect\.cudasvc\.com|(?:fireeye|trendmicro|mimecastprotect|checkpoint|websense|sophos)\.com"
    r"|google\.(?:com?\.[a-z]{2}|com|[a-z]{2})(?=/url)|lm?\.(?:facebook|instagram|messenger)\.com|away\.vk\.com"
    r"|(?:youtube|linkedin)\.com(?=/redir)|slack-redir\.net|rd\.yahoo\.com)[/?]",
    re.I,
)
_URL_DEFENSE = re.compile(
    r"urldefense\.(?:proofpoint\.com|com|us)/v(?:2/url\?(?:\S*?&)?u=([^&]++)|3/__(.+?)(?:__;([\w-]*+)|$))",
    re.I,
)
_AMP = re.compile(r"(?:www\.)?google(?:\.\w{2,3}){1,2}/amp/(s/)?(.++)", re.I)
_STARS = re.compile(r"\*(?:\*([\w-]))?", re.A)
_RUN_LENGTHS = string.ascii_uppercase + string.ascii_lowercase + string.digits + "-_"
_SCHEME = re.compile(r"(https?):[/\\]*+", re.I)


class Link(NamedTuple):
    """`host` is in lower case, and in ASCII if IDNA allows it. `tricks` names the ways it was obscured."""

    host: str
    port: str
    rest: str
    tricks: tuple[str, ...]


def parsed(link: str) -> Link:
    found = _AUTHORITY.match(link)
    assert found, "every part of the pattern may be empty"
    user, written, port = found.groups("")
    unescaped = unquote(written)
    name = _HOST.match(unescaped.lower())
    host = _in_ascii(name[0] if name else "").rstrip(".").lstrip("[")
    tricks = ["user-info"] * bool(user) + ["escapes"] * (unescaped != written)
    if _NUMERIC.fullmatch(host):
        # Slow to import, and seldom needed.
        import socket

        with suppress(OSError, ValueError):
            dotted = socket.inet_ntoa(socket.inet_aton(host))
            tricks += ["number"] * (dotted != host)
            host = dotted
    return Link(host, "" if port in (":80", ":443") else port, link[found.end() :], tuple(tricks))


def without_scheme(url: str) -> str | None:
    """None unless it leads to the web."""
    found = _SCHEME.match(url)
    return url[found.end() :] if found else None


def followed(url: str) -> list[str]:
    """The whole URL behind any redirectors, and then each that this one merely mentions."""
    found = [url]
    for _ in range(_MOST_REDIRECTS):
        carried = _carried(without_scheme(found[-1]) or "")
        if not carried or not without_scheme(carried[0]):
            break
        if carried[1]:
            found.pop()
        found.append(carried[0])
    return found


def _in_ascii(host: str) -> str:
    if host.isascii() or len(host) > _LONGEST_HOST:
        return host
    # Browsers keep ß and ς, which the standard library's older IDNA turns into other letters.
    import idna

    try:
        labels = idna.uts46_remap(host, std3_rules=False).split(".")
    except idna.IDNAError:
        return host
    if max(map(len, labels)) > _LONGEST_LABEL:
        return host
    return ".".join(
        [each if each.isascii() else "xn--" + each.encode("punycode").decode() for each in labels]
    )


def _carried(link: str) -> tuple[str, bool] | None:
    """The URL within a link, and whether the link redirects to it."""
    if found := _URL_DEFENSE.match(link):
        if found[1]:
            return unquote(found[1].replace("-", "%").replace("_", "/")), True
        return _unstarred(found[2], found[3] or ""), True
    if found := _AMP.match(link):
        return ("https://" if found[1] else "http://") + found[2], True
    if not (found := _CARRIED.search(link)):
        return None
    before, url = link[: found.start()], link[found.start() :]
    is_escaped = "%" in found[0]
    if before.endswith("="):
        url = unquote(url.partition("&")[0])
    elif is_escaped:
        url = unquote(re.split("[/?&]", url, maxsplit=1)[0])
    if "%25" in found[0]:
        url = unquote(url)
    return "http://" * found[0].endswith(".") + url, _REDIRECTOR.match(before) is not None


def _unstarred(url: str, encoded: str) -> str:
    """URL Defense v3 puts a star for each awkward character, or `**` and a length for a run of them.

    The characters follow in base64.
    """
    counts = [_RUN_LENGTHS.index(length) + 2 if length else 1 for length in _STARS.findall(url)]
    try:
        characters = urlsafe_b64decode(encoded + "==").decode()
    except ValueError:
        characters = ""
    # Markup is read in lower case, which spoils base64. Nearly all of these characters only part words.
    if len(characters) != sum(counts) or encoded.islower():
        return _STARS.sub("+", re.sub(r"(?<!\*)\*(?=[2-7][\dA-Fa-f])", "%", url))
    rest, sizes = iter(characters), iter(counts)
    return _STARS.sub(lambda _: "".join([next(rest) for _ in range(next(sizes))]), url)
