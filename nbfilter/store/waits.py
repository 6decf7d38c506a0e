"""Make known when a thread is waiting for the database's server. Errors pass through unchanged."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

from nbfilter.store.database import Row, Session

# Called with True as a wait begins, and with False as it ends.
Note = Callable[[bool], None]


@contextmanager
def watched(transaction: AbstractContextManager[Session], note: Note) -> Iterator[Session]:
    """The same transaction, with each wait noted, those for its BEGIN and COMMIT too."""
    with waiting(note), transaction as session, waiting(note, False):
        yield _Watched(session, note)


@contextmanager
def waiting(note: Note, is_waiting: bool = True) -> Iterator[None]:
    note(is_waiting)
    try:
        yield
    finally:
        note(not is_waiting)


class _Watched:
    def __init__(self, session: Session, note: Note) -> None:
        self._session = session
        self._note = note

    def run(self, sql: str, values: Sequence[object] = ()) -> list[Row]:
        with waiting(self._note):
            return self._session.run(sql, values)

    def run_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        with waiting(self._note):
            self._session.run_many(sql, rows)
