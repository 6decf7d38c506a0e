"""`nbfilter init`"""

import os
import shlex
import sys
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path

import click
from platformdirs import user_config_dir

from nbfilter.cli.completion import any_path
from nbfilter.cli.options import Invocation
from nbfilter.cli.printing import printable
from nbfilter.cli.setups import SETUPS, config_text, usual_maildir
from nbfilter.config.loading import SYSTEM_FILE
from nbfilter.errors import InputError

_USUAL_PROGRAM = "/usr/local/bin/nbfilter"


@click.command("init")
@click.argument("name", type=click.Choice(list(SETUPS), case_sensitive=False))
@click.option(
    "--maildir",
    metavar="PATH",
    help="Maildirs to learn from; may hold {user}, {local}, {domain}.",
    shell_complete=any_path,
)
@click.option("--domain", "domains", metavar="DOMAIN", multiple=True, help="One that you receive mail for.")
@click.pass_obj
def command(invocation: Invocation, name: str, maildir: str | None, domains: tuple[str, ...]) -> None:
    """Write a config for a set-up, and print the next steps. It never replaces a file."""
    if invocation.database is not None:
        raise InputError("init takes no --db: set `database` in the file that it writes")
    usual = SYSTEM_FILE if os.geteuid() == 0 else os.path.join(user_config_dir("nbfilter"), "config.toml")
    path = _absolute(invocation.config_file or os.environ.get("NBFILTER_CONFIG") or usual)
    system = path == SYSTEM_FILE
    maildir = _absolute(maildir) if maildir else usual_maildir(name, system)
    _write_new(Path(path), config_text(name, system, maildir, domains))
    click.echo(f"Wrote {printable(path)}")
    for number, step in enumerate(_steps(name, path, maildir), 1):
        click.echo(f"\n{number}. {step}")
    click.echo(f"\nThe whole recipe is in docs/{SETUPS[name].page}.")


def _absolute(path: str) -> str:
    return os.path.abspath(os.path.expanduser(path))


def _write_new(path: Path, text: str) -> None:
    # It holds no secret, and the daemon's account and `filter` under any other must be able to read it.
    mask = os.umask(0o022)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = path.open("x", encoding="utf-8")
    except FileExistsError as error:
        raise InputError(f"{error.filename} exists and is left alone; name another with --config") from None
    finally:
        os.umask(mask)
    try:
        with file:
            file.write(text)
    except OSError:
        path.unlink()
        raise


def _steps(name: str, path: str, maildir: str | None) -> Iterator[str]:
    quoted, system = printable(shlex.quote(path)), path == SYSTEM_FILE
    nbfilter = "sudo -u vmail nbfilter" if system else f"nbfilter --config {quoted}"
    if maildir:
        yield f"Check `maildir` in it: nbfilter learns from mail that is moved in {printable(maildir)}"
    if system:
        yield (
            "Copy systemd/nbfilter.service to /etc/systemd/system. It runs as vmail; if another account\n"
            "   owns the mail, change `User`. Then run `systemctl enable --now nbfilter`."
        )
    else:
        yield f"Start `{nbfilter} serve`, or the user service in docs/operations.md."
    program = _absolute(sys.argv[0]) if Path(sys.argv[0]).name == "nbfilter" else _USUAL_PROGRAM
    for instruction, template in SETUPS[name].steps:
        if template:
            block = (files("nbfilter.cli") / "templates" / template).read_text("utf-8")
            block = block.replace(_USUAL_PROGRAM, shlex.quote(program)).replace(SYSTEM_FILE, quoted)
            # Not indented, since Postfix reads an indented line as part of the one before.
            yield f"{instruction}\n\n{block.rstrip()}"
        else:
            yield instruction
    yield f"Run `{nbfilter} doctor`."
