"""Compare one look at a mailbox with what was last seen there, and teach what the rules make of it.

Each batch is taught before it is recorded, so after a crash it is taught again, which changes nothing. A
message or folder that cannot be read is logged and tried at the next full comparison.
"""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from nbfilter.engine.filter import Filter
from nbfilter.engine.input_checks import is_empty_message
from nbfilter.errors import InputError
from nbfilter.feedback import labels, rules
from nbfilter.feedback.backlog import Backlog, Metered
from nbfilter.feedback.labels import Change, Labels, Message, ServerView
from nbfilter.feedback.listings import Listing, View, interleaved
from nbfilter.feedback.renames import follow_folders
from nbfilter.feedback.rules import Tag, Teaching
from nbfilter.lessons import Lesson, Outcome, Reading, Receipt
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
    FolderRecord,
    MailboxState,
    Place,
    SeenCopy,
)
from nbfilter.store.moves import Move
from nbfilter.verdict import SPAM, UNSURE, public_class

log = logging.getLogger(__name__)

_MOST_MEASURED = 50

BATCH = 200

T = TypeVar("T")


class _Arrival(NamedTuple):
    copy: SeenCopy
    tag: Tag
    reading: Reading
    header: bytes


class Comparison:
    """`resumed` says that nobody was watching the mailbox before this look.

    `sorting` says that new mail in INBOX is about to be judged, and so has not yet been left there.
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
    ) -> None:
        self._resumed, self._sorting = resumed, sorting
        self._view, self._seen, self._filter, self._user, self._now = view, seen, mail_filter, user, now
        self._habits = self._saved_habits = seen.habits()
        lag = labels.SERVER_LAG_SECONDS if isinstance(view, ServerView) else labels.SYNC_LAG_SECONDS
        self._labels = Labels(view.folders, now, lag) if labels.has_labels(view.folders) else None
        self._backlog: Backlog | None = None
        if isinstance(view, Metered) and self._habits.known != ERASED:
            self._backlog = Backlog(view, seen.backlog, now)
        self._listings: dict[str, Listing] = {}
        self._unlisted: set[str] = set()
        self._leaving: set[Place] = set()
        self._unfinished: set[str] = set()
        self._first_taught: set[bytes] = set()
        self._unlogged: Counter[Outcome] = Counter()
        # The batch in hand. Its mail is old if it was there before the first look.
        self._is_old = False
        self._copies: dict[bytes, dict[Place, SeenCopy]] = defaultdict(dict)
        self._moves: dict[bytes, Move] = {}
        self._kept: dict[Place, SeenCopy] = {}
        self._dropped: list[Place] = []
        self._lessons: list[Lesson] = []

    def steps(self) -> Iterator[None]:
        """Do the work, pausing after each batch so that other mailboxes get a turn."""
        records = follow_folders(self._view, self._seen, self._filter, self._user)
        yield from self._catch_up_on_sent(records)
        arrivals, remarked = self._differences(records)
        fresh = [place for place in arrivals if not self._was_there(place)]
        for places in [*_batches(fresh), *_batches(list(filter(self._was_there, arrivals)))]:
            self._is_old = self._was_there(places[0])
            found = [arrival for place in places if (arrival := self._fetch(place))]
            if self._backlog:
                self._backlog.count(places)
            readings = [arrival.reading for arrival in found]
            self._filter.reread(readings, self._user)
            self._recall(arrival.copy for arrival in found)
            self._recall_wrapped(readings)
            self._moves = self._seen.moves.of(reading.identity for reading in readings)
            sent = []
            for arrival in found:
                new = self._traced(arrival)
                if self._labels:
                    self._arrive_labelled(self._labels, new, arrival.tag, arrival.reading)
                else:
                    self._arrive(new, arrival.tag, arrival.reading)
                # All Mail holds the drafts too, which have been sent to nobody yet.
                if new.sent and (not self._labels or self._view.folders[new.folder].sent):
                    sent.append(arrival.header)
            self._report_sent(sent)
            self._commit()
            yield
        self._is_old = not self._habits.known
        for places in _batches(remarked):
            copies = self._seen.at(places)
            self._recall(copies if self._labels else ())
            for copy in copies:
                marks = self._listings[copy.folder].marks[copy.item]
                self._mark(copy._replace(marks=int(marks)), copy.marks)
            self._commit()
            yield
        for places in _batches(sorted(self._leaving)):
            leaving = self._seen.at(places)
            self._recall(leaving)
            for copy in leaving:
                self._leave(copy)
            self._commit()
            yield
        while due := self._seen.due(self._now, BATCH):
            if self._labels:
                self._settle(self._labels, due)
            else:
                for copy in due:
                    self._fall_due(copy)
            self._commit()
            yield
        self._finish(records)

    def _was_there(self, place: Place) -> bool:
        return not self._habits.known or (self._backlog is not None and place in self._backlog)

    def _catch_up_on_sent(self, records: dict[str, FolderRecord]) -> Iterator[None]:
        """Format 1 saw sent mail, but neither marked it nor made contacts of it."""
        if self._habits.heard_sent:
            return
        folders = [name for name, state in self._view.folders.items() if state.sent and name in records]
        # Listing a folder lets the view read ahead in it.
        listed = [name for name in folders if self._list(name, None) is not None]
        for places in _batches([(name, key) for name in listed for key in self._seen.marks(name)]):
            headers = []
            for copy in self._seen.at(places):
                raw = self._read(copy.place)
                if raw is None or Tag.of(raw).label is None:
                    self._keep(copy._replace(sent=1))
                    headers += [raw[: header_end(raw)]] if raw else []
            self._report_sent(headers)
            self._commit()
            yield
        self._habits = self._habits._replace(heard_sent=int(listed == folders))

    def _differences(self, records: dict[str, FolderRecord]) -> tuple[list[Place], list[Place]]:
        """The places that are new, and those with other marks. Those that are empty now are `_leaving`."""
        unseen, remarked = {}, []
        for folder in sorted(self._view.folders.keys() | records.keys()):
            is_due = self._backlog and self._backlog.is_due(folder)
            if (listing := self._list(folder, None if is_due else records.get(folder))) is None:
                continue
            self._listings[folder] = listing
            known = self._seen.marks(folder, listing.scope)
            if known and self._labels and not self._labels.counts(folder):
                # Release 0.1.0 took Important and the like for classes.
                self._filter.set_folder_active(folder, False, self._user)
            deleted = {marks for marks in set(listing.marks.values()) if marks & Mark.DELETED}
            present = {key: marks for key, marks in listing.marks.items() if marks not in deleted}
            unseen[folder] = [key for key in present if key not in known]
            remarked += [(folder, key) for key, marks in known.items() if present.get(key, marks) != marks]
            self._leaving.update((folder, key) for key in known if key not in present)
        if self._backlog:
            unseen = self._backlog.ration(unseen, first_look=not self._habits.known)
        ordered = interleaved([[(folder, key) for key in keys] for folder, keys in unseen.items()])
        if self._labels:
            ids = self._view.message_ids(ordered) if isinstance(self._view, ServerView) else {}
            return self._labels.in_order(ordered, ids, first=not self._habits.known), remarked
        if self._habits.known:
            # Of two copies that are new at once, the one in INBOX is the delivery.
            ordered.sort(key=lambda place: place[0] != INBOX)
        # Sent mail must be known as such before a copy of it is met elsewhere.
        ordered.sort(key=lambda place: not self._view.folders[place[0]].sent)
        return ordered, remarked

    def _list(self, folder: str, record: FolderRecord | None) -> Listing | None:
        if folder not in self._view.folders or (self._labels and not self._labels.counts(folder)):
            return Listing({})
        try:
            return self._view.listing(folder, record.stamp if record else None)
        except OSError as error:
            log.warning("cannot list folder %r of user %r: %s", folder, self._user, error)
            self._unlisted.add(folder)
            return None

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
            marks=int(self._listings[folder].marks[key]),
            tagged_spam=int(tag.label == SPAM),
            delivered=int(tag.fits_delivery(folder, self._role(folder))),
            arrived=self._now,
            tagged_unsure=int(tag.label == UNSURE),
        )
        if self._is_old and self._habits.sorted_since:
            copy = copy._replace(placed=LEFT)  # Or `sort` would take it for mail that has just come.
        return _Arrival(copy, tag, reading, raw[: header_end(raw)])

    def _traced(self, arrival: _Arrival) -> SeenCopy:
        """The new copy, with what the message's other copies show of where it came from."""
        new, tag, _, header = arrival
        known = self._copies[new.identity].values()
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
        copies = self._copies[new.identity].values()
        staying = self._staying(new.identity)
        # While other copies stay, one that went earlier was deleted, not moved.
        left = [old for old in copies if old.place in self._leaving or (old.gone and not staying)]
        old = rules.origin(new, left)
        move = self._moves.get(new.identity)
        is_moved = old is not None or new.item in self._listings[new.folder].moved
        placed = rules.placed_by_sort(new, role, move, copies)
        # In a trial nothing files by our header, so whoever moves mail there has sided with us.
        may_be_script = (is_moved or staying) and not self._filter.config.trial
        if not placed and may_be_script and rules.filed_by_script(new, role, tag, copies):
            placed = FILED
        if old is not None:
            self._drop(old)
        if old is not None and old.folder == new.folder and not rules.came_back(old, move, self._seen.id):
            new = new._replace(placed=placed or old.placed)
            # Mail that is undeleted is left after all.
            before = old.marks & ~Mark.SEEN if old.gone and rules.discarded(old, self._now) else old.marks
            due = 0.0 if old.gone else old.due
            self._mark(new._replace(arrived=old.arrived, due=due, read_at=old.read_at), before, reading)
        elif placed:
            self._keep(new._replace(placed=placed))
            self._teach(new, rules.filed(old), reading)
        elif is_moved:
            self._keep(new._replace(placed=BY_USER))
            self._teach(new, rules.moved(role), reading)
            if old is not None:
                self._take_back_if_discarded(old)
        elif self._is_old:
            rivals = (rules.weight(self._role(copy.folder)) for copy in staying if not copy.delivered)
            if rules.weight(role) < max(rivals, default=0):
                self._keep(new)
            else:
                self._first_look(new, tag, reading)
        elif staying:
            self._keep(new)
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
            self._keep(new)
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
            self._drop(old)
            self._mark(old._replace(item=new.item, marks=new.marks), old.marks, reading)
        elif change := gmail.placed(new, tag, message):
            self._apply(change, new, reading)
        elif self._is_old:
            self._keep(new)
            if gmail.leads(new, message.staying):
                self._first_look(new, tag, reading)
        elif gmail.is_new(message):
            self._apply(gmail.delivered(new, tag, message), new, reading)
            if gmail.leads(new, message.staying):
                self._deliver(self._kept[new.place], tag, reading)
        else:
            self._apply(gmail.arrived(new, message), new, reading)

    def _settle(self, gmail: Labels, due: list[SeenCopy]) -> None:
        self._recall(due)
        self._moves = self._seen.moves.of(copy.identity for copy in due)
        for place, identity in ((copy.place, copy.identity) for copy in due):
            copy, message = self._copies[identity][place], self._message(gmail, identity)
            if not copy.gone:
                self._keep(copy._replace(due=0.0))
            elif any(other.folder in self._unlisted for other in message.staying):
                self._keep(copy._replace(due=self._now + labels.SERVER_LAG_SECONDS))
            else:
                self._apply(gmail.settled(copy, message), next(iter(message.staying), copy))

    def _message(self, gmail: Labels, identity: bytes) -> Message:
        known = [copy for copy in self._copies[identity].values() if gmail.counts(copy.folder)]
        left = [copy for copy in known if copy.gone or copy.place in self._leaving]
        return Message([copy for copy in known if copy not in left], left, self._moves.get(identity))

    def _apply(self, change: Change, source: SeenCopy, reading: Reading | None = None) -> None:
        """The message is read at `source` if there is need."""
        for copy in change.dropped:
            self._drop(copy)
        for copy in change.kept:
            self._keep(copy)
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
        self._keep(rules.timed(copy, before, self._now))
        if not self._labels or self._labels.leads(copy, self._message(self._labels, copy.identity).staying):
            self._teach(copy, rules.marked(copy, role, before), reading)

    def _leave(self, old: SeenCopy) -> None:
        if self._labels:
            self._apply(self._labels.departed(old, self._message(self._labels, old.identity)), old)
        elif (new := rules.destination(old, self._staying(old.identity))) is None:
            self._keep(old._replace(gone=1, due=self._now + rules.IN_TRANSIT_SECONDS))
        else:
            self._drop(old)
            if new.placed in (FILED, PUT_BACK):
                self._teach(new, rules.filed(old))
            elif new.folder != old.folder:
                self._keep(new._replace(placed=BY_USER))
                self._teach(new, rules.moved(self._role(new.folder)))
        self._take_back_if_discarded(old)

    def _take_back_if_discarded(self, old: SeenCopy) -> None:
        if all(self._role(copy.folder) is None for copy in self._staying(old.identity)):
            # The message may be gone, and its identity is enough to forget it by.
            reading = Reading(old.identity, np.empty(0, np.uint32))
            self._teach(old, rules.discarded(old, self._now), reading)

    def _fall_due(self, copy: SeenCopy) -> None:
        if copy.gone:
            self._drop(copy)
        else:
            self._keep(copy._replace(due=0.0))
            if copy.marks & Mark.SEEN:
                self._teach(copy, rules.left_in_place(copy, self._role(copy.folder)))

    def _teach(self, copy: SeenCopy, teaching: Teaching | None, reading: Reading | None = None) -> None:
        if teaching is None or copy.sent:
            return
        if reading is None and (raw := self._read(copy.place)) is not None:
            reading = self._filter.read(raw)
        if reading is not None:
            # A move that is made while the first look goes on is the user's own lesson.
            is_first = self._is_old and self._kept.get(copy.place, copy).placed != BY_USER
            self._lessons.append(Lesson(reading, teaching.label, self._user, teaching.hint, is_first))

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

    def _recall(self, copies: Iterable[SeenCopy]) -> None:
        for copy in self._seen.copies(copy.identity for copy in copies):
            self._copies[copy.identity][copy.place] = copy

    def _recall_wrapped(self, readings: list[Reading]) -> None:
        """Release 0.1.0 knew mail under a filter's wrapper or tag by the file's own identity."""
        originals = {each.file_identity: each.identity for each in readings if each.file_identity}
        for copy in self._seen.copies(originals):
            self._keep(copy._replace(identity=originals[copy.identity]))

    def _staying(self, identity: bytes) -> list[SeenCopy]:
        return [c for c in self._copies[identity].values() if not c.gone and c.place not in self._leaving]

    def _keep(self, copy: SeenCopy) -> None:
        self._kept[copy.place] = self._copies[copy.identity][copy.place] = copy

    def _drop(self, copy: SeenCopy) -> None:
        self._copies[copy.identity].pop(copy.place, None)
        self._leaving.discard(copy.place)
        self._dropped.append(copy.place)

    def _commit(self) -> None:
        if self._lessons and self._habits.known != ERASED:
            self._teach_batch(self._lessons)
        self._save_habits()
        if self._kept or self._dropped:
            self._seen.save(self._kept.values(), self._dropped)
        self._copies.clear()
        self._kept, self._dropped, self._lessons = {}, [], []

    def _teach_batch(self, lessons: list[Lesson]) -> None:
        if self._is_old:
            self._filter.teach(lessons)
            return
        # Scoring each lesson twice more would treble the time that a mass move takes.
        few = len(lessons) <= _MOST_MEASURED
        receipts = self._filter.teach(lessons, measure=few and not all(lesson.hint for lesson in lessons))
        for lesson, receipt in zip(lessons, receipts, strict=True):
            if receipt.outcome == Outcome.UNCHANGED:
                continue
            if lesson.hint and (self._unlogged or not few):
                self._unlogged[receipt.outcome] += 1
            else:
                self._log(lesson, receipt)

    def _log(self, lesson: Lesson, receipt: Receipt) -> None:
        line = "%s user=%r was=%r now=%r hint=%s"
        was, now, verdict = (
            label and public_class(label) for label in (receipt.was, receipt.now, receipt.verdict)
        )
        values: tuple[object, ...] = (receipt.outcome, self._user, was, now, lesson.hint)
        if receipt.after is not None:
            line += " verdict=%r before=%.3f after=%.3f"
            values += (verdict, receipt.before, receipt.after)
        log.info(line, *values)

    def _save_habits(self) -> None:
        if self._habits != self._saved_habits:
            self._seen.set_habits(self._habits)
            self._saved_habits = self._habits

    def _finish(self, records: dict[str, FolderRecord]) -> None:
        folders = self._view.folders
        compared = {
            name: FolderRecord(folders[name].uid, "" if name in self._unfinished else listing.stamp)
            for name, listing in self._listings.items()
            if name in folders and listing.scope is None
        }
        changed = {name: record for name, record in compared.items() if record != records.get(name)}
        self._seen.set_folders(changed, dropped=records.keys() - folders.keys())
        for outcome, count in self._unlogged.items():
            log.info("%s user=%r hints=%d", outcome, self._user, count)
        if not self._habits.known:
            log.info("finished the first look at the mailbox of user %r", self._user)
        self._habits = self._habits._replace(known=1)
        self._save_habits()


def _batches(items: Sequence[T]) -> Iterator[Sequence[T]]:
    return (items[start : start + BATCH] for start in range(0, len(items), BATCH))
