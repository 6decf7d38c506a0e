"""An empty database for one job's working, in a file that has no name and so outlives no process.

SQLite puts it in $SQLITE_TMPDIR, $TMPDIR or /var/tmp. Every failure is a StoreError.
"""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager

from nbfilter.errors import StoreError
from nbfilter.store.database import Row, Session


class _Scratch:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def run(self, sql: str, values: Sequence[object] = ()) -> list[Row]:
        try:
            return self._connection.execute(sql, values).fetchall()
        except sqlite3.Error as error:
            raise StoreError(
                f"cannot write a temporary file: {error}; set TMPDIR to a folder with room"
            ) from error

    def run_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        for row in rows:
            self.run(sql, row)


@contextmanager
def scratch_session() -> Iterator[Session]:
    """One transaction, which is never committed."""
    from nbfilter.store.migrations import migrate

    with closing(sqlite3.connect("", isolation_level=None)) as connection:
        session = _Scratch(connection)
        session.run("PRAGMA page_size = 8192")
        session.run("BEGIN")
        migrate(connection, session)
        yield session
