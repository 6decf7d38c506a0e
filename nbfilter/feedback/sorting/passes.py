"""Take turns at a mailbox, and tell the daemon's log what a pass did."""

import logging
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext

from nbfilter.feedback.sorting.sorter import Steps
from nbfilter.monitor import Monitor
from nbfilter.store.mailbox_state import MailboxState
from nbfilter.verdict import public_class

log = logging.getLogger(__name__)

# How soon a mailbox is tried again when another process has it.
BUSY_SECONDS = 0.2


def turn_at(seen: MailboxState, moves: bool) -> AbstractContextManager[bool]:
    """False if another process is at work there. A look that overlaps another's move would misread it.

    A mailbox that nobody sorts takes no lock, so that a site needs none for each user.
    """
    return seen.lock() if moves or seen.habits().sorted_since else nullcontext(True)


def logged(steps: Steps, user: str | None, monitor: Monitor) -> Iterator[None]:
    for results in steps:
        for result in results:
            if result.folder and result.verdict:
                label = result.verdict.label
                chance = result.verdict.posteriors.get(label, 0.0)
                line = "moved user=%r verdict=%r chance=%.3f message_id=%r"
                log.info(line, user, public_class(label), chance, result.verdict.grounds.message_id)
        for _ in {result.folder for result in results if result.folder and result.made_folder}:
            log.info("made a folder for user %r", user)
        for trouble in {result.trouble for result in results if result.trouble}:
            problem = f"cannot sort for user {user!r}: {trouble!r}"
            log.error("%s", problem)
            monitor.watcher_failed(problem)
        yield
