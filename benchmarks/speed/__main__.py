"""The speed benchmark's command. The table goes to standard output, each trial's rows as it ends."""

from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from benchmarks.speed import commands, endurance, growth, learning, many_users, serving
from benchmarks.speed.bench import Bench
from benchmarks.speed.figures import HEAD, Row
from benchmarks.tables import table
from nbfilter.errors import NBFilterError

_USUAL: dict[str, Callable[[Bench], Iterator[Row]]] = {
    "throughput": serving.throughput,
    "latency": serving.latency,
    "large": serving.large,
    "learning": endurance.learning,
    "classify": commands.classify,
    "learn": learning.learn,
    "train": learning.train,
    "lesson": commands.lesson,
    "spamc": commands.spamc,
    "delivery": commands.delivery,
    "size": commands.size,
}
_TRIALS = _USUAL | {
    "users": many_users.many_users,
    "growth": growth.growth,
    "first-look": learning.first_look,
    "soak": endurance.soak,
}


@click.command()
@click.argument("corpora", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("names", nargs=-1, type=click.Choice(list(_TRIALS)), metavar="[TRIAL]...")
@click.option("--scale", type=click.FloatRange(0, min_open=True), default=1.0, help="Multiply every size.")
@click.option("--peers/--no-peers", default=True, help="Whether to measure the other filters too.")
@click.option("--model", type=click.Path(path_type=Path), help="Keep the large model here, or reuse it.")
def main(corpora: Path, names: tuple[str, ...], scale: float, peers: bool, model: Path | None) -> None:
    """Time nbfilter and its peers on CORPORA: the trials named, or all but the long ones.

    Those are users, growth, first-look and soak.
    """
    click.echo(table(HEAD, []), nl=False)
    try:
        with TemporaryDirectory(prefix="nbfilter-peer-") as cache:
            for name in names or _USUAL:
                with TemporaryDirectory(prefix="nbfilter-benchmark-") as folder:
                    root = Path(folder).resolve()
                    bench = Bench(
                        corpora, root, scale, peers, (model or root / "large.db").resolve(), Path(cache)
                    )
                    for row in _TRIALS[name](bench):
                        click.echo(table(HEAD, [row]).splitlines()[-1])
    except (NBFilterError, OSError) as error:
        raise click.ClickException(str(error)) from error


if __name__ == "__main__":
    main()
