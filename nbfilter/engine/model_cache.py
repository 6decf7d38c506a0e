"""The models in this process, kept level with the ledger by following its changes.

Users' own models are in `users`. Only `held` is thread-safe, and after any error it must be thrown away.
"""

from collections import OrderedDict
from functools import partial

from nbfilter.config.settings import Config
from nbfilter.engine import checkpoints
from nbfilter.engine.user_cache import UserCache, corrections_of
from nbfilter.entry import NOBODY, Entry
from nbfilter.errors import StoreError
from nbfilter.model.scorers import Scorer
from nbfilter.model.senders import SenderBook
from nbfilter.model.spam.amending import swap
from nbfilter.model.spam.scoring import SharedSpam
from nbfilter.model.spam.vectors import Vector
from nbfilter.model.users import UserModel
from nbfilter.store import sender_lists, teachers
from nbfilter.store.ledger import Ledger, State
from nbfilter.store.sender_lists import Action

# Past this many changes, reading the checkpoint is quicker than replaying them.
_LONGEST_REPLAY = 2000
_MOST_RECALLED = 512
_LARGEST_RECALLED = 10_000


class ModelCache:
    def __init__(self, ledger: Ledger, config: Config, scorer: Scorer) -> None:
        self.scorer = scorer
        check_training(ledger, scorer)
        self._recalled: OrderedDict[int, Vector] = OrderedDict()
        # The sender lists that have entries: everyone's, under NOBODY, and those of users who were loaded.
        # They are small, and outlast their user's models, so that they hold while the database is away.
        self.lists: dict[str, dict[str, Action]] = {}
        self.list_changed(ledger, NOBODY)
        self.spam: SharedSpam
        self.spam, restored = checkpoints.restore(ledger, scorer.parameters)
        for old, new in ledger.amendments(restored):
            self._amend_shared(old, new)
        for entry, added in ledger.changes(restored):
            self._apply_shared(ledger, entry, added)
        self.spam.own_missed = ledger.shared_misses()
        # What was taught with no user is everyone's, and is held once.
        self.corrections = corrections_of(ledger, NOBODY, scorer)
        self.senders = SenderBook(ledger.each_summary(NOBODY), teachers.contacts(ledger.session, NOBODY))
        self.users = UserCache(config, scorer, self.spam, self.senders)
        self._head = ledger.state().head
        self._last_lesson = ledger.last_lesson(self._head)

    @property
    def head(self) -> int:
        """The number of the latest change that these models have taken in."""
        return self._head

    def next_change(self) -> int:
        """For the writer, who must then record `head` in the same transaction."""
        self._head += 1
        return self._head

    def follow(self, ledger: Ledger) -> bool:
        """False means that the ledger cannot be followed from here, and nothing has changed."""
        state = ledger.state()
        if state.head == self.head:
            return True
        check_training(ledger, self.scorer)
        if self.head < state.checkpoint - _LONGEST_REPLAY or not can_follow(
            ledger, state, self.head, self._last_lesson
        ):
            return False
        # First, since the changes read each entry's features as they are now.
        for old, new in ledger.amendments(self.head):
            self.amend(ledger, old, new)
        for entry, added in ledger.changes(self.head):
            self.apply(ledger, entry, added)
        self.users.finish_following(ledger, self.head)
        contacts = teachers.contacts_since(ledger.session, self.head)
        self.senders.contacts.update(contact for owner, contact in contacts if owner == NOBODY)
        for owner in sender_lists.changed_since(ledger.session, self.head):
            if owner == NOBODY or owner in self.users.held.models or owner in self.lists:
                self.list_changed(ledger, owner)
        self._head = state.head
        self.settle(ledger)
        return True

    def settle(self, ledger: Ledger) -> None:
        """After a run of changes, so that every process holds the same corrections and folders."""
        if self.corrections.has_gap:
            self.corrections = corrections_of(ledger, NOBODY, self.scorer)
        self.users.settle(ledger)

    def apply(self, ledger: Ledger, entry: Entry, added: bool) -> None:
        self._apply_shared(ledger, entry, added)
        self.users.apply_spam(entry, added, partial(self.recall, ledger))
        self.apply_beside_spam(ledger, entry, added)

    def amend(self, ledger: Ledger, old: Entry, new: Entry) -> None:
        """Put another reading of a message in the place of its entry."""
        self._amend_shared(old, new)
        self.users.amend(ledger, old, new)
        if old.owner == NOBODY and old.features is not new.features:
            self.corrections.amend(new)
            self.senders.apply(old, False)
            self.senders.apply(new, True)

    def take_back(self, ledger: Ledger, entry: Entry) -> None:
        """Remove an entry from the ledger and the models, as the next change."""
        ledger.remove(entry, self.next_change())
        self.apply(ledger, entry, added=False)

    def apply_beside_spam(self, ledger: Ledger, entry: Entry, added: bool) -> None:
        """To the corrections, the senders and the folders."""
        if added:
            self._last_lesson = (entry.id, entry.learned_at)
        if entry.owner == NOBODY:
            self.senders.apply(entry, added)
            self.corrections.apply(entry, added)
        self.users.apply_beside_spam(ledger, entry, added)

    def classes_changed(self, owner: str) -> None:
        """Drop the models that hold this user's classes. `users.reclass` keeps them."""
        self.users.drop_readers_of(owner)

    def list_changed(self, ledger: Ledger, owner: str) -> None:
        self.set_list(owner, sender_lists.actions(ledger.session, owner))

    def held(self, owner: str) -> UserModel | None:
        return self.users.held.use(owner)

    def user(self, ledger: Ledger, owner: str) -> UserModel:
        """The ledger must be at `head`."""
        if user := self.held(owner):
            return user
        self.list_changed(ledger, owner)
        return self.users.load(ledger, owner)

    def admit(self, owner: str, user: UserModel, listed: dict[str, Action]) -> None:
        """A model that was read apart, and its user's sender list. Both must be as of `head`."""
        if not self.held(owner):
            self.set_list(owner, listed)
            self.users.held.add(owner, user)

    def recall(self, ledger: Ledger, entry_id: int) -> Vector:
        vector = self._recalled.pop(entry_id, None) or self.spam.vector(ledger.features(entry_id))
        self.remember(entry_id, vector)
        return vector

    def remember(self, entry_id: int, vector: Vector) -> None:
        if len(vector.slots) < _LARGEST_RECALLED:
            self._recalled[entry_id] = vector
        if len(self._recalled) > _MOST_RECALLED:
            self._recalled.popitem(last=False)

    def set_list(self, owner: str, listed: dict[str, Action]) -> None:
        if listed:
            self.lists[owner] = listed
        else:
            self.lists.pop(owner, None)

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


def can_follow(ledger: Ledger, state: State, head: int, last_lesson: tuple[int, float]) -> bool:
    """Whether the ledger has all that happened after change `head`, when that lesson was the last.

    After a restore, the database gives other changes the numbers of those that it lost.
    """
    return state.horizon <= head <= state.head and ledger.last_lesson(last_lesson[0]) == last_lesson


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
