"""Keep a first look within a day's downloads: take the newest mail of each folder, and put off the rest.

What is put off is recorded, so that on a later day it is still known as old mail. New mail and moves are
never held back. A folder whose sizes cannot be had is logged, and its old mail waits.
"""

import logging
from collections import deque
from collections.abc import Mapping, Sequence
from typing import Protocol, runtime_checkable

from nbfilter.store.backlog import BacklogState
from nbfilter.store.mailbox_state import Place

log = logging.getLogger(__name__)

DAY_SECONDS = 86_400
# Folders take turns of this many messages, so that small ones, such as Junk, are read whole on the first day.
TURN = 80
# On later days new mail waits for the comparison in hand, so each takes only this many old messages.
MOST_AT_ONCE = 2000


@runtime_checkable
class Metered(Protocol):
    """A view whose server counts what is downloaded."""

    @property
    def first_look_bytes_per_day(self) -> int: ...

    @property
    def downloaded_bytes(self) -> int: ...

    def sizes(self, folder: str, keys: Sequence[str]) -> dict[str, int]: ...


class Backlog:
    """For one comparison. A place is `in` it if it holds old mail that is to be read now."""

    def __init__(self, view: Metered, state: BacklogState, now: float) -> None:
        self._view, self._state, self._day = view, state, int(now // DAY_SECONDS)
        self._bytes_per_day, self._spent = view.first_look_bytes_per_day, state.downloaded(self._day)
        self._counted = view.downloaded_bytes
        self._chosen: set[Place] = set()

    def __contains__(self, place: Place) -> bool:
        return place in self._chosen

    def is_due(self, folder: str) -> bool:
        """Whether to list the folder even if it has not changed."""
        return self._spent < self._bytes_per_day and self._state.has_any(folder)

    def ration(self, unseen: Mapping[str, Sequence[str]], first_look: bool) -> dict[str, list[str]]:
        """Of the unseen keys in each folder that was listed, oldest first, those to read now."""
        old = {}
        for folder, keys in unseen.items():
            put_off = self._state.items(folder)
            self._state.change(folder, dropped=put_off.difference(keys))
            old[folder] = [key for key in keys if first_look or key in put_off]
        most = sum(map(len, old.values())) if first_look else MOST_AT_ONCE
        self._chosen = newest_within(self._view, old, self._bytes_per_day - self._spent, most)
        waiting = {name: {key for key in keys if (name, key) not in self} for name, keys in old.items()}
        if first_look and (count := sum(map(len, waiting.values()))):
            log.warning("%d old messages wait for another day, to keep to first_look_bytes_per_day", count)
            for folder, put_off in waiting.items():
                self._state.change(folder, added=put_off)
        return {name: [key for key in keys if key not in waiting[name]] for name, keys in unseen.items()}

    def count(self, batch: Sequence[Place]) -> None:
        """Call it when a batch, all old or all new, has been downloaded."""
        before, self._counted = self._counted, self._view.downloaded_bytes
        if batch[0] in self:
            self._spent += self._counted - before
            self._state.set_downloaded(self._day, self._spent)


def newest_within(view: Metered, old: Mapping[str, Sequence[str]], room: int, most: int) -> set[Place]:
    """The message that crosses the limit is taken, so that none is too large for every day."""
    chosen: set[Place] = set()
    turns = deque((folder, len(keys)) for folder, keys in old.items() if keys)
    while turns and room > 0 and len(chosen) < most:
        folder, end = turns.popleft()
        keys = old[folder][max(0, end - TURN) : end]
        try:
            sizes = view.sizes(folder, keys)
        except OSError as error:
            log.warning("cannot measure the old mail in %r: %s", folder, error)
            continue
        for key in reversed(keys):
            if room > 0:
                room -= sizes.get(key, 0)
                chosen.add((folder, key))
        if end > TURN:
            turns.append((folder, end - TURN))
    return chosen
