"""Train the linear weights to make up what the counts lack of a margin.

It is dual coordinate ascent on a support vector machine's objective: one amount a message. A message that
needs an amount also revisits a few earlier ones, of both sides in turn. Messages that come together are
all counted first, and only those that fall short of their margin are then taken in order.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from nbfilter.entry import Amounts
from nbfilter.model.spam.scoring import AMOUNT, Evidence, Recall, SpamModel
from nbfilter.model.spam.vectors import Vector

_DRAW_BYTES = 2


class Example(NamedTuple):
    """`evidence` is what the model made of the message before this lesson, and those that come with it.

    A private model does not count a lesson that the shared one has counted.
    """

    entry_id: int
    identity: bytes
    is_spam: bool
    vector: Vector
    evidence: Evidence
    is_correction: bool
    is_counted: bool = True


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


def train(model: SpamModel, examples: Sequence[Example], recall: Recall) -> list[Amounts]:
    """Changes the model just as applying entries with these amounts would, in this order."""
    shortfalls = [_shortfall(model, each.evidence, each.is_spam, held=0) for each in examples]
    first_share, to_come = _first_share(model), [0, 0]
    for each in examples:
        model.enter(each.entry_id, each.vector, each.is_spam, 1, each.is_counted)
        model.own_missed += each.is_counted and each.is_spam and each.is_correction
        to_come[each.is_spam] += 1
    vectors = {each.entry_id: each.vector for each in examples}
    amounts = []
    for example, shortfall in zip(examples, shortfalls, strict=True):
        entry_id, is_spam, taken = example.entry_id, example.is_spam, []
        to_come[is_spam] -= 1
        if shortfall and len(examples) > 1:
            # The others may have made up for it.
            shortfall = _shortfall(model, model.evidence(example.vector, counted_as=is_spam), is_spam, held=0)
        if amount := round(shortfall * first_share) if is_spam else shortfall:
            model.step(entry_id, example.vector, amount)
            taken.append((entry_id, amount))
        for target, side in _revisits(model, example, bool(shortfall), to_come):
            if is_spam and target == entry_id:
                continue
            other, held = vectors.get(target) or recall(target), model.amounts.get(target, 0)
            if amount := _shortfall(model, model.evidence(other, counted_as=side), side, held):
                model.step(target, other, amount)
                taken.append((target, amount))
        amounts.append(tuple(taken))
    return amounts


def _first_share(model: SpamModel) -> float:
    rule, spam = model.parameters.training, model.messages[True]
    return 1 - (1 - rule.first_spam_share) * spam / (spam + rule.first_spam_onset)


def _shortfall(model: SpamModel, evidence: Evidence, is_spam: bool, held: int) -> int:
    """The step that brings a message to the margin, keeping its amount between 0 and the most."""
    rule = model.parameters.training
    wanted = held + round(AMOUNT * (wanted_margin(model, is_spam) - margin(model, evidence, is_spam)))
    return min(round(rule.most_amount * AMOUNT), max(0, wanted)) - held


def _revisits(
    model: SpamModel, example: Example, is_hard: bool, to_come: list[int]
) -> Iterator[tuple[int, bool]]:
    """Never the last few of each side that are still `to_come`: a replay would not know them yet."""
    rule, is_spam = model.parameters.training, example.is_spam
    own, others = model.members[is_spam], model.members[not is_spam]
    owned, opposed = len(own) - to_come[is_spam], len(others) - to_come[not is_spam]
    # When all of one side is learned and then all of the other, the first has yet to meet the second.
    in_a_run = owned > rule.long_run and opposed > 0 and others[opposed - 1] < own[owned - rule.long_run]
    for turn in range(rule.revisits if is_hard else in_a_run and owned < 2 * opposed):
        side = is_spam if turn % 2 else not is_spam
        # The draw comes from the message, so that a rebuild makes the same choices.
        draw = int.from_bytes(example.identity[_DRAW_BYTES * turn :][:_DRAW_BYTES]) / 256**_DRAW_BYTES
        if turn == 0 or (in_a_run and side != is_spam):
            candidates, count = others, opposed
        else:
            candidates, count, draw = model.supports[side], len(model.supports[side]), draw**rule.recency
        if count:
            yield candidates[count - 1 - int(draw * count)], side
