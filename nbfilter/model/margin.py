"""Train the linear correction to make up what the counts lack of a margin of 1.

It is dual coordinate ascent on a support vector machine's objective: one amount a message. A message that
needs an amount also revisits a few earlier ones, of both sides in turn.
"""

from collections.abc import Iterator
from typing import NamedTuple

from nbfilter.entry import Moves
from nbfilter.model.spam import AMOUNT, Evidence, Placed, Recall, SpamModel
from nbfilter.model.weighting import logistic

# The bound on an amount is what keeps one wrong label from doing much harm.
_MOST = round(1.2 * AMOUNT)
_BAYES_SHARE = 0.9
_REVISITS = 6
_RECENCY = 5
_LONG_RUN = 50
_CALIBRATION_RATE = 3.0


class Example(NamedTuple):
    entry_id: int
    identity: bytes
    is_spam: bool
    placed: Placed
    evidence: Evidence
    foreseen: bool


def shortfall(score: float, is_spam: bool, held: int = 0) -> int:
    """The step that brings a message to the margin, keeping its amount between 0 and the most."""
    wanted = held + round(AMOUNT * (1 - (score if is_spam else -score)))
    return min(_MOST, max(0, wanted)) - held


def calibrate(model: SpamModel, example: Example, with_counts: bool) -> tuple[int, ...]:
    """Take one step of logistic regression for the slope from score to log-odds."""
    surprise = example.is_spam - logistic(model.log_odds(example.evidence, with_counts))
    score = model.maturity() * (with_counts * example.evidence.bayes + example.evidence.linear)
    step = model.calibration.plan([_CALIBRATION_RATE * surprise * score], example.foreseen)
    model.calibration.apply(step, 1)
    return step


def train(
    model: SpamModel, example: Example, recall: Recall, with_counts: bool, counted: bool = True
) -> Moves:
    """Changes the model just as applying an entry with these moves would."""
    entry_id, _, is_spam, placed, (bayes, linear), _ = example
    share = with_counts * _BAYES_SHARE * model.maturity()
    model.enter(entry_id, placed, is_spam, 1, counted)
    taken = []
    if amount := shortfall(share * bayes + linear, is_spam):
        model.step(entry_id, placed, amount)
        taken.append((entry_id, amount))
    share = with_counts * _BAYES_SHARE * model.maturity()
    for target, side in _revisits(model, example, is_hard=bool(amount)):
        other = placed if target == entry_id else recall(target)
        bayes, linear = model.evidence(other, counted_as=side)
        if amount := shortfall(share * bayes + linear, side, model.amounts.get(target, 0)):
            model.step(target, other, amount)
            taken.append((target, amount))
    return tuple(taken)


def _revisits(model: SpamModel, example: Example, is_hard: bool) -> Iterator[tuple[int, bool]]:
    own, others = model.members[example.is_spam], model.members[not example.is_spam]
    # When all of one side is learned and then all of the other, the first has yet to meet the second.
    in_a_run = len(own) > _LONG_RUN and bool(others) and others[-1] < own[-_LONG_RUN]
    for turn in range(_REVISITS if is_hard else in_a_run and len(own) < 2 * len(others)):
        side = example.is_spam if turn % 2 else not example.is_spam
        # The draw comes from the message, so that a rebuild makes the same choices.
        draw = int.from_bytes(example.identity[2 * turn : 2 * turn + 2]) / 65536
        if turn == 0 or (in_a_run and side != example.is_spam):
            candidates = others
        else:
            candidates, draw = model.supports[side], draw**_RECENCY
        if candidates:
            yield candidates[-1 - int(draw * len(candidates))], side
