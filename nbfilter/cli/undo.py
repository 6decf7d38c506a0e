"""`nbfilter undo`. A time that cannot be read, or has not come yet, is refused before anything changes."""

import os
import re
import time
from collections import Counter
from collections.abc import Sequence
from datetime import datetime

import click

from nbfilter.cli.options import Invocation
from nbfilter.cli.printing import complain, printable
from nbfilter.engine.filter import Filter
from nbfilter.errors import InputError
from nbfilter.lessons import Receipt

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 24 * 3600, "w": 7 * 24 * 3600}
_AGE = re.compile(r"(\d+(?:\.\d+)?) ?([SMHDW])", re.ASCII)
TIME_FORMS = "a date (2026-03-01), a time (2026-03-01T14:30) or an age (30m, 2h, 3d, 1w)"


@click.command("undo")
@click.option("--user", metavar="ADDRESS", help="Whose lessons to take back.")
@click.option("--since", required=True, metavar="TIME", help=f"From when: {TIME_FORMS}.")
@click.option("--first-training", is_flag=True, help="Take back a mailbox's first training too.")
@click.option("--dry-run", is_flag=True, help="Show what would be taken back, and change nothing.")
@click.option("--yes", is_flag=True, help="Do not ask, even on a terminal.")
@click.pass_obj
def command(
    invocation: Invocation, user: str | None, since: str, first_training: bool, dry_run: bool, yes: bool
) -> None:
    """Take back what one user has taught or forgotten since a time, and restore the earlier labels.

    On a terminal it shows what it will do, and asks first. A mailbox's first training is left alone.
    """
    start = moment(since, time.time())
    config, user = invocation.config_with_database(), invocation.user(user)
    with Filter(config.database, config) as mail_filter:
        plan = mail_filter.plan_undo(user, start, first_training)
        if user is not None and not mail_filter.knows(mail_filter.user(user)):
            complain(f"nothing is held about {user!r}; check the address")
        # A question that cannot be seen or answered would hang a script.
        asks = not (yes or dry_run) and all(map(os.isatty, (0, 1, 2))) and bool(plan.receipts)
        if asks or dry_run:
            whose = "with no user" if user is None else f"by {mail_filter.user(user)}"
            click.echo(
                printable(f"Taught {whose} since {time.strftime('%Y-%m-%d %H:%M', time.localtime(start))}:")
            )
            for line in _changes(plan.receipts) or ["nothing to take back"]:
                click.echo(printable(f"  {line}"))
        if plan.spared:
            click.echo(f"First training left alone: {plan.spared}. --first-training takes it back.", err=True)
        if dry_run:
            return
        if asks:
            click.confirm("Go ahead?", abort=True)
            if mail_filter.plan_undo(user, start, first_training).receipts != plan.receipts:
                raise InputError("more was taught meanwhile, so nothing was undone; run it again")
        receipts = mail_filter.undo(user, start, first_training)
    gone = sum(receipt.now is None for receipt in receipts)
    click.echo(f"{gone} forgotten, {len(receipts) - gone} restored")


def _changes(receipts: Sequence[Receipt]) -> list[str]:
    lines = []
    for (was, now), count in Counter((receipt.was, receipt.now) for receipt in receipts).most_common():
        before = f"taught as {was}" if was else "forgotten"
        after = f"{now} again" if now else "forgotten"
        lines.append(f"{count} {before} will be {after}")
    return lines


def moment(text: str, now: float, option: str = "--since") -> float:
    """Seconds since the epoch, from an age or an ISO 8601 time, which is local unless it has a zone."""
    written = text.strip().upper()
    if age := _AGE.fullmatch(written):
        return max(now - float(age[1]) * _SECONDS[age[2].lower()], 0.0)
    try:
        start = datetime.fromisoformat(written).timestamp()
    except (ValueError, OverflowError):
        raise InputError(f"{option} {text[:80]!r} is not {TIME_FORMS}") from None
    if start > now:
        raise InputError(f"{option} {text[:80]!r} is in the future; a time with no zone is local")
    return start
