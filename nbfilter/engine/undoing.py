"""Give each of a user's messages the label that it had at some time, or none. Trouble is a StoreError.

Planning changes nothing, so that a person can be shown the plan first.
"""

import time
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from nbfilter.engine import recording, reviewing
from nbfilter.engine.classes import FIXED_NAMES
from nbfilter.engine.teaching import Teacher
from nbfilter.lessons import Outcome, Receipt
from nbfilter.store import forgotten, past_lessons
from nbfilter.store.ledger import Ledger
from nbfilter.store.past_lessons import Label


class UndoPlan(NamedTuple):
    """`spared` counts the lessons of a first training that were learned in that time, and stay."""

    receipts: list[Receipt]
    spared: int


class _Step(NamedTuple):
    """`entry_id` is None for a message that is forgotten now, and `earlier` for one that will be."""

    identity: bytes
    entry_id: int | None
    earlier: Label | None
    receipt: Receipt


def plan(ledger: Ledger, owner: str, since: float, first_training: bool) -> UndoPlan:
    receipts = [step.receipt for step in _steps(ledger, owner, since, first_training)]
    spared = 0 if first_training else past_lessons.first_trained_since(ledger.session, owner, since)
    return UndoPlan(receipts, spared)


def undo(teacher: Teacher, owner: str, since: float, first_training: bool) -> list[Receipt]:
    ledger, session = teacher.ledger, teacher.ledger.session
    steps = list(_steps(ledger, owner, since, first_training))
    head, undone = teacher.cache.head, []
    for step in steps:
        if step.entry_id is None:
            entry = forgotten.entry(session, ledger.packer, owner, step.identity)
            forgotten.unnote(session, owner, step.identity)
            teacher.cache.next_change()
        else:
            entry = ledger.entry(step.entry_id)
            teacher.cache.take_back(ledger, entry)
        if step.earlier:
            teacher.restore(entry, step.earlier)
        else:
            forgotten.note(session, entry, time.time())
        undone.append((entry, step.earlier, step.receipt.now))
    recording.note_undone(session, undone)
    if taken := [step.entry_id for step in steps if step.entry_id is not None]:
        teacher.learner.finish()
        reviewing.after_taking_back(teacher, min(taken), head, owner)
    return [step.receipt for step in steps]


def _steps(ledger: Ledger, owner: str, since: float, first_training: bool) -> Iterator[_Step]:
    """Lessons are taken back from the latest, and then what was forgotten is restored."""
    session = ledger.session
    names = FIXED_NAMES | {known.id: known.name for known in ledger.classes(owner)}
    taught: dict[bytes, int | None] = dict(past_lessons.learned_since(session, owner, since, first_training))
    for identity in forgotten.since(session, owner, since):
        if identity not in taught and ledger.find(owner, identity) is None:
            taught[identity] = None
    for identity, entry_id in taught.items():
        labels = [] if entry_id is None else past_lessons.labels(session, owner, identity, entry_id)
        if entry_id is not None and not labels:
            # It is damaged, and already counts as never learned.
            continue
        standing = (
            label
            for label in chain(labels, forgotten.labels(session, owner, identity))
            if label.given_at < since or (label.first_training and not first_training)
        )
        was = next((names[label.class_id] for label in labels if label.class_id is not None), None)
        if (earlier := next(standing, None)) and earlier.class_id is not None:
            outcome = Outcome.RELABELLED if was else Outcome.LEARNED
            yield _Step(identity, entry_id, earlier, Receipt(outcome, was, names[earlier.class_id]))
        elif was:
            yield _Step(identity, entry_id, None, Receipt(Outcome.FORGOTTEN, was, None))
