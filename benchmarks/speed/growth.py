"""Time each job at a size and at ten times it. A command that fails is an NBFilterError."""

import re
import time
from collections import Counter
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks import streams
from benchmarks.cluster.model import lessons
from benchmarks.daemon import serving
from benchmarks.speed import scripts
from benchmarks.speed.bench import Bench, numbered
from benchmarks.speed.figures import Row, grown
from benchmarks.speed.generator import Script, Step, play
from benchmarks.speed.large_mail import all_text
from benchmarks.speed.programs import Command, timed
from benchmarks.streams import Message
from nbfilter.delivery import Delivery
from nbfilter.engine.filter import Filter

_PAGE = re.compile(rb"HTTP/1.. [^2]|.*</html>", re.S)
_PAGES = ("/", "/users", "/search", "/compare", "/senders")


class Shape(NamedTuple):
    message_bytes: int
    messages: int
    classes: int
    users: int


def growth(bench: Bench) -> Iterator[Row]:
    usual = Shape(bench.size(50_000), max(bench.size(1000), 40), classes=4, users=bench.size(10))
    base = _jobs(bench, usual)
    for field, amount in usual._asdict().items():
        for job, seconds in _jobs(bench, usual._replace(**{field: 10 * amount})).items():
            work = f"{job}, {10 * amount:,} {field.replace('_', ' ')}"
            yield grown(work, seconds, f"at {amount:,}", base[job], "ms")


def _jobs(bench: Bench, shape: Shape) -> dict[str, float]:
    root, labels = bench.folder(), [f"class{number % shape.classes}" for number in range(shape.messages)]
    message = all_text(bench.unseen, shape.message_bytes)
    raws = numbered(cycle([message, *bench.unseen[:99]]))
    mail = [Message(label, raw) for label, raw in zip(labels, raws, strict=False)]
    streams.save(root / "stream", mail)
    _fill(root / "model.db", mail, shape)
    mailbox = bench.maildir([])
    for label, folder in bench.by_class(mail).items():
        folder.rename(mailbox / f".{label}")
    command, user = bench.command(root / "model.db"), ("--user", _address(0))
    asking: dict[str, Command] = {
        "explain": ["explain", *user],
        "filter": ["filter", *user],
        "classify": ["classify", *user, root / "stream/data"],
        "evaluate": ["evaluate", root / "stream/index"],
        "status": ["status", *user],
        "why": ["why", "--from", "nobody"],
        "senders list": ["senders", "list"],
        "rules sieve": ["rules", "sieve", *user],
        "undo --dry-run": ["undo", *user, "--since", "1d", "--dry-run"],
        "db verify": ["db", "verify"],
    }
    copy = bench.command(root / "copy.db")
    commands: dict[str, Command] = {name: [*command, *words] for name, words in asking.items()}
    commands |= {
        "db backup": [*command, "db", "backup", root / "backup"],
        "db export": [*command, "db", "export", root / "export"],
        "db import": [*copy, "db", "import", root / "export"],
        "db rebuild": [*copy, "db", "rebuild"],
        "db remove-user": [*copy, "db", "remove-user", *user],
        "db restore": [*copy, "db", "restore", root / "backup"],
        "train": [*bench.command(root / "trained.db"), "train", mailbox],
    }
    found = {f"`{name}`": timed(words, message) for name, words in commands.items()}
    found["The watcher's first look"] = _first_look(bench, mailbox, len(mail))
    with bench.daemon(root / "model.db", "http") as daemon:
        for page in _PAGES:
            request = f"GET {page} HTTP/1.1\r\n{scripts.HTTP_FIELDS}\r\n".encode()
            script = Script(daemon.port, (), [[Step(request, _PAGE, b" 200 ")]] * 5)
            found[f"The dashboard's `{page}`"] = median(play(script, 1))
    return found


def _address(number: int) -> str:
    return f"user{number}@example.org"


def _fill(database: Path, mail: list[Message], shape: Shape) -> None:
    """A lesson and a past verdict for each message, and a listed sender for each user."""
    users = [_address(number // shape.classes % shape.users) for number in range(len(mail))]
    with Filter(database) as model:
        model.teach(
            lesson._replace(user=user) for user, lesson in zip(users, lessons(mail, seed=0), strict=False)
        )
        model.monitor.keeps_verdicts = True
        verdicts = model.classify_many([raw for _, raw in mail])
        now = time.time()
        model.record([Delivery(now, user, "smtp", each) for user, each in zip(users, verdicts, strict=True)])
        for user in set(users):
            model.block_senders(["@example.net"], user)


def _first_look(bench: Bench, mailbox: Path, messages: int) -> float:
    """From the daemon's launch until it has learned the whole mailbox."""
    config = bench.folder() / "config.toml"
    database = config.with_name("model.db")
    config.write_text(f'database = "{database}"\n[[watch]]\nmaildir = "{mailbox}"\n')
    with serving(config) as daemon, Filter(database) as model:
        daemon.wait_until(lambda: sum(map(Counter.total, model.classes_by_user().values())) >= messages, 0.1)
        return time.monotonic() - daemon.began
