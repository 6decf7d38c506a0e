"""Train a round of lessons: count them all, and step in order those that fall short. Nothing here fails.

The tables are read for several messages at once, and so do not show the steps taken among those. Each score
is put right for that before its own step, or ten copies of a message would each take the whole step.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from nbfilter.entry import Amounts
from nbfilter.features import Features
from nbfilter.model.spam.evidence import Evidence, Weighed
from nbfilter.model.spam.scoring import Recall, SpamModel, weigh
from nbfilter.model.spam.tables import SLOTS
from nbfilter.model.spam.training import Example, first_share, is_clear, revisits, shortfall, train
from nbfilter.model.spam.vectors import AMOUNT, VALUE

# So many messages are weighed at once. The arrays for more would not stay in a processor's second cache.
_PART = 16


class Past(NamedTuple):
    """Gives a learned message by its entry's number: as a vector, or only its features."""

    recall: Recall
    features: Callable[[int], Features]


class _Visit(NamedTuple):
    """The step on `target` is credited to `lesson`, and is this `share` of what the target lacks."""

    lesson: int
    target: int
    is_spam: bool
    share: float = 1.0


def weigh_all(model: SpamModel, messages: Sequence[Features]) -> Iterator[tuple[Weighed, int]]:
    """For each message, those that it was weighed with and its number among them."""
    for start in range(0, len(messages), _PART):
        weighed = model.weighed(messages[start : start + _PART])
        yield from ((weighed, number) for number in range(len(weighed.evidence)))


def weigh_learned(model: SpamModel, messages: Sequence[Features], sides: Sequence[bool]) -> Weighed:
    """Each without its own counts, which are those of that side."""
    return weigh(model.vector.many(messages), [(model, side) for side in sides])


def train_round(model: SpamModel, examples: Sequence[Example], past: Past) -> list[Amounts]:
    """Changes the model just as applying entries with these amounts would, in this order."""
    if len(examples) <= 1:
        return [train(model, example, past.recall) for example in examples]
    share = first_share(model)
    doubtful = [
        _Visit(each.entry_id, each.entry_id, each.is_spam, share if each.is_spam else 1.0)
        for each in examples
        if not is_clear(model, each.evidence, each.is_spam)
    ]
    for is_spam in (False, True):
        side = [each for each in examples if each.is_spam == is_spam]
        model.enter_all([e.entry_id for e in side], [e.features for e in side if e.is_counted], is_spam)
    model.own_missed += sum(each.is_counted_miss for each in examples)
    stepper = _Stepper(model, examples, past)
    hard = stepper.visit(doubtful)
    again: dict[int, _Visit] = {}
    for example in examples:
        # A replay of this lesson would not know the later ones yet.
        for target, is_spam in revisits(model, example, example.entry_id in hard, last=example.entry_id):
            again.setdefault(target, _Visit(example.entry_id, target, is_spam))
    stepper.visit(again.values())
    return [tuple(taken) for taken in stepper.taken.values()]


class _Stepper:
    """`taken` has each lesson's steps."""

    def __init__(self, model: SpamModel, examples: Sequence[Example], past: Past) -> None:
        self._model, self._past = model, past
        self._features = {each.entry_id: each.features for each in examples}
        self.taken: dict[int, list[tuple[int, int]]] = {each.entry_id: [] for each in examples}
        # What each slot's weight has gained since the table was last read.
        self._gains = np.zeros(SLOTS, np.float32)

    def visit(self, visits: Iterable[_Visit]) -> set[int]:
        """Gives the targets that were off their margin."""
        waiting, found = iter(visits), set()
        while part := list(islice(waiting, _PART)):
            found.update(self._visit_part(part))
        return found

    def _visit_part(self, visits: list[_Visit]) -> list[int]:
        model, gains, found = self._model, self._gains, []
        features = [self._features_of(each.target) for each in visits]
        weighed = weigh_learned(model, features, [each.is_spam for each in visits])
        vector = weighed.vector
        values = vector.values.astype(np.float32) / VALUE
        for number, (lesson, target, is_spam, share) in enumerate(visits):
            span = slice(*vector.bounds[number : number + 2])
            counts, linear, lone = weighed.evidence[number]
            if found:
                linear += float(gains.take(vector.slots[span]).dot(values[span]))
            held = model.amounts.get(target, 0)
            if lacking := shortfall(model, Evidence(counts, linear, lone), is_spam, held):
                found.append(target)
            if amount := round(lacking * share):
                model.step(target, vector.of(number), amount)
                np.add.at(
                    gains, vector.slots[span], values[span] * ((amount if is_spam else -amount) / AMOUNT)
                )
                self.taken[lesson].append((target, amount))
        if found:
            gains[vector.slots] = 0
        return found

    def _features_of(self, entry_id: int) -> Features:
        return self._features[entry_id] if entry_id in self._features else self._past.features(entry_id)
