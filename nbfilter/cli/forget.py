"""`nbfilter forget`"""

import click

from nbfilter.cli.options import Invocation, paths_argument, user_option
from nbfilter.cli.teaching import teach_paths


@click.command("forget")
@paths_argument
@user_option
@click.pass_obj
def command(invocation: Invocation, paths: tuple[str, ...], user: str | None) -> None:
    """Take back what was learned from messages. For a week, `undo` can restore it."""
    teach_paths(invocation, paths, None, user)
