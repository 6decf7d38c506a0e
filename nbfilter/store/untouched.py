"""Open a database for a command that must write nothing. Every failure is a StoreError."""

import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress

from nbfilter.config.location import is_url
from nbfilter.store.database import Database
from nbfilter.store.file_guard import FileGuard
from nbfilter.store.opening import open_database
from nbfilter.store.schema import FORMAT
from nbfilter.store.sqlite import IN_MEMORY


@contextmanager
def open_untouched(location: str) -> Iterator[Database]:
    """Opening creates a file that is missing and converts an older one, so those get a stand-in."""
    with ExitStack() as stack:
        if not is_url(location) and not os.path.lexists(location):
            location = IN_MEMORY
        elif not is_url(location):
            # First, as any connection would write the log of a file that was replaced into this one.
            with suppress(OSError):
                stack.enter_context(closing(FileGuard(location)))
            # `open_database` says what is wrong with a file that cannot be read.
            with suppress(sqlite3.Error), closing(sqlite3.connect(location)) as original:
                if original.execute("PRAGMA user_version").fetchone()[0] < FORMAT and _is_ours(original):
                    path = os.path.join(stack.enter_context(tempfile.TemporaryDirectory()), "copy.db")
                    with closing(sqlite3.connect(path)) as copy:
                        original.backup(copy)
                    location = path
        yield stack.enter_context(closing(open_database(location)))


def _is_ours(file: sqlite3.Connection) -> bool:
    """Or empty. Another program's file is left for `open_database` to refuse by its own name."""
    tables = {name for (name,) in file.execute("SELECT name FROM sqlite_master")}
    return not tables or "entries" in tables
