"""The links in a message's HTML, and the hosts that their texts falsely name. Never raises."""

import re
from html import unescape
from html.entities import html5

from nbfilter.message.addresses import is_same_organisation
from nbfilter.message.html import Page
from nbfilter.message.remembering import remembered
from nbfilter.tokens.runs import one_term
from nbfilter.tokens.urls import LINK, LINK_END, MOST_LINKS, READ, SEARCHED, followed, parsed, without_scheme

_COLON_OR_SLASH = re.compile(rb"&(?:#0*+(?:58|47)(?!\d);?|#x0*+(?:3a|2f)(?![\da-f]);?|colon;|sol;)")
_RARE_ENTITY = re.compile(rb"&(?:#|(?!amp;)\w++;)")
_ENTITY = re.compile(r"&#(?:x[\da-f]{1,20}|\d{1,20});?|&\w{1,32};", re.A)
_USUAL_STARTS = ("https://", "http://")
_INNER_DOT = re.compile(r"\.\w")
# With no scheme or `www`, a name counts only by its ending, since `report.pdf` and `setup.py` are files.
_NAMED_HOST = re.compile(
    r"(?<![\w@./-])(?:https?://\S++|www\.[\w.-]++|(?:[\w-]++\.)+(?:com|net|org|edu|gov|mil|int|info|biz|app|dev"
    r"|bank|shop|online|example|test|(?!js|md|py|sh|rs|pl|ps|gz|xz|so|cc|db|ts)[a-z]{2})(?![\w@-]|\.\w))",
    re.I,
)


def links_in(pages: list[Page]) -> tuple[list[bytes], list[bytes]]:
    """Each link without its scheme, and each host that is falsely named."""
    anchors = [anchor for page in pages for anchor in page.anchors][:MOST_LINKS]
    if not anchors:
        return _in_markup(pages), []
    return _in_markup(pages) + _oddly_written(anchors), _falsely_named(anchors)


def _in_markup(pages: list[Page]) -> list[bytes]:
    links: list[bytes] = []
    for page in pages:
        links += LINK.findall(_COLON_OR_SLASH.sub(lambda found: _decoded(found[0]), page.source))
    joined = b"\n".join(dict.fromkeys(links[:MOST_LINKS]))
    if _RARE_ENTITY.search(joined):
        return [LINK_END.split(_decoded(link), 1)[0] for link in joined.split()]
    return joined.replace(b"&amp;", b"&").split()


def _decoded(markup: bytes) -> bytes:
    """In an attribute a name needs its semicolon, or `&copy=1` would lose its letters."""
    if markup.find(b"&") < 0:
        return markup
    text = _ENTITY.sub(
        lambda found: unescape(found[0]) if found[0][1] == "#" else html5.get(found[0][1:], found[0]),
        markup.decode("utf-8", "replace"),
    )
    return text.encode().lower()


def _oddly_written(anchors: list[tuple[str, str]]) -> list[bytes]:
    """Browsers take backslashes or nothing for the two slashes, skip line breaks, and allow any user-info."""
    odd = [url for url, _ in anchors]
    if max(map("".join(odd).find, "@\t\r\n")) < 0:
        odd = [url for url in odd if not url.startswith(_USUAL_STARTS)]
    else:
        odd = [url for url in odd if "@" in url or not (url.startswith(_USUAL_STARTS) and url.isprintable())]
    return [link.encode("utf-8", "replace").lower() for link in map(_web_link, odd) if link]


def _web_link(target: str) -> str | None:
    url = target.replace("\t", "").replace("\r", "").replace("\n", "").strip()
    return url[2:] if url.startswith("//") else without_scheme(url)


def _falsely_named(anchors: list[tuple[str, str]]) -> list[bytes]:
    """The hosts that links' texts name, where those links lead to another organisation."""
    named: list[bytes] = []
    if not _INNER_DOT.search(" ".join([text for _, text in anchors])):
        return named
    for target, text in anchors:
        if not _INNER_DOT.search(text) or text == target:
            continue
        if not (found := _NAMED_HOST.search(text, 0, SEARCHED)) or not (link := _web_link(target)):
            continue
        real, claimed = (
            _host("http://" + link),
            _host(found[0] if "://" in found[0] else "http://" + found[0]),
        )
        # Long links are shown cut short.
        if b"." in claimed and not is_same_organisation(real, claimed) and not _is_cut(real, claimed, text):
            named.append(one_term(claimed.removeprefix(b"www.")[:READ]))
    return named


def _is_cut(real: bytes, claimed: bytes, text: str) -> bool:
    return real.startswith(claimed) and text.rstrip().endswith(("...", "…")) and text.count("/") <= 2


@remembered(1024, READ)
def _host(url: str) -> bytes:
    return parsed(without_scheme(followed(url.rstrip("…"))[0]) or "").host.encode("utf-8", "replace")
