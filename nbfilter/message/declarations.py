"""Read those CSS declarations and HTML attributes that can hide text or show it again. Never raises.

Input is in lower case. Shorthands become their longhands, and lengths become pixels. As in a browser, an
invalid value is dropped, so that an earlier one stands. A value that cannot be worked out hides nothing.
"""

import re
from collections.abc import Callable
from functools import partial
from math import cos, pi
from typing import Any, NamedTuple

from nbfilter.message.colours import CLEAR, attribute_colour, css_colour

# Each property has a type of its own.
Values = dict[str, Any]

MEDIUM = 16.0
# Where the attributes `bgcolor` and `background` have a meaning.
PAINTED_TAGS = ("body", "table", "thead", "tbody", "tfoot", "tr", "td", "th", "marquee")
PADDINGS = ("padding-top", "padding-right", "padding-bottom", "padding-left")
INHERIT, CURRENT_COLOUR = "inherit", "currentcolor"
# What a percentage of the page, or of the window, is taken from.
_PAGE_PIXELS = 1000
# HTML reads no more of a colour.
_LONGEST_ATTRIBUTE = 128

STRING = r""""(?>[^"\\\n]++|\\.)*+"?|'(?>[^'\\\n]++|\\.)*+'?"""
URL = r"url\((?!\s*+[\"'])(?>[^)\\]++|\\.)*+\)?"
ESCAPE = r"\\(?:[0-9a-f]{1,6}\s?|.)"
_COMMENT = re.compile(rf"({STRING}|{URL}|\\.)|/\*.*?(?:\*/|\Z)", re.DOTALL)
_ESCAPE = re.compile(ESCAPE, re.DOTALL)
_ENCLOSING = re.compile(rf"{STRING}|{URL}|\\.|[;(\[{{}}\])]", re.DOTALL)
_MAY_ENCLOSE = re.compile(r"[\"'(\[{\\]")
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_IMPORTANT = re.compile(r"!\s*+important\Z")
_SPACE = " \t\n\r\f"
_NUMBER = r"[+-]?(?:\d{0,30}\.\d{1,30}|\d{1,30})(?:e[+-]?\d{1,2})?"
_LENGTH = re.compile(rf"({_NUMBER})([a-z%]*+)", re.ASCII)
_SUM = re.compile(r"(calc|min|max)\(\s*+([^\s,*()]++)\s*+(?:([-+*,])\s*+([^\s()]++)\s*+)?\)")
_WORD = re.compile(r"[\w-]++\((?>[^()]++|\([^()]*+\))*+\)?|[^\s,/]++")
_FUNCTION = re.compile(r"(?<![\w-])([\w-]++)\(([^()]*+)\)")
_FONT = re.compile(
    r"(?>(?:normal|italic|oblique|small-caps|bold|bolder|lighter|[1-9]00|[a-z-]*(?:condensed|expanded))\s++)"
    r"{0,4}+(\w++\([^()]*+\)|[^\s/]++)(?>\s*+/\s*+[^\s/]++)?+\s++[^\s\d/]"
)
_FONT_STEP = re.compile(r"\s*+([+-]?)(\d{1,9})", re.ASCII)
_FONT_STEPS = (10.0, 13.0, 16.0, 18.0, 24.0, 32.0, 48.0)
_PIXELS = {"px": 1, "pt": 4 / 3, "pc": 16, "in": 96, "cm": 37.8, "mm": 3.78, "q": 0.945, "rem": MEDIUM}
_PIXELS |= dict.fromkeys(("%", "vw", "vh", "vmin", "vmax"), _PAGE_PIXELS / 100)
_RADIANS = {"rad": 1.0, "deg": pi / 180, "grad": pi / 200, "turn": 2 * pi}
_EMS = {"em": 1, "ex": 0.5, "ch": 0.5, "lh": 1.2}
_SIZES = {"xx-small": 9.0, "x-small": 10.0, "small": 13.0, "medium": MEDIUM, "large": 18.0, "x-large": 24.0}
_SIZES |= {"xx-large": 32.0, "xxx-large": 48.0}
_DISPLAYS = (
    r"none|contents|block|inline|flow-root|list-item|ruby|(?:inline-|inline |block )?(?:flex|grid|table)"
    r"|inline-block|(?:block|inline) flow(?:-root)?|-webkit-(?:inline-)?(?:box|flex)"
    r"|table-(?:cell|row|caption|(?:row|header|footer)-group)"
)
_BACKGROUND_WORD = re.compile(
    r"none|(?:no-)?repeat(?:-[xy])?|space|round|scroll|fixed|local|left|right|top|bottom|center|auto|cover"
    rf"|contain|(?:border|padding|content)-box|{_NUMBER}[a-z%]*"
)


class Size(NamedTuple):
    """A font size: so many pixels, plus so many times the parent's size."""

    pixels: float
    ems: float = 0.0


class Pending(NamedTuple):
    """A declaration that uses `var()`, which only an element's own variables can settle."""

    name: str
    text: str


class Style(NamedTuple):
    normal: Values
    important: Values


def without_comments(css: str) -> str:
    return _COMMENT.sub(lambda found: found[1] or " ", css) if "/*" in css else css


def unescaped(css: str) -> str:
    return _ESCAPE.sub(_character, css).lower() if "\\" in css else css


def _character(escape: re.Match[str]) -> str:
    if escape[0][1] not in "0123456789abcdef":
        character = escape[0][1]
    else:
        character = chr(min(int(escape[0][1:].strip(), 16), 0xD7FF))
    # An escape gives part of a name, never a number or punctuation.
    return character if character.isalpha() or character == "-" else "\ufffd"


def read_style(css: str, quirks: bool) -> Style:
    """A list of declarations."""
    style = Style({}, {})
    for declaration in _split(without_comments(css)):
        name, _, text = declaration.partition(":")
        name = unescaped(name.strip(_SPACE))
        if name in _READERS or name.startswith("--"):
            text, important = unescaped(text.strip(_SPACE)), 0
            if "!" in text:
                text, important = _IMPORTANT.subn("", text)
            (style.important if important else style.normal).update(longhands(name, text, quirks))
    return style


def _split(css: str) -> list[str]:
    """At each semicolon that is outside strings and brackets."""
    if not _MAY_ENCLOSE.search(css):
        return css.split(";")
    parts, start = [], 0
    closers: list[str] = []
    for found in _ENCLOSING.finditer(css):
        if found[0] in _CLOSERS:
            closers.append(_CLOSERS[found[0]])
        elif closers and found[0] == closers[-1]:
            closers.pop()
        elif not closers and found[0] == ";":
            parts.append(css[start : found.start()])
            start = found.end()
    return [*parts, css[start:]]


def longhands(name: str, text: str, quirks: bool) -> Values:
    """Empty if the value is invalid. None stands for a property's initial value, or for an unknown colour."""
    text = text.strip(_SPACE)
    if name.startswith("--"):
        return {name: text}
    names, read = _READERS[name]
    if "var(" in text:
        return dict.fromkeys(names, Pending(name, text))
    if text in ("inherit", "unset", "revert", "revert-layer"):
        return {each: INHERIT if each in _INHERITED else _INITIAL.get(each) for each in names}
    if text == "initial":
        return {each: _INITIAL.get(each) for each in names}
    try:
        value = read(text, quirks)
    except ValueError:
        return {}
    return {names[0]: value} if len(names) == 1 else dict(zip(names, value, strict=True))


def read_attribute(name: str, text: str) -> Style:
    """What an attribute of old HTML says, on an element where it has a meaning."""
    return Style(_attribute_values(name, text.strip()[:_LONGEST_ATTRIBUTE]), {})


def _attribute_values(name: str, text: str) -> Values:
    if name == "hidden":
        return {"display": "none"}
    if name == "background":
        return {"background-image": True} if text else {}
    if name == "size":
        if not (found := _FONT_STEP.match(text)):
            return {}
        step = int(found[1] + found[2]) + 3 * bool(found[1])
        return {"font-size": Size(_FONT_STEPS[min(7, max(1, step)) - 1])}
    colour = attribute_colour(text)
    return {{"bgcolor": "background-color", "link": "link"}.get(name, "color"): colour} if colour else {}


def _measure(text: str, quirks: bool, percent: Size | None = None) -> Size | None:
    if found := _LENGTH.fullmatch(text):
        number, unit = float(found[1]), found[2]
        if unit == "%" and percent:
            return Size(0.0, number * percent.ems)
        if unit in _EMS:
            return Size(0.0, number * _EMS[unit])
        if unit in _PIXELS or (not unit and (quirks or not number)):
            return Size(number * _PIXELS.get(unit, 1))
    elif found := _SUM.fullmatch(text):
        first, second = (_measure(term or "0", True, percent) for term in (found[2], found[4]))
        if first and second and found[3] == "*":
            return Size(first.pixels * second.pixels, first.ems * second.pixels + second.ems * first.pixels)
        if first and second and found[3] != ",":
            sign = -1 if found[3] == "-" else 1
            return Size(first.pixels + sign * second.pixels, first.ems + sign * second.ems)
        if first and second:
            pick = min if found[1] == "min" else max
            return pick(first, second, key=lambda size: size.pixels + size.ems * MEDIUM)
        return None
    elif text.endswith(")") or text in ("auto", "none", "min-content", "max-content", "fit-content"):
        return None
    raise ValueError(text)


def length(text: str, quirks: bool) -> float | None:
    size = _measure(text, quirks)
    return size.pixels + size.ems * MEDIUM if size else None


def _extent(text: str, quirks: bool) -> float | None:
    pixels = length(text, quirks)
    if pixels and pixels < 0:
        raise ValueError(text)
    return pixels


def _font_size(text: str, quirks: bool) -> Size:
    if text in _SIZES:
        return Size(_SIZES[text])
    if text in ("smaller", "larger"):
        # Browsers never let "smaller" alone make text too small to read.
        return Size(0.0, 1.2 if text == "larger" else 1.0)
    if text.startswith("-") or text in ("auto", "none"):
        raise ValueError(text)
    return _measure(text, quirks, Size(0.0, 0.01)) or Size(MEDIUM)


def _font(text: str, quirks: bool) -> Size:
    if text in ("caption", "icon", "menu", "message-box", "small-caption", "status-bar"):
        return Size(MEDIUM)
    if not (found := _FONT.match(text)):
        raise ValueError(text)
    return _font_size(found[1], quirks)


def _colour(text: str, quirks: bool) -> Any:
    if text == CURRENT_COLOUR:
        return text
    colour = css_colour(text)
    if quirks and not colour:  # The "#" may be left out (Quirks Mode, section 3.1).
        digits = text.zfill(6) if text[:1].isdigit() else text
        colour = css_colour(f"#{digits}") if len(digits) in (3, 6) else None
    if not (colour or text.startswith(("color-mix(", "light-dark(")) or "from " in text or "calc(" in text):
        raise ValueError(text)
    return colour


def _background(text: str, quirks: bool) -> tuple[Any, bool]:
    if _is_image(text, quirks):
        return CLEAR, True
    colour, *more = [word for word in _WORD.findall(text) if not _BACKGROUND_WORD.fullmatch(word)] or [None]
    if more or not text:
        raise ValueError(text)
    return _colour(colour, False) if colour else CLEAR, False


def _is_image(text: str, _quirks: bool) -> bool:
    return any(sign in text for sign in ("url(", "gradient(", "image-set("))


def _is_set(text: str, _quirks: bool) -> bool:
    return text not in ("", "none", "0", "0px")


def _one_of(words: str) -> Callable[[str, bool], str]:
    def read(text: str, _quirks: bool) -> str:
        if not re.fullmatch(words, text):
            raise ValueError(text)
        return text

    return read


def _overflow(text: str, _quirks: bool, axes: int = 2) -> Any:
    words = text.split()
    if not 0 < len(words) <= axes or not {"visible", "hidden", "clip", "scroll", "auto"}.issuperset(words):
        raise ValueError(text)
    return (words[0], words[-1]) if axes == 2 else words[0]


def _sides(text: str, quirks: bool, wanted: tuple[int, ...]) -> list[float | None]:
    """`wanted` counts clockwise from the top."""
    words = _WORD.findall(text)
    if not 0 < len(words) <= 4:
        raise ValueError(text)
    sides = [*words, words[1]] if len(words) == 3 else words * 4
    return [length(sides[side], quirks) for side in wanted]


def _fraction(text: str, _quirks: bool = False) -> float:
    if text.startswith("calc("):
        text = text[5:-1].strip()
        if not _LENGTH.fullmatch(text):
            return 1.0
    if not (found := _LENGTH.fullmatch(text)) or found[2] not in ("", "%"):
        raise ValueError(text)
    return float(found[1]) / (100 if found[2] else 1)


def _opacity(text: str, _quirks: bool) -> float:
    return min(1.0, max(0.0, _fraction(text)))


def _filter(text: str, quirks: bool) -> float:
    amounts = [amount.strip() or "1" for name, amount in _FUNCTION.findall(text) if name == "opacity"]
    return min((_opacity(amount, quirks) for amount in amounts), default=1.0)


def _scale(text: str, _quirks: bool) -> float:
    factors = [] if text == "none" else _WORD.findall(text)[:2]
    return min((abs(_fraction(factor)) for factor in factors), default=1.0)


def _transform(text: str, quirks: bool) -> tuple[float, float, float]:
    """How much it scales, and how far it moves to the right and down."""
    scale, right, down = 1.0, 0.0, 0.0
    for name, arguments in _FUNCTION.findall(text):
        if name in ("scale", "scalex", "scaley", "scale3d"):
            scale *= _scale(arguments, quirks)
        elif name == "matrix":
            a, b, c, d, _, _ = map(_fraction, _WORD.findall(arguments))
            scale *= abs(a * d - b * c) ** 0.5
        elif name in ("rotatex", "rotatey") and (angle := _LENGTH.fullmatch(arguments.strip())):
            scale *= abs(cos(float(angle[1]) * _RADIANS.get(angle[2], 0.0)))
        elif name in ("translate", "translatex", "translatey", "translate3d"):
            # A percentage is of the element's own size, and serves to centre it.
            moves = [0.0 if "%" in word else length(word, False) or 0.0 for word in _WORD.findall(arguments)]
            x, y, *_ = [0.0, *moves] if name == "translatey" else [*moves, 0.0]
            right, down = right + x, down + y
    return scale, right, down


def _clip(text: str, quirks: bool) -> bool:
    """Whether nothing is left."""
    if text == "auto":
        return False
    if not text.startswith("rect("):
        raise ValueError(text)
    top, right, bottom, left = (length(word, quirks) for word in _WORD.findall(text[5:].rstrip(")")))
    return any(end is not None and end - (start or 0) <= 1 for start, end in ((top, bottom), (left, right)))


def _clip_path(text: str, quirks: bool) -> bool:
    """Whether nothing is left."""
    shape, _, arguments = text.rstrip(")").partition("(")
    if shape == "inset":
        pairs = [_sides(arguments.partition(" round")[0], False, axis) for axis in ((0, 2), (1, 3))]
        return any(sum(side or 0 for side in pair) >= _PAGE_PIXELS for pair in pairs)
    if shape == "polygon":
        return len({tuple(point.split()) for point in arguments.split(",")}) < 3
    return shape in ("circle", "ellipse") and arguments.split()[:1] in (["0"], ["0px"], ["0%"])


_INHERITED = ("color", "-webkit-text-fill-color", "font-size", "visibility", "text-indent", "text-shadow")
_INITIAL: Values = {
    "color": (0.0, 0.0, 0.0, 1.0),
    "-webkit-text-fill-color": CURRENT_COLOUR,
    "background-color": CLEAR,
    "font-size": Size(MEDIUM),
    "display": "inline",
}
_LONGHANDS: dict[str, Callable[[str, bool], Any]] = {
    "display": _one_of(_DISPLAYS),
    "visibility": _one_of("visible|hidden|collapse"),
    "content-visibility": _one_of("visible|hidden|auto"),
    "position": _one_of("static|relative|absolute|fixed|sticky"),
    "float": _one_of("none|left|right"),
    "opacity": _opacity,
    "filter": _filter,
    "font-size": _font_size,
    "background-image": _is_image,
    "transform": _transform,
    "translate": lambda text, quirks: _transform(f"translate({text})", quirks),
    "scale": _scale,
    "box-shadow": lambda text, _: "inset" in text,
    "zoom": lambda text, _: 1.0 if text == "normal" else abs(_fraction(text)) or 1.0,
    "clip": _clip,
    "clip-path": _clip_path,
    "white-space": lambda text, _: text == "nowrap",
    "background-clip": lambda text, _: text == "text",
    **dict.fromkeys(("color", "background-color", "-webkit-text-fill-color"), _colour),
    **dict.fromkeys(("text-shadow", "-webkit-text-stroke", "animation"), _is_set),
    **dict.fromkeys(("overflow-x", "overflow-y"), partial(_overflow, axes=1)),
    **dict.fromkeys(("height", "max-height", "min-height", "width", "max-width", "min-width"), _extent),
    **dict.fromkeys(PADDINGS, _extent),
    **dict.fromkeys(("left", "right", "top", "bottom", "margin-left", "margin-top", "text-indent"), length),
}
# For each property, the longhands that it sets and how to read their values.
_READERS: dict[str, tuple[tuple[str, ...], Callable[[str, bool], Any]]] = {
    **{name: ((name,), read) for name, read in _LONGHANDS.items()},
    "font": (("font-size",), _font),
    "background": (("background-color", "background-image"), _background),
    "-webkit-background-clip": (("background-clip",), _LONGHANDS["background-clip"]),
    "animation-name": (("animation",), _is_set),
    "overflow": (("overflow-x", "overflow-y"), _overflow),
    "margin": (("margin-top", "margin-left"), partial(_sides, wanted=(0, 3))),
    "padding": (PADDINGS, partial(_sides, wanted=(0, 1, 2, 3))),
    "inset": (("top", "right", "bottom", "left"), partial(_sides, wanted=(0, 1, 2, 3))),
    # As in writing that runs from left to right.
    **{f"{limit}block-size": ((f"{limit}height",), _extent) for limit in ("", "min-", "max-")},
    **{f"{limit}inline-size": ((f"{limit}width",), _extent) for limit in ("", "min-", "max-")},
    "margin-block-start": (("margin-top",), length),
    "margin-inline-start": (("margin-left",), length),
}
