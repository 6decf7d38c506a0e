"""What the dashboard's pages show, bounded however many users there are. It raises StoreError."""

import heapq
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import date
from typing import NamedTuple

from nbfilter.engine.filter import Filter
from nbfilter.web.dashboard.alerts import Alert, of_watchers
from nbfilter.web.dashboard.charts import corrections_chart, traffic_chart

DAYS = 30
MOST_USERS = 50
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
    """`more` counts the classes that are left out."""

    name: str
    classes: list[tuple[str, int]]
    more: int


def overview(mail_filter: Filter, alerts: Sequence[Alert]) -> dict[str, object]:
    history = mail_filter.history()
    traffic, corrections = history.traffic(DAYS), history.corrections(DAYS)
    totals: Counter[str] = Counter()
    for counts in traffic.values():
        totals.update(counts)
    days, config, watchers = list(traffic), mail_filter.config, history.watchers()
    return {
        "alerts": [*alerts, *of_watchers(watchers, bool(config.watch))],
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


def users(mail_filter: Filter, find: str) -> dict[str, object]:
    """A whole address finds that user alone; anything else finds the addresses that hold it."""
    wanted = mail_filter.user(find)
    held = {owner: classes for owner, classes in mail_filter.classes_by_user().items() if wanted in owner}
    owners = [wanted] if "@" in wanted and wanted in held else list(held)
    room = _MOST_CLASSES_OF_ONE if len(owners) == 1 else MOST_CLASSES
    listed = [
        User(owner, held[owner].most_common(room), max(0, len(held[owner]) - room))
        for owner in heapq.nsmallest(MOST_USERS, owners, key=lambda owner: (-held[owner].total(), owner))
    ]
    return {"users": listed, "found": len(owners), "find": find}


def _week(days: list[date], traffic: Mapping[date, dict[str, int]], corrections: Mapping[date, int]) -> Week:
    return Week(sum(sum(traffic[day].values()) for day in days), sum(corrections.get(day, 0) for day in days))
