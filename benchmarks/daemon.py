"""Run the real daemon for a benchmark. If it dies, logs an error or is stuck, that is an NBFilterError."""

import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from nbfilter.errors import NBFilterError

_PATIENCE_SECONDS = 900


class Daemon:
    """`began` is when it was launched, by `time.monotonic`."""

    def __init__(self, process: subprocess.Popen[bytes], log: Path, began: float) -> None:
        self.pid = process.pid
        self.began = began
        self._process = process
        self._log = log

    def output(self) -> str:
        return self._log.read_text(errors="replace")

    def port(self) -> int:
        """The first listener's."""
        return int(re.findall(r"^Listening .* on \S+:(\d+),", self.output(), re.M)[0])

    def wait_until(self, condition: Callable[[], object], pause: float = 0.02) -> None:
        give_up_at = time.monotonic() + _PATIENCE_SECONDS
        while not condition():
            output = self.output()
            if fault := re.search(r"^\S+ \S+ ERROR (.*)", output, re.M):
                raise NBFilterError(f"the daemon logged an error: {fault[1]}")
            if self._process.poll() is not None or time.monotonic() > give_up_at:
                raise NBFilterError(f"the daemon died or is stuck; its log ends {output[-500:]!r}")
            time.sleep(pause)


@contextmanager
def serving(config: Path) -> Iterator[Daemon]:
    """`nbfilter serve`, ready on entry. Its log is beside the config."""
    log = config.with_suffix(".log")
    command = [sys.executable, "-m", "nbfilter", "--config", str(config), "serve"]
    began = time.monotonic()
    with log.open("wb") as sink, subprocess.Popen(command, stdout=sink, stderr=sink) as process:
        try:
            daemon = Daemon(process, log, began)
            daemon.wait_until(lambda: "\nReady" in daemon.output())
            yield daemon
        finally:
            process.terminate()
