"""Run other programs. One that fails is an NBFilterError, and one that is absent raises OSError."""

import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

from nbfilter.errors import NBFilterError

Command = Sequence[str | Path]

NBFILTER = Path(sys.executable).with_name("nbfilter")
_START_SECONDS = 180


class Service(NamedTuple):
    port: int
    pid: int


def timed(command: Command, given: bytes = b"", good: Container[int] = (0,)) -> float:
    """The seconds that the whole process takes."""
    found = _found(command)
    began = time.perf_counter()
    done = subprocess.run(found, input=given, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=False)
    if done.returncode not in good:
        raise NBFilterError(f"{command[0]} ended with status {done.returncode}: {done.stderr[-300:]!r}")
    return time.perf_counter() - began


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def as_root(*options: str) -> tuple[str, ...]:
    """Options that name an account to change to, which a server needs and takes only from root."""
    return options if os.geteuid() == 0 else ()


@contextmanager
def running(command: Command, port: int) -> Iterator[Service]:
    """On entry it accepts connections on that port."""
    with TemporaryFile() as log, subprocess.Popen(_found(command), stdout=log, stderr=log) as process:
        try:
            give_up_at = time.monotonic() + _START_SECONDS
            while not _accepts(port):
                if process.poll() is not None or time.monotonic() > give_up_at:
                    log.seek(0)
                    raise NBFilterError(f"{command[0]} did not start: {log.read()[-500:]!r}")
                time.sleep(0.02)
            yield Service(port, process.pid)
        finally:
            process.terminate()


@contextmanager
def sink(*options: str) -> Iterator[Service]:
    """Postfix's smtp-sink, which throws mail away."""
    port = free_port()
    with running(["smtp-sink", *as_root("-u", "nobody"), *options, f"127.0.0.1:{port}", "256"], port) as up:
        yield up


def _found(command: Command) -> Command:
    return [
        shutil.which(command[0], path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin"])) or command[0],
        *command[1:],
    ]


def _accepts(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
