"""A `Filter` that is opened when it can be, so that a worker relays mail in any state of the database.

Until then each call tries again and raises the StoreError, which the listeners turn into `unscored`.
"""

import logging
import threading
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Self

from nbfilter.config.settings import Config
from nbfilter.engine.filter import Filter
from nbfilter.engine.input_checks import is_blank_user
from nbfilter.engine.reader import Reader
from nbfilter.entry import NOBODY
from nbfilter.errors import StoreError
from nbfilter.lessons import Lesson, Reading, Receipt
from nbfilter.monitor import Monitor
from nbfilter.verdict import Verdict

log = logging.getLogger(__name__)


class LazyFilter:
    """The listeners' `Classifier`. Listeners name no user as NOBODY, which a `Filter` takes as None.

    `user` and `classify_at_once` never wait for the database, so only those are for the event loop.
    """

    def __init__(self, config: Config, monitor: Monitor | None = None) -> None:
        self.monitor = monitor or Monitor()
        self._config = config
        # A plugin that has broken since the daemon started must not keep a new worker from relaying.
        self._reader = Reader(config, strict=False)
        plugins = self._reader.plugins
        self.plugin_faults: Counter[tuple[str, str]] = plugins.faults if plugins else Counter()
        self._lock = threading.Lock()
        self._filter: Filter | None = None
        self._problem = ""

    def __enter__(self) -> Self:
        threading.Thread(target=self._try_early, name="nbfilter-opening", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._filter:
            self._filter.close()

    def load_soon(self) -> None:
        """So that the first message need not wait for the model to be read."""
        threading.Thread(target=self._load, name="nbfilter-loading", daemon=True).start()

    def user(self, address: str) -> str:
        """A blank address stays as it is, so that a lesson for it is refused and not taken as NOBODY's."""
        return self._reader.user(address) or address

    def read_for_scoring(self, raw: bytes) -> Reading:
        return self._reader.read_for_scoring(raw)

    def classify(self, message: bytes | Reading, user: str | None = None) -> Verdict:
        """Mail for a blank user must still pass, so it is scored as for no user."""
        return self.opened().classify(message, None if user is None or is_blank_user(user) else user)

    def classify_shared(self, message: bytes | Reading) -> Verdict:
        return self.opened().classify_shared(message)

    def classify_at_once(self, mail: Sequence[tuple[bytes, str | None]]) -> list[Verdict | None]:
        if self._filter is None:
            return [None] * len(mail)
        return self._filter.classify_at_once(
            [(raw, NOBODY if user and is_blank_user(user) else user) for raw, user in mail]
        )

    def teach(self, lessons: Sequence[Lesson]) -> list[Receipt]:
        return self.opened().teach(
            lesson._replace(user=None) if lesson.user == NOBODY else lesson for lesson in lessons
        )

    def faults_of_plugins(self) -> dict[str, int]:
        faults: Counter[str] = Counter()
        # Copied in one step, as other threads add to it.
        for (plugin, _), count in dict(self.plugin_faults).items():
            faults[plugin] += count
        return faults

    def opened(self) -> Filter:
        with self._lock:
            if self._filter is None:
                try:
                    self._filter = Filter(
                        self._config.database, self._config, self._reader, monitor=self.monitor
                    )
                except StoreError as error:
                    if str(error) != self._problem:
                        log.error("%s (will keep trying; until then mail is unscored)", error)
                    self._problem = str(error)
                    raise
                self._filter.keep_up()
                if self._problem:
                    log.info("the database is open again")
            return self._filter

    def _try_early(self) -> None:
        with suppress(StoreError):
            self.opened()

    def _load(self) -> None:
        with suppress(StoreError):
            self.opened().load()
