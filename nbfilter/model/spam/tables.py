"""Where a spam model keeps its slots: every one of them for the shared model, those in use for a user's."""

import numpy as np
from numpy.typing import NDArray

from nbfilter.features import Features, distinct
from nbfilter.model.arithmetic import Singles

SLOTS = 1 << 21
WEIGHT_COLUMN = 2
COLUMNS = 3

Slots = NDArray[np.intp]
Cells = NDArray[np.int32]

_FIELDS = ("ham", "spam", "weight")
# Look-ups wait for memory, so the smaller the table, the quicker they are.
_NARROW = np.dtype({"names": _FIELDS, "formats": ("u2", "u2", "i4")})
_MOST_IN_NARROW = 0xFFFF
# With padding: numpy gathers rows of 16 bytes more than twice as fast as rows of 12.
_WIDE = np.dtype({"names": _FIELDS, "formats": ("i4", "i4", "i4"), "itemsize": 16})

# Runs are merged while they are this small, or not this many times larger than the next.
_SMALL_RUN = 8000
_RUN_RATIO = 6
_MOST_UNMERGED = 200
# With this many slots in use, a table of them all is no more than six times larger, and far quicker.
_CROWDED = SLOTS // 8


class DenseTable:
    """A slot holds a count for ham, one for spam, and a weight: in 8 bytes, until a count outgrows them."""

    def __init__(self) -> None:
        self._rows = np.zeros(SLOTS, _NARROW)

    @property
    def nbytes(self) -> int:
        return self._rows.nbytes

    def look_up(self, slots: Slots) -> Singles:
        """A row for each of the table's columns."""
        rows, found = self._rows.take(slots), np.empty((COLUMNS, len(slots)), np.float32)
        for column, name in enumerate(_FIELDS):
            found[column] = rows[name]
        return found

    def read(self, slots: Slots | slice = slice(None)) -> Cells:
        """A copy, with a row for each slot."""
        rows = self._rows[slots]
        return np.stack([rows[name] for name in _FIELDS], axis=1, dtype=np.int32)

    def write(self, slots: Slots | slice, cells: Cells) -> None:
        for column, name in enumerate(_FIELDS):
            self._put(name, slots, cells[:, column])

    def count(self, slots: Slots, column: int, sign: int) -> None:
        # Two features of one message that share a slot count once.
        name = _FIELDS[column]
        self._put(name, slots, np.add(self._rows.take(slots)[name], sign, dtype=np.int32))

    def shift(self, slots: Slots, amounts: Cells) -> None:
        np.add.at(self._rows["weight"], slots, amounts)

    def _put(self, name: str, slots: Slots | slice, values: Cells) -> None:
        # A number below zero sets the high bits too.
        if name != "weight" and np.bitwise_or.reduce(values) & ~_MOST_IN_NARROW:
            self._rows = self._rows.astype(_WIDE, copy=False)
        self._rows[name][slots] = values


class SparseTable:
    """Additions to another table, as a few sorted runs, so that a change costs little."""

    def __init__(self) -> None:
        self._runs: list[tuple[Cells, Cells]] = []
        self._new: list[tuple[Cells, Cells]] = []
        self._dense: DenseTable | None = None

    @property
    def nbytes(self) -> int:
        if self._dense:
            return self._dense.nbytes
        return sum(keys.nbytes + cells.nbytes for keys, cells in self._runs + self._new)

    def add_to(self, found: Singles, slots: Slots) -> None:
        """`found` is what `look_up` gave for these slots."""
        self.merge()
        if self._dense:
            found += self._dense.look_up(slots)
        if not self._runs:
            return
        # A search is several times quicker with its keys in order.
        order = slots.argsort()
        wanted = slots.take(order).astype(np.int32)
        for keys, cells in self._runs:
            at = keys.searchsorted(wanted)
            held = np.flatnonzero(keys.take(at, mode="clip") == wanted)
            found[:, order.take(held)] += cells.take(at.take(held), axis=0).T

    def count(self, slots: Slots, column: int, sign: int) -> None:
        if self._dense:
            self._dense.count(slots, column, sign)
        else:
            self._add(distinct(slots.astype(np.uint32)), column, sign)

    def shift(self, slots: Slots, amounts: Cells) -> None:
        if self._dense:
            self._dense.shift(slots, amounts)
        else:
            self._add(slots, WEIGHT_COLUMN, amounts)

    def _add(self, slots: Slots | Features, column: int, amounts: Cells | int) -> None:
        cells = np.zeros((len(slots), COLUMNS), dtype=np.int32)
        cells[:, column] = amounts
        self._new.append((slots.astype(np.int32), cells))
        if len(self._new) > _MOST_UNMERGED:
            self.merge()

    def merge(self) -> None:
        """Do now what the next look-up would have to."""
        parts, self._new = self._new, []
        size = sum(len(keys) for keys, _ in parts)
        if not size:
            return
        while self._runs and len(self._runs[-1][0]) < max(_SMALL_RUN, _RUN_RATIO * size):
            parts.append(self._runs.pop())
            size += len(parts[-1][0])
        keys = np.concatenate([keys for keys, _ in parts])
        order = keys.argsort(kind="stable")
        keys, cells = keys.take(order), np.concatenate([cells for _, cells in parts]).take(order, axis=0)
        starts = np.flatnonzero(np.diff(keys, prepend=-1))
        self._runs.append((keys.take(starts), np.add.reduceat(cells, starts, dtype=np.int32)))
        if len(starts) > _CROWDED:
            self._dense = DenseTable()
            while self._runs:
                keys, cells = self._runs.pop()
                slots = keys.astype(np.intp)
                self._dense.write(slots, self._dense.read(slots) + cells)
