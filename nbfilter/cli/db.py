"""`nbfilter db`"""

import sys

import click

from nbfilter.cli.options import Invocation
from nbfilter.cli.printing import complain
from nbfilter.engine.filter import Filter


@click.group("db")
def command() -> None:
    """Look after the database."""


@command.command()
@click.pass_obj
def verify(invocation: Invocation) -> None:
    """Check the file, and recount the model from its ledger. Exit 1 on any mismatch."""
    config = invocation.config_with_database()
    with Filter(config.database, config) as model:
        faults = model.verify()
    for fault in faults:
        complain(fault)
    if faults:
        sys.exit(1)
    click.echo("ok: the database is sound and the model matches its ledger")


@command.command()
@click.pass_obj
def rebuild(invocation: Invocation) -> None:
    """Learn the ledger again from nothing, so that forgotten mail leaves no trace."""
    config = invocation.config_with_database()
    with Filter(config.database, config) as model:
        model.rebuild()
        click.echo(f"rebuilt from {sum(model.status().classes.values())} messages")
