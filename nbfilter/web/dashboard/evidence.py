"""A message as its reader would see it, with each word shaded by its weight. No message makes it raise."""

import re
from collections import Counter, defaultdict
from typing import NamedTuple

from nbfilter.config.model import ReadingLimits
from nbfilter.explanation import Clue, Question
from nbfilter.message.fields import field_text
from nbfilter.message.mime import read_content
from nbfilter.tokens.words import fold, words
from nbfilter.verdict import SPAM
from nbfilter.web.dashboard.html_text import text_of

MOST_CHARACTERS = 20_000
_LEADING = ("from", "to", "subject")
_MOST_FIELDS = 40
_FIELD_CHARACTERS = 400
_LISTED = 8
_SHADES = 3
# Words with less than this share of the strongest one's weight stay plain.
_FAINTEST = 0.08
_WORD = re.compile(r"((?:[0-9A-Za-z$']|[^\x00-\x7f\s])+)")

Weights = dict[tuple[str, str], float]


class Piece(NamedTuple):
    """`shade` is 0 for plain text, and rises with the size of `weight`."""

    text: str
    weight: float
    shade: int


class Passage(NamedTuple):
    """`place` is a header field's name, or "body"."""

    place: str
    text: str


class Shown(NamedTuple):
    """`fields` starts with From, To and Subject, which are empty if the message lacks them.

    `parts` names the places whose text is in the body, such as an attachment.
    """

    fields: list[Passage]
    body: Passage
    is_cut: bool
    parts: frozenset[str]


class Evidence(NamedTuple):
    """The question's score is its prior, plus `rest`, plus the clues that are listed."""

    question: Question
    fields: list[tuple[str, list[Piece]]]
    body: list[Piece]
    supporting: list[Clue]
    opposing: list[Clue]
    rest: float

    def side(self, weight: float) -> str:
        """The colour of a weight. Spam's is used for nothing else, so folders have two of their own."""
        sides = ("spam", "ham") if self.question.subject == SPAM else ("folders", "rival")
        return sides[weight <= 0]


def shown(raw: bytes, limits: ReadingLimits) -> Shown:
    content = read_content(raw, limits)
    fields = [Passage(name.decode(), " ".join(field_text(value).split())) for name, value in content.fields]
    named = {field.place for field in fields}
    fields += [Passage(name, "") for name in _LEADING if name not in named]
    leading = [next(field for field in fields if field.place == name) for name in _LEADING]
    fields = leading + [field for field in fields if field not in leading]
    pages = sum(one.is_html for one in content.texts)
    body = "\n\n".join(text_of(one.text, pages) if one.is_html else one.text for one in content.texts)
    body = re.sub(r"\n\s*\n", "\n\n", body).strip()
    kept = [Passage(place, text[:_FIELD_CHARACTERS]) for place, text in fields[:_MOST_FIELDS]]
    is_cut = kept != fields or len(body) > MOST_CHARACTERS
    return Shown(
        kept, Passage("body", body[:MOST_CHARACTERS]), is_cut, frozenset(one.place for one in content.texts)
    )


def evidence(message: Shown, question: Question) -> Evidence:
    weights = _by_word(question.clues, message.parts)
    passages = [*message.fields, message.body]
    weighed = [_weighed(passage, weights) for passage in passages]
    strongest = max((abs(weight) for runs in weighed for _, weight in runs), default=0) or 1
    *fields, body = [
        [Piece(text, weight, _shade(abs(weight) / strongest)) for text, weight in runs] for runs in weighed
    ]
    supporting = [clue for clue in question.clues[:_LISTED] if clue.weight > 0]
    opposing = [clue for clue in question.clues[::-1][:_LISTED] if clue.weight < 0]
    rest = question.score - question.prior - sum(clue.weight for clue in supporting + opposing)
    names = [field.place for field in message.fields]
    return Evidence(question, list(zip(names, fields, strict=True)), body, supporting, opposing, rest)


def _by_word(clues: list[Clue], parts: frozenset[str]) -> Weights:
    """A clue of several words, such as a pair or an address, is shared evenly among them."""
    weights: Weights = defaultdict(float)
    for place, text, weight in clues:
        found = _words(text)
        for word, times in Counter(found).items():
            weights["body" if place in parts else place, word] += weight * times / len(found)
    return weights


def _weighed(passage: Passage, weights: Weights) -> list[tuple[str, float]]:
    """Words are folded as the tokeniser folds them, so a disguised word is shaded as it was written."""
    return [
        (run, sum(weights.get((passage.place, word), 0) for word in dict.fromkeys(_words(run))))
        for run in _WORD.split(passage.text)
        if run
    ]


def _words(text: str) -> list[str]:
    return [word.decode("utf-8", "replace") for word in words(fold(text))]


def _shade(share: float) -> int:
    return 0 if share < _FAINTEST else min(_SHADES, 1 + int(share * _SHADES))
