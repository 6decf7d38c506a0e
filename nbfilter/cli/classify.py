"""`nbfilter classify`"""

import json
import sys
from contextlib import closing
from itertools import islice, starmap

import click

from nbfilter.cli.inputs import Inputs, messages_at
from nbfilter.cli.options import Invocation, paths_argument, user_option
from nbfilter.cli.printing import printable
from nbfilter.engine.bulk import classify_all
from nbfilter.verdict import Verdict

_CLASSES_SHOWN = 3
# Under PYTHONUNBUFFERED, as in many containers, each write is a system call.
_LINES_AT_ONCE = 100


@click.command("classify")
@paths_argument
@click.option("--json", "as_json", is_flag=True, help="JSON Lines, with source, label and posteriors.")
@user_option
@click.pass_obj
def command(invocation: Invocation, paths: tuple[str, ...], as_json: bool, user: str | None) -> None:
    """Print each message's class, one line a message."""
    config = invocation.config_with_database()
    user = invocation.user(user)
    inputs = Inputs(paths, lambda path: ((source, source.name) for source in messages_at(path)))
    line, describe = (_json_line, _as_json) if as_json else (_plain_line, _in_short)
    is_watched = sys.stdout.isatty()
    # Lines that go to the terminal are progress enough, and a bar would be drawn over them.
    with closing(inputs.successes(classify_all(config, inputs, user, describe), bar=not is_watched)) as found:
        while lines := list(starmap(line, islice(found, 1 if is_watched else _LINES_AT_ONCE))):
            sys.stdout.write("".join(lines))
    sys.stdout.flush()
    inputs.finish()


def _json_line(source: str, verdict: str) -> str:
    return f'{{"source": {json.dumps(source)}, {verdict}}}\n'


def _as_json(verdict: Verdict) -> str:
    return f'"label": {json.dumps(verdict.label)}, "posteriors": {json.dumps(verdict.posteriors)}'


def _plain_line(source: str, verdict: str) -> str:
    return f"{printable(source)}\t{verdict}\n"


def _in_short(verdict: Verdict) -> str:
    likeliest = islice(verdict.posteriors.items(), _CLASSES_SHOWN)
    return verdict.label + "\t" + " ".join([f"{name}={share:.3f}" for name, share in likeliest])
