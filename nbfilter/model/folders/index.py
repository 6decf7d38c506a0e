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
_PACKED_ROWS = 256
# Removed postings are swept out once they are one in this many.
_SWEEP_AT = 3


class Postings(NamedTuple):
    """Message `rows[i]` holds feature number `at[i]` of the query, and `holders` counts them all."""

    at: Whole
    rows: Whole
    holders: Whole


class _Packed:
    """A run of the first few rows in about half the room, which is also quicker to search from a cold cache.

    Most users have no more. It is read as the array is, but can be searched only for a feature's first key.
    """

    def __init__(self, keys: Keys) -> None:
        features = (keys >> _FEATURE_SHIFT).astype(np.int32)
        starts = np.flatnonzero(np.r_[True, features[1:] != features[:-1], True])
        self._features = features.take(starts[:-1])
        self._starts = starts.astype(np.min_scalar_type(len(keys)))
        self._lots = (keys >> _ROW_BITS & _LOTS - 1).astype(np.uint16)
        self._rows = keys.astype(np.uint8)
        self.nbytes = sum(each.nbytes for each in (self._features, self._starts, self._lots, self._rows))

    def __len__(self) -> int:
        return len(self._rows)

    def searchsorted(self, wanted: Keys) -> Whole:
        found = self._features.searchsorted((wanted >> _FEATURE_SHIFT).astype(np.int32))
        return self._starts.take(found).astype(np.intp)

    def take(self, places: Whole) -> Keys:
        """Only the row of each key."""
        return self._rows.take(places).astype(np.int64)

    def keys(self) -> Keys:
        return _keys(self._features.repeat(np.diff(self._starts)), self._lots, self._rows)


class _Runs:
    """A growing set of keys as a few sorted runs, so that adding one message costs little."""

    def __init__(self, may_pack: bool = False) -> None:
        self._runs: list[Keys | _Packed] = []
        # One buffer, sorted where it lies. Many small arrays would leave as much again in freed heap.
        self._new = bytearray()
        self.may_pack = may_pack
        self.size = 0

    @property
    def nbytes(self) -> int:
        return len(self._new) + sum(run.nbytes for run in self._runs)

    def add(self, keys: Keys) -> None:
        self._new += keys.data
        self.size += len(keys)

    def sorted(self) -> list[Keys | _Packed]:
        if self._new:
            run = np.frombuffer(self._new, dtype=np.int64)
            self._new = bytearray()
            run.sort()
            while self._runs and len(self._runs[-1]) < min(_LONG_RUN, max(_SMALL_RUN, _RUN_RATIO * len(run))):
                run = np.concatenate((_unpacked(self._runs.pop()), run))
                run.sort(kind="stable")
            # A smaller run would be unpacked again for the next message.
            self._runs.append(_Packed(run) if self.may_pack and len(run) >= _SMALL_RUN else run)
        return self._runs

    def unpacked(self) -> list[Keys]:
        self.may_pack = False
        runs = list(map(_unpacked, self.sorted()))
        self._runs = [*runs]
        return runs

    def keep(self, alive: NDArray[np.bool_]) -> None:
        self._runs = [run[alive[run & _ROW_MASK]] for run in map(_unpacked, self.sorted())]
        self.size = sum(map(len, self._runs))


class Index:
    def __init__(self) -> None:
        self._added = _Runs(may_pack=True)
        self._removed = _Runs()
        self._alive = np.zeros(16, dtype=np.bool_)
        self.rows = 0

    @property
    def nbytes(self) -> int:
        return self._added.nbytes + self._removed.nbytes

    def add(self, features: Features, sizes: Sequence[int], identities: Sequence[bytes]) -> int:
        """Several messages, whose features lie end to end. Gives the first one's row."""
        first = self.rows
        self.rows += len(sizes)
        self._alive = with_room(self._alive, self.rows)
        self._alive[first : self.rows] = True
        salts = np.array([int.from_bytes(identity[:4]) for identity in identities], dtype=np.uint32)
        lots = (features + salts.repeat(sizes)) * _MIX >> np.uint32(32 - _LOT_BITS)
        rows = np.arange(first, self.rows).repeat(sizes)
        self._added.may_pack &= self.rows <= _PACKED_ROWS
        self._added.add(_keys(features.astype(np.int32), lots, rows))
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
        keys = np.concatenate([np.zeros(0, dtype=np.int64), *map(_unpacked, self._added.sorted())])
        keys = keys[self._alive[keys & _ROW_MASK]]
        return keys >> _FEATURE_SHIFT, keys & _ROW_MASK

    def postings(self, features: Features, most: int = 1 << _ROW_BITS) -> Postings:
        """Of a feature that more than `most` messages hold, an even sample of about that many."""
        # Each feature's first key and the one past its last, side by side: a search in order is quickest.
        bounds = features.astype(np.int64).repeat(2)
        bounds[1::2] += 1
        bounds <<= _FEATURE_SHIFT
        is_sampled = self.rows > most
        runs = self._added.unpacked() if is_sampled else self._added.sorted()
        spans = [(run, run.searchsorted(bounds)) for run in runs or [bounds[:0]]]
        places = reduce(add, [found for _, found in spans])
        for run in self._removed.sorted():
            places = places - run.searchsorted(bounds)
        holders = places[1::2] - places[::2]
        if is_sampled:
            (common,) = (holders > most).nonzero()
            cut = bounds[::2].take(common) + ((most * _LOTS // holders.take(common) + 1) << _ROW_BITS)
            for run, found in spans:
                found[1::2][common] = run.searchsorted(cut)
        parts = [_between(run, found[::2], found[1::2]) for run, found in spans]
        at, rows = map(np.concatenate, zip(*parts, strict=True)) if len(parts) > 1 else parts[0]
        rows &= _ROW_MASK
        if self._removed.size:
            (alive,) = self._alive.take(rows).nonzero()
            at, rows = at.take(alive), rows.take(alive)
        return Postings(at, rows, holders)


def _keys(features: NDArray[np.int32], lots: NDArray[np.integer], rows: NDArray[np.integer]) -> Keys:
    keys: Keys = features.astype(np.int64) << _FEATURE_SHIFT | lots.astype(np.int64) << _ROW_BITS | rows
    return keys


def _unpacked(run: Keys | _Packed) -> Keys:
    return run.keys() if isinstance(run, _Packed) else run


def _between(run: Keys | _Packed, starts: Whole, ends: Whole) -> tuple[Whole, Keys]:
    """For every key in those spans of a run: the number of its span, and the key."""
    lengths = ends - starts
    places = (ends - lengths.cumsum()).repeat(lengths)
    places += np.arange(len(places))
    return np.arange(len(lengths)).repeat(lengths), run.take(places)
