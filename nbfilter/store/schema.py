"""Every table, and the number of the format that they make."""

from nbfilter.errors import StoreError
from nbfilter.store import forgotten, history, mailbox_state, moves, relearned, sender_lists, teachers
from nbfilter.store.tables import Table

FORMAT = 3

# One row. `head` numbers the latest change, `checkpoint` the latest one in the chunks, and a follower
# that has seen less than `horizon` must start again from the chunks. `training` names the method that took
# the ledger's steps. It is empty in a database from format 1 until that is next written.
# `restored` is the change at which a backup was last restored, or 0.
STATE = Table(
    "state",
    {"id": int, "head": int, "checkpoint": int, "horizon": int, "training": str, "restored": int},
    ("id",),
)
FIRST_STATE = (1, 1, 1, 0, "", 0)

# The ledger is also the log: an entry was added by change `id` and taken back by change `removed`, or 0.
ENTRIES = Table(
    "entries",
    {
        "id": int,
        "owner": str,
        "identity": bytes,
        "class_id": int,
        "hint": int,
        "shared": int,
        "private": int,
        "corrected": int,
        "learned_at": float,
        "sent_at": int,
        "tokeniser": int,
        "removed": int,
        "steps": bytes,
        "features": bytes,
        "origin": bytes,
        "against": int,
        "other_side": bytes,
        "first_training": int,
        "tagged_spam": int,
        "screening": int,
        "seal": int,
        "summary_seal": int,
    },
    ("id",),
    (
        ("owner", "identity"),
        ("removed", "owner", "corrected", "private", "class_id", "shared"),
        ("owner", "removed", "class_id", "hint", "against", "shared", "screening", "origin"),
        ("tokeniser", "owner", "removed"),
    ),
)
# What an entry held until change `id` amended it, for processes that have yet to follow that. Where the
# rereading of another message only changed its steps, `features` and `origin` are null.
REREADINGS = Table(
    "rereadings", {"id": int, "entry": int, "steps": bytes, "features": bytes, "origin": bytes}, ("id",)
)
CLASSES = Table(
    "classes",
    {"id": int, "owner": str, "name": str, "folder": str, "bound": int, "active": int, "changed": int},
    ("id",),
    (("owner",), ("changed",)),
)
CHUNKS = Table("chunks", {"id": int, "data": bytes}, ("id",))
# What plugins keep for each user. `name` is a hash of the plugin's key.
NOTES = Table(
    "notes",
    {"owner": str, "plugin": str, "name": bytes, "content": str, "written_at": float},
    ("owner", "plugin", "name"),
)

TABLES = (
    STATE,
    ENTRIES,
    REREADINGS,
    CLASSES,
    CHUNKS,
    NOTES,
    *mailbox_state.TABLES,
    *history.TABLES,
    *teachers.TABLES,
    moves.TABLE,
    forgotten.TABLE,
    forgotten.LESSONS,
    *sender_lists.TABLES,
    *relearned.TABLES,
)


def known_format(version: int, location: str) -> int:
    if version > FORMAT:
        raise StoreError(f"{location} has format {version}, from a newer release; upgrade nbfilter")
    return version
