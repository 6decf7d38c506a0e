"""`nbfilter why`"""

import json

import click

from nbfilter.cli.options import Invocation
from nbfilter.cli.past_verdicts import as_data, lines
from nbfilter.cli.printing import complain, printable
from nbfilter.engine.filter import Filter
from nbfilter.engine.input_checks import checked_user
from nbfilter.store.verdicts import KEPT_DAYS, Search

_SHOWN = 20
# More than any record holds.
_ALL = 1 << 62


@click.command("why")
@click.option("--user", metavar="ADDRESS", help="Only this user's mail.")
@click.option("--from", "sender", default="", metavar="TEXT", help="Only senders whose address holds this.")
@click.option("--message-id", default="", metavar="ID", help="Only this message.")
@click.option(
    "--limit",
    type=click.IntRange(1, _ALL),
    metavar="N",
    help=f"How many to show.  [default: {_SHOWN}, or all with --json]",
)
@click.option("--json", "as_json", is_flag=True, help="JSON Lines, each with a label.")
@click.pass_obj
def command(
    invocation: Invocation, user: str | None, sender: str, message_id: str, limit: int | None, as_json: bool
) -> None:
    """Show past verdicts as they were given, newest first: what decided each, and what the user did next."""
    config = invocation.config_with_database()
    with Filter(config.database, config) as mail_filter:
        history = mail_filter.history()
        search = Search(None if user is None else mail_filter.user(checked_user(user)), sender, message_id)
        if as_json:
            for past in history.every(search, limit or _ALL):
                click.echo(json.dumps(as_data(past)))
            return
        page = history.search(search, limit or _SHOWN)
        if not page.verdicts:
            complain(
                f"no verdict of the last {KEPT_DAYS} days matches"
                if history.recent_verdicts(1)
                else "no verdict is on record: `serve`, `filter` and `sort` record those that they give"
            )
            return
    click.echo("\n\n".join("\n".join(map(printable, lines(past))) for past in page.verdicts))
    if page.older:
        click.echo("\nThere are older ones: narrow the search, or raise --limit.")
