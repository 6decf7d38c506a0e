"""Commit to PostgreSQL, and ask what became of a commit whose answer was lost.

One that was not stored raises the library's error. If the server cannot say, the error says so.
"""

import time
from collections.abc import Callable
from contextlib import suppress

import psycopg

from nbfilter.store.database import Row

# Time for a proxy or a pooler to take a new connection, and for a commit that is under way to end.
_PATIENCE_SECONDS = 3.0
_PAUSE_SECONDS = 0.1


def commit(connection: psycopg.Connection[Row], ask_afresh: Callable[[str], psycopg.Cursor[Row]]) -> None:
    """`ask_afresh` runs a statement outside any transaction, on a new connection if the old one is lost."""
    [(number,)] = connection.execute("SELECT txid_current()").fetchall()
    try:
        connection.commit()
    except psycopg.OperationalError as error:
        fate = _fate(number, ask_afresh)
        if fate == "aborted":
            raise
        if fate != "committed":
            raise psycopg.OperationalError(
                "the connection was lost during a commit, which may have been stored; repeating it is safe"
            ) from error


def _fate(number: int, ask_afresh: Callable[[str], psycopg.Cursor[Row]]) -> str | None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        with suppress(psycopg.Error):
            [(fate,)] = ask_afresh(f"SELECT txid_status({number})").fetchall()
            if fate != "in progress":
                return str(fate)
        time.sleep(_PAUSE_SECONDS)
    return None
