"""One very large user among small ones. A database or daemon that fails is an NBFilterError."""

import random
import socket
import time
from collections import defaultdict
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import accumulate, cycle
from pathlib import Path
from statistics import quantiles
from typing import NamedTuple, TypeVar

from benchmarks.daemon import serving
from benchmarks.processes import memory_bytes
from nbfilter.engine.filter import Filter
from nbfilter.lessons import Folder, Lesson

LARGE = "large@example.org"
SMALL = [f"small{number}@example.org" for number in range(20)]
_VOCABULARY = 30_000
_COMMON_WORDS, _FOLDERS_WORDS = 220, 60
USUAL, LOADING, ACTIVE = "Idle", "Being read", "Getting mail, and changing folders"
_MOST_TIMES_USUAL = 3
_USUAL_SECONDS = 1.5
_OTHERS_PAUSE, _LARGE_PAUSE = 0.005, 0.05
_LARGE_MESSAGES = 25

_Result = TypeVar("_Result")


class Letters:
    """Invented mail: words by Zipf's law, and some that belong to its folder."""

    def __init__(self, seed: int) -> None:
        self._random = random.Random(seed)
        spelling = random.Random(0)
        self._words = ["".join(spelling.choices("abcdefghiklmnoprstuw", k=6)) for _ in range(_VOCABULARY)]
        self._weights = list(accumulate(1 / rank for rank in range(1, _VOCABULARY + 1)))

    def of(self, folder: int) -> bytes:
        pick = self._random
        own = pick.choices(self._words[folder * 90 : folder * 90 + 300], k=_FOLDERS_WORDS)
        common = pick.choices(self._words, cum_weights=self._weights, k=_COMMON_WORDS)
        return (
            f"From: writer{pick.randrange(20)}@firm{folder}.example\r\nTo: reader@example.org\r\n"
            f"Date: {pick.randint(1, 28)} Jan 2024 10:{pick.randrange(60):02}:00 +0000\r\n"
            f"Subject: {' '.join(own[:5])}\r\nMessage-ID: <{pick.getrandbits(64)}@firm.example>\r\n\r\n"
            + "".join(f"{word}\r\n" for word in own + common)
        ).encode()


def build(database: Path, folders: int, lessons: int) -> None:
    letters = Letters(seed=1)
    with Filter(database) as model:
        model.teach(Lesson(letters.of(n % 2), ("ham", "spam")[n % 2]) for n in range(400))
        for user in SMALL:
            model.teach(Lesson(letters.of(2 + n % 5), Folder(f"F{n % 5}"), user) for n in range(100))
        model.teach(Lesson(letters.of(2 + n), Folder(f"F{n}"), LARGE) for n in range(folders))
        for n in range(folders):
            model.teach(
                Lesson(letters.of(2 + n), Folder(f"F{n}"), LARGE) for _ in range(lessons // folders - 1)
            )


class Outcome(NamedTuple):
    """In seconds: `waits` for others' mail in each state, and `first` for the large user's first message."""

    waits: dict[str, list[float]]
    first: list[float]
    growth: list[int]
    unscored: int

    def p99(self, state: str) -> float:
        return quantiles(self.waits[state], n=100)[-1]

    @property
    def passed(self) -> bool:
        return not self.unscored and max(map(self.p99, self.waits)) <= _MOST_TIMES_USUAL * self.p99(USUAL)


class _Client:
    """It asks by spamd's protocol, whose own cost is the least, so that any wait shows the most."""

    def __init__(self, address: Path) -> None:
        self._address = str(address)
        letters = Letters(seed=2)
        self._mail = cycle([letters.of(2 + n % 5) for n in range(53)])
        self._users = cycle(SMALL)
        self.unscored = 0

    def ask(self, user: str) -> float:
        raw = next(self._mail)
        request = f"HEADERS SPAMC/1.5\r\nUser: {user}\r\nContent-length: {len(raw)}\r\n\r\n".encode() + raw
        began = time.monotonic()
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(self._address)
            connection.sendall(request)
            answer = connection.makefile("rb").read()
        self.unscored += b"X-NBFilter-Class: " not in answer or b"Class: unscored" in answer
        return time.monotonic() - began

    def others(self, beside: Future[_Result]) -> list[float]:
        waits = []
        while not beside.done():
            waits.append(self.ask(next(self._users)))
            time.sleep(_OTHERS_PAUSE)
        return waits


def run(root: Path, database: Path, rounds: int) -> Outcome:
    """Each round starts a daemon of one worker, and the states take turns, so that noise falls on all."""
    config, address = root / "config.toml", root / "spamd.sock"
    config.write_text(
        f'database = "{database}"\nworkers = 1\n[[listen]]\nprotocol = "spamd"\naddress = "unix:{address}"\n'
    )
    client, waits, first, growth = _Client(address), defaultdict[str, list[float]](list), [], []
    with Filter(database) as model, ThreadPoolExecutor(1) as pool:

        def be_active() -> None:
            for old, new in (("F7", "Renamed"), ("Renamed", "F7")):
                model.rename_folder(old, new, LARGE)
                model.set_folder_active("F8", new == "F7", LARGE)
                for _ in range(_LARGE_MESSAGES):
                    client.ask(LARGE)
                    time.sleep(_LARGE_PAUSE)

        for _ in range(rounds):
            with serving(config) as daemon:
                for user in SMALL:
                    client.ask(user)
                waits[USUAL] += client.others(pool.submit(time.sleep, _USUAL_SECONDS))
                before, loading = memory_bytes(daemon.pid), pool.submit(client.ask, LARGE)
                waits[LOADING] += client.others(loading)
                first.append(loading.result())
                waits[USUAL] += client.others(pool.submit(time.sleep, _USUAL_SECONDS))
                waits[ACTIVE] += client.others(active := pool.submit(be_active))
                active.result()
                growth.append(memory_bytes(daemon.pid) - before)
    return Outcome(waits, first, growth, client.unscored)
