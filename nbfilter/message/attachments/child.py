"""The program that parses attachments for `process.py`, one at a time. Its standard input is a socket.

The kernel ends it when a file has used its CPU time, and refuses it memory past a limit. It leaves when its
parent has gone.
"""

import marshal
import os
import resource
import select
import signal
import socket
import time
from contextlib import suppress
from importlib import import_module

from nbfilter.message.attachments.kinds import Encrypted, File

# Flaws.
ENCRYPTED, DAMAGED, TOO_COSTLY = b"encrypted", b"attachment-unreadable", b"attachment-too-costly"
# For a parser that waits and so uses no CPU. It is long, so that a busy machine never reaches it.
PATIENCE_SECONDS = 30
_MEMORY_BYTES = 256 * 1024 * 1024
# A fork of the parent may hold the socket open after the parent's death.
_PARENT_CHECK_SECONDS = 1.0


def serve(parent: int) -> None:
    """Each request is answered with a tuple for each file found, and then the flaw and the CPU time."""
    _limit(resource.RLIMIT_CORE, 0)
    _limit(resource.RLIMIT_AS, _MEMORY_BYTES)
    # What the parent blocks or ignores is inherited.
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    for number in (signal.SIGPROF, signal.SIGALRM):
        signal.signal(number, signal.SIG_DFL)
    with socket.socket(fileno=0) as line, line.makefile("rb") as requests:
        while os.getppid() == parent:
            if select.select([line], [], [], _PARENT_CHECK_SECONDS)[0]:
                if not requests.peek():
                    return
                signal.alarm(PATIENCE_SECONDS)
                parser, size, labels, seconds, room = marshal.load(requests)
                _answer(line, parser, File(requests.read(size), *labels), seconds, room)
                signal.alarm(0)


def _limit(name: int, most: int) -> None:
    _, hard = resource.getrlimit(name)
    with suppress(ValueError):  # macOS has no limit on memory.
        resource.setrlimit(name, (most if hard == resource.RLIM_INFINITY else min(most, hard), hard))


def _answer(line: socket.socket, parser: str, file: File, seconds: float, room: int) -> None:
    # Before the clock starts, so that the first file has as long as any other.
    read = import_module(f"{__package__}.{parser}").read
    began, flaw = time.thread_time(), b""
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        for found in read(file):
            line.sendall(marshal.dumps((found.data[:room], *found[1:])))
            if (room := room - len(found.data)) <= 0:
                break
    except Encrypted:
        flaw = ENCRYPTED
    except MemoryError:
        flaw = TOO_COSTLY
    except Exception:
        flaw = DAMAGED
    signal.setitimer(signal.ITIMER_PROF, 0)
    line.sendall(marshal.dumps((flaw, time.thread_time() - began)))
