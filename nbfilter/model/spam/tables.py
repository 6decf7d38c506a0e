"""Where a spam model keeps its slots: every one of them for the shared model, those in use for a user's."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from nbfilter.features import Features, distinct
from nbfilter.model.arithmetic import Singles

SLOTS = 1 << 21
WEIGHT_COLUMN = 2
COLUMNS = 3

Slots = NDArray[np.intp]
Cells = NDArray[np.int32]
_T = TypeVar("_T", bound=np.generic)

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
# With this many slots in use, a table of them all is only four times larger, and far quicker.
_CROWDED = SLOTS // 8


class DenseTable:
    """A slot holds a count for ham, one for spam, and a weight: in 8 bytes, until a count outgrows them.

    Cells, going in or coming out, have a row for each of those three.
    """

    def __init__(self, slots: int = SLOTS) -> None:
        self._rows = np.zeros(slots, _NARROW)

    @property
    def nbytes(self) -> int:
        return self._rows.nbytes

    def look_up(self, slots: Slots) -> Singles:
        return _unpacked(self._rows.take(slots), np.float32)

    def read(self, slots: Slots | slice = slice(None)) -> Cells:
        return _unpacked(self._rows[slots] if isinstance(slots, slice) else self._rows.take(slots), np.int32)

    def write(self, slots: Slots | slice, cells: Cells) -> None:
        for name, values in zip(_FIELDS, cells, strict=True):
            self._put(name, slots, values)

    def count(self, slots: Slots, column: int, sign: Cells | int) -> None:
        """Two features of one message that share a slot count once. With a number for each, none may."""
        name = _FIELDS[column]
        self._put(name, slots, np.add(self._rows.take(slots)[name], sign, dtype=np.int32))

    def shift(self, slots: Slots, amounts: Cells) -> None:
        np.add.at(self._rows["weight"], slots, amounts)

    def _put(self, name: str, slots: Slots | slice, values: Cells) -> None:
        # A number below zero sets the high bits too.
        if name != "weight" and np.bitwise_or.reduce(values) & ~_MOST_IN_NARROW:
            self._rows = self._rows.astype(_WIDE, copy=False)
        self._rows[name][slots] = values


def _unpacked(rows: NDArray[np.void], kind: type[_T]) -> NDArray[_T]:
    cells = np.empty((COLUMNS, len(rows)), kind)
    cells[0], cells[1], cells[2] = rows["ham"], rows["spam"], rows["weight"]
    return cells


class _Run:
    """The cells of some slots, in order, with a directory of where each range of slots starts among them.

    Hashes spread evenly, so a search from there takes three or four steps, which all slots take together.
    `searchsorted` takes twice as long or more.
    """

    def __init__(self, keys: Cells, cells: Cells) -> None:
        self.size = len(keys)
        self._shift = max(0, SLOTS.bit_length() - self.size.bit_length())
        in_range = np.bincount((keys >> self._shift) + 1, minlength=(SLOTS >> self._shift) + 1)
        self._directory = in_range.cumsum(dtype=np.int32)
        self._steps = int(in_range.max()).bit_length()
        self._keys = np.concatenate((keys, np.full(1 << self._steps, SLOTS, np.int32)))
        # The first row stays empty, for the slots that are not here.
        self._table = DenseTable(self.size + 1)
        self._table.write(slice(1, None), cells)

    @property
    def nbytes(self) -> int:
        return self._directory.nbytes + self._keys.nbytes + self._table.nbytes

    def contents(self) -> tuple[Cells, Cells]:
        return self._keys[: self.size], self._table.read(slice(1, None))

    def read(self, slots: Slots) -> Cells:
        wanted = slots.astype(np.int32)
        at = self._directory.take(slots >> self._shift).astype(np.intp)
        for step in reversed(range(self._steps)):
            is_past = self._keys[(1 << step) - 1 :].take(at) < wanted
            at += is_past.astype(np.intp) << step
        is_held = self._keys.take(at) == wanted
        at += 1
        at *= is_held
        return self._table.read(at)


class SparseTable:
    """Additions to another table, as a few sorted runs, so that a change costs little."""

    def __init__(self) -> None:
        self._runs: list[_Run] = []
        self._new: list[tuple[Cells, Cells]] = []
        self._dense: DenseTable | None = None

    @property
    def nbytes(self) -> int:
        if self._dense:
            return self._dense.nbytes
        unmerged = sum(keys.nbytes + cells.nbytes for keys, cells in self._new)
        return unmerged + sum(run.nbytes for run in self._runs)

    def add_to(self, found: Singles, slots: Slots) -> None:
        """`found` is what the other table has for these slots."""
        if self._new:
            self.merge()
        tables: Sequence[DenseTable | _Run] = [self._dense] if self._dense else self._runs
        if own := [table.read(slots) for table in tables]:
            # Summed as whole numbers, so that it makes no difference how they are split into runs.
            found += sum(own[1:], own[0]).astype(np.float32)

    def count(self, slots: Slots, column: int, sign: Cells | int) -> None:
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
        cells = np.zeros((COLUMNS, len(slots)), dtype=np.int32)
        cells[column] = amounts
        self._new.append((slots.astype(np.int32), cells))
        if len(self._new) > _MOST_UNMERGED:
            self.merge()

    def merge(self) -> None:
        """Do now what the next look-up would have to."""
        parts, self._new = self._new, []
        size = sum(len(keys) for keys, _ in parts)
        if not size:
            return
        while self._runs and self._runs[-1].size < max(_SMALL_RUN, _RUN_RATIO * size):
            parts.append(self._runs.pop().contents())
            size += len(parts[-1][0])
        keys, cells = _summed(parts)
        if len(keys) <= _CROWDED:
            self._runs.append(_Run(keys, cells))
            return
        keys, cells = _summed([(keys, cells), *(run.contents() for run in self._runs)])
        self._dense, self._runs = DenseTable(), []
        self._dense.write(keys.astype(np.intp), cells)


def _summed(parts: list[tuple[Cells, Cells]]) -> tuple[Cells, Cells]:
    """Each key once, in order, with the sum of its cells."""
    keys = np.concatenate([keys for keys, _ in parts])
    order = keys.argsort(kind="stable")
    keys, cells = keys.take(order), np.concatenate([cells for _, cells in parts], axis=1).take(order, axis=1)
    ends = np.append(keys[1:] != keys[:-1], True).nonzero()[0]
    # A running total may wrap round, but its differences are right.
    totals = cells.cumsum(axis=1, dtype=np.int32).take(ends, axis=1)
    totals[:, 1:] -= totals[:, :-1].copy()
    return keys.take(ends), totals
