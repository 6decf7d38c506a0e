"""Give a lesson other features while it keeps its place among the rest. Nothing here fails.

The model is a sum over lessons, so the result is that of a ledger which had always held the new entry.
"""

from collections import Counter

from msgspec.structs import replace

from nbfilter.entry import SPAM_ID, Amounts, Entry
from nbfilter.model.spam.scoring import Recall, SpamModel
from nbfilter.model.spam.training import Example, margin, train, wanted_margin

# The share of its margin that a lesson must have lost. With 3,000 lessons whose spam had been wrapped, 0 left
# 44% of new spam caught and 0.5 left 72%. Retraining all of them doubled an ordinary model's ranking errors.
_RETRAINED_BELOW = 0.5


def swap(model: SpamModel, old: Entry, new: Entry) -> None:
    """The two may differ in their features, and in the steps that they took on themselves."""
    gain = _own_amount(model, new) - _own_amount(model, old)
    if old.features is new.features:
        model.step(old.id, model.vector(new.features), gain)
        return
    is_spam, counted = old.class_id == SPAM_ID, _is_counted(model, old)
    was, now, held = model.vector(old.features), model.vector(new.features), model.amounts.get(old.id, 0)
    model.step(old.id, was, -held)
    model.enter(old.id, was, is_spam, -1, counted)
    model.enter(old.id, now, is_spam, 1, counted)
    model.step(old.id, now, held + gain)


def retrain(model: SpamModel, entry: Entry, recall: Recall) -> Counter[int]:
    """Train a lesson as if it came last, if it now falls far short. Gives what each lesson's amount gained.

    A filter's markup made spam so easy to tell that little else was learned of it, or of the good mail.
    """
    is_spam, counted, vector = (
        entry.class_id == SPAM_ID,
        _is_counted(model, entry),
        model.vector(entry.features),
    )
    goal = wanted_margin(model, is_spam)
    if margin(model, model.evidence(vector, counted_as=is_spam), is_spam) >= goal * _RETRAINED_BELOW:
        return Counter()
    held = model.amounts.get(entry.id, 0)
    model.step(entry.id, vector, -held)
    model.enter(entry.id, vector, is_spam, -1, counted)
    evidence = model.evidence(vector, counted_as=None if counted else is_spam)
    example = Example(
        entry.id,
        entry.identity,
        is_spam,
        entry.features,
        evidence,
        is_correction=False,
        is_counted=counted,
    )
    gains = Counter({entry.id: -held})
    for target, amount in train(model, example, recall):
        gains[target] += amount
    if gains[entry.id] < 0:
        # Spam starts with part of its amount, and this one had already earned more.
        model.step(entry.id, vector, -gains.pop(entry.id))
    return gains


def credited(model: SpamModel, entry: Entry, gain: int) -> Entry:
    """The entry, with this gain as a step on itself. A recount would pass over a step on a later lesson."""
    others = tuple(step for step in _amounts(model, entry) if step[0] != entry.id)
    amounts = (*others, (entry.id, _own_amount(model, entry) + gain))
    side = "shared" if model is model.shared else "private"
    return entry._replace(steps=replace(entry.steps, **{side: amounts}))


def _is_counted(model: SpamModel, entry: Entry) -> bool:
    return model is model.shared or not entry.shared


def _amounts(model: SpamModel, entry: Entry) -> Amounts:
    return entry.steps.shared if model is model.shared else entry.steps.private


def _own_amount(model: SpamModel, entry: Entry) -> int:
    return sum(amount for target, amount in _amounts(model, entry) if target == entry.id)
