"""What the counts and the linear weights make of some messages, in one set of array operations.

A message's figures are the same to the last bit, whatever else is in its batch. Nothing here fails.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nbfilter.features import GROUPS, Group
from nbfilter.model.arithmetic import TINY, Floats, Singles
from nbfilter.model.parameters import SpamScoring
from nbfilter.model.spam.vectors import Vector

# An array of no dimensions is a quicker operand than a scalar, which is made into one each time.
_ZERO, _ONE = np.array(0, np.float32), np.array(1, np.float32)
# Each feature has five figures, which are summed by group: whether it is known; its term in the counts and
# its weight; and those two again if it is lone. These are their rows in `Vector.scales`.
_SCALE_OF_FIGURE = np.array([1, 1, 0, 1, 0])


class Evidence(NamedTuple):
    """Each part is on the scale of the margin: above zero is spam.

    `lone` is the part of both that comes from features which just one message, a spam, has had.
    """

    counts: float
    linear: float
    lone: float


class Span(NamedTuple):
    """The features from `start` to `stop` are asked of a model that has learned so many of each side."""

    start: int
    stop: int
    learned: Sequence[int]


class Weighed:
    """`evidence` has one for each of the vector's messages. The rest is worked out when first asked for."""

    def __init__(self, vector: Vector, found: Singles, spans: list[Span], rule: SpamScoring) -> None:
        """`found` is what the tables hold for the vector's slots. It is overwritten."""
        self.vector = vector
        self._figures = _figures(found, spans, rule)
        # An empty group's sum is that of the next feature, but its scale is zero.
        sums = np.add.reduceat(self._figures, vector.starts, axis=1)[:, :-1]
        self._sums = sums * vector.scales.take(_SCALE_OF_FIGURE, axis=0)
        totals = np.add.reduce(self._sums.reshape(len(sums), -1, GROUPS), axis=2).T.tolist()
        self.evidence: list[Evidence] = []
        self._norms: list[float] = []
        power = rule.known_power
        for total, whole in zip(totals, vector.wholes, strict=True):
            known, counts, linear, lone_counts, lone_linear = total
            norm = rule.count_weight / (known**power * whole ** (1 - power) + TINY)
            self._norms.append(norm)
            self.evidence.append(Evidence(norm * counts, linear, norm * lone_counts + lone_linear))
        self._parts: list[list[float]] | None = None
        self._terms: Singles | None = None
        self._for_spam: list[float] | None = None

    def parts(self, number: int) -> list[float]:
        """Each group's share of a message's counts and linear score."""
        if self._parts is None:
            self._parts = (self._sums[1] * self._group_norms() + self._sums[2]).reshape(-1, GROUPS).tolist()
        return self._parts[number]

    def terms(self, number: int) -> Singles:
        """Each feature's share of them."""
        bounds = self.vector.bounds
        return self._all_terms()[bounds[number] : bounds[number + 1]]

    def words_for_spam(self, number: int) -> float:
        """The sum of the terms above zero among the words of a message's body."""
        if self._for_spam is None:
            sums = np.add.reduceat(np.maximum(self._all_terms(), _ZERO), self.vector.starts)
            self._for_spam = sums[Group.WORD :: GROUPS].tolist()
        edges = self.vector.edges[number]
        return self._for_spam[number] if edges[Group.WORD] < edges[Group.WORD + 1] else 0.0

    def _all_terms(self) -> Singles:
        if self._terms is None:
            scales = self.vector.scales.astype(np.float32)
            scales[1] *= self._group_norms()
            linear, counts = scales.repeat(self.vector.sizes, axis=1)
            # Nothing needs the figures after this, so the terms take their place.
            self._terms = self._figures[1]
            self._terms[:-1] *= counts
            linear *= self._figures[2, :-1]
            self._terms[:-1] += linear
        return self._terms

    def _group_norms(self) -> Floats:
        return np.array(self._norms).repeat(GROUPS)


def _figures(found: Singles, spans: list[Span], rule: SpamScoring) -> Singles:
    # The last column is for the last of the vector's `starts`.
    figures = np.empty((len(_SCALE_OF_FIGURE), found.shape[1] + 1), np.float32)
    figures[:, -1] = 0
    known, ratios, weights = figures[0, :-1], figures[1, :-1], figures[2, :-1]
    counts, ham, spam = found[:2], found[0], found[1]
    # `minimum` is four times quicker with an array than with a number, so the last rows serve as that first.
    ones = figures[3:, :-1]
    ones.fill(1)
    holders = ham + spam
    np.minimum(holders, ones[0], out=known)
    is_lone = np.multiply(spam, holders == _ONE, out=holders)
    for start, stop, learned in spans:
        of_ham, of_spam = learned[0] + rule.scale_padding, learned[1] + rule.scale_padding
        scale = min(of_ham, of_spam) ** (1 - rule.scale_share) * max(of_ham, of_spam) ** rule.scale_share
        ham[start:stop] *= scale / of_ham
        spam[start:stop] *= scale / of_spam
    # This is log(count / smoothing), but gentler below one, where the smaller side would show nothing.
    below = np.minimum(counts, ones)
    np.maximum(counts, ones, out=counts)
    np.sqrt(below, out=below)
    np.log(np.divide(spam, ham, out=ratios), out=ratios)
    ratios *= rule.growth
    ratios += np.multiply(below[1], rule.first_in_spam, out=spam)
    ratios -= np.multiply(below[0], rule.first_in_ham, out=ham)
    weights[:] = found[2]
    np.multiply(figures[1:3, :-1], is_lone, out=figures[3:, :-1])
    return figures
