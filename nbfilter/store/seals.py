"""The checksums of the ledger's rows, which tell a damaged lesson from a sound one.

A row has two: one over all of it, and one over its summary, which is read without the rest. `removed` is
added to the first, so that taking a lesson back need not read it. Every failure is a StoreError.
"""

from collections.abc import Iterator, Sequence
from zlib import crc32

import msgspec

from nbfilter.entry import HAM_ID, SPAM_ID, Entry, Steps, Summary
from nbfilter.errors import StoreError
from nbfilter.origin import STORED
from nbfilter.store.database import Row, Session
from nbfilter.store.packing import Packer

COLUMNS = (*Entry._fields, "removed", "seal", "summary_seal")
SELECT = f"SELECT {', '.join(COLUMNS)} FROM entries"
STEPS, FEATURES, REMOVED = map(COLUMNS.index, ("steps", "features", "removed"))
_SUMMARY = tuple(map(COLUMNS.index, Summary._fields))
_OWNER = COLUMNS.index("owner")
_PAGE = 500


def sealed(fields: Sequence[object], removed: int = 0) -> Row:
    """A whole row, from an entry's fields as they are stored."""
    summary = summary_seal(fields[_OWNER], [fields[at] for at in _SUMMARY])
    return (*fields, removed, crc32(msgspec.msgpack.encode(fields)) + removed, summary)


def summary_seal(owner: object, summary: Sequence[object]) -> int:
    return crc32(msgspec.msgpack.encode((owner, summary)))


def is_sound(row: Row) -> bool:
    return isinstance(row[REMOVED], int) and sealed(row[:REMOVED], row[REMOVED]) == row


def rows(session: Session, condition: str = "", values: Sequence[object] = ()) -> Iterator[Row]:
    """Those that meet an SQL condition, or all of them, a page at a time."""
    # Without a condition, the order keeps the planner on the table itself and off an index that may differ.
    clause = f"WHERE {condition}" if condition else "ORDER BY id"
    ids = [entry_id for (entry_id,) in session.run(f"SELECT id FROM entries {clause}", values)]
    for start in range(0, len(ids), _PAGE):
        page = ids[start : start + _PAGE]
        yield from session.run(f"{SELECT} WHERE id IN ({', '.join('?' * len(page))})", page)


def rewrite(session: Session, condition: str, values: Sequence[object], **changes: object) -> None:
    """Change columns of the rows that meet an SQL condition. A damaged row stays damaged."""
    assignments = ", ".join(f"{name} = ?" for name in (*changes, "seal", "summary_seal"))
    for row in rows(session, condition, values):
        fields = [changes.get(name, old) for name, old in zip(Entry._fields, row, strict=False)]
        seals = sealed(fields, row[REMOVED])[-2:] if is_sound(row) else (-1, -1)
        session.run(f"UPDATE entries SET {assignments} WHERE id = ?", (*changes.values(), *seals, row[0]))


def seal_old(session: Session, kinds: dict[str, type]) -> None:
    """Seal the rows of a format that had no seals, but for those that cannot be what it wrote."""
    packer, classes = Packer(), set(session.run("SELECT owner, id FROM classes"))
    for row in rows(session):
        named = dict(zip(COLUMNS, row, strict=True))
        has_class = named["class_id"] in (HAM_ID, SPAM_ID) or (named["owner"], named["class_id"]) in classes
        if row[-2:] == (0, 0) and has_class and _is_plausible(named, kinds, packer):
            seals = sealed(row[:REMOVED], row[REMOVED])[-2:]
            session.run("UPDATE entries SET seal = ?, summary_seal = ? WHERE id = ?", (*seals, row[0]))


def _is_plausible(row: dict[str, object], kinds: dict[str, type], packer: Packer) -> bool:
    steps, features, origin = row["steps"], row["features"], row["origin"]
    # A label that was replaced is kept without what it taught.
    erased = ("steps", "features", "other_side") if row["removed"] and features is None else ()
    if not all(name in erased or isinstance(row[name], kind) for name, kind in kinds.items()):
        return False
    if any(row[flag] not in (0, 1) for flag in ("hint", "shared", "private", "corrected")):
        return False
    if isinstance(steps, bytes) and isinstance(features, bytes):
        try:
            msgspec.msgpack.decode(steps, type=Steps)
            packer.unpack(features)
        except (msgspec.DecodeError, StoreError):
            return False
    return isinstance(origin, bytes) and len(origin) in (0, STORED.size)
