"""`nbfilter status`"""

import json

import click

from nbfilter.cli.options import Invocation, user_option
from nbfilter.cli.printing import printable
from nbfilter.config.loading import find
from nbfilter.engine.filter import Filter
from nbfilter.engine.status import Status

_SHARED = "{ham} ham and {spam} spam; teachers: {teachers}; most from one: {most_from_one}"


@click.command("status")
@click.option("--json", "as_json", is_flag=True, help="One JSON object.")
@user_option
@click.pass_obj
def command(invocation: Invocation, as_json: bool, user: str | None) -> None:
    """Show what the model holds and where it lives."""
    config = invocation.config_with_database()
    with Filter(config.database, config) as mail_filter:
        status = mail_filter.status(user)
    config_file = find(invocation.config_file)
    if as_json:
        click.echo(json.dumps({"config": config_file, **status._asdict()}))
        return
    facts = {
        "Config": config_file or "none, so the defaults apply",
        "Database": f"{status.location} ({status.size / 2**20:.1f} MiB)",
        "Tokeniser": status.tokeniser,
        **({"Rereading": status.rereading} if status.old else {}),
        "Users": status.users,
        "Ready": "yes" if status.ready else "no: mail is `unsure` until more spam and ham are learned",
        "Shared": _SHARED.format(**status.shared),
        **({"Discounted": _discounted(status)} if status.discounted else {}),
        **({"Restored": _restored(status)} if status.restored else {}),
        "Messages": sum(status.classes.values()),
    }
    for name, fact in facts.items():
        click.echo(f"{name:<10} {printable(str(fact))}")
    width = max(map(len, status.classes), default=0)
    for name, count in sorted(status.classes.items(), key=lambda item: (-item[1], item[0])):
        reason = f"  gets no mail: {status.not_filed[name]}" if name in status.not_filed else ""
        click.echo(f"  {printable(name):<{width}} {count:>7}{reason}")


def _restored(status: Status) -> str:
    counts = ", ".join(f"{count} of {user or 'no user'}" for user, count in status.restored.items())
    return f"messages that a restore or a sync seems to have moved keep their old lessons: {counts}"


def _discounted(status: Status) -> str:
    return ", ".join(f"{user} ({' and '.join(sides)})" for user, sides in status.discounted.items())
