"""Extreme input for a daemon at its default limits, while ordinary mail flows. Its refusal raises OSError."""

import os
import re
import resource
import smtplib
import socket
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import product, repeat
from pathlib import Path
from typing import NamedTuple

import zstandard

from benchmarks.daemon import Daemon
from benchmarks.folders.server import JUNK, Server, label
from benchmarks.load import flowing
from benchmarks.processes import capped, cpu_seconds, family, memory_bytes
from benchmarks.reliability import costly, costly_attachments
from nbfilter.config.listen import MIB, Limits
from tests.support.daemon import PATIENCE, eventually
from tests.support.letters import letter, text, train
from tests.support.maildirs import tagged

_TARGET, _BYSTANDER = "ann@example.org", "bob@example.org"
_CROWD = 1000
MOST_GROWTH = 300 * 10**6
# The first is scored in the event loop, and the second in a thread.
SMALL_SIZES = (60_000, 999_000)
DELIVERED = "scored, delivered whole"
_SOME = "delivered, or deferred with 452"
_SERVED = "a new client is served"


class Outcome(NamedTuple):
    """`seconds` includes making the input. `slowest_other` is the longest that ordinary mail took."""

    result: str
    seconds: float
    peak_bytes: int
    slowest_other: float


class Stage(NamedTuple):
    server: Server
    daemon: Daemon

    def run(self, name: str) -> Outcome:
        with flowing(self.daemon.port(), _BYSTANDER, [letter("ham")], 0.05) as others:
            began, peak = time.monotonic(), memory_bytes(self.daemon.pid)
            with ThreadPoolExecutor(1) as pool:
                attempt = pool.submit(CASES[name].attempt, self)
                while not attempt.done():
                    peak = max(peak, memory_bytes(self.daemon.pid))
                    time.sleep(0.01)
            seconds = time.monotonic() - began
        return Outcome(attempt.result(), seconds, peak, max(others))


class Cost(NamedTuple):
    result: str
    cpu_seconds: float


def small_messages(stage: Stage, sizes: Iterable[int], mixtures: int) -> Iterator[tuple[str, Cost]]:
    """Each costly message, while the kernel refuses every process more than `MOST_GROWTH` of new memory."""
    makers = costly.MAKERS | {f"mixed markup {n}": partial(costly.mixed_markup, n) for n in range(mixtures)}
    makers |= costly_attachments.MAKERS
    # A worker's first large message starts a thread, whose stack is no cost of the message's.
    for _ in range(4):
        _deliver(partial(_of_size, MIB), stage)
    with capped(stage.daemon.pid, MOST_GROWTH):
        for (name, make), size in product(makers.items(), sizes):
            before = _cpu_seconds(stage.daemon.pid)
            result = _deliver(partial(make, size), stage)
            yield f"{name}, {size:,} bytes", Cost(result, _cpu_seconds(stage.daemon.pid) - before)


def _cpu_seconds(pid: int) -> float:
    """With the time of children that have ended, as a parser that hung has: fields 16 and 17 of `stat`."""
    records = [Path(f"/proc/{member}/stat").read_text().rpartition(")")[2].split() for member in family(pid)]
    ended = sum(int(fields[13]) + int(fields[14]) for fields in records)
    return cpu_seconds(pid) + ended / os.sysconf("SC_CLK_TCK")


class Case(NamedTuple):
    attempt: Callable[[Stage], str]
    expected: str


@contextmanager
def staged(root: Path) -> Iterator[Stage]:
    server = Server(root)
    server.add_user(_TARGET)
    server.add_user(_BYSTANDER)
    with server.model() as model:
        train(model)
    with server.settled() as daemon:
        yield Stage(server, daemon)


def _offer(stage: Stage, pieces: Iterable[bytes]) -> int:
    """The reply's code. No size is declared, so the daemon must read it all. Dots are not stuffed."""
    with smtplib.SMTP("127.0.0.1", stage.daemon.port(), "client.example", timeout=PATIENCE) as client:
        client.ehlo()
        client.mail("sender@example.net")
        client.rcpt(_TARGET)
        client.docmd("DATA")
        for piece in pieces:
            client.send(piece)
        return client.docmd(".")[0]


def _deliver(make: Callable[[], bytes], stage: Stage) -> str:
    raw, before = make(), stage.server.delivered(_TARGET)
    if (code := _offer(stage, [raw.replace(b"\n", b"\r\n")])) != 250:
        return f"refused with {code}"
    (file,) = stage.server.delivered(_TARGET) - before
    if not file.read_bytes().endswith(raw):
        return "altered"
    return "unscored" if label(file) == "unscored" else DELIVERED


def _of_size(size: int) -> bytes:
    """Exactly `size` bytes on the wire, where a line ends in CRLF."""
    head, line = letter("ham"), b"Here is one more line of the minutes of our long meeting.\n"
    lines, rest = divmod(size - len(head) - head.count(b"\n") - 2, len(line) + 1)
    return b"".join((head, line * lines, b"x" * rest, b"\n"))


def _endless(stage: Stage) -> str:
    code = _offer(stage, repeat(b"x" * (MIB - 2) + b"\r\n", 1024))
    return f"refused with {code}"


def _ten_at_once(stage: Stage) -> str:
    wire = _of_size(_LIMIT).replace(b"\n", b"\r\n")
    with ThreadPoolExecutor(10) as pool:
        codes = set(pool.map(partial(_offer, stage), [[wire]] * 10))
    return _SOME if codes - {452} == {250} else f"answered with {codes}"


def _many_parts() -> bytes:
    parts = "".join(f"--b\nContent-Type: text/plain\n\n{text('ham', n, 5)}\n" for n in range(10_000))
    return bytes(letter("ham", body=f"{parts}--b--", content_type="multipart/mixed; boundary=b"))


def _many_levels() -> bytes:
    down = "".join(f"--{n}x\nContent-Type: multipart/mixed; boundary={n + 1}x\n\n" for n in range(1000))
    up = "".join(f"--{n}x--\n" for n in range(1000, -1, -1))
    return bytes(letter("ham", 0, f"{down}--1000x\n\nhello\n{up}", "multipart/mixed; boundary=0x"))


def _nested(tags: str) -> bytes:
    return bytes(letter("ham", body=f"{tags}\n" * 200_000 + "hello", content_type="text/html"))


def _bomb(stage: Stage) -> str:
    """It lies in Junk, and an ordinary message behind it must still be learned."""
    server, frame = stage.server, zstandard.compress(b"spam\n" * (16 * MIB // 5))
    junk, spam = server.folder(_TARGET, JUNK), letter("spam", 1000)
    bomb = server.put(junk, zstandard.compress(letter("spam")) + frame * 256)
    server.put(junk, tagged(spam, "ham"))
    with server.model() as model:
        eventually(lambda: model.label_of(spam, _TARGET))
    refusal = re.search(rf"{bomb.name}.* more than", stage.daemon.output())
    return "skipped and logged; the rest is learned" if refusal else "not logged"


def _crowd(opening: bytes, drip: bytes, stage: Stage) -> str:
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with ExitStack() as stack:
        crowd = []
        for _ in range(_CROWD):
            crowd.append(stack.enter_context(socket.create_connection(("127.0.0.1", stage.daemon.port()))))
            crowd[-1].recv(1024)
            crowd[-1].sendall(opening)
        for number in range(5):
            for client in crowd:
                with suppress(OSError):  # It was sent away.
                    client.sendall(drip)
            if (result := _deliver(partial(letter, "ham", number), stage)) != DELIVERED:
                return result
    return _SERVED


def _stalled_in_large_messages(stage: Stage) -> str:
    """Between them they send all that the workers have room for, and then a byte now and then."""
    part = b"x" * (Limits().bytes_in_flight // 8)
    with ExitStack() as stack:
        stalled = []
        for _ in range(16):
            stalled.append(stack.enter_context(socket.create_connection(("127.0.0.1", stage.daemon.port()))))
            with suppress(OSError):  # It was sent away.
                stalled[-1].sendall(_UP_TO_DATA + part)
        for size in (1000, 1000, MIB, 20 * MIB):
            for client in stalled:
                with suppress(OSError):
                    client.sendall(b"x")
            if (result := _deliver(partial(_of_size, size), stage)) != DELIVERED:
                return result
    return _SERVED


def _message(make: Callable[[], bytes], expected: str = DELIVERED) -> Case:
    return Case(partial(_deliver, make), expected)


_LIMIT = Limits().message_bytes
_UP_TO_DATA = b"EHLO slow.example\r\nMAIL FROM:<>\r\nRCPT TO:<%b>\r\nDATA\r\n" % _TARGET.encode()

CASES = {
    "50 MiB message": _message(lambda: _of_size(_LIMIT)),
    "One byte more": _message(lambda: _of_size(_LIMIT + 1), "refused with 552"),
    "1 GiB message": Case(_endless, "refused with 552"),
    "10 MB line in the body": _message(lambda: letter("ham", body="word " * 2_000_000)),
    "10 MB line in the header": _message(lambda: b"Subject: " + b"word " * 2_000_000 + b"\n\nhello\n"),
    "10,000 MIME parts": _message(_many_parts),
    "1,000 levels of MIME": _message(_many_levels),
    "200,000 nested HTML blocks": _message(lambda: _nested("<div>")),
    "200,000 nested HTML tables and fonts": _message(lambda: _nested("<table><td><b><font>")),
    "Maildir file that expands to 4 GiB": Case(_bomb, "skipped and logged; the rest is learned"),
    "1,000 idle connections": Case(partial(_crowd, b"", b""), _SERVED),
    "1,000 connections dripping commands": Case(partial(_crowd, b"", b"NOOP\r\n"), _SERVED),
    "1,000 connections dripping a message": Case(partial(_crowd, _UP_TO_DATA, b"x"), _SERVED),
    "16 clients stalled in 16 MiB messages": Case(_stalled_in_large_messages, _SERVED),
    "Ten 50 MiB messages at once": Case(_ten_at_once, _SOME),
}
