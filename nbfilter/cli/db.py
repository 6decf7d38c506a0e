"""`nbfilter db`"""

import sys
from collections.abc import Iterator
from pathlib import Path

import click

from nbfilter.cli.completion import any_path
from nbfilter.cli.options import Invocation
from nbfilter.cli.printing import complain
from nbfilter.config.location import is_url
from nbfilter.config.settings import Config
from nbfilter.engine.backup import restore as restore_from
from nbfilter.engine.filter import Filter
from nbfilter.engine.input_checks import is_empty_message
from nbfilter.errors import InputError
from nbfilter.mailboxes.layouts import maildirs
from nbfilter.mailboxes.sources import Source
from nbfilter.mailboxes.trees import folders_in


@click.group("db")
def command() -> None:
    """Look after the database."""


def _file(name: str) -> str:
    if is_url(name):
        raise click.BadParameter("it is a path; to name a database, put --db URL before the command")
    return name


def _opened(invocation: Invocation) -> Filter:
    config = invocation.config_with_database()
    return Filter(config.database, config)


def _messages(mail_filter: Filter) -> int:
    return sum(mail_filter.status().classes.values())


@command.command()
@click.pass_obj
def verify(invocation: Invocation) -> None:
    """Check the file, and recount the model from its ledger. Exit 1 on any mismatch."""
    with _opened(invocation) as mail_filter:
        faults = mail_filter.verify()
    for fault in faults:
        complain(fault)
    if faults:
        sys.exit(1)
    click.echo("ok: the database is sound and the model matches its ledger")


@command.command()
@click.pass_obj
def rebuild(invocation: Invocation) -> None:
    """Learn the ledger again from nothing, so that forgotten mail leaves no trace."""
    with _opened(invocation) as mail_filter:
        for lesson in mail_filter.rebuild():
            complain(f"{lesson} was damaged, and is dropped")
        click.echo(f"rebuilt from {_messages(mail_filter)} messages")


@command.command()
@click.argument("file", type=_file, shell_complete=any_path)
@click.pass_obj
def backup(invocation: Invocation, file: str) -> None:
    """Copy the database to a new SQLite file, while it is in use, and check the copy."""
    with _opened(invocation) as mail_filter:
        mail_filter.backup(Path(file))


@command.command()
@click.argument("file", default="-", type=_file, shell_complete=any_path)
@click.pass_obj
def export(invocation: Invocation, file: str) -> None:
    """Write everything as JSON Lines, to a new file or to standard output."""
    with _opened(invocation) as mail_filter:
        if file == "-":
            sys.stdout.buffer.writelines(mail_filter.export_lines())
            sys.stdout.buffer.flush()
        else:
            mail_filter.export(Path(file))


@command.command("import")
@click.argument("file", default="-", type=_file, shell_complete=any_path)
@click.pass_obj
def import_(invocation: Invocation, file: str) -> None:
    """Fill a new database from an export, in a file or on standard input."""
    config = invocation.config()
    with click.open_file(file, "rb") as lines, Filter(config.database, config) as mail_filter:
        mail_filter.import_lines(lines)
        click.echo(f"imported {_messages(mail_filter)} messages")


@command.command()
@click.argument("file", type=_file, shell_complete=any_path)
@click.pass_obj
def restore(invocation: Invocation, file: str) -> None:
    """Replace all that the database holds with a backup or an export. The daemon may be running."""
    done = restore_from(Path(file), invocation.config())
    click.echo(f"restored {done.messages} messages")
    if done.aside:
        complain(f"the damaged file is kept as {done.aside}; restart the daemon, if it is running")
    for fault in done.faults:
        complain(f"in the backup, {fault}")


@command.command("remove-user")
@click.option("--user", metavar="ADDRESS", required=True, help="Whose records to erase.")
@click.pass_obj
def remove_user(invocation: Invocation, user: str) -> None:
    """Take back all that one user taught, and erase everything that is held about them."""
    with _opened(invocation) as mail_filter:
        is_known = mail_filter.knows(user)
        # Even so: a run that was cut short after the erasure has yet to write the file anew.
        click.echo(f"removed {mail_filter.remove_user(user)} messages")
    if not is_known:
        # No error, since a script that closes accounts also meets users who never had mail.
        complain(f"nothing was held about {user!r}; check the address")


@command.command()
@click.argument("mailboxes", nargs=-1, type=Path, metavar="[MAILBOX]...", shell_complete=any_path)
@click.pass_obj
def upgrade(invocation: Invocation, mailboxes: tuple[Path, ...]) -> None:
    """After a change of tokeniser, read learned mail again from the watched Maildirs and these mailboxes."""
    with _opened(invocation) as mail_filter:
        sources = _mail_in([*mailboxes, *_watched(mail_filter.config)])
        done = mail_filter.upgrade(
            mail_filter.read(raw) for raw in map(_read, sources) if not is_empty_message(raw)
        )
    click.echo(f"{done.relearned} read again, {done.kept} kept in part, {done.current} already current")


def _watched(config: Config) -> list[Path]:
    return [Path(path) for watch in config.watch if watch.maildir for path, _ in maildirs(watch.maildir)]


def _mail_in(mailboxes: list[Path]) -> Iterator[Source]:
    for mailbox in mailboxes:
        for folder in folders_in(mailbox):
            yield from folder.mail


def _read(source: Source) -> bytes:
    try:
        return source.read()
    except InputError as error:
        complain(error)
        return b""
