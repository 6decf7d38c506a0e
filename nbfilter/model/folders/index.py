"""An inverted index: which of a user's messages hold each feature. It is the sparse form of their counts.

Answers depend only on the messages that it holds, never on the order in which they came and went.
"""

from collections.abc import Sequence
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbfilter.features import Features
from nbfilter.model.arithmetic import Whole, with_room

Keys = NDArray[np.int64]

# A key is feature | lot | row. The lot is a pseudo-random number by which long lists are sampled.
_ROW_BITS = 24
_LOT_BITS = 14
_LOTS = 1 << _LOT_BITS
_MIX = np.uint32(0x9E3779B1)
_FEATURE_SHIFT = _ROW_BITS + _LOT_BITS
_ROW_MASK = (1 << _ROW_BITS) - 1
# Runs are merged while they are this small, or not this many times larger than the next.
_SMALL_RUN = 16_000
_RUN_RATIO = 8
# A run this long is left as it is: merging it would hold up scoring for tens of milliseconds.
_LONG_RUN = 2_000_000
# Among many users, a run is seldom in the processor's cache. Reading a short one through in order, a key from
# each cache line, fetches it sooner than a search's jumps do: 35 µs in all against 61, for 34,000 keys.
_FETCHED_RUN = 60_000
_KEYS_A_LINE = 8
# Removed postings are swept out once they are one in this many.
_SWEEP_AT = 3


class Postings(NamedTuple):
    """Message `rows[i]` holds feature number `at[i]` of the query, and `holders` counts them all."""

    at: Whole
    rows: Whole
    holders: Whole


class _Runs:
    """A growing set of keys as a few sorted runs, so that adding one message costs little."""

    def __init__(self) -> None:
        self._runs: list[Keys] = []
        # One buffer, sorted where it lies. Many small arrays would leave as much again in freed heap.
        self._new = bytearray()
        self.size = 0

    def add(self, keys: Keys) -> None:
        self._new += keys.data
        self.size += len(keys)

    def sorted(self) -> list[Keys]:
        if self._new:
            run = np.frombuffer(self._new, dtype=np.int64)
            self._new = bytearray()
            run.sort()
            while self._runs and len(self._runs[-1]) < min(_LONG_RUN, max(_SMALL_RUN, _RUN_RATIO * len(run))):
                run = np.concatenate((self._runs.pop(), run))
                run.sort(kind="stable")
            self._runs.append(run)
        return self._runs

    def keep(self, alive: NDArray[np.bool_]) -> None:
        self._runs = [run[alive[run & _ROW_MASK]] for run in self.sorted()]
        self.size = sum(map(len, self._runs))


class Index:
    def __init__(self) -> None:
        self._added = _Runs()
        self._removed = _Runs()
        self._alive = np.zeros(16, dtype=np.bool_)
        self.rows = 0

    @property
    def nbytes(self) -> int:
        return np.dtype(np.int64).itemsize * (self._added.size + self._removed.size)

    def add(self, features: Features, sizes: Sequence[int], identities: Sequence[bytes]) -> int:
        """Several messages, whose features lie end to end. Gives the first one's row."""
        first = self.rows
        self.rows += len(sizes)
        self._alive = with_room(self._alive, self.rows)
        self._alive[first : self.rows] = True
        salts = np.array([int.from_bytes(identity[:4]) for identity in identities], dtype=np.uint32)
        lots = (features + salts.repeat(sizes)) * _MIX >> np.uint32(32 - _LOT_BITS)
        rows = np.arange(first, self.rows).repeat(sizes)
        self._added.add(
            features.astype(np.int64) << _FEATURE_SHIFT | lots.astype(np.int64) << _ROW_BITS | rows
        )
        return first

    def sort(self) -> None:
        """Do now what the next look-up would have to."""
        self._added.sorted()

    def remove(self, row: int, features: Features) -> None:
        self._alive[row] = False
        self._removed.add(features.astype(np.int64) << _FEATURE_SHIFT)
        if _SWEEP_AT * self._removed.size > self._added.size:
            self._added.keep(self._alive)
            self._removed = _Runs()

    def everything(self) -> tuple[Keys, Keys]:
        """The feature and the row of every posting."""
        keys = np.concatenate([np.zeros(0, dtype=np.int64), *self._added.sorted()])
        keys = keys[self._alive[keys & _ROW_MASK]]
        return keys >> _FEATURE_SHIFT, keys & _ROW_MASK

    def postings(self, features: Features, most: int = 1 << _ROW_BITS) -> Postings:
        """Of a feature that more than `most` messages hold, an even sample of about that many."""
        # Each feature's first key and the one past its last, side by side: a search in order is quickest.
        bounds = features.astype(np.int64).repeat(2)
        bounds[1::2] += 1
        bounds <<= _FEATURE_SHIFT
        spans = [(run, _search(run, bounds)) for run in self._added.sorted() or [bounds[:0]]]
        places = reduce(add, [found for _, found in spans])
        for run in self._removed.sorted():
            places = places - run.searchsorted(bounds)
        holders = places[1::2] - places[::2]
        if self.rows > most:
            (common,) = (holders > most).nonzero()
            cut = bounds[::2].take(common) + ((most * _LOTS // holders.take(common) + 1) << _ROW_BITS)
            for run, found in spans:
                found[1::2][common] = run.searchsorted(cut)
        parts = [_between(run, found[::2], found[1::2]) for run, found in spans]
        at, rows = map(np.concatenate, zip(*parts, strict=True)) if len(parts) > 1 else parts[0]
        rows &= _ROW_MASK
        if self._removed.size:
            alive = self._alive.take(rows)
            at, rows = at[alive], rows[alive]
        return Postings(at, rows, holders)


def _search(run: Keys, wanted: Keys) -> Whole:
    if len(run) < _FETCHED_RUN:
        np.count_nonzero(run[::_KEYS_A_LINE])
    return run.searchsorted(wanted)


def _between(run: Keys, starts: Whole, ends: Whole) -> tuple[Whole, Keys]:
    """For every key in those spans of a run: the number of its span, and the key."""
    lengths = ends - starts
    places = (ends - lengths.cumsum()).repeat(lengths)
    places += np.arange(len(places))
    return np.arange(len(lengths)).repeat(lengths), run.take(places)
