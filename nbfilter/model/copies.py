"""Recognise close copies of the messages that someone had to correct."""

from itertools import pairwise
from typing import NamedTuple

from nbfilter.entry import Entry
from nbfilter.features import Features, Group, group_edges

MOST_CORRECTIONS = 1000

# The smallest hashes of a text are a fair sample of it, and a close copy has nearly the same ones.
_SAMPLE = 48
_HANDLES = 8
_SAME_ABOVE = 0.7
_ENOUGH_TEXT = 24


class _Sketch(NamedTuple):
    text: list[int]
    subject: list[int]
    sender: list[int]

    def handles(self) -> set[int]:
        """Neighbouring hashes: a close copy shares some of these pairs, and other mail hardly any."""
        return {first << 32 | second for first, second in pairwise([*self.text[:_HANDLES], 0])}


def _sketch(features: Features) -> _Sketch:
    edges = group_edges(features).tolist()

    def smallest(group: Group, most: int) -> list[int]:
        found: list[int] = features[edges[group] : min(edges[group + 1], edges[group] + most)].tolist()
        return found

    text, subject, sender = (
        smallest(Group.GRAM, _SAMPLE),
        smallest(Group.SUBJECT, 8),
        smallest(Group.SENDER, 4),
    )
    if len(text) < _ENOUGH_TEXT:
        # With next to no text, a copy is known by its subject, links, attachments and sender.
        text = smallest(Group.WORD, 12) + subject + smallest(Group.MARK, 12) + sender
    return _Sketch(text, subject, sender)


def _is_copy(ours: _Sketch, theirs: _Sketch) -> bool:
    """The text alone is not enough, since spam quotes and clones real mail."""
    same_subject = 2 * len(set(ours.subject).intersection(theirs.subject)) >= max(1, len(ours.subject))
    return (same_subject or ours.sender == theirs.sender) and _likeness(ours.text, theirs.text) > _SAME_ABOVE


def _likeness(ours: list[int], theirs: list[int]) -> float:
    """An estimate of the Jaccard index, over the range of hashes that both samples cover."""
    reach = min((sample[-1] for sample in (ours, theirs) if len(sample) == _SAMPLE), default=1 << 32)
    a, b = {item for item in ours if item <= reach}, {item for item in theirs if item <= reach}
    return len(a & b) / len(a | b)


class Copies:
    """Holds the newest `MOST_CORRECTIONS`."""

    def __init__(self) -> None:
        self._corrections: dict[int, tuple[int, _Sketch]] = {}
        self._by_handle: dict[int, list[int]] = {}

    def __len__(self) -> int:
        return len(self._corrections)

    def add(self, entry: Entry) -> None:
        sketch = _sketch(entry.features)
        self._corrections[entry.id] = (entry.class_id, sketch)
        for handle in sketch.handles():
            self._by_handle.setdefault(handle, []).append(entry.id)
        if len(self) > MOST_CORRECTIONS:
            self.remove(next(iter(self._corrections)))

    def remove(self, entry_id: int) -> None:
        if entry_id in self._corrections:
            for handle in self._corrections.pop(entry_id)[1].handles():
                self._by_handle[handle].remove(entry_id)
                if not self._by_handle[handle]:
                    del self._by_handle[handle]

    def class_of(self, features: Features) -> int | None:
        """The class of the latest correction that this is a close copy of."""
        if not self._corrections:
            return None
        sketch = _sketch(features)
        lists = (self._by_handle.get(handle, ()) for handle in sketch.handles())
        for entry_id in sorted({found for ids in lists for found in ids[-8:]}, reverse=True):
            class_id, theirs = self._corrections[entry_id]
            if _is_copy(sketch, theirs):
                return class_id
        return None
