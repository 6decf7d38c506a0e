"""Recognise close copies of the messages that someone had to correct. It is not thread-safe."""

from typing import NamedTuple

import numpy as np

from nbfilter.entry import SPAM_ID, Entry
from nbfilter.features import Features, Group, group_edges
from nbfilter.model.arithmetic import Floats, log_odds_of, logistic
from nbfilter.model.parameters import NearDuplicates
from nbfilter.model.spam.scoring import SpamModel
from nbfilter.model.spam.vectors import slots_of

COPY = "a copy of a corrected message"
# The smallest hashes of a text are a fair sample of it, and a close copy has nearly the same ones.
_SAMPLE = 96
_HANDLES = 12
_OF_EACH_GROUP = 10
_LATEST_A_HANDLE = 8
# With its handles, measured with tracemalloc.
_BYTES_A_SKETCH = 1900
_PAST_EVERY_FEATURE = 1 << 32


class _Sketch(NamedTuple):
    """`text` holds every pair of words below `reach`."""

    text: Features
    reach: int
    subject: bytes
    sender: bytes


class Correction(NamedTuple):
    """The class that a message was put in, and its Date in seconds, or 0."""

    class_id: int
    sent_at: int


def _smallest(features: Features, edges: list[int], group: Group, most: int = _OF_EACH_GROUP) -> Features:
    return features[edges[group] : min(edges[group + 1], edges[group] + most)]


def _text(features: Features, edges: list[int]) -> Features:
    text = _smallest(features, edges, Group.PAIR, _SAMPLE)
    if len(text) >= _HANDLES:
        return text
    # With next to no text, a copy is known by its subject, links and attachments too.
    others = [_smallest(features, edges, group) for group in (Group.WORD, Group.SUBJECT, Group.STRUCTURE)]
    return np.concatenate([*others, text])


def _sketch(features: Features, edges: list[int]) -> _Sketch:
    """It is a copy, as a view would keep all the features alive."""
    text = _text(features, edges).copy()
    reach = int(text[-1]) if len(text) == _SAMPLE else _PAST_EVERY_FEATURE
    subject, sender = (_smallest(features, edges, group).tobytes() for group in (Group.SUBJECT, Group.SENDER))
    return _Sketch(text, reach, subject, sender)


def _handles(text: Features) -> list[int]:
    """Runs of neighbouring hashes: a close copy shares some of them, and other mail hardly any."""
    first = [*text[: _HANDLES + 2].tolist(), 0, 0]
    return list(map(hash, zip(first[: min(_HANDLES, len(text))], first[1:], first[2:], strict=False)))


def _likeness(
    ours: _Sketch, theirs: _Sketch, was_spam: bool, model: SpamModel, rule: NearDuplicates
) -> float:
    """The share of their text that the two have in common, or 0 if that is too little for a copy.

    The text alone is not enough, since spam quotes and clones real mail.
    """
    same_sender = ours.sender == theirs.sender
    if not same_sender and (ours.subject != theirs.subject or len(ours.text) < rule.long_enough):
        return 0.0
    pairs, sides = np.unique(np.concatenate((ours.text, theirs.text)), return_counts=True)
    in_reach = pairs <= min(ours.reach, theirs.reach, int(pairs[-1]))
    in_both = sides[in_reach] > 1
    shared = int(in_both.sum())
    added = len(in_both) - shared
    is_whole = shared == len(theirs.text) and added <= min(rule.most_added, shared // 2)
    if is_whole or not added:
        return shared / len(in_both)
    in_both = in_both[model.holders(slots_of(pairs[in_reach]), not was_spam) < rule.template_from]
    likeness = float(in_both.mean()) if len(in_both) >= rule.fewest_telling else 0.0
    return likeness if likeness >= (rule.alike if same_sender else rule.alike_from_strangers) else 0.0


def shift(log_odds: float, is_spam: bool, goal: float, rule: NearDuplicates) -> float:
    """What to add to a copy's log-odds of spam. `goal` is the probability at which its class is the label."""
    sign = 1 if is_spam else -1
    own = sign * log_odds
    wanted = min(max(own + rule.worth, rule.lead), log_odds_of(goal) + rule.lead) + rule.spread * logistic(
        own
    )
    return sign * max(0.0, wanted - own)


def put_in_the_lead(chances: Floats, column: int, rule: NearDuplicates) -> None:
    rival = float(np.delete(chances, column).max())
    chances[column] = max(chances[column], rule.folder_lead * rival)
    chances /= chances.sum()


class Corrections:
    """The latest lessons that went against the verdict of their time."""

    def __init__(self, rule: NearDuplicates) -> None:
        self._rule = rule
        self._corrections: dict[int, tuple[Correction, _Sketch]] = {}
        self._by_handle: dict[int, tuple[int, ...]] = {}
        # Set when a removal has made room for an older correction, which only the ledger has.
        self.has_gap = False

    @property
    def nbytes(self) -> int:
        return _BYTES_A_SKETCH * len(self._corrections)

    @property
    def is_empty(self) -> bool:
        return not self._corrections

    def apply(self, entry: Entry, added: bool) -> None:
        if entry.corrected and added:
            self._add(entry)
        elif entry.corrected:
            self.has_gap = self.has_gap or len(self._corrections) == self._rule.remembered
            self._remove(entry.id)

    def amend(self, entry: Entry) -> None:
        """Take a correction's new features. It keeps its place."""
        if entry.id in self._corrections:
            self._unlist(entry.id)
            self._add(entry)

    def _add(self, entry: Entry) -> None:
        sketch = _sketch(entry.features, group_edges(entry.features).tolist())
        self._corrections[entry.id] = (Correction(entry.class_id, entry.sent_at), sketch)
        # Most handles are one correction's alone, and they all share this tuple.
        alone = (entry.id,)
        for handle in set(_handles(sketch.text)):
            others = self._by_handle.get(handle)
            self._by_handle[handle] = tuple(sorted(others + alone)) if others else alone
        if len(self._corrections) > self._rule.remembered:
            self._remove(next(iter(self._corrections)))

    def _remove(self, entry_id: int) -> None:
        if entry_id in self._corrections:
            self._unlist(entry_id)
            del self._corrections[entry_id]

    def _unlist(self, entry_id: int) -> None:
        for handle in set(_handles(self._corrections[entry_id][1].text)):
            listed = self._by_handle.pop(handle)
            if len(listed) > 1:
                at = listed.index(entry_id)
                self._by_handle[handle] = listed[:at] + listed[at + 1 :]

    def closest(
        self, features: Features, edges: list[int], handles: list[int], model: SpamModel
    ) -> Correction | None:
        """The correction that this is the closest copy of, or of two as close the later."""
        if self._by_handle.keys().isdisjoint(handles):
            return None
        sketch, found = _sketch(features, edges), []
        candidates = (self._by_handle.get(handle, ())[-_LATEST_A_HANDLE:] for handle in handles)
        for entry_id in set().union(*candidates):
            correction, theirs = self._corrections[entry_id]
            if likeness := _likeness(sketch, theirs, correction.class_id == SPAM_ID, model, self._rule):
                found.append((likeness, entry_id, correction))
        return max(found)[-1] if found else None


def copied_from(
    books: list[Corrections], features: Features, edges: list[int], model: SpamModel
) -> Correction | None:
    """The closest correction in the first of the books that has one. `edges` are those of the groups."""
    handles = _handles(_text(features, edges)) if books else []
    for book in books:
        if found := book.closest(features, edges, handles, model):
            return found
    return None
