"""The models in this process, kept level with the ledger by following its changes.

A user's own models are read from the ledger on first need and dropped again when memory is short.
It is not thread-safe, and after any error it must be thrown away.
"""

from collections import OrderedDict
from functools import partial

from nbfilter.config.settings import Config
from nbfilter.engine import checkpoints
from nbfilter.engine.users import user_of
from nbfilter.entry import NOBODY, SPAM_ID, Entry
from nbfilter.errors import StoreError
from nbfilter.model.folders.scoring import FolderModel
from nbfilter.model.near_duplicates import Corrections
from nbfilter.model.scorers import Scorer
from nbfilter.model.senders import SenderBook
from nbfilter.model.spam.amending import swap
from nbfilter.model.spam.scoring import PrivateSpam, SharedSpam
from nbfilter.model.spam.vectors import Vector
from nbfilter.model.users import UserModel
from nbfilter.store import sender_lists, teachers
from nbfilter.store.ledger import Ledger, State
from nbfilter.store.sender_lists import Action

# Past this many changes, reading the checkpoint is quicker than replaying them.
_LONGEST_REPLAY = 2000
_USERS_BYTES = 192 * 1024 * 1024
_CHANGES_BETWEEN_TRIMS = 200
_MOST_RECALLED = 512
_LARGEST_RECALLED = 10_000


class ModelCache:
    def __init__(self, ledger: Ledger, config: Config, scorer: Scorer) -> None:
        self.scorer = scorer
        self._shared_classes = config.model.shared_classes
        self._sorts = config.folders.sort
        self._unsorted = frozenset(map(user_of, config.folders.no_sort_for))
        self._users: OrderedDict[str, UserModel] = OrderedDict()
        self._recalled: OrderedDict[int, Vector] = OrderedDict()
        self._trimmed_at = 0
        self._gapped: set[str] = set()
        self.spam: SharedSpam
        # What was taught with no user is everyone's, and is held once.
        self.corrections: Corrections
        self.senders: SenderBook
        # The sender lists that have entries: everyone's, under NOBODY, and those of users who were loaded.
        # They are small, and outlast their user's models, so that they hold while the database is away.
        self.lists: dict[str, dict[str, Action]] = {}
        self._head: int
        self._last_lesson: tuple[int, float]
        self._restart(ledger)

    @property
    def head(self) -> int:
        """The number of the latest change that these models have taken in."""
        return self._head

    def next_change(self) -> int:
        """For the writer, who must then record `head` in the same transaction."""
        self._head += 1
        return self._head

    def follow(self, ledger: Ledger) -> None:
        state = ledger.state()
        if state.head == self.head:
            return
        check_training(ledger, self.scorer)
        if self.head < max(state.horizon, state.checkpoint - _LONGEST_REPLAY) or self._was_rewound(
            ledger, state
        ):
            self._restart(ledger)
            return
        for owner in ledger.owners_with_changed_classes(self.head):
            self.classes_changed(owner)
        # First, since the changes read each entry's features as they are now.
        for old, new in ledger.amendments(self.head):
            self.amend(ledger, old, new)
        for entry, added in ledger.changes(self.head):
            self.apply(ledger, entry, added)
        for owner, contact in teachers.contacts_since(ledger.session, self.head):
            if senders := self._senders_of(owner):
                senders.contacts.add(contact)
        for owner in sender_lists.changed_since(ledger.session, self.head):
            if owner == NOBODY or owner in self._users or owner in self.lists:
                self.list_changed(ledger, owner)
        self._head = state.head
        self.settle(ledger)

    def _was_rewound(self, ledger: Ledger, state: State) -> bool:
        """After a restore, the database gives other changes the numbers of those that it lost."""
        return self.head > state.head or ledger.last_lesson(self._last_lesson[0]) != self._last_lesson

    def settle(self, ledger: Ledger) -> None:
        """After a run of changes, so that every process holds the same corrections and folders."""
        if self.corrections.has_gap:
            self.corrections = self._corrections_of(ledger, NOBODY)
        while self._gapped:
            if user := self._users.get(owner := self._gapped.pop()):
                user.folders.refill(partial(ledger.latest, self._teachers_of(owner)))
                if user.corrections.has_gap:
                    self._users[owner] = user._replace(corrections=self._corrections_of(ledger, owner))
        if self.head - self._trimmed_at > _CHANGES_BETWEEN_TRIMS:
            self._trim()

    def apply(self, ledger: Ledger, entry: Entry, added: bool) -> None:
        self._apply_shared(ledger, entry, added)
        if user := self._users.get(entry.owner):
            user.spam.lessons_shared[entry.class_id == SPAM_ID] += entry.shared * (1 if added else -1)
            if entry.private:
                user.spam.apply(entry, added, partial(self.recall, ledger))
        self.apply_beside_spam(ledger, entry, added)

    def amend(self, ledger: Ledger, old: Entry, new: Entry) -> None:
        """Put another reading of a message in the place of its entry."""
        self._amend_shared(old, new)
        user = self._users.get(old.owner)
        if user and old.private:
            swap(user.spam, old, new)
        if old.features is new.features:
            return
        for owner in self._readers_of(old.owner):
            folders = self._users[owner].folders
            folders.refill(partial(ledger.latest, self._teachers_of(owner)))
            folders.apply(old, False, ledger.entry)
            # A lesson that is too old to be held goes straight out again, before the ledger has it.
            folders.apply(new, True, lambda n: new if n == new.id else ledger.entry(n))
        if old.owner == NOBODY:
            self.corrections.amend(new)
        elif user:
            user.corrections.amend(new)
        if senders := self._senders_of(old.owner):
            senders.apply(old, False)
            senders.apply(new, True)

    def take_back(self, ledger: Ledger, entry: Entry) -> None:
        """Remove an entry from the ledger and the models, as the next change."""
        ledger.remove(entry, self.next_change())
        self.apply(ledger, entry, added=False)

    def apply_beside_spam(self, ledger: Ledger, entry: Entry, added: bool) -> None:
        """To the corrections, the senders and the folders."""
        if senders := self._senders_of(entry.owner):
            senders.apply(entry, added)
        if added:
            self._last_lesson = (entry.id, entry.learned_at)
        if entry.owner == NOBODY:
            self.corrections.apply(entry, added)
        for owner in self._readers_of(entry.owner):
            user = self._users[owner]
            user.folders.apply(entry, added, ledger.entry)
            if owner == entry.owner != NOBODY:
                user.corrections.apply(entry, added)
            if not added:
                self._gapped.add(owner)

    def classes_changed(self, owner: str) -> None:
        for reader in self._readers_of(owner):
            del self._users[reader]

    def list_changed(self, ledger: Ledger, owner: str) -> None:
        self.lists[owner] = sender_lists.actions(ledger.session, owner)
        if not self.lists[owner]:
            del self.lists[owner]

    def held(self, owner: str) -> UserModel | None:
        if owner in self._users:
            self._users.move_to_end(owner)
        return self._users.get(owner)

    def user(self, ledger: Ledger, owner: str) -> UserModel:
        """The ledger must be at `head`."""
        return self.held(owner) or self._load(ledger, owner)

    def recall(self, ledger: Ledger, entry_id: int) -> Vector:
        vector = self._recalled.pop(entry_id, None) or self.spam.vector(ledger.features(entry_id))
        self.remember(entry_id, vector)
        return vector

    def remember(self, entry_id: int, vector: Vector) -> None:
        if len(vector.slots) < _LARGEST_RECALLED:
            self._recalled[entry_id] = vector
        if len(self._recalled) > _MOST_RECALLED:
            self._recalled.popitem(last=False)

    def _senders_of(self, owner: str) -> SenderBook | None:
        if owner == NOBODY:
            return self.senders
        return self._users[owner].senders if owner in self._users else None

    def _teachers_of(self, owner: str) -> list[str]:
        return [owner, NOBODY] if self._shared_classes and owner != NOBODY else [owner]

    def _readers_of(self, owner: str) -> list[str]:
        if owner == NOBODY and self._shared_classes:
            return list(self._users)
        return [owner] if owner in self._users else []

    def _apply_shared(self, ledger: Ledger, entry: Entry, added: bool) -> None:
        if entry.shared:
            vector = self.spam.vector(entry.features)
            self.spam.apply(entry, vector, added, partial(self.recall, ledger))
            if added and entry.steps.shared:
                self.remember(entry.id, vector)

    def _amend_shared(self, old: Entry, new: Entry) -> None:
        self._recalled.pop(old.id, None)
        if old.shared:
            swap(self.spam, old, new)

    def _restart(self, ledger: Ledger) -> None:
        check_training(ledger, self.scorer)
        state = ledger.state()
        self._users.clear()
        self._recalled.clear()
        self.lists.clear()
        self.list_changed(ledger, NOBODY)
        self.spam, restored = checkpoints.restore(ledger, self.scorer.parameters)
        for old, new in ledger.amendments(restored):
            self._amend_shared(old, new)
        for entry, added in ledger.changes(restored):
            self._apply_shared(ledger, entry, added)
        self.spam.own_missed = ledger.shared_misses()
        self.corrections = self._corrections_of(ledger, NOBODY)
        self.senders = SenderBook(ledger.summaries(NOBODY), teachers.contacts(ledger.session, NOBODY))
        self._last_lesson = ledger.last_lesson(state.head)
        self._head = state.head

    def _load(self, ledger: Ledger, owner: str) -> UserModel:
        owners = self._teachers_of(owner)
        classes = [found for each in owners for found in ledger.classes(each)]
        folders = FolderModel(
            classes if self._sorts else [],
            self.scorer.parameters,
            self.scorer.signals,
            sorts=owner not in self._unsorted,
        )
        if folders.classes:
            folders.fill((lesson[:2] for each in owners for lesson in ledger.summaries(each)), ledger.entries)
        if owner == NOBODY:
            no_corrections = Corrections(self.scorer.parameters.near_duplicates)
            user = UserModel(PrivateSpam(self.spam, [0, 0]), folders, no_corrections, self.senders)
        else:
            lessons = ledger.summaries(owner)
            sides = [lesson.class_id == SPAM_ID for lesson in lessons if lesson.shared]
            spam = PrivateSpam(self.spam, [sides.count(False), sides.count(True)])
            for entry in ledger.private_lessons(owner):
                spam.apply(entry, True, partial(self.recall, ledger))
            senders = SenderBook(lessons, teachers.contacts(ledger.session, owner))
            user = UserModel(spam, folders, self._corrections_of(ledger, owner), senders)
        if owner != NOBODY:
            self.list_changed(ledger, owner)
        self._users[owner] = user
        self._trim()
        return user

    def _trim(self) -> None:
        held = sum(user.nbytes for user in self._users.values())
        while len(self._users) > 1 and held > _USERS_BYTES:
            held -= self._users.popitem(last=False)[1].nbytes
        self._trimmed_at = self.head

    def _corrections_of(self, ledger: Ledger, owner: str) -> Corrections:
        rule = self.scorer.parameters.near_duplicates
        corrections = Corrections(rule)
        for entry in ledger.latest_corrections(owner, rule.remembered):
            corrections.apply(entry, True)
        return corrections


def check_training(ledger: Ledger, scorer: Scorer) -> None:
    """Steps that one method took mean nothing to another."""
    recorded = ledger.state().training
    if recorded not in ("", scorer.training) and ledger.has_lessons_of():
        was, now = (name.partition("/")[0] for name in (recorded, scorer.training))
        cause = (
            f"as {was}, but model.kind needs {now}"
            if was != now
            else "by a release that weighs mail otherwise"
        )
        raise StoreError(f"the database was trained {cause}; run `nbfilter db rebuild`")
