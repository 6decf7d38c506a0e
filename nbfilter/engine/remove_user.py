"""Erase all that is held about one user, in one transaction. Every failure is a StoreError."""

from nbfilter.engine.replica import Replica
from nbfilter.store import history, mailbox_state, moves, sender_lists


def remove_user(replica: Replica, owner: str) -> int:
    with replica.writing(erase=True) as (ledger, cache):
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
