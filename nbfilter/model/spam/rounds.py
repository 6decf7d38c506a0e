"""Train a round of lessons: count them all, and step in order those that fall short. Nothing here fails.

The tables are read for several messages at once, and so do not show the steps taken among those. Each score
is put right for that before its own step, or ten copies of a message would each take the whole step.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np

from nbfilter.entry import Amounts
from nbfilter.features import Features
from nbfilter.model.arithmetic import Singles, Whole
from nbfilter.model.spam.evidence import Evidence, Weighed
from nbfilter.model.spam.scoring import Recall, SpamModel, weigh
from nbfilter.model.spam.tables import SLOTS
from nbfilter.model.spam.training import Example, first_share, is_clear, revisits, shortfall, train
from nbfilter.model.spam.vectors import AMOUNT, VALUE

# So many messages are weighed at once. The arrays for more would not stay in a processor's second cache.
_PART = 16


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


class Trainer:
    """`recall` gives a learned message's vector by its entry's number, and `features` only its features."""

    def __init__(self, recall: Recall, features: Callable[[int], Features]) -> None:
        self._recall, self._features = recall, features

    @cached_property
    def _gains(self) -> Singles:
        """What each slot's weight has gained since the table was last read."""
        return np.zeros(SLOTS, np.float32)

    def train(self, model: SpamModel, examples: Sequence[Example]) -> dict[int, Amounts]:
        """Each entry's amounts. The model changes just as it would by applying those, in this order."""
        if len(examples) <= 1:
            return {example.entry_id: train(model, example, self._recall) for example in examples}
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
        in_hand = {each.entry_id: each.features for each in examples}
        first = list(self._steps(model, doubtful, in_hand))
        hard = {visit.target for visit, _ in first}
        again: dict[int, _Visit] = {}
        for each in examples:
            # A replay of this lesson would not know the later ones yet.
            for target, is_spam in revisits(model, each, each.entry_id in hard, last=each.entry_id):
                again.setdefault(target, _Visit(each.entry_id, target, is_spam))
        taken: dict[int, Amounts] = dict.fromkeys(in_hand, ())
        for visit, amount in chain(first, self._steps(model, list(again.values()), in_hand)):
            if amount:
                taken[visit.lesson] += ((visit.target, amount),)
        return taken

    def _steps(
        self, model: SpamModel, visits: list[_Visit], in_hand: dict[int, Features]
    ) -> Iterator[tuple[_Visit, int]]:
        """Those whose targets were off their margin, each with the step that has been taken."""
        for start in range(0, len(visits), _PART):
            part, gains = visits[start : start + _PART], self._gains
            features = [in_hand[e.target] if e.target in in_hand else self._features(e.target) for e in part]
            weighed = weigh_learned(model, features, [each.is_spam for each in part])
            vector, stepped = weighed.vector, list[Whole]()
            values = (vector.units / np.float32(VALUE)).astype(np.float32).repeat(vector.sizes)
            for number, visit in enumerate(part):
                span = slice(*vector.bounds[number : number + 2])
                slots, (counts, linear, lone) = vector.slots[span], weighed.evidence[number]
                if stepped:
                    linear += float(gains.take(slots).dot(values[span]))
                held = model.amounts.get(visit.target, 0)
                lacking = shortfall(model, Evidence(counts, linear, lone), visit.is_spam, held)
                if amount := round(lacking * visit.share):
                    model.step(visit.target, vector.of(number), amount)
                    np.add.at(gains, slots, values[span] * ((amount if visit.is_spam else -amount) / AMOUNT))
                    stepped.append(slots)
                if lacking:
                    yield visit, amount
            for slots in stepped:
                gains[slots] = 0
