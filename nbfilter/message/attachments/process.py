"""Have attachments parsed in a child process, where a hang or a crash costs only their words.

A child is a new interpreter and not a fork, so any thread may start one. It is kept for later files.
"""

import logging
import marshal
import os
import socket
import subprocess
import sys
from contextlib import suppress
from multiprocessing.util import Finalize
from typing import NamedTuple

from nbfilter.message.attachments.child import DAMAGED, PATIENCE_SECONDS, TOO_COSTLY
from nbfilter.message.attachments.kinds import File, Kind

log = logging.getLogger(__name__)

_PROGRAM = (
    "import sys; sys.path[:] = sys.argv[2:]; "
    "from nbfilter.message.attachments.child import serve; serve(int(sys.argv[1]))"
)
# As many as the daemon has threads that score.
_MOST_IDLE = 4
# A child is then replaced, so that what a parser leaks cannot count against a later file.
_FILES_EACH = 500

# By the process that started them, since a fork must not use its parent's. A lock could be forked while held.
_idle: dict[int, list["_Child"]] = {}


class Parsed(NamedTuple):
    """`flaw` is empty if all went well. `seconds` is the CPU time to count for it."""

    files: list[File]
    flaw: bytes
    seconds: float


def parse(kind: Kind, file: File, seconds: float, room: int) -> Parsed:
    """What the file holds, up to `room` bytes."""
    idle = _idle.setdefault(os.getpid(), [])
    try:
        child = _take(idle)
    except OSError as error:
        log.error("cannot start the process that reads attachments: %s", error)
        return Parsed([], DAMAGED, seconds)
    parsed = child.parse(kind, file, seconds, room)
    if parsed.flaw != TOO_COSTLY and child.files < _FILES_EACH and len(idle) < _MOST_IDLE:
        idle.append(child)
    else:
        child.stop()
    return parsed


def _take(idle: list["_Child"]) -> "_Child":
    with suppress(IndexError):
        while (child := idle.pop()).process.poll() is not None:
            child.stop()
        return child
    return _Child()


class _Child:
    def __init__(self) -> None:
        self._line, theirs = socket.socketpair()
        with theirs:
            theirs.setblocking(True)  # Whatever default time-out the program has set.
            try:
                # In a session of its own, so that a Ctrl-C which the parent survives costs no words.
                self.process = subprocess.Popen(
                    [sys.executable, "-P", "-c", _PROGRAM, str(os.getpid()), *map(str, sys.path)],
                    stdin=theirs.fileno(),
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    start_new_session=True,
                )
            except OSError:
                self._line.close()
                raise
        self._line.settimeout(PATIENCE_SECONDS)
        self.files = 0
        # Also called if an exception drops the child, and at exit: unlike atexit, even in a forked worker.
        self.stop = Finalize(self, _stop, (self.process, self._line), exitpriority=0)

    def parse(self, kind: Kind, file: File, seconds: float, room: int) -> Parsed:
        self.files += 1
        found = []
        try:
            # The data follows as it is, since marshalling would copy it at both ends.
            self._line.sendall(marshal.dumps((kind.name.lower(), len(file.data), file[1:], seconds, room)))
            self._line.sendall(file.data)
            with self._line.makefile("rb") as answers:
                while len(answer := marshal.load(answers)) == len(File._fields):
                    found.append(File(*answer))
            parsed = Parsed(found, *answer)
        except (OSError, EOFError, ValueError):
            self.stop()
            log.warning(
                "an attachment was not read whole: the %s parser ended with %s",
                kind.name,
                self.process.returncode,
            )
            parsed = Parsed(found, TOO_COSTLY, seconds)
        # How far it came depends on the machine. The first page or the body hardly does.
        return Parsed(found[:1], TOO_COSTLY, seconds) if parsed.flaw == TOO_COSTLY else parsed


def _stop(process: "subprocess.Popen[bytes]", line: socket.socket) -> None:
    line.close()
    process.kill()
    process.wait()
