"""The geometry of the dashboard's daily bars. Every place is a percentage, so a chart fits any width."""

from collections import Counter
from collections.abc import Mapping
from datetime import date
from typing import NamedTuple

from nbfilter.pages.axes import round_ticks
from nbfilter.verdict import HAM, RESERVED, SPAM, UNSCORED, UNSURE

FOLDERS = "folders"
_CORRECTED = "corrected"
_STACK = (HAM, FOLDERS, UNSURE, UNSCORED, SPAM)
_FILLED = 0.76


class Bar(NamedTuple):
    """`top` is measured down from the top of the chart."""

    left: float
    top: float
    width: float
    height: float
    colour: str
    note: str


class Chart(NamedTuple):
    """`ticks` are evenly spaced from the foot up, and `days` have their places across."""

    bars: list[Bar]
    ticks: range
    days: list[tuple[float, date]]


def colour_of(label: str) -> str:
    """Folders share a colour: there may be thousands, and their names must not reach the markup."""
    return label if label in RESERVED else FOLDERS


def traffic_chart(traffic: Mapping[date, Mapping[str, int]]) -> Chart:
    stacks = {}
    for day, counts in traffic.items():
        totals: Counter[str] = Counter()
        for label, messages in counts.items():
            totals[colour_of(label)] += messages
        stacks[day] = [(float(totals[name]), name, f"{totals[name]:,} {name}") for name in _STACK]
    return _chart(stacks)


def corrections_chart(corrections: Mapping[date, int], traffic: Mapping[date, Mapping[str, int]]) -> Chart:
    """Counts, since a quiet day's rate would mislead."""
    return _chart(
        {
            day: [(made, _CORRECTED, f"{made:,} corrected, {sum(traffic.get(day, {}).values()):,} scored")]
            for day, made in corrections.items()
        }
    )


def _chart(stacks: Mapping[date, list[tuple[float, str, str]]]) -> Chart:
    ticks = round_ticks(max(sum(size for size, _, _ in stack) for stack in stacks.values()))
    slot = 100 / len(stacks)
    bars = []
    for at, (day, stack) in enumerate(stacks.items()):
        top = 100.0
        for size, colour, note in stack:
            if height := 100 * size / ticks[-1]:
                top -= height
                left = slot * (at + (1 - _FILLED) / 2)
                bars.append(Bar(left, top, slot * _FILLED, height, colour, f"{day}: {note}"))
    return Chart(bars, ticks, [(slot * (at + 0.5), day) for at, day in enumerate(stacks)][::-7])
