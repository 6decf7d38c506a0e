"""Messages' features as the spam model takes them. Any sorted features will do."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbfilter.features import GROUPS, Features, distinct, group_edges
from nbfilter.model.arithmetic import TINY, Floats, Whole
from nbfilter.model.parameters import Parameters, by_group
from nbfilter.model.spam.tables import SLOTS

# What stands for 1 in a vector's values. Saved weights depend on it.
VALUE = 4096
# What stands for 1 in a lesson's amount. The ledger's steps depend on it.
AMOUNT = 1024
_SCORE = AMOUNT * VALUE * VALUE
MOST_TALLIED = (1 << 32) // SLOTS


class Vector(NamedTuple):
    """One message, or several end to end. `slots` has each feature's row in the table.

    For each group of each message: where its features start, their number, and what each of them is worth.
    That is `units` to a lesson, `scales[0]` to the linear score and `scales[1]` to the counts.
    The last of `starts` is where they all end.

    For each message: where its features start and stop, its `group_edges`, and its worth to the counts.
    """

    slots: Whole
    starts: Whole
    sizes: Whole
    units: NDArray[np.int32]
    scales: Floats
    bounds: list[int]
    edges: list[list[int]]
    wholes: list[float]

    @property
    def values(self) -> NDArray[np.int32]:
        """Each feature's value in the linear model."""
        return self.units.repeat(self.sizes)

    def of(self, number: int) -> "Vector":
        """One of the messages. It does not keep the others' slots alive."""
        if len(self.wholes) == 1:
            return self
        start, stop = self.bounds[number : number + 2]
        groups = slice(GROUPS * number, GROUPS * (number + 1))
        return Vector(
            self.slots[start:stop].copy(),
            self.starts[groups.start : groups.stop + 1] - start,
            self.sizes[groups],
            self.units[groups],
            self.scales[:, groups],
            [0, stop - start],
            self.edges[number : number + 1],
            self.wholes[number : number + 1],
        )


class Vectoriser:
    def __init__(self, parameters: Parameters) -> None:
        stored, scoring = parameters.stored, parameters.spam
        self._weights = np.array([[by_group(stored.linear_groups)], [by_group(scoring.count_groups)]])
        self._powers = np.array([[[stored.linear_power]], [[scoring.count_power]]])
        self._padding = stored.size_padding

    def __call__(self, features: Features) -> Vector:
        return self.many([features])

    def many(self, messages: Sequence[Features]) -> Vector:
        """Of at least one message."""
        edges = np.array([group_edges(features) for features in messages])
        sizes = edges[:, 1:] - edges[:, :-1]
        numbers = sizes.astype(np.float64)
        scales = self._weights * (numbers + self._padding) ** self._powers
        scales *= np.sign(numbers)
        linear = scales[0]
        # Each message has a length of 1 in the linear model.
        linear /= np.sqrt(np.vecdot(linear * linear, numbers) + TINY)[:, None]
        units = (linear * VALUE + 0.5).astype(np.int32)
        np.divide(units, _SCORE, out=linear)
        slots = np.concatenate(messages, dtype=np.intp)
        slots &= SLOTS - 1
        sizes, starts = sizes.ravel(), np.zeros(sizes.size + 1, np.intp)
        np.add.accumulate(sizes, out=starts[1:])
        return Vector(
            slots,
            starts,
            sizes,
            units.ravel(),
            scales.reshape(2, -1),
            list(accumulate(map(len, messages), initial=0)),
            edges.tolist(),
            np.vecdot(scales[1], numbers).tolist(),
        )


def slots_of(features: Features) -> Whole:
    slots = features.astype(np.intp)
    slots &= SLOTS - 1
    return slots


def tally(messages: Sequence[Features]) -> tuple[Whole, NDArray[np.int32]]:
    """The slots that these messages hold, in order, and how many hold each. There may be `MOST_TALLIED`."""
    keys = np.concatenate(messages)
    # This pushes out all but the slot, and makes room for the message's number.
    keys *= MOST_TALLIED
    keys |= np.arange(len(messages), dtype=np.uint32).repeat([len(each) for each in messages])
    slots = distinct(keys) // MOST_TALLIED
    is_first = np.ones(len(slots) + 1, np.bool_)
    np.not_equal(slots[1:], slots[:-1], out=is_first[1:-1])
    starts = is_first.nonzero()[0]
    return slots.take(starts[:-1]).astype(np.intp), np.diff(starts).astype(np.int32)
