"""Find the configured Maildirs and compare or sort each when there is cause to, in a thread of its own.

A fault in one mailbox is logged and that mailbox is tried again; the others go on.
"""

import logging
import os
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from nbfilter.config.folders import PLACEHOLDER, Watch
from nbfilter.config.settings import Config
from nbfilter.engine.filter import Filter
from nbfilter.errors import NBFilterError, StoreError
from nbfilter.feedback.comparison import Comparison, Glimpses
from nbfilter.feedback.events import Cues, Trees
from nbfilter.feedback.imap.watcher import ImapWatcher
from nbfilter.feedback.maildir_view import MaildirView
from nbfilter.feedback.read_ahead import ReadAhead
from nbfilter.feedback.rereading import REST_SECONDS, Rereading
from nbfilter.feedback.sorting.maildir_mover import MaildirMover
from nbfilter.feedback.sorting.passes import BUSY_SECONDS, logged, turn_at
from nbfilter.feedback.sorting.sorter import Sorter
from nbfilter.mailboxes import template
from nbfilter.mailboxes.layouts import cannot_follow, likely_template, maildirs
from nbfilter.mailboxes.roles import Roles

log = logging.getLogger(__name__)

# A server's move is several events, which are best seen together.
SETTLE_SECONDS = 0.1
RESCAN_SECONDS = 300
POLL_SECONDS = 5
SEARCH_SECONDS = 0.5
# A mailbox that fails for weeks must not fill memory with its events.
MOST_UNANSWERED = 100_000
# Looking for new Maildirs takes at most this share of a core, however many there are.
SEARCH_SHARE = 0.003
# First looks that take turns. With more, their users' models push one another out of memory, and a move in
# any other mailbox waits for a batch from each.
FIRST_LOOKS_AT_ONCE = 8


@dataclass
class _Mailbox:
    root: str
    user: str | None
    tree: str
    move: bool
    touched: set[str] = field(default_factory=set)
    # The events of a look that has not come to its end. They alone show a move of mail that has no record.
    unanswered: set[str] = field(default_factory=set)
    glimpses: Glimpses = field(default_factory=dict)
    rescan_at: float = 0.0
    failures: int = 0
    resumed: bool = True
    is_first_look: bool = False
    work: Iterator[None] | None = None
    rereading: Rereading | None = None
    # Kept between steps of rereading, since a new view must list its folders again.
    view: MaildirView | None = None


class Watcher:
    def __init__(self, config: Config, mail_filter: Filter) -> None:
        self._watches = [watch for watch in config.watch if watch.maildir]
        self._roles = Roles(config.folders)
        self._filter = mail_filter
        self._ahead = ReadAhead(mail_filter.config, FIRST_LOOKS_AT_ONCE)
        self._accounts = [
            ImapWatcher(watch, self._roles, mail_filter) for watch in config.watch if watch.imap
        ]
        self._mailboxes: dict[str, _Mailbox] = {}
        self._barred: set[str] = set()
        self._last_restore: int | None = None
        self._search_at = self._retry_at = 0.0
        self._wake, self._stopping = threading.Event(), threading.Event()
        self._cues = Cues(self._wake)
        self._trees = Trees(self._cues)
        self._thread = threading.Thread(target=self._run, name="watcher", daemon=True)

    def start(self) -> None:
        self._filter.monitor.watching(self.mailboxes())
        for account in self._accounts:
            account.start()
        for watch in self._watches:
            _report_if_unmatched(watch.maildir)
        if self._watches:
            self._thread.start()

    def stop(self) -> None:
        """Returns once the batch in hand is recorded. The next start finds the rest."""
        self._stopping.set()
        self._wake.set()
        for account in self._accounts:
            account.stop()
        if self._thread.is_alive():
            self._thread.join()

    def mailboxes(self) -> int:
        return len(self._mailboxes) + len(self._accounts)

    def _run(self) -> None:
        while not self._stopping.is_set():
            try:
                self._turn()
            except Exception:
                self._failed("the watcher failed, and will try again", traceback=True)
                self._rescan(list(self._mailboxes.values()))
                self._stopping.wait(POLL_SECONDS)
        self._trees.close()
        self._ahead.close()
        for box in self._mailboxes.values():
            box.work = None  # Which lets go of its lock.

    def _turn(self) -> None:
        if self._filter.database_is_down:
            # The events are kept meanwhile, and no mailbox sits out a back-off once the database is back.
            self._rescan([box for box in self._mailboxes.values() if box.failures])
            self._stopping.wait(SEARCH_SECONDS)
            return
        if time.monotonic() >= self._search_at:
            self._search()
        self._wake.clear()
        if self._stopping.is_set():
            return
        self._notice_restore()
        self._route(*self._cues.take())
        now = time.monotonic()
        busy = [box for box in self._mailboxes.values() if box.work or box.touched or now >= box.rescan_at]
        first_looks = [box.root for box in busy if box.work and box.is_first_look]
        held_back = set(first_looks[FIRST_LOOKS_AT_ONCE:])
        for box in busy:
            if not (self._stopping.is_set() or box.root in held_back):
                self._advance(box)
        if not any(box.work and box.is_first_look for box in busy):
            self._ahead.close()
        soonest = min([self._search_at, *(box.rescan_at for box in self._mailboxes.values())])
        if self._reread_some():
            soonest = min(soonest, time.monotonic() + REST_SECONDS)
        if self._wake.wait(0 if busy else soonest - time.monotonic()):
            # Under a steady flow of events, a long comparison should not spend its time waiting.
            self._stopping.wait(0 if any(box.work for box in busy) else SETTLE_SECONDS)

    def _notice_restore(self) -> None:
        """A restore takes back what was seen along with what it taught, so later moves are found again."""
        with suppress(NBFilterError):
            before, self._last_restore = self._last_restore, self._filter.last_restore()
            if before not in (None, self._last_restore):
                log.info("the database was restored: comparing every mailbox")
                for box in self._mailboxes.values():
                    box.work, box.resumed, box.rescan_at = None, True, 0.0

    def _route(self, paths: dict[str, bool], lost: bool) -> None:
        if lost:
            log.warning("file-system events were lost: comparing every mailbox")
            self._rescan(list(self._mailboxes.values()))
        if any(self._holder(path) is None for path in paths):
            self._search()
        for path, is_directory in paths.items():
            if (box := self._holder(path)) is None:
                continue
            if is_directory:
                box.rescan_at = 0.0
            else:
                box.touched.add(path)

    def _holder(self, path: str) -> _Mailbox | None:
        while path and path not in self._mailboxes:
            path = path.rpartition("/")[0]
        return self._mailboxes.get(path)

    @staticmethod
    def _rescan(boxes: list[_Mailbox]) -> None:
        for box in boxes:
            box.rescan_at = 0.0

    def _search(self) -> None:
        """Take in new Maildirs, let go of those that are gone, and see that all are watched."""
        began = time.thread_time()
        found: dict[str, _Mailbox] = {}
        trees = set()
        for watch in self._watches:
            shared = shared_tree(watch)
            trees.update([shared] if shared else [])
            for root, address in maildirs(watch.maildir, watch.user):
                tree = shared if shared and root.startswith(f"{shared}/") else root
                trees.add(tree)
                box = self._mailboxes.get(root) or _Mailbox(root, address, tree, watch.move)
                found.setdefault(root, box)
        has_lost_some = bool(self._mailboxes.keys() - found.keys())
        self._mailboxes = found
        self._filter.monitor.watching(self.mailboxes())
        spent = time.thread_time() - began
        if retry := time.monotonic() >= self._retry_at:
            self._retry_at = time.monotonic() + RESCAN_SECONDS
        if retry or has_lost_some:
            self._report_barred()
        fresh = self._trees.keep(trees, retry)
        self._rescan([box for box in found.values() if box.tree in fresh])
        self._search_at = time.monotonic() + (0 if fresh else max(SEARCH_SECONDS, spent / SEARCH_SHARE))

    def _report_barred(self) -> None:
        """The search passes over a Maildir that it may not enter, as if it were not there."""
        barred = {path for watch in self._watches for path in template.barred(watch.maildir)}
        for path in sorted(barred - self._barred):
            log.warning("no permission to read %r: run nbfilter as the mail's owner to learn from it", path)
        self._barred = barred

    def _advance(self, box: _Mailbox) -> None:
        try:
            box.work = box.work or self._compare(box)
            next(box.work)
        except StopIteration:
            box.work = None
        except Exception as error:
            self._back_off(box, error)

    def _reread_some(self) -> bool:
        """One step in one mailbox, unless any comparison is under way. False if there was none to take."""
        boxes = self._mailboxes.values()
        if self._stopping.is_set() or any(box.work for box in boxes):
            return False
        for box in boxes:
            if box.rereading and not (box.rereading.is_over or box.failures):
                try:
                    box.view = box.view or MaildirView(box.root, self._roles)
                    box.rereading.step(box.view)
                except Exception as error:
                    self._back_off(box, error)
                if box.rereading.is_over:
                    box.view = None
                return True
        return False

    def _back_off(self, box: _Mailbox, error: Exception) -> None:
        expected = isinstance(error, OSError | NBFilterError)
        self._failed(f"cannot learn from {box.root!r}: {str(error)!r}", traceback=not expected)
        # The database's trouble is no fault of this mailbox, and may end at any moment.
        longest = POLL_SECONDS if isinstance(error, StoreError) else RESCAN_SECONDS
        box.work, box.rescan_at = None, time.monotonic() + min(2**box.failures, longest)
        box.failures, box.resumed = box.failures + 1, True

    def _failed(self, problem: str, traceback: bool) -> None:
        log.error("%s", problem, exc_info=traceback)
        self._filter.monitor.watcher_failed(problem)

    def _compare(self, box: _Mailbox) -> Iterator[None]:
        if len(box.unanswered) < MOST_UNANSWERED:
            box.unanswered |= box.touched
        touched, box.touched = box.unanswered | box.touched, set()
        if thorough := bool(box.failures) or time.monotonic() >= box.rescan_at:
            box.rescan_at = time.monotonic() + (RESCAN_SECONDS if box.tree in self._trees else POLL_SECONDS)
        user = None if box.user is None else self._filter.user(box.user)
        seen = self._filter.mailbox_state(box.root, user)
        with turn_at(seen, box.move) as is_ours:
            if not is_ours:
                box.rescan_at = time.monotonic() + BUSY_SECONDS
                return
            box.is_first_look = not seen.habits().known
            view = MaildirView(box.root, self._roles, touched, thorough)
            box.rereading = box.rereading or Rereading(seen, self._filter, user)
            if box.view and box.view.folders != view.folders:
                box.view = None
            if box.move:
                mover = MaildirMover(box.root, self._roles, view)
                sorter = Sorter(
                    view, mover, seen, self._filter, user, glimpses=box.glimpses, ahead=self._ahead
                )
                yield from logged(sorter.sort(box.resumed), user, self._filter.monitor)
            else:
                look = Comparison(
                    view,
                    seen,
                    self._filter,
                    user,
                    time.time(),
                    box.resumed,
                    glimpses=box.glimpses,
                    ahead=self._ahead,
                )
                yield from look.steps()
        box.unanswered, box.failures, box.resumed = set(), 0, False


def _report_if_unmatched(pattern: str) -> None:
    """Maildirs that may not be entered are reported by each search."""
    if any(maildirs(pattern)) or template.barred(pattern):
        return
    if likely := likely_template(pattern):
        log.warning("no Maildir matches %r, so moves teach nothing; %r would match", pattern, likely)
    elif reason := cannot_follow(pattern):
        log.warning("%s", reason)
    else:
        log.warning("no Maildir matches %r yet; any that appears will be watched", pattern)


def shared_tree(watch: Watch) -> str | None:
    """A folder that holds only Maildirs. One watch on it serves every user, and shows new ones at once."""
    if PLACEHOLDER.search(Path(watch.maildir).name):
        return os.path.realpath(template.fixed_part(watch.maildir))
    return None
