"""Write the record of verdicts, and what users did about them. It raises StoreError.

The daily counts change in the same transaction, so they always agree with the record.
"""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from nbfilter.delivery import Delivery, probability_of
from nbfilter.entry import NOBODY
from nbfilter.store import history
from nbfilter.store.database import Database, Row, Session
from nbfilter.store.history import COMPARISON, CORRECTION, VERDICT, Count
from nbfilter.store.tables import Table
from nbfilter.store.verdicts import (
    DAY,
    DELIVERED,
    KEPT_DAYS,
    REFUSED,
    SUPERSEDED,
    TABLE,
    days_back,
    is_correction,
    is_disputed,
    storable,
)
from nbfilter.verdict import HAM, RESERVED, SPAM, UNSCORED, Verdict

# What the record may take of the size budget, and what it keeps even when the lessons have filled that.
MOST_SHARE, _LEAST_SHARE = 0.35, 0.02
# Measuring PostgreSQL reads every row, so it is done once for each such share of the budget that is written.
_SIZING_SHARE = 0.01
# A row and its index entries, without their texts, as measured in SQLite.
_ROW_BYTES = 170
# Postfix's maximal_queue_lifetime.
_RETRY_DAYS = 5
_KEYS_IN_A_QUERY = 500
_ANOTHERS_FOLDER = "a folder"

# What formats 1 and 2 had in place of the record.
OLD_EVENTS = Table(
    "history_events",
    {"id": int, "kind": str, "happened": float, "owner": str, "label": str, "probability": float, "was": str},
    ("id",),
)


class Reaction(NamedTuple):
    """A user has taught a message as `label`, or with an empty one has taken the lesson back.

    Its verdict is under one of the `messages` keys, if any.
    """

    at: float
    owner: str
    label: str
    hint: bool
    messages: tuple[int, ...]
    content: int


class _Held(NamedTuple):
    id: int
    message: int
    content: int
    happened: float
    day: int
    owner: str
    label: str
    upstream: str
    taught: str
    hint: int

    def counts(self) -> Iterator[Count]:
        yield self.day, VERDICT, self.owner, self.label
        if is_correction(self.label, self.taught, bool(self.hint)):
            yield self.day, CORRECTION, self.owner, self.taught
        if self.upstream and self.label != UNSCORED:
            yield self.day, COMPARISON, self.owner, _sides(self.label, self.upstream, self.taught)


def add(database: Database, session: Session, deliveries: Sequence[Delivery], budget: int) -> None:
    """Record these, given oldest first, and drop what is too old or has no room."""
    counts: Counter[Count] = Counter()
    fresh = _without_retries(session, deliveries, counts)
    start, end = _append(session, fresh)
    for at, user, _, verdict, _, _ in fresh:
        day, label, upstream = int(at // DAY), verdict.label, verdict.grounds.upstream
        counts[day, VERDICT, user, label] += 1
        if upstream and label != UNSCORED:
            counts[day, COMPARISON, user, _sides(label, upstream, "")] += 1
    history.add_counts(session, counts)
    history.drop_old_counts(session)
    session.run("DELETE FROM verdicts WHERE day < ?", [int(time.time() // DAY) - KEPT_DAYS])
    session.run("DELETE FROM verdicts WHERE id <= ?", [end - int(budget * MOST_SHARE)])
    if start // (step := budget * _SIZING_SHARE) != end // step:
        database.shrink(session)
        if (excess := int(database.size(session) + step - budget)) > 0:
            [(oldest,)] = session.run("SELECT coalesce(min(id), 0) FROM verdicts")
            last = min(oldest + excess, end - int(budget * _LEAST_SHARE))
            session.run("DELETE FROM verdicts WHERE id <= ?", [last])
            database.shrink(session)


def is_empty(session: Session) -> bool:
    return not session.run("SELECT 1 FROM verdicts LIMIT 1")


def lessons_since(session: Session, start: float) -> list[Row]:
    """Those of the ledger, oldest first, which may have come before their verdicts were written."""
    # Entries are numbered in the order of time, which has no index of its own.
    [(last,)] = session.run(
        "SELECT coalesce((SELECT id FROM entries WHERE learned_at < ? ORDER BY id DESC LIMIT 1), 0)", [start]
    )
    # The `+ 0` keeps SQLite from choosing the index on `removed`, which nearly every entry matches.
    return session.run(
        "SELECT learned_at, entries.owner, class_id, name, hint, sent_at, origin, features"
        " FROM entries LEFT JOIN classes ON classes.id = class_id"
        " WHERE entries.id > ? AND removed + 0 = 0 ORDER BY entries.id",
        [last],
    )


def add_reactions(session: Session, reactions: Sequence[Reaction]) -> int:
    """Note each on the verdict that it answers, if there is one. Gives the number of new corrections."""
    held = _held(session, {message for each in reactions for message in each.messages}, KEPT_DAYS)
    counts: Counter[Count] = Counter()
    corrections = 0
    for reaction in reactions:
        old = _answered(reaction, [row for message in reaction.messages for row in held[message]])
        if old is None or (reaction.hint and old.taught and not old.hint):
            continue
        # Removing the teacher would not erase the name of their folder from a row that is not theirs.
        is_own = reaction.owner in (old.owner, NOBODY)
        is_public = reaction.label in ("", *RESERVED, old.label)
        taught = reaction.label if is_own or is_public else _ANOTHERS_FOLDER
        if (new := old._replace(taught=taught, hint=int(reaction.hint and bool(taught)))) == old:
            continue
        corrected = is_correction(new.label, taught, reaction.hint)
        session.run(
            "UPDATE verdicts SET taught = ?, taught_at = ?, hint = ?, corrected_at = ? WHERE id = ?",
            [taught, reaction.at, new.hint, reaction.at if corrected else 0.0, old.id],
        )
        held[old.message][held[old.message].index(old)] = new
        counts.subtract(old.counts())
        counts.update(new.counts())
        corrections += corrected and not is_correction(old.label, old.taught, bool(old.hint))
    history.add_counts(session, counts)
    return corrections


def replace_old_events(session: Session) -> None:
    carry_over(session, session.run(f"SELECT {', '.join(OLD_EVENTS.columns)} FROM {OLD_EVENTS.name}"))
    session.run(f"DROP TABLE {OLD_EVENTS.name}")


def carry_over(session: Session, events: Iterable[Row]) -> None:
    """Rows of OLD_EVENTS, which the daily counts already include."""
    for _, kind, at, owner, label, probability, was in sorted(events, key=lambda event: event[2]):
        given = was if kind == CORRECTION else label
        _, row = _append(session, [Delivery(at, owner, "", Verdict(given, {}))])
        if kind == CORRECTION:
            sql = "UPDATE verdicts SET taught = ?, taught_at = ?, corrected_at = ? WHERE id = ?"
            session.run(sql, [label, at, at, row])
        else:
            session.run("UPDATE verdicts SET probability = ? WHERE id = ?", [probability, row])


def _append(session: Session, deliveries: Sequence[Delivery]) -> tuple[int, int]:
    """Gives the last id before, and after."""
    [(start,)] = session.run("SELECT coalesce(max(id), 0) FROM verdicts")
    end, rows = start, []
    for at, user, via, verdict, refused, _ in deliveries:
        label, (by, detail) = verdict.label, verdict.cause
        message, content, sender, message_id, subject, parts, clues, upstream, score = verdict.grounds
        # The user and the sender are in an index too.
        end += _ROW_BYTES + len(f"{user}{user}{sender}{sender}{message_id}{subject}{clues}{detail}".encode())
        rows.append(
            (
                end, int(at // DAY), at, user, via, REFUSED if refused else DELIVERED,
                label, probability_of(verdict), str(by), storable(detail), message, content,
                sender, message_id, subject, parts, clues, upstream, score,
                int(is_disputed(label, upstream)), "", 0.0, 0, 0.0,
            )
        )  # fmt: skip
    TABLE.insert_all(session, rows)
    return start, end


def _without_retries(
    session: Session, deliveries: Sequence[Delivery], counts: Counter[Count]
) -> list[Delivery]:
    """A message that is judged again counts once, and is recorded again only if its label has changed."""
    latest: dict[object, Delivery] = {}
    for delivery in deliveries:
        message, content = delivery.verdict.grounds[:2]
        if not delivery.user.isprintable():
            delivery = delivery._replace(user=storable(delivery.user))
        latest[(message, content, delivery.user) if message and delivery.may_repeat else len(latest)] = (
            delivery
        )
    repeatable = {name[0] for name in latest if isinstance(name, tuple)}
    for rows in _held(session, repeatable, _RETRY_DAYS).values():
        for old in rows:
            if not (again := latest.get(name := (old.message, old.content, old.owner))):
                continue
            if old.taught or old.label == again.verdict.label:
                del latest[name]
            else:
                session.run("UPDATE verdicts SET fate = ?, disputed = 0 WHERE id = ?", [SUPERSEDED, old.id])
                counts.subtract(old.counts())
    return list(latest.values())


def _held(session: Session, messages: set[int], days: int) -> defaultdict[int, list[_Held]]:
    found: defaultdict[int, list[_Held]] = defaultdict(list)
    wanted = list(messages - {0})
    for start in range(0, len(wanted), _KEYS_IN_A_QUERY):
        some = ", ".join(map(str, wanted[start : start + _KEYS_IN_A_QUERY]))
        for row in session.run(
            f"SELECT {', '.join(_Held._fields)} FROM verdicts"
            f" WHERE day IN ({days_back(days)}) AND message IN ({some}) AND fate <> ?",
            [SUPERSEDED],
        ):
            found[row[1]].append(_Held(*row))
    return found


def _answered(reaction: Reaction, rows: list[_Held]) -> _Held | None:
    """The user's own, or else one with no user on either side. A Message-ID may be reused, so words count."""
    return max(
        (
            row
            for row in rows
            if row.happened <= reaction.at
            and (row.owner == reaction.owner or NOBODY in (row.owner, reaction.owner))
        ),
        key=lambda row: (row.owner == reaction.owner, row.content == reaction.content, row.id),
        default=None,
    )


def _sides(label: str, upstream: str, taught: str) -> str:
    return f"{SPAM if label == SPAM else HAM} {upstream} {taught and (SPAM if taught == SPAM else HAM)}"
