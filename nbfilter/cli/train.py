"""`nbfilter train`"""

from pathlib import Path

import click

from nbfilter.cli.completion import any_path
from nbfilter.cli.inputs import Inputs
from nbfilter.cli.options import Invocation, user_option
from nbfilter.cli.teaching import teach
from nbfilter.feedback.training import plan


@click.command("train")
@click.argument("mailboxes", nargs=-1, required=True, metavar="MAILBOX...", shell_complete=any_path)
@user_option
@click.pass_obj
def command(invocation: Invocation, mailboxes: tuple[str, ...], user: str | None) -> None:
    """Learn an existing mailbox, each folder by its role.

    Junk is spam, INBOX and Archive are ham, Trash, Drafts and Sent are left out, and every other folder is
    a class of its own. Unread mail in INBOX, and mail that lies where nbfilter sent it, teach nothing.
    """
    config = invocation.config()
    teach(config, Inputs(mailboxes, lambda mailbox: plan(Path(mailbox), config.folders)), user)
