"""What follows each write: a checkpoint now and then, and the size budget. Every failure is a StoreError."""

import logging
import time

from nbfilter.config.settings import Config
from nbfilter.engine import checkpoints
from nbfilter.engine.expiry import expire
from nbfilter.engine.model_cache import ModelCache
from nbfilter.model.scorers import Scorer
from nbfilter.store import forgotten
from nbfilter.store.database import Database
from nbfilter.store.ledger import Ledger

log = logging.getLogger(__name__)

# A checkpoint is written once opening would replay this many changes, but not more often than this.
_CHECKPOINT_CHANGES = 300
_CHECKPOINT_SECONDS = 5.0
# Under a smaller budget the ledger is quick to count again, and the room is better spent on mail.
_ROOM_FOR_CHUNKS = 8_000_000
# The size is looked at again once lessons this large could have used up the room that was left.
_LARGE_LESSON_BYTES = 200_000


class Upkeep:
    def __init__(self, database: Database, config: Config, scorer: Scorer) -> None:
        self.database = database
        self.config = config
        self.scorer = scorer
        self.owes_checkpoint = False
        self._checkpointed_at = time.monotonic()
        self._next_sizing = 0

    def record(self, ledger: Ledger, cache: ModelCache, last: bool, erase: bool) -> None:
        cache.settle(ledger)
        before = ledger.state()
        state = before._replace(head=cache.head, training=self.scorer.training)
        self.owes_checkpoint = state.head - state.checkpoint >= _CHECKPOINT_CHANGES
        is_due = last or time.monotonic() - self._checkpointed_at > _CHECKPOINT_SECONDS
        if erase or (self.owes_checkpoint and is_due):
            # What was removed since the checkpoint before this one is kept for followers a little behind.
            dropped = ledger.drop_removed(through=state.head if erase else state.checkpoint)
            forgotten.expire(ledger.session, time.time())
            has_room = self.config.storage.budget_bytes >= _ROOM_FOR_CHUNKS
            ledger.put_chunks(checkpoints.chunks_of(cache.spam, ledger.packer) if has_room else [])
            state = state._replace(
                checkpoint=state.head, horizon=state.head if erase else max(state.horizon, dropped)
            )
            self._checkpointed_at, self.owes_checkpoint = time.monotonic(), False
            self._next_sizing = 0
        if state != before:
            ledger.set_state(state)

    def keep_to_budget(self, ledger: Ledger, cache: ModelCache) -> None:
        budget = self.config.storage.budget_bytes
        while cache.head >= self._next_sizing:
            self.database.shrink(ledger.session)
            size = self.database.size(ledger.session)
            if size > budget and ledger.has_amendments():
                # These only spare other processes a fresh start, so they go before any lesson does.
                self.record(ledger, cache, last=False, erase=True)
            elif size > budget and forgotten.make_room(ledger.session):
                continue
            elif size > budget and expire(ledger, cache, size, budget):
                self.record(ledger, cache, last=False, erase=True)
            elif size > budget:
                log.warning("the database is past budget_bytes, but no more training can be spared; raise it")
                self._next_sizing = cache.head + _CHECKPOINT_CHANGES
            else:
                self._next_sizing = cache.head + max(1, (budget - size) // _LARGE_LESSON_BYTES)
