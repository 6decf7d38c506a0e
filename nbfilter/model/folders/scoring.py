"""One user's folder model: their messages that are not spam, and a learned mixture of signals about them.

It is not thread-safe, and must be given every lesson of its classes in order.
"""

from bisect import insort
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from nbfilter.entry import HAM_ID, Amounts, Entry, FolderClass, Steps
from nbfilter.features import Features
from nbfilter.model.arithmetic import Floats, softmax
from nbfilter.model.calibration import Mixture, Reliability, Weight
from nbfilter.model.folders.habits import Habits
from nbfilter.model.folders.held import RIVALS, UNIT, HeldMail
from nbfilter.model.folders.lookup import Census, Lookup, Neighbours
from nbfilter.model.folders.signals import Signal, Tabulator, linear
from nbfilter.model.naive_bayes import Counts, Profile
from nbfilter.model.parameters import Parameters

_AFTER_EVERY_ENTRY = 1 << 62
# Past either of these, a look-up takes more than about a millisecond.
_QUICK_MESSAGES = 5000
_QUICK_CLASSES = 100
# What Python takes for a class, measured with tracemalloc.
_BYTES_A_CLASS = 800

# Gives the entries of some numbers.
Fetch = Callable[[list[int]], Iterable[Entry]]


class Scores(NamedTuple):
    """`table` has a row for each signal and a column for each class."""

    table: Floats
    found: Lookup

    def probabilities(self, log_odds: Floats) -> Floats:
        """Empty and dormant classes get none."""
        return softmax(log_odds + self.found.census.barred)


class FolderModel:
    """Column 0 is ham, and column c is `classes[c - 1]`. Unless it `sorts`, it learns but is not asked."""

    def __init__(
        self,
        classes: Sequence[FolderClass],
        parameters: Parameters,
        signals: Sequence[Signal],
        sorts: bool = True,
    ) -> None:
        self.sorts = sorts
        self.classes, self.columns = _arranged(classes)
        self._ids = [HAM_ID, *(known.id for known in self.classes)]
        self._parameters = parameters.folders
        self.signals = signals
        self._tabulate = Tabulator(signals)
        weights = [Weight(each.place, each.weight, each.reach, each.rate) for each in signals]
        self.mixture = Mixture(weights, parameters.calibration)
        self.reliability = Reliability(parameters.calibration)
        self._held = HeldMail(self.columns, parameters.folders)
        self._census: Census | None = None
        self.habits = Habits(self.columns, parameters.filing)
        self._profile: Profile | None = None
        # How many of the held lessons trained the linear signal alone.
        self._in_passing = 0
        # For each class: the numbers of the entries that are held, and how many are too old for that.
        self._entries: list[list[int]] = [[] for _ in self._ids]
        self.too_old = [0] * len(self._ids)

    @property
    def nbytes(self) -> int:
        return self._held.nbytes + self.habits.nbytes + _BYTES_A_CLASS * len(self.classes)

    @property
    def messages(self) -> Floats:
        """How many are held in each column."""
        return self._held.messages

    @property
    def is_quick(self) -> bool:
        return len(self._held.rows) < _QUICK_MESSAGES and len(self.classes) < _QUICK_CLASSES

    def has_folders(self) -> bool:
        return bool(self.classes) and len(self._held.rows) > len(self._entries[0])

    def passes_over(self, class_id: int, identity: bytes) -> bool:
        """Whether a lesson among many goes unscored, as a sample of them is enough for the calibration."""
        rule = self._parameters
        return (
            class_id in self.columns
            and identity[-1] % rule.thinning > 0
            and (len(self._held.rows) >= rule.all_scored or self._is_in_a_run(class_id))
        )

    def apply(self, entry: Entry, added: bool, fetch: Callable[[int], Entry]) -> bool:
        """False means that the lesson to make room could not be read, and the model must be thrown away."""
        if not entry.steps.follows:
            # A look-up lags only within a round, so a rebuild finds just what the lesson found.
            self._census = None
        column = self.columns.get(entry.class_id)
        if column is None or not self.classes:
            return True
        if not added and entry.id not in self._held.rows:
            self.too_old[column] -= 1
            return True
        if added:
            self._add(entry)
        else:
            self._remove(entry)
        if len(self._entries[column]) > self._parameters.window:
            oldest = fetch(self._entries[column][0])
            if not oldest.identity:
                return False
            self._remove(oldest)
            self.too_old[column] += 1
        return True

    def fill(self, labels: Iterable[tuple[int, int]], fetch: Fetch) -> None:
        """Take in the latest of each class, given every (entry, class) of some columns that are empty."""
        by_column: list[list[int]] = [[] for _ in self._ids]
        for entry_id, class_id in labels:
            if class_id in self.columns:
                by_column[self.columns[class_id]].append(entry_id)
        window, wanted = self._parameters.window, []
        for column, ids in enumerate(by_column):
            self.too_old[column] += max(0, len(ids) - window)
            wanted += sorted(ids)[-window:]
        # With some to spare, or the very next lesson would double the arrays.
        self._held.reserve(len(wanted) + len(wanted) // 8)
        for entry in fetch(sorted(wanted)):
            self._add(entry)
        self._held.take_in()
        self._held.index.sort()

    def reclass(
        self,
        classes: Sequence[FolderClass],
        labels: Callable[[list[int]], Iterable[tuple[int, int]]],
        fetch: Fetch,
    ) -> bool:
        """Become the model of these classes, reading only the lessons of those that come or go.

        `labels` gives every (entry, class) of some classes. False means that a lesson could not be read,
        and the model must be thrown away.
        """
        known, columns = _arranged(classes)
        before, after = _members(self.classes, self.columns), _members(known, columns)
        if before != after:
            leaving = [self._entries[column] for ids, column in before.items() if ids not in after]
            for entry in fetch([entry_id for held in leaving for entry_id in held]):
                self._remove(entry)
            if any(leaving):
                return False
            sources = [before.get(ids) for ids in after] or [None]
            self._entries = [[] if old is None else self._entries[old] for old in sources]
            self.too_old = [0 if old is None else self.too_old[old] for old in sources]
            self._held.rearrange(sources, columns)
            self.habits.rearrange(sources, columns)
            self.columns, self._profile, self._census = columns, None, None
        self.classes, self._ids = known, [HAM_ID, *(each.id for each in known)]
        if arriving := [class_id for ids in after if ids not in before for class_id in ids]:
            self.fill(labels(arriving), fetch)
        return True

    def refill(self, older: Callable[[list[int], int, int], Iterable[Entry]]) -> None:
        """Fill the places that removals left. `older` gives some classes' latest entries before a number."""
        for column, held in enumerate(self._entries):
            if owed := min(self.too_old[column], self._parameters.window - len(held)):
                class_ids = [class_id for class_id, at in self.columns.items() if at == column]
                for entry in older(class_ids, held[0] if held else _AFTER_EVERY_ENTRY, owed):
                    self._add(entry)
                    self.too_old[column] -= 1

    def scores(self, features: Features, sent_at: int, taught: int | None = None) -> Scores:
        """The class that the message is being `taught` as takes part even if it is dormant."""
        found = Lookup(self._census_for(taught), features, sent_at)
        return Scores(self._tabulate(found), found)

    def caution(self, column: int) -> float:
        return self.habits.caution(column, self._entries[column])

    def mixed(self, scores: Scores) -> Floats:
        return scores.probabilities(np.dot(self.mixture.weights(), scores.table))

    def plan(self, scores: Scores, class_id: int, was_right: bool, steps: Steps) -> None:
        """One step of softmax regression, against the likeliest rivals alone, and one of the calibration."""
        column = self.columns.get(class_id)
        if column is None:
            return
        scales = [round(scale * UNIT) for scale in scores.found.scales.tolist()]
        while scales and not scales[-1]:
            scales.pop()
        steps.scales = tuple(scales)
        steps.folders = self._linear_step(scores.found, class_id)
        if len(steps.folders) > 1:
            chances = self.mixed(scores)
            steps.reliability = self.reliability.plan(chances, column, was_right)
            if self.messages[column]:
                gradient = scores.table[:, column] - scores.table @ chances
                steps.mixing = self.mixture.plan(gradient.tolist(), was_right, self._in_passing)

    def plan_in_passing(self, features: Features, class_id: int, steps: Steps) -> bool:
        """For a lesson that it `passes_over`: the step of softmax regression alone, from a quick look-up.

        Gives whether the message would have been left in INBOX though it belongs in a folder.
        """
        if not self.has_folders() or self._is_in_a_run(class_id):
            return False
        rule = self._parameters
        census = self._census_for(class_id, rule.passing_lag if steps.follows else 0)
        found = Neighbours(census, features, rule.passing_sample)
        steps.folders = self._linear_step(found, class_id)
        return class_id != HAM_ID and steps.folders[0][1] > UNIT * rule.missed_from

    def counts(self, features: Features) -> Counts:
        """For the textbook models: every posting of these features, which must all be of indexed groups."""
        held = self._held
        held.take_in()
        if self._profile is None:
            every, rows = held.index.everything()
            columns = [every[held.column[rows] == column] for column in range(len(self._ids))]
            per_class = [np.unique(column, return_counts=True)[1] for column in columns]
            self._profile = Profile(len(np.unique(every)), per_class)
        at, rows, _ = held.index.postings(features)
        return Counts(held.counts(at, rows, len(features)), self.messages, self._profile)

    def _census_for(self, taught: int | None, lag: int = 0) -> Census:
        """The latest few lessons, up to `lag`, may be missing from it and from the index."""
        census = self._census
        if census is None or len(self._held.rows) > census.size + lag:
            census = self._census = Census(self._held, self.habits.dormant())
        if census.has_dormant and taught in self.columns and census.dormant[self.columns[taught]]:
            dormant = census.dormant.copy()
            dormant[self.columns[taught]] = False
            return Census(self._held, dormant)
        return census

    def _is_in_a_run(self, class_id: int) -> bool:
        """Whether the latest lessons have all been of this class."""
        own, run = self._entries[self.columns[class_id]], self._parameters.long_run
        return len(own) >= run and all(
            held is own or not held or held[-1] < own[-run] for held in self._entries
        )

    def _linear_step(self, found: Neighbours, class_id: int) -> Amounts:
        chances = softmax(self._parameters.sharpness * linear(found) + found.census.barred)
        chances[self.columns[class_id]] = 0
        likeliest, each = (-chances).argsort(kind="stable")[:RIVALS].tolist(), chances.tolist()
        against = [(self._ids[rival], round(-each[rival] * UNIT)) for rival in likeliest if each[rival]]
        return ((class_id, round(sum(each) * UNIT)), *against)

    def _add(self, entry: Entry) -> None:
        column = self.columns[entry.class_id]
        self._count(entry, added=True)
        insort(self._entries[column], entry.id)
        self._held.add(entry, column)

    def _remove(self, entry: Entry) -> None:
        self._count(entry, added=False)
        self._census = None
        self._entries[self.columns[entry.class_id]].remove(entry.id)
        self._held.remove(entry.id, self._indexed(entry))

    def _count(self, entry: Entry, added: bool) -> None:
        sign = 1 if added else -1
        if self._profile:
            self._profile.update(self.counts(self._indexed(entry)).rows, self.columns[entry.class_id], sign)
        self._in_passing += sign * bool(entry.steps.folders and not entry.steps.scales)
        self.habits.apply(entry, added)
        self.mixture.apply(entry.steps.mixing, sign)
        self.reliability.apply(entry.steps.reliability, sign)

    def _indexed(self, entry: Entry) -> Features:
        return entry.features.take(self._held.indexed(entry.features))


def _arranged(classes: Sequence[FolderClass]) -> tuple[list[FolderClass], dict[int, int]]:
    """A user's folder and a shared class of the same name are one class, under the first one's names."""
    arranged: list[FolderClass] = []
    columns = {HAM_ID: 0}
    by_name: dict[str, int] = {}
    for known in classes:
        if known.active:
            columns[known.id] = by_name.setdefault(known.name.casefold(), len(arranged) + 1)
            if columns[known.id] > len(arranged):
                arranged.append(known)
    return arranged, columns


def _members(classes: Sequence[FolderClass], columns: dict[int, int]) -> dict[frozenset[int], int]:
    """Each column by the classes whose mail it holds, in order. With no folder, not even ham is held."""
    members: list[set[int]] = [set() for _ in range(len(classes) + 1)]
    for class_id, column in columns.items():
        members[column].add(class_id)
    return {frozenset(ids): column for column, ids in enumerate(members)} if classes else {}
