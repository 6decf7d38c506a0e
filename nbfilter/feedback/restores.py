"""Tell a restore, a migration or a fresh sync from a person's moves. This decides, and changes nothing.

A person touches only the mail that they move, and leaves it the same file or gives it a new name. A restore
brings back a name that the message has left, and the others make mail anew that has not moved at all.
Each such thing is a *sign*, and enough of them make an *upheaval*, in which moves are not believed.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple
from zlib import crc32

from nbfilter.feedback.listings import FolderState
from nbfilter.feedback.rules import Tag
from nbfilter.mailboxes.roles import INBOX
from nbfilter.store.mailbox_state import RESTORED, Habits, Place, SeenCopy

# A mail client makes one message anew to drop an attachment, or to undo a move. It seldom does so to five.
ENOUGH_SIGNS = 5
# A sync tool that is throttled pauses for less than this.
QUIET_SECONDS = 300
# A backup is seldom more moves behind than this, and each costs eight bytes.
_STEPS_IN_A_TRAIL = 8
_HASH, _STEP = 4, 8


def _hashed(*words: str) -> bytes:
    return crc32(ascii(words).encode()).to_bytes(_HASH)


def _steps(trail: bytes) -> list[bytes]:
    return [trail[start : start + _STEP] for start in range(0, len(trail), _STEP)]


def _step(place: Place) -> bytes:
    return _hashed(place[0]) + _hashed(*place)


def trail_after(old: SeenCopy, heir: SeenCopy, may_return: bool) -> bytes:
    """The trail of a copy that outlasts `old`. One that is only flagged as deleted `may_return`."""
    # Some servers move mail by copying it under the same name, and so bring names back themselves.
    is_final = not (may_return or _is_name_on_another_file(heir, old))
    step = _step(old.place) if is_final else _hashed(old.folder) + bytes(_HASH)
    steps = dict.fromkeys([step, *_steps(heir.trail), *_steps(old.trail)])
    return b"".join(list(steps)[:_STEPS_IN_A_TRAIL])


def _is_name_on_another_file(new: SeenCopy, old: SeenCopy) -> bool:
    return new.item == old.item and bool(old.file) and new.file not in (0, old.file)


class Newcomer(NamedTuple):
    """A copy that has just been found, and the message's other copies: in place, leaving now, or gone."""

    copy: SeenCopy
    tag: Tag
    staying: Sequence[SeenCopy]
    leaving: Sequence[SeenCopy]
    gone: Sequence[SeenCopy]

    @property
    def known(self) -> list[SeenCopy]:
        return [*self.staying, *self.leaving, *self.gone]

    @property
    def is_same_file(self) -> bool:
        return bool(self.copy.file) and any(old.file == self.copy.file for old in self.known)

    @property
    def has_former_name(self) -> bool:
        """No server gives a UID twice, and no move puts an old name on a new file."""
        step = _step(self.copy.place)
        is_back = any(step in _steps(old.trail) for old in self.known if old.place != self.copy.place)
        return is_back and not self.is_same_file


class Upheaval:
    """For one look. All of a batch's newcomers are `witnessed` before any is judged."""

    def __init__(self, folders: Mapping[str, FolderState], habits: Habits, now: float, labels: bool) -> None:
        self._folders, self._now, self._labels = folders, now, labels
        self._earlier_signs = habits.signs if now - habits.signs_at <= QUIET_SECONDS else 0
        self._signs = self._moves = 0
        self._remade: Collection[str] = ()

    @property
    def is_on(self) -> bool:
        return self._earlier_signs + self._signs >= ENOUGH_SIGNS

    @property
    def shows_now(self) -> bool:
        return self.is_on and self._signs > 0

    def noted_in(self, habits: Habits) -> Habits:
        signs = min(self._earlier_signs + self._signs, ENOUGH_SIGNS)
        return habits._replace(signs=signs, signs_at=self._now if self._signs else habits.signs_at)

    def folders_remade(self, names: Collection[str]) -> None:
        """They have a new directory or UIDVALIDITY. Nobody does that to INBOX by moving mail."""
        self._remade = names
        self._signs += ENOUGH_SIGNS * (INBOX in names)

    def files_replaced(self, count: int) -> None:
        self._signs += count

    def witness(self, new: Newcomer) -> None:
        if self._is_made_anew(new):
            self._signs += ENOUGH_SIGNS if new.copy.folder in self._remade else 1
        elif new.known and not new.is_same_file:
            self._moves += 1
            is_copied_back = any(_is_name_on_another_file(new.copy, old) for old in new.known)
            self._signs += new.has_former_name or (is_copied_back and self._goes_back(new))

    def explains(self, new: Newcomer) -> bool:
        """Whether the copy is, or may well be, no act of the user's."""
        if new.has_former_name:
            return True
        if not (self.is_on and new.known):
            return False
        if new.is_same_file:  # A backup may be made of hard links.
            return new.copy.folder in self._remade and self._goes_back(new)
        if new.leaving and not self._signs:
            return False  # It left its folder only after the rest had settled.
        is_folder_gone = any(old.folder not in self._folders for old in new.known)
        is_alone = self._moves < ENOUGH_SIGNS and not (new.staying or is_folder_gone)
        return not is_alone or self._goes_back(new) or self._is_made_anew(new)

    def _goes_back(self, new: Newcomer) -> bool:
        """Whether a backup may hold it here: it has been here, or would have been delivered here."""
        folder = new.copy.folder
        if new.tag.sends_to(folder, self._folders[folder].role):
            return True
        was_here = any(step[:_HASH] == _hashed(folder) for old in new.known for step in _steps(old.trail))
        return was_here or (folder == INBOX and not new.copy.tagged_spam)

    def _is_made_anew(self, new: Newcomer) -> bool:
        """Whether it repeats a copy in the same folder, or in an INBOX that is imported as a subfolder."""
        copy = new.copy
        # Gmail's user takes a label off and puts it on again, but the message is in All Mail meanwhile.
        is_relabelled = self._labels and any(old.placed != RESTORED for old in new.staying)
        rivals = [*new.staying, *new.leaving, *(() if is_relabelled else new.gone)]
        is_inbox = re.split(r"[./]", copy.folder)[-1] == INBOX
        return not new.is_same_file and any(
            old.delivery == copy.delivery
            and (old.place != copy.place or old.file != copy.file)
            and (old.folder == copy.folder or (is_inbox and old.folder == INBOX and old in new.staying))
            for old in rivals
        )
