"""Count what the ledger holds. Every failure is a StoreError."""

import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from nbfilter.engine.classes import FIXED_NAMES
from nbfilter.engine.identities import identities
from nbfilter.engine.replica import Replica
from nbfilter.entry import NOBODY
from nbfilter.lessons import Reading
from nbfilter.store import mailbox_state, outdated, teachers
from nbfilter.store.ledger import Ledger
from nbfilter.tokens.tokeniser import VERSION
from nbfilter.verdict import HAM, SPAM

# Long enough for someone who was away for the week to see it.
_RESTORES_SHOWN_SECONDS = 14 * 24 * 3600


class Status(NamedTuple):
    """`classes` counts learned messages: one user's, or with no user everyone's. `ready` can call spam.

    `shared` counts the shared model's ham, spam and teachers, and the most lessons from one. `discounted`
    names the sides that are kept out of it, for each user whom the others contradict.
    `not_filed` says of one user's classes why each gets no mail: "sorting off", "folder gone" or "dormant".
    `old` counts the lessons that an older tokeniser read, and `to_reread` those of them in watched mailboxes.
    `restored` counts, by user, the messages that kept their lessons when a recent restore misplaced them.
    """

    location: str
    size: int
    tokeniser: int
    users: int
    classes: dict[str, int]
    ready: bool
    shared: dict[str, int]
    discounted: dict[str, list[str]]
    not_filed: dict[str, str]
    restored: dict[str, int]
    old: int = 0
    to_reread: int = 0

    @property
    def rereading(self) -> str:
        """How far the old lessons have got, in words."""
        text = (
            f"{self.old} of {sum(self.classes.values())} lessons are from an older tokeniser, and still count"
        )
        if self.to_reread:
            return f"{text}; the daemon has {self.to_reread} left to read again"
        return f"{text}; the daemon reads them again if it finds their mail"


def status_of(replica: Replica, owner: str | None) -> Status:
    with replica.reading() as ledger:
        held, size = _counted(ledger), replica.database.size(ledger.session)
        tally, standings = ledger.shared_tally().values(), teachers.standings(ledger.session)
        old = outdated.count(ledger.session, VERSION, owner)
        restored = mailbox_state.restored_since(ledger.session, time.time() - _RESTORES_SHOWN_SECONDS)
        to_reread = old and outdated.count_in_sight(ledger.session, VERSION, owner)
    ham, spam = (sum(sides[is_spam] for sides in tally) for is_spam in (False, True))
    shared = {HAM: ham, SPAM: spam, "teachers": len(tally), "most_from_one": max(map(sum, tally), default=0)}
    ready = min(ham, spam) >= replica.scorer.parameters.spam.enough
    sides = {
        each.owner: [name for name in (HAM, SPAM) if each.is_discounted(name == SPAM)] for each in standings
    }
    discounted = {user: names for user, names in sides.items() if names and owner in (None, user)}
    counts: Counter[str] = Counter()
    for user, classes in held.items():
        if owner in (None, user):
            counts.update(classes)
    users = len(held.keys() - {NOBODY})
    ranked = dict(counts.most_common())
    reasons = {} if owner is None else _not_filed(replica, owner)
    not_filed = {name: reasons[name] for name in ranked if name in reasons}
    return Status(
        replica.database.location,
        size,
        VERSION,
        users,
        ranked,
        ready,
        shared,
        discounted,
        not_filed,
        {user: count for user, count in restored.items() if owner in (None, user)},
        old,
        to_reread,
    )


def _not_filed(replica: Replica, owner: str) -> dict[str, str]:
    replica.prepare(owner)
    with replica.following() as (ledger, cache):
        classes, folders = ledger.classes(owner), cache.user(ledger, owner).folders
        if not (replica.config.folders.sort and folders.sorts):
            return {known.name: "sorting off" for known in classes}
        dormant = folders.habits.dormant()
        return {
            known.name: "dormant" if known.active else "folder gone"
            for known in classes
            if not known.active or dormant[folders.columns[known.id]]
        }


def classes_by_user(replica: Replica) -> dict[str, Counter[str]]:
    with replica.reading() as ledger:
        return _counted(ledger)


def label_of(replica: Replica, owner: str, reading: Reading) -> str | None:
    with replica.reading() as ledger:
        found = ledger.find_all(owner, identities(reading))
        names = FIXED_NAMES | {known.id: known.name for known in ledger.classes(owner)}
    return names[found[-1].class_id] if found else None


def untaught(replica: Replica, owner: str, readings: Sequence[Reading]) -> set[bytes]:
    with replica.reading() as ledger:
        taught = ledger.taught_among(owner, [each for reading in readings for each in identities(reading)])
    return {reading.identity for reading in readings if taught.isdisjoint(identities(reading))}


def _counted(ledger: Ledger) -> dict[str, Counter[str]]:
    names = FIXED_NAMES | {known.id: known.name for known in ledger.classes()}
    held: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for owner, class_id, messages in ledger.tally():
        held[owner][names.get(class_id, "?")] += messages
    return dict(held)
