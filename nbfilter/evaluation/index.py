"""An index file: `class path` a line, in order of arrival. A bad line is an InputError that names it."""

import os
from pathlib import Path

from nbfilter.engine import classes
from nbfilter.errors import InputError
from nbfilter.lessons import Folder
from nbfilter.mailboxes.sources import Source, messages, readable

Labelled = tuple[Source, str | Folder]


def is_index(path: Path) -> bool:
    """Any plain file that is not an mbox."""
    if not path.is_file():
        return False
    first = next(messages(path), None)
    return first is not None and first.length is None


def read_index(path: Path) -> list[Labelled]:
    """Every line is checked before any mail is read, so that a long run cannot fail at its end."""
    found = []
    with readable(path), open(path, encoding="utf-8-sig", errors="surrogateescape") as lines:
        for number, line in enumerate(map(str.strip, lines), 1):
            try:
                if line:
                    found.append(_entry(line, path.parent))
            except InputError as error:
                raise InputError(f"{path}, line {number}: {error}") from None
    return found


def _entry(line: str, base: Path) -> Labelled:
    # Where a tab ends the class, its name may hold spaces.
    fields = line.split("\t" if "\t" in line else None, 1)
    if len(fields) < 2:
        raise InputError(f"expected a class and then a path, but found {line[:80]!r}")
    label, name = classes.checked(fields[0]), fields[1].strip()
    path = os.path.join(base, name)
    if not os.path.isfile(path):
        raise InputError(f"there is no file {path[:300]!r}")
    return Source(name, path), label
