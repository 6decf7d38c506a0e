"""Which folder? One user's messages that are not spam, and several opinions drawn from them.

Every opinion comes from one look-up in an index of those messages. A learned mixture adds them up.
"""

from bisect import insort
from collections.abc import Callable, Iterable, Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from nbfilter.entry import HAM_ID, Entry, FolderClass, Steps
from nbfilter.features import HASH_BITS, Features, Group, topical
from nbfilter.model.index import Index, Positions, with_room
from nbfilter.model.mixture import Mixture, Reliability
from nbfilter.model.plain import Counts, Profile, Whole
from nbfilter.model.weighting import Floats, by_group, softmax, sums_by, unit_length


class Opinion(IntEnum):
    COUNTS = 0
    LINEAR = 1
    AVERAGE_LIKENESS = 2
    NEAREST = 3
    NEAREST_IN_TIME = 4
    ACTIVITY = 5
    SENDER = 6
    SIZE = 7
    TWIN = 8


_WEIGHTS = [0.6, 3.0, 1.1, 0.05, 0.33, 0.28, 0.25, -0.4, 0.0]
_REACH = [2.0, 3.0, 1.2, 0.6, 0.6, 0.5, 0.4, 0.8, 8.0]
_RATES = np.array([1.0, 4.0, 2.0, 0.16, 0.12, 0.3, 0.24, 0.36, 50.0])

_WIDTH = int(Group.PAIR)
_GROUPS = by_group(
    word=1, subject=1, header=0.35, mark=0.2, sender=0.4, recipient=0.3, thread=0.3, plugin=0.2
)[:_WIDTH]
_PADDING = by_group(word=1, subject=1, header=1, mark=1)[:_WIDTH] + 1
_TYPICAL_RARITY = 0.3
_SMOOTHING = 0.05
_SAMPLED = 300
_LONG_RUN = 100
# Only this many of each class, the latest, are held, so a huge mailbox costs no more than a large one.
WINDOW = 1500
_RIVALS = 2
_UNIT = 1 << 14
LINEAR_SHARPNESS = 4.0
_DAY = 86400


class Opinions(NamedTuple):
    """`scores` has a row for each Opinion and a column for each class; the rest shows how they came about."""

    scores: Floats
    scales: Floats
    counts: Whole
    count_weights: Floats
    at: Positions
    rows: Positions
    products: Floats


def _scales(rarity: Floats) -> Floats:
    return unit_length(_GROUPS / np.sqrt(rarity + _PADDING), rarity)


class FolderModel:
    """Column 0 is ham, and column c is `classes[c - 1]`."""

    def __init__(self, classes: Sequence[FolderClass]) -> None:
        self.classes: list[FolderClass] = []
        self.columns = {HAM_ID: 0}
        # A user's folder and a shared class of the same name are one class, under the first one's names.
        by_name: dict[str, int] = {}
        for known in classes:
            if known.active:
                self.columns[known.id] = by_name.setdefault(known.name.casefold(), len(self.classes) + 1)
                if self.columns[known.id] > len(self.classes):
                    self.classes.append(known)
        self._ids = [HAM_ID, *(known.id for known in self.classes)]
        self.messages = np.zeros(len(self._ids))
        self.mixture = Mixture(_WEIGHTS, _REACH)
        self.reliability = Reliability()
        self._features = np.zeros(len(self._ids))
        self._index = Index()
        self._profile: Profile | None = None
        self._rows: dict[int, int] = {}
        self._held: list[list[int]] = [[] for _ in self._ids]
        # The messages of each class that are too old to be held.
        self.beyond = [0] * len(self._ids)
        # Each of these has a row for each message.
        self._column = np.zeros(4, dtype=np.intp)
        self._sent_at = np.zeros(4)
        self._scales = np.zeros((4, _WIDTH))
        self._step_columns = np.zeros((4, _RIVALS + 1), dtype=np.intp)
        self._step_amounts = np.zeros((4, _RIVALS + 1))

    @property
    def nbytes(self) -> int:
        return self._index.nbytes + 300 * len(self._column)

    def has_folders(self) -> bool:
        return bool(self.classes) and bool(self.messages[1:].any())

    def is_in_a_run(self, class_id: int) -> bool:
        """Whether many lessons, the latest, have all been of this class."""
        own = self._held[self.columns[class_id]] if class_id in self.columns else []
        return len(own) >= _LONG_RUN and all(
            held is own or not held or held[-1] < own[-_LONG_RUN] for held in self._held
        )

    def apply(self, entry: Entry, added: bool, fetch: Callable[[int], Entry]) -> None:
        column = self.columns.get(entry.class_id)
        if column is None or not self.classes:
            return
        if not added and entry.id not in self._rows:
            self.beyond[column] -= 1
            return
        self._count(entry, column, added)
        if len(self._held[column]) > WINDOW:
            self._count(fetch(self._held[column][0]), column, added=False)
            self.beyond[column] += 1

    def refill(self, older: Callable[[list[int], int, int], Iterable[Entry]]) -> None:
        """Fill the places that removals left. `older` gives some classes' latest entries before a number."""
        for column, held in enumerate(self._held):
            if owed := min(self.beyond[column], WINDOW - len(held)):
                class_ids = [class_id for class_id, at in self.columns.items() if at == column]
                for entry in older(class_ids, held[0] if held else 1 << 62, owed):
                    self._count(entry, column, added=True)
                    self.beyond[column] -= 1

    def _count(self, entry: Entry, column: int, added: bool) -> None:
        features, sign = topical(entry.features), 1 if added else -1
        if self._profile:
            self._profile.update(self.counts(features).rows, column, sign)
        if added:
            self._add(entry, features, column)
            insort(self._held[column], entry.id)
        else:
            self._index.remove(self._rows.pop(entry.id), features)
            self._held[column].remove(entry.id)
        self.messages[column] += sign
        self._features[column] += sign * len(features)
        self.mixture.apply(entry.steps.mixing, sign)
        self.reliability.apply(entry.steps.reliability, sign)

    def opinions(self, features: Features, sent_at: int) -> Opinions:
        features = topical(features)
        groups = (features >> HASH_BITS).astype(np.intp)
        at, rows, holders = self._index.postings(features, _SAMPLED)
        known = self.messages.sum() + 2
        rarity = 1 - np.log(holders + 1) / np.log(known)
        scales = _scales(sums_by(groups, rarity * rarity, _WIDTH))
        weights = rarity * scales.take(groups)
        products = (weights * rarity).take(at) * self._scales.take(rows * _WIDTH + groups.take(at))
        counts = self._by_class(at, rows, len(features))
        count_weights = weights / (weights[holders > 0].sum() + 1e-9)

        scores = np.empty((len(Opinion), len(self._ids)))
        scores[Opinion.COUNTS] = count_weights @ self.log_rates(counts)
        senders = rarity[groups == Group.SENDER] @ counts[groups == Group.SENDER]
        scores[Opinion.SENDER] = np.log(senders / (senders.sum() + 0.3) + 0.03)
        scores[Opinion.SIZE] = np.log(np.maximum(self.messages, 1))
        self._compare(scores, sums_by(rows, products, 1), sent_at)
        return Opinions(scores, scales, counts, count_weights, at, rows, products)

    def log_rates(self, counts: Whole) -> Floats:
        """The multinomial log-likelihoods, above that of a feature which a class has never had."""
        usual = self._features.sum() / np.count_nonzero(self.messages)
        rates: Floats = np.log1p(counts * (usual / _SMOOTHING / (self._features + 0.1 * usual)))
        return rates

    def linear_terms(self, opinions: Opinions, column: int) -> Floats:
        """Each feature's share of one class's linear opinion."""
        amounts = (self._step_amounts * (self._step_columns == column)).sum(axis=1)
        return sums_by(opinions.at, opinions.products * amounts[opinions.rows], len(opinions.counts))

    def probabilities(self, log_odds: Floats) -> Floats:
        return softmax(np.where(self.messages > 0, log_odds, -np.inf))

    def plan(self, opinions: Opinions, class_id: int, foreseen: bool, steps: Steps) -> None:
        """One step of softmax regression, against the likeliest rivals alone, and one of the mixture."""
        column = self.columns.get(class_id)
        if column is None:
            return
        scores = opinions.scores
        steps.scales = tuple((opinions.scales * _UNIT).round().astype(int).tolist())
        chances = self.probabilities(LINEAR_SHARPNESS * scores[Opinion.LINEAR])
        chances[column] = 0
        rivals = [rival for rival in np.argsort(-chances, kind="stable")[:_RIVALS] if chances[rival]]
        amounts = [(class_id, chances.sum()), *((self._ids[rival], -chances[rival]) for rival in rivals)]
        steps.folders = tuple((target, round(amount * _UNIT)) for target, amount in amounts)
        if rivals:
            chances = self.probabilities(self.mixture.weights() @ scores)
            steps.reliability = self.reliability.plan(chances, column, foreseen)
            if self.messages[column]:
                steps.mixing = self.mixture.plan(
                    (_RATES * (scores[:, column] - scores @ chances)).tolist(), foreseen
                )

    def counts(self, features: Features) -> Counts:
        """For the plain models."""
        if self._profile is None:
            every, rows = self._index.everything()
            columns = [every[self._column[rows] == column] for column in range(len(self._ids))]
            per_class = [np.unique(held, return_counts=True)[1] for held in columns]
            self._profile = Profile(len(np.unique(every)), per_class)
        features = topical(features)
        at, rows, _ = self._index.postings(features)
        return Counts(self._by_class(at, rows, len(features)), self.messages, self._profile)

    def _by_class(self, at: Positions, rows: Positions, features: int) -> Whole:
        width = len(self._ids)
        return np.bincount(at * width + self._column.take(rows), minlength=features * width).reshape(
            -1, width
        )

    def _compare(self, scores: Floats, likeness: Floats, sent_at: int) -> None:
        """The opinions that come from the cosine between this message and each learned one."""
        width = len(self._ids)
        rows = np.flatnonzero(likeness)
        likeness, columns = likeness.take(rows), self._column.take(rows)
        steps = self._step_amounts.take(rows, axis=0) * likeness[:, None]
        scores[Opinion.LINEAR] = sums_by(self._step_columns.take(rows, axis=0).ravel(), steps.ravel(), width)
        average = sums_by(columns, likeness, width) / np.maximum(self.messages, 1)
        scores[Opinion.AVERAGE_LIKENESS] = np.log(average + 0.002)
        scores[Opinion.TWIN] = np.tanh(
            sums_by(columns[likeness > 0.8], likeness[likeness > 0.8] * 5 - 4, width)
        )
        near = likeness / likeness.max(initial=1e-9)
        near *= near * near
        # Time is the messages' own, so the order of learning does not matter.
        closeness = 25 * _DAY / (25 * _DAY + np.abs(self._sent_at.take(rows) - sent_at))
        scores[Opinion.NEAREST] = np.log(sums_by(columns, near, width) + 0.03)
        scores[Opinion.NEAREST_IN_TIME] = np.log(sums_by(columns, near * closeness, width) + 0.01)
        scores[Opinion.ACTIVITY] = np.log(sums_by(columns, closeness * closeness, width) + 0.05)
        if not sent_at:
            scores[Opinion.ACTIVITY] = 0

    def _add(self, entry: Entry, features: Features, column: int) -> None:
        row = self._rows[entry.id] = self._index.add(features, entry.identity)
        self._column, self._sent_at = with_room(self._column, row + 1), with_room(self._sent_at, row + 1)
        self._scales = with_room(self._scales, row + 1)
        self._step_columns = with_room(self._step_columns, row + 1)
        self._step_amounts = with_room(self._step_amounts, row + 1)
        self._column[row], self._sent_at[row] = column, entry.sent_at
        if entry.steps.scales:
            self._scales[row] = np.divide(entry.steps.scales, _UNIT)
        else:
            # It was learned without a look-up in the index, which tells rare from common.
            self._scales[row] = _scales(
                sums_by(features >> HASH_BITS, np.full(len(features), _TYPICAL_RARITY), _WIDTH)
            )
        for at, (class_id, amount) in enumerate(entry.steps.folders):
            if class_id in self.columns:
                self._step_columns[row, at], self._step_amounts[row, at] = (
                    self.columns[class_id],
                    amount / _UNIT,
                )
