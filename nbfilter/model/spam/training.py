"""Train the linear weights to make up what the counts lack of a margin.

It is dual coordinate ascent on a support vector machine's objective: one amount a message. A message that
needs an amount also revisits a few earlier ones, of both sides in turn.
"""

from bisect import bisect_right
from collections.abc import Iterator
from math import inf
from typing import NamedTuple

from nbfilter.entry import Amounts
from nbfilter.features import Features
from nbfilter.model.spam.evidence import Evidence
from nbfilter.model.spam.scoring import Recall, SpamModel
from nbfilter.model.spam.vectors import AMOUNT

_DRAW_BYTES = 2


class Example(NamedTuple):
    """`evidence` is what the model made of the message before this lesson, and those that come with it.

    A private model does not count a lesson that the shared one has counted.
    """

    entry_id: int
    identity: bytes
    is_spam: bool
    features: Features
    evidence: Evidence
    is_correction: bool
    is_counted: bool = True

    @property
    def is_counted_miss(self) -> bool:
        return self.is_counted and self.is_spam and self.is_correction


def margin(model: SpamModel, evidence: Evidence, is_spam: bool) -> float:
    """How far a message scores on its own side."""
    score = model.parameters.training.count_share * model.maturity() * evidence.counts + evidence.linear
    return score if is_spam else -score


def wanted_margin(model: SpamModel, is_spam: bool) -> float:
    rule = model.parameters.training
    return rule.spam_margin if is_spam else rule.ham_margin


def is_clear(model: SpamModel, evidence: Evidence, is_spam: bool) -> bool:
    """Whether a message has its margin already."""
    return margin(model, evidence, is_spam) >= wanted_margin(model, is_spam)


def train(model: SpamModel, example: Example, recall: Recall) -> Amounts:
    """Changes the model just as applying an entry with these amounts would."""
    entry_id, is_spam, vector = example.entry_id, example.is_spam, model.vector(example.features)
    lacking = shortfall(model, example.evidence, is_spam, held=0)
    amount = round(lacking * first_share(model)) if is_spam else lacking
    model.enter(entry_id, vector, is_spam, 1, example.is_counted)
    model.own_missed += example.is_counted_miss
    taken = []
    if amount:
        model.step(entry_id, vector, amount)
        taken.append((entry_id, amount))
    for target, side in revisits(model, example, is_hard=bool(lacking)):
        other = vector if target == entry_id else recall(target)
        held = model.amounts.get(target, 0)
        if amount := shortfall(model, model.evidence(other, counted_as=side), side, held):
            model.step(target, other, amount)
            taken.append((target, amount))
    return tuple(taken)


def first_share(model: SpamModel) -> float:
    """How much of its amount a spam takes when it is learned."""
    rule, spam = model.parameters.training, model.messages[True]
    return 1 - (1 - rule.first_spam_share) * spam / (spam + rule.first_spam_onset)


def shortfall(model: SpamModel, evidence: Evidence, is_spam: bool, held: int) -> int:
    """The step that brings a message to the margin, keeping its amount between 0 and the most."""
    rule = model.parameters.training
    wanted = held + round(AMOUNT * (wanted_margin(model, is_spam) - margin(model, evidence, is_spam)))
    return min(round(rule.most_amount * AMOUNT), max(0, wanted)) - held


def revisits(
    model: SpamModel, example: Example, is_hard: bool, last: float = inf
) -> Iterator[tuple[int, bool]]:
    """Each lesson to train again, and its side. None has a higher number than `last`."""
    rule, is_spam = model.parameters.training, example.is_spam
    own, others = model.members[is_spam], model.members[not is_spam]
    owned, opposed = bisect_right(own, last), bisect_right(others, last)
    # When all of one side is learned and then all of the other, the first has yet to meet the second.
    in_a_run = owned > rule.long_run and opposed > 0 and others[opposed - 1] < own[owned - rule.long_run]
    for turn in range(rule.revisits if is_hard else in_a_run and owned < 2 * opposed):
        side = is_spam if turn % 2 else not is_spam
        # The draw comes from the message, so that a rebuild makes the same choices.
        draw = int.from_bytes(example.identity[_DRAW_BYTES * turn :][:_DRAW_BYTES]) / 256**_DRAW_BYTES
        if turn == 0 or (in_a_run and side != is_spam):
            candidates = others
        else:
            candidates, draw = model.supports[side], draw**rule.recency
        if known := bisect_right(candidates, last):
            target = candidates[known - 1 - int(draw * known)]
            if not (is_spam and target == example.entry_id):
                yield target, side
