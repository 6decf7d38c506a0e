"""What follows each write: a checkpoint now and then, and the size budget. Every failure is a StoreError.

The work is in proportion to the write, however large the database is.
"""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from nbfilter.config.settings import Config
from nbfilter.engine import checkpoints
from nbfilter.engine.expiry import to_expire
from nbfilter.engine.model_cache import ModelCache
from nbfilter.model.scorers import Scorer
from nbfilter.model.spam.scoring import SharedSpam
from nbfilter.store import forgotten, relearned
from nbfilter.store.database import Database
from nbfilter.store.ledger import Ledger, State

log = logging.getLogger(__name__)

# A checkpoint is written once opening would replay this many changes, but not more often than this.
_CHECKPOINT_CHANGES = 300
_CHECKPOINT_SECONDS = 5.0
# Under a smaller budget the ledger is quick to count again, and the room is better spent on mail.
_ROOM_FOR_CHUNKS = 8_000_000
# The size is looked at again once lessons this large could have used up the room that was left.
_LARGE_LESSON_BYTES = 200_000
# Expiry begins this far below the budget, since what it takes is kept for a while for followers.
_HEADROOM = 1 / 64
# A step of expiry takes this many lessons, or this share of a small ledger.
_EXPIRED_A_STEP = 300
_EXPIRED_SHARE = 0.05
# A write pays for this many times its own changes as well, so that bulk training cannot outrun expiry.
_EXPIRED_A_CHANGE = 4
# Lessons are not cut below this share of the budget to make room for other records.
_LEAST_SHARE = 0.25
# A full database expires lessons all the time, so the log is told only this often.
_WARNING_SECONDS = 3600
# A writer that waits for SQLite's lock tries it twice a millisecond.
_PAUSE_SECONDS = 0.005


def give_way() -> None:
    """Between two steps of a long job, so that a waiting writer has its turn."""
    time.sleep(_PAUSE_SECONDS)


class Upkeep:
    def __init__(self, database: Database, config: Config, scorer: Scorer) -> None:
        self.database = database
        self.config = config
        self.scorer = scorer
        self.owes_checkpoint = False
        self._checkpointed_at = time.monotonic()
        self._next_sizing = 0
        self._next_expiry_warning = 0.0
        self._changes_written = 0
        self._rebuilding = threading.Lock()

    @contextmanager
    def rebuilding(self) -> Iterator[bool]:
        """Whether no other thread or process is rebuilding. None can start until the exit."""
        if not self._rebuilding.acquire(blocking=False):
            yield False
            return
        try:
            with self.database.lock(b"rebuild") as is_free:
                yield is_free
        finally:
            self._rebuilding.release()

    def record(self, ledger: Ledger, cache: ModelCache, last: bool, erase: bool) -> None:
        cache.settle(ledger)
        before = ledger.state()
        state = before._replace(head=cache.head, training=self.scorer.training)
        self._changes_written = state.head - before.head
        self.owes_checkpoint = state.head - state.checkpoint >= _CHECKPOINT_CHANGES
        is_due = last or time.monotonic() - self._checkpointed_at > _CHECKPOINT_SECONDS
        if erase or (self.owes_checkpoint and is_due):
            self.checkpoint(ledger, cache.spam, cache.head, erase)
            self._clear_up_after_rebuild(ledger)
        elif state != before:
            ledger.set_state(state)

    def checkpoint(self, ledger: Ledger, model: SharedSpam, head: int, erase: bool) -> None:
        """With `erase`, nothing removed is kept for followers, which start again from this checkpoint."""
        before = ledger.state()
        # What was removed since the checkpoint before this one is kept for followers a little behind.
        dropped = ledger.drop_removed(through=head if erase else before.checkpoint)
        forgotten.expire(ledger.session, time.time())
        has_room = self.config.storage.budget_bytes >= _ROOM_FOR_CHUNKS
        ledger.put_chunks(checkpoints.chunks_of(model, ledger.packer) if has_room else [])
        horizon = head if erase else max(before.horizon, dropped)
        ledger.set_state(State(head, head, horizon, self.scorer.training))
        self._checkpointed_at, self.owes_checkpoint = time.monotonic(), False
        self._next_sizing = 0

    def keep_to_budget(self, ledger: Ledger, cache: ModelCache) -> None:
        """After `record`. A database that is far past its budget comes down a step with each lesson."""
        if cache.head < self._next_sizing:
            return
        budget = self.config.storage.budget_bytes
        allowed = _EXPIRED_A_STEP + _EXPIRED_A_CHANGE * self._changes_written
        is_erased = False
        while True:
            self.database.shrink(ledger.session)
            size = self.database.size(ledger.session)
            if size <= budget * (1 - _HEADROOM):
                break
            leaving = ledger.bytes_removed()
            excess = size - leaving - budget * (1 - _HEADROOM)
            if not is_erased and (
                size - leaving <= budget < size or (excess > 0 and ledger.has_amendments())
            ):
                # These only spare other processes a fresh start, so they go before any lesson does.
                self.record(ledger, cache, last=False, erase=True)
                is_erased = True
            elif excess > 0 and forgotten.make_room(ledger.session):
                continue
            elif excess <= 0 or not allowed:
                break
            elif expired := self._expire(ledger, cache, excess, allowed):
                allowed, is_erased = allowed - expired, False
                self.record(ledger, cache, last=True, erase=False)
            elif size > budget and leaving and not is_erased:
                self.record(ledger, cache, last=False, erase=True)
                is_erased = True
            else:
                if size > budget:
                    log.warning(
                        "the database is past budget_bytes, but no more training can be spared; raise it"
                    )
                self._next_sizing = cache.head + _CHECKPOINT_CHANGES
                return
        self._next_sizing = cache.head + max(1, (budget - size) // _LARGE_LESSON_BYTES)

    def _expire(self, ledger: Ledger, cache: ModelCache, excess: float, allowed: int) -> int:
        lessons, each = ledger.count_and_usual_bytes()
        if not lessons:
            return 0
        spare = lessons - int(_LEAST_SHARE * self.config.storage.budget_bytes / each)
        wanted = excess / each + min(_EXPIRED_A_STEP, _EXPIRED_SHARE * lessons)
        ids = to_expire(ledger, max(0, min(int(wanted) + 1, allowed, spare)), cache.spam.amounts)
        for entry in ledger.entries(ids):
            cache.take_back(ledger, entry)
        if ids and time.monotonic() >= self._next_expiry_warning:
            self._next_expiry_warning = time.monotonic() + _WARNING_SECONDS
            log.warning("the database is near budget_bytes, so lessons are expiring; raise it to keep them")
        return len(ids)

    def _clear_up_after_rebuild(self, ledger: Ledger) -> None:
        """One that was killed has left its staged rows."""
        if relearned.has_any(ledger.session):
            with self.rebuilding() as is_free:
                if is_free:
                    relearned.clear_some(ledger.session)
