"""Interrupt learning with SIGKILL, a full disk or a lock while mail flows. Refused mail raises OSError."""

import random
import resource
import sqlite3
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

from benchmarks.daemon import Daemon
from benchmarks.folders.server import JUNK, Server, label, move
from benchmarks.load import flowing
from benchmarks.processes import family
from benchmarks.reliability.killing import kill
from tests.support.daemon import eventually
from tests.support.letters import letter, text
from tests.support.maildirs import tagged

_MOVER, _READER = "ann@example.org", "bob@example.org"
_FILE_BYTES = 512 * 1024

Shortage = Callable[[Daemon], AbstractContextManager[None]]


class Outcome(NamedTuple):
    """`interruptions` counts only those that left lessons unlearned."""

    interruptions: int
    lessons: int
    learned: int
    faults: list[str]
    sent: int
    scored: int

    @property
    def passed(self) -> bool:
        return not self.faults and self.learned == self.lessons and self.scored == self.sent > 0


class _Classroom:
    """Two ways to teach, which are moves that the watcher sees and the `learn` command."""

    def __init__(self, root: Path, batch: int) -> None:
        self.server = Server(root)
        self.server.add_user(_READER)
        self._inbox = self.server.add_user(_MOVER)
        self._pile = self.server.folder("pile", "INBOX").rename(root / "pile")
        self._batch = batch
        self._numbers = count()
        self.lessons = self.interruptions = 0
        self.faults: list[str] = []

    def move_batch(self) -> None:
        """The model's count stays below `lessons` until it is learned."""
        for file in self._write(self._inbox, "spam"):
            move(file, self.server.folder(_MOVER, JUNK))

    def rescue_batch(self) -> None:
        """Mail is delivered to Junk, and taken out at once."""
        for file in self._write(self.server.folder(_MOVER, JUNK), "ham", tag="spam"):
            move(file, self._inbox)

    def add_to_pile(self) -> None:
        self._write(self._pile, "ham")

    def learn_pile(self) -> subprocess.Popen[bytes]:
        command = [sys.executable, "-m", "nbfilter", "--config", str(self.server.config), "learn", "ham"]
        quiet = subprocess.DEVNULL
        return subprocess.Popen([*command, "--user", _MOVER, self._pile], stdout=quiet, stderr=quiet)

    def learned(self) -> int:
        with self.server.model() as model:
            return sum(model.status(_MOVER).classes.values())

    def inspect(self) -> None:
        self.interruptions += self.learned() < self.lessons
        with self.server.model() as model:
            self.faults += model.verify()

    def catch_up(self) -> None:
        self.learn_pile().wait()
        eventually(lambda: self.learned() >= self.lessons)

    @contextmanager
    def in_session(self) -> Iterator[Daemon]:
        with (
            self.server.settled() as daemon,
            flowing(daemon.port(), _READER, [letter("travel")], 0.05) as self._sent,
        ):
            yield daemon

    def outcome(self) -> Outcome:
        self.inspect()
        scored = sum(label(file) not in (None, "unscored") for file in self.server.delivered(_READER))
        return Outcome(self.interruptions, self.lessons, self.learned(), self.faults, len(self._sent), scored)

    def _write(self, folder: Path, topic: str, tag: str = "ham") -> list[Path]:
        self.lessons += self._batch
        numbers = [next(self._numbers) for _ in range(self._batch)]
        # With our verdict, or what turns up in Junk unseen could be another filter's work.
        return [self.server.put(folder, tagged(letter(topic, n, text(topic, n, 200)), tag)) for n in numbers]


def kills(root: Path, rounds: int, batch: int) -> Outcome:
    """Each round kills the watcher and then `learn`, at a random moment after its first commit."""
    room, chance = _Classroom(root, batch), random.Random(0)

    def interrupt(pid: int, before: int) -> None:
        eventually(lambda: room.learned() > before)
        time.sleep(chance.uniform(0, 0.05))
        kill([pid])
        room.inspect()
        room.catch_up()

    with room.in_session() as daemon:
        for _ in range(rounds):
            room.move_batch()
            # The watcher is the youngest child, and so is each of its replacements.
            interrupt(family(daemon.pid)[-1], room.lessons - batch)
            room.add_to_pile()
            with room.learn_pile() as learner:
                interrupt(learner.pid, room.lessons - batch)
    return room.outcome()


def no_room(root: Path, batch: int, shortage: Shortage) -> Outcome:
    """The watcher fails to learn, is killed, fails again when replaced, and then there is room again."""
    room = _Classroom(root, batch)
    with room.in_session() as daemon:
        with shortage(daemon):
            room.move_batch()
            eventually(lambda: "cannot learn from" in daemon.output())
            room.inspect()
            kill(family(daemon.pid)[-1:])
            eventually(lambda: "cannot learn from" in daemon.output().partition("ended with status")[2])
        room.catch_up()
    return room.outcome()


def locked(root: Path, batch: int, seconds: float) -> Outcome:
    """Another program holds the write lock, and mail is rescued at its start, its middle and its end."""
    room = _Classroom(root, batch)
    with room.in_session():
        with closing(sqlite3.connect(root / "model.db", timeout=30)) as other:
            other.execute("BEGIN IMMEDIATE")
            for pause in (seconds / 2, seconds / 2, 0):
                room.rescue_batch()
                time.sleep(pause)
            room.interruptions += 1
        room.catch_up()
    return room.outcome()


@contextmanager
def file_size_limit(daemon: Daemon) -> Iterator[None]:
    """Writes past a small size fail, as they do over a quota. This needs no privilege."""
    usual = resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE)

    def impose(limits: tuple[int, int]) -> None:
        for pid in family(daemon.pid):
            resource.prlimit(pid, resource.RLIMIT_FSIZE, limits)

    impose((_FILE_BYTES, usual[1]))
    yield
    impose(usual)


@contextmanager
def small_disk(root: Path) -> Iterator[Shortage]:
    """Put the database on a tmpfs of its own, which the shortage fills to the last byte. This needs root."""
    disk = root / "disk"
    disk.mkdir()

    @contextmanager
    def filled(_: Daemon) -> Iterator[None]:
        with suppress(OSError), (disk / "ballast").open("wb", buffering=0) as ballast:
            while ballast.write(bytes(4096)):
                pass
        yield
        (disk / "ballast").unlink()

    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=128m", "tmpfs", disk], check=True)
    try:
        (root / "model.db").symlink_to(disk / "model.db")
        yield filled
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)
