"""From a message's features back to words that a person can read."""

import re
from collections.abc import Sequence
from itertools import pairwise

from nbfilter.features import Features
from nbfilter.tokens.body import HIDDEN_TEXT, OTHER_STORY
from nbfilter.tokens.hashing import words_of
from nbfilter.tokens.runs import Tokens
from nbfilter.tokens.words import words

Name = tuple[str, str]

_SIGNS = {
    HIDDEN_TEXT.decode(): ("hidden text", "more than a preview line"),
    OTHER_STORY.decode(): ("plain part", "tells another story than the part that is shown"),
}


def names_of(tokens: Tokens, features: Features) -> list[Name]:
    """A place and a text for each feature. A group of letters is named for the word in which it stands."""
    singles = [(_shown(place), _shown(word)) for place, word in tokens.spelled_out()]
    pairs = [(place, f"{first} {second}") for (_, first), (place, second) in pairwise(singles)]
    letters: list[Name] = []
    for chunk in re.findall(rb"[^ ]+ ?", tokens.opening):
        letters += [("body", _shown(max(words(chunk), key=len, default=chunk.strip())))] * len(chunk)
    # The second letter of four says best which word they belong to.
    every = [*singles, *pairs, *letters[1:]]
    first = dict(reversed(list(zip(words_of(tokens).in_order().tolist(), every, strict=False))))
    where = _Whereabouts(tokens.parts)
    return [where.named(*first[feature]) for feature in features.tolist()]


class _Whereabouts:
    """All parts of the body give the same features, so a word is credited to the first that holds it."""

    def __init__(self, parts: Sequence[tuple[str, bytes]]) -> None:
        self._places = [place for place, _ in parts]
        self._first: dict[str, int] = {}
        if set(self._places) - {"body"}:
            for number, (_, text) in reversed(list(enumerate(parts))):
                self._first.update(dict.fromkeys(map(_shown, words(text)), number))

    def named(self, place: str, text: str) -> Name:
        if place == "body" and self._first:
            return self._places[max(self._first.get(word, 0) for word in text.split(" "))], text
        return _SIGNS.get(text, (place, text)) if place == "flaw" else (place, text)


def _shown(token: bytes) -> str:
    return token[:80].replace(b"\t", b" ").decode("utf-8", "replace")
