"""The upstream benchmark's command. It prints a table, and fails if the two together miss a goal."""

from pathlib import Path

import click

from benchmarks.streams import load
from benchmarks.tables import table
from benchmarks.upstream.tagging import statuses
from benchmarks.upstream.trial import Program, called_spam, errors, marked
from nbfilter.errors import NBFilterError

_STREAMS = ("nvdimm", "spamassassin")
_PROGRAMS: tuple[Program, ...] = ("rspamd", "spamassassin")
_FIRST, _LATER = slice(300), slice(1000, None)
_HEAD = ("Stream", "Filter", "First 300: junked", "missed", "After 1,000: junked", "missed", "errors")


@click.command()
@click.argument("folder", metavar="CORPORA", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("cache", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--stream", "streams", type=click.Choice(_STREAMS), multiple=True, help="Use just this stream.")
@click.option("--most", type=click.IntRange(1), help="Use only this many messages of each stream.")
def main(folder: Path, cache: Path, streams: tuple[str, ...], most: int | None) -> None:
    """Measure nbfilter behind each filter on the streams in CORPORA. CACHE keeps the filters' verdicts."""
    try:
        found = [_measure(folder / stream, cache, most) for stream in streams or _STREAMS]
    except NBFilterError as error:
        raise click.ClickException(str(error)) from error
    click.echo(table(_HEAD, [row for rows, _ in found for row in rows]))
    if failures := [failure for _, failures in found for failure in failures]:
        raise click.ClickException(f"together they did worse with {', and '.join(failures)}")


def _measure(stream: Path, cache: Path, most: int | None) -> tuple[list[list[str]], list[str]]:
    mail = load(stream)[:most]
    verdicts = {"nbfilter": called_spam([marked(message, "") for message in mail], "")}
    for program in _PROGRAMS:
        written = statuses(program, mail, cache / f"{stream.name}.{program}")
        verdicts[program] = [status.startswith("Yes") for status in written]
        verdicts[f"{program} and nbfilter"] = called_spam(list(map(marked, mail, written)), program)
    first, later = (
        {name: errors(mail, each, part) for name, each in verdicts.items()} for part in (_FIRST, _LATER)
    )
    rows = [
        [stream.name, name, *map(str, (*first[name], *later[name], sum(later[name])))] for name in verdicts
    ]
    return rows, [
        f"{program} on {stream.name}"
        for program in _PROGRAMS
        if first[both := f"{program} and nbfilter"].missed > first[program].missed
        or sum(later[both]) > min(sum(later[program]), sum(later["nbfilter"]))
    ]


if __name__ == "__main__":
    main()
