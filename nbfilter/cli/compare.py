"""`nbfilter compare`"""

import json
from collections.abc import Iterator

import click

from nbfilter.cli.options import Invocation
from nbfilter.cli.past_verdicts import as_data, lines
from nbfilter.cli.printing import printable
from nbfilter.engine.filter import Filter
from nbfilter.engine.input_checks import checked_user
from nbfilter.errors import InputError
from nbfilter.store.history import Agreement
from nbfilter.store.verdicts import KEPT_DAYS, Search


@click.command("compare")
@click.option("--user", metavar="ADDRESS", help="Only this user's mail.")
@click.option(
    "--limit",
    type=click.IntRange(0, 1 << 62),
    default=10,
    metavar="N",
    help="How many disagreements to list.",
)
@click.option("--json", "as_json", is_flag=True, help="One JSON object.")
@click.pass_obj
def command(invocation: Invocation, user: str | None, limit: int, as_json: bool) -> None:
    """Show where nbfilter and the upstream filter disagreed, and whom the users sided with."""
    config = invocation.config_with_database()
    with Filter(config.database, config) as mail_filter:
        history, user = mail_filter.history(), None if user is None else mail_filter.user(checked_user(user))
        agreement = history.agreement(KEPT_DAYS, user)
        has_had_mail = user is None or history.has_had_mail(user)
        disputed = list(history.every(Search(user, disputed=True), limit))
    if not (agreement.compared or config.upstream.filter):
        raise InputError("there is nothing to compare with: name the other filter in `[upstream] filter`")
    if as_json:
        cells = {name: tally._asdict() for name, tally in agreement._asdict().items()}
        totals = ("compared", "disagreed", "sided_with_nbfilter", "sided_with_upstream")
        data = {name: getattr(agreement, name) for name in totals} | cells
        click.echo(json.dumps(data | {"disagreements": list(map(as_data, disputed))}))
        return
    text = list(_summary(agreement, config.upstream.filter or "upstream"))
    if not has_had_mail:
        text = [f"No mail for {user} is on record in the last {KEPT_DAYS} days."]
    if disputed:
        text += ["", "The latest disagreements:"]
    for past in disputed:
        text += ["", *lines(past)]
    click.echo("\n".join(map(printable, text)))


def _summary(agreement: Agreement, other: str) -> Iterator[str]:
    compared, disagreed = agreement.compared, agreement.disagreed
    if not compared:
        yield f"No mail of the last {KEPT_DAYS} days came with a verdict from {other}."
        yield "It must add its header fields before nbfilter sees the mail: see docs/upstream.md."
        return
    ours, theirs = agreement.sided_with_nbfilter, agreement.sided_with_upstream
    yield (
        f"In the last {KEPT_DAYS} days nbfilter and {other} disagreed on {disagreed:,}"
        f" of {compared:,} messages ({disagreed / compared:.1%})."
    )
    if disagreed:
        yield (
            f"Users sided with nbfilter on {ours:,} and with {other} on {theirs:,},"
            f" and gave no sign on {disagreed - ours - theirs:,}."
        )
    yield ""
    yield f"{'Called spam by':<20}{'Messages':>10}{'Users: spam':>14}{'Users: good':>14}{'No sign':>10}"
    for name, tally in zip(("both", "neither", "nbfilter alone", f"{other} alone"), agreement, strict=True):
        yield (
            f"{name:<20}{tally.messages:>10,}{tally.taught_spam:>14,}{tally.taught_good:>14,}"
            f"{tally.untaught:>10,}"
        )
