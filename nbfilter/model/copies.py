"""Recognise close copies of the messages that someone had to correct."""

from nbfilter.entry import Entry
from nbfilter.features import Features, Group, group_edges

MOST_CORRECTIONS = 1000

# The smallest hashes of a text are a fair sample of it, and a close copy has nearly the same ones.
_SAMPLE = 48
_HANDLES = 4
_SAME_ABOVE = 0.7
_ENOUGH_TEXT = 24


def _sample(features: Features) -> list[int]:
    edges = group_edges(features)
    start, end = edges[Group.GRAM], edges[Group.GRAM + 1]
    if end - start >= _ENOUGH_TEXT:
        sample: list[int] = features[start : min(end, start + _SAMPLE)].tolist()
        return sample
    # With next to no text, a copy is known by its subject, links, attachments and sender.
    groups = (Group.WORD, Group.SUBJECT, Group.MARK, Group.SENDER)
    return [
        feature for group in groups for feature in features[edges[group] : edges[group + 1]][:12].tolist()
    ]


def _likeness(ours: list[int], theirs: list[int]) -> float:
    """An estimate of the Jaccard index, over the range of hashes that both samples cover."""
    reach = min((sample[-1] for sample in (ours, theirs) if len(sample) == _SAMPLE), default=1 << 32)
    a, b = {item for item in ours if item <= reach}, {item for item in theirs if item <= reach}
    return len(a & b) / len(a | b)


class Copies:
    """Holds the newest `MOST_CORRECTIONS`."""

    def __init__(self) -> None:
        self._corrections: dict[int, tuple[int, list[int]]] = {}
        self._by_handle: dict[int, list[int]] = {}

    def __len__(self) -> int:
        return len(self._corrections)

    def add(self, entry: Entry) -> None:
        sample = _sample(entry.features)
        self._corrections[entry.id] = (entry.class_id, sample)
        for handle in sample[:_HANDLES]:
            self._by_handle.setdefault(handle, []).append(entry.id)
        if len(self) > MOST_CORRECTIONS:
            self.remove(next(iter(self._corrections)))

    def remove(self, entry_id: int) -> None:
        _, sample = self._corrections.pop(entry_id, (0, []))
        for handle in sample[:_HANDLES]:
            self._by_handle[handle].remove(entry_id)
            if not self._by_handle[handle]:
                del self._by_handle[handle]

    def class_of(self, features: Features) -> int | None:
        """The class of the latest correction that this is a close copy of."""
        if not self._corrections:
            return None
        sample = _sample(features)
        members = set(sample)
        candidates = {
            found for handle in sample[:_HANDLES] for found in self._by_handle.get(handle, ())[-16:]
        }
        for entry_id in sorted(candidates, reverse=True):
            class_id, theirs = self._corrections[entry_id]
            if (
                2 * len(members.intersection(theirs)) > len(sample)
                and _likeness(sample, theirs) > _SAME_ABOVE
            ):
                return class_id
        return None
