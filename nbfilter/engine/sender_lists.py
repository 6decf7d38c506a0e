"""Read and change the allow and block lists. A change is whole or not at all.

Text that names no sender is an InputError, and a failure of the database a StoreError.
"""

import time
from collections.abc import Iterable

from nbfilter.engine.replica import Replica
from nbfilter.entry import NOBODY
from nbfilter.errors import InputError
from nbfilter.message.senders import spelled
from nbfilter.store import sender_lists
from nbfilter.store.sender_lists import Action, Listed


def entries(replica: Replica, owner: str | None) -> list[Listed]:
    with replica.database.reading() as session:
        own = sender_lists.entries(session, owner)
        return own if owner is None else own + sender_lists.entries(session, NOBODY)


def add(replica: Replica, typed: str | Iterable[str], action: Action, owner: str) -> list[Listed]:
    senders, now = _spelled(typed), time.time()
    for sender in senders:
        if action == Action.ALLOW and sender.startswith("@") and "." not in sender:
            raise InputError(f"{sender} would allow a whole top-level domain; name a domain or an address")
    with replica.writing() as (ledger, cache):
        sender_lists.put(ledger.session, owner, senders, action, now)
        sender_lists.note_change(ledger.session, owner, cache.next_change())
        cache.list_changed(ledger, owner)
    return [Listed(owner or None, sender, action, now) for sender in senders]


def remove(replica: Replica, typed: str | Iterable[str], owner: str) -> list[Listed]:
    senders = _spelled(typed)
    with replica.writing() as (ledger, cache):
        held = {each.sender: each for each in sender_lists.entries(ledger.session, owner)}
        missing = [sender for sender in senders if sender not in held]
        if not missing:
            sender_lists.remove(ledger.session, owner, senders)
            sender_lists.note_change(ledger.session, owner, cache.next_change())
            cache.list_changed(ledger, owner)
    # Raised out here, since an error within a write costs the models that are in memory.
    if missing:
        raise InputError(f"not on the list for {owner or 'everyone'}: {', '.join(missing)}")
    return [held[sender] for sender in senders]


def _spelled(typed: str | Iterable[str]) -> list[str]:
    return list(dict.fromkeys(map(spelled, [typed] if isinstance(typed, str) else typed)))
