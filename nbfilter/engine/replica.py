"""A database and this process's copy of its models, kept in step and shared safely between threads."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from nbfilter.config.settings import Config
from nbfilter.engine.model_cache import ModelCache
from nbfilter.engine.upkeep import Upkeep
from nbfilter.errors import StoreError
from nbfilter.model.scorers import Scorer
from nbfilter.model.users import UserModel
from nbfilter.store.database import Database
from nbfilter.store.ledger import STATE_QUERY, Ledger
from nbfilter.store.opening import open_database
from nbfilter.store.packing import Packer

log = logging.getLogger(__name__)

_FOLLOW_SECONDS = 0.25
_SILENT_SECONDS = 2.0


class Replica:
    def __init__(self, database: Database, config: Config, scorer: Scorer) -> None:
        self.database = database
        self.lock = threading.RLock()
        self.config = config
        self.scorer = scorer
        self._packer = Packer()
        self._cache: ModelCache | None = None
        self.upkeep = Upkeep(database, config, scorer)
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
                self.upkeep.record(ledger, cache, last, erase or anew is not None)
                self.upkeep.keep_to_budget(ledger, cache)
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
        if self.upkeep.owes_checkpoint:
            # The ledger already holds everything; a checkpoint only makes the next start quicker.
            with suppress(StoreError), self.writing(last=True):
                pass
        self.upkeep.owes_checkpoint = False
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
