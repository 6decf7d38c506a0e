"""A Maildir tree as a source of feedback. It is only read, and trouble raises OSError or InputError."""

import errno
import os
import time
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress

from nbfilter.feedback.listings import FolderState, Listing
from nbfilter.mailboxes import maildir
from nbfilter.mailboxes.compression import read_message
from nbfilter.mailboxes.inodes import file_number
from nbfilter.mailboxes.roles import Roles, is_sent

# File times are coarse: a second change soon after the first can leave them as they were.
_SETTLED_NANOSECONDS = 2_000_000_000
_TRIES = 3


class MaildirView:
    """`touched` holds the paths that events have named. Unless `thorough`, nothing else is looked at."""

    def __init__(self, root: str, roles: Roles, touched: Collection[str] = (), thorough: bool = True) -> None:
        self.paths = maildir.folders(root, roles)
        self._thorough = thorough
        self.folders = {
            name: FolderState(roles.of(name), str(os.stat(path).st_ino), is_sent(name))
            for name, path in self.paths.items()
        }
        self._files: dict[str, dict[str, str]] = defaultdict(dict)
        self._listed: set[str] = set()
        self._scopes: dict[str, set[str]] = defaultdict(set)
        self._new_keywords: set[str] = set()
        self._look_at(touched)
        self._left = {
            key
            for name, keys in self._scopes.items()
            for key in keys
            if key not in self._files[name] or "T" in self._files[name][key].partition(":2,")[2]
        }

    def _look_at(self, touched: Collection[str]) -> None:
        names = {path: name for name, path in self.paths.items()}
        for path in sorted(touched, key=os.path.basename):
            parent, leaf = os.path.split(path)
            folder, part = os.path.split(parent)
            if leaf == maildir.KEYWORDS_FILE and parent in names:
                self._new_keywords.add(names[parent])
            elif folder in names and part in maildir.MESSAGE_DIRS and not leaf.startswith("."):
                key = maildir.message_key(leaf)
                self._scopes[names[folder]].add(key)
                if os.path.isfile(path) and not os.path.islink(path):
                    self._files[names[folder]][key] = f"{part}/{leaf}"

    def listing(self, folder: str, stamp: str | None) -> Listing | None:
        scope: set[str] | None = self._scopes[folder]
        # A move keeps the file's name, so one that was too quick for us to read at its source still shows.
        moved = self._left & self._scopes[folder]
        current = ""
        if self._thorough or stamp is None or folder in self._new_keywords:
            current = self._stamp(folder)
            if current and current == stamp:
                return None
            scope = None
            self._list(folder)
        elif not scope:
            return None
        flags = maildir.Flags(self.paths[folder])
        files = self._files[folder]
        # A folder that was renamed since this view was made would pass for one that was emptied.
        if str(os.stat(self.paths[folder]).st_ino) != self.folders[folder].uid:
            raise FileNotFoundError(errno.ENOENT, "another folder has taken its name")
        return Listing({key: flags.of(files[key]) for key in sorted(files)}, current, scope, moved)

    def read(self, folder: str, key: str) -> bytes | None:
        if folder not in self.paths:
            return None
        for _ in range(_TRIES):
            if file := self._files[folder].get(key):
                with suppress(FileNotFoundError):
                    return read_message(f"{self.paths[folder]}/{file}")
            elif folder in self._listed:
                break
            self._list(folder)
        return None

    def file_number(self, folder: str, key: str) -> int:
        file = self._files[folder].get(key)
        return file_number(f"{self.paths[folder]}/{file}") if file else 0

    def path(self, folder: str, key: str) -> str | None:
        """Where the message's file is now, or None if it is no longer there."""
        file = self._files[folder].get(key)
        if folder not in self._listed if file is None else not os.path.exists(f"{self.paths[folder]}/{file}"):
            self._list(folder)
            file = self._files[folder].get(key)
        return file and f"{self.paths[folder]}/{file}"

    def _list(self, folder: str) -> None:
        """A file that is renamed while its directory is being read can be missed, so then read it again."""
        files: dict[str, str] = {}
        for _ in range(_TRIES):
            before = self._change_times(folder)
            files.update((maildir.message_key(f), f) for f in maildir.message_files(self.paths[folder]))
            if self._change_times(folder) == before:
                break
        self._files[folder] = files
        self._listed.add(folder)

    def _stamp(self, folder: str) -> str:
        times = self._change_times(folder)
        settled = time.time_ns() - max(times, default=0) > _SETTLED_NANOSECONDS
        return " ".join(map(str, times)) if settled else ""

    def _change_times(self, folder: str) -> list[int]:
        times = []
        for part in (*maildir.MESSAGE_DIRS, maildir.KEYWORDS_FILE):
            with suppress(FileNotFoundError):
                times.append(os.stat(f"{self.paths[folder]}/{part}").st_ctime_ns)
        return times
