"""What is learned from what is seen in a mailbox. These functions decide, and change nothing."""

import re
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from nbfilter.lessons import Folder
from nbfilter.mailboxes.marks import Mark
from nbfilter.mailboxes.roles import INBOX, Role
from nbfilter.mailboxes.verdict_fields import called_spam
from nbfilter.message.addresses import mailboxes
from nbfilter.message.fields import split_fields
from nbfilter.message.tagging import header_end, stamped
from nbfilter.store.mailbox_state import BY_USER, FILED, PUT_BACK, RESTORED, UNJUDGED, SeenCopy
from nbfilter.store.moves import Move
from nbfilter.verdict import HAM, SPAM

# Unsure mail that is thrown away this soon after it was read was not left: many people delete their spam.
SECOND_THOUGHTS_SECONDS = 7 * 24 * 3600
# A client that moves by deleting and then uploading has this long between the two.
IN_TRANSIT_SECONDS = 3600
# Then the record is kept this much longer, so that no one step of the clock, and no slow sync, outlasts it.
GRACE_SECONDS = 7 * 24 * 3600


class Teaching(NamedTuple):
    """A label of None forgets. As a hint, it forgets only a hint."""

    label: str | Folder | None
    hint: bool = False


class Tag(NamedTuple):
    """Our own verdict as a stored message carries it. Both are None if it never passed through us.

    `flagged` says that some filter's verdict field calls it spam.
    """

    label: str | None
    folder: str | None
    flagged: bool = False

    @classmethod
    def of(cls, raw: bytes) -> "Tag":
        return cls(*stamped(raw), called_spam(raw[: header_end(raw)]))

    @property
    def rules_out_other_filters(self) -> bool:
        """Whether it passed through us, and nothing shows that another filter would junk it."""
        return self.label is not None and not self.flagged

    def is_another_filters_junk(self, role: Role) -> bool:
        """Whether it came while we ran beside another filter, and lies where that filter sends it."""
        return role == SPAM and self.flagged and self.label not in (None, SPAM)

    def sends_to(self, folder: str, role: Role) -> bool:
        if self.label == SPAM:
            return role == SPAM
        return self.label is not None and folder == (self.folder or INBOX)

    def fits_delivery(self, folder: str, role: Role) -> bool:
        """Whether mail in this folder may have got there with no act of the user's."""
        return folder == INBOX or self.label == SPAM or self.sends_to(folder, role)


def first_look(folder: str, role: Role, tag: Tag, marks: int) -> Teaching | None:
    """Mail that was there before we looked."""
    if role is None or marks & Mark.DELETED or tag.sends_to(folder, role):
        return None
    if tag.is_another_filters_junk(role) or (folder == INBOX and not marks & Mark.SEEN):
        return None
    if marks & (Mark.NOT_JUNK if role == SPAM else Mark.JUNK):
        return None
    return Teaching(role)


def weight(role: Role) -> int:
    """Of copies that a first look finds in several folders, the one filed most deliberately counts."""
    return 0 if role is None else 1 if role == HAM else 3 if role == SPAM else 2


def junked_by_another_filter(new: SeenCopy, role: Role, tag: Tag, known: Iterable[SeenCopy]) -> bool:
    """Mail turned up in Junk, and nothing shows that this delivery of it was ever anywhere else."""
    seen_elsewhere = any(old.delivery == new.delivery for old in known)
    return role == SPAM and not seen_elsewhere and not tag.rules_out_other_filters


def written_by(user: str | None, head: bytes) -> bool:
    """Spam often claims to be from its recipient, but cannot arrive without a Received line."""
    if user is None:
        return False
    fields = split_fields(head)[0]
    if any(name in (b"received", b"x-nbfilter-class") for name, _ in fields):
        return False
    authors = (each.address for name, value in fields if name == b"from" for each in mailboxes(value))
    return user.encode(errors="replace") in authors


def new_mail(new: SeenCopy, role: Role, tag: Tag) -> Teaching | None:
    """The only copy of a message that we have not seen before."""
    agrees = role == HAM and tag.label == HAM
    return None if role is None or new.delivered or agrees else Teaching(role, hint=True)


def rescued(new: SeenCopy, role: Role, files_spam: bool) -> Teaching | None:
    """New mail that came while nobody watched. If spam is filed in Junk, someone took this out of there.

    The filing rule may have changed meanwhile, so the mail must have been read, and it is only a hint.
    """
    kept = new.marks & Mark.SEEN and not new.marks & Mark.JUNK
    if role is None or role == SPAM or not (files_spam and new.tagged_spam and kept):
        return None
    return Teaching(role, hint=True)


def copied(new: SeenCopy, role: Role) -> Teaching | None:
    """One more copy of a message whose other copies stay."""
    return Teaching(SPAM) if role == SPAM and not new.delivered else None


def moved(role: Role) -> Teaching | None:
    """A message left one folder and is now in one of this role."""
    return None if role is None else Teaching(role)


def same_folder(one: str, other: str) -> bool:
    """Two copies of an account may differ in their separators, and in a prefix of INBOX."""
    levels = [re.split(r"[./]", re.sub(r"^INBOX[./]", "", name)) for name in (one, other)]
    return levels[0] == levels[1]


def placed_by_sort(new: SeenCopy, role: Role, move: Move | None, known: Collection[SeenCopy]) -> int:
    """FILED or PUT_BACK if the new copy is our own doing, in whichever copy of the account it shows.

    Once this mailbox has shown the message come back, every later move is the user's.
    """
    if move is None or any(old.placed in (BY_USER, PUT_BACK) for old in known):
        return UNJUDGED
    if new.folder == INBOX:
        return PUT_BACK if move.undone else UNJUDGED
    is_there = role == SPAM if move.label == SPAM else same_folder(new.folder, move.folder)
    return FILED if is_there else UNJUDGED


def is_spam_put_back(placed: int, move: Move | None) -> bool:
    """It has no header of ours, but is as good as tagged spam: reading it does not make it ham."""
    return placed == PUT_BACK and move is not None and move.label == SPAM


def filed_by_script(new: SeenCopy, role: Role, tag: Tag, known: Collection[SeenCopy]) -> bool:
    """Mail went from where it was delivered to the very folder that our header names.

    The header of mail that `sort` has judged and left is stale or forged.
    """
    untouched = all(old.folder == INBOX and old.placed == UNJUDGED for old in known)
    return untouched and new.folder != INBOX and tag.sends_to(new.folder, role)


def filed(old: SeenCopy | None) -> Teaching | None:
    """Filing by our verdict teaches nothing, but mail that was read in INBOX has not been left there."""
    return Teaching(None, hint=True) if old and old.folder == INBOX and old.marks & Mark.SEEN else None


def came_back(old: SeenCopy, move: Move | None, mailbox: bytes) -> bool:
    """Whether we moved this very copy away, so that turning up in its folder again is a move too."""
    return move is not None and (move.mailbox, move.source, move.item) == (mailbox, *old.place)


def origin(new: SeenCopy, left: Sequence[SeenCopy]) -> SeenCopy | None:
    """Which of the copies that have left their places has turned up as `new`."""
    candidates = [old for old in left if _continues(new, old)]
    return max(candidates, key=lambda old: (old.folder == new.folder, old.arrived), default=None)


def destination(old: SeenCopy, staying: Sequence[SeenCopy]) -> SeenCopy | None:
    """The copy that was made of `old` before it left, which makes the two steps a move."""

    def order(copy: SeenCopy) -> tuple[float, bool]:
        return copy.arrived, not copy.delivered

    later = [new for new in staying if _continues(new, old) and order(new) > order(old)]
    return max((new for new in later if new.placed != RESTORED), key=order, default=None)


def lapsed(old: SeenCopy, now: float) -> SeenCopy | None:
    """What is kept of a copy that is gone, once it is due."""
    return old._replace(gone=2, due=now + GRACE_SECONDS) if old.gone == 1 else None


def _continues(new: SeenCopy, old: SeenCopy) -> bool:
    """A second delivery of the same message is not the first one moved."""
    return new.delivery == old.delivery or not new.delivered


def marked(copy: SeenCopy, role: Role, before: int) -> Teaching | None:
    """Flags or keywords were set."""
    added = copy.marks & ~before
    if role is None:
        return None
    if added & Mark.JUNK:
        return Teaching(SPAM, hint=True)
    if added & Mark.NOT_JUNK:
        return Teaching(HAM if role == SPAM else role, hint=True)
    return left_in_place(copy, role) if added & (Mark.SEEN | Mark.ANSWERED) else None


def filters_marks(tag: Tag, watching: bool) -> int:
    """The marks that a filter may have set on arrival. Mail from before our time keeps all of its own."""
    another = (watching or tag.label is not None) and not tag.rules_out_other_filters
    return Mark.JUNK if tag.label == SPAM or another else Mark.NONE


def left_in_place(copy: SeenCopy, role: Role) -> Teaching | None:
    """Mail was read where it lies. Looking into Junk is no word on what is there."""
    if role is None or role == SPAM or copy.tagged_spam or copy.marks & Mark.JUNK:
        return None
    return Teaching(role, hint=True)


def timed(copy: SeenCopy, before: int, now: float) -> SeenCopy:
    """The copy, with the time at which it was read, unless its marks say more than that."""
    if copy.marks & (Mark.ANSWERED | Mark.JUNK | Mark.NOT_JUNK):
        return copy._replace(read_at=0.0)
    return copy._replace(read_at=now) if copy.marks & ~before & Mark.SEEN else copy


def discarded(old: SeenCopy, now: float) -> Teaching | None:
    """The last copy of a message was deleted, or put in a folder that teaches nothing."""
    soon = old.read_at and now - old.read_at <= SECOND_THOUGHTS_SECONDS
    return Teaching(None, hint=True) if old.tagged_unsure and soon else None
