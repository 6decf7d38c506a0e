"""What belongs to one user alone. It holds no logic that could fail."""

from threading import Lock
from typing import NamedTuple

from nbfilter.model.folders.scoring import FolderModel
from nbfilter.model.near_duplicates import Corrections
from nbfilter.model.senders import SenderBook
from nbfilter.model.spam.scoring import PrivateSpam

# Measured with tracemalloc.
_BYTES_WHEN_EMPTY = 10_000


class UserModel(NamedTuple):
    """A look-up may tidy these models, so threads that score for the same user take `turn`s."""

    spam: PrivateSpam
    folders: FolderModel
    corrections: Corrections
    senders: SenderBook
    turn: Lock

    @property
    def is_quick(self) -> bool:
        """Whether a message can be scored in an event loop without others noticing."""
        return self.folders.is_quick

    @property
    def nbytes(self) -> int:
        parts = (self.spam, self.folders, self.corrections, self.senders)
        return _BYTES_WHEN_EMPTY + sum(part.nbytes for part in parts)
