"""Where a spam model keeps its slots: every one of them for the shared model, those in use for a user's."""

import numpy as np
from numpy.typing import NDArray

from nbfilter.features import Features, distinct

SLOTS = 1 << 21
WEIGHT_COLUMN = 2
USED_COLUMNS = 3
# The fourth is padding: numpy gathers rows of 16 bytes more than twice as fast as rows of 12.
COLUMNS = 4

Slots = NDArray[np.intp]
Cells = NDArray[np.int32]

# Runs are merged while they are this small, or not this many times larger than the next.
_SMALL_RUN = 8000
_RUN_RATIO = 6
_MOST_UNMERGED = 200
# With this many slots in use, a table of them all is no more than six times larger, and far quicker.
_CROWDED = SLOTS // 8


class DenseTable:
    """A slot holds a count for ham, one for spam, and a weight."""

    def __init__(self) -> None:
        self.cells = np.zeros((SLOTS, COLUMNS), dtype=np.int32)
        self._flat = self.cells.reshape(-1)

    def rows(self, slots: Slots) -> Cells:
        return self.cells.take(slots, axis=0)

    def count(self, slots: Slots, column: int, sign: int) -> None:
        # Two features of one message that share a slot count once.
        self._flat[slots * COLUMNS + column] += sign

    def shift(self, slots: Slots, amounts: Cells) -> None:
        np.add.at(self._flat, slots * COLUMNS + WEIGHT_COLUMN, amounts)


class SparseTable:
    """Additions to another table, as a few sorted runs, so that a change costs little."""

    def __init__(self, base: DenseTable) -> None:
        self._base = base
        self._runs: list[tuple[Cells, Cells]] = []
        self._new: list[tuple[Cells, Cells]] = []
        self._dense: DenseTable | None = None

    @property
    def nbytes(self) -> int:
        if self._dense:
            return self._dense.cells.nbytes
        return sum(keys.nbytes + cells.nbytes for keys, cells in self._runs + self._new)

    def rows(self, slots: Slots) -> Cells:
        self.merge()
        found = self._base.rows(slots)
        if self._dense:
            found += self._dense.rows(slots)
        if not self._runs:
            return found
        # A search is several times quicker with its keys in order.
        order = slots.argsort()
        wanted = slots.take(order).astype(np.int32)
        for keys, cells in self._runs:
            at = keys.searchsorted(wanted)
            held = np.flatnonzero(keys.take(at, mode="clip") == wanted)
            rows = order.take(held)
            found[rows] = found.take(rows, axis=0) + cells.take(at.take(held), axis=0)
        return found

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
                self._dense.cells[keys] += cells
