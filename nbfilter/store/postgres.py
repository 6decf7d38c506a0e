"""The PostgreSQL database, which several machines share. Every failure is a StoreError with no password.

Writers take turns under one advisory lock, so changes are numbered in the order in which they commit, and a
follower that has seen one has seen all before it. A lost connection is made again at the next use.

A pooler such as PgBouncer may give each transaction another connection, so nothing may outlast a transaction:
no prepared statement, no setting and no lock.
"""

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from nbfilter.config.location import is_well_formed, without_password
from nbfilter.errors import StoreError
from nbfilter.store import lost_commit, schema, seals, verdict_log
from nbfilter.store.database import Row, Session
from nbfilter.store.tables import Table

_TYPES = {int: "BIGINT", float: "DOUBLE PRECISION", str: 'TEXT COLLATE "C"', bytes: "BYTEA"}
_MARKER = "nbfilter_format"
# The server soon notices a node that has vanished, whose transaction would otherwise stay open for hours.
_SETTINGS = (
    "SET LOCAL tcp_keepalives_idle = 5; SET LOCAL tcp_keepalives_interval = 2; "
    "SET LOCAL tcp_keepalives_count = 3; SET LOCAL jit = off"
)
_READING = f"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; {_SETTINGS}; SET LOCAL lock_timeout = '2s'"
# Each statement then sees what the writer before it committed, whatever the server's default.
_WRITING = (
    f"BEGIN ISOLATION LEVEL READ COMMITTED; {_SETTINGS}; SET LOCAL lock_timeout = '30s'; "
    # A node that is paused must not keep the others from learning.
    "SET LOCAL idle_in_transaction_session_timeout = '25s'; "
    f"SELECT pg_advisory_xact_lock({int.from_bytes(b'nbfl')}, hashtext(current_schema()))"
)
_LOCKING = (
    f"BEGIN ISOLATION LEVEL READ COMMITTED; {_SETTINGS}; SET LOCAL idle_in_transaction_session_timeout = 0"
)
# A server that has vanished is noticed within seconds. The URL may set any of these otherwise.
_DEFAULTS = {
    "application_name": "nbfilter",
    "client_encoding": "UTF8",
    "connect_timeout": 3,
    "tcp_user_timeout": 4000,
    "keepalives_idle": 2,
    "keepalives_interval": 1,
}
_BYTES_A_ROW = 200
_ROWS_AT_ONCE = 500


def _parsed(url: str) -> Mapping[str, object]:
    # The library's own complaint would quote the URL.
    with suppress(psycopg.Error, UnicodeError):
        if is_well_formed(url):
            return conninfo_to_dict(url)
    raise StoreError(
        "the database's URL is not valid; write postgresql://USER:PASSWORD@HOST:PORT/NAME, "
        "and percent-encode any space or @ / ? & = % in the password"
    )


class _Connection:
    def __init__(self, parameters: dict[str, str]) -> None:
        self.lock = threading.RLock()
        self._parameters = parameters
        self._raw: psycopg.Connection[Row] | None = None

    def run(self, sql: str, values: Sequence[object] = ()) -> list[Row]:
        cursor = self._open().execute(sql.replace("?", "%s").encode(), values, binary=True)
        rows: list[Row] = []
        # No other thread runs while the driver makes rows, so it makes a few at a time.
        while cursor.description and (more := cursor.fetchmany(_ROWS_AT_ONCE)):
            rows += more
        return rows

    def run_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        self._open().cursor().executemany(sql.replace("?", "%s").encode(), rows)

    def start(self, sql: str) -> psycopg.Cursor[Row]:
        """A statement with nothing before it to lose, so a connection that has gone stale is replaced."""
        if self._raw and not self._raw.closed:
            try:
                return self._raw.execute(sql.encode())
            except psycopg.OperationalError:
                if not self._raw.closed:
                    raise
        self._raw = psycopg.connect(
            make_conninfo(**self._parameters), autocommit=True, prepare_threshold=None
        )
        return self._raw.execute(sql.encode())

    def finish(self, commit: bool, has_written: bool = False) -> None:
        if commit and has_written:
            lost_commit.commit(self._open(), self.start)
        elif commit:
            self._open().commit()
        elif self._raw:
            with suppress(psycopg.Error):
                self._raw.rollback()

    def close(self) -> None:
        with self.lock:
            if self._raw:
                self._raw.close()

    def _open(self) -> psycopg.Connection[Row]:
        if self._raw is None:
            raise psycopg.OperationalError("there is no connection")
        return self._raw


def _complete(session: Session, table: Table) -> None:
    """Add what an earlier format lacks: the table, or columns that start as their type's zero, or indexes."""
    columns = {name: f"{name} {_TYPES[kind]}" for name, kind in table.columns.items()}
    key = f"PRIMARY KEY ({', '.join(table.key)})"
    session.run(f"CREATE TABLE IF NOT EXISTS {table.name} ({', '.join(columns.values())}, {key})")
    present = session.run(f"SELECT attname FROM pg_attribute WHERE attrelid = '{table.name}'::regclass")
    for name, kind in table.columns.items():
        if (name,) not in present:
            session.run(f"ALTER TABLE {table.name} ADD COLUMN {columns[name]}")
            session.run(f"UPDATE {table.name} SET {name} = ?", [kind()])
    indexes = session.run(
        f"SELECT pg_get_indexdef(indexrelid) FROM pg_index WHERE indrelid = '{table.name}'::regclass"
    )
    for indexed in (f"({', '.join(names)})" for names in table.indexes):
        if not any(definition.replace('"', "").endswith(indexed) for (definition,) in indexes):
            session.run(f"CREATE INDEX ON {table.name} {indexed}")


class PostgresDatabase:
    is_remote = True

    def __init__(self, url: str) -> None:
        self.location = without_password(url)
        parameters = {name: str(value) for name, value in {**_DEFAULTS, **_parsed(url)}.items()}
        self._parameters = parameters
        self._reader, self._writer = _Connection(parameters), _Connection(parameters)
        try:
            self._prepare()
        except BaseException:
            self.close()
            raise

    def reading(self) -> AbstractContextManager[Session]:
        return self._transaction(self._reader, _READING)

    def writing(self) -> AbstractContextManager[Session]:
        return self._transaction(self._writer, _WRITING)

    @contextmanager
    def lock(self, name: bytes) -> Iterator[bool]:
        """It lasts as long as a transaction that does nothing else, on a connection of its own."""
        with closing(_Connection(self._parameters)) as connection:
            with self._explained():
                connection.start(_LOCKING)
                sql = "SELECT pg_try_advisory_xact_lock(hashtextextended(current_schema() || ?, 0))"
                [(is_free,)] = connection.run(sql, [name.hex()])
            try:
                yield is_free
            finally:
                connection.finish(commit=False)

    def peek(self, sql: str) -> Row:
        with self._reader.lock, self._explained():
            return self._reader.start(sql).fetchall()[0]

    def size(self, session: Session) -> int:
        """The files shrink only when the server vacuums them, so it is the rows that are measured."""
        total = 0
        for table in schema.TABLES:
            varying = [name for name, kind in table.columns.items() if kind in (bytes, str)]
            lengths = [f"coalesce(octet_length({name}), 0)" for name in varying]
            row = " + ".join([str(_BYTES_A_ROW), *lengths])
            total += int(session.run(f"SELECT coalesce(sum({row}), 0) FROM {table.name}")[0][0])
        return total

    def shrink(self, session: Session) -> None:
        """The server's autovacuum reuses the space."""

    def scrub(self) -> None:
        with self._writer.lock, self._explained():
            self._writer.start(f"VACUUM {', '.join(table.name for table in schema.TABLES)}")

    def faults(self) -> list[str]:
        """The server has no check of its own files that an ordinary role may run."""
        return []

    def close(self) -> None:
        self._reader.close()
        self._writer.close()

    def _format(self, session: Session) -> int:
        names = {
            name
            for (name,) in session.run("SELECT tablename FROM pg_tables WHERE schemaname = current_schema()")
        }
        if _MARKER not in names:
            if names & {table.name for table in schema.TABLES}:
                raise StoreError(f"{self.location} is not an nbfilter database")
            return 0
        return schema.known_format(session.run(f"SELECT version FROM {_MARKER}")[0][0], self.location)

    def _prepare(self) -> None:
        with self.reading() as session:
            if self._format(session) == schema.FORMAT:
                return
        with self.writing() as session:
            if self._format(session) == schema.FORMAT:
                return
            for table in schema.TABLES:
                _complete(session, table)
            session.run(f"{schema.STATE.insert()} ON CONFLICT DO NOTHING", schema.FIRST_STATE)
            seals.seal_old(session, schema.ENTRIES.columns)
            if session.run(
                "SELECT 1 FROM pg_tables WHERE schemaname = current_schema() AND tablename = ?",
                [verdict_log.OLD_EVENTS.name],
            ):
                verdict_log.replace_old_events(session)
            session.run(f"DROP TABLE IF EXISTS {_MARKER}")
            session.run(f"CREATE TABLE {_MARKER} AS SELECT {schema.FORMAT} AS version")

    @contextmanager
    def _transaction(self, connection: _Connection, begin: str) -> Iterator[Session]:
        with connection.lock, self._explained():
            try:
                connection.start(begin)
                yield connection
                connection.finish(commit=True, has_written=connection is self._writer)
            finally:
                connection.finish(commit=False)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except psycopg.errors.LockNotAvailable:
            raise StoreError(f"the database {self.location} is locked by another program") from None
        except psycopg.Error as error:
            reason = str(error).partition("\n")[0] or type(error).__name__
            raise StoreError(f"the database {self.location} cannot be used: {reason}") from None
