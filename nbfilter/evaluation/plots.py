"""The geometry of a report's plots. Every place is a share of its axis, from 0 to 1."""

import math
from typing import NamedTuple

from nbfilter.evaluation.report import Point, Report
from nbfilter.pages.axes import round_ticks


class Axis(NamedTuple):
    title: str
    ticks: list[str]
    """Evenly spaced, from one end to the other."""


class Plot(NamedTuple):
    """`lines` has one line for each model, and `guide` is a dashed one to read them against."""

    title: str
    note: str
    x: Axis
    y: Axis
    lines: list[list[Point]]
    guide: tuple[Point, ...] = ()
    dots: bool = True


def plots(report: Report) -> list[Plot]:
    return [_learning(report), *([_roc(report)] if report.results[0].roc else []), _reliability(report)]


def _roc(report: Report) -> Plot:
    """Both axes are logarithmic: on plain ones, every usable filter hugs the same corner."""
    decades = max(1, math.ceil(math.log10(report.measured)))
    percents = [100 / 10**power for power in range(decades)]

    def place(share: float) -> float:
        return 1 + math.log10(max(share, 10**-decades)) / decades

    return Plot(
        "ROC curve",
        "What other thresholds would give. Top left is best.",
        Axis("Good mail junked", ["0%", *(f"{percent:g}%" for percent in reversed(percents))]),
        Axis("Spam caught", [*(f"{100 - percent:g}%" for percent in percents), "100%"]),
        [[(place(ham), 1 - place(1 - spam)) for ham, spam in result.roc] for result in report.results],
        dots=False,
    )


def _learning(report: Report) -> Plot:
    curves = [result.misplaced_curve for result in report.results]
    across = round_ticks(report.messages)
    up = round_ticks(100 * max(wrong for curve in curves for _, wrong in curve))
    freeze = report.protocol.freeze
    return Plot(
        "Learning curve",
        "Mistakes in each stretch of the stream." + (" Dashed: the freeze." if freeze else ""),
        Axis("Messages seen", [f"{tick:,}" for tick in across]),
        Axis("Mail in the wrong place", [f"{tick}%" for tick in up]),
        [[(seen / across[-1], 100 * wrong / up[-1]) for seen, wrong in curve] for curve in curves],
        ((freeze / across[-1], 0), (freeze / across[-1], 1)) if freeze else (),
    )


def _reliability(report: Report) -> Plot:
    ticks = [f"{tick}%" for tick in round_ticks(100)]
    return Plot(
        "Reliability",
        "On the dashed line, posteriors mean what they say.",
        Axis("Posterior of the likeliest class", ticks),
        Axis("Right", ticks),
        [[(held.confidence, held.accuracy) for held in result.reliability] for result in report.results],
        ((0, 0), (1, 1)),
    )
