"""From a message's features back to words that a person can read."""

import re
from itertools import pairwise

from nbfilter.features import Features
from nbfilter.tokens.hashing import hashed
from nbfilter.tokens.runs import Tokens
from nbfilter.tokens.words import words

Name = tuple[str, str]


def names_of(tokens: Tokens, features: Features) -> list[Name]:
    """A place and a text for each feature. A group of letters is named for the word in which it stands."""
    singles = [(_shown(place), _shown(word)) for place, word in tokens.spelled_out()]
    pairs = [(place, f"{first} {second}") for (_, first), (place, second) in pairwise(singles)]
    letters: list[Name] = []
    for chunk in re.findall(rb"[^ ]+ ?", tokens.opening):
        letters += [("body", _shown(max(words(chunk), key=len, default=chunk.strip())))] * len(chunk)
    # The second letter of four says best which word they belong to.
    every = [*singles, *pairs, *letters[1:]]
    first = dict(reversed(list(zip(hashed(tokens).tolist(), every, strict=False))))
    return [first[feature] for feature in features.tolist()]


def _shown(token: bytes) -> str:
    return token[:80].replace(b"\t", b" ").decode("utf-8", "replace")
