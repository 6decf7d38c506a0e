"""Flip one bit of a lesson or of the saved counts, and see that it costs no more than that lesson.

Each broken promise is one line of the outcome. An exception is a failure too, and is left to rise.
"""

import random
import sqlite3
import struct
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from nbfilter import Filter
from nbfilter.engine.backup import restore
from nbfilter.errors import StoreError
from nbfilter.lessons import Lesson
from nbfilter.store import seals
from nbfilter.store.opening import open_database
from tests.support.letters import TOPICS, letter

USERS = ("ann@example.org", "bob@example.org", None)
CHUNK = "saved counts"
PARTS = (*seals.COLUMNS, CHUNK)
_EACH = 6


class Flip(NamedTuple):
    """`lesson` is the number that the damaged entry has now, or None for the saved counts."""

    lesson: int | None
    bit: int


def prepare(location: str, backup: Path) -> None:
    """Shared, private and folder lessons, some of them before the checkpoint and some after."""
    with Filter(location) as mail_filter:
        for start in (0, _EACH):
            mail_filter.teach(
                Lesson(letter(topic, 100 * place + start + n), topic, user)
                for n in range(_EACH)
                for place, user in enumerate(USERS)
                for topic in TOPICS
            )
            if not start:
                mail_filter.rebuild()
        mail_filter.backup(backup)


def flipped(value: float | str | bytes | None, pick: random.Random) -> tuple[object, int]:
    if isinstance(value, int):
        bit = pick.choice((pick.randrange(3), pick.randrange(40)))
        return value ^ 1 << bit, bit
    if isinstance(value, float):
        # Not the top of the exponent: SQLite cannot store what is not a number.
        bit = pick.randrange(62)
        bits = int.from_bytes(struct.pack(">d", value)) ^ 1 << bit
        return struct.unpack(">d", bits.to_bytes(8))[0], bit
    # An empty value has no bit to flip but those of its length.
    data = bytearray((value.encode() if isinstance(value, str) else value) or b"@")
    bit = pick.randrange(8 * len(data))
    if isinstance(value, str):
        # It must stay text that any database will store; `flip_on_disk` has no such limit.
        bit -= bit % 8 // 5 * 5
    data[bit // 8] ^= 1 << bit % 8
    return data.decode() if isinstance(value, str) else bytes(data), bit


def flip(location: str, part: str, pick: random.Random) -> Flip:
    table, column = ("chunks", "data") if part == CHUNK else ("entries", part)
    with closing(open_database(location)) as database, database.writing() as session:
        rows = {row[0]: row[1] for row in session.run(f"SELECT id, {column} FROM {table} ORDER BY id")}
        # The totals come first, and have no checksum of their own.
        row = pick.choice((0, pick.choice(list(rows)))) if part == CHUNK else pick.choice(list(rows))
        value, bit = flipped(rows[row], pick)
        while part == "id" and value in rows:
            value, bit = flipped(row, pick)
        session.run(f"UPDATE {table} SET {column} = ? WHERE id = ?", (value, row))
    return Flip(None if part == CHUNK else row ^ 1 << bit if part == "id" else row, bit)


def flip_on_disk(path: str, pick: random.Random) -> Flip:
    """Anywhere in the values of a row of a closed SQLite file, which its indexes then do not match."""
    with closing(sqlite3.connect(path)) as file:
        rows = file.execute("SELECT id, owner, identity, features FROM entries").fetchall()
    data = bytearray(Path(path).read_bytes())
    while True:
        lesson, owner, identity, features = pick.choice(rows)
        # A page may keep a stale copy of a row, and a long row goes on in another page.
        if data.count(features) == 1:
            break
    end = data.index(features) + len(features)
    start = data.rindex(owner.encode() + identity, 0, end)
    bit = pick.randrange(8 * (pick.choice((start + len(owner) + len(identity) + 20, end)) - start))
    data[start + bit // 8] ^= 1 << bit % 8
    Path(path).write_bytes(data)
    return Flip(lesson, bit)


def run(location: str, backup: Path, part: str | None, seed: int) -> list[str]:
    """The database is first restored from the backup. With no `part`, the flip is in the file itself."""
    pick = random.Random(f"{part}{seed}")
    with Filter(location) as running:
        restore(backup, running.config)
        if part:
            _scores(running)
            return list(_broken(running, flip(location, part, pick), backup.with_name("copy"), pick))
    damage = flip_on_disk(location, pick)
    with Filter(location) as running:
        return list(_broken(running, damage, backup.with_name("copy"), pick))


def _scores(mail_filter: Filter) -> list[bool]:
    """Whether each user's spam and good mail are told apart."""
    return [
        (mail_filter.classify(letter(topic, 900), user).posteriors["spam"] > 0.5) == (topic == "spam")
        for user in USERS
        for topic in ("spam", "ham")
    ]


def _broken(running: Filter, damage: Flip, copy: Path, pick: random.Random) -> Iterator[str]:
    with Filter(running.config.database) as started:
        name = "saved counts are damaged" if damage.lesson is None else f"lesson {damage.lesson} of"
        if not any(name in fault for fault in started.verify()):
            yield f"verify did not name {damage}"
        with suppress(StoreError):
            pick.choice((started.backup, started.export))(copy)
        if copy.exists():
            copy.unlink()
            yield f"{damage} was copied"
        started.status()
        if not all(_scores(started) + _scores(running)):
            yield f"{damage} spoiled a verdict"
        for user in USERS:
            running.learn(letter("ham", 800), "spam", user)
            running.forget(letter("ham", 800), user)
        mend = pick.choice(("rebuild", "undo", "remove-user"))
        lessons = len(USERS) * len(TOPICS) * 2 * _EACH
        if mend != "rebuild":
            lessons -= lessons // len(USERS)
        if mend == "undo":
            started.undo(USERS[0], 0.0)
        if mend == "remove-user":
            started.remove_user(USERS[0])
        else:
            dropped = [lesson.id for lesson in started.rebuild()]
            if dropped != ([] if damage.lesson is None else [damage.lesson]):
                yield f"after {damage} and {mend}, rebuild dropped {dropped}"
        if not lessons - 1 <= sum(started.status().classes.values()) <= lessons:
            yield f"{damage} cost other lessons in {mend}"
        if not all(_scores(running)):
            yield f"{damage} spoiled a verdict after {mend}"
        yield from (f"after {damage} and {mend}, {fault}" for fault in started.verify())
