"""`nbfilter evaluate`"""

import json
import os
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import get_args, get_type_hints

import click
import msgspec
from msgspec.structs import replace

from nbfilter.cli.completion import any_path
from nbfilter.cli.inputs import Inputs
from nbfilter.cli.mailboxes import Mailbox, mailboxes_named, spool_for
from nbfilter.cli.options import Invocation
from nbfilter.cli.printing import printable
from nbfilter.config.folders import Folders
from nbfilter.config.model import Model
from nbfilter.engine.bulk import read_all
from nbfilter.errors import InputError
from nbfilter.evaluation import text
from nbfilter.evaluation.index import Mail, is_index, read_site
from nbfilter.evaluation.page import page
from nbfilter.evaluation.report import MOST_MISFILED, check_length, report
from nbfilter.evaluation.site import MESSAGES_A_WEEK, play
from nbfilter.evaluation.stream import Protocol, replay
from nbfilter.feedback.listings import interleaved
from nbfilter.feedback.training import arrived_at, combined

_COUNT = click.IntRange(min=0)


@click.command("evaluate")
@click.argument("paths", nargs=-1, metavar="[INDEX | MAILBOX...]", shell_complete=any_path)
@click.option("--mistakes-only", is_flag=True, help="Learn only when the label is not the true class.")
@click.option("--as-user", is_flag=True, help="Learn as from a user who only reads mail and moves mistakes.")
@click.option("--week", type=_COUNT, metavar="N", help=f"Messages in seven days ({MESSAGES_A_WEEK} a user).")
@click.option("--site", is_flag=True, help="Each MAILBOX is another user's.")
@click.option("--start", type=_COUNT, metavar="N", help="Each user's first N are in their mailbox already.")
@click.option("--delay", type=_COUNT, default=0, metavar="N", help="Learn each message N messages later.")
@click.option("--freeze", type=_COUNT, metavar="N", help="Learn the first N, and measure on the rest.")
@click.option("--skip", type=_COUNT, default=0, metavar="N", help="Take the first N as the warm-up.")
@click.option(
    "--model",
    "kinds",
    type=click.Choice(get_args(get_type_hints(Model)["kind"]), case_sensitive=False),
    multiple=True,
    help="The kind of model. Repeat it to compare several.",
)
@click.option("--smoothing", type=float, metavar="NUMBER", help="In place of the config's model.smoothing.")
@click.option(
    "--misfiled", type=_COUNT, default=MOST_MISFILED, metavar="N", help="List up to N misfiled messages."
)
@click.option("--json", "as_json", is_flag=True, help="One JSON object.")
@click.option("--html", type=click.Path(dir_okay=False, writable=True), help="Also write a page with plots.")
@click.pass_obj
def command(
    invocation: Invocation,
    paths: tuple[str, ...],
    mistakes_only: bool,
    as_user: bool,
    week: int | None,
    site: bool,
    start: int | None,
    delay: int,
    freeze: int | None,
    skip: int,
    kinds: tuple[str, ...],
    smoothing: float | None,
    misfiled: int,
    as_json: bool,
    html: str | None,
) -> None:
    """Show what you would get on labelled mail, without touching the live model.

    Starting from nothing, each message is classified and then learned. INDEX is a file with `class path` on
    each line. Mailboxes are taken together in date order, each folder by its role, as `train` takes them.
    With neither, it takes every [[watch]].
    """
    if smoothing is not None and not 1e-9 <= smoothing <= 1e9:
        raise click.BadParameter("it must be a number from 1e-9 to 1e9", param_hint="--smoothing")
    if as_user and mistakes_only:
        raise click.UsageError("give --as-user or --mistakes-only, not both")
    if not as_user and (site or week is not None or start is not None):
        raise click.UsageError("--week, --site and --start go with --as-user")
    if html is not None:
        _check_destination(html)
    config = invocation.config()
    models = [
        replace(config.model, kind=kind, smoothing=smoothing or config.model.smoothing)
        for kind in dict.fromkeys(kinds or [config.model.kind])
    ]
    mailboxes = mailboxes_named(paths, config)
    paths = paths or tuple(mailbox.name for mailbox in mailboxes)
    spool = click.get_current_context().with_resource(spool_for(mailboxes))
    stream = _starting_first(_stream(mailboxes, config.folders, site, spool), start or 0)
    users = {mail.user for mail in stream}
    if not as_user and users - {None}:
        raise InputError("an index that names users needs --as-user")
    if as_user and week is None:
        week = MESSAGES_A_WEEK * len(users)
    protocol = Protocol(mistakes_only, delay, freeze, skip, week)
    if stream and stream[-1].start:
        raise InputError("all the mail is in starting mailboxes, which leaves nothing to measure")
    check_length(sum(not mail.start for mail in stream), protocol)
    configs = [replace(config, model=model) for model in models]
    inputs = Inputs(paths[:1], lambda _: [(mail.source, mail) for mail in stream])
    with closing(inputs.successes(read_all(config, inputs))) as readings:
        if as_user:
            answers = play(readings, configs, protocol)
        else:
            answers = replay((((m.source, m.label), reading) for m, reading in readings), configs, protocol)
    found = report(paths, protocol, models, answers, misfiled)
    if html is not None:
        Path(html).write_text(page(found), encoding="utf-8", errors="backslashreplace")
    if as_json:
        click.echo(json.dumps(msgspec.to_builtins(found)))
    else:
        click.echo("\n".join(map(printable, text.lines(found))))
    inputs.finish()


def _check_destination(html: str) -> None:
    """Before the run, which may be long. `--html inbox.mbox junk.mbox` must not cost a mailbox."""
    if not html or not os.path.isdir(os.path.dirname(html) or "."):
        raise InputError(f"cannot write {html!r}: no such folder")
    if os.path.isfile(html) and os.path.getsize(html) and not html.lower().endswith((".html", ".htm")):
        raise InputError(f"will not replace {html}: give --html a new name, or one that ends in .html")


def _stream(mailboxes: Sequence[Mailbox], folders: Folders, site: bool, spool: Path) -> list[Mail]:
    paths = [Path(mailbox.name) for mailbox in mailboxes if not mailbox.watch]
    if index := next(filter(is_index, paths), None):
        if len(mailboxes) > 1:
            raise InputError(f"{index} is not a mailbox, and an index file must be given alone")
        if site:
            raise InputError(f"{index} is not a mailbox: an index names its own users, without --site")
        return read_site(index)
    plans = []
    for mailbox in mailboxes:
        user = mailbox.watch.user if mailbox.watch else None
        survey = combined(mailbox.folders(folders, user and user.lower(), spool))
        if problem := next((folder.problem for folder in survey.folders if folder.problem), None):
            raise problem
        plans.append([Mail(*found, (user or mailbox.name) if site else None) for found in survey.lessons])
    return plans[0] if len(plans) == 1 else sorted(interleaved(plans), key=_arrival)


def _arrival(mail: Mail) -> int:
    return arrived_at(mail.source.read())


def _starting_first(stream: Sequence[Mail], start: int) -> list[Mail]:
    """Each user's first `start` messages join their starting mailbox, and those mailboxes lead."""
    met: Counter[str | None] = Counter()
    marked = []
    for mail in stream:
        met[mail.user] += 1
        marked.append(mail._replace(start=mail.start or met[mail.user] <= start))
    return sorted(marked, key=lambda mail: not mail.start)
