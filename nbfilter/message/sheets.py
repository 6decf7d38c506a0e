"""The rules of a page's style sheets, and the screens that each is for. Nothing is ever loaded.

As in a browser, what is invalid is dropped. Too much work raises `TooCostlyError`.
"""

import re
from collections.abc import Iterator
from operator import ge, gt, le, lt
from typing import NamedTuple

from nbfilter.message.budget import Budget
from nbfilter.message.declarations import STRING, URL, Style, length, read_style, without_comments
from nbfilter.message.styles import Effects, judged

# Each screen is known by its width in pixels.
DESKTOP, PHONE = 1024, 375
SCREENS = frozenset((DESKTOP, PHONE))
STEPS_PER_BYTE = 100
STEPS_PER_STYLE = 1500

_UP_TO_BRACE = re.compile(rf"((?>[^{{}}\"'\\u]++|{STRING}|{URL}|\\.?|u)*+)([{{}}]|\Z)", re.DOTALL)
# Old comment marks, and statements such as @import, which have no block.
_BEFORE_RULE = re.compile(rf"(?>\s++|<!--|-->|@(?>[^;\"'u]++|{STRING}|{URL}|u)*+;)*+", re.DOTALL)
_WIDTH = re.compile(r"\((min-|max-|)(?:device-)?width ?(:|[<>]=?) ?([^ ()]++) ?\)")
_COMPARISONS = {"min-:": ge, "max-:": le, ">=": ge, "<=": le, ">": gt, "<": lt}
_AND = re.compile(r"(?<=[ )])and ")
_FEATURES = {
    **dict.fromkeys(("all", "screen", "(prefers-color-scheme:light)", "(color)"), SCREENS),
    "(prefers-color-scheme:dark)": frozenset(),
    "(orientation:landscape)": frozenset((DESKTOP,)),
    "(-webkit-min-device-pixel-ratio:0)": SCREENS,
}
# A condition that cannot be worked out holds on one screen, so that text is seen if either answer shows it.
_PERHAPS = frozenset((PHONE,))


class Rule(NamedTuple):
    selectors: str
    style: Style
    effects: Effects | None
    screens: frozenset[int]


def read_rules(css: str, media: str, quirks: bool, budget: Budget) -> Iterator[Rule]:
    """Those that declare something which bears on what is seen. `media` is the sheet's own attribute."""
    budget.spend(STEPS_PER_STYLE + STEPS_PER_BYTE * (len(css) + len(media)))
    within = [_media(media)]
    parts = (found.groups() for found in _UP_TO_BRACE.finditer(without_comments(css)))
    for text, brace in parts:
        budget.spend(STEPS_PER_STYLE)
        if brace != "{":
            within = within[:-1] or within
            continue
        head = _BEFORE_RULE.sub("", text, count=1).strip()
        if head.startswith("@media"):
            within.append(within[-1] & _media(head[6:]))
        elif head.startswith("@supports"):
            within.append(within[-1] & _supported(head[9:].strip()))
        elif head.startswith("@layer"):
            within.append(within[-1])
        elif (block := _block(parts)) and within[-1] and not head.startswith("@"):
            style, effects = judged(block, "style", quirks)
            if style.normal or style.important:
                yield Rule(head, style, effects, within[-1])


def _block(parts: Iterator[tuple[str, ...]]) -> str:
    """Up to the matching brace. A block within it ends the declaration that it stands in."""
    depth, texts = 1, []
    for text, brace in parts:
        if depth == 1:
            texts.append(text + "{};" * (brace == "{"))
        if not (depth := depth + (1 if brace == "{" else -1)):
            break
    return "".join(texts)


def _supported(condition: str) -> frozenset[int]:
    asked = condition.removeprefix("not ").strip()
    if not read_style(asked[1:-1], False).normal:
        return _PERHAPS
    return SCREENS if asked == condition else frozenset()


def _media(queries: str) -> frozenset[int]:
    if not queries.strip():
        return SCREENS
    screens: set[int] = set()
    for query in " ".join(queries.split()).replace("( ", "(").split(","):
        asked = query.strip().removeprefix("only ")
        holding = SCREENS.intersection(*map(_feature, _AND.split(asked.removeprefix("not "))))
        screens |= SCREENS - holding if asked.startswith("not ") else holding
    return frozenset(screens)


def _feature(text: str) -> frozenset[int]:
    if (found := _WIDTH.fullmatch(text.strip())) and (holds := _COMPARISONS.get(found[1] + found[2])):
        try:
            limit = length(found[3], False)
        except ValueError:
            return frozenset()
        return frozenset(width for width in SCREENS if limit is not None and holds(width, limit))
    return _FEATURES.get(text.replace(" ", ""), _PERHAPS if "(" in text else frozenset())
