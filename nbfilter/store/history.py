"""What can be asked of the past: verdicts as delivered, daily counts of them, and the watcher's health.

It is all bounded. Several hosts may write at once. Every failure is a StoreError.
"""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple

from nbfilter.store import verdicts
from nbfilter.store.database import Database, Row, Session
from nbfilter.store.tables import Table
from nbfilter.store.verdicts import DAY, Page, PastVerdict, Search
from nbfilter.verdict import HAM, SPAM

VERDICT, CORRECTION, COMPARISON = "verdict", "correction", "comparison"
KEPT_DAYS = 90
HEARTBEAT_SECONDS = 30
_PAGE = 1000

# A comparison's `label` is three words: ours, the upstream filter's and the user's, which may be missing.
DAYS = Table(
    "history_days",
    {"day": str, "kind": str, "owner": str, "label": str, "messages": int},
    ("day", "kind", "owner", "label"),
)
WATCHERS = Table(
    "watchers",
    {"host": str, "heartbeat": float, "mailboxes": int, "error": str, "error_at": float},
    ("host",),
)
TABLES = (DAYS, verdicts.TABLE, WATCHERS)

# A day's number, a kind, an owner and a label.
Count = tuple[int, str, str, str]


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


class Tally(NamedTuple):
    """Messages, and how many of them their users went on to teach as spam, and as anything else."""

    messages: int = 0
    taught_spam: int = 0
    taught_good: int = 0

    @property
    def untaught(self) -> int:
        return self.messages - self.taught_spam - self.taught_good


class Agreement(NamedTuple):
    """Mail that both nbfilter and the upstream filter judged, by which of them called it spam."""

    both: Tally
    neither: Tally
    only_nbfilter: Tally
    only_upstream: Tally

    @property
    def compared(self) -> int:
        return sum(tally.messages for tally in self)

    @property
    def disagreed(self) -> int:
        return self.only_nbfilter.messages + self.only_upstream.messages

    @property
    def sided_with_nbfilter(self) -> int:
        return self.only_nbfilter.taught_spam + self.only_upstream.taught_good

    @property
    def sided_with_upstream(self) -> int:
        return self.only_nbfilter.taught_good + self.only_upstream.taught_spam


class JunkShare(NamedTuple):
    """One user's verdicts, and how many were spam: lately, and in the days before that."""

    messages: int
    spam: int
    earlier_messages: int
    earlier_spam: int


class History:
    """Days are in UTC. A `user` is as `Filter.user` gives it, and None is everyone."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def search(self, search: Search, limit: int = 20, before: int | None = None) -> Page:
        """A page of the last 30 days' verdicts. `before` is the `older` of the page before it."""
        with self._database.reading() as session:
            return verdicts.find(session, search, limit, before)

    def every(self, search: Search, most: int) -> Iterator[PastVerdict]:
        """As `search`, but it turns the pages itself."""
        page = Page([], None)
        while most > 0:
            page = self.search(search, min(most, _PAGE), page.older)
            yield from page.verdicts
            most = most - _PAGE if page.older else 0

    def traffic(self, days: int = 30, user: str | None = None) -> dict[date, dict[str, int]]:
        """Verdicts by class for each day up to today, oldest first. A quiet day is there, and empty."""
        found: dict[date, dict[str, int]] = {day: {} for day in _last_days(days)}
        for day, label, messages in self._sums("day, label", VERDICT, days, user):
            found[date.fromisoformat(day)][label] = messages
        return found

    def corrections(self, days: int = 30, user: str | None = None) -> dict[date, int]:
        """For the same days as `traffic`: how many of that day's verdicts have since been corrected."""
        found = dict.fromkeys(_last_days(days), 0)
        return found | {date.fromisoformat(day): n for day, n in self._sums("day", CORRECTION, days, user)}

    def recent_verdicts(self, limit: int = 20, user: str | None = None) -> list[PastVerdict]:
        """Newest first."""
        return self.search(Search(user), limit).verdicts

    def recent_corrections(self, limit: int = 20, user: str | None = None) -> list[PastVerdict]:
        """Verdicts that were corrected from `label` to `taught`, the latest `taught_at` first."""
        with self._database.reading() as session:
            return verdicts.latest_corrections(session, limit, user)

    def agreement(self, days: int = 30, user: str | None = None) -> Agreement:
        """With the upstream filter. `Search(disputed=True)` finds the disagreements themselves."""
        counts: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        for label, messages in self._sums("label", COMPARISON, days, user):
            ours, theirs, taught = label.split(" ")
            counts[ours, theirs][taught] = messages
        cells = (counts[cell] for cell in ((SPAM, SPAM), (HAM, HAM), (SPAM, HAM), (HAM, SPAM)))
        return Agreement(*(Tally(cell.total(), cell[SPAM], cell[HAM]) for cell in cells))

    def users(self, days: int = KEPT_DAYS) -> dict[str, int]:
        """Everyone who has had mail, and how much, even with nothing taught. No user is the empty name."""
        return dict(self._sums("owner", VERDICT, days, None))

    def has_had_mail(self, user: str) -> bool:
        return bool(self._sums("owner", VERDICT, KEPT_DAYS, user))

    def junk_shares(self, lately: int = 2, days: int = 30) -> dict[str, JunkShare]:
        """For each user who has had mail in `days` days. `lately` is a number of days, and includes today."""
        is_late = f"day >= '{_last_days(lately)[0].isoformat()}'"
        found: defaultdict[str, list[int]] = defaultdict(lambda: [0] * 4)
        for owner, late, spam, n in self._sums(f"owner, {is_late}, label = '{SPAM}'", VERDICT, days, None):
            at = 0 if late else 2
            found[owner][at] += n
            found[owner][at + 1] += n if spam else 0
        return {owner: JunkShare(*counts) for owner, counts in found.items()}

    def watchers(self) -> list[Health]:
        """Empty if no watcher has reported."""
        with self._database.reading() as session:
            rows = session.run(f"SELECT {', '.join(WATCHERS.columns)} FROM watchers ORDER BY host")
        return [Health(*row) for row in rows]

    def report(self, health: Health) -> None:
        """With no `error`, the one that was last reported stays."""
        with self._database.writing() as session:
            session.run("DELETE FROM watchers WHERE heartbeat < ?", (health.heartbeat - 7 * DAY,))
            changed = ("heartbeat", "mailboxes", *(("error", "error_at") if health.error else ()))
            session.run(
                f"INSERT INTO watchers ({', '.join(WATCHERS.columns)}) VALUES (?, ?, ?, ?, ?)"
                f" ON CONFLICT (host) DO UPDATE SET {', '.join(f'{c} = excluded.{c}' for c in changed)}",
                health,
            )

    def _sums(self, by: str, kind: str, days: int, user: str | None) -> list[Row]:
        """Each group's values of `by`, and then its number of messages, if it has any."""
        whose, values = ("", []) if user is None else ("AND owner = ?", [user])
        span = _last_days(days)
        with self._database.reading() as session:
            return session.run(
                f"SELECT {by}, CAST(sum(messages) AS BIGINT) FROM history_days WHERE kind = ? {whose}"
                f" AND day BETWEEN ? AND ? GROUP BY {by} HAVING sum(messages) > 0 ORDER BY {by}",
                [kind, *values, span[0].isoformat(), span[-1].isoformat()],
            )


def add_counts(session: Session, counts: Mapping[Count, int]) -> None:
    """A count may be negative, to take back an earlier one."""
    names = {day: _day(day * DAY).isoformat() for day in {count[0] for count in counts}}
    DAYS.insert_all(
        session,
        [(names[day], *rest, messages) for (day, *rest), messages in counts.items() if messages],
        "ON CONFLICT (day, kind, owner, label)"
        " DO UPDATE SET messages = history_days.messages + excluded.messages",
    )


def drop_old_counts(session: Session) -> None:
    session.run("DELETE FROM history_days WHERE day < ?", (_last_days(KEPT_DAYS)[0].isoformat(),))


def erase_owner(session: Session, owner: str) -> None:
    for table in (DAYS, verdicts.TABLE):
        session.run(f"DELETE FROM {table.name} WHERE owner = ?", (owner,))
    # An error may name the user's mailbox, in any spelling.
    session.run("UPDATE watchers SET error = '', error_at = 0")


def _day(seconds: float) -> date:
    return datetime.fromtimestamp(seconds, UTC).date()


def _last_days(count: int) -> list[date]:
    today = _day(time.time())
    return [today - timedelta(back) for back in reversed(range(count))]
