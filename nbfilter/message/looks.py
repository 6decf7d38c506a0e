"""How an element's text looks, given its parent's look and its own declarations. Never raises.

Nothing is laid out, so text that another element merely covers counts as seen.
"""

import re
from typing import NamedTuple

from nbfilter.message.colours import BLACK, CLEAR, LINK_BLUE, WHITE, Colour, is_faint, over
from nbfilter.message.declarations import (
    CURRENT_COLOUR,
    INHERIT,
    MEDIUM,
    Pending,
    Size,
    Values,
    longhands,
)

# In pixels. Letters of 3 are specks, and small print starts at about 8.
SMALLEST_FONT = 4
THINNEST_BOX = 2
# Layouts nudge things by some hundred pixels; text is put away by 999 or more, or by a window's width.
FAR_BACK, _FAR_RIGHT = -900, 3000
# A box placed against the page itself is known to start above it.
ABOVE_PAGE = -200
_LONGEST_VALUE = 200
_VARIABLE = re.compile(r"var\(\s*+(--[\w-]++)\s*+(?:,((?>[^()]++|\([^()]*+\))*+))?\)")
_MOST_SUBSTITUTIONS = 4

UNSHOWN_TAGS = ("iframe", "noembed", "noframes", "datalist", "audio", "video", "rp", "dialog")
# What is in it, but for its summary, is unseen until it is opened.
FOLDING_TAG = "details"
_DISPLAY = {
    **dict.fromkeys(("html", "body", "div", "p", "center", "blockquote", "pre", "address", "form"), "block"),
    **dict.fromkeys(("ul", "ol", "li", "dl", "dt", "dd", "h1", "h2", "h3", "h4", "h5", "h6"), "block"),
    **dict.fromkeys(("section", "article", "header", "footer", "main", "nav", "aside", "figure"), "block"),
    **dict.fromkeys(("figcaption", "fieldset", "details", "summary", "caption", "marquee"), "block"),
    **dict.fromkeys(("button", "textarea", "select", "svg"), "inline-block"),
    **dict.fromkeys(("td", "th", "tr", "tbody", "thead", "tfoot"), "table-part"),
    **dict.fromkeys(UNSHOWN_TAGS, "none"),
    "table": "table",
}
# These bring their own colours and size.
_CONTROLS = ("button", "textarea", "select")
_CONTROL: Values = {"color": BLACK, "background-color": WHITE, "font-size": Size(13.0)}
_STYLED = frozenset((*UNSHOWN_TAGS, FOLDING_TAG, *_CONTROLS))
_OF_BOXES = frozenset(
    ("position", "overflow-x", "overflow-y", "transform", "translate", "scale", "zoom", "clip-path")
)


class Look(NamedTuple):
    """A colour of None is not known. What `is_gone` takes no room, and nothing in it can be shown again."""

    is_gone: bool = False
    is_invisible: bool = False
    is_cut_off: bool = False
    is_positioned: bool = False
    is_outlined: bool = False
    is_folded: bool = False
    size: float = MEDIUM
    scale: float = 1.0
    opacity: float = 1.0
    colour: Colour | None = BLACK
    fill: Colour | str | None = CURRENT_COLOUR
    ground: Colour | None = WHITE
    body_colour: Colour | None = BLACK
    link_colour: Colour | None = LINK_BLUE
    x: float = 0.0
    y: float = 0.0
    indent: float = 0.0
    line_indent: float = 0.0
    variables: tuple[tuple[str, str], ...] = ()

    def takes_no_room(self) -> bool:
        is_away = min(self.x, self.y) <= FAR_BACK or self.x >= _FAR_RIGHT
        is_tiny = self.size * self.scale < SMALLEST_FONT
        return self.is_gone or self.is_cut_off or self.is_folded or is_away or is_tiny

    def is_blank(self) -> bool:
        ink = self.colour if isinstance(self.fill, str) else self.fill
        return self.is_invisible or is_faint(None if self.is_outlined else ink, self.ground, self.opacity)

    def hides_first_line(self) -> bool:
        return self.x + self.line_indent <= FAR_BACK


def is_like_parent(parent: Look, tag: str) -> bool:
    """A quick test, for an element that declares nothing and is no link."""
    if parent.indent or parent.is_folded:
        return False
    return (
        parent.size == MEDIUM and parent.colour == parent.body_colour
        if tag == "table"
        else tag not in _STYLED
    )


def look_of(parent: Look, tag: str, is_link: bool, values: Values, quirks: bool) -> Look:
    """`values` have won the cascade."""
    if parent.is_gone or (parent.is_folded and tag != "summary"):
        return Look(is_gone=True)
    variables = parent.variables
    if own := {name: value for name, value in values.items() if name[1] == "-"}:
        variables = tuple((dict(variables) | own).items())
    if Pending in map(type, values.values()):
        values = _settled(values, dict(variables), quirks)
    if tag in _CONTROLS:
        values = _CONTROL | values
    get = values.get
    display = get("display") or _DISPLAY.get(tag, "inline")
    if display == "none" or (get("content-visibility") == "hidden" and display != "inline"):
        return Look(is_gone=True)

    # In quirks mode a table starts afresh (HTML, section 15.3.8).
    afresh = quirks and tag == "table"
    size = get("font-size", Size(MEDIUM) if afresh else INHERIT)
    usual = parent.link_colour if is_link else parent.body_colour if afresh else parent.colour
    colour = parent.colour if (colour := get("color", usual)) in (INHERIT, CURRENT_COLOUR) else colour
    fill, visibility = get("-webkit-text-fill-color", INHERIT), get("visibility", INHERIT)
    is_invisible = parent.is_invisible if visibility == INHERIT else visibility in ("hidden", "collapse")
    is_boxless = display == "contents"
    # An animation may well fade it in.
    opacity = 1.0 if get("animation") or is_boxless else _product(values, "opacity", "filter")
    ground, paint = parent.ground, get("background-color", CLEAR)
    if get("background-image") or get("position") in ("absolute", "fixed"):
        ground = None
    if paint != CLEAR and not (get("background-image") or is_invisible or is_boxless):
        paint = colour if paint == CURRENT_COLOUR else paint
        ground = paint and over(paint, ground, 1.0)
    if get("box-shadow") and paint == CLEAR:  # An inner shadow can fill the box.
        ground = None
    x = parent.x + (0.0 if display.startswith("table-") else get("margin-left") or 0.0)
    indent = parent.indent if (indent := get("text-indent", INHERIT)) == INHERIT else indent or 0.0
    is_inline = is_boxless or (
        display == "inline"
        and get("float") in (None, "none")
        and get("position") not in ("absolute", "fixed")
    )
    y = parent.y + (0.0 if is_inline or display.startswith("table-") else get("margin-top") or 0.0)
    outline = get("text-shadow") is True or get("-webkit-text-stroke") or get("background-clip")
    look = Look(
        False,
        is_invisible,
        parent.is_cut_off,
        parent.is_positioned,
        parent.is_outlined or bool(outline),
        tag == FOLDING_TAG and "open" not in values,
        parent.size if size == INHERIT else size.pixels + size.ems * parent.size,
        parent.scale,
        parent.opacity * opacity,
        colour,
        parent.fill if fill == INHERIT else fill,
        ground,
        colour if tag == "body" and "color" in values else parent.body_colour,
        get("link", parent.link_colour),
        # Padding can bring back what a margin put away.
        min(0.0, x + (get("padding-left") or 0.0)) if x < 0 else x,
        min(0.0, y + (get("padding-top") or 0.0)) if y < 0 else y,
        indent,
        parent.line_indent if is_inline else indent,
        variables,
    )
    if is_boxless or _OF_BOXES.isdisjoint(values):
        return look
    return _placed(look, values, is_inline, "table" in display or tag in ("html", "body"))


def _product(values: Values, *names: str) -> float:
    product = 1.0
    for name in names:
        if (factor := values.get(name)) is not None:
            product *= factor
    return product


def _placed(look: Look, values: Values, is_inline: bool, grows_to_fit: bool) -> Look:
    get = values.get
    position = get("position") or "static"
    is_lifted = position in ("absolute", "fixed")
    scale, x, y = (not is_inline and get("transform")) or (1.0, 0.0, 0.0)
    if not is_inline and (moved := get("translate")):
        x, y = x + moved[1], y + moved[2]
    if is_lifted or position == "relative":
        x += get("left") or -(get("right") or 0.0)
        y += get("top") or -(get("bottom") or 0.0)
    is_on_page = is_lifted and not look.is_positioned
    if is_on_page and (get("top") or 0.0) <= ABOVE_PAGE:
        y = min(y, FAR_BACK)
    is_shut = not (is_inline or grows_to_fit) and (
        # Text that is indented by the box's whole width is outside it.
        (look.indent >= -FAR_BACK and get("overflow-x") == "hidden" and get("white-space"))
        or _is_shut(values, "height", "y", "bottom")
        or _is_shut(values, "width", "x", "right")
    )
    is_clipped = get("clip-path") or (is_lifted and get("clip"))
    return look._replace(
        # A box that is placed against the page escapes the overflow of those around it.
        is_cut_off=bool(is_shut) or (look.is_cut_off and not is_on_page),
        is_positioned=look.is_positioned or position != "static",
        scale=0.0
        if is_clipped
        else look.scale * scale * _product(values, "zoom", "" if is_inline else "scale"),
        x=look.x + x,
        y=look.y + y,
    )


def _is_shut(values: Values, extent: str, axis: str, side: str) -> bool:
    get = values.get
    # Overflow that is hidden one way is not visible the other way either.
    if get(f"overflow-{axis}") != "clip" and not {get("overflow-x"), get("overflow-y")} & {
        "hidden",
        "scroll",
        "auto",
    }:
        return False
    limits = [limit for limit in (get(extent), get(f"max-{extent}")) if limit is not None]
    room = max(min(limits, default=THINNEST_BOX), get(f"min-{extent}") or 0.0) + (get(f"padding-{side}") or 0)
    return bool(room < THINNEST_BOX)


def _settled(values: Values, variables: dict[str, str], quirks: bool) -> Values:
    """A value that its variables make invalid is unset (CSS Variables 1, section 3.1)."""
    settled = dict(values)
    for name, value in values.items():
        if isinstance(value, Pending):
            text = value.text
            for _ in range(_MOST_SUBSTITUTIONS):
                text = _VARIABLE.sub(
                    lambda found: variables.get(found[1], found[2] or "?")[:_LONGEST_VALUE],
                    text[:_LONGEST_VALUE],
                )
            read = {} if "var(" in text else longhands(value.name, text[:_LONGEST_VALUE], quirks)
            settled[name] = (read or longhands(value.name, "unset", quirks))[name]
    return settled
