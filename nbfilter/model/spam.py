"""Is it spam? Multinomial counts and a linear correction, shared by everyone, in one table of slots.

All state is whole numbers and a sum over the ledger's entries, so taking an entry back is exact.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbfilter.entry import SPAM_ID, Entry
from nbfilter.features import Features, Group, group_edges
from nbfilter.model.weighting import Floats, by_group, unit_length

SLOTS = 1 << 21
HAM_COLUMN, SPAM_COLUMN, WEIGHT_COLUMN = range(3)

# An amount of AMOUNT moves a message's own score by 1. Stored entries depend on these four.
AMOUNT = 1024
_VALUE = 4096
_LINEAR_GROUPS = by_group(
    {
        Group.WORD: 1.0,
        Group.SUBJECT: 0.6,
        Group.HEADER: 1.0,
        Group.MARK: 0.6,
        Group.SENDER: 0.3,
        Group.PLUGIN: 0.4,
        Group.PAIR: 0.5,
        Group.HEADER_PAIR: 1.0,
        Group.GRAM: 1.0,
    }
)
_SIZE_PADDING, _SIZE_POWER = 20.0, -0.35

_BAYES_GROUPS = by_group(
    {
        Group.WORD: 1.0,
        Group.SUBJECT: 0.3,
        Group.HEADER: 1.0,
        Group.MARK: 0.3,
        Group.SENDER: 0.1,
        Group.PLUGIN: 0.3,
        Group.PAIR: 0.5,
        Group.HEADER_PAIR: 1.0,
        Group.GRAM: 0.5,
    }
)
_SMOOTHING = 0.01
_BAYES_WEIGHT = 0.7


class Placed(NamedTuple):
    """A message's features as rows of the table, with their values in the linear model."""

    slots: NDArray[np.intp]
    sizes: NDArray[np.intp]
    values: NDArray[np.int32]


class Evidence(NamedTuple):
    """Each part is on the scale of the margin: above zero is spam."""

    bayes: float
    linear: float


def place(features: Features) -> Placed:
    edges = group_edges(features)
    sizes = edges[1:] - edges[:-1]
    values = unit_length(_LINEAR_GROUPS * (sizes + _SIZE_PADDING) ** _SIZE_POWER, sizes) * _VALUE + 0.5
    slots = (features & np.uint32(SLOTS - 1)).astype(np.intp)
    return Placed(slots, sizes, values.astype(np.int32).repeat(sizes))


class Support(NamedTuple):
    """A message that the correction is made of. `bayes` is its count score before it was learned."""

    is_spam: bool
    amount: int
    bayes: int


class SpamModel:
    def __init__(self) -> None:
        self.table = np.zeros((SLOTS, 3), dtype=np.int32)
        self._cells = self.table.reshape(-1)
        # Each of these pairs is (ham, spam).
        self.messages = [0, 0]
        self.features = [0, 0]
        self.support_ids: tuple[list[int], list[int]] = ([], [])
        self.supports: dict[int, Support] = {}

    def evidence(self, placed: Placed) -> Evidence:
        bayes, linear = self._parts(placed)
        return Evidence(float(bayes[0] @ bayes[1]), float(linear[0] @ linear[1]) / (AMOUNT * _VALUE))

    def contributions(self, placed: Placed) -> tuple[Floats, Floats]:
        """Each feature's share of the two parts of `evidence`."""
        bayes, linear = self._parts(placed)
        return bayes[0] * bayes[1], linear[0] * linear[1] / (AMOUNT * _VALUE)

    def linear(self, placed: Placed) -> float:
        weights = self._cells.take(placed.slots * 3 + WEIGHT_COLUMN)
        return float(weights.astype(np.float64) @ placed.values) / (AMOUNT * _VALUE)

    def add(self, entry: Entry, placed: Placed, recall: Callable[[int], Placed]) -> None:
        is_spam = entry.class_id == SPAM_ID
        self._count(placed, is_spam, 1)
        if entry.steps.shared:
            self.supports[entry.id] = Support(is_spam, 0, entry.steps.bayes)
            self.support_ids[is_spam].append(entry.id)
        for target, amount in entry.steps.shared:
            if target in self.supports:
                self._step(target, placed if target == entry.id else recall(target), amount)

    def remove(self, entry: Entry, placed: Placed, recall: Callable[[int], Placed]) -> None:
        """Takes back the steps that it caused, and those that later lessons took on it."""
        is_spam = entry.class_id == SPAM_ID
        self._count(placed, is_spam, -1)
        if entry.id in self.supports:
            self._step(entry.id, placed, -self.supports[entry.id].amount)
            del self.supports[entry.id]
            self.support_ids[is_spam].remove(entry.id)
        for target, amount in entry.steps.shared:
            if target in self.supports:
                self._step(target, recall(target), -amount)

    def shift(self, placed: Placed, signed_amount: int) -> None:
        self._cells[placed.slots * 3 + WEIGHT_COLUMN] += placed.values * np.int32(signed_amount)

    def _step(self, target: int, placed: Placed, amount: int) -> None:
        is_spam, held, bayes = self.supports[target]
        self.supports[target] = Support(is_spam, held + amount, bayes)
        self.shift(placed, amount if is_spam else -amount)

    def _count(self, placed: Placed, is_spam: bool, sign: int) -> None:
        np.add.at(self._cells, placed.slots * 3 + is_spam, np.int32(sign))
        self.messages[is_spam] += sign
        self.features[is_spam] += sign * len(placed.slots)

    def _parts(self, placed: Placed) -> tuple[tuple[Floats, Floats], tuple[Floats, Floats]]:
        ham, spam, weights = self.table.take(placed.slots, axis=0).T.astype(np.float64, order="C")
        # Counts are brought to one scale, as the ratio of learned messages is not the prior.
        ham_total, spam_total = self.features[0] + 1000, self.features[1] + 1000
        middle = (ham_total + spam_total) / 2
        ratios = np.log(
            (spam * (middle / spam_total) + _SMOOTHING) / (ham * (middle / ham_total) + _SMOOTHING)
        )
        shares = _BAYES_GROUPS / np.sqrt(placed.sizes + _SIZE_PADDING)
        shares *= _BAYES_WEIGHT / (float(shares @ placed.sizes) + 1e-9)
        return (ratios, shares.repeat(placed.sizes)), (weights, placed.values.astype(np.float64))
