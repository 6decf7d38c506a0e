"""The accuracy benchmark's command. Tables go to standard output, and progress to standard error."""

from pathlib import Path

import click

from benchmarks import streams
from benchmarks.accuracy.report import FILTERS, OURS, Report
from nbfilter.errors import NBFilterError

_PARTS = {"accuracy": Report.accuracy, "robustness": Report.robustness}


@click.command()
@click.argument("corpora", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("names", nargs=-1, type=click.Choice(streams.STREAMS), metavar="[STREAM]...")
@click.option("--peers", is_flag=True, help="Run bogofilter, CRM114 and ifile too.")
@click.option("--only", type=click.Choice(list(_PARTS)), help="Print just these tables.")
def main(corpora: Path, names: tuple[str, ...], peers: bool, only: str | None) -> None:
    """Measure nbfilter's defaults on the streams in CORPORA: all that are there, or those named."""
    try:
        report = Report(
            corpora,
            names or streams.present(corpora),
            list(FILTERS) if peers else [OURS],
            lambda run: click.echo(f"Running {run}", err=True),
        )
        for part in [only] if only else _PARTS:
            for table in _PARTS[part](report):
                click.echo(table)
    except NBFilterError as error:
        raise click.ClickException(str(error)) from error


if __name__ == "__main__":
    main()
