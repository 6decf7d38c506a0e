"""The flags and keywords of a stored message that bear on learning."""

from enum import IntFlag


class Mark(IntFlag):
    """The values are kept in the database."""

    NONE = 0
    SEEN = 1
    ANSWERED = 2
    DELETED = 4
    JUNK = 8
    NOT_JUNK = 16


KEYWORDS = {
    "$junk": Mark.JUNK,
    "junk": Mark.JUNK,
    "$notjunk": Mark.NOT_JUNK,
    "notjunk": Mark.NOT_JUNK,
    "nonjunk": Mark.NOT_JUNK,
}
