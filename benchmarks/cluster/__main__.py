"""The cluster benchmark's command. It starts a PostgreSQL server of its own, and prints one table."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import psycopg

from benchmarks import streams
from benchmarks.cluster import measures, model
from benchmarks.tables import table
from nbfilter.errors import NBFilterError
from nbfilter.store import transfer
from nbfilter.store.opening import open_database
from nbfilter.verdict import HAM
from tests.support.postgres import Postgres

_RELAYED = 300


def _rows(root: Path, url: str, source: Path, mail: Sequence[streams.Message]) -> measures.Rows:
    databases = {"SQLite": str(root / "model.db"), "PostgreSQL": url}
    for location in databases.values():
        with closing(open_database(str(source))) as theirs, closing(open_database(location)) as ours:
            transfer.copy(theirs, ours)
    with psycopg.connect(url, autocommit=True) as connection:
        # The tests' server does not wait for the disk, and a real one does.
        for statement in ("VACUUM ANALYZE", "ALTER SYSTEM SET fsync = on", "SELECT pg_reload_conf()"):
            connection.execute(statement)
    sample = mail[:: max(1, len(mail) // _RELAYED)][:_RELAYED]
    yield from measures.fresh_node(root, url, mail[0].raw)
    yield from measures.throughput(root, databases, [raw for _, raw in sample])
    for name, location in databases.items():
        yield from measures.learning(name, location, model.lessons(sample, seed=1))
    yield from measures.moves(root, url, [raw for label, raw in sample if label == HAM])


@click.command()
@click.argument("corpora", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--messages", type=click.IntRange(1), default=100_000, show_default=True, help="In the model.")
@click.option("--model", "kept", type=click.Path(path_type=Path), help="Keep the model here, or reuse it.")
def main(corpora: Path, messages: int, kept: Path | None) -> None:
    """Measure daemons that share PostgreSQL, with the spamassassin stream in CORPORA."""
    try:
        mail = streams.load(corpora / "spamassassin")
        with TemporaryDirectory(prefix="nbfilter-cluster-") as folder, Postgres() as server:
            source = kept or Path(folder, "source.db")
            if not source.exists():
                model.build(source, mail, messages)
            rows = []
            for row in _rows(Path(folder), server.new_database(), source, mail):
                click.echo(": ".join(row), err=True)
                rows.append(row)
    except (NBFilterError, OSError) as error:
        raise click.ClickException(str(error)) from error
    click.echo(table(["Measure", "Result"], rows))


if __name__ == "__main__":
    main()
