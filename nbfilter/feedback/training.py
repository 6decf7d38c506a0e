"""What `train` learns from a mailbox, and in which order. An unreadable one raises InputError."""

import re
from collections.abc import Iterator
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from pathlib import Path
from typing import NamedTuple

from nbfilter.config.folders import Folders
from nbfilter.feedback import rules
from nbfilter.feedback.listings import interleaved
from nbfilter.lessons import Folder
from nbfilter.mailboxes import maildir
from nbfilter.mailboxes.marks import Mark, marks_in_header
from nbfilter.mailboxes.roles import INBOX, Role, Roles
from nbfilter.mailboxes.sources import Source, readable
from nbfilter.mailboxes.trees import folders_in
from nbfilter.message.identity import identity
from nbfilter.message.tagging import header_end

# The newest Received line comes first: it is the user's own server's, and a spammer picks the Date.
_DATED = (rb"(?im)^received:(.*(?:\n[ \t].*)*)", rb"(?im)^date:(.*)")


class _Candidate(NamedTuple):
    source: Source
    label: str | Folder
    identity: bytes
    date: int
    marks: Mark | None


def plan(mailbox: Path, folders: Folders) -> Iterator[tuple[Source, str | Folder]]:
    """Each message with its class, oldest first."""
    roles = Roles(folders)
    with readable(mailbox):
        found = [_candidates(name, roles.of(name), path, mail) for name, path, mail in folders_in(mailbox)]
    weights: dict[bytes, int] = {}
    ordered = sorted(interleaved(found), key=lambda candidate: candidate.date)
    for candidate in ordered:
        weights[candidate.identity] = max(rules.weight(candidate.label), weights.get(candidate.identity, 0))
    for candidate in ordered:
        if rules.weight(candidate.label) == weights[candidate.identity]:
            yield candidate.source, candidate.label


def _candidates(name: str, role: Role, path: Path, mail: Iterator[Source]) -> list[_Candidate]:
    if role is None:
        return []
    flags = maildir.Flags(path) if maildir.is_maildir(path) else None
    found = []
    keeps_marks = False
    for source in mail:
        raw = source.read()
        head = raw[: header_end(raw)]
        marks = flags.of(source.path) if flags else marks_in_header(head)
        keeps_marks |= marks is not None
        if raw and rules.first_look(name, role, rules.Tag.of(head), Mark.SEEN if marks is None else marks):
            found.append(_Candidate(source, role, identity(raw), arrived_at(head), marks))
    # Where any mail carries marks, mail without them is unread. An export has none, and all of it counts.
    return [c for c in found if c.marks is not None or not (keeps_marks and name == INBOX)]


def arrived_at(raw: bytes) -> int:
    """When a message reached the mailbox, in seconds since 1970, or 0 if its header does not tell."""
    head = raw[: header_end(raw)]
    for pattern in _DATED:
        field = re.search(pattern, head)
        with suppress(ValueError, OverflowError):
            if field and (date := parsedate_tz(field[1].rpartition(b";")[2].decode("latin-1"))):
                return mktime_tz(date)
    return 0
