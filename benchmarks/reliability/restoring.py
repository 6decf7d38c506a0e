"""Junk spam after a backup, put the backup back in each way, and count the lessons that change.

It needs Dovecot, rsync and mbsync. A tool that fails raises CalledProcessError.
"""

import shutil
import subprocess
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from io import StringIO
from itertools import product
from pathlib import Path
from typing import NamedTuple

from nbfilter.config.folders import Folders
from nbfilter.engine.filter import Filter
from nbfilter.feedback.comparison import Comparison
from nbfilter.feedback.imap.session import Session
from nbfilter.feedback.imap.view import ImapView
from nbfilter.feedback.listings import View
from nbfilter.feedback.maildir_view import MaildirView
from nbfilter.mailboxes.roles import Roles
from tests.support.dovecot import Dovecot
from tests.support.maildirs import mail, tagged
from tests.support.mbsync import mbsync_settings


class Outcome(NamedTuple):
    """Of the spam that was junked since the backup, and of the good mail that was rescued afterwards."""

    kept: int
    reported: int
    rescued: int


class Account:
    """One user's mail on a real Dovecot, which is watched on disk, over IMAP or in mbsync's copy."""

    def __init__(self, server: Dovecot, user: str, source: str, scratch: Path) -> None:
        self.server, self.user, self.source, self.synced = server, user, source, scratch / "synced"
        self.maildir, self.backup = server.maildir(user), server.home(user) / "backup"
        self._settings = scratch / "mbsyncrc"
        self._settings.write_text(mbsync_settings(server.imap_port, user, self.synced, "*", "Near"))

    def run(self, *command: str | Path) -> None:
        subprocess.run(command, check=True, capture_output=True)

    def doveadm(self, command: str, *arguments: str) -> None:
        self.server.doveadm(command, "-u", self.user, *arguments)

    def view(self) -> View:
        if self.source == "IMAP":
            return ImapView(Session(self.server.client(self.user)), Roles(Folders()))
        if self.source == "mbsync":
            self.synced.mkdir(exist_ok=True)
            self.run("mbsync", "-c", self._settings, "-a")
        return MaildirView(str(self.synced if self.source == "mbsync" else self.maildir), Roles(Folders()))

    def move(self, numbers: range, source: str, target: str) -> None:
        with self.server.client(self.user) as client:
            client.select_folder(source)
            client.move(
                [uid for n in numbers for uid in client.search(["HEADER", "Message-ID", f"<{n}@"])], target
            )

    def own(self) -> None:
        self.run("chown", "-R", f"{self.server.uid}:{self.server.gid}", self.maildir)


def _replace(account: Account) -> None:
    shutil.rmtree(account.maildir)
    account.run("cp", "-a", account.backup, account.maildir)


def _fresh_sync(account: Account) -> None:
    _replace(account)
    shutil.rmtree(account.synced, ignore_errors=True)


def _migrate(account: Account) -> None:
    """New UIDs, a new UIDVALIDITY and new files."""
    _fresh_sync(account)
    for index in [*account.maildir.rglob("dovecot*")]:
        index.unlink()
    for n, file in enumerate(sorted(account.maildir.glob("**/cur/*"))):
        file.rename(file.with_name(f"{n:06}.migrated:2,"))


def _backup_reversed(account: Account) -> None:
    """Dovecot will not put expunged mail back into an INBOX that exists."""
    shutil.rmtree(account.maildir)
    account.doveadm("backup", "-R", f"maildir:{account.backup}")


def _rsync(*options: str) -> Callable[[Account], None]:
    return lambda account: account.run("rsync", *options, "--delete", f"{account.backup}/", account.maildir)


WAYS: dict[str, Callable[[Account], None]] = {
    "Replaced": _replace,
    "Copied over": lambda account: account.run("cp", "-a", f"{account.backup}/.", account.maildir),
    "rsync -a": _rsync("-a"),
    "rsync -r": _rsync("-r"),
    "doveadm backup -R": _backup_reversed,
    "doveadm import": lambda account: account.doveadm("import", f"maildir:{account.backup}", "", "all"),
    "doveadm import, to a folder": lambda account: account.doveadm(
        "import", f"maildir:{account.backup}", "Old", "all"
    ),
    "doveadm sync -1 -R": lambda account: account.doveadm("sync", "-1", "-R", f"maildir:{account.backup}"),
    "Migrated": _migrate,
    "Replaced, and synced afresh": _fresh_sync,
}
SOURCES = ("Maildir", "IMAP", "mbsync")


def run(account: Account, way: str, count: int) -> Outcome:
    """There are `count` each of spam in INBOX, good mail in INBOX, and good mail that was filed in Junk."""
    spam, misfiled, user = range(count), range(2 * count, 3 * count), account.user
    with account.server.client(user) as client:
        client.create_folder("Junk")
        for n in range(3 * count):
            folder, tag = ("Junk", "spam") if n in misfiled else ("INBOX", "ham")
            client.append(folder, tagged(mail(n), tag).replace(b"\n", b"\r\n"))
        client.select_folder("INBOX")
    with Filter(":memory:") as model:

        def look() -> None:
            list(Comparison(account.view(), model.mailbox_state("", user), model, user, time.time()).steps())

        look()
        account.run("cp", "-a", account.maildir, account.backup)
        account.move(spam, "INBOX", "Junk")
        look()
        account.server.doveadm("kick", user, check=False)
        WAYS[way](account)
        account.own()
        look()
        reported = model.status(user).restored.get(user, 0)
        account.move(misfiled, "Junk", "INBOX")
        look()
        with account.server.client(user) as client:  # Emptying Junk must not complete a move to INBOX.
            client.select_folder("Junk")
            client.delete_messages(client.search())
            client.expunge()
        look()
        labels = [model.label_of(mail(n), user) for n in range(3 * count)]
    return Outcome(labels[:count].count("spam"), reported, labels[2 * count :].count("ham"))


def run_all(root: Path, count: int) -> dict[tuple[str, str], Outcome]:
    users = {f"user{n}@example.org": case for n, case in enumerate(product(WAYS, SOURCES))}
    outcomes = {}
    # The server prints its log when it stops.
    with redirect_stdout(StringIO()), Dovecot(users=dict.fromkeys(users, "")) as server:
        for user, (way, source) in users.items():
            (root / user).mkdir()
            outcomes[way, source] = run(Account(server, user, source, root / user), way, count)
    return outcomes
