"""Learn every message in the ledger again, in its order, from nothing, while others go on learning.

The learning is done in a scratch copy, and one short commit puts its outcome in force. Whatever fails or is
killed before that leaves the model as it was. Every failure is a StoreError.
"""

import time
from collections import deque
from collections.abc import Iterator

from nbfilter.engine import reviewing
from nbfilter.engine.model_cache import ModelCache
from nbfilter.engine.replica import Replica
from nbfilter.engine.teaching import Teacher
from nbfilter.engine.upkeep import give_way
from nbfilter.entry import Entry
from nbfilter.store import moves, relearned, teachers
from nbfilter.store.database import Row, Session
from nbfilter.store.ledger import Damaged, Ledger
from nbfilter.store.packing import Packer
from nbfilter.store.scratch import scratch_session

# Enough to spread the cost of a commit.
_LESSONS_A_STEP = 500
# At most this many are learned while other writers wait, at about a millisecond each.
_LAST_LESSONS = 50
_TURN_SECONDS = 0.1


def rebuild(replica: Replica) -> list[Damaged]:
    """Gives the damaged entries that were dropped. The saved counts are never read, so this mends them."""
    while True:
        with replica.upkeep.rebuilding() as is_free:
            if is_free:
                dropped = _rebuild(replica)
                break
        time.sleep(_TURN_SECONDS)
    reviewing.catch_up(replica)
    return dropped


def _rebuild(replica: Replica) -> list[Damaged]:
    database, packer = replica.database, Packer()
    _clear_staged(replica)
    with database.writing() as session:
        mark = relearned.begin(session)
    with scratch_session() as scratch:
        copy = _Copy(replica, Ledger(scratch, packer))
        is_done = False
        while not is_done:
            # The read is over before the learning begins: SQLite cannot reuse its WAL under a reader.
            with database.reading() as session:
                copy.follow(Ledger(session, packer))
                lessons = copy.fetch(Ledger(session, packer))
            rows = copy.learn(lessons)
            with database.writing() as session:
                mark = relearned.stage(session, mark, rows)
                is_done = not copy.waiting and _finish(replica, copy, Ledger(session, packer), mark)
    with database.writing() as session:
        reviewing.enrol_everyone(Ledger(session, packer))
    _clear_staged(replica)
    return copy.dropped


def _finish(replica: Replica, copy: "_Copy", ledger: Ledger, mark: int) -> bool:
    """Put the copy in force, unless too much has changed since it last looked."""
    state = ledger.state()
    if state.head - copy.seen > _LAST_LESSONS or state.horizon > copy.seen:
        return False
    copy.follow(ledger)
    while copy.waiting:
        mark = relearned.stage(ledger.session, mark, copy.learn(copy.fetch(ledger)))
    relearned.put_in_force(ledger.session)
    copy.dropped = ledger.drop_damaged(sorted(copy.suspects))
    replica.upkeep.checkpoint(ledger, copy.cache.spam, state.head + 1, erase=True)
    return True


def _clear_staged(replica: Replica) -> None:
    has_more = True
    while has_more:
        give_way()
        with replica.database.writing() as session:
            has_more = relearned.clear_some(session)


class _Copy:
    """The lessons that have been learned again, and their models. `seen` is the last change looked at."""

    def __init__(self, replica: Replica, scratch: Ledger) -> None:
        self._scratch = scratch
        self._settings = replica.config.model
        self.seen = 0
        self.waiting: deque[int] = deque()
        self.dropped: list[Damaged] = []
        with replica.reading() as ledger:
            self.suspects = {lesson.id for lesson in ledger.damaged()}
            contacts = teachers.contacts_since(ledger.session, 0)
        scratch.session.run_many(teachers.CONTACTS.insert(), [(*contact, 0) for contact in contacts])
        self.cache = ModelCache(scratch, replica.config, replica.scorer)

    def follow(self, ledger: Ledger) -> None:
        """Take in what others have changed."""
        state = ledger.state()
        if state.head == self.seen:
            return
        for owner in ledger.owners_with_changed_classes(self.seen):
            for known in ledger.classes(owner):
                # A deleted folder may come back, so its mail is learned as it first was.
                self._scratch.put_class(known._replace(active=True), 0)
            self.cache.classes_changed(owner)
        if state.horizon <= self.seen:
            touched = relearned.touched_since(ledger.session, self.seen)
        else:
            touched = relearned.differing(self._scratch.session, ledger.session)
        for entry_id in relearned.in_force_among(self._scratch.session, touched):
            self._bring_level(ledger, self._scratch.entry(entry_id))
        self.cache.settle(self._scratch)
        self.waiting += relearned.added_since(ledger.session, self.seen)
        self.seen = state.head

    def fetch(self, ledger: Ledger) -> list[Entry]:
        """The next few lessons."""
        some = [self.waiting.popleft() for _ in range(min(_LESSONS_A_STEP, len(self.waiting)))]
        # The last round is not cut in two.
        while self.waiting and any(each.steps.follows for each in _in_force(ledger, [self.waiting[0]])):
            some.append(self.waiting.popleft())
        ids = relearned.in_force_among(ledger.session, some)
        lessons = list(ledger.entries(ids))
        self.suspects |= set(ids) - {lesson.id for lesson in lessons}
        _copy_moves(ledger.session, self._scratch.session, lessons)
        return lessons

    def learn(self, lessons: list[Entry]) -> list[Row]:
        """Gives what there is to stage."""
        Teacher(self._scratch, self.cache, self._settings).relearn(lessons)
        return relearned.values_of(self._scratch.session, [lesson.id for lesson in lessons])

    def _bring_level(self, ledger: Ledger, old: Entry) -> None:
        """A lesson that was learned here has since been taken back, or its mail has been read again."""
        now = next(_in_force(ledger, [old.id]), None)
        if now is None:
            self.suspects.add(old.id)
            self.cache.take_back(self._scratch, old)
            return
        new = now._replace(private=old.private, corrected=old.corrected, against=old.against, steps=old.steps)
        if old.private:
            self.cache.user(self._scratch, old.owner)
        self.cache.amend(self._scratch, old, new)
        self._scratch.amend(old, new, self.cache.next_change())


def _in_force(ledger: Ledger, ids: list[int]) -> Iterator[Entry]:
    return ledger.entries(relearned.in_force_among(ledger.session, ids))


def _copy_moves(source: Session, target: Session, lessons: list[Entry]) -> None:
    """A lesson that answers one of `sort`'s moves is a correction."""
    sorted_for = {owner for owner in {lesson.owner for lesson in lessons} if moves.has_any(source, owner)}
    sql = f"SELECT {', '.join(moves.TABLE.columns)} FROM moves WHERE owner = ? AND identity = ?"
    for lesson in lessons:
        if lesson.owner in sorted_for:
            target.run_many(moves.TABLE.upsert(), source.run(sql, (lesson.owner, lesson.identity)))
