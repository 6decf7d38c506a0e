"""The mailboxes that `train` and `evaluate` were given: paths, IMAP accounts, or what the config watches.

One that cannot be found or read is an InputError.
"""

import os
import signal
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import unquote

from nbfilter.cli.mailbox_path import mailbox_at
from nbfilter.config.folders import PLACEHOLDER, Folders, Watch
from nbfilter.config.imap import ImapServer
from nbfilter.config.settings import Config
from nbfilter.errors import InputError
from nbfilter.feedback.training import FolderSurvey, folders_on_disk
from nbfilter.mailboxes.layouts import maildirs

if TYPE_CHECKING:
    from nbfilter.engine.train_state import TrainState
    from nbfilter.feedback.imap.ration import Ration


class Mailbox(NamedTuple):
    """`name` is its path, unless it is an IMAP account. `watch` is set if it was found in the config."""

    name: str
    watch: Watch | None = None

    @property
    def is_account(self) -> bool:
        return bool(self.watch and self.watch.imap)

    def ration(self, state: "TrainState") -> "Ration | None":
        if self.watch and self.watch.imap:
            from nbfilter.feedback.imap.ration import Ration

            return Ration(self.watch, state)
        return None

    def folders(
        self, roles: Folders, user: str | None, spool: Path, ration: "Ration | None" = None
    ) -> list[FolderSurvey]:
        if self.watch and self.watch.imap:
            from nbfilter.feedback.imap.training import folders_of_account

            return folders_of_account(self.watch, roles, user, spool, ration)
        return folders_on_disk(mailbox_at(Path(self.name), roles), roles, user)


def mailboxes_named(names: tuple[str, ...], config: Config) -> list[Mailbox]:
    """With no names, all that the config watches."""
    if "" in names:
        raise InputError("a path is empty")  # As from an unset variable; it would mean this folder.
    if names:
        return list(dict.fromkeys(_named(name, config) for name in names))
    if not (watched := [mailbox for watch in config.watch for mailbox in _watched(watch)]):
        raise InputError("name a mailbox, or add a [[watch]] that finds one to the config")
    return watched


def _watched(watch: Watch) -> list[Mailbox]:
    if watch.imap:
        return [Mailbox(f"{watch.account_name} at {watch.imap}", watch)]
    if not PLACEHOLDER.search(watch.maildir):
        return [Mailbox(watch.maildir, watch)]
    # A user's own path may hold a brace, which no setting may.
    return [Mailbox(path, Watch(".", user)) for path, user in sorted(maildirs(watch.maildir, None))]


def _named(name: str, config: Config) -> Mailbox:
    scheme, separator, rest = name.partition("://")
    if not separator or scheme.lower() not in ("imap", "imaps"):
        return Mailbox(str(Path(name)))
    # No error quotes the URL, which may hold a password.
    login, _, host = rest.rpartition("@")
    if ":" in login:
        raise InputError("an IMAP URL must hold no password: the account's [[watch]] says where that is")
    try:
        server = ImapServer.parse(f"{scheme}://{host}")
    except ValueError:
        raise InputError(
            "an account is named as imaps://host or imaps://login@host, with no folder"
        ) from None
    found = [
        watch
        for watch in config.watch
        if watch.imap
        and ImapServer.parse(watch.imap) == server
        and unquote(login).lower() in ("", watch.account_name.lower())
    ]
    found = found or _reported_as(name, config)
    if not found:
        raise InputError(f"the config has no [[watch]] for this account at {host}; see `nbfilter init imap`")
    if len(found) > 1:
        raise InputError(f"the config has several accounts at {host}; name one as {scheme}://login@{host}")
    return _watched(found[0])[0]


def _reported_as(name: str, config: Config) -> list[Watch]:
    """`sort` names an account without its port or encryption. The watch still says how it is reached."""
    from nbfilter.feedback.imap.watcher import location_of

    return [watch for watch in config.watch if watch.imap and location_of(watch).lower() == name.lower()]


@contextmanager
def spool_for(mailboxes: list[Mailbox]) -> Iterator[Path]:
    """A private folder for downloaded mail, which goes even if the command is told to stop."""
    if not any(mailbox.is_account for mailbox in mailboxes):
        yield Path(os.devnull)
        return
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, lambda number, _: sys.exit(128 + number))
    # /tmp is often held in memory, and /var/tmp is for what is large.
    parent = None if os.environ.get("TMPDIR") or not os.access("/var/tmp", os.W_OK) else "/var/tmp"
    with tempfile.TemporaryDirectory(prefix="nbfilter-", dir=parent) as folder:
        yield Path(folder)
