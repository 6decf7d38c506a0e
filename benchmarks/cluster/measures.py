"""Each measure gives rows of a name and a figure. A daemon that fails is an NBFilterError."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import median
from typing import NamedTuple
from uuid import uuid4

from benchmarks.daemon import Daemon, serving
from benchmarks.load import send
from benchmarks.processes import cpu_seconds, memory_bytes
from nbfilter.engine.filter import Filter
from nbfilter.errors import NBFilterError
from nbfilter.lessons import Lesson

Rows = Iterator[tuple[str, str]]

_USER = "user0@example.org"
_MOVES = 10
_ROUNDS = 7
_CLIENTS = 4
_IDLE_SECONDS = 5


class Node(NamedTuple):
    daemon: Daemon
    maildir: Path

    def deliver(self, raw: bytes) -> Path:
        send(self.daemon.port(), _USER, raw)
        return self.delivered()[0]

    def delivered(self) -> list[Path]:
        return list(self.maildir.glob("**/new/*"))

    def calls(self, label: str, raw: bytes) -> bool:
        path = self.deliver(raw)
        tagged = path.read_bytes()
        path.unlink()
        return f"X-NBFilter-Class: {label}".encode() in tagged


@contextmanager
def node(root: Path, database: str, watches: bool = False) -> Iterator[Node]:
    folder = root / uuid4().hex
    for name in ("", ".Junk"):
        for part in ("tmp", "new", "cur"):
            (folder / "mail" / name / part).mkdir(parents=True)
    (folder / "config.toml").write_text(
        f'database = "{database}"\nworkers = 1\n'
        '[[listen]]\naddress = "127.0.0.1:0"\nnext_hop = "maildir:mail"\n'
        + (f'[[watch]]\nmaildir = "mail"\nuser = "{_USER}"\n' if watches else "")
    )
    with serving(folder / "config.toml") as daemon:
        yield Node(daemon, folder / "mail")


def fresh_node(root: Path, url: str, raw: bytes) -> Rows:
    with node(root, url) as fresh:
        if fresh.calls("unscored", raw):
            raise NBFilterError("the fresh node did not score its first message")
        yield (
            "A fresh node, from launch to its first verdict",
            f"{time.monotonic() - fresh.daemon.began:.1f} s",
        )
        yield "Its memory", f"{memory_bytes(fresh.daemon.pid) / 1e6:.0f} MB"
        before = cpu_seconds(fresh.daemon.pid)
        time.sleep(_IDLE_SECONDS)
        yield "Its use of a core when idle", f"{(cpu_seconds(fresh.daemon.pid) - before) / _IDLE_SECONDS:.1%}"


def moves(root: Path, url: str, ham: Sequence[bytes]) -> Rows:
    seconds = []
    with ExitStack() as stack:
        first, *others = (stack.enter_context(node(root, url, watches=not n)) for n in range(3))
        fresh = (raw for raw in ham if not any(other.calls("spam", raw) for other in others))
        for raw in islice(fresh, _MOVES + 1):
            path, began = first.deliver(raw), time.monotonic()
            path.rename(first.maildir / ".Junk/cur" / f"{path.name}:2,S")
            for other in others:
                other.daemon.wait_until(partial(other.calls, "spam", raw))
            seconds.append(time.monotonic() - began)
    yield "The first move after a start changes both other nodes' verdicts", f"{seconds.pop(0):.2f} s"
    yield "Later moves: median, slowest", f"{median(seconds):.2f} s, {max(seconds):.2f} s"


def throughput(root: Path, databases: dict[str, str], mail: Sequence[bytes]) -> Rows:
    """The nodes take turns, so that both meet the same noise. The first round only warms them up."""
    runs: dict[str, list[tuple[float, float]]] = {name: [] for name in databases}
    with ExitStack() as stack, ThreadPoolExecutor(_CLIENTS) as pool:
        nodes = {name: stack.enter_context(node(root, location)) for name, location in databases.items()}
        for _ in range(_ROUNDS + 1):
            for name, each in nodes.items():
                used, began = cpu_seconds(each.daemon.pid), time.monotonic()
                list(pool.map(partial(send, each.daemon.port(), _USER), mail))
                runs[name].append((time.monotonic() - began, cpu_seconds(each.daemon.pid) - used))
                for path in each.delivered():
                    path.unlink()
    for name, (_, *timed) in runs.items():
        wall, cpu = (median(column) / len(mail) for column in zip(*timed, strict=True))
        yield f"Relaying with {name}", f"{1 / wall:.0f} a second, {1000 * cpu:.2f} ms of CPU each"


def learning(name: str, database: str, lessons: Iterator[Lesson]) -> Rows:
    """A follower in the same process then replays the lessons, as every worker must."""
    with Filter(database) as model, Filter(database) as follower:
        for size, batches in ((1, 199), (100, 3)):
            first, *rest = islice(lessons, size * batches + 1)
            model.teach([first._replace(user=_USER)])
            follower.classify(first.message, _USER)
            ready = [lesson._replace(user=_USER) for lesson in rest]
            began = time.monotonic()
            for start in range(0, len(ready), size):
                model.teach(ready[start : start + size])
            rate = len(ready) / (time.monotonic() - began)
            used = time.process_time()
            follower.classify(first.message, _USER)
            replay = 1000 * (time.process_time() - used) / len(ready)
            yield (
                f"Learning with {name}, {size} a commit",
                f"{rate:.0f} a second, {replay:.2f} ms to follow each",
            )
