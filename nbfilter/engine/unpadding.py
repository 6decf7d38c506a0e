"""Score the most spam-like stretch of a message's text by itself. No message makes this raise."""

import re

import numpy as np

from nbfilter.config.model import Model
from nbfilter.features import Group, distinct
from nbfilter.lessons import Reading
from nbfilter.model.arithmetic import log_odds_of
from nbfilter.model.parameters import Padding
from nbfilter.model.spam.evidence import Weighed
from nbfilter.model.spam.padding import raised, stretches
from nbfilter.model.spam.scoring import SpamModel
from nbfilter.tokens.hashing import body_features, in_order

# The runs of groups that are not words, pairs or letter groups.
_BESIDE_THE_BODY = ((Group.SUBJECT, Group.PLUGIN), (Group.HEADER_PAIR, Group.HEADER_PAIR))
# How clients set off a quotation: a mark on each line, or a line before it.
_QUOTED_LINE = re.compile(rb"(?m)^ ?>.*+")
_BEFORE_A_QUOTATION = re.compile(rb"(?m)^[-_ ]{3,80}(?:original|forwarded) |\bwrote ?: *$")
_NAMED_WORDS = 6


class Unpadder:
    """For a model that is ready, while it stands still."""

    def __init__(self, model: SpamModel, settings: Model, rule: Padding) -> None:
        self._model, self._odds, self._rule = model, model.odds(own_ham=0), rule
        self._unsure = log_odds_of(settings.unsure_threshold)
        self._spam = log_odds_of(settings.spam_threshold)

    def shift(
        self, reading: Reading, weighed: Weighed, number: int, history: float, log_odds: float
    ) -> tuple[str, float] | None:
        """The addition to the message's `log_odds`, with its reason, if any. They include `history`."""
        rule, unit, text = self._rule, self._odds.unit, reading.own_text
        least_words = rule.shortest + rule.least_padding
        if log_odds >= self._spam or len(text) < 2 * least_words:
            return None
        parts = weighed.parts(number)
        beside = sum([sum(parts[first : last + 1]) for first, last in _BESIDE_THE_BODY])
        rest = self._odds.prior + history + unit * beside
        if rest + rule.word_gain * unit * weighed.words_for_spam(number) < rule.least_promise:
            return None
        words, pairs, ends = reading.words.body() if reading.words else in_order(text)
        if len(words) < least_words:
            return None
        edges, terms = weighed.vector.edges[number], weighed.terms(number)
        of_words = terms.take(reading.features.searchsorted(words), mode="clip")
        of_words[1:] += terms.take(reading.features.searchsorted(pairs), mode="clip")
        of_words *= unit
        wanted = self._spam if log_odds >= self._unsure else self._unsure + rule.doubt
        found = []
        for start, stop, handicap in stretches(of_words, rest, wanted, rule):
            first, last = int(ends[start - 1]) if start else 0, int(ends[stop - 1])
            if _is_quoted(text, first, last):
                continue
            alone = self._log_odds_with(text[first:last], reading, edges)
            goal = raised(alone + history - handicap, self._unsure, self._spam, rule)
            if goal is not None and goal > log_odds:
                named = b" ".join(text[first:last][:200].split()[:_NAMED_WORDS]).decode("utf-8", "replace")
                reason = f'{stop - start} words from "{named}" read as spam by themselves'
                found.append((reason, goal - log_odds))
        return max(found, key=lambda named_shift: named_shift[1], default=None)

    def _log_odds_with(self, body: bytes, reading: Reading, edges: list[int]) -> float:
        """Of the message, if this were all of its body."""
        others = [reading.features[edges[first] : edges[last + 1]] for first, last in _BESIDE_THE_BODY]
        features = distinct(np.concatenate([*others, body_features(body)]))
        log_odds, discount = self._odds.of(self._model.weighed([features]).evidence[0])
        return log_odds - discount


def _is_quoted(text: bytes, first: int, last: int) -> bool:
    lines = _QUOTED_LINE.finditer(text, text.rfind(b"\n", 0, first + 1) + 1, last)
    marked = sum(line.end() - max(line.start(), first) for line in lines)
    return 3 * marked > last - first or bool(_BEFORE_A_QUOTATION.search(text, 0, (first + last) // 2))
