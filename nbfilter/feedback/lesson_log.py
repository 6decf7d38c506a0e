"""The log's lines for the lessons of one look at a mailbox. They name no folder."""

import logging
from collections import Counter
from collections.abc import Sequence

from nbfilter.lessons import Lesson, Outcome, Receipt
from nbfilter.verdict import public_class

log = logging.getLogger(__name__)

# Scoring each lesson twice more would treble the time that a mass move takes.
_MOST_MEASURED = 50


def are_worth_measuring(lessons: Sequence[Lesson]) -> bool:
    return len(lessons) <= _MOST_MEASURED and not all(lesson.hint for lesson in lessons)


class LessonLog:
    def __init__(self, user: str | None) -> None:
        self._user = user
        self._unlogged: Counter[Outcome] = Counter()

    def taught(self, lessons: Sequence[Lesson], receipts: Sequence[Receipt]) -> None:
        for lesson, receipt in zip(lessons, receipts, strict=True):
            if receipt.outcome == Outcome.UNCHANGED:
                continue
            if lesson.hint and (self._unlogged or len(lessons) > _MOST_MEASURED):
                self._unlogged[receipt.outcome] += 1
            else:
                self._line(lesson, receipt)

    def finish(self) -> None:
        for outcome, count in self._unlogged.items():
            log.info("%s user=%r hints=%d", outcome, self._user, count)

    def _line(self, lesson: Lesson, receipt: Receipt) -> None:
        line = "%s user=%r was=%r now=%r hint=%s"
        was, now, verdict = (
            label and public_class(label) for label in (receipt.was, receipt.now, receipt.verdict)
        )
        values: tuple[object, ...] = (receipt.outcome, self._user, was, now, lesson.hint)
        if receipt.after is not None:
            line += " verdict=%r before=%.3f after=%.3f"
            values += (verdict, receipt.before, receipt.after)
        log.info(line, *values)
