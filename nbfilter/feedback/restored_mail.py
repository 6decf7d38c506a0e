"""Record the copies that a restore, a migration or a sync has made, and say how many keep their lessons.

Every failure is a StoreError.
"""

import logging
from collections import Counter
from collections.abc import Sequence

from nbfilter.feedback import rules
from nbfilter.feedback.look import Arrival, Look
from nbfilter.feedback.renames import follow_migration
from nbfilter.feedback.restores import QUIET_SECONDS, Newcomer
from nbfilter.feedback.rules import Tag
from nbfilter.lessons import Folder
from nbfilter.store.mailbox_state import RESTORED, Place, SeenCopy

log = logging.getLogger(__name__)


class RestoredMail:
    def __init__(self, look: Look) -> None:
        self._look, self._was_in_upheaval = look, look.upheaval.is_on
        self._restored = 0
        self._migrated: Counter[tuple[str, str]] = Counter()

    def witness(self, arrivals: Sequence[Arrival]) -> None:
        for arrival in arrivals:
            if newcomer := self._newcomer(arrival.copy, arrival.tag):
                self._look.upheaval.witness(newcomer)

    def takes(self, new: SeenCopy, tag: Tag) -> bool:
        """Whether the copy is no act of the user's. If so, it is now recorded."""
        if (newcomer := self._newcomer(new, tag)) and self._look.upheaval.explains(newcomer):
            self._record(newcomer)
            return True
        return False

    def early_copies(self) -> list[Place]:
        """What came just before an upheaval was known for one, and may be part of it."""
        look = self._look
        if self._was_in_upheaval or not look.upheaval.is_on:
            return []
        return [copy.place for copy in look.seen.unjudged_since(look.now - QUIET_SECONDS)]

    def take_early(self, places: Sequence[Place]) -> None:
        """Or emptying Junk would make a move of each message that an import has put in INBOX too."""
        look = self._look
        look.batch.recall(copies := look.seen.at(places))
        for new in copies:
            earlier = [old for old in look.batch.copies[new.identity].values() if old.arrived < new.arrived]
            if staying := [old for old in earlier if not old.gone and old.delivery == new.delivery]:
                self._record(Newcomer(new, Tag(None, None), staying, (), ()))

    def _newcomer(self, new: SeenCopy, tag: Tag) -> Newcomer | None:
        """None unless the message is known, and `sort` has had no hand in this copy."""
        look = self._look
        known, move = look.batch.copies[new.identity].values(), look.moves.get(new.identity)
        if look.is_old or not known or rules.placed_by_sort(new, look.role(new.folder), move, known):
            return None
        leaving = [old for old in known if old.place in look.found.leaving]
        if any(rules.came_back(old, move, look.seen.id) and old.place != new.place for old in leaving):
            return None
        return Newcomer(
            new, tag, look.batch.staying(new.identity), leaving, [old for old in known if old.gone]
        )

    def _record(self, newcomer: Newcomer) -> None:
        """Record a copy that is no act of the user's, so that it teaches nothing now or later."""
        look = self._look
        new, role = newcomer.copy._replace(placed=RESTORED), look.role(newcomer.copy.folder)
        if role is not None and all(look.role(old.folder) != role for old in newcomer.known):
            self._count()
        if old := rules.origin(new, [*newcomer.leaving, *newcomer.gone]):
            look.batch.drop(old)
            if old.folder == new.folder:
                new = new._replace(arrived=old.arrived, read_at=old.read_at, placed=old.placed)
                new = new._replace(tagged_spam=old.tagged_spam, tagged_unsure=old.tagged_unsure)
            elif old.folder not in look.view.folders and isinstance(role, Folder):
                self._migrated[old.folder, new.folder] += 1
        look.batch.keep(new)

    def _count(self) -> None:
        look = self._look
        self._restored += 1
        is_same_restore = abs(look.system_time - look.habits.restored_at) <= QUIET_SECONDS
        restored = look.habits.restored * is_same_restore + 1
        look.habits = look.habits._replace(restored=restored, restored_at=look.system_time)

    def report(self) -> None:
        look = self._look
        follow_migration(self._migrated, look.filter, look.user)
        if self._restored:
            notice = (
                f"the mailbox of user {look.user!r} seems to have been restored, migrated or synced afresh: "
                f"{self._restored} messages in other folders keep their old lessons; "
                "move them again, or use `learn`, if the moves were meant"
            )
            log.warning("%s", notice)
            look.filter.monitor.watcher_failed(notice)
