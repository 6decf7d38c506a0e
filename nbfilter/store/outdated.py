"""Find the lessons that an older tokeniser read, and where their mail was last seen.

Every failure is a StoreError. The sums in these queries keep the planner on the index that suits each.
"""

from collections.abc import Iterable

from nbfilter.entry import NOBODY
from nbfilter.store.database import Session


def count(session: Session, version: int, owner: str | None = None, but_for_trimmed: bool = False) -> int:
    """Trimmed lessons are those that an upgrade looked for in vain."""
    whose, values = ("", ()) if owner is None else ("AND owner = ?", (owner,))
    whose += " AND tokeniser >= 0" if but_for_trimmed else ""
    return int(session.run(f"SELECT count(*) FROM entries WHERE {_older(version)} {whose}", values)[0][0])


def ids(session: Session, version: int) -> list[int]:
    return sorted(entry_id for (entry_id,) in session.run(f"SELECT id FROM entries WHERE {_older(version)}"))


def count_in_sight(session: Session, version: int, owner: str | None = None) -> int:
    """Of those, the ones whose mail lies in a mailbox that may stand for them, as `owners` decides."""
    whose, values = ("", ()) if owner is None else ("AND entries.owner = ?", (owner,))
    copies = "SELECT DISTINCT identity, owner FROM sightings JOIN mailboxes USING (mailbox) WHERE gone = 0"
    sql = (
        f"SELECT count(DISTINCT entries.id) FROM entries JOIN ({copies}) AS seen "
        f"ON seen.identity = entries.identity WHERE {_older(version)} {whose} "
        "AND (entries.owner = '' OR seen.owner IN ('', entries.owner))"
    )
    return int(session.run(sql, values)[0][0])


def owners(session: Session, version: int, reader: str) -> list[str]:
    """Those with old lessons that mail in this user's mailbox may stand for.

    Another user's copy came by another route, so it is left out. A mailbox with no user serves everyone.
    """
    if reader == NOBODY:
        return [row[0] for row in session.run(f"SELECT DISTINCT owner FROM entries WHERE {_older(version)}")]
    sql = f"SELECT 1 FROM entries WHERE {_older(version)} AND owner = ? LIMIT 1"
    return [owner for owner in (reader, NOBODY) if session.run(sql, (owner,))]


def holds(session: Session, version: int, owner: str, identities: Iterable[bytes]) -> bool:
    sql = "SELECT 1 FROM entries WHERE owner = ? AND identity = ? AND removed + 0 = 0 AND tokeniser + 0 < ?"
    return any(session.run(sql, (owner, identity, version)) for identity in identities)


def places(session: Session, version: int, mailbox: bytes, reader: str) -> list[tuple[str, str]]:
    """The folder and key of each copy in one mailbox that has an old lesson.

    They come by identity, which mixes the classes: a long run of spam would leave the model leaning.
    """
    sql = (
        "SELECT e.identity, s.folder, s.item FROM sightings s CROSS JOIN entries e WHERE s.mailbox = ? "
        "AND s.gone = 0 AND e.owner = ? AND e.identity = s.identity AND e.removed + 0 = 0 "
        "AND e.tokeniser + 0 < ?"
    )
    found = [
        row
        for owner in owners(session, version, reader)
        for row in session.run(sql, (mailbox, owner, version))
    ]
    return list(dict.fromkeys((folder, item) for _, folder, item in sorted(found)))


def _older(version: int) -> str:
    """A list, where a range would keep the index from also narrowing by owner."""
    return f"tokeniser IN ({', '.join(map(str, range(1 - version, version)))}) AND removed + 0 = 0"
