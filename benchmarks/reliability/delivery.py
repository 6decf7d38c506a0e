"""Account for every message that Postfix sends through a daemon which is being killed, to a failing next hop.

It needs root, to start Postfix. A queue that stops draining is given up, and what it holds counts as lost.
"""

import asyncio
import io
import random
import re
import threading
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

from benchmarks.daemon import serving
from benchmarks.processes import family
from benchmarks.reliability.killing import kill
from nbfilter.engine.filter import Filter
from tests.support.letters import letter, text, train
from tests.support.postfix import Postfix
from tests.support.servers import free_ports
from tests.support.smtp import HANG_UP, Delivery, Sink

STAGES = ("greeting", "EHLO", "MAIL", "RCPT", "DATA", ".")
TROUBLES = ("refusal", "stall", "hang-up")
VICTIMS = ("worker", "daemon", "supervisor")

_HOP_SECONDS = 0.5
_STUCK_SECONDS = 120
# A message that is "skipped, still being delivered" goes back to `incoming`, dated a minute ahead, and
# only new mail or a flush has Postfix look there again. So flush once retries have plainly stopped.
_FLUSH_SECONDS = 3
# Postfix retries its whole queue after each kill, which is slow if the queue is long.
_BACKLOG = 400
_CONFIG = f"""\
database = "model.db"
workers = 2
[[listen]]
address = "127.0.0.1:{{port}}"
next_hop = "{{hop}}"
[limits]
connect_seconds = {_HOP_SECONDS}
next_hop_seconds = {_HOP_SECONDS}
"""
# Retry at once, and never set the filter aside as dead.
_POSTFIX = """\
content_filter = smtp:[127.0.0.1]:{port}
queue_run_delay = 1s
minimal_backoff_time = 1s
maximal_backoff_time = 2s
default_destination_concurrency_failed_cohort_limit = 0
default_destination_concurrency_negative_feedback = 0
"""
_ADDED = re.compile(rb"X-NBFilter-Class: .*\n(?:(?:X-NBFilter-|Received: |\t).*\n)+")
_RECIPIENT = re.compile(rb"RCPT TO:<user(\d+)@example\.org>.*")


class Account(NamedTuple):
    lost: int
    altered: int
    duplicates: int


class Outcome(NamedTuple):
    account: Account
    bounced: int
    deferrals: int
    kills: Counter[str]
    troubles: Counter[tuple[str, str]]

    @property
    def passed(self) -> bool:
        return self.account.lost == self.account.altered == self.bounced == 0


def message(number: int) -> bytes:
    """It has what a careless relay changes: leading dots, 8-bit text, trailing space, and many chunks."""
    topic = ("ham", "spam")[number % 2]
    lines = [text(topic, number), ".", f"..{number}", "From café \t", ""] * (1 if number % 100 else 1000)
    return bytes(letter(topic, number, "\n".join(lines))).replace(b"\n", b"\r\n")


def reckon(count: int, deliveries: Iterable[Delivery]) -> Account:
    """A copy is sound if it has its own envelope, and its own bytes behind a verdict and Received lines."""
    sound: Counter[int] = Counter()
    altered = 0
    for mail, rcpts, data in deliveries:
        recipient, added = _RECIPIENT.fullmatch(b"\n".join(rcpts)), _ADDED.match(data)
        if (
            recipient
            and added
            and mail.startswith(b"MAIL FROM:<sender%b@example.net>" % recipient[1])
            and data[added.end() :] == message(int(recipient[1]))
        ):
            sound[int(recipient[1])] += 1
        else:
            altered += 1
    return Account(sum(number not in sound for number in range(count)), altered, sound.total() - len(sound))


class _Saboteur:
    """Each stage meets the troubles in turn, so that even a short run has them all."""

    def __init__(self, rate: float) -> None:
        self.troubles: Counter[tuple[str, str]] = Counter()
        self._rate = rate
        self._chance = random.Random(0)

    async def answer(self, stage: str, _: bytes) -> object:
        untried = [trouble for trouble in TROUBLES if not self.troubles[stage, trouble]]
        # Connections are reused, so their first two stages come seldom.
        rate = 0.1 if stage in STAGES[:2] else self._rate
        if not untried and self._chance.random() > rate:
            return None
        trouble = self._chance.choice(untried or TROUBLES)
        self.troubles[stage, trouble] += 1
        if trouble == "stall":
            # It then goes on as usual, so at the last stage it keeps a message that was given up on.
            await asyncio.sleep(2 * _HOP_SECONDS)
            return None
        return HANG_UP if trouble == "hang-up" else self._chance.choice(("451 4.3.0 No", "421 4.3.2 No"))


def _harass(config: Path, sink: Sink, spacing: int, done: threading.Event) -> Counter[str]:
    """Keep a daemon running, and kill a part of it after every `spacing` deliveries or so.

    Counting deliveries, rather than seconds, makes each kill land while mail is moving.
    """
    chance, victims, kills = random.Random(0), cycle(VICTIMS), Counter[str]()

    def next_victims() -> Iterator[str]:
        while not done.is_set():
            due = len(sink.messages) + chance.randint(1, 2 * spacing)
            while len(sink.messages) < due:
                if done.wait(0.01):
                    return
            yield next(victims)

    while not done.is_set():
        with serving(config) as daemon:
            for victim in next_victims():
                supervisor, *workers = family(daemon.pid)
                kills[victim] += 1
                if victim == "worker":
                    kill(workers[:1])
                else:
                    kill([supervisor, *workers] if victim == "daemon" else [supervisor], workers)
                    break
    return kills


def _feed(postfix: Postfix, sink: Sink, count: int) -> None:
    """Send it all, and wait until Postfix has none of it left."""
    arrived = 0
    since = flushed = time.monotonic()

    def wait() -> bool:
        nonlocal arrived, since, flushed
        time.sleep(0.2)
        if len(sink.messages) > arrived:
            arrived, since = len(sink.messages), time.monotonic()
        elif time.monotonic() > max(since, flushed) + _FLUSH_SECONDS:
            postfix.run("postqueue", "-f")
            flushed = time.monotonic()
        return time.monotonic() < since + _STUCK_SECONDS

    with postfix.client() as client:
        for number in range(count):
            client.sendmail(f"sender{number}@example.net", f"user{number}@example.org", message(number))
            while number > len(sink.messages) + _BACKLOG and wait():
                pass
    while postfix.log.count(": removed\n") < count and wait():
        pass


@contextmanager
def _postfix(port: int, sink: Sink) -> Iterator[Postfix]:
    with redirect_stdout(io.StringIO()), Postfix(_POSTFIX.format(port=port), sink=sink.port) as postfix:
        yield postfix


async def run(root: Path, count: int, kill_spacing: int, trouble_rate: float) -> Outcome:
    """`trouble_rate` is the chance that the next hop fails at any one stage of a message."""
    saboteur, done = _Saboteur(trouble_rate), threading.Event()
    (port,) = free_ports(1)
    with Filter(root / "model.db") as model:
        train(model)
    async with Sink({stage: partial(saboteur.answer, stage) for stage in STAGES}) as sink:
        config = root / "config.toml"
        config.write_text(_CONFIG.format(port=port, hop=sink.url))
        with _postfix(port, sink) as postfix:
            harassing = asyncio.create_task(asyncio.to_thread(_harass, config, sink, kill_spacing, done))
            try:
                await asyncio.to_thread(_feed, postfix, sink, count)
            finally:
                done.set()
                kills = await harassing
            statuses = Counter(postfix.outcomes(0))
    bounced = statuses["bounced"] + statuses["expired"]
    return Outcome(reckon(count, sink.messages), bounced, statuses["deferred"], kills, saboteur.troubles)
