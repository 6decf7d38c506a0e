"""`nbfilter train`"""

import gc
import os
import sys
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import click

from nbfilter.cli.completion import any_path
from nbfilter.cli.inputs import Inputs
from nbfilter.cli.mailboxes import Mailbox, mailboxes_named, spool_for
from nbfilter.cli.options import Invocation, user_option
from nbfilter.cli.printing import complain, printable
from nbfilter.cli.teaching import LEARNING, batches, totals
from nbfilter.config.location import is_url
from nbfilter.config.settings import Config
from nbfilter.engine.bulk import OBJECTS_A_COLLECTION
from nbfilter.engine.filter import Filter
from nbfilter.engine.input_checks import checked_user
from nbfilter.engine.reader import Reader
from nbfilter.engine.train_state import train_state
from nbfilter.errors import InputError
from nbfilter.feedback.retraining import Step, is_untrained, remember, steps_for
from nbfilter.feedback.training import Fate, FolderSurvey, Survey, combined
from nbfilter.lessons import Folder, Lesson, Outcome

_OUTCOMES = {
    Outcome.LEARNED: (Fate.LEARNED, Fate.HINT),
    Outcome.RELABELLED: (Fate.RELABELLED,),
    Outcome.UNCHANGED: (Fate.KNOWN, Fate.CORRECTED, Fate.FORGOTTEN, Fate.RESTORED, Fate.EARLIER),
}


@click.command("train")
@click.argument("names", nargs=-1, metavar="[MAILBOX]...", shell_complete=any_path)
@click.option("--dry-run", is_flag=True, help="Show what would be learned, and write nothing.")
@user_option
@click.pass_obj
def command(invocation: Invocation, names: tuple[str, ...], dry_run: bool, user: str | None) -> None:
    """Learn an existing mailbox, each folder by its role.

    MAILBOX is a path, or the imaps:// address of a [[watch]]. With none, every [[watch]] is learned.

    Junk is spam, INBOX and Archive are ham, Trash and Drafts are left out, and every other folder is a class
    of its own. Sent mail only shows whom the user writes to. Unread mail in INBOX teaches nothing. Running it
    again learns only new mail and mail that has been moved.
    """
    config = invocation.config()
    if user is not None:
        checked_user(user)  # Before a mailbox is read or a database made.
    mailboxes, reader = mailboxes_named(names, config), Reader(config)
    by_user: dict[str | None, list[Mailbox]] = {}
    for mailbox in mailboxes:
        owner = mailbox.watch.user if mailbox.watch and not (names and user) else invocation.user(user)
        by_user.setdefault(owner and reader.user(owner), []).append(mailbox)
    if user and not names and not (by_user := {u: m for u, m in by_user.items() if u == reader.user(user)}):
        raise InputError(f"the config watches no mailbox of {user}; name one")
    # A survey is several objects for each message, and none of them is garbage.
    gc.set_threshold(OBJECTS_A_COLLECTION)
    fates: Counter[str] = Counter()
    failed = False
    for owner, theirs in by_user.items():
        with spool_for(theirs) as spool:
            found, is_whole = _train(config, theirs, owner, spool, dry_run)
        failed |= not is_whole
        for mailbox, folders in found.items():
            if len(mailboxes) > 1:
                click.echo(printable(mailbox.name))
            for folder in folders:
                click.echo(printable("  " * (len(mailboxes) > 1) + _line(folder)))
                fates += folder.fates
    counts = Counter({outcome: sum(fates[fate] for fate in kinds) for outcome, kinds in _OUTCOMES.items()})
    if not dry_run and (counts.total() or fates[Fate.SENT]):
        click.echo(totals(counts, LEARNING) if counts.total() else f"{fates[Fate.SENT]} sent")
    if fates[Fate.PUT_OFF]:
        click.echo(
            f"{fates[Fate.PUT_OFF]} messages are over first_look_bytes_per_day: run this again tomorrow"
        )
    if failed:
        sys.exit(1)
    # Sent mail alone is no lesson, but is of use. Mail that a filter has filed is all as it should be.
    if not (
        counts.total() or fates[Fate.SENT] or fates[Fate.FILED] or fates[Fate.JUNKED] or fates[Fate.PUT_OFF]
    ):
        raise InputError("found no messages to use")


def _train(
    config: Config, mailboxes: Sequence[Mailbox], user: str | None, spool: Path, dry_run: bool
) -> tuple[dict[Mailbox, list[FolderSurvey]], bool]:
    """One user's mailboxes together. It gives their folders, and whether all of the mail could be read."""
    found, problems = {}, []
    rations = {}
    if any(mailbox.is_account for mailbox in mailboxes):
        with train_state(config.database, user) as state:
            rations = {mailbox: ration for mailbox in mailboxes if (ration := mailbox.ration(state))}
    for mailbox in mailboxes:
        ration = rations.get(mailbox)
        try:
            found[mailbox] = mailbox.folders(config.folders, user, spool, ration)
        except InputError as error:
            problems.append(error)
        finally:
            if ration and ration.downloaded_bytes and not dry_run:
                with train_state(config.database, user, writing=True) as state:
                    ration.count(state)
    survey = combined([folder for folders in found.values() for folder in folders])
    problems += [folder.problem for folder in survey.folders if folder.problem]
    for problem in problems:
        complain(problem)
    with train_state(config.database, user) as state:
        steps = steps_for(survey, state)
        first = {folder for folders in found.values() if is_untrained(folders, state) for folder in folders}
    done = steps if dry_run else _teach(config, survey, steps, user, first)
    for mailbox, ration in rations.items():
        if mailbox in found and ration.has_taken_any and len(done) == len(steps) and not dry_run:
            with train_state(config.database, user, writing=True) as state:
                ration.remember(state)
    for step in steps:
        step.copy.folder.fates[Fate.UNREADABLE] += 1
    for step in done:
        step.copy.folder.fates.update({Fate.UNREADABLE: -1, step.fate: 1})
    return found, not problems and len(done) == len(steps)


def _teach(
    config: Config, survey: Survey, steps: list[Step], user: str | None, first: set[FolderSurvey]
) -> list[Step]:
    """The steps that were taken, which are all but those whose messages could not be read again.

    `first` holds the folders of the mailboxes that are trained on for the first time.
    """
    to_read = [(step.copy.source, step) for step in steps if step.teaching or step.is_outdated]
    done = [step for step in steps if not (step.teaching or step.is_outdated)]
    for mail_filter, batch in batches(config, Inputs([os.curdir], lambda _: to_read)):
        if outdated := [reading for step, reading in batch if not step.teaching]:
            mail_filter.reread(outdated, user)
        mail_filter.teach(
            Lesson(
                reading,
                step.teaching.label,
                user,
                step.teaching.hint,
                step.copy.folder in first and step.fate != Fate.RELABELLED,
            )
            for step, reading in batch
            if step.teaching
        )
        done += [step for step, _ in batch]
    if sent := survey.sent:
        with Filter(config.database, config) as mail_filter:
            mail_filter.hear_sent(sent, user)
    # A mailbox with nothing to teach makes no database.
    if is_url(config.database) or os.path.exists(config.database):
        with train_state(config.database, user, writing=True) as state:
            remember(survey, done, state, time.time())
    return done


def _line(folder: FolderSurvey) -> str:
    if folder.is_ignored:
        return f"{folder.name}: ignored"
    role = "its own class" if isinstance(folder.role, Folder) else folder.role or "sent mail"
    if set(+folder.fates) == {Fate.NOT_MAIL}:
        role = "no messages"
    reasons = dict.fromkeys([*Fate, *folder.fates])
    counts = ", ".join(f"{folder.fates[reason]} {reason}" for reason in reasons if folder.fates[reason])
    return f"{folder.name}: {role}; {counts or ('unreadable' if folder.problem else 'empty')}"
