"""A whole database as a stream of rows: into another database, or to and from the export format.

An export that is cut short, altered or from a newer release is an InputError, and none of it is stored.
"""

import json
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator
from hashlib import sha256
from itertools import groupby, islice, tee

from nbfilter.errors import InputError, StoreError
from nbfilter.store import moves, seals
from nbfilter.store.database import Database, Row, Session
from nbfilter.store.schema import ENTRIES, FORMAT, STATE, TABLES
from nbfilter.store.tables import Table
from nbfilter.store.verdict_log import OLD_EVENTS, carry_over

Rows = Iterator[tuple[Table, Row]]

_NAME = "nbfilter-export"
_PAGE = 500


def rows_of(session: Session) -> Rows:
    """Every row of every table in the order of its key, a page at a time."""
    for table in TABLES:
        columns, key = list(table.columns), ", ".join(table.key)
        select = f"SELECT {', '.join(columns)} FROM {table.name}"
        page = session.run(f"{select} ORDER BY {key} LIMIT {_PAGE}")
        while page:
            yield from ((table, row) for row in page)
            last = [page[-1][columns.index(name)] for name in table.key]
            after = f"({key}) > ({', '.join('?' * len(last))})"
            page = session.run(f"{select} WHERE {after} ORDER BY {key} LIMIT {_PAGE}", last)


def fill(session: Session, rows: Rows, location: str) -> None:
    if session.run("SELECT head FROM state") != [(1,)]:
        raise StoreError(f"the database {location} has already learned something; name a new one with --db")
    _overwrite(session, rows)


def _overwrite(session: Session, rows: Rows) -> None:
    for table in TABLES:
        session.run(f"DELETE FROM {table.name}")
    for table, group in groupby(rows, key=lambda item: item[0]):
        while page := [row for _, row in islice(group, _PAGE)]:
            if table is OLD_EVENTS:
                carry_over(session, page)
            else:
                session.run_many(table.insert(), page)
    if len(session.run(f"SELECT id FROM {STATE.name}")) != 1:
        raise InputError("the export has no state")
    seals.seal_old(session, ENTRIES.columns)


def copy(source: Database, target: Database) -> None:
    with source.reading() as theirs, target.writing() as ours:
        fill(ours, rows_of(theirs), target.location)


def replace(source: Database, target: Database) -> None:
    """In one transaction. The numbers of changes go on, and every process that follows them starts afresh.

    What `sort` has moved stays on record, as the mail is not put back. Without that, the watcher would take
    our own filing for the user's, and file again what they have rescued.
    """
    with source.reading() as theirs, target.writing() as ours:
        heads = [head for session in (ours, theirs) for (head,) in session.run("SELECT head FROM state")]
        head = max(head for head in heads if isinstance(head, int)) + 1
        moved = ours.run(f"SELECT {', '.join(moves.TABLE.columns)} FROM moves")
        _overwrite(ours, rows_of(theirs))
        ours.run_many(moves.TABLE.upsert(), moved)
        ours.run("UPDATE state SET head = ?, horizon = ?, restored = ?", (head, head, head))
        target.shrink(ours)


def encoded(rows: Rows) -> Iterator[bytes]:
    digest = sha256()
    for record in _records(rows):
        line = json.dumps(
            record, separators=(",", ":"), default=lambda data: b64encode(data).decode()
        ).encode()
        digest.update(line + b"\n")
        yield line + b"\n"
    yield json.dumps({"sha256": digest.hexdigest()}).encode() + b"\n"


def decoded(lines: Iterable[bytes]) -> Rows:
    digest, table, number = sha256(), None, 0
    added: list[object] = []
    tables = {known.name: known for known in (*TABLES, OLD_EVENTS)}
    try:
        for number, raw in enumerate(lines, 1):
            line = raw.removeprefix(b"\xef\xbb\xbf").strip()
            record = json.loads(line)
            if number == 1:
                _check_opening(record)
            elif isinstance(record, list) and table:
                yield table, tuple(map(_value, zip(table.columns.values(), record + added, strict=True)))
            elif "sha256" in record:
                if record["sha256"] != digest.hexdigest():
                    raise InputError("the export has been altered: its checksum is wrong")
                return
            else:
                table = tables[record["table"]]
                added = _added_since(record["columns"], table)
            digest.update(line + b"\n")
    except InputError:
        raise
    except (ValueError, KeyError, TypeError) as error:
        problem = (
            "this is not an nbfilter export" if number == 1 else f"the export is damaged at line {number}"
        )
        raise InputError(problem) from error
    raise InputError("the export is cut short")


def read_back(lines: Iterable[bytes]) -> Iterator[bytes]:
    """The same lines, none of them given before an import has accepted it."""
    checked, given = tee(lines)
    for _ in decoded(checked):
        yield next(given)
    yield from given


def _records(rows: Rows) -> Iterator[object]:
    yield {"format": _NAME, "version": FORMAT}
    for table, group in groupby(rows, key=lambda item: item[0]):
        yield {"table": table.name, "columns": list(table.columns)}
        yield from (row for _, row in group)


def _added_since(columns: list[str], table: Table) -> list[object]:
    """The zeros of the columns that an export of an earlier format lacks, as it would spell them."""
    if columns != list(table.columns)[: len(columns)]:
        raise KeyError(columns)
    return ["" if kind is bytes else kind() for kind in list(table.columns.values())[len(columns) :]]


def _check_opening(record: dict[str, object]) -> None:
    if record["format"] != _NAME:
        raise KeyError(record["format"])
    if record["version"] not in range(1, FORMAT + 1):
        raise InputError(
            f"the export has version {record['version']!r}, from a newer release; upgrade nbfilter"
        )


def _value(typed: tuple[type, object]) -> object:
    kind, value = typed
    if value is None:
        return None
    if kind is bytes and isinstance(value, str):
        return b64decode(value, validate=True)
    if not isinstance(value, kind):
        raise TypeError(value)
    return value
