"""Turn lessons into entries: judge each, train the models, and write the ledger. Trouble is a StoreError.

Lessons are learned in rounds, each of one user's. The spam model's evidence for a round is taken before any
of it is learned. Senders, copies and folders follow lesson by lesson. Outside bulk, a round is one lesson.
"""

import math
from collections import Counter
from collections.abc import Container, Sequence
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from nbfilter.config.model import Model
from nbfilter.engine import classes
from nbfilter.engine.judging import Judge, Judgement
from nbfilter.engine.model_cache import ModelCache
from nbfilter.engine.reports import Sides
from nbfilter.entry import HAM_ID, NOBODY, SPAM_ID, Entry, FolderClass, Steps
from nbfilter.model.spam import sharing
from nbfilter.model.spam.evidence import Weighed
from nbfilter.model.spam.rounds import Trainer, weigh_all
from nbfilter.model.spam.scoring import SpamModel
from nbfilter.model.spam.sharing import Learned
from nbfilter.model.spam.training import Example, is_clear
from nbfilter.model.users import UserModel
from nbfilter.store import moves, teachers
from nbfilter.store.ledger import Ledger
from nbfilter.store.teachers import Standing
from nbfilter.verdict import HAM, SPAM

# More lessons than this at one time are a mailbox, and not somebody's corrections.
BULK = 50
# Over 16 shuffles, rounds of this many junk as few unfamiliar newsletters as single lessons do (1.2%).
# Rounds of 64 junk 1.9%.
LONGEST_ROUND = 16
# A round is also cut short at this many features, which bounds its memory.
_MOST_FEATURES = 200_000
# Lessons that are entered again leave the model a round at a time, and it must do without them.
_ROUND_AGAIN = 50
# A round adds at most this share to a side's messages, so that its evidence is not far out of date.
_GROWTH = 1 / 4


class Draft(NamedTuple):
    """An entry, less what learning decides. If `shared` is None, it decides that too."""

    id: int
    sides: Sides
    class_id: int
    owner: str
    hint: bool
    learned_at: float
    tokeniser: int
    first_training: int
    in_bulk: bool = False
    shared: bool | None = None


class Learner:
    """Whoever reads or changes the ledger or the models must first `flush` what they have added."""

    def __init__(self, ledger: Ledger, cache: ModelCache, settings: Model) -> None:
        self._ledger, self._cache, self._settings = ledger, cache, settings
        self._trainer = Trainer(partial(cache.recall, ledger), ledger.features)
        self._round: list[Draft] = []
        # What the round has room for: lessons of each side, and features.
        self._room = [0.0, 0.0]
        self._features = 0
        self._classes: dict[str, list[FolderClass]] = {}
        self._standings: dict[str, Standing] = {}
        self._unreviewed: Counter[str] = Counter()
        self._is_sorted: dict[str, bool] = {}

    def add(self, draft: Draft) -> None:
        """Have it learned, now or with those that follow it."""
        if self._round and self._round[0].owner != draft.owner:
            self.flush()
        if not self._round:
            known = self._cache.user(self._ledger, draft.owner).spam.messages
            self._room, self._features = [_GROWTH * each for each in known], _MOST_FEATURES
        self._round.append(draft)
        self._room[is_spam := draft.class_id == SPAM_ID] -= 1
        self._features -= len(draft.sides.taught.features)
        has_room = self._room[is_spam] > 0 and self._features > 0 and len(self._round) < LONGEST_ROUND
        if not (draft.in_bulk and has_room):
            self.flush()

    def flush(self) -> None:
        drafts, self._round = self._round, []
        self.learn(drafts)

    def learn(self, drafts: Sequence[Draft]) -> None:
        """One round."""
        if not drafts:
            return
        owner = drafts[0].owner
        user = self._cache.user(self._ledger, owner)
        model = self._spam_model(user)
        entries, examples, sharing_now = list[Entry](), [], [0, 0]
        weighed = weigh_all(model, [draft.sides.taught.features for draft in drafts])
        for draft, (part, number) in zip(drafts, weighed, strict=True):
            is_spam, steps = draft.class_id == SPAM_ID, Steps(follows=bool(entries))
            # Among many, the spam question is not asked in full where the answer is plain.
            presumed = None
            if len(drafts) > 1 and (not model.is_ready() or is_clear(model, part.evidence[number], is_spam)):
                presumed = model.is_ready()
            against = self._mistake(draft, user, part, number, presumed, steps)
            shared = self._may_share(draft, user, sharing_now[is_spam])
            sharing_now[is_spam] += shared
            entries.append(entry := self._entry(draft, shared, against, steps))
            examples.append(_example(entry, part, number))
            self._cache.apply_beside_spam(self._ledger, entry, added=True)
        learned = self._train(owner, user, examples, [entry.shared for entry in entries])
        review = self._cache.scorer.parameters.review
        usual = 1 if self._standing(owner).reviewed else review.newcomer
        self._unreviewed[owner] += sum(review.surprise if each.is_surprise else usual for each in learned)
        self._ledger.add(*map(_with_steps, entries, learned))

    def enter_again(self, lessons: Sequence[Entry], shared: Container[int]) -> list[Entry]:
        """Learn some of one user's lessons anew, in the shared model if their numbers are among `shared`.

        What they taught of folders stays as it was.
        """
        size = min(_ROUND_AGAIN, math.ceil(_GROWTH * len(lessons))) if len(lessons) > BULK else 1
        starts = range(0, len(lessons), size)
        return [entry for at in starts for entry in self._round_again(lessons[at : at + size], shared)]

    def _round_again(self, lessons: Sequence[Entry], shared: Container[int]) -> list[Entry]:
        cache, owner, entries = self._cache, lessons[0].owner, list[Entry]()
        for old in lessons:
            cache.take_back(self._ledger, old)
            steps = replace(old.steps, shared=(), private=(), calibration=(), follows=bool(entries))
            entries.append(old._replace(id=cache.head, shared=old.id in shared, private=False, steps=steps))
        user = cache.user(self._ledger, owner)
        weighed = weigh_all(self._spam_model(user), [entry.features for entry in entries])
        examples = [_example(entry, *found) for entry, found in zip(entries, weighed, strict=True)]
        learned = self._train(owner, user, examples, [entry.shared for entry in entries])
        entries = list(map(_with_steps, entries, learned))
        for entry in entries:
            cache.apply_beside_spam(self._ledger, entry, added=True)
        self._ledger.add(*entries)
        return entries

    def finish(self) -> None:
        """Record how much each user has taught that no review has seen."""
        for owner, weight in self._unreviewed.items():
            standing = self._standing(owner)
            teachers.put_standing(
                self._ledger.session, standing._replace(unreviewed=standing.unreviewed + weight)
            )
        self._unreviewed.clear()

    def classes_of(self, owner: str) -> list[FolderClass]:
        if owner not in self._classes:
            self._classes[owner] = self._ledger.classes(owner)
        return self._classes[owner]

    def name_of(self, owner: str, class_id: int) -> str:
        return classes.FIXED_NAMES.get(class_id) or next(
            known.name for known in self.classes_of(owner) if known.id == class_id
        )

    def reclass(self, owner: str) -> None:
        """After a change to this user's classes in the ledger."""
        self._cache.users.reclass(self._ledger, owner)
        self._classes.pop(owner, None)

    def _mistake(
        self,
        draft: Draft,
        user: UserModel,
        weighed: Weighed,
        number: int,
        presumed: bool | None,
        steps: Steps,
    ) -> int | None:
        """The class that the lesson takes its message out of, if it is a correction.

        The verdict is `presumed` right or wrong unless folders must be asked, whose `steps` are then planned.
        """
        reading, class_id, against = draft.sides.taught, draft.class_id, HAM_ID
        is_passed_over = draft.in_bulk and user.folders.passes_over(class_id, reading.identity)
        is_unfiled = is_passed_over and user.folders.plan_in_passing(reading.features, class_id, steps)
        sort = not (class_id == SPAM_ID or is_passed_over)
        wanted = HAM if is_passed_over else self.name_of(draft.owner, class_id)
        if (presumed is None and not draft.hint) or (sort and user.folders.has_folders()):
            judgement = Judge(self._cache, user, self._settings)(reading, weighed, number, sort, class_id)
            was_right, against = judgement.verdict.label == wanted, _class_of(judgement)
            if judgement.folders:
                user.folders.plan(judgement.folders.scores, class_id, was_right, steps)
        else:
            was_right = bool(presumed) and wanted in (HAM, SPAM)
        if steps.folders and is_passed_over:
            # With folders to go by, mail is not `unsure` merely because no spam is known.
            was_right = not is_unfiled and (was_right or not user.spam.is_ready())
        if draft.hint:
            return None
        # The user answers the verdict that moved the message, whatever the model has come to think since.
        filed = SPAM_ID if reading.tagged_spam else self._filed_as(draft.owner, reading.identity)
        if filed not in (HAM_ID, class_id):
            return filed
        return None if was_right else against

    def _entry(self, draft: Draft, shared: bool, against: int | None, steps: Steps) -> Entry:
        reading = draft.sides.taught
        return Entry(
            draft.id,
            draft.owner,
            reading.identity,
            draft.class_id,
            draft.hint,
            shared,
            False,
            against is not None,
            draft.learned_at,
            reading.sent_at,
            draft.tokeniser,
            steps,
            reading.features,
            reading.origin.packed(),
            against or HAM_ID,
            draft.sides.packed_other(self._ledger.packer),
            draft.first_training,
            int(reading.tagged_spam),
            reading.screening.packed(),
        )

    def _filed_as(self, owner: str, identity: bytes) -> int:
        """The class by which `sort` moved a message, or ham if it did not."""
        session = self._ledger.session
        if owner not in self._is_sorted:
            self._is_sorted[owner] = moves.has_any(session, owner)
        label = moves.verdict_of(session, owner, identity) if self._is_sorted[owner] else None
        if label is None or label == SPAM:
            return SPAM_ID if label else HAM_ID
        return next((known.id for known in self.classes_of(owner) if known.name == label), HAM_ID)

    def _train(
        self, owner: str, user: UserModel, examples: list[Example], shared: list[bool]
    ) -> list[Learned]:
        """As `sharing.learn`. What is taught with no user has no private model."""
        if owner != NOBODY:
            return sharing.learn(user.spam, examples, shared, self._trainer)
        taken = self._trainer.train(self._cache.spam, examples)
        return [Learned(taken[each.entry_id], None, each.is_correction) for each in examples]

    def _spam_model(self, user: UserModel) -> SpamModel:
        return user.spam if any(user.spam.members) else self._cache.spam

    def _may_share(self, draft: Draft, user: UserModel, ahead: int) -> bool:
        """`ahead` of it in the round are that many shared lessons of its side."""
        if draft.shared is not None:
            return draft.shared
        own, is_spam = user.spam, draft.class_id == SPAM_ID
        return draft.owner == NOBODY or (
            sharing.is_offered(is_spam, draft.hint, junks=user.senders.junked > 0)
            and not self._standing(draft.owner).is_discounted(is_spam)
            and own.lessons_shared[is_spam] + ahead < sharing.quota(own.others_shared, own.parameters.sharing)
        )

    def _standing(self, owner: str) -> Standing:
        if owner not in self._standings:
            self._standings[owner] = teachers.standing(self._ledger.session, owner)
        return self._standings[owner]


def _example(entry: Entry, weighed: Weighed, number: int) -> Example:
    is_spam = entry.class_id == SPAM_ID
    return Example(
        entry.id, entry.identity, is_spam, entry.features, weighed.evidence[number], entry.corrected
    )


def _with_steps(entry: Entry, learned: Learned) -> Entry:
    if not learned.shared and learned.private is None:
        return entry
    steps = replace(entry.steps, shared=learned.shared, private=learned.private or ())
    return entry._replace(private=learned.private is not None, steps=steps)


def _class_of(judgement: Judgement) -> int:
    """The class that the verdict named. `unsure` mail stays in INBOX, and so counts as ham."""
    label, folders = judgement.verdict.label, judgement.folders.model.classes if judgement.folders else ()
    return SPAM_ID if label == SPAM else next((known.id for known in folders if known.name == label), HAM_ID)
