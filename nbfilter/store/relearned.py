"""What a rebuild has learned, kept beside the ledger until it is whole. Every failure is a StoreError.

Rewriting every entry at once would stop all other writers. So the new values are staged a few at a time, one
small commit puts them all in force, and they are then moved into the entries a few at a time. Until the last
has moved, the ledger is read through them.
"""

import secrets
from collections.abc import Iterable, Iterator, Sequence
from zlib import crc32

import msgspec

from nbfilter.entry import Entry, Summary
from nbfilter.errors import StoreError
from nbfilter.store import seals
from nbfilter.store.database import Row, Session
from nbfilter.store.tables import Table

# All that learning an entry again can change, and a checksum.
_VALUES = {"private": int, "corrected": int, "against": int, "steps": bytes}
STAGED = Table("relearned", {"id": int, **_VALUES, "seal": int}, ("id",))
# At most one row. Its number changes at each step, so a rebuild can tell that the staged rows are its own.
REBUILDS = Table("rebuilds", {"id": int, "in_force": int}, ("id",))
TABLES = (STAGED, REBUILDS)

ENTRIES_IN_FORCE = (
    "(SELECT e.id, owner, class_id, shared, removed, coalesce(r.private, e.private) AS private, "
    "coalesce(r.corrected, e.corrected) AS corrected "
    "FROM entries e LEFT JOIN relearned r ON r.id = e.id) AS entries"
)
_SELECT = f"SELECT {', '.join(STAGED.columns)} FROM relearned"
# Each may lie on a page of its own, so a step writes a few megabytes.
_ROWS_A_STEP = 250


def is_in_force(session: Session) -> bool:
    return bool(session.run("SELECT 1 FROM rebuilds WHERE in_force = 1"))


def rows_in_force(session: Session, rows: list[Row]) -> list[Row]:
    """Whole rows of the ledger, as they will be once the staged values have moved in."""
    ids = [row[0] for row in rows]
    staged = {row[0]: row for row in session.run(f"{_SELECT} WHERE id IN ({', '.join('?' * len(ids))})", ids)}
    return [_merged(row, staged[row[0]]) if row[0] in staged else row for row in rows]


def summaries_in_force(session: Session, owner: str, summaries: Iterable[Summary]) -> Iterator[Summary]:
    sql = f"{_SELECT} WHERE id IN (SELECT id FROM entries WHERE removed = 0 AND owner = ?)"
    staged = {row[0]: row for row in session.run(sql, (owner,)) if _is_sound(row)}
    return (
        each._replace(corrected=row[2], against=row[3]) if (row := staged.get(each.id)) else each
        for each in summaries
    )


def has_any(session: Session) -> bool:
    return bool(session.run("SELECT 1 FROM rebuilds"))


def begin(session: Session) -> int:
    """Gives the mark that `stage` asks for."""
    mark = secrets.randbits(62)
    session.run("DELETE FROM rebuilds")
    session.run(REBUILDS.insert(), (mark, 0))
    return mark


def added_since(session: Session, change: int) -> list[int]:
    # An index finds all the entries in force, and the key finds a few new ones.
    where = "id > ? AND removed + 0 = 0" if change else "id > ? AND removed = 0"
    return sorted(entry_id for (entry_id,) in session.run(f"SELECT id FROM entries WHERE {where}", (change,)))


def touched_since(session: Session, change: int) -> list[int]:
    """The entries that were taken back or read again. The change must not be behind the horizon."""
    sql = (
        "SELECT id FROM entries WHERE removed > ? "
        "UNION ALL SELECT entry FROM rereadings WHERE id > ? AND features IS NOT NULL"
    )
    return sorted({entry_id for (entry_id,) in session.run(sql, (change, change))})


def differing(copy: Session, original: Session) -> list[int]:
    """As `touched_since`, of the entries in a copy, by looking at each."""
    sql = "SELECT id, tokeniser, identity FROM entries WHERE removed = 0"
    copied = set(copy.run(sql))
    return sorted(row[0] for row in copied.difference(original.run(sql))) if copied else []


def in_force_among(session: Session, ids: Sequence[int]) -> list[int]:
    found: list[int] = []
    for start in range(0, len(ids), _ROWS_A_STEP):
        some = ids[start : start + _ROWS_A_STEP]
        sql = f"SELECT id FROM entries WHERE id IN ({', '.join('?' * len(some))}) AND removed + 0 = 0"
        found += (entry_id for (entry_id,) in session.run(sql, some))
    return sorted(found)


def values_of(session: Session, ids: Sequence[int]) -> list[Row]:
    sql = f"SELECT id, {', '.join(_VALUES)} FROM entries WHERE id = ?"
    return [(*row, _seal(row)) for entry_id in ids for row in session.run(sql, (entry_id,))]


def stage(session: Session, mark: int, rows: Sequence[Row]) -> int:
    """Gives the next mark."""
    if session.run("SELECT id, in_force FROM rebuilds") != [(mark, 0)]:
        raise StoreError("a restore or another rebuild has overtaken this rebuild, which changed nothing")
    STAGED.insert_all(session, rows)
    session.run("UPDATE rebuilds SET id = ?", (mark + 1,))
    return mark + 1


def put_in_force(session: Session) -> None:
    session.run("UPDATE rebuilds SET in_force = 1")


def move_in(session: Session, first: int, last: int) -> None:
    """Move the values for this range of entries. They must be in force."""
    among = "FROM relearned WHERE id BETWEEN ? AND ?"
    if rows := session.run(f"{seals.SELECT} WHERE id IN (SELECT id {among})", (first, last)):
        columns = (*_VALUES, "seal", "summary_seal")
        places = [*map(seals.COLUMNS.index, columns), 0]
        pairs = zip(rows, rows_in_force(session, rows), strict=True)
        session.run_many(
            f"UPDATE entries SET {', '.join(f'{name} = ?' for name in columns)} WHERE id = ?",
            [[new[at] for at in places] for old, new in pairs if new != old],
        )
    session.run(f"DELETE {among}", (first, last))


def clear_some(session: Session) -> bool:
    """One step: rows in force move into the entries, and others are dropped. False once none is left."""
    rows = session.run(f"SELECT id FROM relearned ORDER BY id LIMIT {_ROWS_A_STEP}")
    if rows and is_in_force(session):
        move_in(session, rows[0][0], rows[-1][0])
    elif rows:
        session.run("DELETE FROM relearned WHERE id <= ?", rows[-1])
    if len(rows) < _ROWS_A_STEP:
        session.run("DELETE FROM rebuilds")
    return len(rows) == _ROWS_A_STEP


def erase_owner(session: Session, owner: str) -> None:
    """Before the user's entries go."""
    session.run("DELETE FROM relearned WHERE id IN (SELECT id FROM entries WHERE owner = ?)", (owner,))


def _merged(row: Row, staged: Row) -> Row:
    """Damage to either is damage to the lesson."""
    if not seals.is_sound(row) or row[seals.FEATURES] is None:
        return row
    if not _is_sound(staged):
        return (*row[:-2], -1, -1)
    changes = dict(zip(_VALUES, staged[1:-1], strict=True))
    fields = [changes.get(name, old) for name, old in zip(Entry._fields, row, strict=False)]
    return seals.sealed(fields, row[seals.REMOVED])


def _is_sound(staged: Row) -> bool:
    return bool(_seal(staged[:-1]) == staged[-1])


def _seal(values: Row) -> int:
    return crc32(msgspec.msgpack.encode(values))
