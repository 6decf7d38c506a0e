"""`nbfilter sort`. A mailbox that fails is reported, the rest go on, and the exit status is 1."""

import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import click

from nbfilter.cli.completion import any_path
from nbfilter.cli.mailbox_path import mailbox_at
from nbfilter.cli.mailboxes import mailboxes_named
from nbfilter.cli.options import Invocation, user_option
from nbfilter.cli.printing import complain, printable
from nbfilter.cli.undo import TIME_FORMS, moment
from nbfilter.config.folders import Watch
from nbfilter.config.settings import Config
from nbfilter.engine.filter import Filter
from nbfilter.errors import InputError, NBFilterError
from nbfilter.feedback.imap.account import open_account
from nbfilter.feedback.imap.login import AccountError
from nbfilter.feedback.imap.mover import ImapMover
from nbfilter.feedback.imap.watcher import location_of
from nbfilter.feedback.maildir_view import MaildirView
from nbfilter.feedback.sorting.decisions import Stay
from nbfilter.feedback.sorting.maildir_mover import MaildirMover
from nbfilter.feedback.sorting.passes import BUSY_SECONDS
from nbfilter.feedback.sorting.sorter import Result, Sorter
from nbfilter.mailboxes import maildir
from nbfilter.mailboxes.layouts import maildirs
from nbfilter.mailboxes.roles import INBOX, Roles
from nbfilter.message.fields import field_text, split_fields

# Far longer than a usual pass, and short enough that cron's runs do not pile up behind a first look.
WAIT_SECONDS = 50
_LONGEST_FIELD = 80


class Mailbox(NamedTuple):
    """An IMAP `account`, or else the Maildir at `location`."""

    location: str
    user: str | None
    move: bool
    account: Watch | None = None


@click.command("sort")
@click.argument("mailbox", required=False, metavar="[MAILBOX]", shell_complete=any_path)
@user_option
@click.option("--dry-run", is_flag=True, help="Show what would move and why, and move nothing.")
@click.option("--undo", metavar="SINCE", help=f"Put back what was moved since {TIME_FORMS}.")
@click.pass_obj
def command(
    invocation: Invocation, mailbox: str | None, user: str | None, dry_run: bool, undo: str | None
) -> None:
    """Learn what has changed in a mailbox, then file its new INBOX mail.

    MAILBOX is a Maildir, or the `imap` address of a [[watch]]. Without it, every [[watch]] that has
    `move = true` is sorted. The first run touches only unread mail, and flagged or answered mail stays.
    """
    since = None if undo is None else moment(undo, time.time(), "--undo")
    config = invocation.config()
    if config.trial and not dry_run and since is None:
        raise InputError("the config has trial = true, so no mail is filed; --dry-run shows what would be")
    with Filter(config.database, config) as mail_filter:
        user = None if user is None else mail_filter.user(user)
        watched = list(_watched(config, mail_filter))
        if mailbox is None:
            chosen = _configured(watched, user, needs_move=not dry_run and since is None)
        else:
            default = invocation.user(user)
            chosen = _named(mailbox, watched, user, default and mail_filter.user(default), config)
        succeeded = [sort_mailbox(each, mail_filter, dry_run, since) for each in chosen]
    sys.exit(0 if all(succeeded) else 1)


def _watched(config: Config, mail_filter: Filter) -> Iterator[Mailbox]:
    for watch in config.watch:
        found = [(location_of(watch), watch.user)] if watch.imap else maildirs(watch.maildir, watch.user)
        for location, address in found:
            user = None if address is None else mail_filter.user(address)
            yield Mailbox(location, user, watch.move, watch if watch.imap else None)


def _configured(watched: list[Mailbox], user: str | None, needs_move: bool) -> list[Mailbox]:
    """A dry run or an undoing needs no `move = true`, but keeps to the mailboxes that have it, if any do."""
    theirs = [each for each in watched if user in (None, each.user)]
    chosen = [each for each in theirs if each.move] or ([] if needs_move else theirs)
    if not chosen:
        whose = "" if user is None else f" of {user}"
        raise InputError(f"no mailbox{whose} to sort: name one, or set `move = true` in its [[watch]]")
    return chosen


def _named(
    name: str, watched: list[Mailbox], user: str | None, default: str | None, config: Config
) -> list[Mailbox]:
    """A watched mailbox keeps its user, or the daemon would take our moves for that user's."""
    [named] = mailboxes_named((name,), config)
    if named.is_account:
        found = [each for each in watched if each.account == named.watch]
    else:
        roots = [root for root, _ in maildirs(str(mailbox_at(Path(name), config.folders)))]
        if not roots or any(INBOX not in maildir.folders(root, Roles(config.folders)) for root in roots):
            raise InputError(f"{name} is not a Maildir with an INBOX, so its mail cannot be moved")
        known = {each.location: each for each in reversed(watched)}
        found = [known.get(root) or Mailbox(root, default, True) for root in roots]
    if not (chosen := [each for each in found if user in (None, each.user)]):
        raise InputError(f"{name} is watched for {found[0].user or 'no user'}: leave out --user")
    return chosen


def sort_mailbox(mailbox: Mailbox, mail_filter: Filter, dry_run: bool, since: float | None = None) -> bool:
    """Print a line for each message that moves, and one of counts. False if anything failed."""
    counts: Counter[str] = Counter()
    said: set[str] = set()
    try:
        with ExitStack() as stack:
            sorter = _sorter(mailbox, mail_filter, dry_run, stack)
            for results in sorter.sort(resumed=True) if since is None else sorter.undo(since):
                for result in results:
                    counts[_outcome(result, dry_run)] += 1
                    _show(result, dry_run, said)
    except (NBFilterError, OSError) as error:
        if isinstance(error, BrokenPipeError):
            raise
        mend = f"; {error.mend}" if isinstance(error, AccountError) else ""
        complain(f"{mailbox.location}: {error}{mend}")
        return False
    summary = ", ".join(f"{count} {outcome}" for outcome, count in sorted(counts.items()))
    click.echo(printable(f"{mailbox.location}: {summary or 'nothing to move'}"))
    return "failed" not in counts


def _sorter(mailbox: Mailbox, mail_filter: Filter, dry_run: bool, stack: ExitStack) -> Sorter:
    seen, roles = mail_filter.mailbox_state(mailbox.location, mailbox.user), Roles(mail_filter.config.folders)
    deadline = time.monotonic() + WAIT_SECONDS
    while not stack.enter_context(seen.lock()):
        stack.close()
        if time.monotonic() > deadline:
            raise InputError("another nbfilter is still at work there; try again later")
        time.sleep(BUSY_SECONDS)
    if mailbox.account:
        mover = ImapMover(stack.enter_context(open_account(mailbox.account)), roles)
        return Sorter(mover.view(), mover, seen, mail_filter, mailbox.user, dry_run)
    view = MaildirView(mailbox.location, roles)
    return Sorter(view, MaildirMover(mailbox.location, roles, view), seen, mail_filter, mailbox.user, dry_run)


def _outcome(result: Result, dry_run: bool) -> str:
    if result.folder:
        return f"{'would move' if dry_run else 'moved'} to {result.folder}"
    if result.stays == Stay.VERDICT and result.verdict:
        return f"left ({result.verdict.label})"
    return f"left ({result.stays})" if result.stays else "failed"


def _show(result: Result, dry_run: bool, said: set[str]) -> None:
    if result.trouble and result.trouble not in said:
        said.add(result.trouble)
        complain(result.trouble)
    if result.folder and result.made_folder and result.folder not in said:
        said.add(result.folder)
        click.echo(printable(f"{'would make' if dry_run else 'made'} the folder {result.folder}"))
    if result.folder or (dry_run and result.verdict):
        verdict, fields = result.verdict, dict(reversed(split_fields(result.header)[0]))
        why = f"{verdict.label} {verdict.posteriors.get(verdict.label, 0):.3f}" if verdict else "put back"
        if verdict and verdict.label not in verdict.posteriors:
            why = verdict.label
        texts = (" ".join(field_text(fields.get(name, b"")).split()) for name in (b"from", b"subject"))
        columns = [_outcome(result, dry_run), why, *(text[:_LONGEST_FIELD] for text in texts)]
        click.echo("\t".join(map(printable, columns)))
