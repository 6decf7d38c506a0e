"""What the parts of one comparison share. A message that cannot be read is logged, and teaches nothing."""

import logging
from typing import NamedTuple

from nbfilter.engine.filter import Filter
from nbfilter.engine.input_checks import is_empty_message
from nbfilter.errors import InputError
from nbfilter.feedback import labels
from nbfilter.feedback.batch import Batch
from nbfilter.feedback.differences import Differences
from nbfilter.feedback.labels import Labels, ServerView
from nbfilter.feedback.listings import View
from nbfilter.feedback.restores import Upheaval
from nbfilter.feedback.rules import Tag, Teaching
from nbfilter.lessons import Lesson, Reading
from nbfilter.mailboxes.roles import Role
from nbfilter.store.mailbox_state import (
    BY_USER,
    MailboxState,
    Place,
    SeenCopy,
)
from nbfilter.store.moves import Move

log = logging.getLogger(__name__)


class Arrival(NamedTuple):
    copy: SeenCopy
    tag: Tag
    reading: Reading
    header: bytes


class Look:
    """`now` is by the mailbox's clock, and is no earlier than `latest`.

    Of the mail in hand, `is_old` says that it was there before the first look, `moves` are those that `sort`
    has made, `forgotten` are the messages that only a move may teach again, and `untaught` have no lesson.
    `unfinished` are the folders in which something could not be read.
    """

    def __init__(
        self,
        view: View,
        seen: MailboxState,
        mail_filter: Filter,
        user: str | None,
        system_time: float,
        latest: float,
    ) -> None:
        self.view, self.seen, self.filter, self.user = view, seen, mail_filter, user
        self.habits = self.saved_habits = habits = seen.habits()
        self.system_time = system_time
        self.now = habits._replace(latest=max(habits.latest, latest)).time_at(system_time)
        if self.now != system_time + habits.clock_lead:  # The system's clock has stepped back.
            self.habits = habits._replace(clock_lead=self.now - system_time)
        lag = labels.SERVER_LAG_SECONDS if isinstance(view, ServerView) else labels.SYNC_LAG_SECONDS
        self.labels = Labels(view.folders, self.now, lag) if labels.has_labels(view.folders) else None
        self.found = Differences(view, seen, self.labels, user)
        self.upheaval = Upheaval(view.folders, habits, self.now, bool(self.labels))
        self.batch, self.is_old = Batch(seen, self.found), False
        self.moves: dict[bytes, Move] = {}
        self.forgotten: set[bytes] = set()
        self.untaught: set[bytes] = set()
        self.unfinished: set[str] = set()

    def teach(self, copy: SeenCopy, teaching: Teaching | None, reading: Reading | None = None) -> None:
        if teaching is None or copy.sent:
            return
        if reading is None and (raw := self.read(copy.place)) is not None:
            reading = self.filter.read(raw)
        if reading is not None:
            # A move that is made while the first look goes on is the user's own lesson.
            is_move = self.batch.kept.get(copy.place, copy).placed == BY_USER
            if is_move or reading.identity not in self.forgotten:
                lesson = Lesson(
                    reading, teaching.label, self.user, teaching.hint, self.is_old and not is_move
                )
                self.batch.lessons.append(lesson)

    def read(self, place: Place) -> bytes | None:
        try:
            raw = self.view.read(*place)
        except (OSError, InputError) as error:
            log.warning("cannot read a message in %r of user %r: %r", place[0], self.user, str(error))
            raw = None
        if raw is None or is_empty_message(raw):
            self.unfinished.add(place[0])
            return None
        return raw

    def role(self, folder: str) -> Role:
        state = self.view.folders.get(folder)
        return state.role if state else None
