"""Is it spam? Multinomial counts and linear weights, in one table of slots.

Everyone shares one model. A user's private model is that one with their own lessons added.

All state is whole numbers and a sum over the ledger's entries, so taking an entry back is exact.
"""

from abc import ABC, abstractmethod
from bisect import bisect_left, insort
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial
from itertools import groupby
from operator import add

import numpy as np
from numpy.typing import NDArray

from nbfilter.entry import SPAM_ID, Amounts, Entry
from nbfilter.features import Features
from nbfilter.model.arithmetic import Singles
from nbfilter.model.naive_bayes import Counts, Profile
from nbfilter.model.parameters import Parameters
from nbfilter.model.spam.evidence import Evidence, Span, Weighed
from nbfilter.model.spam.odds import Odds, maturity_at, odds_for
from nbfilter.model.spam.tables import WEIGHT_COLUMN, DenseTable, SparseTable
from nbfilter.model.spam.vectors import Vector, Vectoriser, tally

_MOST_RECALLED = 256
# They change only with a lesson, and each user has two.
_MOST_ODDS = 2048
# What Python takes for each, measured with tracemalloc.
_BYTES_A_MEMBER = 40
_BYTES_AN_AMOUNT = 110

Recall = Callable[[int], Vector]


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
        return maturity_at(min(self.messages), self.parameters.spam)

    def odds(self, own_ham: int) -> Odds:
        """For a user who has had that many good messages."""
        return self.shared.odds_for(*self.messages, self.missed, own_ham)

    def weighed(self, messages: Sequence[Features]) -> Weighed:
        """The vectors and evidence of at least one message."""
        return weigh(self.vector.many(messages), [(self, None)] * len(messages))

    def evidence(self, vector: Vector, counted_as: bool | None = None) -> Evidence:
        """Of one message. If it was learned, as spam (True) or not, its own counts are left out."""
        return weigh(vector, [(self, counted_as)]).evidence[0]

    def holders(self, slots: NDArray[np.intp], is_spam: bool | None = None) -> NDArray[np.int32]:
        """How many learned messages hold each slot: all of them, or those of one side."""
        found = self.shared.table.look_up(slots)
        self.add_own(found, slots)
        counts: Singles = found[0] + found[1] if is_spam is None else found[int(is_spam)]
        return counts.astype(np.int32)

    @abstractmethod
    def add_own(self, found: Singles, slots: NDArray[np.intp]) -> None:
        """Add what this model has beside the shared table to what was `found` there."""

    def enter(self, entry_id: int, vector: Vector, is_spam: bool, sign: int, counted: bool = True) -> None:
        _enter(self.members[is_spam], entry_id, sign > 0)
        if counted:
            self._table.count(vector.slots, int(is_spam), sign)
            self.own_messages[is_spam] += sign
            self.own_features[is_spam] += sign * len(vector.slots)

    def enter_all(self, ids: Sequence[int], counted: Sequence[Features], is_spam: bool) -> None:
        """As `enter` for these entries of one side. `counted` are the features of those that count."""
        for entry_id in ids:
            _enter(self.members[is_spam], entry_id, True)
        if counted:
            slots, holders = tally(counted)
            self._table.count(slots, int(is_spam), holders)
            self.own_messages[is_spam] += len(counted)
            self.own_features[is_spam] += sum(map(len, counted))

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


def weigh(vector: Vector, asked: Sequence[tuple[SpamModel, bool | None]]) -> Weighed:
    """`SpamModel.evidence` for each message of a vector, given its model and its `counted_as`.

    The models must share one table. It is quickest with each model's messages together.
    """
    shared, spans, done = asked[0][0].shared, [], 0
    found = shared.table.look_up(vector.slots)
    for (model, counted_as), alike in groupby(asked):
        start, stop = vector.bounds[done], vector.bounds[done := done + len(list(alike))]
        model.add_own(found[:, start:stop], vector.slots[start:stop])
        if counted_as is not None:
            counts = found[int(counted_as), start:stop]
            counts -= counts > 0
        spans.append(Span(start, stop, model.features))
    return Weighed(vector, found, spans, shared.parameters.spam)


class SharedSpam(SpamModel):
    def __init__(self, parameters: Parameters) -> None:
        self.table = DenseTable()
        super().__init__(self.table, parameters)
        self.vector = Vectoriser(parameters)
        self.odds_for = lru_cache(_MOST_ODDS)(partial(odds_for, parameters))
        self._profile: Profile | None = None

    @property
    def shared(self) -> "SharedSpam":
        return self

    def add_own(self, found: Singles, slots: NDArray[np.intp]) -> None:
        pass

    def apply(self, entry: Entry, vector: Vector, added: bool, recall: Recall) -> None:
        self._replay(entry, entry.steps.shared, vector, 1 if added else -1, True, recall)

    def enter(self, entry_id: int, vector: Vector, is_spam: bool, sign: int, counted: bool = True) -> None:
        if self._profile:
            self._profile.update(self.counts(np.unique(vector.slots)).rows, int(is_spam), sign)
        super().enter(entry_id, vector, is_spam, sign, counted)

    def enter_all(self, ids: Sequence[int], counted: Sequence[Features], is_spam: bool) -> None:
        self._profile = None
        super().enter_all(ids, counted, is_spam)

    def counts(self, slots: NDArray[np.intp]) -> Counts:
        """For the textbook models, a row for each of these distinct slots."""
        if not self._profile:
            table = self.table.read()[:WEIGHT_COLUMN]
            self._profile = Profile(int(table.any(axis=0).sum()), list(table))
        rows = self.table.read(slots)[:WEIGHT_COLUMN].T.astype(np.intp, order="C")
        return Counts(rows, np.array(self.messages, dtype=np.float64), self._profile)


class PrivateSpam(SpamModel):
    """A lesson that was shared as well is counted there, and adds only to the linear weights here."""

    def __init__(self, shared: SharedSpam, lessons_shared: list[int]) -> None:
        self.table = SparseTable()
        super().__init__(self.table, shared.parameters)
        self.vector = shared.vector
        self._shared = shared
        self.lessons_shared = lessons_shared

    @property
    def shared(self) -> SharedSpam:
        return self._shared

    def add_own(self, found: Singles, slots: NDArray[np.intp]) -> None:
        self.table.add_to(found, slots)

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
