"""The SQLite database. A foreign or newer file is refused untouched; every failure is a StoreError."""

import fcntl
import os
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress

from nbfilter.errors import StoreError
from nbfilter.store.database import Row, Session
from nbfilter.store.schema import FORMAT, known_format

IN_MEMORY = ":memory:"
_APPLICATION_ID = int.from_bytes(b"nbfl")
_LOCK_SECONDS = 10.0
_CAUSES = {
    sqlite3.SQLITE_BUSY: "is locked by another program",
    sqlite3.SQLITE_NOTADB: "is not an nbfilter database",
    sqlite3.SQLITE_CANTOPEN: "cannot be opened: check the path, and its own and its folder's permissions",
    sqlite3.SQLITE_READONLY: "cannot be written: check its own and its folder's permissions",
    sqlite3.SQLITE_CORRUPT: "is damaged; restore a backup",
    sqlite3.SQLITE_FULL: "cannot grow: the disk is full",
}


class _Connection:
    def __init__(self, path: str) -> None:
        self.lock = threading.RLock()
        self.raw = sqlite3.connect(path, timeout=_LOCK_SECONDS, isolation_level=None, check_same_thread=False)

    def run(self, sql: str, values: Sequence[object] = ()) -> list[Row]:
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


class SqliteDatabase:
    is_remote = False

    def __init__(self, path: str) -> None:
        self.location = path if path == IN_MEMORY else os.path.abspath(os.path.expanduser(path))
        self._connections: list[_Connection] = []
        try:
            if path != IN_MEMORY:
                self._make_private_file()
            self._reader = self._connect()
            self._writer = self._reader if path == IN_MEMORY else self._connect()
            self._prepare()
        except BaseException as error:
            self.close()
            if isinstance(error, (sqlite3.Error, OSError)):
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
                self._writer.when_free("VACUUM")
                self._writer.run(f"PRAGMA busy_timeout = {_LOCK_SECONDS * 1000:.0f}")
                is_blocked = self._writer.run("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]
                self._writer.run("PRAGMA busy_timeout = 0")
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
        for connection in self._connections:
            with connection.lock:
                connection.raw.close()

    def _make_private_file(self) -> None:
        # SQLite gives its -wal and -shm files the mode of this one.
        if not os.path.lexists(self.location):
            os.makedirs(os.path.dirname(self.location), mode=0o700, exist_ok=True)
            with suppress(FileExistsError):
                os.close(os.open(self.location, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))

    def _connect(self) -> _Connection:
        self._connections.append(_Connection(self.location))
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

        writer.run("PRAGMA page_size = 8192")
        writer.when_free("PRAGMA auto_vacuum = INCREMENTAL")
        writer.when_free("PRAGMA journal_mode = WAL")
        with self.writing():
            if self._format(writer) < FORMAT:
                migrate(writer.raw, writer)
                writer.run(f"PRAGMA application_id = {_APPLICATION_ID}")
                writer.run(f"PRAGMA user_version = {FORMAT}")

    @contextmanager
    def _transaction(self, connection: _Connection, begin: str) -> Iterator[Session]:
        with connection.lock:
            try:
                connection.when_free(begin)
                try:
                    yield connection
                    connection.raw.execute("COMMIT")
                finally:
                    connection.raw.rollback()
            except sqlite3.Error as error:
                raise self._explained(error) from error

    def _explained(self, error: sqlite3.Error | OSError) -> StoreError:
        detail = error.strerror if isinstance(error, OSError) else error
        cause = _CAUSES.get(getattr(error, "sqlite_errorcode", 0) & 0xFF, f"cannot be used: {detail}")
        return StoreError(f"the database {self.location} {cause}")
