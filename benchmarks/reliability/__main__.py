"""The trials' command. Each prints a table, and exits with 1 if a promise was broken."""

import asyncio
import itertools
import logging
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from benchmarks.reliability import damage, delivery, extremes, fuzzing, large_user, learning, long_jobs
from benchmarks.reliability.targets import TARGETS
from benchmarks.tables import table
from nbfilter.errors import NBFilterError

_MOST_SECONDS = 10
_MOST_BYTES = 10**9
_MOST_SECONDS_WHEN_SMALL = 1
_MIXTURES = 50


@contextmanager
def _scratch() -> Iterator[Path]:
    with TemporaryDirectory(prefix="nbfilter-trial-") as folder:
        try:
            yield Path(folder).resolve()
        except (NBFilterError, OSError) as error:
            raise click.ClickException(str(error)) from error


def _finish(head: Sequence[str], rows: Sequence[Sequence[object]], passed: bool) -> None:
    cells = [[f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in row] for row in rows]
    click.echo(table(head, cells))
    if not passed:
        sys.exit("The trial failed.")


@click.group()
def main() -> None:
    """Try to make nbfilter lose mail, damage its database or stop serving."""


@main.command("delivery")
@click.option("--messages", type=click.IntRange(1), default=20_000, show_default=True)
def run_delivery(messages: int) -> None:
    """Account for mail through Postfix, a daemon that is killed and a next hop that fails. Needs root."""
    with _scratch() as root:
        outcome = asyncio.run(delivery.run(root, messages, kill_spacing=400, trouble_rate=0.005))
    rows = [
        ("Messages", messages),
        *((f"Kills of the {victim}", count) for victim, count in outcome.kills.items()),
        ("Failures of the next hop", outcome.troubles.total()),
        ("Deferrals in Postfix's log", outcome.deferrals),
        ("Lost", outcome.account.lost),
        ("Bounced", outcome.bounced),
        ("Altered", outcome.account.altered),
        ("Duplicates", outcome.account.duplicates),
    ]
    _finish(["Measure", "Count"], rows, outcome.passed)


@main.command("learning")
@click.option("--rounds", type=click.IntRange(1), default=5, show_default=True)
def run_learning(rounds: int) -> None:
    """Interrupt learning with SIGKILL, a full disk and a lock. Needs root, to mount a tmpfs."""
    outcomes = {}
    with _scratch() as root:
        outcomes[f"{2 * rounds} kills"] = learning.kills(root, rounds, batch=1000)
    with _scratch() as root, learning.small_disk(root) as filled:
        outcomes["Full disk"] = learning.no_room(root, 1000, filled)
    with _scratch() as root:
        outcomes["File size limit"] = learning.no_room(root, 1000, learning.file_size_limit)
    with _scratch() as root:
        outcomes["Locked"] = learning.locked(root, 1000, seconds=120)
    head = ["Trouble", "Interruptions", "Lessons", "Learned", "Faults", "Mail sent", "Scored and delivered"]
    rows = [
        (name, each.interruptions, each.lessons, each.learned, len(each.faults), each.sent, each.scored)
        for name, each in outcomes.items()
    ]
    _finish(head, rows, all(each.passed for each in outcomes.values()))


@main.command("damage")
@click.option("--rounds", type=click.IntRange(1), default=5, show_default=True)
def run_damage(rounds: int) -> None:
    """Flip one bit in each column of a lesson, in the saved counts, and in the file itself."""
    # Each damaged lesson would be logged.
    logging.disable(logging.WARNING)
    places: dict[str, Sequence[str | None]] = {
        "A column of a lesson": damage.PARTS[:-1],
        "The saved counts": [damage.CHUNK] * 2,
        "A lesson's bytes in the file": [None] * 6,
    }
    rows, seeds = [], itertools.count()
    with _scratch() as root:
        location, backup = str(root / "model.db"), root / "backup.db"
        damage.prepare(location, backup)
        for name, parts in places.items():
            broken = [
                line for part in [*parts] * rounds for line in damage.run(location, backup, part, next(seeds))
            ]
            click.echo("".join(f"{line}\n" for line in broken), err=True, nl=False)
            rows.append((name, len(parts) * rounds, len(broken)))
    _finish(["Where", "Flips", "Promises broken"], rows, not any(row[-1] for row in rows))


@main.command("restoring")
@click.option("--messages", type=click.IntRange(5), default=60, show_default=True)
def run_restoring(messages: int) -> None:
    """Restore a mailbox in each way, and then rescue mail from Junk. Needs Dovecot, rsync and mbsync."""
    from benchmarks.reliability import restoring

    with _scratch() as root:
        outcomes = restoring.run_all(root, messages)
    rows = [(*case, *outcome) for case, outcome in outcomes.items()]
    passed = all(each.kept == each.rescued == messages for each in outcomes.values())
    _finish(["Restore", "Watched", "Lessons kept", "Reported", "Rescues learned"], rows, passed)


@main.command("long-jobs")
@click.option("--lessons", type=click.IntRange(2000), default=20_000, show_default=True)
def run_long_jobs(lessons: int) -> None:
    """Teach while another process rebuilds, expires or removes a user."""
    with _scratch() as root:
        long_jobs.fill(root / "full.db", lessons)
        click.echo(f"The database: {(root / 'full.db').stat().st_size / 1e6:.0f} MB\n")
        outcomes = {job: long_jobs.run(root / "full.db", job) for job in long_jobs.JOBS}
    rows = [
        (job, f"{took:.0f} s", taught, lost, f"{wait:.1f} s", f"{wal / 1e6:.0f} MB", len(faults))
        for job, (took, taught, lost, wait, wal, faults) in outcomes.items()
    ]
    head = ["Job", "Time", "Lessons meanwhile", "Lost", "Slowest lesson", "Largest WAL", "Faults"]
    _finish(head, rows, not any(each.lost or each.faults for each in outcomes.values()))


@main.command("extremes")
def run_extremes() -> None:
    """Give the daemon huge, deep and slow input while it serves other mail."""
    rows, passed = [], True
    with _scratch() as root, extremes.staged(root) as stage:
        for name, case in extremes.CASES.items():
            result, seconds, peak, slowest = stage.run(name)
            passed &= result == case.expected and max(seconds, slowest) < _MOST_SECONDS and peak < _MOST_BYTES
            rows.append((name, result, f"{seconds:.1f} s", f"{peak / 1e6:.0f} MB", f"{slowest:.2f} s"))
        costs = dict(extremes.small_messages(stage, extremes.SMALL_SIZES, _MIXTURES))
    faulty = [name for name, cost in costs.items() if cost.result != extremes.DELIVERED]
    worst = max(costs, key=lambda name: costs[name].cpu_seconds)
    passed &= not faulty and costs[worst].cpu_seconds < _MOST_SECONDS_WHEN_SMALL
    click.echo(f"Costly messages under 1 MB: {len(costs)}, of which {len(faulty)} failed {faulty or ''}")
    click.echo(f"The most CPU for one: {costs[worst].cpu_seconds:.2f} s ({worst})\n")
    _finish(["Input", "Result", "Time", "Peak memory", "Slowest other mail"], rows, passed)


@main.command("large-user")
@click.option("--rounds", type=click.IntRange(1), default=5, show_default=True)
@click.option("--database", type=Path, help="Keep the database here, to spare the next run building it.")
def run_large_user(rounds: int, database: Path | None) -> None:
    """Time others' mail beside a user of 300 folders and 90,000 lessons."""
    with _scratch() as root:
        database = (database or root / "model.db").resolve()
        if not database.exists():
            large_user.build(database, folders=300, lessons=90_000)
        outcome = large_user.run(root, database, rounds)
    click.echo(f"The large user's first message: at most {max(outcome.first):.1f} s")
    click.echo(f"Memory for that user: {max(outcome.growth) / 1e6:.0f} MB. Unscored: {outcome.unscored}\n")
    rows = [(name, len(each), f"{outcome.p99(name) * 1000:.1f} ms") for name, each in outcome.waits.items()]
    _finish(["The large user is", "Others' messages", "Their p99"], rows, outcome.passed)


@main.command("fuzz")
@click.option("--runs", type=click.IntRange(1), default=50_000, show_default=True, help="For each target.")
def run_fuzz(runs: int) -> None:
    """Fuzz every parser of nbfilter's own. Needs the `fuzz` extra."""
    outcomes = {}
    for name in TARGETS:
        with _scratch() as corpus:
            outcomes[name] = fuzzing.run(name, corpus, runs)
        click.echo(outcomes[name].failure, err=True, nl=False)
    rows = [(name, each.runs, each.edges, int(bool(each.failure))) for name, each in outcomes.items()]
    _finish(["Target", "Inputs", "Edges", "Failures"], rows, not any(row[-1] for row in rows))


if __name__ == "__main__":
    main()
