"""Other learning filters, driven through their own commands. One that is absent or fails is an InputError."""

import re
import subprocess
from collections.abc import Container
from pathlib import Path

from benchmarks.learners import Answer
from nbfilter.errors import InputError
from nbfilter.verdict import HAM, SPAM, UNSURE

_NOTHING_LEARNED = Answer(UNSURE, UNSURE, 0.0)


class _Program:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._classes: list[str] = []

    def close(self) -> None:
        """Nothing stays open between two commands."""

    def _number(self, label: str) -> int:
        """Classes go by number, so that no folder's name is read as a path or as program text."""
        if label not in self._classes:
            self._classes.append(label)
        return self._classes.index(label)

    def _run(self, command: list[str], raw: bytes, good: Container[int] = (0,)) -> tuple[int, bytes]:
        try:
            done = subprocess.run(command, input=raw, capture_output=True, cwd=self._folder, check=False)
        except OSError as error:
            raise InputError(f"cannot run {command[0]}: {error.strerror}") from error
        if done.returncode not in good:
            raise InputError(f"{command[0]} ended with status {done.returncode}: {done.stderr[:200]!r}")
        return done.returncode, done.stdout


class Bogofilter(_Program):
    """Built-in defaults: `-C` keeps any configuration file out."""

    _COMMAND = ("bogofilter", "-C", "-d", ".")
    _BY_STATUS = (SPAM, HAM, UNSURE)
    _ROBX = 0.52  # Its score for unknown words. With no word list yet, it fails instead of giving this.

    def classify(self, raw: bytes) -> Answer:
        if not self._classes:
            return Answer(UNSURE, UNSURE, self._ROBX)
        status, output = self._run([*self._COMMAND, "-TT"], raw, range(len(self._BY_STATUS)))
        score = float(output)
        return Answer(self._BY_STATUS[status], SPAM if score > 0.5 else HAM, score)

    def learn(self, raw: bytes, label: str) -> None:
        self._number(label)
        self._run([*self._COMMAND, "-s" if label == SPAM else "-n"], raw)


class Crm114(_Program):
    """OSB on the start of a message. It takes a lesson only if its pR for that class is below a margin."""

    _FLAGS = "<osb unique microgroom>"
    _BYTES = 16_000
    _MARGIN = 10
    _PR = re.compile(rb"^#\d+ \(.*pR: *(\S+)", re.MULTILINE)

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._latest: tuple[bytes, dict[str, float]] | None = None

    def classify(self, raw: bytes) -> Answer:
        odds = self._odds(raw)
        if not odds:
            return _NOTHING_LEARNED
        best = max(odds, key=odds.__getitem__)
        return Answer(best, best, odds.get(SPAM, 0.0))

    def learn(self, raw: bytes, label: str) -> None:
        if not self._classes and label in (SPAM, HAM):
            # CRM114 is set up with both files, empty, so it scores even while it has seen one class only.
            for name in (SPAM, HAM):
                self._crm(f"learn {self._FLAGS} ({self._number(name)}.css)", b"")
            self._latest = None
        if self._odds(raw).get(label, 0.0) < self._MARGIN:
            self._crm(f"learn {self._FLAGS} ({self._number(label)}.css)", raw)
            self._latest = None

    def _odds(self, raw: bytes) -> dict[str, float]:
        if len(self._classes) < 2:
            return dict.fromkeys(self._classes, 0.0)
        if self._latest is None or self._latest[0] != raw:
            files = " ".join(f"{number}.css" for number in range(len(self._classes)))
            program = f"isolate (:s:); classify {self._FLAGS} ({files}) (:s:); output /:*:s:/"
            found = map(float, self._PR.findall(self._crm(program, raw)))
            self._latest = raw, dict(zip(self._classes, found, strict=True))
        return self._latest[1]

    def _crm(self, program: str, raw: bytes) -> bytes:
        return self._run(["crm", f"-{{ {program} }}"], raw[: self._BYTES])[1]


class Ifile(_Program):
    """Built-in defaults. It names a folder, and has no score for spam."""

    _COMMAND = ("ifile", "--db-file=idata", "--verbosity=0")

    def classify(self, raw: bytes) -> Answer:
        if not self._classes:
            return _NOTHING_LEARNED
        best = self._classes[int(self._run([*self._COMMAND, "--query"], raw)[1].split()[0])]
        return Answer(best, best, 0.0)

    def learn(self, raw: bytes, label: str) -> None:
        self._run([*self._COMMAND, f"--insert={self._number(label)}"], raw)
