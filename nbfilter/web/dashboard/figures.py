"""What the dashboard's pages show, bounded however many users there are. It raises StoreError."""

import time
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from datetime import date
from typing import NamedTuple

from nbfilter.engine.filter import Filter
from nbfilter.entry import NOBODY
from nbfilter.web.dashboard.alerts import LATELY_DAYS, Alert, of_junk, of_watchers
from nbfilter.web.dashboard.charts import corrections_chart, traffic_chart
from nbfilter.web.dashboard.paging import paged

DAYS = 30
MOST_CLASSES = 8
_MOST_CLASSES_OF_ONE = 500
_RECENT = 10
_WEEK = 7


class Week(NamedTuple):
    verdicts: int
    corrections: int

    @property
    def rate(self) -> float | None:
        """Corrections for every 100 verdicts."""
        return 100 * self.corrections / self.verdicts if self.verdicts else None


class User(NamedTuple):
    """`messages` and `spam` count verdicts, and `classes` lessons. `more` classes are left out."""

    name: str
    messages: int
    spam: int
    classes: list[tuple[str, int]]
    more: int


def overview(mail_filter: Filter, alerts: Sequence[Alert]) -> dict[str, object]:
    history = mail_filter.history()
    traffic, corrections = history.traffic(DAYS), history.corrections(DAYS)
    totals: Counter[str] = Counter()
    for counts in traffic.values():
        totals.update(counts)
    days, config, watchers = list(traffic), mail_filter.config, history.watchers()
    shares = history.junk_shares(LATELY_DAYS, DAYS)
    return {
        "alerts": [*alerts, *of_watchers(watchers, bool(config.watch)), *of_junk(shares, DAYS, time.time())],
        "users": len({*shares, *mail_filter.classes_by_user()} - {NOBODY}),
        "listeners": [listen for listen in config.listen if listen.protocol != "http"],
        "is_watching": bool(config.watch),
        "days": DAYS,
        "status": mail_filter.status(),
        "scored": totals.total(),
        "classes": totals.most_common(MOST_CLASSES),
        "traffic": traffic_chart(traffic),
        "corrections": corrections_chart(corrections, traffic),
        "week": _week(days[-_WEEK:], traffic, corrections),
        "week_before": _week(days[-2 * _WEEK : -_WEEK], traffic, corrections),
        "recent_verdicts": history.recent_verdicts(_RECENT),
        "recent_corrections": history.recent_corrections(_RECENT),
        "watchers": watchers,
    }


def users(mail_filter: Filter, query: Mapping[str, str]) -> dict[str, object]:
    """A whole address finds that user alone; anything else finds the addresses that hold it."""
    wanted = mail_filter.user(query.get("find", "").strip())
    held, shares = mail_filter.classes_by_user(), mail_filter.history().junk_shares(days=DAYS)
    known = held.keys() | shares.keys()
    owners = [wanted] if "@" in wanted and wanted in known else [each for each in known if wanted in each]
    messages = Counter({owner: share.messages + share.earlier_messages for owner, share in shares.items()})
    spam = Counter({owner: share.spam + share.earlier_spam for owner, share in shares.items()})
    taught = defaultdict(Counter, held)
    owners.sort(key=lambda owner: (-messages[owner], -taught[owner].total(), owner))
    room = _MOST_CLASSES_OF_ONE if len(owners) == 1 else MOST_CLASSES
    shown, values = paged(owners, query)
    listed = [
        User(
            name, messages[name], spam[name], taught[name].most_common(room), max(0, len(taught[name]) - room)
        )
        for name in shown
    ]
    return values | {"users": listed, "days": DAYS, "untaught": len({*owners} - {*held, NOBODY})}


def _week(days: list[date], traffic: Mapping[date, dict[str, int]], corrections: Mapping[date, int]) -> Week:
    return Week(sum(sum(traffic[day].values()) for day in days), sum(corrections.get(day, 0) for day in days))
