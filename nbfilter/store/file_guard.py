"""Notice that an SQLite file was emptied, or that another was moved or copied over it.

SQLite cannot tell which file a write-ahead log belongs to, and would write the old file's pages into the new
one. So each file holds a random token, and a `-guard` file beside it records whose log this is. Each
process that has the database open holds a shared lock on that. Trouble is a DamagedFileError or an OSError.
"""

import fcntl
import logging
import os
import secrets
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path
from struct import Struct
from typing import NamedTuple

from nbfilter.errors import DamagedFileError
from nbfilter.store.database import Session

log = logging.getLogger(__name__)

_LOG_SUFFIXES = ("-wal", "-shm")
SUFFIX = "-guard"
COMPANIONS = (*_LOG_SUFFIXES, SUFFIX)
_RECORD = Struct("<qq")
# A checkpoint after VACUUM moves tables, so a look in the middle of it can be misled.
_PAUSES = (0.01, 0.05, 0.2)


class _Contents(NamedTuple):
    """What the file holds without its log. `head` only ever grows, so an older copy of it is told too."""

    token: int
    head: int

    def follows(self, earlier: "_Contents") -> bool:
        return self.token == earlier.token and self.head >= earlier.head


def add_token(session: Session) -> None:
    session.run("CREATE TABLE IF NOT EXISTS file AS SELECT ? AS token", [secrets.randbits(63)])


class FileGuard:
    """Made before the first connection to the file, and closed after the last."""

    def __init__(self, location: str) -> None:
        self._location = location
        self._path = os.path.realpath(location)
        self._problem = ""
        self._known: _Contents | None = None
        self._stamp = (0, 0)
        found = os.stat(self._path)
        self._inode = found.st_ino
        if not found.st_size:
            raise DamagedFileError(
                f"the database {location} is an empty file; run `nbfilter db restore FILE`, "
                "or delete it to start from nothing"
            )
        self._descriptor: int | None = None
        if os.path.exists(self._path + SUFFIX):
            try:
                self._join()
            except BaseException:
                self.close()
                raise

    def start(self) -> None:
        """Once the file is known to be ours, as nothing may be put beside another program's."""
        if self._descriptor is None:
            self._join()
        self.check()

    def check(self) -> None:
        """Before each use. Once it has failed it always does, as the connections hold the old file's log."""
        if not self._problem:
            self._problem = self._look()
        if self._problem:
            raise DamagedFileError(self._explained(self._problem))

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None

    def _look(self) -> str:
        try:
            found = os.stat(self._path)
        except FileNotFoundError:
            return "deleted"
        if found.st_ino != self._inode:
            return "replaced"
        if (stamp := (found.st_mtime_ns, found.st_size)) == self._stamp:
            return ""
        if not found.st_size:
            return "emptied"
        # Taken first, as another thread may meanwhile see a later state.
        known = self._known
        contents = self._settled_contents(known)
        if known and not (contents and contents.follows(known)):
            return "replaced"
        if contents and contents.token and contents != known and self._descriptor is not None:
            self._known = contents
            with suppress(OSError):
                os.pwrite(self._descriptor, _RECORD.pack(*contents), 0)
        self._stamp = stamp
        return ""

    def _join(self) -> None:
        owner = os.stat(self._path)
        self._descriptor = os.open(
            self._path + SUFFIX, os.O_CREAT | os.O_RDWR | os.O_NOFOLLOW, owner.st_mode & 0o660
        )
        # As SQLite does for the log, so that root's commands do not shut the daemon out.
        with suppress(PermissionError):
            os.fchown(self._descriptor, owner.st_uid, owner.st_gid)
            os.fchmod(self._descriptor, owner.st_mode & 0o660)
        fcntl.flock(self._descriptor, fcntl.LOCK_SH)
        if self._is_another_file(self._descriptor):
            try:
                fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise DamagedFileError(self._explained("replaced")) from None
            if self._is_another_file(self._descriptor):
                self._drop_log()
                os.ftruncate(self._descriptor, 0)
            fcntl.flock(self._descriptor, fcntl.LOCK_SH)

    def _is_another_file(self, descriptor: int) -> bool:
        record = os.pread(descriptor, _RECORD.size, 0)
        if len(record) < _RECORD.size:
            return False
        recorded = _Contents(*_RECORD.unpack(record))
        contents = self._settled_contents(recorded)
        # A file that a crash left in the middle of a checkpoint may be unreadable without its log.
        if contents is None or contents.follows(recorded):
            return False
        # A power cut may have kept the record and lost the checkpoint, which the log then makes good.
        has_rebooted = os.fstat(descriptor).st_mtime < time.time() - time.monotonic()
        return not (has_rebooted and contents.token in (0, recorded.token))

    def _settled_contents(self, earlier: _Contents | None) -> _Contents | None:
        for pause in _PAUSES:
            contents = self._contents()
            if earlier is None or (contents and contents.follows(earlier)):
                return contents
            time.sleep(pause)
        return self._contents()

    def _drop_log(self) -> None:
        with suppress(FileNotFoundError):
            if os.path.getsize(f"{self._path}-wal"):
                log.warning("%s was replaced, so the -wal file of the one before is dropped", self._location)
        for suffix in _LOG_SUFFIXES:
            Path(self._path + suffix).unlink(missing_ok=True)

    def _contents(self) -> _Contents | None:
        """It is read by SQLite, as to close any other descriptor of the file would drop SQLite's locks."""
        uri = f"{Path(self._path).as_uri()}?immutable=1"
        with suppress(sqlite3.Error, UnicodeError), closing(sqlite3.connect(uri, uri=True)) as file:
            # During a checkpoint the header counts pages that are yet to be written, which this allows.
            file.execute("PRAGMA writable_schema = ON")
            if not file.execute("SELECT 1 FROM sqlite_master WHERE name = 'file'").fetchall():
                return _Contents(0, 0)
            match file.execute("SELECT token, head FROM file, state").fetchall():
                case [(int(token), int(head))]:
                    return _Contents(token, head)
        return None

    def _explained(self, problem: str) -> str:
        return (
            f"the database {self._location} was {problem} while in use; restart the daemon. "
            "`nbfilter db restore FILE` is the safe way to put a backup in place"
        )
