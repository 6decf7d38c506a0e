"""How each folder is used: when it last had mail, from whom, and what was taken back out of it.

Answers depend only on the lessons that are held, never on the order in which they came and went.
Column 0 is ham. Nothing here fails.
"""

from bisect import bisect_left, insort
from collections import Counter
from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from nbfilter.entry import HAM_ID, SPAM_ID, Entry
from nbfilter.model.parameters import Filing
from nbfilter.origin import STORED

_DAY = 86400
_Item = TypeVar("_Item", int, tuple[int, int], tuple[int, int, int])
# What Python takes for each, measured with tracemalloc.
_BYTES_A_LESSON = 160
_BYTES_A_SENDER = 250


class Habits:
    """`columns` gives each class's column."""

    def __init__(self, columns: dict[int, int], rule: Filing) -> None:
        self._rule = rule
        self._columns = columns
        width = max(columns.values()) + 1
        self._lessons = 0
        # All the user's dates, and each column's, sorted.
        self._dates: list[int] = []
        self._dates_in: list[list[int]] = [[] for _ in range(width)]
        # For each class, even one with no column: the lessons that took mail out, as sorted (entry, class).
        self._taken_out: dict[int, list[tuple[int, int]]] = {}
        self._latest = np.full(width, np.inf)
        self._senders: list[Counter[int]] = [Counter() for _ in range(width)]
        # Each column's only sender, or 0; and each sender's mail as sorted (date, entry, class).
        self._only_sender = np.zeros(width, dtype=np.int64)
        self._mail_from: dict[int, list[tuple[int, int, int]]] = {}

    @property
    def nbytes(self) -> int:
        return _BYTES_A_LESSON * self._lessons + _BYTES_A_SENDER * len(self._mail_from)

    def apply(self, entry: Entry, added: bool) -> None:
        column, sign = self._columns[entry.class_id], 1 if added else -1
        self._lessons += sign
        # A date after the day of the lesson is forged or mistaken.
        date = entry.sent_at if entry.sent_at <= entry.learned_at + _DAY else 0
        if date:
            dates = self._dates_in[column]
            _change(self._dates, date, added)
            _change(dates, date, added)
            self._latest[column] = dates[-1] if dates else np.inf
        if entry.against not in (HAM_ID, SPAM_ID):
            _change(self._taken_out.setdefault(entry.against, []), (entry.id, entry.class_id), added)

        sender, senders = STORED.unpack(entry.origin)[0] if entry.origin else 0, self._senders[column]
        _change(self._mail_from.setdefault(sender, []), (date, entry.id, entry.class_id), added)
        if not self._mail_from[sender]:
            del self._mail_from[sender]
        senders[sender] += sign
        if not senders[sender]:
            del senders[sender]
        is_devoted = column and len(senders) == 1 and senders.total() >= self._rule.one_sender_from
        self._only_sender[column] = next(iter(senders)) if is_devoted else 0

    def rearrange(self, sources: Sequence[int | None], columns: dict[int, int]) -> None:
        """`sources` has each new column's old place, if it had one. The columns that go must be empty."""
        self._columns = columns
        self._dates_in = [[] if old is None else self._dates_in[old] for old in sources]
        self._senders = [Counter() if old is None else self._senders[old] for old in sources]
        self._latest = np.array([np.inf if old is None else self._latest[old] for old in sources])
        only = [0 if old is None else self._only_sender[old] for old in sources]
        self._only_sender = np.array(only, dtype=np.int64)

    def dormant(self) -> NDArray[np.bool_]:
        """The folders whose latest mail is far older than the user's. One with no dated mail is not."""
        rule = self._rule
        newest = self._dates[-rule.newest] if len(self._dates) >= rule.newest else 0
        found = self._latest < newest - rule.dormant_days * _DAY
        found[0] = False
        return found

    def has_senders_folder(self) -> bool:
        return any(self._only_sender.tolist())

    def kept_for_another(self, sender: int) -> NDArray[np.bool_]:
        """The folders that hold one sender's mail alone, and not this sender's."""
        found: NDArray[np.bool_] = (self._only_sender != 0) & (self._only_sender != sender)
        return found

    def kept_for(self, sender: int) -> int:
        """The column of a folder that holds this sender's latest mail and nobody else's, or 0."""
        latest = [self._columns[mail[-1]] for mail in self._mail_from.get(sender, [])[-self._rule.run :]]
        is_run = bool(sender) and len(latest) == self._rule.run and len(set(latest)) == 1
        return latest[0] if is_run and self._only_sender[latest[0]] == sender else 0

    def caution(self, column: int, lessons: Sequence[int]) -> float:
        """How far a folder's threshold is on the way to 1. `lessons` are its entries' numbers, in order."""
        rule, columns = self._rule, self._columns
        if not self._taken_out:
            return 0.0
        taken_out = sorted(
            entry_id
            for class_id, moves in self._taken_out.items()
            if columns.get(class_id) == column
            for entry_id, put_in in moves
            if columns[put_in] != column
        )
        since = (len(lessons) - bisect_left(lessons, taken) for taken in taken_out)
        doubt: float = sum(0.5 ** (count / rule.forgiven_after) for count in since)
        return rule.most_caution * doubt / (doubt + rule.half_caution)


def _change(items: list[_Item], item: _Item, added: bool) -> None:
    if added:
        insort(items, item)
    else:
        del items[bisect_left(items, item)]
