"""Every setting, as one frozen value. `Config()` holds the defaults."""

import os
from typing import Annotated

from msgspec import Meta, field

from nbfilter.config.folders import Folders, Watch
from nbfilter.config.listen import Headers, Limits, Listen, MaildirTemplate, Relay
from nbfilter.config.model import Model, ReadingLimits, Upstream
from nbfilter.config.plugins import Plugins
from nbfilter.config.section import Section


def data_folder() -> str:
    from platformdirs import user_data_dir  # Only a run with no database of its own pays for it.

    return user_data_dir("nbfilter")


def default_database() -> str:
    return os.path.join(data_folder(), "nbfilter.db")


class Storage(Section, frozen=True):
    """`[storage]`"""

    budget_bytes: Annotated[int, Meta(ge=1_000_000)] = 1 << 30
    subjects: bool = False
    cache_bytes: Annotated[int, Meta(ge=1_000_000)] = 1 << 29


class Config(Section, frozen=True):
    """The whole file. `workers = 0` means one for each core. In a `trial`, mail is only tagged."""

    database: Annotated[str, Meta(min_length=1)] = field(default_factory=default_database)
    workers: Annotated[int, Meta(ge=0, le=256)] = 0
    trial: bool = False
    listen: tuple[Listen, ...] = ()
    watch: tuple[Watch, ...] = ()
    folders: Folders = field(default_factory=Folders)
    limits: Limits = field(default_factory=Limits)
    relay: Relay = field(default_factory=Relay)
    headers: Headers = field(default_factory=Headers)
    model: Model = field(default_factory=Model)
    upstream: Upstream = field(default_factory=Upstream)
    reading: ReadingLimits = field(default_factory=ReadingLimits)
    storage: Storage = field(default_factory=Storage)
    plugins: Plugins = field(default_factory=Plugins)

    def __post_init__(self) -> None:
        if self.trial and (acts := [what for what, is_set in self._acts().items() if is_set]):
            raise ValueError(f"trial = true only tags mail, so it cannot go with {' or '.join(acts)}")

    def _acts(self) -> dict[str, bool]:
        """The settings by which mail is refused or filed. Other filters' rules often file by X-Spam-Flag."""
        hops = (listen.destination() for listen in self.listen if listen.relays)
        return {
            "relay.reject_above": self.relay.reject_above is not None,
            "headers.spam_flag": self.headers.spam_flag,
            "move = true": any(watch.move for watch in self.watch),
            "a maildir: next hop": any(isinstance(hop, MaildirTemplate) for hop in hops),
        }

    def processes(self) -> int:
        """How many processes may score at once."""
        if self.workers:
            return self.workers
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
