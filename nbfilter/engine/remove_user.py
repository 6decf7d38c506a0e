"""Erase all that is held about one user, in one transaction. Every failure is a StoreError."""

import logging

from nbfilter.engine.model_cache import ModelCache
from nbfilter.engine.replica import Replica
from nbfilter.store import history, mailbox_state, moves, sender_lists
from nbfilter.store.ledger import Ledger

log = logging.getLogger(__name__)


def remove_user(replica: Replica, owner: str) -> int:
    """Damaged lessons go too, as there is no knowing whose they are."""
    with replica.reading() as ledger:
        is_damaged = bool(ledger.damaged())

    def without_damage(ledger: Ledger) -> ModelCache:
        for lesson in ledger.drop_damaged():
            log.warning("%s was damaged, and is dropped", lesson)
        # What they taught cannot be taken back, so the model is counted again from the rest.
        ledger.put_chunks([])
        return ModelCache(ledger, replica.config, replica.scorer)

    with replica.writing(erase=True, anew=without_damage if is_damaged else None) as (ledger, cache):
        removed = 0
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
    replica.database.scrub()
    return removed
