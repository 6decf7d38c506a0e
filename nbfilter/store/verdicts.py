"""The record of verdicts as they were delivered: its table, and finding them in it. It raises StoreError.

`verdict_log.py` writes it. Nothing of a message's text is here but its sender, its Message-ID, a few words
that spoke for spam and, if the config asks for it, its subject.
"""

import json
import struct
import time
from collections import Counter
from typing import NamedTuple

from nbfilter.explanation import Clue
from nbfilter.features import GROUPS, Group
from nbfilter.origin import key
from nbfilter.store.database import Row, Session
from nbfilter.store.tables import Table
from nbfilter.verdict import HAM, SPAM, UNSCORED, UNSURE, Cause, Decider

KEPT_DAYS = 30
DAY = 86400
DELIVERED, REFUSED, SUPERSEDED = "", "refused", "superseded"

# `id` grows by each row's size, so the difference of two is the room that the rows between them take.
# `message` hashes the Message-ID, and `content` the words and the date.
TABLE = Table(
    "verdicts",
    {
        "id": int,
        "day": int,
        "happened": float,
        "owner": str,
        "via": str,
        "fate": str,
        "label": str,
        "probability": float,
        "decider": str,
        "detail": str,
        "message": int,
        "content": int,
        "sender": str,
        "message_id": str,
        "subject": str,
        "parts": bytes,
        "clues": str,
        "upstream": str,
        "upstream_score": float,
        "disputed": int,
        "taught": str,
        "taught_at": float,
        "hint": int,
        "corrected_at": float,
    },
    ("id",),
    (
        # The day comes first so that a write touches only today's pages of the index.
        ("day", "message"),
        # Searches read this, which is a third the size of the table.
        ("happened", "id", "owner", "sender", "label", "disputed"),
        ("corrected_at",),
    ),
)
# The log-odds that each group of features gave.
PARTS = struct.Struct(f"<{GROUPS}e")
PART_NAMES = {
    Group.WORD: "body",
    Group.PAIR: "body",
    Group.GRAM: "body",
    Group.SUBJECT: "subject",
    Group.HEADER: "header",
    Group.HEADER_PAIR: "header",
    Group.STRUCTURE: "structure",
    Group.SENDER: "sender",
    Group.RECIPIENT: "recipients",
    Group.THREAD: "thread",
    Group.PLUGIN: "plugins",
}
# A part that gave less would be shown as 0.0.
_LEAST_SHOWN = 0.05
_DECIDERS = {
    Decider.MODEL: "the model",
    Decider.TOO_LITTLE_LEARNED: "too little had been learned",
    Decider.COPY: "a copy of a corrected message",
    Decider.SENDER_HISTORY: "the sender's history",
    Decider.UPSTREAM: "the upstream filter",
    Decider.LIST: "a sender list",
    Decider.PLUGIN: "a plugin",
    Decider.FAULT: "it could not be scored",
}
_SELECT = f"SELECT {', '.join(TABLE.columns)} FROM verdicts"


class PastVerdict(NamedTuple):
    """One user's verdict on one message. `user` is empty for no user, and `at` is in seconds from 1970.

    `via` is the listener's protocol, `filter` or `sort`. `fate` is empty, REFUSED, or SUPERSEDED by another
    verdict on the same message. `probability` is that of `label`, or for `unsure` that of spam.
    `parts` has the log-odds from each part of the message, and `clues` the strongest words and other reasons:
    for spam against the rest or, if `label` is a folder's class, for it against the next likeliest.
    `upstream` is `spam`, `ham` or empty. `taught` is the class that the user then gave it, or empty; with
    `hint` they only left it where it was. Every text but `via`, `fate` and `upstream` may come from outside.
    """

    id: int
    at: float
    user: str
    via: str
    fate: str
    label: str
    probability: float | None
    cause: Cause
    sender: str
    message_id: str
    subject: str
    parts: dict[str, float]
    clues: list[Clue]
    upstream: str
    upstream_score: float | None
    taught: str
    taught_at: float
    hint: bool

    @property
    def corrected(self) -> bool:
        return is_correction(self.label, self.taught, self.hint)

    @property
    def chance(self) -> str:
        """The probability in words. It is cut, not rounded, so that only a certainty shows as 100%."""
        if self.probability is None:
            return ""
        return f"{int(1000 * self.probability) / 1000:.1%}" + (" spam" if self.label == UNSURE else "")

    @property
    def decided_by(self) -> str:
        """In words."""
        return described(self.cause)

    @property
    def afterwards(self) -> str:
        """What the user did next, in words."""
        if not self.taught:
            return "nothing yet"
        if self.hint:
            return f"left it as {self.taught}"
        return f"corrected it to {self.taught}" if self.corrected else f"confirmed it as {self.taught}"


class Search(NamedTuple):
    """All that is given must hold. `user` is as `Filter.user` gives it, and None is everyone.

    `sender` is any part of the From address, in any case. `message_id` is whole, with or without its angle
    brackets. `disputed` asks for those on which the upstream filter disagreed.
    """

    user: str | None = None
    sender: str = ""
    message_id: str = ""
    label: str = ""
    disputed: bool = False


class Page(NamedTuple):
    """Newest first. `older` is the `before` that gives the next page, or None on the last."""

    verdicts: list[PastVerdict]
    older: int | None


def described(cause: Cause) -> str:
    return _DECIDERS[cause.by] + (f": {cause.detail}" if cause.detail else "")


def is_correction(label: str, taught: str, hint: bool) -> bool:
    """Mail that is `unsure` or `unscored` is delivered as ham is."""
    return bool(taught) and not hint and taught != (HAM if label in (UNSURE, UNSCORED) else label)


def is_disputed(label: str, upstream: str) -> bool:
    return bool(upstream) and label != UNSCORED and (label == SPAM) != (upstream == SPAM)


def storable(text: str) -> str:
    """PostgreSQL takes no NUL, and neither database a lone surrogate."""
    return text if text.isprintable() else text.encode(errors="replace").decode().replace("\0", "\ufffd")


def days_back(count: int) -> str:
    """The numbers of today and that many days before it, for an IN list. Another host may be at tomorrow."""
    today = int(time.time() // DAY)
    return ", ".join(map(str, range(today - count, today + 2)))


def find(session: Session, search: Search, limit: int, before: int | None) -> Page:
    tests: dict[str, list[object]] = {}
    if search.user is not None:
        tests["owner = ?"] = [storable(search.user)]
    if text := storable(search.sender.strip().lower()):
        literal = text[:1000].replace("!", "!!").replace("%", "!%").replace("_", "!_")
        tests["sender LIKE ? ESCAPE '!'"] = [f"%{literal}%"]
    if search.label:
        tests["label = ?"] = [storable(search.label)]
    if search.disputed:
        tests["disputed = 1"] = []
    if before is not None:
        tests["(happened, id) < ((SELECT happened FROM verdicts WHERE id = ?), ?)"] = [before, before]
    if name := search.message_id.strip().strip("<>"):
        wanted = key(f"<{name}>".encode(errors="replace"))
        tests[f"id IN (SELECT id FROM verdicts WHERE day IN ({days_back(KEPT_DAYS)}) AND message = ?)"] = [
            wanted
        ]
    else:
        # Rows are deleted only when others are added.
        tests["happened >= ?"] = [(time.time() // DAY - KEPT_DAYS) * DAY]
    newest = "ORDER BY happened DESC, id DESC"
    ids = f"SELECT id FROM verdicts WHERE {' AND '.join(tests)} {newest} LIMIT ?"
    rows = session.run(
        f"{_SELECT} WHERE id IN ({ids}) {newest}",
        [*(value for values in tests.values() for value in values), limit + 1],
    )
    found = list(map(_past_verdict, rows[:limit]))
    return Page(found, found[-1].id if len(rows) > limit else None)


def latest_corrections(session: Session, limit: int, user: str | None) -> list[PastVerdict]:
    whose, values = ("", []) if user is None else ("AND owner = ?", [user])
    sql = f"{_SELECT} WHERE corrected_at > 0 {whose} ORDER BY corrected_at DESC LIMIT ?"
    return list(map(_past_verdict, session.run(sql, [*values, limit])))


def _past_verdict(row: Row) -> PastVerdict:
    cells = dict(zip(TABLE.columns, row, strict=True))
    parts: Counter[str] = Counter()
    if cells["parts"]:
        for group, weight in zip(Group, PARTS.unpack(cells["parts"]), strict=True):
            parts[PART_NAMES[group]] += weight
    strongest = sorted(parts.items(), key=lambda item: -abs(item[1]))
    cells |= {
        "at": cells["happened"],
        "user": cells["owner"],
        "cause": Cause(Decider(cells["decider"]), cells["detail"]),
        "parts": {name: round(weight, 2) for name, weight in strongest if abs(weight) >= _LEAST_SHOWN},
        "clues": [Clue(*clue) for clue in json.loads(cells["clues"] or "[]")],
        "upstream_score": cells["upstream_score"] if cells["upstream"] else None,
        "hint": bool(cells["hint"]),
    }
    return PastVerdict(*(cells[name] for name in PastVerdict._fields))
