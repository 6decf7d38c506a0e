"""What needs the postmaster's attention, as far as the history shows it. Nothing here raises."""

import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from nbfilter.feedback.watcher import RESCAN_SECONDS
from nbfilter.store.history import Health

# A mailbox that still fails is tried again within RESCAN_SECONDS, so an older error is over.
_CURRENT_SECONDS = 2 * RESCAN_SECONDS


class Alert(NamedTuple):
    """`mend` says what to do, with commands and settings between backticks. `link` is a page of ours."""

    title: str
    text: str
    mend: str
    link: str = ""


def of_watchers(watchers: Sequence[Health], is_wanted: bool) -> Iterator[Alert]:
    """`is_wanted` says that the config names mailboxes, and so that silence is a fault."""
    if is_wanted and watchers and not any(watcher.alive for watcher in watchers):
        yield Alert("The watcher is silent", "Moving mail teaches nothing.", "See the daemon's log.")
    for watcher in watchers:
        if watcher.alive and watcher.error and time.time() - watcher.error_at < _CURRENT_SECONDS:
            yield Alert(
                "The watcher has just failed", watcher.error, "It will try again. Run `nbfilter doctor`."
            )
