"""What a shell may offer for an argument. Nothing here reads the config or the database, so nothing fails."""

import click
from click.shell_completion import CompletionItem

from nbfilter.verdict import HAM, SPAM


def any_path(context: click.Context, parameter: click.Parameter, begun: str) -> list[CompletionItem]:
    """Leave it to the shell. Unlike `click.Path`, this checks nothing, so commands report their own paths."""
    return [CompletionItem(begun, type="file")]


def fixed_class(context: click.Context, parameter: click.Parameter, begun: str) -> list[str]:
    return [name for name in (SPAM, HAM) if name.startswith(begun.lower())]
