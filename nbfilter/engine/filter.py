"""`Filter`: the one API that every front end calls. It checks input, and the engine's modules do the work.

What a user can mend is raised as an NBFilterError. No user is None, and a blank one is refused.
"""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from nbfilter.config.settings import Config
from nbfilter.delivery import Delivery
from nbfilter.engine import (
    audit,
    backup,
    classes,
    classifying,
    recording,
    reviewing,
    sender_lists,
    status,
    undoing,
    upgrade,
)
from nbfilter.engine.input_checks import checked_bytes, checked_message, checked_user
from nbfilter.engine.model_cache import check_training
from nbfilter.engine.reader import Reader
from nbfilter.engine.rebuilding import rebuild
from nbfilter.engine.remove_user import is_known, remove_user
from nbfilter.engine.replica import Replica
from nbfilter.engine.status import Status
from nbfilter.engine.teaching import Checked, Teacher
from nbfilter.engine.upgrade import Upgrade
from nbfilter.engine.users import user_of
from nbfilter.entry import NOBODY
from nbfilter.errors import InputError, StoreError
from nbfilter.explanation import Explanation
from nbfilter.lessons import Folder, Lesson, Reading, Receipt
from nbfilter.model.scorers import Scorer, scorer_for
from nbfilter.monitor import Monitor
from nbfilter.store.database import Database, Session
from nbfilter.store.history import History
from nbfilter.store.ledger import Damaged
from nbfilter.store.mailbox_state import MailboxState, Place
from nbfilter.store.opening import open_database
from nbfilter.store.sender_lists import Action, Listed
from nbfilter.tokens import tokeniser
from nbfilter.verdict import Verdict


class Filter:
    """The way in to a database, which is created if need be. Threads may share it; a fork may not."""

    def __init__(
        self,
        database: str | os.PathLike[str],
        config: Config | None = None,
        reader: Reader | None = None,
        scorer: Scorer | None = None,
        monitor: Monitor | None = None,
    ) -> None:
        location = os.fspath(database)
        self.config = config or Config(database=location)
        self.scorer = scorer or scorer_for(self.config.model)
        self.monitor = monitor or Monitor()
        self._reader = reader or Reader(self.config)
        self._plugins = self._reader.plugins
        self.plugin_faults: Counter[tuple[str, str]] = self._plugins.faults if self._plugins else Counter()
        self._database: Database = open_database(location)
        self._replica = Replica(self._database, self.config, self.scorer, location)
        reviewing.adopt(self._replica)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._replica.close()

    def keep_up(self) -> None:
        """For a daemon. With PostgreSQL, score from memory and follow the ledger a moment behind.

        There is then no query for each message, and scoring goes on while the server is down.
        """
        self._replica.keep_up()

    def load(self) -> None:
        """Read the shared model now, so that the first message need not wait for it."""
        with self._replica.following():
            pass

    def ping(self) -> None:
        """Raise a StoreError unless the database answers."""
        self._replica.ping()

    def last_restore(self) -> int:
        """A number that changes whenever a backup is restored."""
        return int(self._database.peek("SELECT restored FROM state")[0])

    @property
    def database_is_down(self) -> bool:
        """Whether `keep_up` has lost its server. It asks nothing, and so never waits."""
        return self._replica.is_away

    def user(self, address: str) -> str:
        return self._reader.user(address)

    def read(self, raw: bytes) -> Reading:
        """A Reading that can be learned, which an empty message cannot."""
        return self._reader.read(checked_message(raw))

    def read_many(self, raws: Sequence[bytes]) -> list[Reading]:
        """Quicker than one by one, for some tens of messages at a time."""
        return self._reader.read_many(list(map(checked_message, raws)))

    def read_for_scoring(self, raw: bytes) -> Reading:
        """A Reading to classify for several users. It has no identity, so it cannot be learned."""
        return self._reader.read_for_scoring(raw)

    def classify(self, message: bytes | Reading, user: str | None = None) -> Verdict:
        """It sees everything that any process learned before the call."""
        return self._classify(message, self._owner(user))

    def classify_many(self, raws: Sequence[bytes], user: str | None = None) -> list[Verdict]:
        """Quicker than one by one, for some tens of messages at a time."""
        owner, readings = self._owner(user), self._reader.read_many_for_scoring(raws)
        return classifying.verdicts(self._replica, self._reader, readings, owner)

    def classify_shared(self, message: bytes | Reading) -> Verdict:
        """For one copy that several people will read: no private folder's name can appear in it."""
        return self._classify(message, self._shared_owner())

    def classify_at_once(self, mail: Sequence[tuple[bytes, str | None]]) -> list[Verdict | None]:
        """For an event loop, after `keep_up`: a verdict for each user, or for None the shared one.

        A user of NOBODY has the verdict of `classify` with no user. It gives None for each message that
        would have to wait for a plugin, another thread or a reading of the ledger.
        """
        if self._plugins:
            return [None] * len(mail)
        owned = [
            (raw, self._shared_owner() if user is None else user and self._owner(user)) for raw, user in mail
        ]
        return classifying.verdicts_at_once(self._replica, self._reader, owned, self.monitor.keeps_verdicts)

    def classify_for_record(self, raw: bytes, user: str | None = None) -> Verdict:
        """As `classify`, but the verdict has its `grounds`, which `record` keeps."""
        reading = self._reader.read_for_scoring(raw)
        return classifying.verdicts(self._replica, self._reader, [reading], self._owner(user), kept=True)[0]

    def record(self, deliveries: Sequence[Delivery]) -> None:
        """Add to the record of verdicts that `history` reads. It waits for any other writer."""
        if deliveries:
            self.monitor.corrected(
                recording.record(self._database, deliveries, self.config.storage.budget_bytes)
            )

    def explain(self, raw: bytes, user: str | None = None) -> Explanation:
        return classifying.explanation(self._replica, self._reader, raw, self._owner(user))

    def learn(self, message: bytes | Reading, label: str | Folder, user: str | None = None) -> Receipt:
        return self.teach([Lesson(message, classes.checked(label), user)])[0]

    def forget(self, message: bytes | Reading, user: str | None = None) -> Receipt:
        return self.teach([Lesson(message, None, user)])[0]

    def teach(
        self, lessons: Iterable[Lesson], measure: bool = False, also: Callable[[Session], None] | None = None
    ) -> list[Receipt]:
        """All of the lessons, durably, or none of them. To `measure` is to score each before and after.

        If there are any lessons, `also` writes the caller's own records in the same transaction.
        """
        lessons = list(lessons)
        prepared = [
            Checked(
                self._reading(message),
                None if label is None else classes.checked(label),
                self._owner(user),
                hint,
                first_training,
            )
            for message, label, user, hint, first_training in lessons
        ]
        if not prepared:
            return []
        if plugins := self._plugins:
            prepared = [
                each
                if each.label is None
                else each._replace(reading=plugins.personalised(each.reading, each.owner, self._database))
                for each in prepared
            ]
        if self._replica.is_kept_up:
            # A model that was read in the transaction would hold up everyone's scoring.
            for owner in {each.owner for each in prepared}:
                self._replica.prepare(owner)
        with self._teacher() as teacher:
            receipts = teacher.teach(prepared, measure or self.monitor.measures_lessons)
            corrections = recording.note_lessons(teacher.ledger.session, prepared, receipts)
            if also:
                also(teacher.ledger.session)
        if self._plugins:
            for (reading, _, owner, *_), receipt in zip(prepared, receipts, strict=True):
                self._plugins.learned(reading.header, receipt, owner)
        self.monitor.taught(lessons, receipts)
        self.monitor.corrected(corrections)
        return receipts

    def hear_sent(self, messages: Iterable[bytes], user: str | None) -> None:
        """Note whom a user has written to, from mail that they sent or its headers. No class is learned."""
        owner, raws = self._owner(user), list(map(checked_bytes, messages))
        if contacts := set().union(*map(self._reader.contacts, raws)):
            with self._teacher() as teacher:
                teacher.add_contacts(owner, contacts)
        if self._plugins:
            self._plugins.sent(map(self._plugins.header, raws), owner, self._database)

    def plan_undo(self, user: str | None, since: float, first_training: bool = False) -> undoing.UndoPlan:
        """What `undo` would do now. It changes nothing."""
        with self._replica.reading() as ledger:
            return undoing.plan(ledger, self._owner(user), since, first_training)

    def undo(self, user: str | None, since: float, first_training: bool = False) -> list[Receipt]:
        """Take back what a user has taught since a time, in seconds from 1970, restoring earlier labels."""
        owner = self._owner(user)
        with self._teacher() as teacher:
            receipts = undoing.undo(teacher, owner, since, first_training)
        if self._plugins:
            for receipt in receipts:
                self._plugins.learned(None, receipt, owner)
        return receipts

    def label_of(self, message: bytes | Reading, user: str | None = None) -> str | None:
        """The class that the ledger holds for this message."""
        return status.label_of(self._replica, self._owner(user), self._reading(message))

    def untaught(self, readings: Sequence[Reading], user: str | None = None) -> set[bytes]:
        """The identities of those that have no lesson, by one query."""
        return status.untaught(self._replica, self._owner(user), readings)

    def rename_folder(self, old: str, new: str, user: str | None = None) -> None:
        owner = self._owner(user)
        with self._teacher() as teacher:
            teacher.rename_folder(classes.storable(old), classes.storable(new), owner)

    def set_folder_active(self, name: str, active: bool, user: str | None = None) -> None:
        """An inactive folder's class is not predicted, though its messages still count as not spam."""
        owner = self._owner(user)
        with self._teacher() as teacher:
            teacher.set_folder_active(classes.storable(name), active, owner)

    def allow_senders(self, senders: str | Iterable[str], user: str | None = None) -> list[Listed]:
        """Put addresses or `@domain`s on a user's list, or with no user on everyone's. Gives the entries."""
        return sender_lists.add(self._replica, senders, Action.ALLOW, self._owner(user))

    def block_senders(self, senders: str | Iterable[str], user: str | None = None) -> list[Listed]:
        """As `allow_senders`. Either replaces what that list said of the same sender."""
        return sender_lists.add(self._replica, senders, Action.BLOCK, self._owner(user))

    def remove_senders(self, senders: str | Iterable[str], user: str | None = None) -> list[Listed]:
        """Gives the entries that went. If one is not on that list, it is an InputError and none goes."""
        return sender_lists.remove(self._replica, senders, self._owner(user))

    def senders(self, user: str | None = None) -> list[Listed]:
        """A user's entries and then everyone's, or with no user those of every list."""
        return sender_lists.entries(self._replica, None if user is None else self._owner(user))

    def status(self, user: str | None = None) -> Status:
        return status.status_of(self._replica, None if user is None else self._owner(user))

    def classes_by_user(self) -> dict[str, Counter[str]]:
        """How many messages each user has in each class. Those with no user are under the empty name."""
        return status.classes_by_user(self._replica)

    def history(self) -> History:
        """The record of verdicts and corrections, and of the watchers' health."""
        return History(self._database)

    def mailbox_state(self, location: str, user: str | None = None) -> MailboxState:
        """What was last seen in a watched mailbox. `user` is as `user()` gives it."""
        return MailboxState(self._database, location, None if user is None else checked_user(user))

    def database_faults(self) -> list[str]:
        """The database's own check of its storage, without the recount that `verify` adds."""
        return self._database.faults()

    def damaged_lessons(self) -> list[Damaged]:
        """Those whose checksums are wrong. It reads the whole ledger, but counts nothing again."""
        with self._replica.reading() as ledger:
            return ledger.damaged()

    def knows(self, user: str) -> bool:
        """Whether anything is held about this very address, whatever it is an alias of."""
        with self._replica.reading() as ledger:
            return is_known(ledger.session, user_of(checked_user(user)))

    def verify(self) -> list[str]:
        """Recount everything from the ledger. Each fault found is one line."""
        try:
            with self._replica.reading() as ledger:
                check_training(ledger, self.scorer)
                faults = audit.faults(ledger, self.config, self.scorer)
            return faults + self.database_faults()
        except StoreError as error:
            return [str(error)]

    def rebuild(self) -> list[Damaged]:
        """Make the model that would have come of learning only what the ledger holds now, in its order.

        Learning and scoring go on meanwhile. Gives the damaged lessons that it dropped.
        """
        return rebuild(self._replica)

    def backup(self, path: Path) -> None:
        """A new SQLite file of one consistent moment, made while learning and scoring go on."""
        backup.backup(self._replica, path)

    def export(self, path: Path) -> None:
        """A new file of `export_lines`, which is read back before it gets its name."""
        backup.export(self._replica, path)

    def export_lines(self) -> Iterator[bytes]:
        return backup.export_lines(self._replica)

    def import_lines(self, lines: Iterable[bytes]) -> None:
        """Fill a new database from an export."""
        backup.import_lines(self._replica, lines)
        reviewing.adopt(self._replica)

    def remove_user(self, user: str) -> int:
        """Erase all that is held about a user. Gives the number of lessons that were taken back."""
        # Not through aliases, which would erase whoever an alias leads to.
        return remove_user(self._replica, user_of(checked_user(user)))

    def outdated(self) -> int:
        """How many lessons were read by an older tokeniser, and have been through no upgrade."""
        return upgrade.waiting(self._replica)

    def to_reread(self, seen: MailboxState) -> list[Place]:
        """Where in a watched mailbox the mail lies whose lessons an older tokeniser read."""
        return seen.with_old_lessons(tokeniser.VERSION)

    def reread(self, mail: Sequence[Reading], user: str | None = None) -> int:
        """Give today's features to the old lessons of mail from this user's mailbox. It teaches nothing."""
        return upgrade.reread(self._replica, list(map(self._reading, mail)), self._owner(user))

    def upgrade(self, mail: Iterable[Reading]) -> Upgrade:
        """Give old lessons today's features where their mail is found, and otherwise keep what holds."""
        return upgrade.upgrade(self._replica, mail)

    def _owner(self, user: str | None) -> str:
        return NOBODY if user is None else self.user(checked_user(user))

    def _shared_owner(self) -> str | None:
        return NOBODY if self.config.model.shared_classes else None

    def _reading(self, message: bytes | Reading) -> Reading:
        reading = message if isinstance(message, Reading) else self.read(message)
        if not reading.identity:
            raise InputError("a message that was read only for scoring has no identity; use read")
        return reading

    def _classify(self, message: bytes | Reading, owner: str | None) -> Verdict:
        reading = message if isinstance(message, Reading) else self._reader.read_for_scoring(message)
        return classifying.verdicts(
            self._replica, self._reader, [reading], owner, self.monitor.keeps_verdicts
        )[0]

    @contextmanager
    def _teacher(self) -> Iterator[Teacher]:
        with self._replica.writing() as (ledger, cache):
            teacher = Teacher(ledger, cache, self.config.model)
            yield teacher
            teacher.learner.finish()
            has_work = reviewing.has_work(ledger, self.scorer.parameters.review)
        if has_work:
            reviewing.catch_up(self._replica)
