"""Put verdicts in the record, and join lessons to the verdicts that they answer. It raises StoreError."""

import time
from collections.abc import Sequence

from nbfilter.delivery import Delivery
from nbfilter.engine import classes
from nbfilter.engine.grounds import keys_of
from nbfilter.entry import Entry
from nbfilter.lessons import Outcome, Reading, Receipt
from nbfilter.origin import Origin
from nbfilter.store import verdict_log
from nbfilter.store.database import Database, Session
from nbfilter.store.packing import Packer
from nbfilter.store.past_lessons import Label
from nbfilter.store.verdict_log import Reaction
from nbfilter.verdict import SPAM


def record(database: Database, deliveries: Sequence[Delivery], budget: int) -> int:
    """Gives the number of them that were corrected while they waited in memory."""
    with database.writing() as session:
        verdict_log.add(database, session, deliveries, budget)
        reactions, packer = [], Packer()
        for lesson in verdict_log.lessons_since(session, min(each.at for each in deliveries)):
            at, owner, class_id, name, hint, sent_at, origin, features = lesson
            reading = Reading(b"", packer.unpack_features(features), sent_at, origin=Origin.unpacked(origin))
            label = classes.FIXED_NAMES.get(class_id) or str(name)
            reactions.append(Reaction(at, owner, label, bool(hint), *keys_of(reading)))
        return verdict_log.add_reactions(session, reactions)


def note_lessons(
    session: Session, lessons: Sequence[tuple[Reading, object, str, bool, bool]], receipts: Sequence[Receipt]
) -> int:
    """The lessons are as `teaching.Checked`. Gives the number of corrections."""
    if verdict_log.is_empty(session):
        return 0
    now = time.time()
    reactions = [
        Reaction(now, owner, receipt.now or "", hint, *keys_of(each))
        for (reading, _, owner, hint, _), receipt in zip(lessons, receipts, strict=True)
        # A hint that changed nothing may have met a firmer lesson, whose class is then in the receipt.
        if (receipt.now or receipt.was) and not (hint and receipt.outcome == Outcome.UNCHANGED)
        for each in (reading, reading.reported if (receipt.now or receipt.was) == SPAM else None)
        if each
    ]
    return verdict_log.add_reactions(session, reactions)


def note_undone(session: Session, undone: Sequence[tuple[Entry, Label | None, str | None]]) -> None:
    """Each is an entry that was taken back, the label that its message has again, and that label's name."""
    now, reactions = time.time(), []
    for entry, label, name in undone:
        keys = keys_of(Reading(b"", entry.features, entry.sent_at, origin=Origin.unpacked(entry.origin)))
        reactions.append(Reaction(now, entry.owner, "", False, *keys))
        if label and name:
            reactions.append(Reaction(label.given_at, entry.owner, name, bool(label.hint), *keys))
    verdict_log.add_reactions(session, reactions)
