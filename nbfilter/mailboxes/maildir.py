"""The layout of a Maildir tree: its folders, their messages and their flags. Trouble raises OSError."""

import base64
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from nbfilter.mailboxes.marks import KEYWORDS, Mark
from nbfilter.mailboxes.roles import INBOX

MESSAGE_DIRS = ("new", "cur")
KEYWORDS_FILE = "dovecot-keywords"
_NOT_FOLDERS = (*MESSAGE_DIRS, "tmp", "lost+found")
_FLAGS = {"S": Mark.SEEN, "R": Mark.ANSWERED, "T": Mark.DELETED}


def is_maildir(path: str | Path) -> bool:
    return os.path.isdir(f"{path}/cur") or os.path.isdir(f"{path}/new")


def is_barred(directory: str, listed: bool = False) -> bool:
    """Whether this process may not enter a directory or, if it is to be `listed`, read it."""
    try:
        os.stat(f"{directory}/.")
        if listed:
            os.scandir(directory).close()
    except OSError as error:
        return isinstance(error, PermissionError)
    return False


def folders(root: str | Path) -> dict[str, str]:
    """Each folder's path by the name that the server gives it, in Maildir++ and in LAYOUT=fs."""
    found = {INBOX: str(root)} if is_maildir(root) else {}
    for path in _subfolders(str(root)):
        found.setdefault(folder_name(os.path.relpath(path, root)), path)
    return found


def _subfolders(parent: str) -> Iterator[str]:
    with os.scandir(parent) as entries:
        # A link is an alias of another folder or leads to someone else's. Dovecot deletes by way of "..".
        paths = sorted(
            entry.path
            for entry in entries
            if entry.is_dir(follow_symlinks=False)
            and entry.name not in _NOT_FOLDERS
            and not entry.name.startswith("..")
        )
    for path in paths:
        # A folder that we may not enter has not been deleted, and reading it will say what is wrong.
        if is_maildir(path) or is_barred(path):
            yield path
        if not os.path.basename(path).startswith("."):
            with suppress(FileNotFoundError, PermissionError):
                yield from _subfolders(path)


def folder_name(relative_path: str) -> str:
    """Decode modified UTF-7 (RFC 3501 section 5.1.3). A name that is kept in UTF-8 passes unchanged."""
    name = printable(relative_path.removeprefix("."))
    if name.upper() == INBOX:
        return INBOX
    try:
        return re.sub(r"&([A-Za-z0-9+,]*)-", _unshifted, name)
    except ValueError:
        return name


def _unshifted(run: re.Match[str]) -> str:
    return base64.b64decode(run[1] + "==", altchars=b"+,").decode("utf-16-be") or "&"


def directory_name(name: str) -> str:
    """Where Maildir++ keeps the folder of this name."""
    return "." + re.sub(r"[^ -~]+", _shifted, name.replace("/", ".").replace("&", "&-"))


def _shifted(run: re.Match[str]) -> str:
    return f"&{base64.b64encode(run[0].encode('utf-16-be'), altchars=b'+,').decode().rstrip('=')}-"


def printable(file_name: str) -> str:
    """A file name as text that can be stored, though its bytes may not be UTF-8."""
    return file_name if file_name.isascii() else os.fsencode(file_name).decode(errors="backslashreplace")


def message_files(folder: str | Path) -> Iterator[str]:
    """Paths within the folder. `new` comes first, so a message that goes on to `cur` is not missed."""
    for part in MESSAGE_DIRS:
        with suppress(FileNotFoundError), os.scandir(f"{folder}/{part}") as entries:
            for entry in entries:
                if entry.name[0] != "." and entry.is_file(follow_symlinks=False):
                    yield f"{part}/{entry.name}"


def message_key(file: str) -> str:
    """The part of a message's path that a change of flags leaves alone."""
    return printable(file.rpartition("/")[2].partition(":")[0])


class Flags:
    """Reads file names in one folder, each of which has its own letters for keywords."""

    def __init__(self, folder: str | Path) -> None:
        self._letters = dict(_FLAGS)
        self._known: dict[str, Mark] = {}
        with suppress(FileNotFoundError):
            table = Path(folder, KEYWORDS_FILE).read_text("ascii", "replace")
            for number, keyword in re.findall(r"(?m)^(\d\d?) (\S+)", table):
                self._letters[chr(ord("a") + int(number))] = KEYWORDS.get(keyword.lower(), Mark.NONE)

    def of(self, file: str) -> Mark:
        letters = file.partition(":2,")[2]
        if letters not in self._known:
            self._known[letters] = Mark(sum({self._letters.get(letter, 0) for letter in letters}))
        return self._known[letters]
