"""What a reader sees of an HTML part, and where it links. Never raises, and takes bounded time."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from selectolax.lexbor import LexborHTMLParser, LexborNode

# HTML's tree construction is quadratic in the depth of nesting, so a page is parsed in slices.
_SLICE = re.compile(r"(?:[^<]*+<){2500}[^<]*+")
_UNSEEN = ["script", "style", "title", "template"]
_BREAKS = re.compile(
    r"<(?=/?(?:br|p|div|t[dhr]|li|h[1-6r]|table|blockquote|center|option|pre|d[dt])\b)", re.I
)
_HIDING = re.compile(
    r"display\s*+:\s*+none|visibility\s*+:\s*+hidden|(?<![\w-])color\s*+:\s*+transparent"
    r"|(?:opacity|(?<![\w-])max-height)\s*+:\s*+0(?:\.0++)?+(?![.\d])|(?:left|top|indent)\s*+:\s*+-\d{3}",
    re.I,
)
_TINY = re.compile(r"font-size\s*+:\s*+(?:0(?:\.0++)?+(?![.\d])|[0-2](?:\.\d++)?p[xt])", re.I)
_WHITE = re.compile(r"(?<![\w-])color\s*+:\s*+(?:white|#fff(?:fff)?\b|rgb\(\s*+255\D++255\D++255)", re.I)
_PAINTED = re.compile(
    r"(?:bgcolor|background(?:-color|-image)?)\s*+[:=][\s\"']*+(?!white|#?fff(?:fff)?\b)", re.I
)
_STYLE_RULE = re.compile(r"@media[^{@]*+\{(?:[^{}]*+\{[^{}]*+\})*+|([^{}@]++)(?:\{([^{}]*+)\})?")
_SUSPECT = re.compile(r"hidden|none|opacity|transparent|font-size|max-height|:\s*-|white|fff|255")


@dataclass(slots=True)
class Page:
    texts: list[str] = field(default_factory=list)
    links: list[str] = field(default_factory=list)
    hides_text: bool = False


def read_page(html: str) -> Page:
    page = Page()
    lowered = html.lower()
    may_hide = bool(_SUSPECT.search(lowered))
    on_white = may_hide and not _PAINTED.search(lowered)
    # Inline tags must not part a word, as in V<b></b>iagra, but blocks must.
    for piece in _slices(_BREAKS.sub(" <", html)):
        tree = LexborHTMLParser(piece.encode("utf-8", "replace"))
        for node in tree.css("a[href], img[src], form[action]"):
            found = node.attributes
            page.links.append(found.get("href") or found.get("src") or found.get("action") or "")
        hidden = _hidden(tree, on_white) if may_hide else []
        for node in reversed(hidden):
            page.hides_text = page.hides_text or bool(node.text(deep=False).strip())
            node.decompose(recursive=False)
        tree.strip_tags(_UNSEEN)
        page.texts.append(tree.body.text() if tree.body else "")
    return page


def _slices(html: str) -> Iterator[str]:
    at = 0
    while len(html) - at > 5000 and (piece := _SLICE.match(html, at)):
        yield piece[0]
        at = piece.end()
    yield html[at:]


def _hidden(tree: LexborHTMLParser, on_white: bool) -> list[LexborNode]:
    styles: dict[str, str] = {}
    for sheet in tree.css("style"):
        for selectors, rule in _STYLE_RULE.findall(sheet.text()):
            styles.update((selector.strip(), rule) for selector in selectors.split(",") if rule)
    hidden = []
    for node in tree.css(
        "body [style], body [hidden], font[color]" + (", body [class], body [id]" * bool(styles))
    ):
        found = node.attributes
        style = found.get("style") or ""
        if styles:
            names = [f".{name}" for name in (found.get("class") or "").split()[:8]] + [f"#{found.get('id')}"]
            style += "".join(f";{styles[name][:400]}" for name in names if name in styles)
        if (
            "hidden" in found
            or _HIDING.search(style)
            or (on_white and _WHITE.search(f"{style};color:{found.get('color')}"))
            # Layouts set a size of zero on a container and a real one on what it holds.
            or (_TINY.search(style) and not _resizes_within(node))
        ):
            hidden.append(node)
    return hidden


def _resizes_within(node: LexborNode) -> bool:
    return any(child.css_first("[style*=font-size]") for child in node.iter() if child.is_element_node)
