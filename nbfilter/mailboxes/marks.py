"""The flags and keywords of a stored message that bear on learning."""

import re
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

_STATUS = re.compile(rb"\n(status|x-status|x-mozilla-status2?):[ \t]*(\w*)", re.IGNORECASE)
_LETTERS = {
    b"status": {"R": Mark.SEEN},
    b"x-status": {"A": Mark.ANSWERED, "D": Mark.DELETED},
}
# Thunderbird's nsMsgMessageFlags: Read, Replied, Expunged and, in the second field, IMAPDeleted.
_MOZILLA_BITS = {0x1: Mark.SEEN, 0x2: Mark.ANSWERED, 0x8: Mark.DELETED, 0x200000: Mark.DELETED}


def marks_in_header(head: bytes) -> Mark | None:
    """The flags that mail readers write into an mbox, or None if this header has no such field."""
    if not (fields := _STATUS.findall(b"\n" + head)):
        return None
    found: set[Mark] = set()
    for name, value in fields:
        if letters := _LETTERS.get(name.lower()):
            found.update(mark for letter, mark in letters.items() if ord(letter) in value)
        elif re.fullmatch(rb"[0-9A-Fa-f]{4}|[0-9A-Fa-f]{4}0000", value):
            found.update(mark for bit, mark in _MOZILLA_BITS.items() if int(value, 16) & bit)
    return Mark(sum(found))
