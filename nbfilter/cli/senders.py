"""`nbfilter senders`"""

import json
from datetime import datetime

import click

from nbfilter.cli.options import Invocation
from nbfilter.cli.printing import printable
from nbfilter.config.settings import Config
from nbfilter.engine.filter import Filter
from nbfilter.store.sender_lists import Listed

_senders = click.argument("senders", nargs=-1, required=True, metavar="SENDER...")
_user = click.option("--user", metavar="ADDRESS", help="Whose list. Without it, everyone's.")


@click.group("senders")
def command() -> None:
    """Allow or block addresses and @domains, for one user or everyone."""


@command.command()
@_senders
@_user
@click.pass_obj
def allow(invocation: Invocation, senders: tuple[str, ...], user: str | None) -> None:
    """Never call these senders' mail spam, unless it looks forged."""
    with _opened(invocation.config()) as mail_filter:
        _say("allowed", mail_filter.allow_senders(senders, user))


@command.command()
@_senders
@_user
@click.pass_obj
def block(invocation: Invocation, senders: tuple[str, ...], user: str | None) -> None:
    """Always call these senders' mail spam."""
    with _opened(invocation.config()) as mail_filter:
        _say("blocked", mail_filter.block_senders(senders, user))


@command.command()
@_senders
@_user
@click.pass_obj
def remove(invocation: Invocation, senders: tuple[str, ...], user: str | None) -> None:
    """Take senders off a list."""
    with _opened(invocation.config_with_database()) as mail_filter:
        _say("removed", mail_filter.remove_senders(senders, user))


@command.command("list")
@click.option("--user", metavar="ADDRESS", help="Only the entries that apply to this user's mail.")
@click.option("--json", "as_json", is_flag=True, help="JSON Lines, with user, sender, action and added_at.")
@click.pass_obj
def list_(invocation: Invocation, user: str | None, as_json: bool) -> None:
    """Print one line an entry."""
    with _opened(invocation.config_with_database()) as mail_filter:
        entries = mail_filter.senders(user)
    for entry in entries:
        if as_json:
            click.echo(json.dumps(entry._asdict()))
        else:
            added = datetime.fromtimestamp(entry.added_at).astimezone()
            click.echo(f"{entry.action} {_named(entry)}, since {added:%Y-%m-%d}")
    if not entries and not as_json:
        click.echo("no senders are listed; add one with `nbfilter senders allow` or `block`", err=True)


def _opened(config: Config) -> Filter:
    return Filter(config.database, config)


def _say(done: str, entries: list[Listed]) -> None:
    for entry in entries:
        click.echo(f"{done} {_named(entry)}")


def _named(entry: Listed) -> str:
    return printable(f"{entry.sender} for {entry.user or 'everyone'}")
