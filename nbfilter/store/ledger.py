"""The ledger's queries, within one transaction of any database.

A damaged entry is passed over, as if it had never been learned; `damaged` names it.
"""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import starmap
from typing import NamedTuple

import msgspec
import numpy as np

from nbfilter.entry import HAM_ID, NOBODY, SPAM_ID, Entry, FolderClass, Steps, Summary
from nbfilter.errors import StoreError
from nbfilter.features import Features
from nbfilter.store import relearned, seals
from nbfilter.store.database import Row, Session
from nbfilter.store.packing import Packer

log = logging.getLogger(__name__)

STATE_QUERY = "SELECT head, checkpoint, horizon, training FROM state"
# A row can hold the number of a new entry only if its own number was damaged.
_ADD = (
    f"INSERT INTO entries ({', '.join(seals.COLUMNS)}) VALUES ({', '.join('?' * len(seals.COLUMNS))}) "
    f"ON CONFLICT (id) DO UPDATE SET {', '.join(f'{name} = excluded.{name}' for name in seals.COLUMNS[1:])}"
)
_CLASS = ", ".join(FolderClass._fields)
_PAGE = 500
_BYTES = "length(features) + length(steps) + 100"


class State(NamedTuple):
    head: int
    checkpoint: int
    horizon: int
    training: str


class Offer(msgspec.Struct, frozen=True, gc=False):
    """What decides whether a lesson is in the shared model, and whether it is."""

    id: int
    class_id: int
    hint: int
    shared: int


class Damaged(NamedTuple):
    """The owner is as it reads now, and may itself be the damage."""

    id: int
    owner: object

    def __str__(self) -> str:
        return f"lesson {self.id} of {'no user' if self.owner == NOBODY else repr(self.owner)}"


class Ledger:
    def __init__(self, session: Session, packer: Packer) -> None:
        self.session = session
        self.packer = packer

    @cached_property
    def table(self) -> str:
        """The entries, for a query that chooses by `private` or `corrected`, which a rebuild changes."""
        return relearned.ENTRIES_IN_FORCE if relearned.is_in_force(self.session) else "entries"

    def state(self) -> State:
        return State(*self.session.run(STATE_QUERY)[0])

    def set_state(self, state: State) -> None:
        self.session.run("UPDATE state SET head = ?, checkpoint = ?, horizon = ?, training = ?", state)

    def add(self, *entries: Entry) -> None:
        rows = [self._row(entry, self.packer.pack_features(entry.features)) for entry in entries]
        self.session.run_many(_ADD, rows)

    @staticmethod
    def _row(entry: Entry, features: bytes) -> Row:
        # Each value has the type that it will be read back with, or its seal would not match.
        fields = (
            *(int(entry.id), entry.owner, entry.identity),
            *map(int, entry[3:8]),
            *(float(entry.learned_at), int(entry.sent_at), int(entry.tokeniser)),
            *(msgspec.msgpack.encode(entry.steps), features),
            *(entry.origin, int(entry.against), entry.other_side),
            *map(int, entry[16:]),
        )
        return seals.sealed(fields)

    def remove(self, entry: Entry, change: int) -> None:
        sql = "UPDATE entries SET seal = seal - removed + ?, removed = ? WHERE id = ?"
        self.session.run(sql, (change, change, entry.id))

    def find(self, owner: str, identity: bytes) -> Entry | None:
        # The sum keeps the planner on the index by identity.
        rows = self.session.run(
            f"{seals.SELECT} WHERE owner = ? AND identity = ? AND removed + 0 = 0", (owner, identity)
        )
        return next(filter(None, map(self._decoded, self._in_force(rows))), None)

    def taught_among(self, owner: str, identities: Sequence[bytes]) -> set[bytes]:
        """Those of them for which `find` may have something."""
        found: set[bytes] = set()
        for start in range(0, len(identities), _PAGE):
            page = identities[start : start + _PAGE]
            where = f"owner = ? AND identity IN ({', '.join('?' * len(page))}) AND removed + 0 = 0"
            rows = self.session.run(f"SELECT identity FROM entries WHERE {where}", (owner, *page))
            found.update(identity for (identity,) in rows)
        return found

    def find_all(self, owner: str, identities: Iterable[bytes]) -> list[Entry]:
        """The lessons under any of one message's identities. The one that counts is last.

        That is the latest, though a hint never beats a label.
        """
        found = filter(None, (self.find(owner, identity) for identity in identities))
        return sorted(found, key=lambda entry: (not entry.hint, entry.learned_at))

    def amend(self, old: Entry, new: Entry, change: int) -> None:
        """Store another reading of a message in its entry. Its earlier labels follow it to a new identity."""
        self._move_in(old)
        self.session.run(
            "INSERT INTO rereadings (id, entry, steps, features, origin) "
            "SELECT ?, id, steps, features, origin FROM entries WHERE id = ?",
            (change, old.id),
        )
        seals.rewrite(
            self.session,
            "id = ?",
            (old.id,),
            features=self.packer.pack_features(new.features),
            origin=new.origin,
            other_side=new.other_side,
            tokeniser=new.tokeniser,
        )
        if new.identity != old.identity:
            message = (old.owner, old.identity)
            seals.rewrite(self.session, "owner = ? AND identity = ?", message, identity=new.identity)

    def _move_in(self, entry: Entry) -> None:
        if self.table != "entries":
            relearned.move_in(self.session, entry.id, entry.id)

    def amend_steps(self, entry: Entry, change: int) -> None:
        self._move_in(entry)
        self.session.run(
            "INSERT INTO rereadings (id, entry, steps) SELECT ?, id, steps FROM entries WHERE id = ?",
            (change, entry.id),
        )
        seals.rewrite(self.session, "id = ?", (entry.id,), steps=msgspec.msgpack.encode(entry.steps))

    def has_amendments(self) -> bool:
        return bool(self.session.run("SELECT 1 FROM rereadings LIMIT 1"))

    def amendments(self, after: int) -> Iterator[tuple[Entry, Entry]]:
        """Each entry of change `after` or before that was amended since: as it was then, and as it is.

        If only its steps changed, the two share one array of features.
        """
        sql = "SELECT entry, steps, features, origin FROM rereadings WHERE id > ? AND entry <= ? ORDER BY id"
        steps: dict[int, bytes] = {}
        readings: dict[int, tuple[bytes, bytes]] = {}
        for entry_id, taken, features, origin in self.session.run(sql, (after, after)):
            steps.setdefault(entry_id, taken)
            if features is not None:
                readings.setdefault(entry_id, (features, origin))
        for entry in self.entries(sorted(steps)):
            try:
                old = entry._replace(steps=msgspec.msgpack.decode(steps[entry.id], type=Steps))
                if entry.id in readings:
                    features, origin = readings[entry.id]
                    old = old._replace(features=self.packer.unpack_features(features), origin=origin)
            except (msgspec.DecodeError, TypeError, StoreError):
                self._note_damage(entry.id)
            else:
                yield old, entry

    def last_lesson(self, change: int) -> tuple[int, float]:
        """The number and time of the last entry added up to that change."""
        rows = self.session.run(
            "SELECT id, learned_at FROM entries WHERE id <= ? ORDER BY id DESC LIMIT 1", (change,)
        )
        return (rows[0][0], rows[0][1]) if rows else (0, 0.0)

    def entry(self, entry_id: int) -> Entry:
        """For a model that took it in earlier. If it has been damaged since, it now teaches nothing."""
        return next(self.entries([entry_id]), None) or Entry(
            entry_id,
            NOBODY,
            b"",
            HAM_ID,
            False,
            False,
            False,
            False,
            0.0,
            0,
            0,
            Steps(),
            self.features(entry_id),
        )

    def latest(self, owners: list[str], class_ids: list[int], before: int, count: int) -> Iterator[Entry]:
        """The latest few entries of these users and classes that are numbered below `before`."""
        whose, which = (", ".join("?" * len(values)) for values in (owners, class_ids))
        condition = f"owner IN ({whose}) AND class_id IN ({which}) AND id < ?"
        return self._live(condition, (*owners, *class_ids, before), newest=count)

    def summaries(self, owner: str) -> list[Summary]:
        return list(self.each_summary(owner))

    def offers(self, owner: str) -> list[Offer]:
        """Of each of a user's lessons, oldest first. It reads only an index, so damage goes unseen."""
        sql = f"SELECT {', '.join(Offer.__struct_fields__)} FROM entries WHERE removed = 0 AND owner = ?"
        return list(starmap(Offer, self.session.run(f"{sql} ORDER BY id + 0", (owner,))))

    def each_summary(self, owner: str) -> Iterator[Summary]:
        """Of each of a user's lessons, oldest first."""
        sql = (
            f"SELECT {', '.join(Summary._fields)}, summary_seal FROM entries WHERE removed = 0 AND owner = ?"
        )
        rows = self.session.run(f"{sql} ORDER BY id + 0", (owner,))
        found = (Summary._make(row[:-1]) for row in rows if seals.summary_seal(owner, row[:-1]) == row[-1])
        return found if self.table == "entries" else relearned.summaries_in_force(self.session, owner, found)

    def labels(self, owners: list[str], class_ids: list[int]) -> list[tuple[int, int]]:
        """(entry, class), for each lesson of these users in these classes."""
        whose, which = (", ".join("?" * len(values)) for values in (owners, class_ids))
        where = f"removed = 0 AND owner IN ({whose}) AND class_id IN ({which})"
        return self.session.run(f"SELECT id, class_id FROM entries WHERE {where}", (*owners, *class_ids))

    def has_more_lessons(self, owner: str, than: int) -> bool:
        sql = "SELECT 1 FROM entries WHERE removed = 0 AND owner = ? LIMIT 1 OFFSET ?"
        return bool(self.session.run(sql, (owner, than)))

    def sharers_since(self, change: int) -> list[str]:
        sql = "SELECT DISTINCT owner FROM entries WHERE id > ? AND removed + 0 = 0 AND shared = 1"
        return [owner for (owner,) in self.session.run(sql, (change,)) if isinstance(owner, str)]

    def shared_misses(self) -> int:
        """The spam in the shared model that was taught because it had been missed."""
        where = "removed = 0 AND corrected = 1 AND shared = 1 AND class_id = ?"
        return int(self.session.run(f"SELECT count(*) FROM {self.table} WHERE {where}", (SPAM_ID,))[0][0])

    def features(self, entry_id: int) -> Features:
        """They have a checksum of their own. If they are damaged or missing, there are none."""
        for (blob,) in self.session.run("SELECT features FROM entries WHERE id = ?", (entry_id,)):
            with suppress(StoreError):
                return self.packer.unpack_features(blob)
        self._note_damage(entry_id)
        return np.empty(0, dtype=np.uint32)

    def damaged(self) -> list[Damaged]:
        """It reads the whole ledger."""
        return [Damaged(*row[:2]) for row in seals.rows(self.session) if not seals.is_sound(row)]

    def drop_damaged(self, suspects: Iterable[int]) -> list[Damaged]:
        """Those of them that are so. The saved counts may still hold them, so the caller must count again."""
        rows = [row for each in suspects for row in self.session.run(f"{seals.SELECT} WHERE id = ?", (each,))]
        damaged = [Damaged(*row[:2]) for row in rows if not seals.is_sound(row)]
        for lesson in damaged:
            self.session.run("DELETE FROM entries WHERE id = ?", (lesson.id,))
            self.session.run("DELETE FROM rereadings WHERE entry = ?", (lesson.id,))
        return damaged

    def lessons_of(self, owner: str) -> Iterator[Entry]:
        return self._live("owner = ?", (owner,))

    def shared_lessons(self) -> Iterator[Entry]:
        return self._live("shared = 1", ())

    def private_lessons(self, owner: str) -> Iterator[Entry]:
        return self._live("owner = ? AND private = 1", (owner,))

    def latest_corrections(self, owner: str, count: int) -> Iterator[Entry]:
        return self._live("owner = ? AND corrected = 1", (owner,), newest=count)

    def has_lessons_of(self, owner: str | None = None) -> bool:
        """Of this owner, or else of anyone."""
        where, values = ("", ()) if owner is None else ("AND owner = ?", (owner,))
        return bool(self.session.run(f"SELECT 1 FROM entries WHERE removed = 0 {where} LIMIT 1", values))

    def count(self) -> int:
        return int(self.session.run("SELECT count(*) FROM entries WHERE removed = 0")[0][0])

    def labelled_twice(self) -> int:
        """How many messages have more than one label for one user, which none should."""
        sql = "SELECT 1 FROM entries WHERE removed = 0 GROUP BY owner, identity HAVING count(*) > 1"
        return len(self.session.run(sql))

    def _live(self, condition: str, values: Sequence[object], newest: int | None = None) -> Iterator[Entry]:
        """The entries in force that meet an SQL condition, oldest first; or the `newest` few."""
        rows = self.session.run(f"SELECT id FROM {self.table} WHERE removed = 0 AND {condition}", values)
        ids = sorted(entry_id for (entry_id,) in rows)
        return self.entries(ids if newest is None else ids[max(0, len(ids) - newest) :])

    def changes(self, after: int) -> Iterator[tuple[Entry, bool]]:
        """Each entry added (True) or removed (False) since change `after`, in order."""
        found = self.session.run(
            "SELECT removed, 0, id FROM entries WHERE removed > ? "
            "UNION ALL SELECT id, 1, id FROM entries WHERE id > ?",
            (after, after),
        )
        events = sorted(event for event in found if isinstance(event[0], int))
        entries = self._each([event[2] for event in events])
        return ((entry, bool(event[1])) for entry, event in zip(entries, events, strict=True) if entry)

    def drop_removed(self, through: int) -> int:
        """Erase what forgotten entries held, and give the last change that can no longer be followed.

        A label that another replaced is kept, without its features, for as long as the message is.
        """
        stale = "removed > 0 AND removed <= ?"
        [(last,)] = self.session.run(
            f"SELECT max(removed) FROM entries WHERE {stale} AND features IS NOT NULL", (through,)
        )
        if last:
            # A lesson may only seem to be removed. It stays for `verify` to name.
            whole = seals.rows(self.session, f"{stale} AND features IS NOT NULL", (through,))
            stale += "".join(f" AND id <> {row[0]}" for row in whole if not seals.is_sound(row))
            self.session.run(
                f"DELETE FROM entries WHERE {stale} AND NOT EXISTS (SELECT 1 FROM entries AS e WHERE "
                "e.owner = entries.owner AND e.identity = entries.identity AND e.removed + 0 = 0)",
                (through,),
            )
            kept = f"{stale} AND features IS NOT NULL"
            seals.rewrite(self.session, kept, (through,), features=None, steps=None, other_side=None)
        [(last_reread,)] = self.session.run("SELECT max(id) FROM rereadings WHERE id <= ?", (through,))
        self.session.run("DELETE FROM rereadings WHERE id <= ?", (through,))
        return int(max(last or 0, last_reread or 0))

    def corrections_in(self, owner: str, class_id: int) -> list[tuple[int, int]]:
        """(entry, whether it is a correction), for each lesson of a user's class, oldest first."""
        sql = f"SELECT id, corrected FROM {self.table} WHERE removed = 0 AND owner = ? AND class_id = ?"
        return sorted(self.session.run(sql, (owner, class_id)))

    def tally_by_correction(self) -> list[tuple[str, int, int, int]]:
        """(owner, class, whether corrected, messages)"""
        columns = "owner, class_id, corrected"
        sql = f"SELECT {columns}, count(*) FROM {self.table} WHERE removed = 0 GROUP BY {columns}"
        return sorted(row for row in self.session.run(sql) if tuple(map(type, row)) == (str, int, int, int))

    def count_and_usual_bytes(self) -> tuple[int, float]:
        """The number of entries in force, and their mean size by a sample, as reading all would take long."""
        ids = sorted(entry_id for (entry_id,) in self.session.run("SELECT id FROM entries WHERE removed = 0"))
        some = ids[:: len(ids) // _PAGE + 1] or [0]
        sql = f"SELECT coalesce(avg({_BYTES}), 0) FROM entries WHERE id IN ({', '.join('?' * len(some))})"
        return len(ids), float(self.session.run(sql, some)[0][0])

    def bytes_removed(self) -> int:
        """What `drop_removed` has yet to erase."""
        sql = f"SELECT coalesce(sum({_BYTES}), 0) FROM entries WHERE removed > ? AND features IS NOT NULL"
        return int(self.session.run(sql, (self.state().horizon,))[0][0])

    def erase_owner(self, owner: str) -> None:
        relearned.erase_owner(self.session, owner)
        for table in (
            "entries",
            "classes",
            "notes",
            "teachers",
            "contacts",
            "forgotten",
            "forgotten_lessons",
        ):
            self.session.run(f"DELETE FROM {table} WHERE owner = ?", (owner,))

    def set_tokeniser(self, entry: Entry, tokeniser: int) -> None:
        seals.rewrite(self.session, "id = ?", (entry.id,), tokeniser=tokeniser)

    def tally(self) -> list[tuple[str, int, int]]:
        """(owner, class, messages), of the classes that exist."""
        known = {(found.owner, found.id) for found in self.classes()}
        sql = "SELECT owner, class_id, count(*) FROM entries WHERE removed = 0 GROUP BY owner, class_id"
        return [
            row
            for row in self.session.run(sql)
            if row[:2] in known or (isinstance(row[0], str) and row[1] in (HAM_ID, SPAM_ID))
        ]

    def shared_tally(self) -> dict[str, list[int]]:
        """Each teacher's messages in the shared model: [not spam, spam]."""
        tally: dict[str, list[int]] = {}
        sql = "SELECT owner, class_id, count(*) FROM entries WHERE removed = 0 AND shared = 1 GROUP BY 1, 2"
        for owner, class_id, messages in self.session.run(sql):
            if isinstance(owner, str):
                tally.setdefault(owner, [0, 0])[class_id == SPAM_ID] += messages
        return tally

    def classes(self, owner: str | None = None) -> list[FolderClass]:
        where, values = ("", ()) if owner is None else ("WHERE owner = ?", (owner,))
        rows = self.session.run(f"SELECT {_CLASS} FROM classes {where} ORDER BY id", values)
        return [FolderClass(row[0], row[1], row[2], row[3], bool(row[4]), bool(row[5])) for row in rows]

    def put_class(self, folder_class: FolderClass, change: int) -> None:
        self.session.run("DELETE FROM classes WHERE id = ?", (folder_class.id,))
        self.session.run(
            f"INSERT INTO classes ({_CLASS}, changed) VALUES (?, ?, ?, ?, ?, ?, ?)",
            (*folder_class[:4], int(folder_class.bound), int(folder_class.active), change),
        )

    def owners_with_changed_classes(self, after: int) -> set[str]:
        return {
            owner for (owner,) in self.session.run("SELECT owner FROM classes WHERE changed > ?", (after,))
        }

    def chunks(self) -> list[bytes]:
        return [data for (data,) in self.session.run("SELECT data FROM chunks ORDER BY id")]

    def put_chunks(self, chunks: Iterable[bytes]) -> None:
        self.session.run("DELETE FROM chunks")
        self.session.run_many("INSERT INTO chunks (id, data) VALUES (?, ?)", enumerate(chunks))

    def entries(self, ids: list[int]) -> Iterator[Entry]:
        """Those of them that are sound, in the same order."""
        return filter(None, self._each(ids))

    def _each(self, ids: list[int]) -> Iterator[Entry | None]:
        for start in range(0, len(ids), _PAGE):
            page = ids[start : start + _PAGE]
            marks = ", ".join("?" * len(page))
            stored = self.session.run(f"{seals.SELECT} WHERE id IN ({marks})", page)
            rows = {row[0]: row for row in self._in_force(stored)}
            yield from (self._decoded(rows[entry_id]) if entry_id in rows else None for entry_id in page)

    def _in_force(self, rows: list[Row]) -> list[Row]:
        return relearned.rows_in_force(self.session, rows) if rows and self.table != "entries" else rows

    def _decoded(self, row: Row) -> Entry | None:
        if not seals.is_sound(row) or row[seals.FEATURES] is None:
            self._note_damage(row[0])
            return None
        entry_id, owner, identity, class_id, hint, shared, private, corrected, learned_at, sent_at = row[:10]
        flags = (bool(hint), bool(shared), bool(private), bool(corrected))
        return Entry(
            entry_id,
            owner,
            identity,
            class_id,
            *flags,
            learned_at,
            sent_at,
            row[10],
            msgspec.msgpack.decode(row[seals.STEPS], type=Steps),
            self.packer.unpack_features(row[seals.FEATURES]),
            *row[13 : seals.REMOVED],
        )

    def _note_damage(self, entry_id: int) -> None:
        if entry_id not in self.packer.reported:
            self.packer.reported.add(entry_id)
            log.warning("lesson %s is damaged, and is passed over; run `nbfilter db rebuild`", entry_id)
