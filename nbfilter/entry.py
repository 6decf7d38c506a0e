"""One line of the ledger: a message, its class, and all that learning it changed."""

from typing import NamedTuple

from msgspec import Struct

from nbfilter.features import Features

HAM_ID = 0
SPAM_ID = 1
NOBODY = ""

# (entry or class, amount)
Amounts = tuple[tuple[int, int], ...]


class Steps(Struct, array_like=True):
    """What one lesson added to the learned weights. Whole numbers, so that they cancel exactly."""

    # In the shared spam model: (entry, amount) for it and those it revisited.
    shared: Amounts = ()
    # Only format 1 wrote this, and nothing reads it.
    calibration: tuple[int, ...] = ()
    # The same in its owner's private spam model.
    private: Amounts = ()
    # In its owner's folder model: (class, amount), each group's scale, and its steps in the calibration.
    folders: Amounts = ()
    scales: tuple[int, ...] = ()
    mixing: tuple[int, ...] = ()
    reliability: tuple[int, ...] = ()
    # Whether it was learned in one round with the entry before it, as a rebuild then does too.
    follows: bool = False


class Entry(NamedTuple):
    """Only a rereading changes it. A relabel removes one entry and adds another under the same number.

    `shared` and `private` say which spam models hold it, and `corrected` that it went against the verdict.
    `tokeniser` is negative once the groups that later versions changed have been dropped.
    `origin` is a packed `Origin`, or empty. `against` is the class that a correction took the message out of.
    `other_side` is set for a forwarded report: what it would teach if it went from spam to good, or back.
    `first_training` is as in its `Lesson`, and `tagged_spam` as in its `Reading`. `screening` is packed.
    """

    id: int
    owner: str
    identity: bytes
    class_id: int
    hint: bool
    shared: bool
    private: bool
    corrected: bool
    learned_at: float
    sent_at: int
    tokeniser: int
    steps: Steps
    features: Features
    origin: bytes = b""
    against: int = HAM_ID
    other_side: bytes = b""
    first_training: int = 0
    tagged_spam: int = 0
    screening: int = 0

    @property
    def is_missed_spam(self) -> bool:
        return self.corrected and self.class_id == SPAM_ID


class Summary(NamedTuple):
    """The small fields of an entry, which can be read for all of a user's lessons at little cost."""

    id: int
    class_id: int
    hint: bool
    against: int
    shared: bool
    origin: bytes
    corrected: bool
    screening: int = 0


class FolderClass(NamedTuple):
    """`bound` says that `folder` was seen in a mailbox, rather than guessed from the class's name."""

    id: int
    owner: str
    name: str
    folder: str
    bound: bool
    active: bool
