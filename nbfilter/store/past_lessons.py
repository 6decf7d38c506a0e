"""What a user's messages are labelled, and were before. Every failure is a StoreError."""

from collections.abc import Iterable
from typing import NamedTuple

from nbfilter.store import seals
from nbfilter.store.database import Session

_VALUES_IN_A_QUERY = 500
_SINCE = "removed = 0 AND owner = ? AND learned_at >= ?"


class PastLesson(NamedTuple):
    """It is in force unless it was `removed`. One that was forgotten is also listed by the time of that."""

    class_id: int
    hint: int
    learned_at: float
    tokeniser: int
    removed: int


class Label(NamedTuple):
    """A class that a message was given, or with None its being forgotten."""

    class_id: int | None
    given_at: float
    hint: int = 0
    first_training: int = 0


def labels(session: Session, owner: str, identity: bytes, entry_id: int) -> list[Label]:
    """The label of an entry, then the one that it replaced, and so on, as far as their rows are sound."""
    found = filter(seals.is_sound, seals.rows(session, "owner = ? AND identity = ?", (owner, identity)))
    rows = [dict(zip(seals.COLUMNS, row, strict=True)) for row in found]
    replaced_by = {row["removed"]: row for row in rows}
    chain = [row for row in rows if row["id"] == entry_id]
    while chain and (earlier := replaced_by.get(chain[-1]["id"])):
        chain.append(earlier)
    return [Label(row["class_id"], row["learned_at"], row["hint"], row["first_training"]) for row in chain]


def learned_since(
    session: Session, owner: str, moment: float, first_training: bool
) -> list[tuple[bytes, int]]:
    """The identity and number of each lesson in force, from the latest back to that time."""
    sql = f"SELECT identity, id FROM entries WHERE {_SINCE} AND first_training <= ? ORDER BY id DESC"
    return session.run(sql, (owner, moment, int(first_training)))


def first_trained_since(session: Session, owner: str, moment: float) -> int:
    sql = f"SELECT count(*) FROM entries WHERE {_SINCE} AND first_training = 1"
    return int(session.run(sql, (owner, moment))[0][0])


def of(session: Session, owner: str, identities: Iterable[bytes]) -> dict[bytes, list[PastLesson]]:
    wanted = list(set(identities))
    found: dict[bytes, list[PastLesson]] = {}
    for start in range(0, len(wanted), _VALUES_IN_A_QUERY):
        some = wanted[start : start + _VALUES_IN_A_QUERY]
        where = f"WHERE owner = ? AND identity IN ({', '.join('?' * len(some))})"
        rows = session.run(
            f"SELECT identity, {', '.join(PastLesson._fields)} FROM entries {where}", [owner, *some]
        )
        rows += session.run(
            f"SELECT identity, class_id, 0, forgotten_at, 0, 1 FROM forgotten {where}", [owner, *some]
        )
        for identity, *lesson in rows:
            found.setdefault(identity, []).append(PastLesson(*lesson))
    return found


def movers(session: Session) -> list[str]:
    """The users for whom `sort` has moved mail."""
    return [owner for (owner,) in session.run("SELECT DISTINCT owner FROM moves")]
