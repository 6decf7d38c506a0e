"""Tokens from a message's links. Never raises.

Nearly every link is plain: a host, then a path that holds no other link. Only the rest are parsed.
"""

import re
from itertools import filterfalse
from typing import TYPE_CHECKING

from nbfilter.features import Group
from nbfilter.message.remembering import remembered
from nbfilter.tokens.runs import Run
from nbfilter.tokens.urls import (
    LINK,
    LINK_END,
    MOST_LINKS,
    READ,
    SEARCHED,
    Link,
    followed,
    parsed,
    without_scheme,
)

if TYPE_CHECKING:
    from nbfilter.message.html import Page

_MOST_FOLLOWED = 1000
# Any link but one that starts with a plain name, whose last label is letters.
_ODD_HOST = re.compile(rb"\n(?![a-z\d._-]*\.[a-z]++[/\n])([^\n]++)")
_SIGNS_OF_CARRYING = ("http", "=www.", "/amp/")
_BYTES_OF_CARRYING = [sign.encode() for sign in _SIGNS_OF_CARRYING]
_TAIL_IN_TEXT = re.compile(r"://([^\t-\r <>\"\]]++)")
_URL_IN_TEXT = re.compile(rf"(https?://[^\s<>\"\]]{{1,{SEARCHED}}})", re.I)
_PUNCTUATION = ".,;:!?')"
# In prose a host ends at punctuation, or where a script without spaces takes over from ASCII.
# It is compiled on first use, since that is slow.
_HOST_IN_TEXT = r"\w++://([\w.\u0300-\u0dff-]+?)(?=[^\w.\u0300-\u0dff-]|(?<=[a-z])[\u0e00-\ud7af]|$)"


def with_real_links(text: str, parts: int = 1) -> str:
    """Unfolded text, with each redirector replaced by its target and each host in ASCII.

    Folding would spoil both: it drops letter case, and makes a look-alike host the one that it imitates.
    The links that a message may have followed are shared between its `parts`.
    """
    tails = " ".join(_TAIL_IN_TEXT.findall(text))
    if not tails or (tails.isascii() and max(map(tails.lower().find, _SIGNS_OF_CARRYING)) < 0):
        return text
    pieces = _URL_IN_TEXT.split(text, min(MOST_LINKS, 1 + _MOST_FOLLOWED // parts))
    pieces[1::2] = map(_real_link, pieces[1::2])
    return "".join(pieces)


def link_runs(body: bytes, pages: "list[Page]") -> tuple[list[Run], list[Run]]:
    """The prose and the terms. `body` is all the text that is seen, folded."""
    links = LINK.findall(body)[:MOST_LINKS]
    terms: list[Run] = []
    if pages:
        # Slow to import, and a command that is run for each message often meets no HTML.
        from nbfilter.tokens.anchors import links_in

        more, named = links_in(pages)
        links += more
        if named:
            terms.append((Group.STRUCTURE, b"link text", b" ".join([b"names\tanother\thost", *named])))
    if not links:
        return [], terms
    links = list(dict.fromkeys(links))
    joined = b"\n".join([b"", *links, b""])
    odd = _ODD_HOST.findall(joined)
    for sign in _BYTES_OF_CARRYING:
        if joined.find(sign) >= 0:
            odd += [link for link in links if link.find(sign) >= 0]
    if odd:
        odd = list(dict.fromkeys(odd))
        links = list(filterfalse(set(odd).__contains__, links))
        targets = [found for link in odd for found in _targets(link)]
        links += [_written(found) for found in targets]
        if tricks := sorted({trick for found in targets for trick in found.tricks}):
            terms.append((Group.STRUCTURE, b"link disguise", " ".join(tricks).encode()))
    links = [link[:READ] for link in links]
    hosts = b" ".join([link.partition(b"/")[0] for link in links])
    terms.append((Group.STRUCTURE, b"link host", hosts))
    return [(Group.STRUCTURE, b"link", b" ".join(links))], terms


@remembered(1024, READ)
def _targets(link: bytes) -> tuple[Link, ...]:
    urls = followed("http://" + link.decode("utf-8", "replace"))
    return tuple([parsed(without_scheme(url) or "") for url in urls])


def _written(link: Link) -> bytes:
    """As a plain link would be found. The slash keeps the port and the query out of the host."""
    whole = f"{link.host}/{link.port}{link.rest}"
    return LINK_END.split(whole.encode("utf-8", "replace").lower(), 1)[0]


def _real_link(written: str) -> str:
    url = written.rstrip(_PUNCTUATION)
    target = followed(url)[0]
    if not target.isascii() and (found := re.match(_HOST_IN_TEXT, target)) and not found[1].isascii():
        name = found[1].rstrip(".")
        target = target.replace(name, parsed(name).host, 1)
    return target + written[len(url) :]
