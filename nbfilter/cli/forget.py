"""`nbfilter forget`"""

from itertools import repeat

import click

from nbfilter.cli.inputs import Inputs, messages_at
from nbfilter.cli.options import Invocation, paths_argument, user_option
from nbfilter.cli.teaching import FORGETTING, teach


@click.command("forget")
@paths_argument
@user_option
@click.pass_obj
def command(invocation: Invocation, paths: tuple[str, ...], user: str | None) -> None:
    """Take back what was learned from messages."""
    config = invocation.config_with_database()
    teach(config, Inputs(paths, lambda path: zip(messages_at(path), repeat(None))), user, FORGETTING)
