"""Is it spam? Multinomial counts and a linear correction, in one table of slots.

Everyone shares one model. A user's private model is that one with their own lessons added.

All state is whole numbers and a sum over the ledger's entries, so taking an entry back is exact.
"""

import math
from bisect import bisect_left, insort
from collections.abc import Callable
from operator import add
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbfilter.entry import SPAM_ID, Entry, Moves
from nbfilter.features import Features, group_edges
from nbfilter.model.mixture import Mixture
from nbfilter.model.plain import Counts, Profile
from nbfilter.model.tables import SLOTS, USED_COLUMNS, WEIGHT_COLUMN, DenseTable, SparseTable
from nbfilter.model.weighting import Floats, by_group, unit_length

# With fewer messages than this of spam, or of the rest, nothing is called spam.
ENOUGH = 5

# Saved counts and stored steps depend on every figure from here to the next comment.
AMOUNT = 1024
_VALUE = 4096
_SCORE = AMOUNT * _VALUE * _VALUE
_SIZE_PADDING = 12.0
_LINEAR_POWER = -0.2
_LINEAR_GROUPS = by_group(
    word=1, subject=2, header=0.6, mark=0.65, sender=0.1, plugin=2, pair=0.85, header_pair=2, gram=1.25
)

# These apply only when a message is scored.
_BAYES_GROUPS = by_group(
    word=1, subject=0.1, header=1.15, mark=0.2, sender=0.2, plugin=0.3, pair=0.5, header_pair=1.4, gram=0.6
)
_BAYES_POWER = -0.7
_BAYES_WEIGHT = 0.34
_FIRST_SIGHTING = -math.log(0.005)
_SLOPE = 7.0

_GROUPS = np.array([_LINEAR_GROUPS, _BAYES_GROUPS])
_POWERS = np.array([[_LINEAR_POWER], [_BAYES_POWER]])
_ONE = np.float32(1)
Singles = NDArray[np.float32]


class Placed(NamedTuple):
    """A message's features as rows of the table, their values in the linear model, and groups' shares."""

    slots: NDArray[np.intp]
    sizes: NDArray[np.intp]
    values: NDArray[np.int32]
    shares: Singles


class Evidence(NamedTuple):
    """Each part is on the scale of the margin: above zero is spam."""

    bayes: float
    linear: float


def place(features: Features) -> Placed:
    edges = group_edges(features)
    sizes = edges[1:] - edges[:-1]
    linear, bayes = _GROUPS * (sizes + _SIZE_PADDING) ** _POWERS
    values = (unit_length(linear, sizes) * _VALUE + 0.5).astype(np.int32)
    slots = features.astype(np.intp)
    slots &= SLOTS - 1
    return Placed(slots, sizes, values.repeat(sizes), bayes.astype(np.float32))


Recall = Callable[[int], Placed]


class SpamModel:
    """What the shared model and a private one have in common. Each pair of fields is (ham, spam)."""

    def __init__(self, table: DenseTable | SparseTable, calibration: Mixture) -> None:
        self._table = table
        self.calibration = calibration
        self.own_messages = [0, 0]
        self.own_features = [0, 0]
        # Entries' numbers in order: all of them, and those with an amount in the correction.
        self.members: tuple[list[int], list[int]] = ([], [])
        self.supports: tuple[list[int], list[int]] = ([], [])
        self.amounts: dict[int, int] = {}

    @property
    def messages(self) -> list[int]:
        return self.own_messages

    @property
    def features(self) -> list[int]:
        return self.own_features

    def is_ready(self) -> bool:
        return min(self.messages) >= ENOUGH

    def maturity(self) -> float:
        """Scores are drawn towards zero while one side is all but unknown."""
        fewest = min(self.messages) + 0.3
        return fewest / (fewest + 0.35)

    def balance(self) -> float:
        """A score to add in favour of a side that is far less known, and so looks less like itself."""
        ham, spam = self.messages
        lean = math.log((spam + ENOUGH) / (ham + ENOUGH))
        if not self.is_ready():
            return 0.0
        scarcity = 0.3 * min(abs(lean), 1.0) * min(1.0, 25 / min(ham, spam))
        if lean > 0:
            return -scarcity - 0.09 * max(0.0, lean - 2.5)
        # Spam varies more than ham, so a few examples of it cover less.
        return scarcity + 0.32 * max(0.0, -lean - 2) * min(1.0, (20 / spam) ** 0.25)

    def units(self, with_counts: bool) -> tuple[float, float, float]:
        """In log-odds: the prior, one unit of the counts' score, and one of the correction's."""
        slope = self.calibration.weights()[0]
        unit = slope * self.maturity()
        return slope * self.balance(), unit * with_counts, unit

    def log_odds(self, evidence: Evidence, with_counts: bool) -> float:
        prior, bayes, linear = self.units(with_counts)
        return prior + bayes * evidence.bayes + linear * evidence.linear

    def evidence(self, placed: Placed, counted_as: bool | None = None) -> Evidence:
        """For a message that was learned, as spam (True) or not, its own counts are left out."""
        ratios, shares, weights = self._parts(placed, counted_as)
        return Evidence(
            float(ratios.dot(shares)), float(weights.dot(placed.values.astype(np.float32))) / _SCORE
        )

    def contributions(self, placed: Placed) -> tuple[Floats, Floats]:
        """Each feature's share of the two parts of `evidence`."""
        ratios, shares, weights = self._parts(placed, None)
        return (ratios * shares).astype(np.float64), weights.astype(np.float64) * placed.values / _SCORE

    def holders(self, slots: NDArray[np.intp]) -> NDArray[np.int32]:
        """How many learned messages hold each slot."""
        rows = self._table.rows(slots)
        return rows[:, 0] + rows[:, 1]

    def enter(self, entry_id: int, placed: Placed, is_spam: bool, sign: int, counted: bool = True) -> None:
        _enter(self.members[is_spam], entry_id, sign > 0)
        if counted:
            self._table.count(placed.slots, int(is_spam), sign)
            self.own_messages[is_spam] += sign
            self.own_features[is_spam] += sign * len(placed.slots)

    def _replay(
        self, entry: Entry, moves: Moves, placed: Placed, sign: int, counted: bool, recall: Recall
    ) -> None:
        """Removal takes back the steps that the entry caused, and those that later lessons took on it."""
        if sign < 0 and entry.id in self.amounts:
            self.step(entry.id, placed, -self.amounts[entry.id])
        self.enter(entry.id, placed, entry.class_id == SPAM_ID, sign, counted)
        for target, amount in moves:
            if self._side_of(target) is not None:
                self.step(target, placed if target == entry.id else recall(target), sign * amount)

    def step(self, target: int, placed: Placed, amount: int) -> None:
        """An amount of AMOUNT moves the target's own score by 1 towards its class."""
        is_spam = bool(self._side_of(target))
        held = self.amounts.pop(target, 0)
        if held + amount:
            self.amounts[target] = held + amount
        if bool(held) != bool(held + amount):
            _enter(self.supports[is_spam], target, not held)
        self._table.shift(placed.slots, placed.values * (amount if is_spam else -amount))

    def _side_of(self, entry_id: int) -> bool | None:
        for is_spam in (False, True):
            members = self.members[is_spam]
            at = bisect_left(members, entry_id)
            if at < len(members) and members[at] == entry_id:
                return is_spam
        return None

    def _parts(self, placed: Placed, counted_as: bool | None) -> tuple[Singles, Singles, Singles]:
        found = self._table.rows(placed.slots).T[:USED_COLUMNS].astype(np.float32, order="C")
        counts = found[:WEIGHT_COLUMN]
        if counted_as is not None:
            counts[int(counted_as)] -= 1
        each = placed.shares.repeat(placed.sizes)
        # Unseen features, which are most of them in a young model, dilute the rest only in part.
        known = float(each.dot(np.minimum(counts[0] + counts[1], _ONE)))
        each *= _BAYES_WEIGHT / (math.sqrt(float(placed.shares.dot(placed.sizes)) * known) + 1e-9)
        # Counts are brought to nearly the smaller side's scale: the ratio of what was learned is no prior.
        ham, spam = self.features[0] + 1000, self.features[1] + 1000
        scale = min(ham, spam) ** 0.75 * max(ham, spam) ** 0.25
        counts[0] *= scale / ham
        counts[1] *= scale / spam
        # This is log(count / smoothing), but gentler below one, where the smaller side would show nothing.
        below, above = np.sqrt(np.minimum(counts, _ONE)), np.maximum(counts, _ONE)
        ratios = np.log(above[1] / above[0]) + _FIRST_SIGHTING * (below[1] - below[0])
        return ratios, each, found[WEIGHT_COLUMN]


class SharedSpam(SpamModel):
    def __init__(self) -> None:
        self.table = DenseTable()
        super().__init__(self.table, Mixture([_SLOPE], reach=[2.0]))
        self._profile: Profile | None = None

    def apply(self, entry: Entry, placed: Placed, added: bool, recall: Recall) -> None:
        sign = 1 if added else -1
        self._replay(entry, entry.steps.shared, placed, sign, True, recall)
        self.calibration.apply(entry.steps.calibration, sign)

    def enter(self, entry_id: int, placed: Placed, is_spam: bool, sign: int, counted: bool = True) -> None:
        if self._profile:
            self._profile.update(self.counts(np.unique(placed.slots)).rows, int(is_spam), sign)
        super().enter(entry_id, placed, is_spam, sign, counted)

    def counts(self, slots: NDArray[np.intp]) -> Counts:
        """For the plain models, a row for each of these distinct slots."""
        table = self.table.cells[:, :WEIGHT_COLUMN]
        self._profile = self._profile or Profile(int(table.any(axis=1).sum()), list(table.T))
        return Counts(table[slots].astype(np.intp), np.array(self.messages, dtype=np.float64), self._profile)


class PrivateSpam(SpamModel):
    """A lesson that was shared as well is counted there, and adds only to the correction here."""

    def __init__(self, shared: SharedSpam, lessons_shared: int) -> None:
        self.table = SparseTable(shared.table)
        super().__init__(self.table, shared.calibration)
        self._shared = shared
        self.lessons_shared = lessons_shared

    @property
    def doubts_shared(self) -> int:
        return sum(map(len, self.members)) - sum(self.own_messages)

    @property
    def messages(self) -> list[int]:
        return list(map(add, self._shared.messages, self.own_messages))

    @property
    def features(self) -> list[int]:
        return list(map(add, self._shared.features, self.own_features))

    def apply(self, entry: Entry, added: bool, recall: Recall) -> None:
        sign = 1 if added else -1
        self._replay(entry, entry.steps.private, place(entry.features), sign, not entry.shared, recall)


def _enter(ordered: list[int], entry_id: int, present: bool) -> None:
    if present:
        insort(ordered, entry_id)
    else:
        at = bisect_left(ordered, entry_id)
        del ordered[at : at + 1]
