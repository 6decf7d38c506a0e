"""`nbfilter filter`, as click sees it. A well-formed call skips click and goes straight to `pipe`."""

import click

from nbfilter.cli.options import Invocation, user_option
from nbfilter.cli.piping import defer, pipe


class Deferring(click.Command):
    """A mistyped recipe must make the mail server try again, not bounce the mail."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.UsageError as error:
            defer(error.format_message())


@click.command("filter", cls=Deferring)
@user_option
@click.pass_obj
def command(invocation: Invocation, user: str | None) -> None:
    """Copy one message from standard input to standard output, with headers added.

    If it cannot be scored it is tagged `unscored`. The exit status is 0 only if all of it was written, and
    otherwise 75.
    """
    pipe(invocation.config_file, invocation.database, user)
