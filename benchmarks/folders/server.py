"""A small mail server's files, in a scratch folder: config, database and Maildirs. Trouble raises OSError."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from benchmarks.daemon import Daemon, serving
from nbfilter.engine.filter import Filter
from nbfilter.mailboxes.roles import INBOX
from nbfilter.message.tagging import stamped

JUNK = "Junk"

_CONFIG = """\
database = "model.db"
workers = 2

[[listen]]
protocol = "smtp"
address = "127.0.0.1:0"
next_hop = "maildir:mail/{user}"

[[watch]]
maildir = "mail/{user}"
"""


class Server:
    def __init__(self, root: Path) -> None:
        self.config = root / "config.toml"
        self.config.write_text(_CONFIG)
        self.mail = root / "mail"
        self._database = root / "model.db"
        self._numbers = count()

    def model(self) -> Filter:
        return Filter(self._database)

    @contextmanager
    def settled(self) -> Iterator[Daemon]:
        """The daemon, once it has had its first look at every Maildir."""
        users = len(os.listdir(self.mail))
        with serving(self.config) as daemon:
            daemon.wait_until(lambda: daemon.output().count("finished the first look") >= users, pause=0.2)
            yield daemon

    def folder(self, user: str, name: str) -> Path:
        """It is made if need be."""
        path = self.mail / user / ("" if name == INBOX else f".{name}")
        for part in ("tmp", "new", "cur"):
            (path / part).mkdir(parents=True, exist_ok=True)
        return path

    def add_user(self, user: str) -> Path:
        """Returns the INBOX."""
        self.folder(user, JUNK)
        return self.folder(user, INBOX)

    def put(self, folder: Path, raw: bytes) -> Path:
        """As unread mail."""
        name = f"{next(self._numbers):010}.benchmark"
        (folder / "tmp" / name).write_bytes(raw)
        return (folder / "tmp" / name).rename(folder / "cur" / f"{name}:2,")

    def delivered(self, user: str) -> set[Path]:
        """What the daemon has delivered, less what has been moved."""
        return {file for pattern in ("new/*", ".*/new/*") for file in (self.mail / user).glob(pattern)}


def move(file: Path, folder: Path) -> None:
    """As Dovecot does it: a link, and then an unlink."""
    os.link(file, folder / "cur" / file.name)
    file.unlink()


def label(file: Path) -> str | None:
    return stamped(file.read_bytes())[0]
