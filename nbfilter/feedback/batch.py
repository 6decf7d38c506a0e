"""The records and lessons of the messages in hand, which are committed together or not at all.

So a move is taught exactly once, wherever a look is cut short. Every failure is a StoreError.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import partial

from nbfilter.engine.filter import Filter
from nbfilter.feedback.differences import Differences
from nbfilter.feedback.restores import trail_after
from nbfilter.lessons import Lesson, Reading, Receipt
from nbfilter.store.mailbox_state import Habits, MailboxState, Place, SeenCopy


class Batch:
    """`copies` holds what is known of each message that has been recalled, with the changes so far."""

    def __init__(self, seen: MailboxState, differences: Differences) -> None:
        self._seen, self._differences = seen, differences
        self.copies: dict[bytes, dict[Place, SeenCopy]] = defaultdict(dict)
        self.kept: dict[Place, SeenCopy] = {}
        self.lessons: list[Lesson] = []
        self._dropped: list[SeenCopy] = []

    @property
    def is_empty(self) -> bool:
        return not (self.kept or self._dropped or self.lessons)

    def recall(self, copies: Iterable[SeenCopy]) -> None:
        for copy in self._seen.copies(copy.identity for copy in copies):
            self.copies[copy.identity][copy.place] = copy

    def recall_wrapped(self, readings: list[Reading]) -> None:
        """Release 0.1.0 knew mail under a filter's wrapper or tag by the file's own identity."""
        originals = {each.file_identity: each.identity for each in readings if each.file_identity}
        for copy in self._seen.copies(originals):
            self.keep(copy._replace(identity=originals[copy.identity]))

    def staying(self, identity: bytes) -> list[SeenCopy]:
        leaving = self._differences.leaving
        return [copy for copy in self.copies[identity].values() if not (copy.gone or copy.place in leaving)]

    def keep(self, copy: SeenCopy) -> None:
        self.kept[copy.place] = self.copies[copy.identity][copy.place] = copy

    def drop(self, copy: SeenCopy) -> None:
        self.copies[copy.identity].pop(copy.place, None)
        self.kept.pop(copy.place, None)
        self._differences.leaving.discard(copy.place)
        self._dropped.append(copy)

    def commit(self, mail_filter: Filter, habits: Habits, measure: bool) -> list[Receipt]:
        for old in self._dropped:
            may_return = self._differences.is_listed(old.place)
            for heir in self.staying(old.identity):
                self.keep(heir._replace(trail=trail_after(old, heir, may_return)))
        kept, dropped = self.kept.values(), [copy.place for copy in self._dropped]
        if not self.lessons:
            self._seen.save(kept, dropped, habits)
            return []
        record = partial(self._seen.save_in, kept=kept, dropped=dropped, habits=habits)
        return mail_filter.teach(self.lessons, measure, record)
