"""The models in this process, kept level with the ledger by following its changes.

A user's own models are read from the ledger on first need and dropped again when memory is short.
It is not thread-safe, and after any error it must be thrown away.
"""

from collections import OrderedDict
from functools import partial

from nbfilter.config.settings import Config
from nbfilter.engine import checkpoints
from nbfilter.entry import NOBODY, Entry
from nbfilter.model.copies import MOST_CORRECTIONS
from nbfilter.model.folders import WINDOW, FolderModel
from nbfilter.model.personal import Corrections, Personal
from nbfilter.model.spam import Placed, PrivateSpam, SharedSpam, place
from nbfilter.store.ledger import Ledger, State

# Past this many changes, reading the checkpoint is quicker than replaying them.
_LONGEST_REPLAY = 2000
_PERSONAL_BYTES = 192 * 1024 * 1024
_CHANGES_BETWEEN_TRIMS = 200
_MOST_RECALLED = 512


class Memory:
    def __init__(self, ledger: Ledger, config: Config) -> None:
        self._shared_classes = config.model.shared_classes
        self._sorts = config.folders.sort
        self._personal: OrderedDict[str, Personal] = OrderedDict()
        self._recalled: OrderedDict[int, Placed] = OrderedDict()
        self._trimmed_at = 0
        self._gapped: set[str] = set()
        self.spam: SharedSpam
        self.common: Corrections
        self.head: int
        self._landmark: tuple[int, float]
        self._restart(ledger)

    def follow(self, ledger: Ledger) -> None:
        state = ledger.state()
        if state.head == self.head:
            return
        if self.head < max(state.horizon, state.checkpoint - _LONGEST_REPLAY) or self._was_rewound(
            ledger, state
        ):
            self._restart(ledger)
            return
        for owner in ledger.owners_with_changed_classes(self.head):
            self.classes_changed(owner)
        for entry, added in ledger.changes(self.head):
            self.apply(ledger, entry, added)
        self.head = state.head
        self.settle(ledger)

    def _was_rewound(self, ledger: Ledger, state: State) -> bool:
        """After a restore, the database gives other changes the numbers of those that it lost."""
        return self.head > state.head or ledger.landmark(self._landmark[0]) != self._landmark

    def settle(self, ledger: Ledger) -> None:
        """After a run of changes, so that every process holds the same corrections and folders."""
        if self.common.has_gap:
            self.common = _corrections(ledger, NOBODY)
        while self._gapped:
            if personal := self._personal.get(owner := self._gapped.pop()):
                personal.folders.refill(partial(ledger.latest, self._teachers_of(owner)))
                if personal.corrections.has_gap:
                    self._personal[owner] = personal._replace(corrections=_corrections(ledger, owner))
        if self.head - self._trimmed_at > _CHANGES_BETWEEN_TRIMS:
            self._trim()

    def apply(self, ledger: Ledger, entry: Entry, added: bool) -> None:
        self._apply_shared(ledger, entry, added)
        if personal := self._personal.get(entry.owner):
            personal.spam.lessons_shared += entry.shared * (1 if added else -1)
            if entry.private:
                personal.spam.apply(entry, added, partial(self.recall, ledger))
        self.apply_corrections_and_folders(ledger, entry, added)

    def take_back(self, ledger: Ledger, entry: Entry) -> None:
        """Remove an entry from the ledger and the models, as the next change."""
        self.head += 1
        ledger.remove(entry, self.head)
        self.apply(ledger, entry, added=False)

    def apply_corrections_and_folders(self, ledger: Ledger, entry: Entry, added: bool) -> None:
        if added:
            self._landmark = (entry.id, entry.learned_at)
        if entry.owner == NOBODY:
            self.common.apply(entry, added)
        for owner in self._readers_of(entry.owner):
            personal = self._personal[owner]
            personal.folders.apply(entry, added, ledger.entry)
            if owner == entry.owner != NOBODY:
                personal.corrections.apply(entry, added)
            if not added:
                self._gapped.add(owner)

    def classes_changed(self, owner: str) -> None:
        for reader in self._readers_of(owner):
            del self._personal[reader]

    def held(self, owner: str) -> Personal | None:
        if owner in self._personal:
            self._personal.move_to_end(owner)
        return self._personal.get(owner)

    def personal(self, ledger: Ledger, owner: str) -> Personal:
        """The ledger must be at `head`."""
        return self.held(owner) or self._load(ledger, owner)

    def recall(self, ledger: Ledger, entry_id: int) -> Placed:
        placed = self._recalled.pop(entry_id, None) or place(ledger.features(entry_id))
        self.remember(entry_id, placed)
        return placed

    def remember(self, entry_id: int, placed: Placed) -> None:
        if len(placed.slots) < 10_000:
            self._recalled[entry_id] = placed
        if len(self._recalled) > _MOST_RECALLED:
            self._recalled.popitem(last=False)

    def _teachers_of(self, owner: str) -> list[str]:
        return [owner, NOBODY] if self._shared_classes and owner != NOBODY else [owner]

    def _readers_of(self, owner: str) -> list[str]:
        if owner == NOBODY and self._shared_classes:
            return list(self._personal)
        return [owner] if owner in self._personal else []

    def _apply_shared(self, ledger: Ledger, entry: Entry, added: bool) -> None:
        if entry.shared:
            placed = place(entry.features)
            self.spam.apply(entry, placed, added, partial(self.recall, ledger))
            if added and entry.steps.shared:
                self.remember(entry.id, placed)

    def _restart(self, ledger: Ledger) -> None:
        state = ledger.state()
        self._personal.clear()
        self._recalled.clear()
        self.spam, restored = checkpoints.restore(ledger)
        for entry, added in ledger.changes(restored):
            self._apply_shared(ledger, entry, added)
        self.common = _corrections(ledger, NOBODY)
        self._landmark = ledger.landmark(state.head)
        self.head = state.head

    def _load(self, ledger: Ledger, owner: str) -> Personal:
        teachers = self._teachers_of(owner)
        classes = [found for teacher in teachers for found in ledger.classes(teacher)]
        folders = FolderModel(classes if self._sorts else [])
        if folders.classes:
            _fill(folders, ledger, teachers)
        spam = PrivateSpam(self.spam, 0 if owner == NOBODY else sum(ledger.shared_tally(owner)))
        for entry in ledger.live("owner = ? AND private = 1", (owner,)):
            spam.apply(entry, True, partial(self.recall, ledger))
        personal = Personal(spam, folders, Corrections() if owner == NOBODY else _corrections(ledger, owner))
        self._personal[owner] = personal
        self._trim()
        return personal

    def _trim(self) -> None:
        held = sum(personal.nbytes for personal in self._personal.values())
        while len(self._personal) > 1 and held > _PERSONAL_BYTES:
            held -= self._personal.popitem(last=False)[1].nbytes
        self._trimmed_at = self.head


def _fill(folders: FolderModel, ledger: Ledger, teachers: list[str]) -> None:
    by_column: list[list[int]] = [[] for _ in folders.beyond]
    for entry_id, class_id in sorted(row for teacher in teachers for row in ledger.labels(teacher)):
        if class_id in folders.columns:
            by_column[folders.columns[class_id]].append(entry_id)
    folders.beyond = [max(0, len(ids) - WINDOW) for ids in by_column]
    for entry in ledger.entries(sorted(entry_id for ids in by_column for entry_id in ids[-WINDOW:])):
        folders.apply(entry, True, ledger.entry)


def _corrections(ledger: Ledger, owner: str) -> Corrections:
    corrections = Corrections()
    for entry in ledger.live("owner = ? AND corrected = 1", (owner,), newest=MOST_CORRECTIONS):
        corrections.apply(entry, True)
    return corrections
