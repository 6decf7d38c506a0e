"""A database and this process's copy of its models, kept in step and shared safely between threads."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from nbfilter.config.settings import Config
from nbfilter.engine import checkpoints
from nbfilter.engine.expiry import expire
from nbfilter.engine.model_cache import ModelCache
from nbfilter.errors import StoreError
from nbfilter.model.scorers import Scorer
from nbfilter.model.users import UserModel
from nbfilter.store import forgotten
from nbfilter.store.database import Database
from nbfilter.store.ledger import STATE_QUERY, Ledger
from nbfilter.store.opening import open_database
from nbfilter.store.packing import Packer

log = logging.getLogger(__name__)

_FOLLOW_SECONDS = 0.25
_SILENT_SECONDS = 2.0

# A checkpoint is written once opening would replay this many changes, but not more often than this.
_CHECKPOINT_CHANGES = 300
_CHECKPOINT_SECONDS = 5.0
# Under a smaller budget the ledger is quick to count again, and the room is better spent on mail.
_ROOM_FOR_CHUNKS = 8_000_000
# The size is looked at again once lessons this large could have used up the room that was left.
_LARGE_LESSON_BYTES = 200_000


class Replica:
    def __init__(self, database: Database, config: Config, scorer: Scorer) -> None:
        self.database = database
        self.lock = threading.RLock()
        self.config = config
        self.scorer = scorer
        self._packer = Packer()
        self._cache: ModelCache | None = None
        self._checkpointed_at = time.monotonic()
        self._owes_checkpoint = False
        self._next_sizing = 0
        self._follower: threading.Thread | None = None
        self._closing = threading.Event()
        # Kept even when an error has spoiled it, as the best there is while the database is away.
        self._last_cache: ModelCache | None = None
        self._answered = threading.Event()
        # Connections that no other thread can be using, for `at_hand`.
        self._loop_database: Database | None = None
        self.is_away = False

    def keep_up(self) -> None:
        if not self.database.is_remote:
            with suppress(StoreError):
                self._loop_database = open_database(self.database.location)
            return
        self._follower = threading.Thread(target=self._keep_following, name="nbfilter-following", daemon=True)
        self._follower.start()

    def ping(self) -> None:
        self.database.peek(STATE_QUERY)

    def current(self, owner: str | None) -> tuple[ModelCache, UserModel | None]:
        """The models, with all that was committed before the call; on a followed server, a moment before.

        Hold `lock` while using them. While the database is away, a user who is not in memory has no model.
        """
        cache = self._last_cache if self.is_away else self._cache
        if cache and (self._follower or cache.head == self.database.peek(STATE_QUERY)[0]):
            user_model = None if owner is None else cache.held(owner)
            if user_model or owner is None or self.is_away:
                return cache, user_model
        try:
            # Queueing behind a look that hangs would hold the lock, and so stop everyone's scoring.
            if self._follower and self._last_cache and not self._answered.wait(_SILENT_SECONDS):
                raise StoreError(f"the database {self.database.location} does not answer")
            with self.following() as (ledger, cache):
                return cache, None if owner is None else cache.user(ledger, owner)
        except StoreError as error:
            if not (self._follower and self._last_cache):
                raise
            self._note_absence(error)
            return self.current(owner)

    def at_hand(self, owner: str | None) -> tuple[ModelCache, UserModel | None] | None:
        """What `current` gives, or None if that would take reading the ledger. It needs `keep_up`."""
        if (cache := self._cache) is None:
            return None
        if not (
            self._follower or (self._loop_database and cache.head == self._loop_database.peek(STATE_QUERY)[0])
        ):
            return None
        user_model = None if owner is None else cache.held(owner)
        return (cache, user_model) if user_model or owner is None else None

    @contextmanager
    def reading(self) -> Iterator[Ledger]:
        with self.database.reading() as session:
            yield Ledger(session, self._packer)

    @contextmanager
    def following(self) -> Iterator[tuple[Ledger, ModelCache]]:
        """One view of the ledger, and the models as of that view."""
        with self.lock, self.reading() as ledger:
            yield ledger, self._follow(ledger)

    @contextmanager
    def writing(
        self, last: bool = False, erase: bool = False, anew: Callable[[Ledger], ModelCache] | None = None
    ) -> Iterator[tuple[Ledger, ModelCache]]:
        """Memory runs ahead of the commit, so it is locked until then, and dropped if there is none.

        `anew` makes the models afresh rather than following the ledger. With that or `erase`, nothing
        removed is kept for followers, which start again from a new checkpoint.
        """
        locked = False
        try:
            # Scoring goes on while this waits for another process's write.
            with self.database.writing() as session:
                locked = self.lock.acquire()
                ledger = Ledger(session, self._packer)
                cache = self._cache = self._last_cache = anew(ledger) if anew else self._follow(ledger)
                yield ledger, cache
                self._record(ledger, cache, last, erase or anew is not None)
                self._keep_to_budget(ledger, cache)
        except BaseException:
            if locked:
                self._cache = None
            raise
        finally:
            if locked:
                self.lock.release()

    def close(self) -> None:
        self._closing.set()
        if self._follower:
            self._follower.join()
        if self._loop_database:
            self._loop_database.close()
        if self._owes_checkpoint:
            # The ledger already holds everything; a checkpoint only makes the next start quicker.
            with suppress(StoreError), self.writing(last=True):
                pass
        self._owes_checkpoint = False
        self.database.close()
        self._cache = self._last_cache = None

    def _keep_following(self) -> None:
        while not self._closing.is_set():
            try:
                # This look is made without the lock, so scoring never waits for a server that is silent.
                self._answered.clear()
                head, cache = self.database.peek(STATE_QUERY)[0], self._cache
                self._answered.set()
                if cache is None or cache.head != head:
                    with self.following():
                        pass
                if self.is_away:
                    log.info("the database is back")
                self.is_away = False
            except Exception as error:
                self._note_absence(error)
            self._closing.wait(_FOLLOW_SECONDS)

    def _note_absence(self, error: Exception) -> None:
        if not self.is_away:
            log.error("%s (scoring goes on from memory)", error)
        self.is_away = True

    def _follow(self, ledger: Ledger) -> ModelCache:
        cache, self._cache = self._cache, None
        if cache:
            cache.follow(ledger)
        self._cache = self._last_cache = cache or ModelCache(ledger, self.config, self.scorer)
        return self._cache

    def _record(self, ledger: Ledger, cache: ModelCache, last: bool, erase: bool) -> None:
        cache.settle(ledger)
        before = ledger.state()
        state = before._replace(head=cache.head, training=self.scorer.training)
        self._owes_checkpoint = state.head - state.checkpoint >= _CHECKPOINT_CHANGES
        is_due = last or time.monotonic() - self._checkpointed_at > _CHECKPOINT_SECONDS
        if erase or (self._owes_checkpoint and is_due):
            # What was removed since the checkpoint before this one is kept for followers a little behind.
            dropped = ledger.drop_removed(through=state.head if erase else state.checkpoint)
            forgotten.expire(ledger.session, time.time())
            has_room = self.config.storage.budget_bytes >= _ROOM_FOR_CHUNKS
            ledger.put_chunks(checkpoints.chunks_of(cache.spam, self._packer) if has_room else [])
            state = state._replace(
                checkpoint=state.head, horizon=state.head if erase else max(state.horizon, dropped)
            )
            self._checkpointed_at, self._owes_checkpoint = time.monotonic(), False
            self._next_sizing = 0
        if state != before:
            ledger.set_state(state)

    def _keep_to_budget(self, ledger: Ledger, cache: ModelCache) -> None:
        budget = self.config.storage.budget_bytes
        while cache.head >= self._next_sizing:
            self.database.shrink(ledger.session)
            size = self.database.size(ledger.session)
            if size > budget and ledger.has_amendments():
                # These only spare other processes a fresh start, so they go before any lesson does.
                self._record(ledger, cache, last=False, erase=True)
            elif size > budget and forgotten.make_room(ledger.session):
                continue
            elif size > budget and expire(ledger, cache, size, budget):
                self._record(ledger, cache, last=False, erase=True)
            elif size > budget:
                log.warning("the database is past budget_bytes, but no more training can be spared; raise it")
                self._next_sizing = cache.head + _CHECKPOINT_CHANGES
            else:
                self._next_sizing = cache.head + max(1, (budget - size) // _LARGE_LESSON_BYTES)
