"""The messages that one folder model holds: their index, and a row of facts for each. Nothing here fails."""

from collections.abc import Sequence

import numpy as np

from nbfilter.entry import Entry
from nbfilter.features import HASH_BITS, Features, Group
from nbfilter.model.arithmetic import TINY, Floats, Whole, sums_by, unit_length, with_room
from nbfilter.model.folders.index import Index
from nbfilter.model.parameters import FolderScoring, by_group

# The ledger's steps depend on these two: the classes that a lesson is set against, and what stands for 1.
RIVALS = 2
UNIT = 1 << 14

_PROSE = (Group.WORD, Group.SUBJECT, Group.HEADER, Group.STRUCTURE)
_FIRST_ROWS = 4
# Lessons are indexed this many at a time: enough to share the cost of numpy's calls, and no long pause.
_BATCH = 48
# What Python takes for a message's place in `rows`, measured with tracemalloc.
_BYTES_A_MESSAGE = 120
_NO_CLASS = -1


class HeldMail:
    """`messages` and `features` have a total for each class's column. The other arrays go by `rows`.

    A step on a class that has no column is kept, in the column past the last, in case the class comes back.
    """

    def __init__(self, columns: dict[int, int], parameters: FolderScoring) -> None:
        width = max(columns.values()) + 1
        self._columns = columns
        self._waiting: list[Entry] = []
        self.parameters = parameters
        self._weights = by_group(parameters.groups)
        self._is_indexed = self._weights > 0
        self._padding = by_group(
            {group: parameters.prose_padding if group in _PROSE else parameters.padding for group in Group}
        )
        self.index = Index()
        self.messages, self.features = np.zeros(width), np.zeros(width)
        self.rows: dict[int, int] = {}
        self.column = np.zeros(_FIRST_ROWS, dtype=np.intp)
        self.sent_at = np.zeros(_FIRST_ROWS)
        self.scales = np.zeros((_FIRST_ROWS, len(Group)))
        self.step_columns = np.zeros((_FIRST_ROWS, RIVALS + 1), dtype=np.intp)
        self.step_amounts = np.zeros((_FIRST_ROWS, RIVALS + 1))
        self._step_classes = np.zeros((_FIRST_ROWS, RIVALS + 1), dtype=np.int64)

    @property
    def nbytes(self) -> int:
        self.take_in()
        steps = (self.step_columns, self.step_amounts, self._step_classes)
        arrays = sum(array.nbytes for array in (self.column, self.sent_at, self.scales, *steps))
        return self.index.nbytes + arrays + _BYTES_A_MESSAGE * len(self.rows)

    def indexed(self, features: Features) -> Whole:
        """Where the features are that belong to a group with any weight."""
        return self._is_indexed.take(features >> HASH_BITS).nonzero()[0]

    def scales_for(self, groups: Whole, squares: Floats) -> Floats:
        """A factor for each group, which gives length 1 to a message whose features have these squares."""
        sizes = sums_by(groups, squares, len(Group))
        return unit_length(self._weights / np.sqrt(sizes + self._padding), sizes)

    def counts(self, at: Whole, rows: Whole, features: int) -> Whole:
        """From postings: how many messages of each class hold each feature."""
        width = len(self.messages)
        cells = (self.column[: self.index.rows] * features).take(rows)
        cells += at
        # Each class's counts lie together, since sums and products along a short row are slow.
        return np.bincount(cells, minlength=width * features).reshape(width, features).T

    def reserve(self, messages: int) -> None:
        """Make room for this many more."""
        rows = self.index.rows + messages
        self.column, self.sent_at = with_room(self.column, rows), with_room(self.sent_at, rows)
        self.scales = with_room(self.scales, rows)
        self.step_columns = with_room(self.step_columns, rows)
        self.step_amounts = with_room(self.step_amounts, rows)
        self._step_classes = with_room(self._step_classes, rows)

    def add(self, entry: Entry, column: int) -> None:
        """Only `messages` and `rows` have it before the next `take_in`."""
        self.rows[entry.id] = self.index.rows + len(self._waiting)
        self.messages[column] += 1
        self._waiting.append(entry)
        if len(self._waiting) >= _BATCH:
            self.take_in()

    def take_in(self) -> None:
        """Index the messages that have been added. Many at once cost far less each."""
        entries, columns, self._waiting = self._waiting, self._columns, []
        if not entries:
            return
        count, width = len(entries), len(self.messages)
        every = np.concatenate([entry.features for entry in entries])
        places = self.indexed(every)
        ends = places.searchsorted(np.cumsum([0] + [len(entry.features) for entry in entries]))
        features, sizes = every.take(places), ends[1:] - ends[:-1]
        self.reserve(count)
        first = self.index.add(features, sizes.tolist(), [entry.identity for entry in entries])
        span = slice(first, first + count)
        self.column[span] = [columns[entry.class_id] for entry in entries]
        self.sent_at[span] = [entry.sent_at for entry in entries]
        self.features += np.bincount(self.column[span], sizes, width)

        no_scales, no_steps = (0,) * len(Group), ((_NO_CLASS, 0),) * (RIVALS + 1)
        self.scales[span] = [(entry.steps.scales + no_scales)[: len(Group)] for entry in entries]
        self.scales[span] /= UNIT
        if unscaled := [at for at, entry in enumerate(entries) if not entry.steps.scales]:
            # They were learned without a look-up in the index, which tells rare from common.
            cells = np.arange(0, count * len(Group), len(Group)).repeat(sizes) + (features >> HASH_BITS)
            typical = np.full(len(features), self.parameters.typical_rarity)
            squares = sums_by(cells, typical, count * len(Group)).reshape(count, -1)[unscaled]
            weights = self._weights / np.sqrt(squares + self._padding)
            lengths = np.sqrt((weights * weights * squares).sum(axis=1, keepdims=True) + TINY)
            self.scales[span][unscaled] = weights / lengths
        steps = [step for entry in entries for step in (entry.steps.folders + no_steps)[: RIVALS + 1]]
        classes, amounts = zip(*steps, strict=True)
        self._step_classes[span].flat[:] = classes
        self.step_columns[span].flat[:] = [columns.get(class_id, width) for class_id in classes]
        self.step_amounts[span].flat[:] = [amount / UNIT for amount in amounts]

    def remove(self, entry_id: int, features: Features) -> None:
        self.take_in()
        row = self.rows.pop(entry_id)
        self.index.remove(row, features)
        self.messages[self.column[row]] -= 1
        self.features[self.column[row]] -= len(features)

    def rearrange(self, sources: Sequence[int | None], columns: dict[int, int]) -> None:
        """`sources` has each new column's old place, if it had one. The columns that go must be empty."""
        self.take_in()
        self._columns = columns
        places = np.zeros(len(self.messages), dtype=np.intp)
        messages, features = np.zeros(len(sources)), np.zeros(len(sources))
        for new, old in enumerate(sources):
            if old is not None:
                places[old], messages[new], features[new] = new, self.messages[old], self.features[old]
        self.messages, self.features, self.column = messages, features, places.take(self.column)
        ids, at = np.array(sorted(columns.items())).T
        nearest = ids.searchsorted(self._step_classes)
        is_known = ids.take(nearest, mode="clip") == self._step_classes
        self.step_columns = np.where(is_known, at.take(nearest, mode="clip"), len(sources))
