"""Erase all that is held about one user. Every failure is a StoreError.

Many lessons are taken back in steps, so that others can write meanwhile. If it is cut short, run it again.
"""

import logging

from nbfilter.engine import reviewing
from nbfilter.engine.model_cache import ModelCache
from nbfilter.engine.replica import Replica
from nbfilter.engine.teaching import Teacher
from nbfilter.engine.upkeep import give_way
from nbfilter.store import history, mailbox_state, moves, relearned, sender_lists
from nbfilter.store.database import Session
from nbfilter.store.ledger import Ledger
from nbfilter.store.schema import TABLES

log = logging.getLogger(__name__)

_LESSONS_A_STEP = 1000


def is_known(session: Session, owner: str) -> bool:
    return any(
        session.run(f"SELECT 1 FROM {table.name} WHERE owner = ? LIMIT 1", (owner,))
        for table in TABLES
        if "owner" in table.columns
    )


def remove_user(replica: Replica, owner: str) -> int:
    """Damaged lessons go too, as there is no knowing whose they are."""
    with replica.reading() as ledger:
        damaged = [lesson.id for lesson in ledger.damaged()]

    def without_damage(ledger: Ledger) -> ModelCache:
        for lesson in ledger.drop_damaged(damaged):
            log.warning("%s was damaged, and is dropped", lesson)
        # What they taught cannot be taken back, so the model is counted again from the rest.
        ledger.put_chunks([])
        return ModelCache(ledger, replica.config, replica.scorer)

    if damaged:
        with replica.writing(anew=without_damage):
            pass
    with replica.reading() as ledger:
        head, ids = ledger.state().head, [lesson.id for lesson in ledger.summaries(owner)]
    removed = _take_back_most(replica, ids)
    with replica.writing(erase=True) as (ledger, cache):
        for entry in ledger.lessons_of(owner):
            cache.take_back(ledger, entry)
            removed += 1
        cache.next_change()
        cache.classes_changed(owner)
        ledger.erase_owner(owner)
        mailbox_state.erase_owner(ledger.session, owner)
        moves.erase_owner(ledger.session, owner)
        sender_lists.erase_owner(ledger.session, owner)
        cache.list_changed(ledger, owner)
        history.erase_owner(ledger.session, owner)
        if ids:
            reviewing.after_taking_back(Teacher(ledger, cache, replica.config.model), min(ids), head)
    replica.database.scrub()
    reviewing.catch_up(replica)
    return removed


def _take_back_most(replica: Replica, ids: list[int]) -> int:
    """Each step writes a checkpoint, which erases what the step before it took."""
    removed = 0
    for end in range(_LESSONS_A_STEP, len(ids), _LESSONS_A_STEP):
        with replica.writing(last=True) as (ledger, cache):
            for entry in ledger.entries(
                relearned.in_force_among(ledger.session, ids[end - _LESSONS_A_STEP : end])
            ):
                cache.take_back(ledger, entry)
                removed += 1
        give_way()
    return removed
