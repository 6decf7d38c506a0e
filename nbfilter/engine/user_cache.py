"""Users' own models, read from the ledger on first need and then kept level with its changes.

It only refers to the shared models, and never reads or changes them. So one user's model can be read into a
cache of its own, with no lock, and be handed over. After any error it must be thrown away.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from threading import Lock
from typing import Protocol, TypeVar

from nbfilter.config.settings import Config
from nbfilter.engine.held_users import HeldUsers
from nbfilter.engine.users import user_of
from nbfilter.entry import NOBODY, SPAM_ID, Entry, FolderClass, Summary
from nbfilter.model.folders.scoring import FolderModel
from nbfilter.model.near_duplicates import Corrections
from nbfilter.model.scorers import Scorer
from nbfilter.model.senders import SenderBook
from nbfilter.model.spam.amending import swap
from nbfilter.model.spam.scoring import PrivateSpam, Recall, SharedSpam
from nbfilter.model.spam.vectors import Vector
from nbfilter.model.users import UserModel
from nbfilter.store import teachers
from nbfilter.store.ledger import Ledger

_Item = TypeVar("_Item")


class Pace(Protocol):
    """Gives the same items, and may rest between them."""

    def __call__(self, items: Iterable[_Item], /) -> Iterator[_Item]: ...


class UserCache:
    def __init__(self, config: Config, scorer: Scorer, spam: SharedSpam, senders: SenderBook) -> None:
        self._config = config
        self._scorer = scorer
        self._spam = spam
        self._senders = senders
        self._shared_classes = config.model.shared_classes
        self.held = HeldUsers(config.storage.cache_bytes)
        self._models = self.held.models
        self._changed: set[str] = set()
        self._gapped: set[str] = set()

    def apart(self) -> "UserCache":
        """An empty cache over the same shared models."""
        return UserCache(self._config, self._scorer, self._spam, self._senders)

    def teachers_of(self, owner: str) -> list[str]:
        return [owner, NOBODY] if self._shared_classes and owner != NOBODY else [owner]

    def load(
        self, ledger: Ledger, owner: str, pace: Pace = iter, early: Callable[[UserModel], None] | None = None
    ) -> UserModel:
        """The folders take the longest. Before they are read, `early` is given the model without them."""
        parameters, classes = self._scorer.parameters, self._classes_of(ledger, owner)
        sorts = owner not in map(user_of, self._config.folders.no_sort_for)
        folders = FolderModel(classes, parameters, self._scorer.signals, sorts)
        spam, labels = PrivateSpam(self._spam, [0, 0]), []
        # The corrections, which are few enough to keep until the folders need them too.
        read: dict[int, Entry] = {}

        def noted(lessons: Iterable[Summary]) -> Iterator[Summary]:
            for lesson in pace(lessons):
                spam.lessons_shared[lesson.class_id == SPAM_ID] += lesson.shared
                labels.append(lesson[:2])
                yield lesson

        def fetch(ids: list[int]) -> Iterator[Entry]:
            others = ledger.entries([each for each in ids if each not in read])
            return pace(chain(filter(None, map(read.get, ids)), others))

        corrections, senders = Corrections(parameters.near_duplicates), self._senders
        if owner != NOBODY:
            senders = SenderBook(noted(ledger.each_summary(owner)), teachers.contacts(ledger.session, owner))
            for entry in pace(ledger.latest_corrections(owner, parameters.near_duplicates.remembered)):
                corrections.apply(read.setdefault(entry.id, entry), True)
            spam.fill(pace(ledger.private_lessons(owner)), partial(self._recall, ledger))
        user = UserModel(spam, folders, corrections, senders, Lock())
        if early:
            early(user._replace(folders=FolderModel([], parameters, self._scorer.signals)))
        if folders.classes:
            if NOBODY in self.teachers_of(owner):
                labels += (lesson[:2] for lesson in pace(ledger.each_summary(NOBODY)))
            folders.fill(pace(labels), fetch)
        self.held.add(owner, user)
        return user

    def catch_up(self, ledger: Ledger, since: int) -> None:
        """For a cache that is apart. A `ModelCache` makes the same calls as it follows the ledger."""
        for old, new in ledger.amendments(since):
            self.amend(ledger, old, new)
        for entry, added in ledger.changes(since):
            self.apply_spam(entry, added, partial(self._recall, ledger))
            self.apply_beside_spam(ledger, entry, added)
        self.finish_following(ledger, since)
        self.settle(ledger)

    def finish_following(self, ledger: Ledger, since: int) -> None:
        """After the lessons, because a class that comes back is read from the ledger as it is now."""
        for owner in ledger.owners_with_changed_classes(since):
            self.reclass(ledger, owner)
        for owner, contact in teachers.contacts_since(ledger.session, since):
            if user := self._own(owner):
                user.senders.contacts.add(contact)

    def settle(self, ledger: Ledger) -> None:
        """After a run of changes, so that every process holds the same corrections and folders."""
        while self._gapped:
            if user := self._models.get(owner := self._gapped.pop()):
                user.folders.refill(partial(ledger.latest, self.teachers_of(owner)))
                if user.corrections.has_gap:
                    corrections = corrections_of(ledger, owner, self._scorer)
                    self._models[owner] = user._replace(corrections=corrections)
        while self._changed:
            if (owner := self._changed.pop()) in self._models:
                self.held.weigh(owner)
        self.held.trim()

    def apply_spam(self, entry: Entry, added: bool, recall: Recall) -> None:
        if user := self._models.get(entry.owner):
            user.spam.lessons_shared[entry.class_id == SPAM_ID] += entry.shared * (1 if added else -1)
            if entry.private:
                user.spam.apply(entry, added, recall)

    def apply_beside_spam(self, ledger: Ledger, entry: Entry, added: bool) -> None:
        if user := self._own(entry.owner):
            user.senders.apply(entry, added)
            user.corrections.apply(entry, added)
        for owner in self._readers_of(entry.owner):
            self._file(owner, entry, added, ledger.entry)
            if not added:
                self._gapped.add(owner)

    def amend(self, ledger: Ledger, old: Entry, new: Entry) -> None:
        if old.private and old.owner in self._models:
            swap(self._models[old.owner].spam, old, new)
        if old.features is new.features:
            return
        if user := self._own(old.owner):
            user.corrections.amend(new)
            user.senders.apply(old, False)
            user.senders.apply(new, True)
        for owner in self._readers_of(old.owner):
            self._models[owner].folders.refill(partial(ledger.latest, self.teachers_of(owner)))
            self._file(owner, old, False, ledger.entry)
            # A lesson that is too old to be held goes straight out again, before the ledger has it.
            self._file(owner, new, True, lambda n: new if n == new.id else ledger.entry(n))

    def reclass(self, ledger: Ledger, owner: str) -> None:
        """Take in a class that is new, renamed, gone or back. The models must have all the lessons."""
        for reader in self._readers_of(owner):
            labels = partial(ledger.labels, self.teachers_of(reader))
            self._changed.add(reader)
            if not self._models[reader].folders.reclass(
                self._classes_of(ledger, reader), labels, ledger.entries
            ):
                self.held.drop(reader)

    def drop_readers_of(self, owner: str) -> None:
        for reader in self._readers_of(owner):
            self.held.drop(reader)

    def _file(self, owner: str, entry: Entry, added: bool, fetch: Callable[[int], Entry]) -> None:
        self._changed.add(owner)
        if not self._models[owner].folders.apply(entry, added, fetch):
            self.held.drop(owner)

    def _own(self, owner: str) -> UserModel | None:
        """The senders and corrections of no user are the shared ones."""
        return None if owner == NOBODY else self._models.get(owner)

    def _readers_of(self, owner: str) -> list[str]:
        if owner == NOBODY and self._shared_classes:
            return list(self._models)
        return [owner] if owner in self._models else []

    def _classes_of(self, ledger: Ledger, owner: str) -> list[FolderClass]:
        teaching = self.teachers_of(owner) if self._config.folders.sort else []
        return [found for each in teaching for found in ledger.classes(each)]

    def _recall(self, ledger: Ledger, entry_id: int) -> Vector:
        return self._spam.vector(ledger.features(entry_id))


def corrections_of(ledger: Ledger, owner: str, scorer: Scorer) -> Corrections:
    rule = scorer.parameters.near_duplicates
    corrections = Corrections(rule)
    for entry in ledger.latest_corrections(owner, rule.remembered):
        corrections.apply(entry, True)
    return corrections
