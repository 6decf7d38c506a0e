"""Compare one look at a mailbox with what was last seen there, and teach what the rules make of it.

A look may be cut short anywhere, and the next one does the rest. A message or folder that cannot be read is
logged and tried at the next full comparison.
"""

import logging
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import cached_property

from nbfilter.engine.filter import Filter
from nbfilter.engine.input_checks import is_empty_message
from nbfilter.engine.reader import in_stages
from nbfilter.errors import InputError
from nbfilter.feedback.backlog import Backlog, Metered
from nbfilter.feedback.batch import Batch
from nbfilter.feedback.changes import Changes
from nbfilter.feedback.lesson_log import LessonLog, are_worth_measuring
from nbfilter.feedback.listings import View
from nbfilter.feedback.look import Arrival, Look
from nbfilter.feedback.read_ahead import ReadAhead, Readings
from nbfilter.feedback.renames import follow_folders
from nbfilter.feedback.restored_mail import RestoredMail
from nbfilter.feedback.rules import Tag
from nbfilter.lessons import Reading
from nbfilter.message.identity import delivery_digest
from nbfilter.message.tagging import header_end
from nbfilter.store.mailbox_state import ERASED, LEFT, FolderRecord, MailboxState, Place, SeenCopy
from nbfilter.verdict import SPAM, UNSURE

log = logging.getLogger(__name__)

BATCH = 200
# These are read twice. They show a restore that has made a tenth of the new mail anew.
_SAMPLED = 50
# A look that fails has read only one batch more than it has recorded.
_MOST_GLIMPSES = 10 * BATCH

Glimpses = dict[Place, SeenCopy]
"""The new mail that looks have read since one last came to its end."""


class Comparison:
    """`resumed` says that nobody was watching the mailbox before this look.

    `sorting` says that new mail in INBOX is about to be judged, and so has not yet been left there.
    A caller that passes the same `glimpses` to each look loses no move while the database cannot be written.
    With `ahead`, old mail is fetched twice, which suits only mail on disk.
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
        ahead: ReadAhead | None = None,
    ) -> None:
        self._ahead = ahead
        self._coming: Future[Readings] | None = None
        self._glimpses = {} if glimpses is None else glimpses
        latest = max((glimpse.arrived for glimpse in self._glimpses.values()), default=0.0)
        self._look = look = Look(view, seen, mail_filter, user, now, latest)
        self._changes, self._restored = Changes(look, resumed, sorting), RestoredMail(look)
        self._log = LessonLog(user)
        self._backlog: Backlog | None = None
        if isinstance(view, Metered) and look.habits.known != ERASED:
            self._backlog = Backlog(view, seen.backlog, now)

    def steps(self) -> Iterator[None]:
        """Do the work, pausing after each batch so that other mailboxes get a turn."""
        look = self._look
        records = follow_folders(look.view, look.seen, look.filter, look.user)
        yield from self._catch_up_on_sent(records)
        found = look.found
        found.find(records, self._backlog, first_look=not look.habits.known)
        for folder in found.uncounted:  # Release 0.1.0 took Important and the like for classes.
            look.filter.set_folder_active(folder, False, look.user)
        look.upheaval.folders_remade(found.remade)
        look.upheaval.files_replaced(len(found.replaced))
        arrivals = sorted(found.arrivals, key=lambda place: place not in self._glimpses)
        fresh = [place for place in arrivals if not self._was_there(place)]
        self._look_ahead(fresh[BATCH:])
        yield from self._in_batches(self._take_in, fresh)
        yield from self._in_batches(self._take_in, list(filter(self._was_there, arrivals)), self._ahead)
        yield from self._in_batches(self._restored.take_early, self._restored.early_copies())
        self._restored.report()
        look.is_old, look.forgotten, look.untaught = not look.habits.known, set(), set()
        yield from self._in_batches(self._note_files, list(found.replaced))
        yield from self._in_batches(self._note_marks, found.remarked)
        yield from self._in_batches(self._note_departures, sorted(found.leaving))
        while due := look.seen.due(look.now, BATCH):
            if look.labels:
                self._changes.settle(look.labels, due)
            else:
                for copy in due:
                    self._changes.fall_due(copy)
            self._commit()
            yield
        self._finish(records)

    def _in_batches(
        self, work: Callable[[Sequence[Place]], None], places: Sequence[Place], ahead: ReadAhead | None = None
    ) -> Iterator[None]:
        for start in range(0, len(places), BATCH):
            work(places[start : start + BATCH])
            if ahead:
                self._coming = ahead.begin(self._peek(places[start + BATCH : start + 2 * BATCH]))
            self._commit()
            yield

    def _peek(self, places: Sequence[Place]) -> Iterator[bytes]:
        """What cannot be read is logged when its turn comes."""
        for place in places:
            with suppress(OSError, InputError):
                if (raw := self._look.view.read(*place)) and not is_empty_message(raw):
                    yield raw

    def _look_ahead(self, later: Sequence[Place]) -> None:
        """The signs of a restore may all lie beyond the first batch, which must not be taught before them."""
        look = self._look
        later = [place for place in later if place not in look.found.overtaken]
        if later and not look.upheaval.is_on:
            sample = self._fetch(later[:: -1 - len(later) // _SAMPLED])
            look.batch.recall(arrival.copy for arrival in sample)
            look.moves = look.seen.moves.of(arrival.copy.identity for arrival in sample)
            self._restored.witness(sample)
            look.batch = Batch(look.seen, look.found)

    def _take_in(self, places: Sequence[Place]) -> None:
        look = self._look
        look.is_old = self._was_there(places[0])
        found = self._fetch(places)
        if self._backlog:
            self._backlog.count(places)
        readings = [arrival.reading for arrival in found]
        look.filter.reread(readings, look.user)
        look.batch.recall(arrival.copy for arrival in found)
        look.batch.recall_wrapped(readings)
        for copy in (arrival.copy for arrival in found if arrival.copy.place in look.found.overtaken):
            look.batch.copies[copy.identity].pop(copy.place, None)
        look.moves = look.seen.moves.of(reading.identity for reading in readings)
        if not look.is_old:
            self._recall_glimpses([arrival.copy for arrival in found])
            self._restored.witness(found)
        is_no_news = look.is_old or look.upheaval.is_on
        look.forgotten = look.seen.forgotten(each.identity for each in readings) if is_no_news else set()
        look.untaught = look.filter.untaught(readings, look.user) if look.is_old else set()
        sent = []
        for arrival in found:
            new = self._changes.traced(arrival)
            if self._restored.takes(new, arrival.tag):
                continue
            if look.labels:
                self._changes.arrive_labelled(look.labels, new, arrival.tag, arrival.reading)
            else:
                self._changes.arrive(new, arrival.tag, arrival.reading)
            # All Mail holds the drafts too, which have been sent to nobody yet.
            if new.sent and (not look.labels or look.view.folders[new.folder].sent):
                sent.append(arrival.header)
        self._report_sent(sent)

    def _note_files(self, places: Sequence[Place]) -> None:
        look = self._look
        for copy in look.seen.at(places):
            look.batch.keep(copy._replace(file=look.found.replaced[copy.place]))

    def _note_marks(self, places: Sequence[Place]) -> None:
        look = self._look
        copies = look.seen.at(places)
        look.batch.recall(copies if look.labels else ())
        for copy in copies:
            marks = look.found.listings[copy.folder].marks[copy.item]
            self._changes.mark(copy._replace(marks=int(marks)), copy.marks)

    def _note_departures(self, places: Sequence[Place]) -> None:
        leaving = self._look.seen.at(places)
        self._look.batch.recall(leaving)
        for copy in leaving:
            self._changes.leave(copy)

    def _recall_glimpses(self, copies: Sequence[SeenCopy]) -> None:
        """Mail that a failed look saw, and that is no longer there, may be where these came from."""
        identities = {copy.identity for copy in copies}
        for place, glimpse in self._glimpses.items():
            if glimpse.identity in identities and place not in self._still_there:
                self._look.batch.copies[glimpse.identity].setdefault(place, glimpse._replace(gone=1))
        self._glimpses.update((copy.place, copy) for copy in copies if len(self._glimpses) < _MOST_GLIMPSES)

    @cached_property
    def _still_there(self) -> set[Place]:
        return set(self._look.found.arrivals)

    def _was_there(self, place: Place) -> bool:
        return not self._look.habits.known or (self._backlog is not None and place in self._backlog)

    def _catch_up_on_sent(self, records: dict[str, FolderRecord]) -> Iterator[None]:
        """Format 1 saw sent mail, but neither marked it nor made contacts of it."""
        look = self._look
        if look.habits.heard_sent:
            return
        folders = [name for name, state in look.view.folders.items() if state.sent and name in records]
        # Listing a folder lets the view read ahead in it.
        listed = [name for name in folders if look.found.listing(name, None) is not None]
        places = [(name, key) for name in listed for key in look.seen.marks(name)]
        yield from self._in_batches(self._note_sent, places)
        look.habits = look.habits._replace(heard_sent=int(listed == folders))

    def _note_sent(self, places: Sequence[Place]) -> None:
        look = self._look
        headers = []
        for copy in look.seen.at(places):
            raw = look.read(copy.place)
            if raw is None or Tag.of(raw).label is None:
                look.batch.keep(copy._replace(sent=1))
                headers += [raw[: header_end(raw)]] if raw else []
        self._report_sent(headers)

    def _fetch(self, places: Sequence[Place]) -> list[Arrival]:
        """Those that can be read."""
        found: list[Arrival] = []
        ready, self._coming = self._coming.result() if self._coming else {}, None
        mail = ((place, raw) for place in places if (raw := self._look.read(place)) is not None)
        for stage in in_stages(mail, lambda each: len(each[1])):
            readings = [ready.get(raw) if ready else None for _, raw in stage]
            unread = [raw for (_, raw), reading in zip(stage, readings, strict=True) if not reading]
            rest = iter(self._look.filter.read_many(unread) if unread else ())
            found += (
                self._arrival(place, raw, reading or next(rest))
                for (place, raw), reading in zip(stage, readings, strict=True)
            )
        return found

    def _arrival(self, place: Place, raw: bytes, reading: Reading) -> Arrival:
        look, tag = self._look, Tag.of(raw)
        folder, key = place
        copy = SeenCopy(
            folder,
            key,
            reading.identity,
            delivery_digest(raw),
            marks=int(look.found.listings[folder].marks[key]),
            tagged_spam=int(tag.label == SPAM),
            delivered=int(tag.fits_delivery(folder, look.role(folder))),
            arrived=self._glimpses[place].arrived if place in self._glimpses else look.now,
            file=look.found.file_at(place),
            tagged_unsure=int(tag.label == UNSURE),
        )
        if look.is_old and look.habits.sorted_since:
            copy = copy._replace(placed=LEFT)  # Or `sort` would take it for mail that has just come.
        return Arrival(copy, tag, reading, raw[: header_end(raw)])

    def _report_sent(self, headers: list[bytes]) -> None:
        look = self._look
        if headers and look.habits.known != ERASED:
            look.filter.hear_sent(headers, look.user)

    def _commit(self) -> None:
        look = self._look
        batch, look.batch = look.batch, Batch(look.seen, look.found)
        if look.habits.known == ERASED:
            batch.lessons = []
        if batch.is_empty:
            return
        look.habits = look.upheaval.noted_in(look.habits)._replace(latest=look.now)
        receipts = batch.commit(
            look.filter, look.habits, not look.is_old and are_worth_measuring(batch.lessons)
        )
        look.saved_habits = look.habits
        if not look.is_old:
            self._log.taught(batch.lessons, receipts)

    def _finish(self, records: dict[str, FolderRecord]) -> None:
        look = self._look
        folders = look.view.folders
        compared = {
            name: FolderRecord(folders[name].uid, "" if name in look.unfinished else listing.stamp)
            for name, listing in look.found.listings.items()
            if name in folders and listing.scope is None
        }
        changed = {name: record for name, record in compared.items() if record != records.get(name)}
        look.seen.set_folders(changed, dropped=records.keys() - folders.keys())
        self._log.finish()
        self._glimpses.clear()
        if not look.habits.known:
            log.info("finished the first look at the mailbox of user %r", look.user)
        look.habits = look.upheaval.noted_in(look.habits)._replace(known=1)
        if look.habits != look.saved_habits:
            look.seen.set_habits(look.habits)
