"""The text that the filter reads in an HTML part, with its capitals and paragraphs. Never raises.

`read_page` decides what is seen, but puts the markup in lower case and keeps no lines. So capitals go to it
as character references, which outlast that, and each break as a kind of white space.
"""

import html
import re

from nbfilter.message.html import read_page

_LINE, _PARAGRAPH = "\f", "\n\n"
_BREAKS = {
    "br": "\n",
    **dict.fromkeys(("div", "tr", "li", "dt", "dd", "center", "option"), _LINE),
    **dict.fromkeys(("p", "h1", "h2", "h3", "h4", "h5", "h6", "hr", "blockquote", "pre"), _PARAGRAPH),
}
_MARKUP = re.compile(
    r"<(?P<raw>style|script)\b.*?(?=</(?P=raw)|\Z)|<!--.*?(?:-->|\Z)"
    r"|<(?P<end>/?)(?P<name>[a-z!?][^\s/>]*)[^>]*>?|(?P<text>[^<]+)",
    re.DOTALL | re.IGNORECASE,
)
_ESCAPED = {ord(each): f"&#{ord(each)};" for each in "ABCDEFGHIJKLMNOPQRSTUVWXYZ&<"}
_SPACE = re.compile(r"[ \t\r\n\f]+")


def text_of(markup: str, pages: int = 1) -> str:
    """`pages` is how many HTML parts share the work that a message may cost."""
    is_preformatted = False

    def prepared(found: re.Match[str]) -> str:
        nonlocal is_preformatted
        if text := found["text"]:
            return html.unescape(text if is_preformatted else _SPACE.sub(" ", text)).translate(_ESCAPED)
        name = (found["name"] or "").lower()
        if name == "pre":
            is_preformatted = not found["end"]
        return _BREAKS.get(name, "") + found[0]

    return _SPACE.sub(_gap, "".join(read_page(_MARKUP.sub(prepared, markup), pages).texts)).strip()


def _gap(space: re.Match[str]) -> str:
    return "\n" * min(2, space[0].count("\n")) or ("\n" if _LINE in space[0] else " ")
