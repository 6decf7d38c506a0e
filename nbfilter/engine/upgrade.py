"""Follow a change of tokeniser by reading learned mail again. Every failure is a StoreError.

A rereading is no new lesson: only what the entry holds of its message changes.
"""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from nbfilter.engine.identities import identities
from nbfilter.engine.model_cache import ModelCache
from nbfilter.engine.rebuilding import rebuild
from nbfilter.engine.replica import Replica
from nbfilter.engine.teaching import Teacher
from nbfilter.engine.upkeep import give_way
from nbfilter.entry import NOBODY, Entry
from nbfilter.features import HASH_BITS
from nbfilter.lessons import Reading
from nbfilter.store import outdated, relearned
from nbfilter.store.ledger import Ledger
from nbfilter.tokens import tokeniser

# Enough to spread the cost of a commit, and few enough that the daemon's learning is not kept waiting.
_BATCH = 200


class Upgrade(NamedTuple):
    """Lessons read again from their mail, those that kept some groups, and those already current."""

    relearned: int
    kept: int
    current: int


def waiting(replica: Replica) -> int:
    with replica.reading() as ledger:
        return outdated.count(ledger.session, tokeniser.VERSION, but_for_trimmed=True)


def reread(replica: Replica, mail: Sequence[Reading], reader: str) -> int:
    """Amend the old lessons that mail from this user's mailbox may stand for, and give their number."""
    with replica.reading() as ledger:
        wanted = [
            (reading, owner)
            for owner in outdated.owners(ledger.session, tokeniser.VERSION, reader)
            for reading in mail
            if outdated.holds(ledger.session, tokeniser.VERSION, owner, identities(reading))
        ]
    if wanted:
        with replica.writing() as (ledger, cache):
            teacher = Teacher(ledger, cache, replica.config.model)
            for reading, owner in wanted:
                teacher.reread(reading, owner)
    return len(wanted)


def upgrade(replica: Replica, mail: Iterable[Reading]) -> Upgrade:
    """What is reread stays so if this is cut short."""
    with replica.reading() as ledger:
        old = outdated.count(ledger.session, tokeniser.VERSION)
        total = sum(messages for _, _, messages in ledger.tally())
    if not old:
        return Upgrade(0, 0, total)
    unread = iter(mail)
    while batch := list(islice(unread, _BATCH)):
        reread(replica, batch, NOBODY)
    with replica.reading() as ledger:
        unfound = outdated.ids(ledger.session, tokeniser.VERSION)
    for start in range(0, len(unfound), _BATCH):
        give_way()
        with replica.writing() as (ledger, cache):
            for entry in ledger.entries(
                relearned.in_force_among(ledger.session, unfound[start : start + _BATCH])
            ):
                _trim(ledger, cache, entry)
    rebuild(replica)
    with replica.reading() as ledger:
        kept = outdated.count(ledger.session, tokeniser.VERSION)
    return Upgrade(old - kept, kept, total - old)


def _trim(ledger: Ledger, cache: ModelCache, old: Entry) -> None:
    """Drop the groups that have changed their meaning. It stays old, so that its mail can yet be found."""
    version = abs(old.tokeniser)
    if version >= tokeniser.VERSION:
        return
    changed = [group for group, since in tokeniser.CHANGED_IN.items() if since > version]
    features = old.features[~np.isin(old.features >> HASH_BITS, changed)]
    if len(features) == len(old.features):
        ledger.set_tokeniser(old, -version)
        return
    new = old._replace(features=features, tokeniser=-version)
    cache.amend(ledger, old, new)
    ledger.amend(old, new, cache.next_change())
