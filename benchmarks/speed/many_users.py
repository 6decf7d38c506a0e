"""The listeners' trial on a site of many users with folders. A server that fails is an NBFilterError."""

import random
import re
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from zlib import crc32

from benchmarks.processes import memory_bytes
from benchmarks.speed import rivals, scripts
from benchmarks.speed.bench import Bench, numbered
from benchmarks.speed.figures import Row, against, alone, in_turns
from benchmarks.speed.generator import Script, play
from benchmarks.speed.serving import CONNECTIONS, rate_and_cpu
from nbfilter import Filter
from nbfilter.errors import NBFilterError
from nbfilter.lessons import Folder, Lesson
from nbfilter.verdict import HAM, SPAM

_USERS = 1000
_LESSONS = {HAM: 90, SPAM: 10}
_PLACES: tuple[str | Folder, ...] = (HAM, *map(Folder, ("Family", "Lists", "News", "Work")))
# Otherwise a spamd client is given the shared model, whomever it names.
_TRUSTING = 'trusted_peers = ["127.0.0.1"]\n'
_GREETING = b"From: sender@example.net\nSubject: Hello\n\nHello\n"
_SOURCE = re.compile(rb"^(?:List-Id:|Sender:|From:.*@)(.*)", re.MULTILINE | re.IGNORECASE)
_LISTENERS: dict[str, Callable[..., Script]] = {
    "smtp": scripts.smtp,
    "lmtp": scripts.lmtp,
    "milter": scripts.milter,
    "spamd": scripts.spamd,
    "http": scripts.http,
}


def many_users(bench: Bench) -> Iterator[Row]:
    users, mail = _users(bench), list(numbered(bench.unseen))
    with ExitStack() as stack:
        peers = {}
        if bench.peers:
            rspamd = stack.enter_context(rivals.rspamd(bench.taught, bench.cache))
            peers["rspamd"] = partial(rate_and_cpu, rspamd.script(mail), *rspamd)
        for protocol, build in _LISTENERS.items():
            name = f"{len(users):,} users, {protocol}"
            database = Path(shutil.copy(_site(bench), bench.folder()))
            with bench.daemon(database, protocol, _TRUSTING * (protocol == "spamd")) as daemon:
                # Every connection asks for each user, so every worker reads all their models.
                each = [user for user in users for _ in range(CONNECTIONS)]
                greetings, began = (
                    build(daemon.port, [_GREETING] * len(each), users=each),
                    time.perf_counter(),
                )
                play(greetings, CONNECTIONS)
                loading = time.perf_counter() - began
                ours = partial(rate_and_cpu, build(daemon.port, mail, users=users), daemon)
                found, memory = in_turns({"ours": ours} | peers), memory_bytes(daemon.pid)
            with Filter(database) as model:
                if not model.history().has_had_mail(users[-1]):
                    raise NBFilterError(f"the {protocol} listener recorded no verdict for {users[-1]}")
            shutil.rmtree(database.parent)
            rate, cpu = found.get("rspamd", (None, None))
            yield against(name, found["ours"][0], "rspamd", rate, "a second")
            yield against(f"{name}: CPU for a message", found["ours"][1], "rspamd", cpu, "ms")
            if protocol == "smtp":
                yield alone(f"{name}: a user's first {CONNECTIONS} messages", loading / len(users), "ms")
                yield alone(f"{name}: the daemon's memory", memory, "MB")


def _users(bench: Bench) -> list[str]:
    return [f"user{number}@example.org" for number in range(bench.size(_USERS))]


def _site(bench: Bench) -> Path:
    """Each user has a sample of the stream, and keeps the good mail of one list or domain in one place."""
    if not bench.large_model.exists():
        unfinished = bench.large_model.with_suffix(".unfinished")
        with Filter(bench.folder() / "model.db") as model:
            mail = {
                kind: [(model.read(raw), _source(raw)) for label, raw in bench.taught if label == kind]
                for kind in _LESSONS
            }
            for user in _users(bench):
                chance, lessons = random.Random(user), []
                for kind, count in _LESSONS.items():
                    for reading, source in chance.sample(mail[kind], min(count, len(mail[kind]))):
                        place = _PLACES[crc32(source + user.encode()) % len(_PLACES)]
                        lessons.append(Lesson(reading, SPAM if kind == SPAM else place, user))
                chance.shuffle(lessons)
                model.teach(lessons)
            model.backup(unfinished)
        unfinished.rename(bench.large_model)
    return bench.large_model


def _source(raw: bytes) -> bytes:
    return b"".join(_SOURCE.findall(raw.partition(b"\n\n")[0])[-1:])
