"""A report's figures in words, for the text and the page alike. Names are passed on unescaped."""

from collections.abc import Iterator
from typing import NamedTuple

from nbfilter.evaluation.metrics import Rate
from nbfilter.evaluation.outcomes import Outcomes
from nbfilter.evaluation.report import Report, Result
from nbfilter.verdict import HAM, SPAM

_MOST_CONFUSED = 3
_FOLDERS = {HAM: "INBOX", SPAM: "Junk"}


class Figure(NamedTuple):
    value: str
    detail: str = ""


class ClassRow(NamedTuple):
    name: str
    messages: int
    percent_right: float
    went_to: str


class Period(NamedTuple):
    """Each measure that this part of the stream defines, with a figure for each model."""

    title: str
    span: str
    figures: dict[str, list[Figure]]


def method(report: Report) -> list[str]:
    """What was done, a sentence a line."""
    protocol = report.protocol
    when = f" {protocol.delay:,} messages later" if protocol.delay else ""
    which = " if its label was wrong or unsure" if protocol.mistakes_only else ""
    lines = [f"{report.messages:,} messages, each classified and then learned{when}{which}."]
    if protocol.week is not None:
        lines = [
            f"{report.messages:,} messages, each classified, then read{when} by a user who moves mistakes.",
            f"The daemon's code watches the folders, at {max(1, protocol.week):,} messages a week.",
        ]
    if protocol.freeze is not None:
        lines.append(f"Frozen after {protocol.freeze:,}: the figures are for the other {report.measured:,}.")
    if protocol.week is None and not protocol.mistakes_only:
        lines.append("People teach less than that: --as-user plays one who only moves mistakes.")
    return lines


def periods(report: Report) -> list[Period]:
    """What a user would get, and then the same for any warm-up."""
    settled = [result.outcomes for result in report.results]
    early = [result.warm_up for result in report.results if result.warm_up]
    if not early:
        return [_period("What you would get", settled)]
    return [_period("After the warm-up", settled), _period("During the warm-up", early)]


def span(outcomes: Outcomes) -> str:
    return f"messages {outcomes.first:,} to {outcomes.last:,}"


def scores(report: Report) -> dict[str, list[Figure]]:
    """The measures of the probabilities themselves, which count no mistakes."""
    results = report.results
    return _defined(
        {
            "(1 − ROC area)": [_number(result.roc_loss_percent, "%") for result in results],
            "Calibration error": [_number(result.calibration_error) for result in results],
        }
    )


def scored_span(report: Report) -> str:
    return f"messages {report.messages - report.measured + 1:,} to {report.messages:,}"


def user_rows(result: Result) -> list[list[str]]:
    """A row of headings, then what each user would get."""
    names = [name for name, rate in result.outcomes.rates.items() if rate]
    rows = [["User", *map(_title, names)]]
    for user, own in result.outcomes.users.items():
        rates = (own[name] for name in names)
        rows.append([user, *(f"{r.percent:.2f}% ({r.count:,} of {r.total:,})" if r else "" for r in rates)])
    return rows


def folder(name: str) -> str:
    return _FOLDERS.get(name, name)


def unlisted(result: Result) -> str:
    total = len(result.misfiled) + result.misfiled_unlisted
    return f"{result.misfiled_unlisted:,} more: --misfiled {total} lists them all."


def class_rows(result: Result) -> Iterator[ClassRow]:
    for name, answers in result.outcomes.places.items():
        total = sum(answers.values())
        wrong = [(other, count) for other, count in answers.items() if other != name]
        named = [f"{folder(other)} ({count:,})" for other, count in wrong[:_MOST_CONFUSED]]
        if rest := sum(count for _, count in wrong[_MOST_CONFUSED:]):
            named.append(f"others ({rest:,})")
        yield ClassRow(folder(name), total, 100 * answers.get(name, 0) / total, ", ".join(named))


def _period(title: str, outcomes: list[Outcomes]) -> Period:
    rows = {_title(name): [_rate(each.rates[name]) for each in outcomes] for name in outcomes[0].rates}
    return Period(title, span(outcomes[0]), _defined(rows))


def _title(name: str) -> str:
    return name.replace("_", " ").capitalize()


def _defined(rows: dict[str, list[Figure | None]]) -> dict[str, list[Figure]]:
    return {name: list(filter(None, figures)) for name, figures in rows.items() if all(figures)}


def _number(value: float | None, unit: str = "") -> Figure | None:
    return None if value is None else Figure(f"{value:.4f}{unit}")


def _rate(rate: Rate | None) -> Figure | None:
    if rate is None:
        return None
    return Figure(
        f"{rate.percent:.2f}%", f"{rate.count:,} of {rate.total:,}; likely {rate.low:.2f}–{rate.high:.2f}%"
    )
