"""Which users' models stay in memory, within a size in bytes. Nothing here fails.

The least recently used go first. But a large model takes seconds to read again, so while it is in use, small
ones do not push it out: they make do with the room that is left, which is never less than their share.
"""

import logging
import time
from collections import OrderedDict

from nbfilter.model.users import UserModel

log = logging.getLogger(__name__)

# A model is large if it takes more than this share of the room.
_LARGE_SHARE = 1 / 16
_SMALL_MODELS_SHARE = 1 / 4
# A large model that has had no mail for this long takes its turn with the rest.
_IN_USE_SECONDS = 3600.0


class HeldUsers:
    """Several threads may `use` it at once, but nothing else."""

    def __init__(self, room: int) -> None:
        self._room = room
        self.models: OrderedDict[str, UserModel] = OrderedDict()
        self.nbytes = 0
        self._sizes: dict[str, int] = {}
        # When each large model was last used.
        self._large: dict[str, float] = {}
        self._has_warned = False

    def use(self, owner: str) -> UserModel | None:
        if model := self.models.get(owner):
            self.models.move_to_end(owner)
            if owner in self._large:
                self._large[owner] = time.monotonic()
        return model

    def add(self, owner: str, model: UserModel) -> None:
        self.models[owner] = model
        self.weigh(owner)
        self.trim()

    def drop(self, owner: str) -> None:
        self.models.pop(owner, None)
        self._large.pop(owner, None)
        self.nbytes -= self._sizes.pop(owner, 0)

    def weigh(self, owner: str) -> None:
        """After a model has changed."""
        size = self.models[owner].nbytes
        self.nbytes += size - self._sizes.get(owner, 0)
        self._sizes[owner] = size
        if size > self._room * _LARGE_SHARE:
            self._large.setdefault(owner, time.monotonic())
        else:
            self._large.pop(owner, None)

    def trim(self) -> None:
        while self.nbytes > self._room and (owner := self._next_to_go()) is not None:
            self.drop(owner)
        if self.nbytes > self._room and not self._has_warned:
            self._has_warned = True
            log.warning(
                "one user's model takes %d MB, which leaves the others too little of cache_bytes; raise it",
                max(self._sizes.values()) // 10**6,
            )

    def _next_to_go(self) -> str | None:
        """Never the latest, which someone is waiting for, nor the only large one in use."""
        latest, idle_before = next(reversed(self.models)), time.monotonic() - _IN_USE_SECONDS
        in_use = {owner: used for owner, used in self._large.items() if used > idle_before}
        others = self.nbytes - sum(self._sizes[owner] for owner in in_use)
        oldest = next((owner for owner in self.models if owner not in in_use), latest)
        if oldest != latest and others > self._room * _SMALL_MODELS_SHARE:
            return oldest
        if len(in_use) > 1:
            return next(owner for owner in self.models if owner in in_use)
        return None
