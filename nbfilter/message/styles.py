"""A style, with what it may do to hide text wherever it is used. Never raises.

Senders use the same styles from message to message, so each is read and judged once.
"""

from typing import NamedTuple

from nbfilter.message.colours import Colour
from nbfilter.message.declarations import (
    CURRENT_COLOUR,
    INHERIT,
    PADDINGS,
    Pending,
    Size,
    Style,
    Values,
    read_attribute,
    read_style,
)
from nbfilter.message.looks import ABOVE_PAGE, FAR_BACK, SMALLEST_FONT, THINNEST_BOX
from nbfilter.message.remembering import remembered

_LONGEST_REMEMBERED = 1000
_INKS = ("color", "-webkit-text-fill-color", "link")
_HARMLESS = frozenset(("font-size", "link", "background-image", "box-shadow", *PADDINGS))
_SHRINKING = ("opacity", "filter", "scale", "zoom")
_OFFSETS = ("left", "right", "top", "bottom", "margin-left", "margin-top", "text-indent")


class Effects(NamedTuple):
    """`resizes` is to a size that can be read, and `unsizes` outranks that. A `ground` is solid paint."""

    hides: bool
    shrinks: bool
    resizes: bool
    unsizes: bool
    inks: list[Colour]
    paints: bool
    ground: Colour | None


class Judged(NamedTuple):
    """Most styles have no `effects`."""

    style: Style
    effects: Effects | None


@remembered(4096, _LONGEST_REMEMBERED)
def judged(text: str, attribute: str, quirks: bool) -> Judged:
    """The `attribute` of a rule's block is "style"."""
    style = read_style(text, quirks) if attribute == "style" else read_attribute(attribute, text)
    values = style.normal | style.important
    size, paint = values.get("font-size"), values.get("background-color")
    effects = Effects(
        _may_hide(values),
        _may_shrink(size),
        _is_real(size),
        "font-size" in style.important and not _is_real(size),
        [ink for ink in map(values.get, _INKS) if type(ink) is tuple],
        "background-color" in values,
        paint if type(paint) is tuple and paint[3] == 1 else None,
    )
    return Judged(style, effects if any(effects) else None)


def _is_real(size: object) -> bool:
    return isinstance(size, Size) and size.pixels >= SMALLEST_FONT and size.ems >= 0


def _may_shrink(size: object) -> bool:
    return isinstance(size, Size) and size.pixels < SMALLEST_FONT and (size.ems < 1 or size.pixels < 0)


def _may_hide(values: Values) -> bool:
    """False if these declarations can hide nothing, unless by their font size or a solid colour."""
    for name, value in values.items():
        if isinstance(value, Pending):
            return True
        if value is None or value == INHERIT or name in _HARMLESS or name.startswith("--"):
            continue
        if name in ("color", "-webkit-text-fill-color"):
            hides = value != CURRENT_COLOUR and value[3] < 1
        elif name == "background-color":
            hides = value == CURRENT_COLOUR or 0 < value[3] < 1
        elif name in _OFFSETS:
            hides = value < ABOVE_PAGE / 2 or value > -FAR_BACK / 2
        elif name in _SHRINKING:
            hides = value < 1
        elif name in ("height", "max-height", "width", "max-width"):
            hides = value < THINNEST_BOX
        elif name in ("clip", "clip-path", "transform", "translate"):
            hides = bool(value)
        else:
            hides = (name, value) == ("display", "none") or (name.endswith("bility") and value != "visible")
        if hides:
            return True
    return False
