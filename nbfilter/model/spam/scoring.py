"""Is it spam? Multinomial counts and linear weights, in one table of slots.

Everyone shares one model. A user's private model is that one with their own lessons added.

All state is whole numbers and a sum over the ledger's entries, so taking an entry back is exact.
"""

import math
from abc import ABC, abstractmethod
from bisect import bisect_left, insort
from collections.abc import Callable, Iterable
from functools import lru_cache
from operator import add
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbfilter.entry import SPAM_ID, Amounts, Entry
from nbfilter.model.arithmetic import TINY
from nbfilter.model.naive_bayes import Counts, Profile
from nbfilter.model.parameters import Parameters
from nbfilter.model.spam.tables import USED_COLUMNS, WEIGHT_COLUMN, DenseTable, SparseTable
from nbfilter.model.spam.vectors import VALUE, Singles, Vector, Vectoriser

# What stands for 1 in a lesson's amount. The ledger's steps depend on it.
AMOUNT = 1024
_SCORE = AMOUNT * VALUE * VALUE
_ONE = np.float32(1)
_MOST_RECALLED = 256
# What Python takes for each, measured with tracemalloc.
_BYTES_A_MEMBER = 40
_BYTES_AN_AMOUNT = 110

Recall = Callable[[int], Vector]


class Evidence(NamedTuple):
    """Each part is on the scale of the margin: above zero is spam.

    `lone` is the part of both that comes from features which just one message, a spam, has had. `terms`
    has each feature's share of both.
    """

    counts: float
    linear: float
    lone: float
    terms: Singles


class SpamModel(ABC):
    """What the shared model and a private one have in common. Each pair of fields is (ham, spam)."""

    vector: Vectoriser

    def __init__(self, table: DenseTable | SparseTable, parameters: Parameters) -> None:
        self._table = table
        self.parameters = parameters
        self.own_messages = [0, 0]
        self.own_features = [0, 0]
        # The counted spam that was taught because it had been missed.
        self.own_missed = 0
        # Entries' numbers in order: all of them, and those with an amount in the linear model.
        self.members: tuple[list[int], list[int]] = ([], [])
        self.supports: tuple[list[int], list[int]] = ([], [])
        self.amounts: dict[int, int] = {}

    @property
    @abstractmethod
    def shared(self) -> "SharedSpam": ...

    @property
    def messages(self) -> list[int]:
        return self.own_messages

    @property
    def features(self) -> list[int]:
        return self.own_features

    @property
    def missed(self) -> int:
        return self.own_missed

    def is_ready(self) -> bool:
        return min(self.messages) >= self.parameters.spam.enough

    def maturity(self) -> float:
        """Scores are drawn towards zero while one side is all but unknown."""
        fewest = min(self.messages) + self.parameters.spam.maturity_start
        return fewest / (fewest + self.parameters.spam.maturity_lag)

    def prior(self, own_ham: int) -> float:
        """In log-odds, for a user who has had that many good messages."""
        (ham, spam), rule, enough = self.messages, self.parameters.prior, self.parameters.spam.enough
        if ham < spam:
            ham = min(max(ham, own_ham), spam)
        lean = math.log((spam + enough) / (ham + enough))
        missed = math.pow(self.missed / (spam + rule.missed_padding), rule.missed_power)
        score = rule.even * ham / (ham + rule.known_ham)
        well_taught = rule.well_taught * max(0.0, 1 - rule.well_taught_from / (own_ham + spam + 1))
        score += max(well_taught, rule.missed_spam * missed) * own_ham / (own_ham + rule.known_ham)
        if self.is_ready() and lean > 0:
            scarcity = min(1.0, math.pow(rule.scarce_below / ham, rule.ham_fading)) * min(
                1.0, lean / rule.ham_onset
            )
            score -= rule.scarce_ham * min(lean, rule.ham_most_lean) * scarcity
        elif self.is_ready():
            scarcity = min(-lean, 1.0) * min(1.0, rule.scarce_below / spam)
            fading = min(1.0, math.pow(rule.very_scarce_below / spam, rule.spam_fading))
            excess = rule.very_scarce_spam * max(0.0, -lean - rule.spam_onset) * fading
            # Both make up for spam that was never taught, so they do not add up.
            score = max(score + rule.young * scarcity, rule.scarce_spam * scarcity + excess)
        return self.parameters.spam.slope * score

    def unit(self) -> float:
        """The log-odds for one unit of score."""
        return self.parameters.spam.slope * self.maturity()

    def log_odds(self, evidence: Evidence, own_ham: int) -> tuple[float, float]:
        """With the prior; and how much is to be taken off that because it rests on a single lesson."""
        rule, spam, unit = self.parameters.spam, self.messages[True], self.unit()
        log_odds = self.prior(own_ham) + unit * (evidence.counts + evidence.linear)
        discount = rule.lone_discount * (evidence.lone - rule.lone_allowed) * spam / (spam + rule.lone_onset)
        return log_odds, max(0.0, min(unit * discount, log_odds - rule.lone_floor))

    def evidence(self, vector: Vector, counted_as: bool | None = None) -> Evidence:
        """For a message that was learned, as spam (True) or not, its own counts are left out."""
        counts, linear, is_lone = self._terms(vector, counted_as)
        terms = counts + linear
        lone = float(is_lone.dot(terms)) if counted_as is None else 0.0
        return Evidence(float(counts.sum()), float(linear.sum()), lone, terms)

    def holders(self, slots: NDArray[np.intp], is_spam: bool | None = None) -> NDArray[np.int32]:
        """How many learned messages hold each slot: all of them, or those of one side."""
        rows = self._table.rows(slots)
        return rows[:, 0] + rows[:, 1] if is_spam is None else rows[:, int(is_spam)]

    def enter(self, entry_id: int, vector: Vector, is_spam: bool, sign: int, counted: bool = True) -> None:
        _enter(self.members[is_spam], entry_id, sign > 0)
        if counted:
            self._table.count(vector.slots, int(is_spam), sign)
            self.own_messages[is_spam] += sign
            self.own_features[is_spam] += sign * len(vector.slots)

    def _replay(
        self, entry: Entry, amounts: Amounts, vector: Vector, sign: int, counted: bool, recall: Recall
    ) -> None:
        """Removal takes back the steps that the entry caused, and those that later lessons took on it."""
        if sign < 0 and entry.id in self.amounts:
            self.step(entry.id, vector, -self.amounts[entry.id])
        self.enter(entry.id, vector, entry.class_id == SPAM_ID, sign, counted)
        self.own_missed += sign * (counted and entry.is_missed_spam)
        for target, amount in amounts:
            if self._side_of(target) is not None:
                self.step(target, vector if target == entry.id else recall(target), sign * amount)

    def step(self, target: int, vector: Vector, amount: int) -> None:
        """An amount of AMOUNT moves the target's own score by 1 towards its class."""
        is_spam = bool(self._side_of(target))
        held = self.amounts.pop(target, 0)
        if held + amount:
            self.amounts[target] = held + amount
        if bool(held) != bool(held + amount):
            _enter(self.supports[is_spam], target, not held)
        self._table.shift(vector.slots, vector.values * (amount if is_spam else -amount))

    def _side_of(self, entry_id: int) -> bool | None:
        for is_spam in (False, True):
            members = self.members[is_spam]
            at = bisect_left(members, entry_id)
            if at < len(members) and members[at] == entry_id:
                return is_spam
        return None

    def _terms(self, vector: Vector, counted_as: bool | None) -> tuple[Singles, Singles, NDArray[np.bool_]]:
        """For each feature: its term in the counts, that in the linear model, and whether it is lone."""
        rule = self.parameters.spam
        found = self._table.rows(vector.slots).T[:USED_COLUMNS].astype(np.float32, order="C")
        counts, linear = found[:WEIGHT_COLUMN], found[WEIGHT_COLUMN]
        if counted_as is not None:
            counts[int(counted_as)] -= 1
            np.maximum(counts, 0, out=counts)
        holders = counts[0] + counts[1]
        is_lone = (holders == 1) & (counts[1] == 1)
        each = vector.shares.repeat(vector.sizes)
        known, whole = float(each.dot(np.minimum(holders, _ONE))), float(vector.shares.dot(vector.sizes))
        each *= rule.count_weight / (known**rule.known_power * whole ** (1 - rule.known_power) + TINY)
        ham, spam = (total + rule.scale_padding for total in self.features)
        scale = min(ham, spam) ** (1 - rule.scale_share) * max(ham, spam) ** rule.scale_share
        counts[0] *= scale / ham
        counts[1] *= scale / spam
        # This is log(count / smoothing), but gentler below one, where the smaller side would show nothing.
        below, above = np.sqrt(np.minimum(counts, _ONE)), np.maximum(counts, _ONE)
        ratios = rule.growth * np.log(above[1] / above[0])
        ratios += rule.first_in_spam * below[1] - rule.first_in_ham * below[0]
        ratios *= each
        linear *= vector.values.astype(np.float32) * np.float32(1 / _SCORE)
        return ratios, linear, is_lone


class SharedSpam(SpamModel):
    def __init__(self, parameters: Parameters) -> None:
        self.table = DenseTable()
        super().__init__(self.table, parameters)
        self.vector = Vectoriser(parameters)
        self._profile: Profile | None = None

    @property
    def shared(self) -> "SharedSpam":
        return self

    def apply(self, entry: Entry, vector: Vector, added: bool, recall: Recall) -> None:
        self._replay(entry, entry.steps.shared, vector, 1 if added else -1, True, recall)

    def enter(self, entry_id: int, vector: Vector, is_spam: bool, sign: int, counted: bool = True) -> None:
        if self._profile:
            self._profile.update(self.counts(np.unique(vector.slots)).rows, int(is_spam), sign)
        super().enter(entry_id, vector, is_spam, sign, counted)

    def counts(self, slots: NDArray[np.intp]) -> Counts:
        """For the textbook models, a row for each of these distinct slots."""
        table = self.table.cells[:, :WEIGHT_COLUMN]
        self._profile = self._profile or Profile(int(table.any(axis=1).sum()), list(table.T))
        return Counts(table[slots].astype(np.intp), np.array(self.messages, dtype=np.float64), self._profile)


class PrivateSpam(SpamModel):
    """A lesson that was shared as well is counted there, and adds only to the linear weights here."""

    def __init__(self, shared: SharedSpam, lessons_shared: list[int]) -> None:
        self.table = SparseTable(shared.table)
        super().__init__(self.table, shared.parameters)
        self.vector = shared.vector
        self._shared = shared
        self.lessons_shared = lessons_shared

    @property
    def shared(self) -> SharedSpam:
        return self._shared

    @property
    def others_shared(self) -> int:
        return sum(self._shared.messages) - sum(self.lessons_shared)

    @property
    def missed(self) -> int:
        return self._shared.missed + self.own_missed

    @property
    def messages(self) -> list[int]:
        return list(map(add, self._shared.messages, self.own_messages))

    @property
    def features(self) -> list[int]:
        return list(map(add, self._shared.features, self.own_features))

    def apply(self, entry: Entry, added: bool, recall: Recall) -> None:
        sign = 1 if added else -1
        self._replay(entry, entry.steps.private, self.vector(entry.features), sign, not entry.shared, recall)

    def fill(self, entries: Iterable[Entry], recall: Recall) -> None:
        """Take a user's private lessons, oldest first, into an empty model."""
        # Later lessons step on the same few earlier ones again and again.
        recall = lru_cache(_MOST_RECALLED)(recall)
        for entry in entries:
            self.apply(entry, True, recall)
        self.table.merge()

    @property
    def nbytes(self) -> int:
        members = sum(map(len, self.members))
        return self.table.nbytes + _BYTES_A_MEMBER * members + _BYTES_AN_AMOUNT * len(self.amounts)


def _enter(ordered: list[int], entry_id: int, present: bool) -> None:
    if present:
        insort(ordered, entry_id)
    else:
        at = bisect_left(ordered, entry_id)
        del ordered[at : at + 1]
