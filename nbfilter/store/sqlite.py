"""The SQLite database. A foreign or newer file is refused untouched; every failure is a StoreError."""

import fcntl
import os
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from functools import partial
from pathlib import Path

from nbfilter.errors import DamagedFileError, StoreError
from nbfilter.store.database import Row, Session
from nbfilter.store.file_guard import COMPANIONS, FileGuard, add_token
from nbfilter.store.schema import FORMAT, known_format

IN_MEMORY = ":memory:"
_APPLICATION_ID = int.from_bytes(b"nbfl")
_LOCK_SECONDS = 10.0
_WAL_STEP_BYTES = 16 << 20
_WAL_WAIT_SECONDS = 0.1
_LAYOUT = ("PRAGMA page_size = 8192", "PRAGMA auto_vacuum = INCREMENTAL", "PRAGMA journal_mode = WAL")
_CAUSES = {
    sqlite3.SQLITE_BUSY: "is locked by another program",
    sqlite3.SQLITE_NOTADB: "is not an nbfilter database",
    sqlite3.SQLITE_CANTOPEN: "cannot be opened: check the path, and its own and its folder's permissions",
    sqlite3.SQLITE_READONLY: "cannot be written: check its own and its folder's permissions",
    sqlite3.SQLITE_CORRUPT: "is damaged; run `nbfilter db restore FILE`",
    sqlite3.SQLITE_FULL: "cannot grow: the disk is full",
}


class _Connection:
    def __init__(self, path: str, read_only: bool) -> None:
        self.lock = threading.RLock()
        name = f"{Path(path).as_uri()}?mode=ro" if read_only else path
        self.raw = sqlite3.connect(
            name, timeout=_LOCK_SECONDS, isolation_level=None, check_same_thread=False, uri=read_only
        )
        # One damaged name must not fail a query of many rows.
        self.raw.text_factory = partial(str, encoding="utf-8", errors="replace")

    def run(self, sql: str, values: Sequence[object] = ()) -> list[Row]:
        try:
            return self.raw.execute(sql, values).fetchall()
        except sqlite3.DatabaseError as error:
            # A row that was damaged in an indexed column cannot be changed until its indexes agree with it.
            if getattr(error, "sqlite_errorcode", 0) != sqlite3.SQLITE_CORRUPT_INDEX:
                raise
        self.raw.execute("REINDEX")
        return self.raw.execute(sql, values).fetchall()

    def run_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        self.raw.executemany(sql, rows)

    def when_free(self, sql: str) -> None:
        """SQLite's own wait backs off so far that a busy neighbour could keep the lock for good."""
        deadline = time.monotonic() + _LOCK_SECONDS
        while True:
            try:
                self.raw.execute(sql)
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
            time.sleep(0.0005)

    def empty_wal(self, seconds: float) -> bool:
        """Whether it could be done in that time. SQLite waits for readers, but not for another checkpoint."""
        deadline = time.monotonic() + seconds
        self.run(f"PRAGMA busy_timeout = {_WAL_WAIT_SECONDS * 1000:.0f}")
        try:
            while self.run("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]:
                if time.monotonic() > deadline:
                    return False
                time.sleep(0.005)
            return True
        finally:
            self.run("PRAGMA busy_timeout = 0")


class SqliteDatabase:
    is_remote = False

    def __init__(self, path: str) -> None:
        self.location = path if path == IN_MEMORY else os.path.abspath(os.path.expanduser(path))
        self._connections: list[_Connection] = []
        self._guard: FileGuard | None = None
        self._wal_steps = 0
        try:
            if path != IN_MEMORY:
                self._make_private_file()
                self._guard = FileGuard(self.location)
            self._writer = self._connect(read_only=False)
            self._prepare()
            self._reader = self._writer
            if self._guard:
                self._reader = self._connect(read_only=True)
                # Its first read takes the lock that `close` relies on.
                self._reader.run("PRAGMA user_version")
                self._guard.start()
        except BaseException as error:
            self.close()
            if isinstance(error, (sqlite3.Error, OSError, UnicodeDecodeError)):
                raise self._explained(error) from error
            raise

    def reading(self) -> AbstractContextManager[Session]:
        return self._transaction(self._reader, "BEGIN")

    def writing(self) -> AbstractContextManager[Session]:
        return self._transaction(self._writer, "BEGIN IMMEDIATE")

    @contextmanager
    def lock(self, name: bytes) -> Iterator[bool]:
        if self.location == IN_MEMORY:
            yield True
            return
        try:
            # It is empty, and anyone may read it: root may be the first to make it.
            path = f"{os.path.realpath(self.location)}-lock-{name.hex()}"
            descriptor = os.open(path, os.O_CREAT | os.O_RDONLY | os.O_NOFOLLOW, 0o644)
        except OSError as error:
            raise self._explained(error) from error
        try:
            is_free = False
            with suppress(BlockingIOError):
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                is_free = True
            yield is_free
        finally:
            os.close(descriptor)

    def peek(self, sql: str) -> Row:
        try:
            with self._reader.lock:
                self._check()
                return self._reader.run(sql)[0]
        except sqlite3.Error as error:
            raise self._explained(error) from error

    def size(self, session: Session) -> int:
        return int(
            session.run("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")[0][0]
        )

    def shrink(self, session: Session) -> None:
        # Python steps this statement only once, and each step frees one page.
        for _ in range(session.run("PRAGMA freelist_count")[0][0]):
            session.run("PRAGMA incremental_vacuum")

    def scrub(self) -> None:
        with self._writer.lock:
            try:
                self._check()
                self._writer.when_free("VACUUM")
                is_blocked = not self._writer.empty_wal(_LOCK_SECONDS)
            except sqlite3.Error as error:
                raise self._explained(error) from error
        if is_blocked:
            raise StoreError(f"another program's read keeps deleted rows in {self.location}; run this again")

    def faults(self) -> list[str]:
        with self.reading() as session:
            return [
                " ".join(line.split()) for (line,) in session.run("PRAGMA integrity_check") if line != "ok"
            ]

    def close(self) -> None:
        """The last connection to close writes the log into the file, unless it can only read."""
        try:
            self._check()
            order = self._connections[::-1]
        except StoreError:
            order = self._connections
        for connection in order:
            with connection.lock:
                connection.raw.close()
        if self._guard:
            self._guard.close()

    def _check(self) -> None:
        try:
            if self._guard:
                self._guard.check()
        except OSError as error:
            raise self._explained(error) from error

    def _make_private_file(self) -> None:
        """It has its header before it has its name, so an empty file is never one that we are making."""
        path = os.path.realpath(self.location)
        if os.path.lexists(path):
            return
        os.makedirs(os.path.dirname(self.location), mode=0o700, exist_ok=True)
        folder = os.open(os.path.dirname(path), os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)
            if not os.path.lexists(path):
                # SQLite gives its -wal and -shm files the mode of this one.
                draft = f"{path}-new"
                os.close(os.open(draft, os.O_CREAT | os.O_TRUNC | os.O_WRONLY | os.O_NOFOLLOW, 0o600))
                with closing(sqlite3.connect(draft)) as file:
                    file.executescript(";".join(_LAYOUT))
                # What a deleted database left would be taken for this one's.
                for suffix in COMPANIONS:
                    Path(path + suffix).unlink(missing_ok=True)
                os.rename(draft, path)
        finally:
            os.close(folder)

    def _connect(self, read_only: bool) -> _Connection:
        self._connections.append(_Connection(self.location, read_only))
        return self._connections[-1]

    def _format(self, session: Session) -> int:
        [(application, version, tables)] = session.run(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        )
        if application != _APPLICATION_ID and (application or tables):
            raise StoreError(f"{self.location} {_CAUSES[sqlite3.SQLITE_NOTADB]}")
        return known_format(version, self.location)

    def _prepare(self) -> None:
        writer = self._writer
        current = self._format(writer) == FORMAT
        writer.run("PRAGMA synchronous = FULL")
        writer.run("PRAGMA journal_size_limit = 8388608")
        writer.run("PRAGMA busy_timeout = 0")
        if current:
            return
        from nbfilter.store.migrations import migrate

        for setting in _LAYOUT:
            writer.when_free(setting)
        with self.writing():
            if self._format(writer) < FORMAT:
                migrate(writer.raw, writer)
                add_token(writer)
                writer.run(f"PRAGMA application_id = {_APPLICATION_ID}")
                writer.run(f"PRAGMA user_version = {FORMAT}")
        # The guard reads the token from the file itself.
        writer.run("PRAGMA wal_checkpoint(PASSIVE)")

    @contextmanager
    def _transaction(self, connection: _Connection, begin: str) -> Iterator[Session]:
        with connection.lock:
            try:
                self._check()
                connection.when_free(begin)
                try:
                    yield connection
                    self._check()
                    connection.raw.execute("COMMIT")
                finally:
                    connection.raw.rollback()
            except sqlite3.Error as error:
                raise self._explained(error) from error
            if self._guard and connection is self._writer:
                # The commit stands, whatever comes of this.
                with suppress(OSError, sqlite3.Error):
                    self._keep_wal_small(connection)

    def _keep_wal_small(self, connection: _Connection) -> None:
        """SQLite starts its WAL again only in a lull, and two busy writers may never leave one."""
        size = os.stat(f"{self.location}-wal").st_size
        # A long read makes every try fail, so there is one for each step of growth.
        steps = size // _WAL_STEP_BYTES
        self._wal_steps = 0 if steps > self._wal_steps and connection.empty_wal(_WAL_WAIT_SECONDS) else steps

    def _explained(self, error: sqlite3.Error | OSError | UnicodeDecodeError) -> StoreError:
        detail = error.strerror if isinstance(error, OSError) else error
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        # SQLite's complaint about a damaged schema quotes it, and Python then fails to decode that.
        code = sqlite3.SQLITE_CORRUPT if isinstance(error, UnicodeDecodeError) else code
        kind = DamagedFileError if code == sqlite3.SQLITE_CORRUPT else StoreError
        return kind(f"the database {self.location} {_CAUSES.get(code, f'cannot be used: {detail}')}")
