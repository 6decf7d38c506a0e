"""What `train` would learn from a mailbox, in which order, and why it passes over the rest.

An unreadable mailbox raises InputError. An unreadable message is counted, and the rest go on.
"""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import mktime_tz, parsedate_tz
from enum import StrEnum
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from nbfilter.config.folders import Folders
from nbfilter.engine.input_checks import is_empty_message
from nbfilter.engine.originals import as_sent, identities_of
from nbfilter.errors import InputError
from nbfilter.feedback import rules
from nbfilter.feedback.labels import is_drafts_or_trash
from nbfilter.feedback.listings import interleaved
from nbfilter.lessons import Folder
from nbfilter.mailboxes import maildir
from nbfilter.mailboxes.inodes import file_number
from nbfilter.mailboxes.marks import Mark
from nbfilter.mailboxes.roles import INBOX, Role, Roles, is_all_mail, is_gmails_own, is_inbox, is_sent
from nbfilter.mailboxes.sources import DELETED, NOT_MAIL, Source
from nbfilter.mailboxes.trees import folders_in
from nbfilter.message.tagging import header_end
from nbfilter.store.mailbox_state import SeenCopy
from nbfilter.verdict import SPAM

# The newest Received line comes first: it is the user's own server's, and a spammer picks the Date.
_DATED = (rb"(?im)^received:(.*(?:\n[ \t].*)*)", rb"(?im)^date:(.*)")


class Fate(StrEnum):
    """What becomes of a message, in the words and the order of the report."""

    LEARNED = "learned"
    HINT = "learned from reading or a keyword"
    RELABELLED = "relabelled"
    KNOWN = "already known"
    CORRECTED = "kept as corrected"
    FORGOTTEN = "left forgotten"
    RESTORED = "kept after a restore"
    EARLIER = "downloaded before"
    PUT_OFF = "left for another day"
    FILED = "filed by nbfilter"
    JUNKED = "junked by another filter"
    UNREAD = "unread"
    DISPUTED = "marked otherwise"
    COPY = "counted in another folder"
    SENT = "sent"
    DELETED = DELETED
    NOT_MAIL = NOT_MAIL
    UNREADABLE = "unreadable"

    @classmethod
    def taught(cls) -> tuple["Fate", ...]:
        return cls.LEARNED, cls.HINT, cls.RELABELLED


@dataclass(eq=False)
class FolderSurvey:
    """`location` tells it from the folders of other mailboxes. `sent` holds headers, by identity.

    `discarded` holds the identities in an ignored folder. `problem` is the first one met.
    `earlier` holds those of the mail that is still here, but that only an earlier run has downloaded.
    """

    name: str
    role: Role
    location: str
    holds_sent: bool
    copies: list["Copy"] = field(default_factory=list)
    sent: dict[bytes, bytes] = field(default_factory=dict)
    discarded: set[bytes] = field(default_factory=set)
    earlier: set[bytes] = field(default_factory=set)
    fates: Counter[str] = field(default_factory=Counter)
    problem: InputError | None = None

    def __post_init__(self) -> None:
        self.place = sha256(ascii((self.location, self.name)).encode()).hexdigest()[:12]
        self.is_all_mail = is_all_mail(self.name)
        self._is_inbox = is_inbox(self.name)

    @property
    def is_ignored(self) -> bool:
        return self.role is None and not self.holds_sent

    @property
    def is_read(self) -> bool:
        """Gmail shows drafts in All Mail too, as a synced copy may show mail that has just been deleted."""
        return not self.is_ignored or (is_gmails_own(self.name) and is_drafts_or_trash(self.name))

    def note_unreadable(self, problem: InputError) -> None:
        self.fates[Fate.UNREADABLE] += 1
        self.problem = self.problem or problem

    def leave_out(self, identity: bytes | None) -> None:
        """The day's downloads have no room for a message. Its identity is known if an earlier run read it."""
        self.fates[Fate.EARLIER if identity else Fate.PUT_OFF] += 1
        self.earlier.update([identity] if identity else [])

    def add(self, source: Source, raw: bytes, user: str | None, key: str = "", file: int = 0) -> bool:
        """Whether `source` may be read again."""
        if is_empty_message(raw):
            self.fates[Fate.NOT_MAIL] += 1
            return False
        head, marks = raw[: header_end(raw)], source.marks
        tag, (identity, file_identity) = rules.Tag.of(head), identities_of(raw, as_sent(raw))
        if self.is_ignored:
            self.discarded.add(identity)
            return False
        if tag.label is None and (self.holds_sent or rules.written_by(user, head)):
            self.sent[identity] = head
        if identity in self.sent or self.role is None:
            self.fates[Fate.SENT] += 1
            return False
        name = INBOX if self._is_inbox else self.name
        teaching = _teaching(name, self.role, tag, marks)
        is_where_sent = tag.sends_to(name, self.role)
        if name == INBOX and marks is not None and not marks & Mark.SEEN:
            reason = Fate.UNREAD
        elif tag.is_another_filters_junk(self.role):
            reason = Fate.JUNKED
        else:
            reason = Fate.FILED if is_where_sent else Fate.DISPUTED
        self.copies.append(
            Copy(
                source,
                self,
                identity,
                file_identity,
                arrived_at(head),
                teaching,
                reason,
                is_where_sent,
                key,
                file,
            )
        )
        return True


class Copy(NamedTuple):
    """A message in one folder. `passed_over` is the reason if it has no `teaching`.

    `key` is its name in a Maildir or an account, and `file` is its number in a Maildir.
    """

    source: Source
    folder: FolderSurvey
    identity: bytes
    file_identity: bytes
    date: int
    teaching: rules.Teaching | None
    passed_over: Fate
    is_where_sent: bool
    key: str = ""
    file: int = 0

    def was_there_at(self, moment: float) -> bool:
        """Whether that is sure. Moving a message changes its file's ctime, as much else does."""
        try:
            return os.stat(self.source.path).st_ctime < moment
        except OSError:
            return False


class Survey(NamedTuple):
    """`messages` come oldest first. Of each one's copies, the one that counts comes first."""

    folders: Sequence[FolderSurvey]
    messages: list[list[Copy]]

    @property
    def sent(self) -> list[bytes]:
        """The headers of the mail that the user sent."""
        return list({key: head for folder in self.folders for key, head in folder.sent.items()}.values())

    @property
    def teachings(self) -> list[tuple[Source, rules.Teaching]]:
        return [(copy.source, copy.teaching) for copy, *_ in self.messages if copy.teaching]

    @property
    def lessons(self) -> list[tuple[Source, str | Folder]]:
        """The messages whose class is known by more than a hint."""
        return [(source, label) for source, (label, hint) in self.teachings if label and not hint]


def plan(mailbox: Path, folders: Folders) -> Iterator[tuple[Source, str | Folder]]:
    """Each message with its class, oldest first."""
    yield from survey(mailbox, folders, None).lessons


def survey(mailbox: Path, folders: Folders, user: str | None) -> Survey:
    return combined(folders_on_disk(mailbox, folders, user))


def folders_on_disk(mailbox: Path, folders: Folders, user: str | None) -> list[FolderSurvey]:
    roles, found = Roles(folders), []
    for stored in folders_in(mailbox, roles):
        name = stored.name
        found.append(
            folder := FolderSurvey(name, roles.of(name), os.path.realpath(stored.path), is_sent(name))
        )
        if folder.is_read:
            _read(folder, stored.mail, user)
            folder.fates.update(stored.skipped)
    return found


def _read(folder: FolderSurvey, mail: Iterable[Source], user: str | None) -> None:
    keeps_marks = False
    for source in mail:
        keeps_marks |= source.marks is not None
        try:
            if os.path.basename(os.path.dirname(source.path)) in maildir.MESSAGE_DIRS:
                folder.add(
                    source, source.read(), user, maildir.message_key(source.path), file_number(source.path)
                )
            else:
                folder.add(source, source.read(), user)
        except InputError as problem:
            folder.note_unreadable(problem)
    # Where any mail carries marks, mail without them is unread. An export has none, and all of it counts.
    if keeps_marks and is_inbox(folder.name):
        folder.copies = [
            copy._replace(teaching=None, passed_over=Fate.UNREAD) if copy.source.marks is None else copy
            for copy in folder.copies
        ]


def combined(folders: Sequence[FolderSurvey]) -> Survey:
    """Bring each message's copies together. Those that do not count are added to their folders' fates."""
    sent = {identity for folder in folders for identity in folder.sent}
    discarded = {identity for folder in folders for identity in folder.discarded}
    in_part = [folder for folder in folders if folder.earlier and not folder.is_all_mail]
    messages: dict[bytes, list[Copy]] = {}
    for copy in sorted(interleaved([folder.copies for folder in folders]), key=lambda copy: copy.date):
        if copy.identity in sent:
            copy.folder.fates[Fate.SENT] += 1
        elif (copy.folder.is_all_mail and copy.identity in discarded) or _counted_earlier(copy, in_part):
            copy.folder.fates[Fate.COPY] += 1
        else:
            messages.setdefault(copy.identity, []).append(copy)
    for copies in messages.values():
        copies.sort(key=_rank)
        for copy in copies[1:]:
            copy.folder.fates[Fate.COPY] += 1
    return Survey(folders, list(messages.values()))


def _counted_earlier(copy: Copy, folders: Iterable[FolderSurvey]) -> bool:
    """Or the copy that a later run reads would pass for a move."""
    weight = rules.weight(copy.folder.role)
    return any(copy.identity in each.earlier and rules.weight(each.role) >= weight for each in folders)


def _rank(copy: Copy) -> tuple[bool, bool, bool, int, str]:
    """Lowest first. All Mail shows everything, and the name makes every run choose the same of two labels."""
    teaching, folder = copy.teaching, copy.folder
    weight = rules.weight(teaching.label if teaching else folder.role)
    return folder.is_all_mail, teaching is None, bool(teaching and teaching.hint), -weight, folder.name


def _teaching(folder: str, role: Role, tag: rules.Tag, marks: Mark | None) -> rules.Teaching | None:
    """As at the watcher's first look. With no marks, nothing shows that anyone agreed with our verdict."""
    teaching = rules.first_look(folder, role, tag, Mark.SEEN if marks is None else marks)
    if teaching or not marks:
        return teaching
    copy = SeenCopy(
        folder, "", b"", b"", marks=marks, tagged_spam=tag.label == SPAM, delivered=1, arrived=0.0
    )
    return rules.marked(copy, role, rules.filters_marks(tag, watching=False))


def arrived_at(raw: bytes) -> int:
    """When a message reached the mailbox, in seconds since 1970, or 0 if its header does not tell."""
    head = raw[: header_end(raw)]
    for pattern in _DATED:
        field = re.search(pattern, head)
        with suppress(ValueError, OverflowError):
            if field and (date := parsedate_tz(field[1].rpartition(b";")[2].decode("latin-1"))):
                return mktime_tz(date)
    return 0
