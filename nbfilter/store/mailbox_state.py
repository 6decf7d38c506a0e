"""Where each watched message was last seen. This is kept apart from its label, so that looking again
never teaches what was forgotten. Every failure is a StoreError.
"""

from collections.abc import Collection, Iterable, Sequence
from contextlib import AbstractContextManager
from hashlib import sha256
from typing import NamedTuple

from nbfilter.store import outdated, past_lessons
from nbfilter.store.backlog import DOWNLOADS, PUT_OFF, BacklogState
from nbfilter.store.database import Database, Session
from nbfilter.store.moves import Moves
from nbfilter.store.tables import Table

_VALUES_IN_A_QUERY = 500

_TICK_SECONDS = 0.001

ERASED = -1

# How a copy came to lie where it does: nothing is known; `sort` judged it and left it; it was filed by our
# verdict; the user moved it; `sort --undo` put it back; a restore or a sync made it.
UNJUDGED, LEFT, FILED, BY_USER, PUT_BACK, RESTORED = range(6)

Place = tuple[str, str]
"""A folder's name, and the key of a message in it."""


class SeenCopy(NamedTuple):
    """One copy of a message.

    `delivered` says that a delivery may have put it here. `due` is when a copy that is `gone` may be
    dropped, or when a hint that format 1 left waiting is taught; 0 is never. `read_at` is when reading
    it made a hint, or 0 if the user has since said more. `sent` says that the user wrote it.
    `placed` says how it came to lie here. `file` is a number that a rename or a link leaves as it is, or 0.
    `trail` holds hashes of the places that the message has left. Times are by the mailbox's own clock.
    """

    folder: str
    item: str
    identity: bytes
    delivery: bytes
    marks: int
    tagged_spam: int
    delivered: int
    arrived: float
    gone: int = 0
    due: float = 0.0
    tagged_unsure: int = 0
    read_at: float = 0.0
    sent: int = 0
    placed: int = UNJUDGED
    file: int = 0
    trail: bytes = b""

    @property
    def place(self) -> Place:
        return self.folder, self.item


class FolderRecord(NamedTuple):
    """`uid` outlives a rename. `stamp` is the folder's state when all of it was last compared."""

    uid: str
    stamp: str


class Habits(NamedTuple):
    """Whether the first look at the mailbox is over, whether the last mail that we saw delivered with a
    spam tag was filed in Junk, and whether the filter has heard of all the sent mail that we have seen.
    `known` is ERASED from its user's removal until the next look, which then teaches nothing.
    `sorted_since` is when the mailbox was first sorted, or 0.
    The mailbox's own clock is `clock_lead` ahead of the system's, and never falls behind `latest`.
    `signs` of a restore were last seen at `signs_at`. `restored` messages came to lie in a folder of another
    class by the latest restore, which was at `restored_at` by the system's clock.
    """

    known: int = 0
    moves_spam: int = 0  # Unused, but a format never loses a column.
    files_spam: int = 0
    heard_sent: int = 0
    sorted_since: float = 0.0
    clock_lead: float = 0.0
    latest: float = 0.0
    signs: int = 0
    signs_at: float = 0.0
    restored: int = 0
    restored_at: float = 0.0

    def time_at(self, system_time: float) -> float:
        """By the mailbox's clock. The order of two sightings tells a move from its reverse."""
        now = system_time + self.clock_lead
        return now if now > self.latest else self.latest + _TICK_SECONDS


_MAILBOXES = Table("mailboxes", {"mailbox": bytes, "owner": str, **Habits.__annotations__}, ("mailbox",))
_FOLDERS = Table(
    "mailbox_folders",
    {"mailbox": bytes, "folder": str, **FolderRecord.__annotations__},
    ("mailbox", "folder"),
)
_SIGHTINGS = Table(
    "sightings",
    {"mailbox": bytes, **SeenCopy.__annotations__},
    ("mailbox", "folder", "item"),
    (("mailbox", "identity"), ("mailbox", "due"), ("mailbox", "folder", "placed", "gone")),
)
TABLES: tuple[Table, ...] = (_MAILBOXES, _FOLDERS, _SIGHTINGS, PUT_OFF, DOWNLOADS)


def erase_owner(session: Session, owner: str) -> None:
    for table in (_FOLDERS.name, _SIGHTINGS.name, PUT_OFF.name):
        session.run(
            f"DELETE FROM {table} WHERE mailbox IN (SELECT mailbox FROM mailboxes WHERE owner = ?)", [owner]
        )
    zeros = ", ".join(f"{name} = 0" for name in Habits._fields if name not in ("known", "heard_sent"))
    session.run(f"UPDATE mailboxes SET owner = '', known = ?, {zeros} WHERE owner = ?", [ERASED, owner])


def restored_since(session: Session, moment: float) -> dict[str, int]:
    """For each user, how many messages kept their lessons though a restore put them in other folders."""
    sql = "SELECT owner, sum(restored) FROM mailboxes WHERE restored > 0 AND restored_at >= ? GROUP BY owner"
    return {owner: int(count) for owner, count in session.run(sql, [moment])}


class MailboxState:
    """The records of one user's mailbox at one location."""

    def __init__(self, database: Database, location: str, user: str | None) -> None:
        self._database = database
        self._owner = user or ""
        self._id = sha256(ascii((location, self._owner)).encode()).digest()[:12]
        self.backlog = BacklogState(database, self._id)
        self.moves = Moves(database, self._owner)

    @property
    def id(self) -> bytes:
        return self._id

    def lock(self) -> AbstractContextManager[bool]:
        """Whether this process now has the mailbox to itself."""
        return self._database.lock(self._id)

    def habits(self) -> Habits:
        with self._database.reading() as session:
            sql = f"SELECT {', '.join(Habits._fields)} FROM mailboxes WHERE mailbox = ?"
            rows = session.run(sql, [self._id])
        return Habits(*rows[0]) if rows else Habits()

    def set_habits(self, habits: Habits) -> None:
        with self._database.writing() as session:
            session.run(_MAILBOXES.upsert(), [self._id, self._owner, *habits])

    def folders(self) -> dict[str, FolderRecord]:
        with self._database.reading() as session:
            rows = session.run("SELECT folder, uid, stamp FROM mailbox_folders WHERE mailbox = ?", [self._id])
        return {name: FolderRecord(uid, stamp) for name, uid, stamp in rows}

    def set_folders(self, records: dict[str, FolderRecord], dropped: Collection[str] = ()) -> None:
        if not records and not dropped:
            return
        with self._database.writing() as session:
            session.run_many(_FOLDERS.upsert(), [(self._id, name, *r) for name, r in records.items()])
            session.run_many(
                "DELETE FROM mailbox_folders WHERE mailbox = ? AND folder = ?",
                [(self._id, name) for name in dropped],
            )

    def rename_folder(self, old: str, new: str) -> None:
        with self._database.writing() as session:
            for table in (_FOLDERS.name, _SIGHTINGS.name, PUT_OFF.name):
                where = "WHERE mailbox = ? AND folder = ?"
                session.run(f"DELETE FROM {table} {where}", [self._id, new])
                session.run(f"UPDATE {table} SET folder = ? {where}", [new, self._id, old])

    def marks(self, folder: str, items: Collection[str] | None = None) -> dict[str, int]:
        """The marks of every message that is thought to be in a folder, or of those among `items`."""
        if items is not None:
            return {s.item: s.marks for s in self.at((folder, item) for item in items) if not s.gone}
        with self._database.reading() as session:
            sql = "SELECT item, marks FROM sightings WHERE mailbox = ? AND folder = ? AND gone = 0"
            return dict(session.run(sql, [self._id, folder]))

    def at(self, places: Iterable[Place]) -> list[SeenCopy]:
        items: dict[str, list[str]] = {}
        for folder, item in places:
            items.setdefault(folder, []).append(item)
        return [s for folder in items for s in self._among("folder = ? AND item", [folder], items[folder])]

    def copies(self, identities: Iterable[bytes]) -> list[SeenCopy]:
        return self._among("identity", [], list(set(identities)))

    def everything(self) -> list[SeenCopy]:
        return self._select("gone = 0", [])

    def due(self, now: float, limit: int) -> list[SeenCopy]:
        return self._select("due > 0 AND due <= ? LIMIT ?", [now, limit])

    def unjudged(self, folder: str) -> list[SeenCopy]:
        return self._select("folder = ? AND placed = ? AND gone = 0", [folder, UNJUDGED])

    def unjudged_since(self, moment: float) -> list[SeenCopy]:
        return self._select("arrived >= ? AND placed = ? AND gone = 0", [moment, UNJUDGED])

    def with_old_lessons(self, tokeniser: int) -> list[Place]:
        """Where the mail lies whose lessons an older tokeniser read."""
        with self._database.reading() as session:
            return outdated.places(session, tokeniser, self._id, self._owner)

    def forgotten(self, identities: Iterable[bytes]) -> set[bytes]:
        """Those of the messages that have had a lesson, and have none now."""
        with self._database.reading() as session:
            past = past_lessons.of(session, self._owner, identities)
        return {identity for identity, lessons in past.items() if all(each.removed for each in lessons)}

    def save(
        self, kept: Collection[SeenCopy], dropped: Collection[Place], habits: Habits | None = None
    ) -> None:
        with self._database.writing() as session:
            self.save_in(session, kept, dropped, habits)

    def save_in(
        self, session: Session, kept: Collection[SeenCopy], dropped: Collection[Place], habits: Habits | None
    ) -> None:
        session.run_many(
            "DELETE FROM sightings WHERE mailbox = ? AND folder = ? AND item = ?",
            [(self._id, *place) for place in dropped],
        )
        # There is always a row, so that its owner can be erased even before the first look is over.
        sql = _MAILBOXES.upsert() if habits else f"{_MAILBOXES.insert()} ON CONFLICT DO NOTHING"
        session.run(sql, [self._id, self._owner, *(habits or Habits())])
        session.run_many(_SIGHTINGS.upsert(), [(self._id, *copy) for copy in kept])

    def _among(self, condition: str, values: list[object], choices: Sequence[object]) -> list[SeenCopy]:
        found = []
        for start in range(0, len(choices), _VALUES_IN_A_QUERY):
            some = choices[start : start + _VALUES_IN_A_QUERY]
            found += self._select(f"{condition} IN ({', '.join('?' * len(some))})", [*values, *some])
        return found

    def _select(self, condition: str, values: list[object]) -> list[SeenCopy]:
        sql = f"SELECT {', '.join(SeenCopy._fields)} FROM sightings WHERE mailbox = ? AND {condition}"
        with self._database.reading() as session:
            return [SeenCopy(*row) for row in session.run(sql, [self._id, *values])]
