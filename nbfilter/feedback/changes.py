"""Apply the rules to a copy that has arrived, been marked, left or fallen due.

The records and lessons go into the batch in hand, and nothing is written here.
"""

import numpy as np

from nbfilter.feedback import labels, rules
from nbfilter.feedback.labels import Change, Labels, Message
from nbfilter.feedback.look import Arrival, Look
from nbfilter.feedback.rules import Tag, Teaching
from nbfilter.lessons import Reading
from nbfilter.mailboxes.marks import Mark
from nbfilter.mailboxes.roles import INBOX
from nbfilter.store.mailbox_state import (
    BY_USER,
    FILED,
    PUT_BACK,
    SeenCopy,
)
from nbfilter.verdict import SPAM


class Changes:
    def __init__(self, look: Look, resumed: bool, sorting: bool) -> None:
        self._look, self._resumed, self._sorting = look, resumed, sorting
        self._first_taught: set[bytes] = set()

    def traced(self, arrival: Arrival) -> SeenCopy:
        """The new copy, with what the message's other copies show of where it came from."""
        look = self._look
        new, tag, _, header = arrival
        known = look.batch.copies[new.identity].values()
        if not look.is_old and rules.junked_by_another_filter(new, look.role(new.folder), tag, known):
            new = new._replace(delivered=1)
        move = look.moves.get(new.identity)
        if rules.is_spam_put_back(rules.placed_by_sort(new, look.role(new.folder), move, known), move):
            new = new._replace(tagged_spam=1)
        if tag.label is not None:
            return new  # It was received, wherever it lies now.
        if any(old.sent for old in known):
            sent = True
        elif look.view.folders[new.folder].sent:
            # Received mail can be dropped there by mistake. Gmail shows sent mail in other folders too.
            received = any(old.delivery == new.delivery and look.role(old.folder) for old in known)
            sent = bool(look.labels) or not received
        else:
            # A draft has been sent to nobody yet.
            sent = look.role(new.folder) is not None and rules.written_by(look.user, header)
        return new._replace(sent=int(sent))

    def arrive(self, new: SeenCopy, tag: Tag, reading: Reading) -> None:
        look = self._look
        role = look.role(new.folder)
        copies = look.batch.copies[new.identity].values()
        staying = look.batch.staying(new.identity)
        # While other copies stay, one that went earlier was deleted, not moved.
        left = [old for old in copies if old.place in look.found.leaving or (old.gone and not staying)]
        old = rules.origin(new, left)
        move = look.moves.get(new.identity)
        is_moved = old is not None or new.item in look.found.listings[new.folder].moved
        placed = rules.placed_by_sort(new, role, move, copies)
        # In a trial nothing files by our header, so whoever moves mail there has sided with us.
        may_be_script = (is_moved or staying) and not look.filter.config.trial
        if not placed and may_be_script and rules.filed_by_script(new, role, tag, copies):
            placed = FILED
        if old is not None:
            look.batch.drop(old)
        if old is not None and old.folder == new.folder and not rules.came_back(old, move, look.seen.id):
            new = new._replace(placed=placed or old.placed)
            # Mail that is undeleted is left after all.
            before = old.marks & ~Mark.SEEN if old.gone and rules.discarded(old, look.now) else old.marks
            due = 0.0 if old.gone else old.due
            self.mark(new._replace(arrived=old.arrived, due=due, read_at=old.read_at), before, reading)
        elif placed:
            look.batch.keep(new._replace(placed=placed))
            look.teach(new, rules.filed(old), reading)
        elif is_moved:
            look.batch.keep(new._replace(placed=BY_USER))
            look.teach(new, rules.moved(role), reading)
            if old is not None:
                self._take_back_if_discarded(old)
        elif look.is_old:
            rivals = (rules.weight(look.role(copy.folder)) for copy in staying if not copy.delivered)
            if rules.weight(role) < max(rivals, default=0):
                look.batch.keep(new)
            else:
                self._first_look(new, tag, reading)
        elif staying:
            look.batch.keep(new)
            look.teach(new, rules.copied(new, role), reading)
        else:
            look.teach(new, rules.new_mail(new, role, tag), reading)
            self._deliver(new, tag, reading)

    def _deliver(self, new: SeenCopy, tag: Tag, reading: Reading) -> None:
        look = self._look
        role = look.role(new.folder)
        if self._resumed:
            look.teach(new, rules.rescued(new, role, bool(look.habits.files_spam)), reading)
        elif new.tagged_spam:
            look.habits = look.habits._replace(files_spam=int(role == SPAM))
        unjudged = Mark.SEEN if self._sorting and new.folder == INBOX else Mark.NONE
        self.mark(new, rules.filters_marks(tag, watching=True) | unjudged, reading)

    def _first_look(self, new: SeenCopy, tag: Tag, reading: Reading) -> None:
        if teaching := rules.first_look(new.folder, self._look.role(new.folder), tag, new.marks):
            self._look.batch.keep(new)
            self._teach_first(new, teaching, reading)
        else:
            self.mark(new, rules.filters_marks(tag, watching=False), reading)

    def arrive_labelled(self, gmail: Labels, new: SeenCopy, tag: Tag, reading: Reading) -> None:
        look = self._look
        message = self._message(gmail, new.identity)
        # Whichever copy is the last to leave must know when the message was read.
        new = new._replace(read_at=max((copy.read_at for copy in message.staying), default=0.0))
        old = next((old for old in message.left if old.folder == new.folder), None)
        if old and rules.came_back(old, message.move, look.seen.id):
            self._apply(gmail.placed(new, tag, message) or gmail.came_back(new, message), new, reading)
        elif old and not old.gone:  # It has only been renumbered.
            look.batch.drop(old)
            self.mark(old._replace(item=new.item, marks=new.marks), old.marks, reading)
        elif change := gmail.placed(new, tag, message):
            self._apply(change, new, reading)
        elif look.is_old:
            look.batch.keep(new)
            if gmail.leads(new, message.staying):
                self._first_look(new, tag, reading)
        elif gmail.is_new(message):
            self._apply(gmail.delivered(new, tag, message), new, reading)
            if gmail.leads(new, message.staying):
                self._deliver(look.batch.kept[new.place], tag, reading)
        else:
            self._apply(gmail.arrived(new, message), new, reading)

    def settle(self, gmail: Labels, due: list[SeenCopy]) -> None:
        look = self._look
        look.batch.recall(due)
        look.moves = look.seen.moves.of(copy.identity for copy in due)
        for place, identity in ((copy.place, copy.identity) for copy in due):
            copy, message = look.batch.copies[identity][place], self._message(gmail, identity)
            if not copy.gone:
                look.batch.keep(copy._replace(due=0.0))
            elif any(other.folder in look.found.unlisted for other in message.staying):
                look.batch.keep(copy._replace(due=look.now + labels.SERVER_LAG_SECONDS))
            else:
                self._apply(gmail.settled(copy, message), next(iter(message.staying), copy))

    def _message(self, gmail: Labels, identity: bytes) -> Message:
        look = self._look
        known = [copy for copy in look.batch.copies[identity].values() if gmail.counts(copy.folder)]
        left = [copy for copy in known if copy.gone or copy.place in look.found.leaving]
        return Message([copy for copy in known if copy not in left], left, look.moves.get(identity))

    def _apply(self, change: Change, source: SeenCopy, reading: Reading | None = None) -> None:
        """The message is read at `source` if there is need."""
        look = self._look
        for copy in change.dropped:
            look.batch.drop(copy)
        for copy in change.kept:
            look.batch.keep(copy)
        # Sent mail teaches nothing, but may have given a hint before it was known as sent.
        look.teach(source._replace(sent=0) if change.forgets else source, change.teaching, reading)

    def _teach_first(self, new: SeenCopy, teaching: Teaching, reading: Reading) -> None:
        """Where mail lies is weaker evidence than any label but one that this look gave to another copy."""
        look = self._look
        is_free = new.identity in self._first_taught or new.identity in look.untaught
        if is_free or look.filter.label_of(reading, look.user) is None:
            self._first_taught.add(new.identity)
            look.teach(new, teaching, reading)

    def mark(self, copy: SeenCopy, before: int, reading: Reading | None = None) -> None:
        look = self._look
        role = look.role(copy.folder)
        look.batch.keep(rules.timed(copy, before, look.now))
        if not look.labels or look.labels.leads(copy, self._message(look.labels, copy.identity).staying):
            look.teach(copy, rules.marked(copy, role, before), reading)

    def leave(self, old: SeenCopy) -> None:
        look = self._look
        if look.labels:
            self._apply(look.labels.departed(old, self._message(look.labels, old.identity)), old)
        elif (new := rules.destination(old, look.batch.staying(old.identity))) is None:
            look.batch.keep(old._replace(gone=1, due=look.now + rules.IN_TRANSIT_SECONDS))
        else:
            look.batch.drop(old)
            if new.placed in (FILED, PUT_BACK):
                look.teach(new, rules.filed(old))
            elif new.folder != old.folder and not look.upheaval.shows_now:
                look.batch.keep(new._replace(placed=BY_USER))
                look.teach(new, rules.moved(look.role(new.folder)))
        self._take_back_if_discarded(old)

    def _take_back_if_discarded(self, old: SeenCopy) -> None:
        look = self._look
        staying = look.batch.staying(old.identity)
        if not look.upheaval.shows_now and all(look.role(copy.folder) is None for copy in staying):
            # The message may be gone, and its identity is enough to forget it by.
            reading = Reading(old.identity, np.empty(0, np.uint32))
            look.teach(old, rules.discarded(old, look.now), reading)

    def fall_due(self, copy: SeenCopy) -> None:
        look = self._look
        if kept := rules.lapsed(copy, look.now):
            look.batch.keep(kept)
        elif copy.gone:
            look.batch.drop(copy)
        else:
            look.batch.keep(copy._replace(due=0.0))
            if copy.marks & Mark.SEEN:
                look.teach(copy, rules.left_in_place(copy, look.role(copy.folder)))
