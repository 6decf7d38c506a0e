"""Keep `train` within an account's downloads for the day, which it shares with the watcher's first look.

An account that does not fit is read over several runs, newest mail first. Trouble is a StoreError.
"""

import time
from collections.abc import Mapping

from nbfilter.config.folders import Watch
from nbfilter.engine.train_state import TrainState
from nbfilter.feedback.backlog import DAY_SECONDS, newest_within
from nbfilter.feedback.imap.view import ImapView
from nbfilter.feedback.imap.watcher import location_of
from nbfilter.mailboxes.marks import Mark
from nbfilter.store.mailbox_state import ERASED, Habits, Place, SeenCopy
from nbfilter.tokens.tokeniser import VERSION


class Ration:
    """For one run. `earlier` holds the identities of the mail that it leaves to an earlier one."""

    def __init__(self, watch: Watch, state: TrainState) -> None:
        self._account, self._day = location_of(watch), int(time.time() // DAY_SECONDS)
        self._room = watch.first_look_bytes_per_day - state.at(self._account).backlog.downloaded(self._day)
        taken = state.at(f"train {self._account}")
        self._taken = {copy.place: copy for copy in taken.everything()}
        self._outdated = set(taken.with_old_lessons(VERSION))
        self._fresh: list[SeenCopy] = []
        self._stale: list[Place] = []
        self.earlier: dict[Place, bytes] = {}
        self.downloaded_bytes = 0

    @property
    def has_taken_any(self) -> bool:
        return bool(self._fresh)

    def choose(self, view: ImapView, listed: Mapping[Place, Mark]) -> set[Place]:
        self._stale = [place for place in self._taken if place not in listed]
        if len(chosen := self._newest(view, list(listed))) == len(listed):
            return chosen
        self.earlier = {
            place: copy.identity
            for place, copy in self._taken.items()
            if listed.get(place) == copy.marks and place not in self._outdated
        }
        return self._newest(view, [place for place in listed if place not in self.earlier])

    def _newest(self, view: ImapView, places: list[Place]) -> set[Place]:
        keys: dict[str, list[str]] = {}
        for folder, key in places:
            keys.setdefault(folder, []).append(key)
        return newest_within(view, keys, self._room, len(places))

    def took(self, place: Place, marks: Mark, identity: bytes) -> None:
        self._fresh.append(SeenCopy(*place, identity, b"", int(marks), 0, 0, 0.0))

    def count(self, state: TrainState) -> None:
        """Add the downloads that have not been counted yet to the day's."""
        backlog = state.at(self._account).backlog
        backlog.set_downloaded(self._day, backlog.downloaded(self._day) + self.downloaded_bytes)
        self.downloaded_bytes = 0

    def remember(self, state: TrainState) -> None:
        """After the lessons, so that what a run has not learned is downloaded again."""
        taken = state.at(f"train {self._account}")
        taken.save(self._fresh, self._stale, Habits() if taken.habits().known == ERASED else None)
