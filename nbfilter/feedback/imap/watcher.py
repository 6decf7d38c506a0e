"""Keep one IMAP account connected, and compared or sorted, in a thread of its own.

Any fault is logged, and the account is connected to again after a wait that doubles each time.
"""

import logging
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import count

from imapclient.exceptions import IMAPClientError

from nbfilter.config.folders import Watch
from nbfilter.config.imap import ImapServer
from nbfilter.engine.filter import Filter
from nbfilter.errors import InputError, NBFilterError, StoreError
from nbfilter.feedback.comparison import Comparison, Glimpses
from nbfilter.feedback.imap.account import open_account
from nbfilter.feedback.imap.login import AccountError
from nbfilter.feedback.imap.mover import ImapMover
from nbfilter.feedback.imap.session import Session
from nbfilter.feedback.imap.view import ImapView
from nbfilter.feedback.rereading import REST_SECONDS, Rereading
from nbfilter.feedback.sorting.passes import BUSY_SECONDS, logged, turn_at
from nbfilter.feedback.sorting.sorter import Sorter
from nbfilter.mailboxes.roles import Roles
from nbfilter.store.mailbox_state import MailboxState

log = logging.getLogger(__name__)

# A client's move may be several commands, which are best seen together.
SETTLE_SECONDS = 0.1
FIRST_RETRY_SECONDS = 1.0
LAST_RETRY_SECONDS = 900.0
# RFC 2177: a server may log out a client that has been silent for 30 minutes. Routers forget it sooner.
LONGEST_WAIT_SECONDS = 300
# While old lessons are read again, the account is compared this often.
REREAD_SECONDS = 1.0


def location_of(watch: Watch) -> str:
    """Another port or scheme leads to the same mail, which must not get a second first look."""
    return f"imap://{watch.account_name}@{ImapServer.parse(watch.imap).host}"


class ImapWatcher:
    def __init__(self, watch: Watch, roles: Roles, mail_filter: Filter) -> None:
        self._watch, self._roles, self._filter = watch, roles, mail_filter
        self._name = f"{watch.account_name} at {watch.imap}"
        self._session: Session | None = None
        self._moves = watch.move
        self._retry = FIRST_RETRY_SECONDS
        self._rereading: Rereading | None = None
        self._glimpses: Glimpses = {}
        self._stopping, self._comparing = threading.Event(), threading.Lock()

    def start(self) -> None:
        threading.Thread(target=self._run, name="imap", daemon=True).start()

    def stop(self) -> None:
        """Returns once the filter is no longer in use, without waiting for a server that is silent."""
        self._stopping.set()
        if session := self._session:
            with suppress(OSError):
                # Beneath TLS, whose state belongs to the other thread.
                socket.socket.shutdown(session.client.socket(), socket.SHUT_RDWR)
        with self._comparing:
            pass

    def _run(self) -> None:
        while not self._stopping.is_set():
            if self._filter.database_is_down:
                # Trying would only lengthen the back-off, and log in for nothing.
                self._stopping.wait(FIRST_RETRY_SECONDS)
                continue
            try:
                self._attend()
            except Exception as error:
                if self._stopping.is_set():
                    return
                expected = isinstance(error, OSError | NBFilterError | IMAPClientError)
                seconds = max(self._retry, error.wait_seconds if isinstance(error, AccountError) else 0)
                if isinstance(
                    error, StoreError
                ):  # Mail that came and went during a long wait would be missed.
                    seconds = min(seconds, self._watch.poll_seconds)
                again = f"will try again in {seconds:g} s"
                problem = f"cannot learn from {self._name!r}, and {again}: {str(error)!r}"
                log.error("%s", problem, exc_info=not expected)
                self._filter.monitor.watcher_failed(problem)
                self._stopping.wait(seconds)
                self._retry = min(2 * self._retry, LAST_RETRY_SECONDS)

    def _attend(self) -> None:
        self._session = session = open_account(self._watch)
        try:
            log.info("connected to %r", self._name)
            seconds = min(self._watch.poll_seconds, LONGEST_WAIT_SECONDS)
            for turn in count():
                self._compare(session, resumed=not turn)
                while self._rereading and not (self._rereading.is_over or self._stopping.is_set()):
                    self._compare(session, resumed=False)
                if self._stopping.wait(SETTLE_SECONDS if session.idle(seconds) else seconds):
                    return
                if turn:  # The first turn never gets as far as IDLE, which may be what fails.
                    self._retry = FIRST_RETRY_SECONDS
        finally:
            self._session = None
            session.close()

    def _compare(self, session: Session, resumed: bool) -> None:
        with self._comparing:
            if self._stopping.is_set():
                return
            user = None if self._watch.user is None else self._filter.user(self._watch.user)
            seen = self._filter.mailbox_state(location_of(self._watch), user)
            self._rereading = self._rereading or Rereading(seen, self._filter, user)
            while True:
                with turn_at(seen, self._moves) as is_ours:
                    if is_ours:
                        view = ImapView(session, self._roles)
                        for _ in self._steps(session, view, seen, user, resumed):
                            if self._stopping.is_set():
                                return
                        break
                if self._stopping.wait(BUSY_SECONDS):
                    return
            self._reread_some(view, self._rereading)

    def _steps(
        self, session: Session, view: ImapView, seen: MailboxState, user: str | None, resumed: bool
    ) -> Iterator[None]:
        if mover := self._mover(session):
            sorter = Sorter(view, mover, seen, self._filter, user, glimpses=self._glimpses)
            return logged(sorter.sort(resumed), user, self._filter.monitor)
        return Comparison(
            view, seen, self._filter, user, time.time(), resumed, glimpses=self._glimpses
        ).steps()

    def _mover(self, session: Session) -> ImapMover | None:
        """An account that cannot be sorted is still learned from."""
        try:
            return ImapMover(session, self._roles) if self._moves else None
        except InputError as error:
            self._moves, problem = False, f"cannot sort {self._name!r}: {error}"
            log.error("%s", problem)
            self._filter.monitor.watcher_failed(problem)
            return None

    def _reread_some(self, view: ImapView, rereading: Rereading) -> None:
        deadline = time.monotonic() + REREAD_SECONDS
        while not (rereading.is_over or time.monotonic() > deadline or self._stopping.is_set()):
            rereading.step(view)
            self._stopping.wait(0 if rereading.is_over else REST_SECONDS)
