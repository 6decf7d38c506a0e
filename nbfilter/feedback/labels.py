"""What is learned in a Gmail account, where a folder is a label. This decides, and changes nothing.

A message has a copy in All Mail and one for each label, or else a single copy in Spam or Trash. One of its
copies leads, and gives the class. A single act changes several folders, which may be seen apart and in any
order. So a copy that arrives is believed at once, but one that leaves only when `lag` has passed and the
rest of the message is still there: until then, it may be the first sign of a deletion.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol, runtime_checkable

from nbfilter.feedback import rules
from nbfilter.feedback.listings import FolderState, interleaved
from nbfilter.feedback.rules import Tag, Teaching
from nbfilter.mailboxes.folder_names import OTHER_NAMES
from nbfilter.mailboxes.roles import INBOX, is_all_mail, is_gmails_own
from nbfilter.store.mailbox_state import BY_USER, FILED, PUT_BACK, RESTORED, UNJUDGED, Place, SeenCopy
from nbfilter.store.moves import Move
from nbfilter.verdict import HAM, SPAM

# A sync tool shows the rest of a change at its next run, and few people run one less often than hourly.
SYNC_LAG_SECONDS = 3600
# Over IMAP the next look shows it. This only keeps a look that follows at once from counting as that.
SERVER_LAG_SECONDS = 10

# Of a message's copies, the one in the latest of these leads.
_ALL_MAIL, _HAM, _LABEL, _IGNORED, _SPAM = range(5)
_FORGET_HINT = Teaching(None, hint=True)


@runtime_checkable
class ServerView(Protocol):
    """A view of the server itself, and not of a copy that a sync tool keeps."""

    def message_ids(self, places: Sequence[Place]) -> dict[Place, int]:
        """Gmail's number for each copy's message. Copies that are read in a row are downloaded once."""


class Message(NamedTuple):
    """Its copies that are in place, those that have lately left theirs, and any move that `sort` made."""

    staying: Sequence[SeenCopy]
    left: Sequence[SeenCopy]
    move: Move | None


class Change(NamedTuple):
    """The copies to record and to drop, and what the message teaches."""

    kept: Sequence[SeenCopy] = ()
    dropped: Sequence[SeenCopy] = ()
    teaching: Teaching | None = None

    @property
    def forgets(self) -> bool:
        return self.teaching == _FORGET_HINT


def has_labels(folders: Mapping[str, FolderState]) -> bool:
    return any(is_all_mail(name) and state.role == HAM for name, state in folders.items())


def is_drafts_or_trash(name: str) -> bool:
    leaf = re.split(r"[./]", unicodedata.normalize("NFC", name).casefold())[-1]
    return any(leaf in f"{kind}|{OTHER_NAMES[kind]}".casefold().split("|") for kind in ("drafts", "trash"))


class Labels:
    """The rules for one look, at the time `now`."""

    def __init__(self, folders: Mapping[str, FolderState], now: float, lag: float) -> None:
        self._folders, self._now, self._lag = folders, now, lag
        self._by_name = {name: n for n, name in enumerate(sorted(folders))}
        self._ranks = {
            name: rank for name, state in folders.items() if (rank := _rank(name, state)) is not None
        }

    def counts(self, folder: str) -> bool:
        """False for Important and the like, which say nothing of their mail, and for a deleted label."""
        return folder in self._ranks

    def is_all_mail(self, folder: str) -> bool:
        return self._ranks.get(folder) == _ALL_MAIL

    def in_order(self, arrivals: Sequence[Place], ids: Mapping[Place, int], first: bool) -> list[Place]:
        """Leading copies come early, and so All Mail last. Those that `ids` shows to be one come together."""
        messages: dict[int | Place, list[Place]] = {}
        for place in sorted(arrivals, key=lambda place: -self._ranks[place[0]]):
            messages.setdefault(ids.get(place, place), []).append(place)
        # The view reads ahead in a folder's own order.
        position = {place: n for n, place in enumerate(arrivals)}
        by_rank: dict[int, list[list[Place]]] = defaultdict(list)
        for places in sorted(messages.values(), key=lambda places: position[places[-1]]):
            by_rank[self._ranks[places[-1][0]]].append(places)
        spam, ignored, labelled, ham, rest = (by_rank[n] for n in (_SPAM, _IGNORED, _LABEL, _HAM, _ALL_MAIL))
        if first:  # The model learns as it goes, so the classes are mixed.
            ordered = ignored + interleaved([spam, interleaved([labelled, ham]) + rest])
        else:
            ordered = spam + ignored + labelled + ham + rest
        return [place for places in ordered for place in places]

    def leads(self, copy: SeenCopy, staying: Sequence[SeenCopy]) -> bool:
        """Only this copy speaks for the message. Gmail sets a flag on all of them."""
        return not any(other.sent or self._order(other) > self._order(copy) for other in staying)

    def is_new(self, message: Message) -> bool:
        """Whether all that has been seen of the message may be part of its delivery."""
        fresh = all(old.due or old.arrived == self._now for old in message.staying)
        return fresh and not message.left and not _was_moved_by_user(message)

    def delivered(self, new: SeenCopy, tag: Tag, message: Message) -> Change:
        """A copy of new mail. Until it is `due`, other copies may yet show what it is."""
        role, rank = self._folders[new.folder].role, self._ranks[new.folder]
        if rank in (_ALL_MAIL, _LABEL):
            new = new._replace(due=self._now + self._lag)
        if not self.leads(new, message.staying):
            return Change([new])
        if rank == _SPAM and self._second_thoughts(message) and not new.delivered:
            return self.arrived(new, message)  # It was seen elsewhere first.
        if rank == _ALL_MAIL:
            return Change([new], teaching=None if new.tagged_spam or message.move else Teaching(HAM, True))
        teaching = rules.new_mail(new, role, tag)
        return Change([new], teaching=teaching or self._second_thoughts(message))

    def arrived(self, new: SeenCopy, message: Message) -> Change:
        """One more copy of a message that is not new."""
        staying, left, move = message
        rank = self._ranks[new.folder]
        known = [*staying, *left]
        replaced = [old for old in left if old.folder == new.folder]
        if rank == _IGNORED or (rank == _SPAM and all(old.delivery != new.delivery for old in known)):
            return Change([new], replaced)
        left = [old for old in left if not _was_undone(old, move)]
        if rank == _ALL_MAIL and all(self._ranks[old.folder] < _IGNORED for old in left):
            return Change([new._replace(placed=BY_USER * _was_moved_by_user(message))], replaced)
        new = new._replace(placed=BY_USER)
        leader = max([*staying, new], key=self._order)
        outranked = [old for old in left if self._order(old) > self._order(leader)]
        # A reply brings its thread back to INBOX, so being there again is no lesson by itself.
        taken_back = outranked and self._ranks[leader.folder] < _IGNORED
        if not taken_back and not (rank in (_LABEL, _SPAM) and leader == new):
            return Change([new], replaced)
        return self._filed_by_user(leader, [*staying, new], [*replaced, *outranked])

    def came_back(self, new: SeenCopy, message: Message) -> Change:
        """`sort` moved the message away, and the user moved it back, perhaps before either was seen."""
        staying = [*message.staying, new]
        return self._filed_by_user(max(staying, key=self._order), staying, message.left)

    def placed(self, new: SeenCopy, tag: Tag, message: Message) -> Change | None:
        """None unless the copy was put here by our own verdict, or put back by `sort`."""
        role, known = self._folders[new.folder].role, [*message.staying, *message.left]
        if self.is_all_mail(new.folder):
            return None
        placed = rules.placed_by_sort(new, role, message.move, known)
        sources = [old for old in known if not self.is_all_mail(old.folder)]
        if not placed and sources and rules.filed_by_script(new, role, tag, sources):
            placed = FILED
        if not placed:
            return None
        if placed == PUT_BACK:
            # All Mail's copy outlasts the others, and so remembers that later moves are the user's.
            rest = [old._replace(placed=BY_USER) for old in message.staying if self.is_all_mail(old.folder)]
            return Change([*rest, new._replace(placed=placed)], message.left)
        teaching = next(filter(None, map(rules.filed, sources)), self._second_thoughts(message))
        return Change([new._replace(placed=placed)], teaching=teaching)

    def departed(self, old: SeenCopy, message: Message) -> Change:
        """A copy has left. With no other in sight, the message may be on its way to another folder."""
        if not self.counts(old.folder):
            return Change(dropped=[old])
        good = [copy for copy in message.staying if self._ranks[copy.folder] < _IGNORED]
        if good and not self.leads(old, good):
            return Change(dropped=[old])
        return Change(
            [old._replace(gone=1, due=self._now + (self._lag if good else rules.IN_TRANSIT_SECONDS))]
        )

    def settled(self, old: SeenCopy, message: Message) -> Change:
        """A copy left `lag` ago. If it led, the class is now that of the copy that leads in its place."""
        staying, _, move = message
        leader = max(staying, key=self._order, default=None)
        if leader is None or self._ranks[leader.folder] >= _IGNORED or not self.counts(old.folder):
            return Change(dropped=[old])
        filing = move and not move.undone and old.folder == INBOX and not _was_moved_by_user(message)
        # Mail that comes out of Trash gets a new copy in All Mail. A draft had one all along.
        draft = self._ranks[old.folder] == _IGNORED and leader.arrived <= old.arrived
        restored = any(copy.placed == RESTORED and copy.arrived >= old.due - self._lag for copy in staying)
        if filing or restored or _was_undone(old, move) or draft or not self.leads(old, staying):
            return Change(dropped=[old])
        return self._filed_by_user(leader, staying, [old])

    def _filed_by_user(
        self, leader: SeenCopy, staying: Sequence[SeenCopy], dropped: Sequence[SeenCopy]
    ) -> Change:
        """Every copy is marked, so that whichever is left shows that `sort` has no more say."""
        teaching = rules.moved(self._folders[leader.folder].role) if self.leads(leader, staying) else None
        return Change([copy._replace(placed=BY_USER) for copy in staying], dropped, teaching)

    def _second_thoughts(self, message: Message) -> Teaching | None:
        """New mail that was seen in All Mail or under a label first has given a hint too soon."""
        hasty = any(old.due and old.arrived < self._now and old.placed == UNJUDGED for old in message.staying)
        return _FORGET_HINT if hasty else None

    def _order(self, copy: SeenCopy) -> tuple[int, float, int]:
        """Of several labels, the one that was added last leads, or else the first by name, as in `train`."""
        return self._ranks[copy.folder], copy.arrived, -self._by_name[copy.folder]


def _rank(name: str, state: FolderState) -> int | None:
    if state.role is None:
        only_shows = is_gmails_own(name) and not (state.sent or is_drafts_or_trash(name))
        return None if only_shows else _IGNORED
    if state.role == HAM:
        return _ALL_MAIL if is_all_mail(name) else _HAM
    return _SPAM if state.role == SPAM else _LABEL


def _was_undone(old: SeenCopy, move: Move | None) -> bool:
    return move is not None and bool(move.undone) and old.placed == FILED


def _was_moved_by_user(message: Message) -> bool:
    return any(old.placed in (BY_USER, PUT_BACK) for old in (*message.staying, *message.left))
