"""What a teacher hands to the filter, and what it hears back."""

from enum import StrEnum
from typing import TYPE_CHECKING, NamedTuple

from nbfilter import dates
from nbfilter.origin import Origin
from nbfilter.screening import UNSCREENED, Screening

if TYPE_CHECKING:
    from nbfilter.features import Features, Words


class Reading(NamedTuple):
    """All that the model needs of one message. It can be made in another process.

    `header` is for lists and plugins. `file_identity` is set if the file's own identity is another, as it is
    under a filter's wrapper or tag. `reported` is the message that this one only forwards as an attachment.
    `own_text` is the folded body, in which padding is looked for. It is empty for a reply or a forward.
    `tagged_spam` says that our own header in the file calls it spam. `screening` is what upstream wrote.
    `words` are its features in the order of its text, for naming clues and finding padding. They are kept
    only when it is read for scoring.
    """

    identity: bytes
    features: "Features"
    date: int | bytes = 0
    header: bytes = b""
    origin: Origin = Origin()
    file_identity: bytes = b""
    reported: "Reading | None" = None
    own_text: bytes = b""
    tagged_spam: bool = False
    screening: Screening = UNSCREENED
    words: "Words | None" = None

    @property
    def sent_at(self) -> int:
        """In seconds since 1970, or 0. Few verdicts need it, so `date` may still be the field as written."""
        return dates.sent_at(self.date)


class Folder(NamedTuple):
    """The class of a real mailbox, by the name that the mail server gives it."""

    name: str


class Lesson(NamedTuple):
    """Give a message a class or, with a `label` of None, forget it.

    A hint is provisional: it never replaces a label that was not a hint. `first_training` says that the
    message lay in a mailbox when that was first learned, and `undo` then spares the lesson.
    """

    message: bytes | Reading
    label: str | Folder | None
    user: str | None = None
    hint: bool = False
    first_training: bool = False


class Outcome(StrEnum):
    LEARNED = "learned"
    RELABELLED = "relabelled"
    FORGOTTEN = "forgotten"
    UNCHANGED = "unchanged"


class Receipt(NamedTuple):
    """What one lesson did. `was` and `now` are the message's class in the ledger, before and after.

    When measured, `verdict` is the label that it had, and `before` and `after` are the probability of `now`.
    """

    outcome: Outcome
    was: str | None
    now: str | None
    verdict: str | None = None
    before: float | None = None
    after: float | None = None
