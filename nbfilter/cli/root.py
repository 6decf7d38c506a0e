"""The `nbfilter` command. It loads one subcommand, and turns a mendable failure into one line and exit 1."""

import gc
import sys
from importlib import import_module

import click

from nbfilter.cli.completion import any_path
from nbfilter.cli.interruption import Interrupted
from nbfilter.cli.options import Invocation
from nbfilter.cli.piping import defer
from nbfilter.cli.printing import complain
from nbfilter.errors import NBFilterError

# Each is the `command` of the module with its name.
COMMANDS = (
    "serve",
    "init",
    "unit",
    "train",
    "learn",
    "forget",
    "sort",
    "undo",
    "classify",
    "explain",
    "why",
    "compare",
    "filter",
    "evaluate",
    "senders",
    "rules",
    "status",
    "doctor",
    "db",
)


def _defer_if_filtering(ctx: click.Context, error: click.UsageError) -> None:
    """A slip before the word `filter` must defer the mail, as one after it does; status 2 can bounce it."""
    if "filter" in ctx.meta["arguments"] and ctx.invoked_subcommand is None:
        defer(error.format_message())


class Root(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta["arguments"] = tuple(args)
        try:
            return super().parse_args(ctx, args)
        except click.UsageError as error:
            _defer_if_filtering(ctx, error)
            raise

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"nbfilter.cli.{cmd_name}").command
        if not gc.isenabled():  # As `main` left it, until everything was imported.
            gc.freeze()
            gc.enable()
        return command

    def invoke(self, ctx: click.Context) -> None:
        try:
            super().invoke(ctx)
        except click.UsageError as error:
            _defer_if_filtering(ctx, error)
            raise
        except KeyboardInterrupt:
            raise Interrupted from None
        except BrokenPipeError:
            raise  # As with `| head`; click ends quietly.
        except (NBFilterError, OSError) as error:
            complain(error)
            sys.exit(1)


@click.group(cls=Root, context_settings={"help_option_names": ["-h", "--help"]})
@click.option("--config", metavar="FILE", help="The config file to read.", shell_complete=any_path)
@click.option(
    "--db",
    metavar="PATH_OR_URL",
    help="The database to use, whatever the config says.",
    shell_complete=any_path,
)
@click.version_option(package_name="nbfilter")
@click.pass_context
def root(context: click.Context, config: str | None, db: str | None) -> None:
    """A mail filter that learns spam and folders from the way you move your mail."""
    context.obj = Invocation(config, db)
