"""A table's shape, said once for every database."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

from nbfilter.store.database import Session

# Enough to spread the cost of a statement, and few enough that the same statement is soon used again.
_ROWS_AT_ONCE = 100


class Table(NamedTuple):
    """Column types are int, float, str or bytes."""

    name: str
    columns: dict[str, type]
    key: tuple[str, ...]
    indexes: tuple[tuple[str, ...], ...] = ()

    def insert(self) -> str:
        """The statement that adds a row, given in the order of the columns."""
        placeholders = ", ".join("?" * len(self.columns))
        return f"INSERT INTO {self.name} ({', '.join(self.columns)}) VALUES ({placeholders})"

    def insert_all(self, session: Session, rows: Sequence[Sequence[object]], ending: str = "") -> None:
        """Many rows to a statement. `run_many` gives up the GIL at each row, and a busy thread keeps it."""
        row = f", ({', '.join('?' * len(self.columns))})"
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            some = rows[start : start + _ROWS_AT_ONCE]
            session.run(f"{self.insert()}{row * (len(some) - 1)} {ending}", list(chain.from_iterable(some)))

    def upsert(self) -> str:
        """The same, but it replaces any row that has the same key."""
        updates = ", ".join(f"{name} = excluded.{name}" for name in self.columns if name not in self.key)
        return f"{self.insert()} ON CONFLICT ({', '.join(self.key)}) DO UPDATE SET {updates}"
