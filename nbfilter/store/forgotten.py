"""The messages whose lessons a person took back. Every failure is a StoreError.

The ledger soon erases such a lesson, and `train` would then take its message for new mail. What a `forget`
took back is also kept whole for a week, so that `undo` can restore it.
"""

from collections.abc import Iterator
from typing import NamedTuple
from zlib import crc32

import msgspec

from nbfilter.entry import Entry, Steps
from nbfilter.store import past_lessons
from nbfilter.store.database import Row, Session
from nbfilter.store.packing import Packer
from nbfilter.store.past_lessons import Label
from nbfilter.store.tables import Table

# Long enough to notice a slip, and short enough that forgetting still means erasing.
KEPT_SECONDS = 7 * 24 * 3600

TABLE = Table(
    "forgotten",
    {"owner": str, "identity": bytes, "class_id": int, "forgotten_at": float},
    ("owner", "identity"),
)
LESSONS = Table(
    "forgotten_lessons",
    {"owner": str, "identity": bytes, "forgotten_at": float, "labels": bytes, "reading": bytes, "seal": int},
    ("owner", "identity", "forgotten_at"),
    (("forgotten_at",),),
)


class _Reading(NamedTuple):
    class_id: int
    sent_at: int
    tokeniser: int
    features: bytes
    origin: bytes
    other_side: bytes
    tagged_spam: int
    screening: int


def note(session: Session, entry: Entry, now: float) -> None:
    session.run(TABLE.upsert(), [entry.owner, entry.identity, entry.class_id, now])


def unnote(session: Session, owner: str, identity: bytes) -> None:
    session.run("DELETE FROM forgotten WHERE owner = ? AND identity = ?", [owner, identity])


def keep(session: Session, packer: Packer, entry: Entry, now: float) -> None:
    """Note a `forget`, with all that is needed to undo it."""
    note(session, entry, now)
    features = packer.pack_features(entry.features)
    reading = _Reading(
        entry.class_id,
        entry.sent_at,
        entry.tokeniser,
        features,
        entry.origin,
        entry.other_side,
        entry.tagged_spam,
        entry.screening,
    )
    labels = past_lessons.labels(session, entry.owner, entry.identity, entry.id)
    blobs = map(msgspec.msgpack.encode, (labels, reading))
    row = (entry.owner, entry.identity, float(now), *blobs)
    session.run(LESSONS.upsert(), [*row, _seal(row)])


def since(session: Session, owner: str, moment: float) -> list[bytes]:
    """The messages that can be restored, of those forgotten since then. The latest comes first."""
    sql = "SELECT identity FROM forgotten_lessons WHERE owner = ? AND forgotten_at >= ?"
    return [identity for (identity,) in session.run(f"{sql} ORDER BY forgotten_at DESC", [owner, moment])]


def labels(session: Session, owner: str, identity: bytes) -> Iterator[Label]:
    """Each time that a message was forgotten, and the labels that it had before. The latest comes first."""
    for forgotten_at, earlier, _ in _rows(session, owner, identity):
        yield Label(None, forgotten_at)
        yield from msgspec.msgpack.decode(earlier, type=list[Label])


def entry(session: Session, packer: Packer, owner: str, identity: bytes) -> Entry:
    """What was read of a forgotten message, as an entry that has no number and has taught nothing."""
    kept = msgspec.msgpack.decode(_rows(session, owner, identity)[0][2], type=_Reading)
    return Entry(
        0,
        owner,
        identity,
        kept.class_id,
        hint=False,
        shared=False,
        private=False,
        corrected=False,
        learned_at=0.0,
        sent_at=kept.sent_at,
        tokeniser=kept.tokeniser,
        steps=Steps(),
        features=packer.unpack_features(kept.features),
        origin=kept.origin,
        other_side=kept.other_side,
        tagged_spam=kept.tagged_spam,
        screening=kept.screening,
    )


def expire(session: Session, now: float) -> None:
    session.run("DELETE FROM forgotten_lessons WHERE forgotten_at < ?", [now - KEPT_SECONDS])


def make_room(session: Session) -> bool:
    """Erase all that is kept for `undo`. False if there was nothing."""
    had_any = bool(session.run("SELECT 1 FROM forgotten_lessons LIMIT 1"))
    session.run("DELETE FROM forgotten_lessons")
    return had_any


def _rows(session: Session, owner: str, identity: bytes) -> list[Row]:
    """The time, labels and reading of each, the latest first. One that is damaged cannot be restored."""
    sql = f"SELECT {', '.join(LESSONS.columns)} FROM forgotten_lessons WHERE owner = ? AND identity = ?"
    rows = session.run(f"{sql} ORDER BY forgotten_at DESC", [owner, identity])
    return [row[2:-1] for row in rows if row[-1] == _seal(row[:-1])]


def _seal(row: Row) -> int:
    return crc32(msgspec.msgpack.encode(row))
