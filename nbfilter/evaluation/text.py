"""A report as plain lines. Whoever prints them must escape control characters in names."""

from collections.abc import Iterator, Sequence

from rich.cells import cell_len

from nbfilter.evaluation import wording
from nbfilter.evaluation.report import Report, Result


def lines(report: Report) -> Iterator[str]:
    yield from wording.method(report)
    for period in wording.periods(report):
        yield from _figures(f"{period.title}, {period.span}", period.figures, report)
    for result in report.results:
        yield from _details(result, f" ({result.model.kind})" if len(report.results) > 1 else "")
    yield from _figures(f"The probabilities, {wording.scored_span(report)}", wording.scores(report), report)


def _figures(title: str, measures: dict[str, list[wording.Figure]], report: Report) -> Iterator[str]:
    rows = [["", *(result.model.kind for result in report.results)]] if len(report.results) > 1 else []
    for name, figures in measures.items():
        rows.append([name, *(f"{value} ({detail})" if detail else value for value, detail in figures)])
    yield from ("", title, *_table(rows))


def _details(result: Result, whose: str) -> Iterator[str]:
    span = wording.span(result.outcomes)
    if result.outcomes.users:
        yield from ("", f"By user{whose}, {span}", *_table(wording.user_rows(result)))
    rows = [["Belongs in", "Messages", "Went there", "Went instead to"]]
    for row in wording.class_rows(result):
        rows.append([row.name, f"{row.messages:,}", f"{row.percent_right:.2f}%", row.went_to])
    yield from ("", f"By folder{whose}, {span}", *_table(rows, numbers=(1, 2)))
    if result.misfiled:
        rows = [["Filed in", "Looks like", "Probability", "Message", "Subject"]]
        for mail in result.misfiled:
            folders = map(wording.folder, (mail.filed_as, mail.looks_like))
            rows.append([*folders, f"{mail.posterior:.3f}", mail.source, mail.subject])
        yield from ("", f"Mail that looks misfiled{whose}", *_table(rows, numbers=(2,)))
        if result.misfiled_unlisted:
            yield f"  {wording.unlisted(result)}"
    elif not result.misfiled_unlisted:
        yield from ("", f"No mail looks misfiled{whose}.")


def _table(rows: list[list[str]], numbers: Sequence[int] = ()) -> Iterator[str]:
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (
            cell.rjust(width) if column in numbers else cell + " " * (width - cell_len(cell))
            for column, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        yield "  ".join(("", *cells)).rstrip()
