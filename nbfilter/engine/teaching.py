"""Lessons within one transaction: decide what each changes, write it to the ledger, apply it to memory."""

import time
from functools import partial

from nbfilter.config.model import Model
from nbfilter.engine import classes
from nbfilter.engine.judging import judge
from nbfilter.engine.memory import Memory
from nbfilter.entry import NOBODY, SPAM_ID, Entry, FolderClass, Steps
from nbfilter.lessons import Folder, Outcome, Reading, Receipt
from nbfilter.model.margin import Example, train
from nbfilter.store.ledger import Ledger
from nbfilter.tokens.tokeniser import VERSION


class Teacher:
    def __init__(self, ledger: Ledger, memory: Memory, settings: Model) -> None:
        self.ledger = ledger
        self.memory = memory
        self._settings = settings
        self._classes: dict[str, list[FolderClass]] = {}

    def teach(self, reading: Reading, label: str | Folder | None, owner: str, hint: bool) -> Receipt:
        old = self.ledger.find(owner, reading.identity)
        was = self.name_of(owner, old.class_id) if old else None
        if (label is None and old is None) or (hint and old and not old.hint):
            return Receipt(Outcome.UNCHANGED, was, was)
        class_id = None if label is None else self._class_for(label, owner)
        if old and old.class_id == class_id and old.hint == hint:
            return Receipt(Outcome.UNCHANGED, was, was)
        self.memory.head += 1
        if old:
            self.ledger.remove(old, self.memory.head)
            self.memory.apply(self.ledger, old, added=False)
        if class_id is None:
            return Receipt(Outcome.FORGOTTEN, was, None)
        now = self.name_of(owner, class_id)
        self.ledger.add(self._learned(self.memory.head, reading, class_id, owner, hint))
        return Receipt(Outcome.RELABELLED if old and was != now else Outcome.LEARNED, was, now)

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
        reading = Reading(old.identity, old.features, old.sent_at)
        entry = self._learned(old.id, reading, old.class_id, old.owner, old.hint)
        self.ledger.add(entry._replace(learned_at=old.learned_at, tokeniser=old.tokeniser))

    def _learned(self, entry_id: int, reading: Reading, class_id: int, owner: str, hint: bool) -> Entry:
        """The entry for a lesson, which memory has now taken in."""
        memory, is_spam = self.memory, class_id == SPAM_ID
        personal = memory.personal(self.ledger, owner)
        judgement = judge(memory, personal, reading, self._settings)
        foreseen = judgement.verdict.label == self.name_of(owner, class_id)
        steps = Steps()
        shared = owner == NOBODY or not hint
        if shared:
            example = Example(
                entry_id, reading.identity, is_spam, judgement.placed, judgement.evidence, foreseen
            )
            recall = partial(memory.recall, self.ledger)
            steps = train(memory.spam, example, recall, with_counts=self._settings.kind != "linear")
            if steps.shared:
                memory.remember(entry_id, judgement.placed)
        if judgement.opinions and not is_spam:
            personal.folders.plan(judgement.opinions, class_id, foreseen, steps)
        corrected = not (hint or foreseen)
        lesson = (entry_id, owner, reading.identity, class_id, hint, shared, corrected)
        entry = Entry(*lesson, time.time(), reading.sent_at, VERSION, steps, reading.features)
        memory.apply_personal(entry, added=True)
        return entry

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
            wanted = FolderClass(self.memory.head + 1, owner, name, name, bound=False, active=True)
        else:
            wanted = known._replace(active=True)
        if isinstance(label, Folder):
            wanted = wanted._replace(folder=label.name, bound=True)
        if wanted != known:
            self._put(wanted)
        return wanted.id

    def _put(self, folder_class: FolderClass) -> None:
        self.memory.head += 1
        self.ledger.put_class(folder_class, self.memory.head)
        self.memory.classes_changed(folder_class.owner)
        self._classes.pop(folder_class.owner, None)
