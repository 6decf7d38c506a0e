"""The allow and block lists, each user's and everyone's. Every failure is a StoreError."""

from collections.abc import Collection
from enum import StrEnum
from typing import NamedTuple

from nbfilter.store.database import Session
from nbfilter.store.tables import Table


class Action(StrEnum):
    ALLOW = "allow"
    BLOCK = "block"


class Listed(NamedTuple):
    """`user` is None on everyone's list. `sender` is an address or `@domain`, and `added_at` a Unix time."""

    user: str | None
    sender: str
    action: Action
    added_at: float


ENTRIES = Table(
    "sender_lists", {"owner": str, "sender": str, "action": str, "added_at": float}, ("owner", "sender")
)
# The latest change to each list, by which other processes know to read it again.
CHANGES = Table("sender_list_changes", {"owner": str, "changed": int}, ("owner",), (("changed",),))
TABLES = (ENTRIES, CHANGES)


def actions(session: Session, owner: str) -> dict[str, Action]:
    rows = session.run("SELECT sender, action FROM sender_lists WHERE owner = ?", (owner,))
    return {sender: Action(action) for sender, action in rows}


def entries(session: Session, owner: str | None) -> list[Listed]:
    """One list, or for None all of them."""
    select = "SELECT owner, sender, action, added_at FROM sender_lists"
    rows = session.run(select) if owner is None else session.run(f"{select} WHERE owner = ?", (owner,))
    return [Listed(whose or None, sender, Action(action), at) for whose, sender, action, at in sorted(rows)]


def put(session: Session, owner: str, senders: Collection[str], action: Action, now: float) -> None:
    session.run_many(ENTRIES.upsert(), [(owner, sender, action.value, now) for sender in senders])


def remove(session: Session, owner: str, senders: Collection[str]) -> None:
    delete = "DELETE FROM sender_lists WHERE owner = ? AND sender = ?"
    session.run_many(delete, [(owner, sender) for sender in senders])


def note_change(session: Session, owner: str, change: int) -> None:
    session.run(CHANGES.upsert(), (owner, change))


def changed_since(session: Session, change: int) -> list[str]:
    rows = session.run("SELECT owner FROM sender_list_changes WHERE changed > ?", (change,))
    return [owner for (owner,) in rows]


def erase_owner(session: Session, owner: str) -> None:
    for table in TABLES:
        session.run(f"DELETE FROM {table.name} WHERE owner = ?", (owner,))
