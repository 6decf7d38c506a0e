"""A database and this process's copy of its models, kept in step and shared safely between threads."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import wait
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress

from nbfilter.config.settings import Config
from nbfilter.engine.loading import Load, Loader, Patience, StillLoading, TooLarge, patience
from nbfilter.engine.model_cache import ModelCache, can_follow
from nbfilter.engine.model_lock import ModelLock
from nbfilter.engine.upkeep import Upkeep
from nbfilter.engine.user_cache import Pace
from nbfilter.entry import NOBODY
from nbfilter.errors import StoreError
from nbfilter.model.scorers import Scorer
from nbfilter.model.users import UserModel
from nbfilter.store import sender_lists
from nbfilter.store.database import Database, Session
from nbfilter.store.ledger import STATE_QUERY, Ledger
from nbfilter.store.opening import open_database
from nbfilter.store.packing import Packer
from nbfilter.store.sqlite import IN_MEMORY
from nbfilter.store.waits import watched

log = logging.getLogger(__name__)

_FOLLOW_SECONDS = 0.25
# A model of this many lessons takes about a tenth of a second to read.
_LARGE_LESSONS = 3000
# A caller that defers waits this long for a load, which is enough for most users.
_LOAD_SECONDS = 0.05

Models = tuple[ModelCache, UserModel | None]


class Replica:
    def __init__(self, database: Database, config: Config, scorer: Scorer, location: str) -> None:
        """`location` is the database's, with any password, for the connections that read users' models."""
        self.database = database
        self.lock = ModelLock()
        self.config = config
        self.scorer = scorer
        self._packer = Packer()
        self._cache: ModelCache | None = None
        self.upkeep = Upkeep(database, config, scorer)
        self._follower: threading.Thread | None = None
        self._closing = threading.Event()
        # Kept even when an error has spoiled it, as the best there is while the database is away.
        self._last_cache: ModelCache | None = None
        self._loader = Loader(location, self.lock if database.is_remote else None, self._read_apart)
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

    @property
    def is_kept_up(self) -> bool:
        return bool(self._follower or self._loop_database) and self.database.location != IN_MEMORY

    def ping(self) -> None:
        self.database.peek(STATE_QUERY)

    @contextmanager
    def current(self, owner: str | None) -> Iterator[Models]:
        """The models, to score with: as of the call, or on a followed server a moment before.

        While the database is away, a user who is not in memory has no model.
        """
        may_lack, is_level, stand_in = owner is None, False, None
        while True:
            if not (is_level or self._is_level(self.database)):
                self._level()
            self.lock.share(wait=True)
            try:
                cache = self._last_cache if self._follower else self._cache
                user = (cache.held(owner) or stand_in) if cache and owner is not None else None
                if cache and (user or may_lack):
                    self._loader.scored_at = time.monotonic()
                    with user.turn if user else nullcontext():
                        yield cache, user
                    return
            finally:
                self.lock.unshare()
            if is_level := bool(cache):
                may_lack, stand_in = self.prepare(owner or NOBODY)

    @contextmanager
    def at_hand(
        self, owners: set[str | None]
    ) -> Iterator[tuple[ModelCache | None, dict[str | None, UserModel | None]]]:
        """What `current` gives, for those owners who need no waiting and little time. It needs `keep_up`."""
        users: dict[str | None, UserModel | None] = {}
        if not self.lock.share(wait=False):
            yield None, users
            return
        try:
            if (cache := self._last_cache) and self._is_level(self._loop_database):
                self._loader.scored_at = time.monotonic()
                for owner in owners:
                    if owner is None:
                        users[owner] = None
                    elif (user := cache.held(owner)) and user.is_quick and user.turn.acquire(blocking=False):
                        users[owner] = user
            yield cache, users
        finally:
            for held in users.values():
                if held:
                    held.turn.release()
            self.lock.unshare()

    def prepare(self, owner: str) -> tuple[bool, UserModel | None]:
        """Have a user's model read into memory, holding up nobody else.

        Gives whether the caller must do without, as the database is away or time is short; and any stand-in.
        """
        if (cache := self._last_cache) and owner in cache.users.held.models:
            return False, None
        if not self.is_kept_up:
            with self.following() as (ledger, cache):
                if self.database.location == IN_MEMORY or not _is_large(ledger, cache, owner):
                    cache.user(ledger, owner)
                    return False, None
        if self._follower and cache and (self.is_away or self._loader.is_hung):
            return True, None
        load = self._loader.load(owner)
        while not (wait([load.done], _LOAD_SECONDS).done or (self._follower and load.is_hung)):
            if patience.get() == Patience.DEFER:
                raise StillLoading(load)
            if patience.get() == Patience.HURRY and load.without_folders:
                return True, load.without_folders
        silence = StoreError(f"the database {self.database.location} does not answer")
        if (error := load.done.result() if load.done.done() else silence) is None:
            return False, None
        if not (self._follower and self._last_cache and isinstance(error, StoreError)):
            raise error
        self._note_absence(error)
        return True, load.without_folders

    @contextmanager
    def reading(self) -> Iterator[Ledger]:
        with self.database.reading() as session:
            yield Ledger(session, self._packer)

    @contextmanager
    def following(self) -> Iterator[tuple[Ledger, ModelCache]]:
        """One view of the ledger, and the models as of that view."""
        with self.lock, self._watched(self.database.reading()) as session:
            ledger = Ledger(session, self._packer)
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
            with self._watched(self.database.writing()) as session:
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
        self._loader.close()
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
                head, cache = self.database.peek(STATE_QUERY)[0], self._cache
                if cache is None or cache.head != head:
                    self._level()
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

    def _is_level(self, database: Database | None) -> bool:
        if self._follower:
            return self._last_cache is not None
        cache = self._cache
        return bool(cache and database and cache.head == database.peek(STATE_QUERY)[0])

    def _level(self) -> None:
        with self.following():
            pass

    def _watched(self, transaction: AbstractContextManager[Session]) -> AbstractContextManager[Session]:
        return watched(transaction, self.lock.note_wait) if self._follower else transaction

    def _follow(self, ledger: Ledger) -> ModelCache:
        cache, self._cache = self._cache, None
        if not (cache and cache.follow(ledger)):
            cache = ModelCache(ledger, self.config, self.scorer)
        self._cache = self._last_cache = cache
        return cache

    def _read_apart(
        self, reading: AbstractContextManager[Session], load: Load, pace: Pace, only_small: bool
    ) -> None:
        """Read a user's model with no lock, then catch it up and hand it over.

        If the ledger has been rebuilt or restored meanwhile, it is thrown away, and whoever waits asks again.
        """
        if self._last_cache is None:
            self._level()
        if (cache := self._last_cache) is None:
            return
        owner, apart = load.owner, cache.users.apart()

        def offer(user: UserModel) -> None:
            with self.lock:
                cache.set_list(owner, listed)
                load.without_folders = user

        with reading as session:
            ledger = Ledger(session, self._packer)
            if only_small and _is_large(ledger, cache, owner):
                raise TooLarge
            head = ledger.state().head
            last_lesson, listed = ledger.last_lesson(head), sender_lists.actions(session, owner)
            apart.load(ledger, owner, pace, None if only_small else offer)
        with self.lock:
            if cache is not self._cache or cache.head != head:
                with self.following() as (ledger, latest):
                    if latest is not cache or not can_follow(ledger, ledger.state(), head, last_lesson):
                        return
                    apart.catch_up(ledger, head)
                    listed = sender_lists.actions(ledger.session, owner)
            if user := apart.held.use(owner):
                cache.admit(owner, user, listed)


def _is_large(ledger: Ledger, cache: ModelCache, owner: str) -> bool:
    return any(ledger.has_more_lessons(each, _LARGE_LESSONS) for each in cache.users.teachers_of(owner))
