"""Teach a lesson every few milliseconds while another process does a long job on the same SQLite file."""

import multiprocessing
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

from nbfilter import Filter
from nbfilter.config.settings import Config, Storage
from nbfilter.errors import StoreError
from nbfilter.lessons import Lesson
from tests.support.letters import letter, text

_LARGE, _SMALL = "ann@example.org", "bob@example.org"
_BATCH = 500
# A lesson then takes about as much room as one of real mail.
_WORDS = 1500
_PAUSE_SECONDS = 0.02


class Outcome(NamedTuple):
    seconds: float
    lessons: int
    lost: int
    longest_wait: float
    largest_wal: int
    faults: list[str]


def _lessons(first: int, last: int, user: str | None) -> Iterator[Lesson]:
    for number in range(first, last):
        topic = "ham" if number % 4 else "spam"
        yield Lesson(letter(topic, number, text(topic, number, _WORDS)), topic, user)


def _rebuild(path: Path) -> None:
    with Filter(path) as model:
        model.rebuild()


def _expire(path: Path) -> None:
    """The budget is cut by a quarter, and single lessons are taught until it is kept."""
    budget = path.stat().st_size * 3 // 4
    with Filter(path, Config(storage=Storage(budget_bytes=budget))) as model:
        for number in count(-1, -1):
            model.learn(letter("ham", number), "ham", _LARGE)
            if model.status().size <= budget:
                return
            time.sleep(_PAUSE_SECONDS)


def _remove_user(path: Path) -> None:
    with Filter(path) as model:
        model.remove_user(_LARGE)


JOBS: dict[str, Callable[[Path], None]] = {
    "Rebuild": _rebuild,
    "Expiry": _expire,
    "Remove a user": _remove_user,
}


def fill(path: Path, lessons: int) -> None:
    """Half are one user's, and half are taught with no user."""
    with Filter(path) as model:
        for start in range(0, lessons, _BATCH):
            model.teach(_lessons(start, start + _BATCH, _LARGE if start // _BATCH % 2 else None))


def run(full: Path, job: str) -> Outcome:
    path = Path(shutil.copy(full, full.with_name(f"{JOBS[job].__name__}.db")))
    worker = multiprocessing.get_context("spawn").Process(target=JOBS[job], args=(path,))
    waits: list[float] = []
    largest_wal, began = 0, time.monotonic()
    with Filter(path) as model:
        model.load()
        worker.start()
        while worker.is_alive():
            asked = time.monotonic()
            with suppress(StoreError):
                model.learn(letter("ham", len(waits)), "ham", _SMALL)
            waits.append(time.monotonic() - asked)
            largest_wal = max(largest_wal, path.with_name(f"{path.name}-wal").stat().st_size)
            time.sleep(_PAUSE_SECONDS)
        seconds = time.monotonic() - began
        lost = len(waits) - sum(model.status(_SMALL).classes.values())
        faults = model.verify() + ["the job failed"] * bool(worker.exitcode)
    return Outcome(seconds, len(waits), lost, max(waits), largest_wal, faults)
