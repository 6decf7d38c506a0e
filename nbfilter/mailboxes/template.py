"""From a user to their Maildir and back. An address that is no safe file name raises InputError."""

import glob
import os
import re
from pathlib import Path

from nbfilter.config.folders import PLACEHOLDER
from nbfilter.errors import InputError
from nbfilter.mailboxes.maildir import is_barred

NAME_BYTES = 255
_UNSAFE = re.compile(r"^$|^\.|[/\\\x00-\x1f\x7f\ud800-\udfff]")


def expand(template: str, user: str) -> Path:
    local, _, domain = user.rpartition("@") if "@" in user else (user, "", "")
    values = {"user": user, "local": local, "domain": domain}

    def fill(placeholder: re.Match[str]) -> str:
        value = values[placeholder[1]]
        if _UNSAFE.search(value):
            raise InputError(f"the address {user[:80]!r} cannot name a Maildir")
        return value

    path = Path(PLACEHOLDER.sub(fill, template))
    if any(len(os.fsencode(part)) > NAME_BYTES for part in path.parts):
        raise InputError(f"the address {user[:80]!r} is too long to name a Maildir")
    return path


def fixed_part(template: str) -> Path:
    """The folder that holds every user's Maildir: the path as far as its first placeholder."""
    first = PLACEHOLDER.search(template)
    return Path(os.path.dirname(template[: first.start()]) if first else template)


def discover(template: str) -> dict[str, str]:
    """Every existing path that fits a template, with its user. With no domain that is the local part."""
    pieces = PLACEHOLDER.split(str(Path(template)))
    texts, names = pieces[::2], pieces[1::2]
    shape = re.compile("([^/]+)".join(map(re.escape, texts)))
    users = {}
    for path in glob.iglob(_pattern(template)):
        if match := shape.fullmatch(path):
            values = dict(zip(names, match.groups(), strict=True))
            address = "@".join(values[name] for name in ("local", "domain") if name in values)
            if not _UNSAFE.search(user := values.get("user", address)):
                users[path] = user
    return users


def barred(template: str) -> set[str]:
    """The directories that this process may not enter on its way to a template's Maildirs."""
    found: set[str] = set()
    path, listed = Path(template), True
    for level in (path, *path.parents):
        found.update(match for match in glob.iglob(_pattern(str(level))) if is_barred(match, listed))
        listed = bool(PLACEHOLDER.search(level.name))
    return found


def _pattern(template: str) -> str:
    return "*".join(map(glob.escape, PLACEHOLDER.split(str(Path(template)))[::2]))
