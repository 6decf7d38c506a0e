"""The text that a reader sees, in all of a message's parts, and signs that more is there. Never raises."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from nbfilter.message.budget import Budget
from nbfilter.message.fields import Named, field_text
from nbfilter.message.mime import Content
from nbfilter.tokens.links import with_real_links
from nbfilter.tokens.words import BODY_STEPS, fold, words

if TYPE_CHECKING:
    from nbfilter.message.html import Page

HIDDEN_TEXT = b"hidden-text"
OTHER_STORY = b"plain-part-differs"

_OPENING_BYTES = 1500
# UTF-8 never has this byte.
_BETWEEN_TEXTS = b"\xff"
_SPACES = bytes.maketrans(b"\t\n\r\v\f", b"     ")
# Newsletters hide a line for the client's list of messages, which shows up to about 140 characters of it.
_PREVIEW_WORDS = 40
_HIDDEN_CHARACTERS = 20_000
# A plain part is judged by a sample of its longer words. A mere pointer to the HTML has too few of them.
_SAMPLED_CHARACTERS = 1000
_SAMPLED_WORDS = 16
_LONG_WORD = 5
_SEARCHED_BYTES = 100_000
_ANSWER = re.compile(r"\s*+(?:\[[^\]]*+\]\s*+)*(?:re|fwd?|aw|wg|sv|vs|tr|rv|res|enc|odp|antw)\s*+[:\[]", re.I)


class Body(NamedTuple):
    """`text` is folded. `parts` has each piece of it with its place, such as "PDF attachment"."""

    text: bytes
    parts: list[tuple[str, bytes]]
    pages: "list[Page]"
    flaws: set[bytes]
    opening: bytes


def read_bodies(contents: Sequence[Content]) -> list[Body]:
    """One stage at a time is quicker than one message at a time."""
    pages = list(map(_pages, contents))
    parts = list(map(_parts, contents, pages))
    texts = [b"\n".join([text for _, text in each]) for each in parts]
    return list(map(Body, texts, parts, pages, list(map(_flaws, contents, texts, pages)), openings(texts)))


def openings(texts: Sequence[bytes]) -> list[bytes]:
    """The start of each folded text, with one space between words."""
    starts = _BETWEEN_TEXTS.join([b"", *[text[: 2 * _OPENING_BYTES] for text in texts]])
    letters = np.frombuffer(starts.translate(_SPACES), np.uint8)
    inside = letters != ord(" ")
    squeezed = letters[1:][inside[1:] | inside[:-1]].tobytes()
    return [text.strip()[:_OPENING_BYTES] for text in squeezed.split(_BETWEEN_TEXTS)] if texts else []


def _pages(content: Content) -> "list[Page]":
    if not (markups := [text for text, is_html, _ in content.texts if is_html]):
        return []
    # Slow to import, and a command that is run for each message often meets no HTML.
    from nbfilter.message.html import read_page

    return [read_page(markup, len(markups)) for markup in markups]


def _parts(content: Content, pages: "list[Page]") -> list[tuple[str, bytes]]:
    parts, budget, in_turn = [], Budget(BODY_STEPS), iter(pages)
    for text, is_html, place in content.texts:
        seen = "\n".join(next(in_turn).texts) if is_html else text
        parts.append((place, fold(with_real_links(seen, len(content.texts)), budget)))
    return parts


def _flaws(content: Content, shown: bytes, pages: "list[Page]") -> set[bytes]:
    flaws = set()
    hidden = pages and " ".join([text for page in pages for text in page.hidden])
    if hidden and len(words(fold(hidden[:_HIDDEN_CHARACTERS]))) > _PREVIEW_WORDS:
        flaws.add(HIDDEN_TEXT)
    if content.unshown and _tells_another_story(content.unshown[0].text, shown, pages):
        flaws.add(OTHER_STORY)
    return flaws


def _tells_another_story(plain: str, shown: bytes, pages: "list[Page]") -> bool:
    start = words(fold(with_real_links(plain[:_SAMPLED_CHARACTERS])))
    sample = list({word: None for word in start if len(word) >= _LONG_WORD})
    if len(sample) < _SAMPLED_WORDS:
        return False
    sample = sample[:: len(sample) // _SAMPLED_WORDS]
    # A plain part spells out the links, which the HTML has only in its markup.
    source = pages[0].source if pages else b""
    found = 0
    for word in sample:
        found += shown.find(word, 0, _SEARCHED_BYTES) >= 0 or source.find(word, 0, _SEARCHED_BYTES) >= 0
        if 2 * found >= len(sample):
            return False
    return True


def passes_on_other_mail(named: Named, media_types: list[bytes]) -> bool:
    """Whether it is a reply or a forward, and so may hold words that are not its author's."""
    return (
        b"in-reply-to" in named
        or b"references" in named
        or b"message/rfc822" in media_types
        or _ANSWER.match(field_text(named.get(b"subject", [b""])[-1][:200])) is not None
    )
