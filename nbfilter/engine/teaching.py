"""Lessons within one transaction: decide what each changes, write it to the ledger, apply it to memory."""

import time
from collections import Counter
from functools import partial

import numpy as np
from msgspec.structs import replace

from nbfilter.config.model import Model
from nbfilter.engine import classes
from nbfilter.engine.identities import identities
from nbfilter.engine.judging import Judgement, judge
from nbfilter.engine.model_cache import ModelCache
from nbfilter.engine.reports import Sides, sides_of, stored_sides
from nbfilter.entry import HAM_ID, NOBODY, SPAM_ID, Entry, FolderClass, Steps
from nbfilter.features import HASH_BITS, Group
from nbfilter.lessons import Folder, Outcome, Reading, Receipt
from nbfilter.model.spam import amending, sharing
from nbfilter.model.spam.scoring import SpamModel
from nbfilter.model.spam.training import Example, train
from nbfilter.model.users import UserModel
from nbfilter.store import forgotten, moves, teachers
from nbfilter.store.ledger import Ledger
from nbfilter.store.past_lessons import Label
from nbfilter.store.teachers import Standing
from nbfilter.tokens.tokeniser import VERSION
from nbfilter.verdict import HAM, SPAM


class Teacher:
    def __init__(self, ledger: Ledger, cache: ModelCache, settings: Model) -> None:
        self.ledger = ledger
        self.cache = cache
        self._settings = settings
        self.in_bulk = False
        self._classes: dict[str, list[FolderClass]] = {}
        self._standings: dict[str, Standing] = {}
        self._unreviewed: Counter[str] = Counter()
        self._is_sorted: dict[str, bool] = {}

    def teach(
        self,
        reading: Reading,
        label: str | Folder | None,
        owner: str,
        hint: bool,
        first_training: bool = False,
    ) -> Receipt:
        # To forget, an identity is enough, and the features may be missing.
        old = self._only_lesson(reading, owner) if label is None else self.reread(reading, owner)
        was = self.name_of(owner, old.class_id) if old else None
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
        now = self.name_of(owner, class_id)
        sides = sides_of(reading, class_id == SPAM_ID, owner, self.ledger, self.cache)
        entry = self._learned(self.cache.head, sides, class_id, owner, hint)
        self.ledger.add(entry._replace(first_training=int(first_training)))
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
        known = classes.lookup(Folder(old), self._classes_of(owner))
        if known is None or old == new:
            return
        # A deleted folder may have left its class under the new name.
        if (stale := classes.lookup(Folder(new), self._classes_of(owner))) and stale != known:
            self._put(stale._replace(name=f"{stale.name}~{stale.id}", folder="", bound=True, active=False))
        others = [other for other in self._classes_of(owner) if other != known]
        self._put(
            known._replace(name=classes.free_name(Folder(new), others), folder=new, bound=True, active=True)
        )

    def set_folder_active(self, name: str, active: bool, owner: str) -> None:
        known = classes.lookup(Folder(name), self._classes_of(owner))
        if known and known.active != active:
            self._put(known._replace(active=active))

    def name_of(self, owner: str, class_id: int) -> str:
        return classes.FIXED_NAMES.get(class_id) or next(
            known.name for known in self._classes_of(owner) if known.id == class_id
        )

    def relearn(self, old: Entry) -> None:
        """Learn an entry that is out of the ledger again, under its own number and time."""
        self.in_bulk = not old.steps.scales
        sides = stored_sides(old, old.class_id == SPAM_ID, self.ledger.packer)
        entry = self._learned(old.id, sides, old.class_id, old.owner, old.hint, old.shared)
        self.ledger.add(
            entry._replace(
                learned_at=old.learned_at, tokeniser=old.tokeniser, first_training=old.first_training
            )
        )

    def enter_again(self, old: Entry, is_shared: bool) -> Entry:
        """Move a lesson into the shared model or out of it. What it taught of folders stays as it was."""
        self.cache.take_back(self.ledger, old)
        own = self.cache.user(self.ledger, old.owner).spam
        vector, is_spam = own.vector(old.features), old.class_id == SPAM_ID
        example = Example(self.cache.head, old.identity, is_spam, vector, own.evidence(vector), old.corrected)
        steps = replace(old.steps, shared=(), calibration=(), private=())
        private, _ = self._train(old.owner, example, is_shared, steps)
        entry = old._replace(id=example.entry_id, shared=is_shared, private=private, steps=steps)
        self.cache.apply_beside_spam(self.ledger, entry, added=True)
        self.ledger.add(entry)
        return entry

    def add_contacts(self, owner: str, contacts: set[int]) -> None:
        known = self.cache.user(self.ledger, owner).senders.contacts
        if added := contacts - known:
            teachers.add_contacts(self.ledger.session, owner, added, self.cache.next_change())
            known |= added

    def finish(self) -> None:
        """Record how much each user has taught that no review has seen."""
        for owner, weight in self._unreviewed.items():
            standing = self._standing(owner)
            teachers.put_standing(
                self.ledger.session, standing._replace(unreviewed=standing.unreviewed + weight)
            )
        self._unreviewed.clear()

    def measured(
        self,
        reading: Reading,
        label: str | Folder | None,
        owner: str,
        hint: bool,
        first_training: bool = False,
    ) -> Receipt:
        before = self._judge(reading, owner).verdict
        receipt = self.teach(reading, label, owner, hint, first_training)
        if receipt.outcome == Outcome.UNCHANGED or receipt.now is None:
            return receipt
        after = self._judge(reading, owner).verdict
        chances = (verdict.posteriors.get(receipt.now, 0.0) for verdict in (before, after))
        return Receipt(*receipt[:3], before.label, *chances)

    def restore(self, old: Entry, label: Label) -> None:
        """Give an entry that is out of the ledger an earlier label, with its date, as the change in hand."""
        assert label.class_id is not None
        sides = stored_sides(old, label.class_id == SPAM_ID, self.ledger.packer)
        entry = self._learned(self.cache.head, sides, label.class_id, old.owner, bool(label.hint))
        self.ledger.add(
            entry._replace(
                learned_at=label.given_at, tokeniser=old.tokeniser, first_training=label.first_training
            )
        )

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

    def _judge(self, reading: Reading, owner: str) -> Judgement:
        return judge(self.cache, self.cache.user(self.ledger, owner), reading, self._settings)

    def _learned(
        self,
        entry_id: int,
        sides: Sides,
        class_id: int,
        owner: str,
        hint: bool,
        shared: bool | None = None,
    ) -> Entry:
        """The entry for a lesson, which memory has now taken in."""
        cache, reading, is_spam = self.cache, sides.taught, class_id == SPAM_ID
        user_model = cache.user(self.ledger, owner)
        is_passed_over = self.in_bulk and user_model.folders.passes_over(class_id, reading.identity)
        sort = not (is_spam or is_passed_over)
        judgement = judge(cache, user_model, reading, self._settings, sort, taught=class_id)
        was_right = judgement.verdict.label == (HAM if is_passed_over else self.name_of(owner, class_id))
        corrected = not (hint or was_right)
        against = _class_of(judgement) if corrected else HAM_ID
        # The user answers the verdict that moved the message, whatever the model has come to think since.
        if not hint:
            filed = SPAM_ID if reading.tagged_spam else self._filed_as(owner, reading.identity)
            if filed not in (HAM_ID, class_id):
                corrected, against = True, filed
        example = Example(
            entry_id, reading.identity, is_spam, judgement.spam.vector, judgement.spam.evidence, corrected
        )
        if shared is None:
            shared = owner == NOBODY or self._may_share(user_model, owner, is_spam, hint)
        steps = Steps()
        private, is_surprise = self._train(owner, example, shared, steps)
        review = cache.scorer.parameters.review
        usual = 1 if self._standing(owner).reviewed else review.newcomer
        self._unreviewed[owner] += review.surprise if is_surprise else usual
        if steps.shared or steps.private:
            cache.remember(entry_id, judgement.spam.vector)
        if judgement.folders:
            user_model.folders.plan(judgement.folders.scores, class_id, was_right, steps)
        lesson = (entry_id, owner, reading.identity, class_id, hint, shared, private, corrected)
        entry = Entry(
            *lesson,
            time.time(),
            reading.sent_at,
            VERSION,
            steps,
            reading.features,
            reading.origin.packed(),
            against,
            sides.packed_other(self.ledger.packer),
            tagged_spam=int(reading.tagged_spam),
            screening=reading.screening.packed(),
        )
        cache.apply_beside_spam(self.ledger, entry, added=True)
        return entry

    def _filed_as(self, owner: str, identity: bytes) -> int:
        """The class by which `sort` moved a message, or ham if it did not."""
        if owner not in self._is_sorted:
            self._is_sorted[owner] = moves.has_any(self.ledger.session, owner)
        label = moves.verdict_of(self.ledger.session, owner, identity) if self._is_sorted[owner] else None
        if label is None or label == SPAM:
            return SPAM_ID if label else HAM_ID
        return next((known.id for known in self._classes_of(owner) if known.name == label), HAM_ID)

    def _train(self, owner: str, example: Example, is_shared: bool, steps: Steps) -> tuple[bool, bool]:
        """As `sharing.learn`. What is taught with no user has no private model."""
        recall = partial(self.cache.recall, self.ledger)
        if owner != NOBODY:
            return sharing.learn(self.cache.user(self.ledger, owner).spam, example, is_shared, recall, steps)
        steps.shared = train(self.cache.spam, example, recall)
        return False, example.is_correction

    def _may_share(self, user_model: UserModel, owner: str, is_spam: bool, hint: bool) -> bool:
        own = user_model.spam
        return (
            sharing.is_offered(is_spam, hint, junks=user_model.senders.junked > 0)
            and not self._standing(owner).is_discounted(is_spam)
            and own.lessons_shared[is_spam] < sharing.quota(own.others_shared, own.parameters.sharing)
        )

    def _standing(self, owner: str) -> Standing:
        if owner not in self._standings:
            self._standings[owner] = teachers.standing(self.ledger.session, owner)
        return self._standings[owner]

    def _classes_of(self, owner: str) -> list[FolderClass]:
        if owner not in self._classes:
            self._classes[owner] = self.ledger.classes(owner)
        return self._classes[owner]

    def _class_for(self, label: str | Folder, owner: str) -> int:
        if isinstance(label, str) and label in classes.FIXED_IDS:
            return classes.FIXED_IDS[label]
        known = classes.lookup(label, self._classes_of(owner))
        if known is None:
            name = classes.free_name(label, self._classes_of(owner))
            wanted = FolderClass(self.cache.head + 1, owner, name, name, bound=False, active=True)
        else:
            wanted = known._replace(active=True)
        if isinstance(label, Folder):
            wanted = wanted._replace(folder=label.name, bound=True)
        if wanted != known:
            self._put(wanted)
        return wanted.id

    def _put(self, folder_class: FolderClass) -> None:
        self.ledger.put_class(folder_class, self.cache.next_change())
        self.cache.users.reclass(self.ledger, folder_class.owner)
        self._classes.pop(folder_class.owner, None)


def _class_of(judgement: Judgement) -> int:
    """The class that the verdict named. `unsure` mail stays in INBOX, and so counts as ham."""
    label, folders = judgement.verdict.label, judgement.folders.model.classes if judgement.folders else ()
    return SPAM_ID if label == SPAM else next((known.id for known in folders if known.name == label), HAM_ID)
