"""Compare one look at a mailbox with what was last seen there, and teach what the rules make of it.

A look may be cut short anywhere, and the next one does the rest. A message or folder that cannot be read is
logged and tried at the next full comparison.
"""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nbfilter.engine.filter import Filter
from nbfilter.engine.input_checks import is_empty_message
from nbfilter.errors import InputError
from nbfilter.feedback import labels, rules
from nbfilter.feedback.backlog import Backlog, Metered
from nbfilter.feedback.batch import Batch
from nbfilter.feedback.differences import Differences
from nbfilter.feedback.labels import Change, Labels, Message, ServerView
from nbfilter.feedback.lesson_log import LessonLog, are_worth_measuring
from nbfilter.feedback.listings import View
from nbfilter.feedback.renames import follow_folders, follow_migration
from nbfilter.feedback.restores import QUIET_SECONDS, Newcomer, Upheaval
from nbfilter.feedback.rules import Tag, Teaching
from nbfilter.lessons import Folder, Lesson, Reading
from nbfilter.mailboxes.marks import Mark
from nbfilter.mailboxes.roles import INBOX, Role
from nbfilter.message.identity import delivery_digest
from nbfilter.message.tagging import header_end
from nbfilter.store.mailbox_state import (
    BY_USER,
    ERASED,
    FILED,
    LEFT,
    PUT_BACK,
    RESTORED,
    FolderRecord,
    MailboxState,
    Place,
    SeenCopy,
)
from nbfilter.store.moves import Move
from nbfilter.verdict import SPAM, UNSURE

log = logging.getLogger(__name__)

BATCH = 200
# A look that fails has read only one batch more than it has recorded.
_MOST_GLIMPSES = 10 * BATCH

Glimpses = dict[Place, SeenCopy]
"""The new mail that looks have read since one last came to its end."""


class _Arrival(NamedTuple):
    copy: SeenCopy
    tag: Tag
    reading: Reading
    header: bytes


class Comparison:
    """`resumed` says that nobody was watching the mailbox before this look.

    `sorting` says that new mail in INBOX is about to be judged, and so has not yet been left there.
    A caller that passes the same `glimpses` to each look loses no move while the database cannot be written.
    """

    def __init__(
        self,
        view: View,
        seen: MailboxState,
        mail_filter: Filter,
        user: str | None,
        now: float,
        resumed: bool = False,
        sorting: bool = False,
        glimpses: Glimpses | None = None,
    ) -> None:
        self._resumed, self._sorting = resumed, sorting
        self._view, self._seen, self._filter, self._user = view, seen, mail_filter, user
        self._habits = self._saved_habits = seen.habits()
        self._system_time = now
        self._glimpses = {} if glimpses is None else glimpses
        latest = max([self._habits.latest, *(glimpse.arrived for glimpse in self._glimpses.values())])
        self._now = now = self._habits._replace(latest=latest).time_at(now)
        if now != self._system_time + self._habits.clock_lead:  # The system's clock has stepped back.
            self._habits = self._habits._replace(clock_lead=now - self._system_time)
        lag = labels.SERVER_LAG_SECONDS if isinstance(view, ServerView) else labels.SYNC_LAG_SECONDS
        self._labels = Labels(view.folders, now, lag) if labels.has_labels(view.folders) else None
        self._backlog: Backlog | None = None
        if isinstance(view, Metered) and self._habits.known != ERASED:
            self._backlog = Backlog(view, seen.backlog, self._system_time)
        self._found = Differences(view, seen, self._labels, user)
        self._upheaval = Upheaval(view.folders, self._habits, now, bool(self._labels))
        self._log = LessonLog(user)
        self._unfinished: set[str] = set()
        self._first_taught: set[bytes] = set()
        self._restored = 0
        self._migrated: Counter[tuple[str, str]] = Counter()
        # The mail in hand is old if it was there before the first look.
        self._batch, self._is_old = Batch(seen, self._found), False
        self._moves: dict[bytes, Move] = {}
        self._forgotten: set[bytes] = set()

    def steps(self) -> Iterator[None]:
        """Do the work, pausing after each batch so that other mailboxes get a turn."""
        records = follow_folders(self._view, self._seen, self._filter, self._user)
        yield from self._catch_up_on_sent(records)
        found = self._found
        found.find(records, self._backlog, first_look=not self._habits.known)
        for folder in found.uncounted:  # Release 0.1.0 took Important and the like for classes.
            self._filter.set_folder_active(folder, False, self._user)
        self._upheaval.folders_remade(found.remade)
        self._upheaval.files_replaced(len(found.replaced))
        arrivals = sorted(found.arrivals, key=lambda place: place not in self._glimpses)
        yield from self._in_batches(
            self._take_in, [place for place in arrivals if not self._was_there(place)]
        )
        yield from self._in_batches(self._take_in, list(filter(self._was_there, arrivals)))
        self._report_restore()
        self._is_old, self._forgotten = not self._habits.known, set()
        yield from self._in_batches(self._note_files, list(found.replaced))
        yield from self._in_batches(self._note_marks, found.remarked)
        yield from self._in_batches(self._note_departures, sorted(found.leaving))
        while due := self._seen.due(self._now, BATCH):
            if self._labels:
                self._settle(self._labels, due)
            else:
                for copy in due:
                    self._fall_due(copy)
            self._commit()
            yield
        self._finish(records)

    def _in_batches(self, work: Callable[[Sequence[Place]], None], places: Sequence[Place]) -> Iterator[None]:
        for start in range(0, len(places), BATCH):
            work(places[start : start + BATCH])
            self._commit()
            yield

    def _take_in(self, places: Sequence[Place]) -> None:
        self._is_old = self._was_there(places[0])
        found = [arrival for place in places if (arrival := self._fetch(place))]
        if self._backlog:
            self._backlog.count(places)
        readings = [arrival.reading for arrival in found]
        self._filter.reread(readings, self._user)
        self._batch.recall(arrival.copy for arrival in found)
        self._batch.recall_wrapped(readings)
        self._moves = self._seen.moves.of(reading.identity for reading in readings)
        if not self._is_old:
            self._recall_glimpses([arrival.copy for arrival in found])
            for arrival in found:
                if newcomer := self._newcomer(arrival.copy, arrival.tag):
                    self._upheaval.witness(newcomer)
        is_no_news = self._is_old or self._upheaval.is_on
        self._forgotten = self._seen.forgotten(each.identity for each in readings) if is_no_news else set()
        sent = []
        for arrival in found:
            new = self._traced(arrival)
            if (newcomer := self._newcomer(new, arrival.tag)) and self._upheaval.explains(newcomer):
                self._restore(newcomer)
            elif self._labels:
                self._arrive_labelled(self._labels, new, arrival.tag, arrival.reading)
            else:
                self._arrive(new, arrival.tag, arrival.reading)
            # All Mail holds the drafts too, which have been sent to nobody yet.
            if new.sent and (not self._labels or self._view.folders[new.folder].sent):
                sent.append(arrival.header)
        self._report_sent(sent)

    def _note_files(self, places: Sequence[Place]) -> None:
        for copy in self._seen.at(places):
            self._batch.keep(copy._replace(file=self._found.replaced[copy.place]))

    def _note_marks(self, places: Sequence[Place]) -> None:
        copies = self._seen.at(places)
        self._batch.recall(copies if self._labels else ())
        for copy in copies:
            marks = self._found.listings[copy.folder].marks[copy.item]
            self._mark(copy._replace(marks=int(marks)), copy.marks)

    def _note_departures(self, places: Sequence[Place]) -> None:
        leaving = self._seen.at(places)
        self._batch.recall(leaving)
        for copy in leaving:
            self._leave(copy)

    def _recall_glimpses(self, copies: Sequence[SeenCopy]) -> None:
        """Mail that a failed look saw, and that is no longer there, may be where these came from."""
        identities = {copy.identity for copy in copies}
        for place, glimpse in self._glimpses.items():
            if glimpse.identity in identities and place not in self._still_there:
                self._batch.copies[glimpse.identity].setdefault(place, glimpse._replace(gone=1))
        self._glimpses.update((copy.place, copy) for copy in copies if len(self._glimpses) < _MOST_GLIMPSES)

    @cached_property
    def _still_there(self) -> set[Place]:
        return set(self._found.arrivals)

    def _newcomer(self, new: SeenCopy, tag: Tag) -> Newcomer | None:
        """None unless the message is known, and `sort` has had no hand in this copy."""
        known, move = self._batch.copies[new.identity].values(), self._moves.get(new.identity)
        if self._is_old or not known or rules.placed_by_sort(new, self._role(new.folder), move, known):
            return None
        leaving = [old for old in known if old.place in self._found.leaving]
        if any(rules.came_back(old, move, self._seen.id) and old.place != new.place for old in leaving):
            return None
        return Newcomer(
            new, tag, self._batch.staying(new.identity), leaving, [old for old in known if old.gone]
        )

    def _restore(self, newcomer: Newcomer) -> None:
        """Record a copy that is no act of the user's, so that it teaches nothing now or later."""
        new, role = newcomer.copy._replace(placed=RESTORED), self._role(newcomer.copy.folder)
        if role is not None and all(self._role(old.folder) != role for old in newcomer.known):
            self._restored += 1
            self._count_restored()
        if old := rules.origin(new, [*newcomer.leaving, *newcomer.gone]):
            self._batch.drop(old)
            if old.folder == new.folder:
                new = new._replace(arrived=old.arrived, read_at=old.read_at, placed=old.placed)
                new = new._replace(tagged_spam=old.tagged_spam, tagged_unsure=old.tagged_unsure)
            elif old.folder not in self._view.folders and isinstance(role, Folder):
                self._migrated[old.folder, new.folder] += 1
        self._batch.keep(new)

    def _count_restored(self) -> None:
        is_same_restore = abs(self._system_time - self._habits.restored_at) <= QUIET_SECONDS
        restored = self._habits.restored * is_same_restore + 1
        self._habits = self._habits._replace(restored=restored, restored_at=self._system_time)

    def _report_restore(self) -> None:
        follow_migration(self._migrated, self._filter, self._user)
        if self._restored:
            notice = (
                f"the mailbox of user {self._user!r} seems to have been restored, migrated or synced afresh: "
                f"{self._restored} messages in other folders keep their old lessons; "
                "move them again, or use `learn`, if the moves were meant"
            )
            log.warning("%s", notice)
            self._filter.monitor.watcher_failed(notice)

    def _was_there(self, place: Place) -> bool:
        return not self._habits.known or (self._backlog is not None and place in self._backlog)

    def _catch_up_on_sent(self, records: dict[str, FolderRecord]) -> Iterator[None]:
        """Format 1 saw sent mail, but neither marked it nor made contacts of it."""
        if self._habits.heard_sent:
            return
        folders = [name for name, state in self._view.folders.items() if state.sent and name in records]
        # Listing a folder lets the view read ahead in it.
        listed = [name for name in folders if self._found.listing(name, None) is not None]
        places = [(name, key) for name in listed for key in self._seen.marks(name)]
        yield from self._in_batches(self._note_sent, places)
        self._habits = self._habits._replace(heard_sent=int(listed == folders))

    def _note_sent(self, places: Sequence[Place]) -> None:
        headers = []
        for copy in self._seen.at(places):
            raw = self._read(copy.place)
            if raw is None or Tag.of(raw).label is None:
                self._batch.keep(copy._replace(sent=1))
                headers += [raw[: header_end(raw)]] if raw else []
        self._report_sent(headers)

    def _fetch(self, place: Place) -> _Arrival | None:
        if (raw := self._read(place)) is None:
            return None
        folder, key = place
        tag, reading = Tag.of(raw), self._filter.read(raw)
        copy = SeenCopy(
            folder,
            key,
            reading.identity,
            delivery_digest(raw),
            marks=int(self._found.listings[folder].marks[key]),
            tagged_spam=int(tag.label == SPAM),
            delivered=int(tag.fits_delivery(folder, self._role(folder))),
            arrived=self._glimpses[place].arrived if place in self._glimpses else self._now,
            file=self._found.file_at(place),
            tagged_unsure=int(tag.label == UNSURE),
        )
        if self._is_old and self._habits.sorted_since:
            copy = copy._replace(placed=LEFT)  # Or `sort` would take it for mail that has just come.
        return _Arrival(copy, tag, reading, raw[: header_end(raw)])

    def _traced(self, arrival: _Arrival) -> SeenCopy:
        """The new copy, with what the message's other copies show of where it came from."""
        new, tag, _, header = arrival
        known = self._batch.copies[new.identity].values()
        if not self._is_old and rules.junked_by_another_filter(new, self._role(new.folder), tag, known):
            new = new._replace(delivered=1)
        move = self._moves.get(new.identity)
        if rules.is_spam_put_back(rules.placed_by_sort(new, self._role(new.folder), move, known), move):
            new = new._replace(tagged_spam=1)
        if tag.label is not None:
            return new  # It was received, wherever it lies now.
        if any(old.sent for old in known):
            sent = True
        elif self._view.folders[new.folder].sent:
            # Received mail can be dropped there by mistake. Gmail shows sent mail in other folders too.
            received = any(old.delivery == new.delivery and self._role(old.folder) for old in known)
            sent = bool(self._labels) or not received
        else:
            # A draft has been sent to nobody yet.
            sent = self._role(new.folder) is not None and rules.written_by(self._user, header)
        return new._replace(sent=int(sent))

    def _arrive(self, new: SeenCopy, tag: Tag, reading: Reading) -> None:
        role = self._role(new.folder)
        copies = self._batch.copies[new.identity].values()
        staying = self._batch.staying(new.identity)
        # While other copies stay, one that went earlier was deleted, not moved.
        left = [old for old in copies if old.place in self._found.leaving or (old.gone and not staying)]
        old = rules.origin(new, left)
        move = self._moves.get(new.identity)
        is_moved = old is not None or new.item in self._found.listings[new.folder].moved
        placed = rules.placed_by_sort(new, role, move, copies)
        # In a trial nothing files by our header, so whoever moves mail there has sided with us.
        may_be_script = (is_moved or staying) and not self._filter.config.trial
        if not placed and may_be_script and rules.filed_by_script(new, role, tag, copies):
            placed = FILED
        if old is not None:
            self._batch.drop(old)
        if old is not None and old.folder == new.folder and not rules.came_back(old, move, self._seen.id):
            new = new._replace(placed=placed or old.placed)
            # Mail that is undeleted is left after all.
            before = old.marks & ~Mark.SEEN if old.gone and rules.discarded(old, self._now) else old.marks
            due = 0.0 if old.gone else old.due
            self._mark(new._replace(arrived=old.arrived, due=due, read_at=old.read_at), before, reading)
        elif placed:
            self._batch.keep(new._replace(placed=placed))
            self._teach(new, rules.filed(old), reading)
        elif is_moved:
            self._batch.keep(new._replace(placed=BY_USER))
            self._teach(new, rules.moved(role), reading)
            if old is not None:
                self._take_back_if_discarded(old)
        elif self._is_old:
            rivals = (rules.weight(self._role(copy.folder)) for copy in staying if not copy.delivered)
            if rules.weight(role) < max(rivals, default=0):
                self._batch.keep(new)
            else:
                self._first_look(new, tag, reading)
        elif staying:
            self._batch.keep(new)
            self._teach(new, rules.copied(new, role), reading)
        else:
            self._teach(new, rules.new_mail(new, role, tag), reading)
            self._deliver(new, tag, reading)

    def _deliver(self, new: SeenCopy, tag: Tag, reading: Reading) -> None:
        role = self._role(new.folder)
        if self._resumed:
            self._teach(new, rules.rescued(new, role, bool(self._habits.files_spam)), reading)
        elif new.tagged_spam:
            self._habits = self._habits._replace(files_spam=int(role == SPAM))
        unjudged = Mark.SEEN if self._sorting and new.folder == INBOX else Mark.NONE
        self._mark(new, rules.filters_marks(tag, watching=True) | unjudged, reading)

    def _first_look(self, new: SeenCopy, tag: Tag, reading: Reading) -> None:
        if teaching := rules.first_look(new.folder, self._role(new.folder), tag, new.marks):
            self._batch.keep(new)
            self._teach_first(new, teaching, reading)
        else:
            self._mark(new, rules.filters_marks(tag, watching=False), reading)

    def _arrive_labelled(self, gmail: Labels, new: SeenCopy, tag: Tag, reading: Reading) -> None:
        message = self._message(gmail, new.identity)
        # Whichever copy is the last to leave must know when the message was read.
        new = new._replace(read_at=max((copy.read_at for copy in message.staying), default=0.0))
        old = next((old for old in message.left if old.folder == new.folder), None)
        if old and rules.came_back(old, message.move, self._seen.id):
            self._apply(gmail.placed(new, tag, message) or gmail.came_back(new, message), new, reading)
        elif old and not old.gone:  # It has only been renumbered.
            self._batch.drop(old)
            self._mark(old._replace(item=new.item, marks=new.marks), old.marks, reading)
        elif change := gmail.placed(new, tag, message):
            self._apply(change, new, reading)
        elif self._is_old:
            self._batch.keep(new)
            if gmail.leads(new, message.staying):
                self._first_look(new, tag, reading)
        elif gmail.is_new(message):
            self._apply(gmail.delivered(new, tag, message), new, reading)
            if gmail.leads(new, message.staying):
                self._deliver(self._batch.kept[new.place], tag, reading)
        else:
            self._apply(gmail.arrived(new, message), new, reading)

    def _settle(self, gmail: Labels, due: list[SeenCopy]) -> None:
        self._batch.recall(due)
        self._moves = self._seen.moves.of(copy.identity for copy in due)
        for place, identity in ((copy.place, copy.identity) for copy in due):
            copy, message = self._batch.copies[identity][place], self._message(gmail, identity)
            if not copy.gone:
                self._batch.keep(copy._replace(due=0.0))
            elif any(other.folder in self._found.unlisted for other in message.staying):
                self._batch.keep(copy._replace(due=self._now + labels.SERVER_LAG_SECONDS))
            else:
                self._apply(gmail.settled(copy, message), next(iter(message.staying), copy))

    def _message(self, gmail: Labels, identity: bytes) -> Message:
        known = [copy for copy in self._batch.copies[identity].values() if gmail.counts(copy.folder)]
        left = [copy for copy in known if copy.gone or copy.place in self._found.leaving]
        return Message([copy for copy in known if copy not in left], left, self._moves.get(identity))

    def _apply(self, change: Change, source: SeenCopy, reading: Reading | None = None) -> None:
        """The message is read at `source` if there is need."""
        for copy in change.dropped:
            self._batch.drop(copy)
        for copy in change.kept:
            self._batch.keep(copy)
        # Sent mail teaches nothing, but may have given a hint before it was known as sent.
        self._teach(source._replace(sent=0) if change.forgets else source, change.teaching, reading)

    def _report_sent(self, headers: list[bytes]) -> None:
        if headers and self._habits.known != ERASED:
            self._filter.hear_sent(headers, self._user)

    def _teach_first(self, new: SeenCopy, teaching: Teaching, reading: Reading) -> None:
        """Where mail lies is weaker evidence than any label but one that this look gave to another copy."""
        if new.identity in self._first_taught or self._filter.label_of(reading, self._user) is None:
            self._first_taught.add(new.identity)
            self._teach(new, teaching, reading)

    def _mark(self, copy: SeenCopy, before: int, reading: Reading | None = None) -> None:
        role = self._role(copy.folder)
        self._batch.keep(rules.timed(copy, before, self._now))
        if not self._labels or self._labels.leads(copy, self._message(self._labels, copy.identity).staying):
            self._teach(copy, rules.marked(copy, role, before), reading)

    def _leave(self, old: SeenCopy) -> None:
        if self._labels:
            self._apply(self._labels.departed(old, self._message(self._labels, old.identity)), old)
        elif (new := rules.destination(old, self._batch.staying(old.identity))) is None:
            self._batch.keep(old._replace(gone=1, due=self._now + rules.IN_TRANSIT_SECONDS))
        else:
            self._batch.drop(old)
            if new.placed in (FILED, PUT_BACK):
                self._teach(new, rules.filed(old))
            elif new.folder != old.folder and not self._upheaval.shows_now:
                self._batch.keep(new._replace(placed=BY_USER))
                self._teach(new, rules.moved(self._role(new.folder)))
        self._take_back_if_discarded(old)

    def _take_back_if_discarded(self, old: SeenCopy) -> None:
        staying = self._batch.staying(old.identity)
        if not self._upheaval.shows_now and all(self._role(copy.folder) is None for copy in staying):
            # The message may be gone, and its identity is enough to forget it by.
            reading = Reading(old.identity, np.empty(0, np.uint32))
            self._teach(old, rules.discarded(old, self._now), reading)

    def _fall_due(self, copy: SeenCopy) -> None:
        if kept := rules.lapsed(copy, self._now):
            self._batch.keep(kept)
        elif copy.gone:
            self._batch.drop(copy)
        else:
            self._batch.keep(copy._replace(due=0.0))
            if copy.marks & Mark.SEEN:
                self._teach(copy, rules.left_in_place(copy, self._role(copy.folder)))

    def _teach(self, copy: SeenCopy, teaching: Teaching | None, reading: Reading | None = None) -> None:
        if teaching is None or copy.sent:
            return
        if reading is None and (raw := self._read(copy.place)) is not None:
            reading = self._filter.read(raw)
        if reading is not None:
            # A move that is made while the first look goes on is the user's own lesson.
            is_move = self._batch.kept.get(copy.place, copy).placed == BY_USER
            if is_move or reading.identity not in self._forgotten:
                lesson = Lesson(
                    reading, teaching.label, self._user, teaching.hint, self._is_old and not is_move
                )
                self._batch.lessons.append(lesson)

    def _read(self, place: Place) -> bytes | None:
        try:
            raw = self._view.read(*place)
        except (OSError, InputError) as error:
            log.warning("cannot read a message in %r of user %r: %r", place[0], self._user, str(error))
            raw = None
        if raw is None or is_empty_message(raw):
            self._unfinished.add(place[0])
            return None
        return raw

    def _role(self, folder: str) -> Role:
        state = self._view.folders.get(folder)
        return state.role if state else None

    def _commit(self) -> None:
        batch, self._batch = self._batch, Batch(self._seen, self._found)
        if self._habits.known == ERASED:
            batch.lessons = []
        if batch.is_empty:
            return
        self._habits = self._upheaval.noted_in(self._habits)._replace(latest=self._now)
        receipts = batch.commit(
            self._filter, self._habits, not self._is_old and are_worth_measuring(batch.lessons)
        )
        self._saved_habits = self._habits
        if not self._is_old:
            self._log.taught(batch.lessons, receipts)

    def _finish(self, records: dict[str, FolderRecord]) -> None:
        folders = self._view.folders
        compared = {
            name: FolderRecord(folders[name].uid, "" if name in self._unfinished else listing.stamp)
            for name, listing in self._found.listings.items()
            if name in folders and listing.scope is None
        }
        changed = {name: record for name, record in compared.items() if record != records.get(name)}
        self._seen.set_folders(changed, dropped=records.keys() - folders.keys())
        self._log.finish()
        self._glimpses.clear()
        if not self._habits.known:
            log.info("finished the first look at the mailbox of user %r", self._user)
        self._habits = self._upheaval.noted_in(self._habits)._replace(known=1)
        if self._habits != self._saved_habits:
            self._seen.set_habits(self._habits)
