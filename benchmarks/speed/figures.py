"""Take turns at measuring, and set the results against their targets."""

import math
from collections.abc import Callable, Mapping, Sequence
from statistics import median
from typing import NamedTuple

ROUNDS = 3
HEAD = ("Work", "nbfilter", "Peer", "Ratio", "Target", "Result")


class Row(NamedTuple):
    work: str
    ours: str
    peer: str = ""
    ratio: str = ""
    target: str = ""
    result: str = ""


def in_turns(contenders: Mapping[str, Callable[[], Sequence[float]]]) -> dict[str, list[float]]:
    """The median of each figure that each gives. Taking turns spreads the machine's moods over them all."""
    rounds = [{name: measure() for name, measure in contenders.items()} for _ in range(ROUNDS)]
    return {
        name: [median(same) for same in zip(*(r[name] for r in rounds), strict=True)] for name in contenders
    }


def p99(seconds: Sequence[float]) -> float:
    return sorted(seconds)[math.ceil(0.99 * len(seconds)) - 1]


def shown(value: float, unit: str) -> str:
    """`value` is in seconds for ms, and in bytes for MB."""
    value *= {"ms": 1e3, "MB": 1e-6}.get(unit, 1)
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f} {unit}"


def outcome(met: bool) -> str:
    return "met" if met else "missed"


def within(work: str, ours: float, limit: float, unit: str) -> Row:
    target = shown(limit, unit)
    return Row(work, shown(ours, unit), target=target, result=outcome(ours <= limit))


def against(work: str, ours: float, peer: str, theirs: float | None, unit: str, times: float = 0) -> Row:
    """The ratio is how many times better nbfilter is, and `times` is its target, if it has one."""
    row = Row(work, shown(ours, unit), target=f"{times:g}x" if times else "")
    if theirs is None:
        return row
    top, bottom = (ours, theirs) if unit == "a second" else (theirs, ours)
    ratio = top / bottom if bottom > 0 else math.inf
    result = outcome(ratio >= times) if times else ""
    return row._replace(peer=f"{peer}: {shown(theirs, unit)}", ratio=f"{ratio:.2f}x", result=result)


def grown(work: str, ours: float, when: str, base: float, unit: str, most: float) -> Row:
    """Against nbfilter itself, in an easier case."""
    ratio = ours / base
    cells = f"Itself, {when}: {shown(base, unit)}", f"{ratio:.2f}x", f"{most:g}x at most"
    return Row(work, shown(ours, unit), *cells, outcome(ratio <= most))
