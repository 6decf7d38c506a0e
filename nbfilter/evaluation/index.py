"""An index file: `class path [user [start]]` a line, oldest first. A bad line is an InputError."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from nbfilter.engine import classes
from nbfilter.engine.input_checks import checked_user
from nbfilter.engine.users import user_of
from nbfilter.errors import InputError
from nbfilter.lessons import Folder
from nbfilter.mailboxes.sources import Source, messages, readable

Labelled = tuple[Source, str | Folder]


class Mail(NamedTuple):
    """A labelled message at a site. With `start`, it lay in its user's mailbox before the filter came."""

    source: Source
    label: str | Folder
    user: str | None = None
    start: bool = False


def is_index(path: Path) -> bool:
    """Any plain file that is not an mbox."""
    if not path.is_file():
        return False
    first = next(messages(path), None)
    return first is not None and first.length is None


def read_site(path: Path) -> list[Mail]:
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


def _entry(line: str, base: Path) -> Mail:
    # Where a tab ends the class, its name may hold spaces.
    fields = line.split("\t" if "\t" in line else None, 1)
    if len(fields) < 2:
        raise InputError(f"expected a class and then a path, but found {line[:80]!r}")
    label = classes.checked(fields[0])
    name, *more = re.split(r" *\t[\t ]*", fields[1].strip())
    if more[1:] not in ([], ["start"]) or more == ["start"]:
        raise InputError(
            f"only a user, and then the word start, may follow the path, but found {line[:80]!r}"
        )
    path = os.path.join(base, name)
    if not os.path.isfile(path):
        raise InputError(f"there is no file {path[:300]!r}")
    return Mail(Source(name, path), label, user_of(checked_user(more[0])) if more else None, len(more) > 1)
