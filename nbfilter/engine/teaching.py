"""Lessons within one transaction: decide what each changes in the ledger, and have it learned."""

import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from nbfilter.config.model import Model
from nbfilter.engine import classes
from nbfilter.engine.identities import identities
from nbfilter.engine.judging import judge
from nbfilter.engine.learning import BULK, LONGEST_ROUND, Draft, Learner
from nbfilter.engine.model_cache import ModelCache
from nbfilter.engine.reports import sides_of, stored_sides
from nbfilter.entry import SPAM_ID, Entry, FolderClass
from nbfilter.features import HASH_BITS, Group
from nbfilter.lessons import Folder, Outcome, Reading, Receipt
from nbfilter.model.spam import amending
from nbfilter.model.spam.scoring import SpamModel
from nbfilter.store import forgotten, teachers
from nbfilter.store.ledger import Ledger
from nbfilter.store.past_lessons import Label
from nbfilter.tokens.tokeniser import VERSION
from nbfilter.verdict import Verdict


class Checked(NamedTuple):
    """A `Lesson` that has been read and checked."""

    reading: Reading
    label: str | Folder | None
    owner: str
    hint: bool
    first_training: bool = False


class Teacher:
    def __init__(self, ledger: Ledger, cache: ModelCache, settings: Model) -> None:
        self.ledger = ledger
        self.cache = cache
        self.learner = Learner(ledger, cache, settings)
        self._settings = settings
        self._class_ids: dict[tuple[str, str | Folder], int] = {}
        # For each owner, the identities that may have a lesson.
        self._taught: dict[str, set[bytes]] = {}

    def teach(self, lessons: Sequence[Checked], measure: bool = False) -> list[Receipt]:
        """To `measure` is to score each before and after."""
        wanted: dict[str, list[bytes]] = defaultdict(list)
        for lesson in lessons:
            wanted[lesson.owner] += identities(lesson.reading)
        self._taught = {owner: self.ledger.taught_among(owner, each) for owner, each in wanted.items()}
        in_bulk = len(lessons) > BULK
        receipts = [(self._measured if measure else self._teach)(lesson, in_bulk) for lesson in lessons]
        self.learner.flush()
        return receipts

    def _teach(self, lesson: Checked, in_bulk: bool) -> Receipt:
        reading, label, owner, hint, first_training = lesson
        is_known = not self._taught[owner].isdisjoint(identities(reading))
        if is_known or reading.reported:
            self.learner.flush()
        old = None
        if is_known:
            # To forget, an identity is enough, and the features may be missing.
            old = self._only_lesson(reading, owner) if label is None else self.reread(reading, owner)
        self._taught[owner].add(reading.identity)
        was = self.learner.name_of(owner, old.class_id) if old else None
        if (label is None and old is None) or (hint and old and not old.hint):
            return Receipt(Outcome.UNCHANGED, was, was)
        class_id = None if label is None else self._class_for(label, owner)
        if old and old.class_id == class_id and old.hint == hint:
            return Receipt(Outcome.UNCHANGED, was, was)
        if old:
            self.cache.take_back(self.ledger, old)
        else:
            self.cache.next_change()
        if class_id is None:
            if old and not hint:
                forgotten.keep(self.ledger.session, self.ledger.packer, old, time.time())
            return Receipt(Outcome.FORGOTTEN, was, None)
        now = self.learner.name_of(owner, class_id)
        sides = sides_of(reading, class_id == SPAM_ID, owner, self.ledger, self.cache)
        facts = (time.time(), VERSION, int(first_training))
        self.learner.add(Draft(self.cache.head, sides, class_id, owner, hint, *facts, in_bulk))
        return Receipt(Outcome.RELABELLED if old and was != now else Outcome.LEARNED, was, now)

    def reread(self, reading: Reading, owner: str) -> Entry | None:
        """The user's lesson of this message, given these features if an older tokeniser read it.

        The entry keeps its number, and so its place in every history.
        """
        old = self._only_lesson(reading, owner)
        if old is None or (old.tokeniser >= VERSION and old.identity == reading.identity):
            return old
        sides = sides_of(reading, old.class_id == SPAM_ID, owner, self.ledger, self.cache)
        # What plugins knew of the user when the lesson was taught cannot be asked again.
        plugins = old.features[old.features >> HASH_BITS == Group.PLUGIN]
        new = old._replace(
            identity=reading.identity,
            tokeniser=VERSION,
            features=np.union1d(sides.taught.features, plugins) if len(plugins) else sides.taught.features,
            origin=sides.taught.origin.packed(),
            other_side=sides.packed_other(self.ledger.packer),
        )
        # Loaded first, while the ledger and memory agree.
        models: list[SpamModel] = [self.cache.user(self.ledger, owner).spam] if old.private else []
        self.cache.amend(self.ledger, old, new)
        self.ledger.amend(old, new, self.cache.next_change())
        for model in [self.cache.spam] * old.shared + models:
            self._retrain(model, new)
        return self.ledger.entry(new.id)

    def rename_folder(self, old: str, new: str, owner: str) -> None:
        known = classes.lookup(Folder(old), self.learner.classes_of(owner))
        if known is None or old == new:
            return
        # A deleted folder may have left its class under the new name.
        if (stale := classes.lookup(Folder(new), self.learner.classes_of(owner))) and stale != known:
            self._put(stale._replace(name=f"{stale.name}~{stale.id}", folder="", bound=True, active=False))
        others = [other for other in self.learner.classes_of(owner) if other != known]
        self._put(
            known._replace(name=classes.free_name(Folder(new), others), folder=new, bound=True, active=True)
        )

    def set_folder_active(self, name: str, active: bool, owner: str) -> None:
        known = classes.lookup(Folder(name), self.learner.classes_of(owner))
        if known and known.active != active:
            self._put(known._replace(active=active))

    def relearn(self, entries: Iterable[Entry]) -> None:
        """Learn entries that are out of the ledger again, under their own numbers and times."""
        drafts: list[Draft] = []
        for old in entries:
            if not (old.steps.follows and 0 < len(drafts) < LONGEST_ROUND and old.owner == drafts[-1].owner):
                self.learner.learn(drafts)
                drafts = []
            sides = stored_sides(old, old.class_id == SPAM_ID, self.ledger.packer)
            facts = (old.learned_at, old.tokeniser, old.first_training, not old.steps.scales, old.shared)
            drafts.append(Draft(old.id, sides, old.class_id, old.owner, old.hint, *facts))
        self.learner.learn(drafts)

    def add_contacts(self, owner: str, contacts: set[int]) -> None:
        known = self.cache.user(self.ledger, owner).senders.contacts
        if added := contacts - known:
            teachers.add_contacts(self.ledger.session, owner, added, self.cache.next_change())
            known |= added

    def restore(self, old: Entry, label: Label) -> None:
        """Give an entry that is out of the ledger an earlier label, with its date, as the change in hand."""
        assert label.class_id is not None
        sides = stored_sides(old, label.class_id == SPAM_ID, self.ledger.packer)
        facts = (label.given_at, old.tokeniser, label.first_training)
        self.learner.learn(
            [Draft(self.cache.head, sides, label.class_id, old.owner, bool(label.hint), *facts)]
        )

    def _measured(self, lesson: Checked, in_bulk: bool) -> Receipt:
        before = self._verdict(lesson)
        receipt = self._teach(lesson, in_bulk)
        if receipt.outcome == Outcome.UNCHANGED or receipt.now is None:
            return receipt
        self.learner.flush()
        chances = (verdict.posteriors.get(receipt.now, 0.0) for verdict in (before, self._verdict(lesson)))
        return Receipt(*receipt[:3], before.label, *chances)

    def _only_lesson(self, reading: Reading, owner: str) -> Entry | None:
        """Release 0.1.0 could learn a wrapped copy and a plain one as two messages. One lesson is kept."""
        found = self.ledger.find_all(owner, identities(reading))
        for outranked in found[:-1]:
            self.cache.take_back(self.ledger, outranked)
        return found[-1] if found else None

    def _retrain(self, model: SpamModel, entry: Entry) -> None:
        gains = amending.retrain(model, entry, partial(self.cache.recall, self.ledger))
        for target in self.ledger.entries([target for target, gain in gains.items() if gain]):
            self.ledger.amend_steps(
                amending.credited(model, target, gains[target.id]), self.cache.next_change()
            )

    def _verdict(self, lesson: Checked) -> Verdict:
        user = self.cache.user(self.ledger, lesson.owner)
        return judge(self.cache, user, lesson.reading, self._settings).verdict

    def _class_for(self, label: str | Folder, owner: str) -> int:
        if isinstance(label, str) and label in classes.FIXED_IDS:
            return classes.FIXED_IDS[label]
        if (owner, label) in self._class_ids:
            return self._class_ids[owner, label]
        known = classes.lookup(label, self.learner.classes_of(owner))
        if known is None:
            name = classes.free_name(label, self.learner.classes_of(owner))
            wanted = FolderClass(self.cache.head + 1, owner, name, name, bound=False, active=True)
        else:
            wanted = known._replace(active=True)
        if isinstance(label, Folder):
            wanted = wanted._replace(folder=label.name, bound=True)
        if wanted != known:
            self._put(wanted)
        self._class_ids[owner, label] = wanted.id
        return wanted.id

    def _put(self, folder_class: FolderClass) -> None:
        self.learner.flush()
        self.ledger.put_class(folder_class, self.cache.next_change())
        self.learner.reclass(folder_class.owner)
        self._class_ids.clear()
