"""What plugins keep for a user. Keys are stored as hashes. Every failure of the database is a StoreError."""

import time
from hashlib import sha256

from nbfilter.store.database import Database

MOST_NOTES = 20_000
LONGEST_VALUE = 1000

_OWN = "owner = ? AND plugin = ?"


class Notebook:
    """One plugin's notes on one user. Writes wait for `save`, so that no plugin waits for a writer."""

    def __init__(self, database: Database, owner: str, plugin: str, writable: bool = False) -> None:
        self._database, self._own, self._writable = database, (owner, plugin), writable
        self._unsaved: dict[bytes, str] = {}

    def get(self, key: str) -> str | None:
        if (name := self._hashed(key)) in self._unsaved:
            return self._unsaved[name]
        with self._database.reading() as session:
            rows = session.run(f"SELECT content FROM notes WHERE {_OWN} AND name = ?", (*self._own, name))
        return rows[0][0] if rows else None

    def put(self, key: str, value: str = "") -> None:
        if not self._writable:
            raise TypeError("notes can be written only in on_sent")
        if len(value.encode()) > LONGEST_VALUE or "\0" in value:
            raise ValueError(f"a note is text of at most {LONGEST_VALUE} bytes, without NUL")
        self._unsaved[self._hashed(key)] = value

    def save(self) -> None:
        """Past the limit, the notes that were written longest ago are dropped."""
        unsaved, self._unsaved = self._unsaved.copy(), {}
        if not unsaved:
            return
        now = time.time()
        with self._database.writing() as session:
            delete = f"DELETE FROM notes WHERE {_OWN} AND name = ?"
            session.run_many(delete, [(*self._own, name) for name in unsaved])
            session.run_many(
                "INSERT INTO notes (owner, plugin, name, content, written_at) VALUES (?, ?, ?, ?, ?)",
                [(*self._own, name, value, now) for name, value in unsaved.items()],
            )
            [(count,)] = session.run(f"SELECT count(*) FROM notes WHERE {_OWN}", self._own)
            if count > MOST_NOTES:
                oldest = session.run(
                    f"SELECT name FROM notes WHERE {_OWN} ORDER BY written_at, name LIMIT ?",
                    (*self._own, count - MOST_NOTES),
                )
                session.run_many(delete, [(*self._own, name) for (name,) in oldest])

    def _hashed(self, key: str) -> bytes:
        return sha256("\0".join((*self._own, key)).encode("utf-8", "surrogatepass")).digest()[:16]
