"""What the database knows that bears on a run of `train` for one user. Every failure is a StoreError.

It loads no model, and is closed again before workers are forked.
"""

from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, contextmanager

from nbfilter.engine import classes
from nbfilter.entry import NOBODY
from nbfilter.lessons import Folder
from nbfilter.store import past_lessons
from nbfilter.store.database import Database
from nbfilter.store.ledger import Ledger
from nbfilter.store.mailbox_state import MailboxState
from nbfilter.store.moves import Move, Moves
from nbfilter.store.opening import open_database
from nbfilter.store.packing import Packer
from nbfilter.store.past_lessons import PastLesson
from nbfilter.store.untouched import open_untouched


class TrainState:
    def __init__(self, database: Database, user: str | None) -> None:
        self._database, self._owner = database, user or NOBODY
        # One record for all that a user trains on, since mail moves between the mboxes that they name.
        self.seen = MailboxState(database, "train", user)
        with database.reading() as session:
            self._classes = Ledger(session, Packer()).classes(self._owner)
            movers = past_lessons.movers(session)
        # A mailbox may have been sorted for its user and then be trained on with none, or the other way.
        others = [mover for mover in movers if mover != self._owner and NOBODY in (mover, self._owner)]
        self._moves = [Moves(database, mover) for mover in (*others, self._owner)]
        self._ids: dict[str | Folder, int | None] = dict(classes.FIXED_IDS.items())

    def at(self, location: str) -> MailboxState:
        return MailboxState(self._database, location, self._owner or None)

    def lessons(self, identities: Iterable[bytes]) -> dict[bytes, list[PastLesson]]:
        with self._database.reading() as session:
            return past_lessons.of(session, self._owner, identities)

    def moves(self, identities: Collection[bytes]) -> dict[bytes, Move]:
        return {identity: move for moves in self._moves for identity, move in moves.of(identities).items()}

    def class_id(self, label: str | Folder) -> int | None:
        """None if the user has no such class yet."""
        if label not in self._ids:
            known = classes.lookup(classes.checked(label), self._classes)
            self._ids[label] = known.id if known else None
        return self._ids[label]


@contextmanager
def train_state(location: str, user: str | None, writing: bool = False) -> Iterator[TrainState]:
    """`user` is as `Filter.user` gives it."""
    with closing(open_database(location)) if writing else open_untouched(location) as database:
        yield TrainState(database, user)
