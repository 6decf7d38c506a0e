"""One pass over a mailbox: learn what has changed, finish interrupted moves, and file new INBOX mail.

Each move is recorded before it is made, so a pass may be killed anywhere. Mail that cannot be read or moved
is reported and tried at the next pass. The caller holds the mailbox's lock.
"""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from nbfilter.delivery import Delivery
from nbfilter.engine.filter import Filter
from nbfilter.engine.input_checks import is_empty_message
from nbfilter.entry import NOBODY
from nbfilter.errors import InputError
from nbfilter.feedback import rules
from nbfilter.feedback.comparison import Comparison, Glimpses
from nbfilter.feedback.listings import View
from nbfilter.feedback.read_ahead import ReadAhead
from nbfilter.feedback.sorting import decisions
from nbfilter.feedback.sorting.decisions import Flags, Stay
from nbfilter.feedback.sorting.movers import Mover
from nbfilter.lessons import Lesson, Reading
from nbfilter.mailboxes.marks import Mark
from nbfilter.mailboxes.roles import INBOX
from nbfilter.message.tagging import header_end, strip
from nbfilter.store.mailbox_state import BY_USER, LEFT, MailboxState, SeenCopy
from nbfilter.store.moves import Move
from nbfilter.verdict import SPAM, UNSURE, Verdict

# The UIDs of a batch fit one IMAP command of 1,000 bytes (RFC 2683 section 3.2.1.5).
BATCH = 50

T = TypeVar("T")


class Result(NamedTuple):
    """What became of one message: it went to `folder`, or `stays`, or met with `trouble`.

    `verdict` and `header` are there if it was read. `made_folder` says that `folder` did not exist.
    """

    folder: str | None = None
    stays: Stay | None = None
    trouble: str | None = None
    verdict: Verdict | None = None
    header: bytes = b""
    made_folder: bool = False


Steps = Iterator[list[Result]]
"""The work is done as this is consumed, a batch at a time, so that other mailboxes get a turn."""


class Sorter:
    """With `dry_run` it learns, but nothing in the mailbox changes and all its mail is still new."""

    def __init__(
        self,
        view: View,
        mover: Mover,
        seen: MailboxState,
        mail_filter: Filter,
        user: str | None,
        dry_run: bool = False,
        glimpses: Glimpses | None = None,
        ahead: ReadAhead | None = None,
    ) -> None:
        self._glimpses, self._ahead = glimpses, ahead
        self._view, self._mover, self._seen = view, mover, seen
        self._filter, self._user, self._dry_run = mail_filter, user, dry_run
        self._changed = False
        self._made_junk: str | None = None
        # The messages that this pass moves, which a dry run records nowhere else.
        self._chosen: set[bytes] = set()

    def sort(self, resumed: bool) -> Steps:
        yield from self._catch_up(resumed)
        habits = self._seen.habits()
        since = habits.sorted_since or habits.time_at(time.time())
        if not (habits.sorted_since or self._dry_run):
            self._seen.set_habits(habits._replace(sorted_since=since, latest=since))
        new: list[SeenCopy] = []
        kept: dict[SeenCopy, Stay] = {}
        for copy in self._seen.unjudged(INBOX):
            if stay := decisions.kept_by_flags(copy, Flags.of(copy.marks), since):
                kept[copy] = stay
            else:
                new.append(copy)
        if kept:
            self._leave([copy for copy in kept if kept[copy] != Stay.OLD], {})
            self._save([copy._replace(placed=LEFT) for copy in kept if kept[copy] == Stay.OLD])
            yield [Result(stays=stay) for stay in kept.values()]
        for batch in _batches(sorted(new, key=lambda copy: (copy.arrived, len(copy.item), copy.item))):
            yield self._sort_batch(batch, since)
        yield from self._see_own_moves()

    def undo(self, since: float) -> Steps:
        """Put back in INBOX what was filed since a time and still lies where it was put."""
        yield from self._catch_up(resumed=True)
        for batch in _batches(self._seen.moves.since(since)):
            copies = self._copies(move.identity for move in batch)
            returning: dict[Move, Result] = {}
            for move in batch:
                if copy := decisions.still_filed(copies[move.identity]):
                    back = Move(*move[:3], self._seen.id, *copy.place, time.time(), undone=1)
                    returning[back] = Result(INBOX, header=_header(self._read(copy) or b""))
            if not self._dry_run:
                self._seen.moves.save(returning)
            yield self._move(returning)
        yield from self._see_own_moves()

    def _catch_up(self, resumed: bool) -> Steps:
        yield from self._compare(resumed)
        if not self._dry_run:
            for move in self._seen.moves.pending(self._seen.id):
                try:
                    self._settle(move)
                except OSError as error:
                    yield [Result(trouble=f"cannot finish a move out of {move.source}: {error}")]
            yield from self._see_own_moves()

    def _compare(self, resumed: bool) -> Steps:
        sorting = bool(self._seen.habits().sorted_since)
        look = Comparison(
            self._view,
            self._seen,
            self._filter,
            self._user,
            time.time(),
            resumed,
            sorting,
            self._glimpses,
            self._ahead,
        )
        return ([] for _ in look.steps())

    def _see_own_moves(self) -> Steps:
        """At once, so that whatever the user does next is seen to start from the new place."""
        if self._changed:
            self._changed, self._view = False, self._mover.view()
            yield from self._compare(resumed=False)

    def _settle(self, move: Move) -> None:
        """An interrupted move was made, or half made, or never begun."""
        copies = self._seen.copies([move.identity])
        if made := decisions.copy_made(move, copies):
            raw = self._read(made)
            if raw is None or self._filter.read(raw).identity != move.identity:
                raise OSError(f"its copy in {made.folder} cannot be read")
            self._changed = True
            if move.source in self._view.folders:
                self._mover.remove(move.source, [move.item])
        elif any(copy.place == (move.source, move.item) and not copy.gone for copy in copies):
            self._check_seen_whole(decisions.heading_for(move))
            if move.undone:
                self._seen.moves.save([move._replace(source=INBOX, item="", pending=0, undone=0)])
            else:
                self._seen.moves.drop(move)
            return
        self._seen.moves.save([move._replace(pending=0)])

    def _check_seen_whole(self, folder: str) -> None:
        """The comparison goes on past a folder that it cannot read, where a copy may yet lie."""
        if folder in self._view.folders and (listing := self._view.listing(folder, None)):
            known = self._seen.marks(folder).keys() | self._seen.backlog.items(folder)
            if any(key not in known and not marks & Mark.DELETED for key, marks in listing.marks.items()):
                raise OSError(f"{folder} holds mail that has not been read yet")

    def _sort_batch(self, batch: Sequence[SeenCopy], since: float) -> list[Result]:
        flags = self._mover.flags(INBOX, [copy.item for copy in batch])
        earlier = self._seen.moves.of(copy.identity for copy in batch)
        copies = self._copies(copy.identity for copy in batch)
        results: list[Result] = []
        moving: dict[Move, Result] = {}
        left: list[SeenCopy] = []
        # Those whose verdict decides where they lie, unlike mail that its flags or its past keep in INBOX.
        settled: list[Result] = []
        readings: dict[bytes, Reading] = {}
        for copy in batch:
            move = earlier.get(copy.identity)
            if copy.item not in flags or (move and move.pending and move.mailbox == self._seen.id):
                continue
            moved_before = move is not None or copy.identity in self._chosen
            stay = decisions.kept_by_flags(copy, flags[copy.item], since) or decisions.kept_by_history(
                moved_before, copies[copy.identity], self._view.folders
            )
            if (raw := self._read(copy)) is None:
                results.append(Result(trouble=f"cannot read the message {copy.item} in {INBOX}"))
                continue
            # Mail here has seldom passed through us, so a field of ours in it may be forged.
            message = strip(raw) or raw
            readings[copy.identity] = reading = self._filter.read(message)
            verdict = self._filter.classify_for_record(message, self._user)
            result = Result(verdict=verdict, header=_header(raw))
            target = stay or self._target(verdict, reading)
            if isinstance(target, Stay):
                results.append(result._replace(stays=target))
                if not stay:
                    settled.append(result)
                # If we filed another delivery of it here, then any move of this one is the user's.
                placed = BY_USER if move and move.mailbox == self._seen.id else LEFT
                is_spam, is_unsure = verdict.label == SPAM, verdict.label == UNSURE
                left.append(
                    copy._replace(placed=placed, tagged_spam=int(is_spam), tagged_unsure=int(is_unsure))
                )
            else:
                self._chosen.add(copy.identity)
                move = Move(copy.identity, verdict.label, target, self._seen.id, *copy.place, time.time())
                moving[move] = result._replace(folder=target, made_folder=target not in self._view.folders)
        self._record([*settled, *moving.values()])
        self._leave(left, readings)
        if moving and not self._dry_run:
            moving = {move: moving[move] for move in self._seen.moves.claim(moving)}
        return results + self._move(moving)

    def _record(self, results: Sequence[Result]) -> None:
        if not self._dry_run:
            now, user = time.time(), self._user or NOBODY
            self._filter.record(
                [Delivery(now, user, "sort", each.verdict) for each in results if each.verdict]
            )

    def _target(self, verdict: Verdict, reading: Reading) -> str | Stay:
        junk = self._junk() if verdict.label == SPAM else None
        return decisions.target(verdict, self._filter.label_of(reading, self._user), self._view.folders, junk)

    def _junk(self) -> str | None:
        """The folder for spam, which may have yet to be made."""
        settings = self._filter.config.folders
        if found := decisions.junk_folder(self._view.folders, self._mover.declared_junk(), settings):
            return found
        return self._mover.name_at_top(settings.spam[0]) if settings.spam else None

    def _leave(self, copies: Sequence[SeenCopy], readings: dict[bytes, Reading]) -> None:
        """Mail that was read before it was judged is now known to have been left in INBOX."""
        lessons = []
        for copy in copies:
            teaching = rules.left_in_place(copy, self._view.folders[INBOX].role)
            if teaching is None or copy.sent or self._dry_run or not copy.marks & Mark.SEEN:
                continue
            if message := readings.get(copy.identity) or self._read(copy):
                lessons.append(Lesson(message, teaching.label, self._user, teaching.hint))
        self._filter.teach(lessons)
        self._save([copy._replace(placed=copy.placed or LEFT) for copy in copies])

    def _save(self, copies: Sequence[SeenCopy]) -> None:
        if copies and not self._dry_run:
            self._seen.save(copies, ())

    def _move(self, recorded: dict[Move, Result]) -> list[Result]:
        """A move that fails stays pending, since only the next look can tell how far it got."""
        if self._dry_run:
            return list(recorded.values())
        routes: dict[tuple[str, str], list[Move]] = defaultdict(list)
        for move in recorded:
            routes[move.source, decisions.heading_for(move)].append(move)
        results = []
        for (source, target), moves in routes.items():
            self._changed = True
            try:
                if target not in self._view.folders and target != self._made_junk:
                    self._mover.create(target)
                    self._made_junk = target
                self._mover.move(source, [move.item for move in moves], target)
            except OSError as error:
                trouble = f"cannot move mail from {source} to {target}: {error.strerror or error}"
                results += [recorded[move]._replace(folder=None, trouble=trouble) for move in moves]
            else:
                self._seen.moves.save([move._replace(pending=0) for move in moves])
                results += [recorded[move] for move in moves]
        return results

    def _copies(self, identities: Iterable[bytes]) -> dict[bytes, list[SeenCopy]]:
        found: dict[bytes, list[SeenCopy]] = defaultdict(list)
        for copy in self._seen.copies(identities):
            found[copy.identity].append(copy)
        return found

    def _read(self, copy: SeenCopy) -> bytes | None:
        try:
            raw = self._view.read(*copy.place)
        except (OSError, InputError):
            return None
        return None if raw is None or is_empty_message(raw) else raw


def _header(raw: bytes) -> bytes:
    return raw[: header_end(raw)]


def _batches(items: Sequence[T]) -> Iterator[Sequence[T]]:
    return (items[start : start + BATCH] for start in range(0, len(items), BATCH))
