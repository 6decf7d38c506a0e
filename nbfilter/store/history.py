"""What the dashboard shows of the past: daily counts, the latest events and the watcher's health.

It is bounded and holds no message text. Several hosts may write at once. Every failure is a StoreError.
"""

import secrets
import time
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple

from nbfilter.store.database import Database, Session
from nbfilter.store.tables import Table

VERDICT, CORRECTION = "verdict", "correction"
KEPT_DAYS = 90
KEPT_EVENTS = 200
HEARTBEAT_SECONDS = 30

DAYS = Table(
    "history_days",
    {"day": str, "kind": str, "owner": str, "label": str, "messages": int},
    ("day", "kind", "owner", "label"),
)
# The id is random, so that writers need not agree on one.
EVENTS = Table(
    "history_events",
    {"id": int, "kind": str, "happened": float, "owner": str, "label": str, "probability": float, "was": str},
    ("id",),
)
WATCHERS = Table(
    "watchers",
    {"host": str, "heartbeat": float, "mailboxes": int, "error": str, "error_at": float},
    ("host",),
)
TABLES = (DAYS, EVENTS, WATCHERS)


class Event(NamedTuple):
    """A verdict, or a correction from `was` to `label`. `user` is empty for no user.

    `probability` is what the filter gave `label` (before the correction), or for `unsure` gave spam.
    """

    at: float
    user: str
    label: str
    probability: float | None
    was: str = ""


class Health(NamedTuple):
    """One host's watcher, which reports every HEARTBEAT_SECONDS. `error` is its latest, or empty."""

    host: str
    heartbeat: float
    mailboxes: int
    error: str = ""
    error_at: float = 0.0

    @property
    def alive(self) -> bool:
        return time.time() - self.heartbeat < 3 * HEARTBEAT_SECONDS


class History:
    """Days are in UTC. Where a method takes a `user`, None means everyone."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def traffic(self, days: int = 30, user: str | None = None) -> dict[date, dict[str, int]]:
        """Verdicts by class for each day up to today, oldest first. A quiet day is there, and empty."""
        return self._daily(VERDICT, days, user)

    def corrections(self, days: int = 30, user: str | None = None) -> dict[date, int]:
        """For the same days as `traffic`."""
        return {day: sum(counts.values()) for day, counts in self._daily(CORRECTION, days, user).items()}

    def recent_verdicts(self, limit: int = 20, user: str | None = None) -> list[Event]:
        """Newest first."""
        return self._recent(VERDICT, limit, user)

    def recent_corrections(self, limit: int = 20, user: str | None = None) -> list[Event]:
        """Newest first."""
        return self._recent(CORRECTION, limit, user)

    def watchers(self) -> list[Health]:
        """Empty if no watcher has reported."""
        with self._database.reading() as session:
            rows = session.run(f"SELECT {', '.join(WATCHERS.columns)} FROM watchers ORDER BY host")
        return [Health(*row) for row in rows]

    def record(self, verdicts: Sequence[Event] = (), corrections: Sequence[Event] = ()) -> None:
        """Add events, given oldest first, and drop what has grown too old."""
        with self._database.writing() as session:
            for kind, events in ((VERDICT, verdicts), (CORRECTION, corrections)):
                if events:
                    _add(session, kind, events)
            session.run("DELETE FROM history_days WHERE day < ?", (_last_days(KEPT_DAYS)[0].isoformat(),))

    def report(self, health: Health) -> None:
        """With no `error`, the one that was last reported stays."""
        with self._database.writing() as session:
            session.run("DELETE FROM watchers WHERE heartbeat < ?", (health.heartbeat - 7 * 86400,))
            changed = ("heartbeat", "mailboxes", *(("error", "error_at") if health.error else ()))
            session.run(
                f"INSERT INTO watchers ({', '.join(WATCHERS.columns)}) VALUES (?, ?, ?, ?, ?)"
                f" ON CONFLICT (host) DO UPDATE SET {', '.join(f'{c} = excluded.{c}' for c in changed)}",
                health,
            )

    def _daily(self, kind: str, days: int, user: str | None) -> dict[date, dict[str, int]]:
        found: dict[date, dict[str, int]] = {day: {} for day in _last_days(days)}
        whose, values = _whose(kind, user)
        with self._database.reading() as session:
            rows = session.run(
                f"SELECT day, label, sum(messages) FROM history_days WHERE {whose}"
                " AND day BETWEEN ? AND ? GROUP BY day, label ORDER BY day, label",
                (*values, min(found).isoformat(), max(found).isoformat()),
            )
        for day, label, messages in rows:
            found[date.fromisoformat(day)][label] = int(messages)
        return found

    def _recent(self, kind: str, limit: int, user: str | None) -> list[Event]:
        whose, values = _whose(kind, user)
        with self._database.reading() as session:
            rows = session.run(
                f"SELECT happened, owner, label, probability, was FROM history_events WHERE {whose}"
                " ORDER BY happened DESC LIMIT ?",
                (*values, limit),
            )
        return [Event(*row) for row in rows]


def erase_owner(session: Session, owner: str) -> None:
    for table in (DAYS, EVENTS):
        session.run(f"DELETE FROM {table.name} WHERE owner = ?", (owner,))
    # An error may name the user's mailbox, in any spelling.
    session.run("UPDATE watchers SET error = '', error_at = 0")


def _add(session: Session, kind: str, events: Sequence[Event]) -> None:
    counts = Counter((int(event.at // 86400), event.user, event.label) for event in events)
    session.run_many(
        "INSERT INTO history_days (day, kind, owner, label, messages) VALUES (?, ?, ?, ?, ?)"
        " ON CONFLICT (day, kind, owner, label)"
        " DO UPDATE SET messages = history_days.messages + excluded.messages",
        [(_day(day * 86400).isoformat(), kind, user, label, n) for (day, user, label), n in counts.items()],
    )
    session.run_many(
        f"INSERT INTO history_events ({', '.join(EVENTS.columns)}) VALUES (?, ?, ?, ?, ?, ?, ?)",
        [(secrets.randbits(63), kind, *event) for event in events[-KEPT_EVENTS:]],
    )
    session.run(
        "DELETE FROM history_events WHERE kind = ? AND id NOT IN"
        " (SELECT id FROM history_events WHERE kind = ? ORDER BY happened DESC LIMIT ?)",
        (kind, kind, KEPT_EVENTS),
    )


def _whose(kind: str, user: str | None) -> tuple[str, tuple[str, ...]]:
    return ("kind = ?", (kind,)) if user is None else ("kind = ? AND owner = ?", (kind, user))


def _day(seconds: float) -> date:
    return datetime.fromtimestamp(seconds, UTC).date()


def _last_days(count: int) -> list[date]:
    today = _day(time.time())
    return [today - timedelta(back) for back in reversed(range(count))]
