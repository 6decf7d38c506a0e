"""Run the real `nbfilter` executable: one command, or the daemon."""

import os
import re
import signal
import smtplib
import subprocess
import sysconfig
import tempfile
import time
from contextlib import suppress
from pathlib import Path

EXECUTABLE = str(Path(sysconfig.get_path("scripts"), "nbfilter"))
PATIENCE = 60


def nbfilter(*arguments, stdin=b"", executable=EXECUTABLE, **options):
    """The finished process, with its output as bytes."""
    command = [executable, *map(str, arguments)]
    return subprocess.run(command, input=stdin, capture_output=True, timeout=PATIENCE, **options)


def complaint(result):
    """The one line that a failed command printed."""
    assert result.returncode == 1, result
    (line,) = result.stderr.decode().splitlines()
    assert line.startswith("nbfilter: ")
    return line


def eventually(condition):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return value


class Daemon:
    """`nbfilter OPTIONS serve`, ready on entry and gone on exit. Give listeners port 0 and read `ports`."""

    def __init__(self, *options, executable=EXECUTABLE, cwd=None):
        self._command = [executable, *map(str, options), "serve"]
        self._cwd = cwd

    def __enter__(self):
        self._log = tempfile.NamedTemporaryFile()
        self.process = subprocess.Popen(
            self._command, cwd=self._cwd, stdout=self._log, stderr=self._log, start_new_session=True
        )
        try:
            eventually(lambda: "\nReady" in self.output or self.process.poll() is not None)
            assert self.process.poll() is None, self.output
        except BaseException:
            self.__exit__()
            raise
        self.ports = [int(port) for port in re.findall(r"^Listening .* on \S+:(\d+),", self.output, re.M)]
        return self

    def __exit__(self, *_):
        try:
            self.stop()
        finally:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            print(self.output)  # pytest shows it if the test failed.
            self._log.close()

    @property
    def output(self):
        return Path(self._log.name).read_text()

    def children(self):
        pid = self.process.pid
        return {int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()}

    def client(self):
        return smtplib.SMTP("127.0.0.1", self.ports[0], local_hostname="client.example", timeout=PATIENCE)

    def send(self, raw, to="ann@example.org"):
        with self.client() as client:
            client.sendmail("sender@example.net", to, raw)

    def stop(self):
        """The exit status."""
        self.process.terminate()
        return self.process.wait(PATIENCE)
