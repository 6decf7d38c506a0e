"""The signals that say which folder a message belongs in. Each is one row of `SIGNALS`.

Scoring, training and `explain` all follow from the rows. A signal must give a finite score for every class.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from nbfilter.features import Group
from nbfilter.model.arithmetic import Floats, sums_by
from nbfilter.model.folders.lookup import Lookup, Neighbours

# A sender's record counts as having this much more mail, so that one message does not settle it.
_SENDER_PADDING = 0.3
# From this likeness up to 1, a message is more and more the same one.
_TWIN_ABOVE = 0.8
_SENDERS = np.array([Group.SENDER, Group.SENDER + 1])


class Signal(NamedTuple):
    """`measure` gives a score for each class. With a `floor`, the log of the two together is taken.

    `place` is where the ledger keeps the steps of its weight, so a removed signal's goes in `RETIRED_PLACES`.
    The weight starts at `weight`, moves at `rate` and stays within `reach` of its start.

    `explain` calls it by its `description`, or counts it as the prior if it has none. With `terms`, which
    gives each feature's share of one class's lead over another, it names the features instead.
    """

    name: str
    place: int
    description: str
    measure: Callable[[Lookup], Floats]
    weight: float
    reach: float
    rate: float
    floor: float | None = None
    terms: Callable[[Lookup, int, int], Floats] | None = None


class Tabulator:
    """Gives a table of scores, with a row for each signal and a column for each class."""

    def __init__(self, signals: Sequence[Signal]) -> None:
        self._measures = [signal.measure for signal in signals]
        self._floors = np.array([[signal.floor or 0.0] for signal in signals])
        self._is_logged = np.array([[signal.floor is not None] for signal in signals])

    def __call__(self, found: Lookup) -> Floats:
        table: Floats = np.array([measure(found) for measure in self._measures]) + self._floors
        np.log(table, out=table, where=self._is_logged)
        return table


def _counts(found: Lookup) -> Floats:
    scores: Floats = found.count_weights.dot(found.log_rates)
    return scores


def _count_terms(found: Lookup, ours: int, theirs: int) -> Floats:
    return found.count_weights * (found.log_rates[:, ours] - found.log_rates[:, theirs])


def linear(found: Neighbours) -> Floats:
    amounts = found.held.step_amounts
    steps = amounts.take(found.similar, axis=0).ravel() * found.likeness.repeat(amounts.shape[1])
    columns = found.held.step_columns.take(found.similar, axis=0).ravel()
    return sums_by(columns, steps, found.width)[: found.width]


def _linear_terms(found: Lookup, ours: int, theirs: int) -> Floats:
    signs = np.zeros(found.width + 1)
    signs[ours], signs[theirs] = 1, -1
    amounts = np.einsum("ij,ij->i", found.held.step_amounts, signs.take(found.held.step_columns))
    return sums_by(found.at, found.products * amounts.take(found.rows), len(found.features))


def _likeness(found: Lookup) -> Floats:
    return found.by_class(found.likeness) / found.census.sizes


def _nearest_in_time(found: Lookup) -> Floats:
    near = found.likeness / found.nearest
    return found.by_class(near * near * near * found.closeness)


def _activity(found: Lookup) -> Floats:
    return found.by_class(found.closeness * found.closeness) if found.sent_at else np.ones(found.width)


def _sender(found: Lookup) -> Floats:
    senders = slice(*found.groups.searchsorted(_SENDERS).tolist())
    record: Floats = found.rarity[senders].dot(found.counts[senders])
    return record / float(sum(record.tolist()) + _SENDER_PADDING)


def _size(found: Lookup) -> Floats:
    return found.census.sizes


def _twin(found: Lookup) -> Floats:
    if found.nearest <= _TWIN_ABOVE:
        return np.zeros(found.width)
    return np.tanh(found.by_class(np.maximum(found.likeness - _TWIN_ABOVE, 0)) / (1 - _TWIN_ABOVE))


# Softmax regression on its own, from the steps that each lesson took.
LINEAR = Signal("linear", 1, "learned weights", linear, 3.0, 3.0, 4.0, terms=_linear_terms)

# Old ledgers still hold steps at these places, which a new signal would take for its own.
RETIRED_PLACES = (3,)

SIGNALS = (
    Signal("counts", 0, "multinomial counts", _counts, 0.6, 2.0, 1.0, terms=_count_terms),
    LINEAR,
    Signal("likeness", 2, "likeness to the folder's mail", _likeness, 1.1, 1.2, 2.0, floor=0.002),
    Signal("recent", 4, "similar messages of about that date", _nearest_in_time, 0.33, 0.6, 0.12, floor=0.01),
    Signal("activity", 5, "the folder's use around that date", _activity, 0.28, 0.5, 0.3, floor=0.05),
    Signal("sender", 6, "where this sender's mail goes", _sender, 0.25, 0.4, 0.24, floor=0.03),
    Signal("size", 7, "", _size, -0.4, 0.8, 0.36, floor=0.0),
    Signal("twin", 8, "a nearly identical message", _twin, 0.0, 8.0, 50.0),
)
