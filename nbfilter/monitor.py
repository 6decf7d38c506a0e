"""What a process tells of its work, for the metrics and the history. One is given to the `Filter`."""

from collections.abc import Sequence

from nbfilter.delivery import Delivery
from nbfilter.lessons import Lesson, Receipt


class Monitor:
    """This one ignores it all. Methods are called from any thread, and must neither block nor raise."""

    # Whether every lesson is scored before and after, which alone shows whether the filter was wrong.
    measures_lessons = False
    # Whether each verdict is given its `grounds`, for the record.
    keeps_verdicts = False

    def scored(self, seconds: float) -> None:
        """A listener has one message's verdicts, `unscored` ones included."""

    def delivered(self, delivery: Delivery) -> None:
        """A verdict has been acted on, or handed to a mail server that will act on it."""

    def corrected(self, verdicts: int) -> None:
        """Lessons have contradicted this many verdicts in the record."""

    def taught(self, lessons: Sequence[Lesson], receipts: Sequence[Receipt]) -> None:
        """These lessons are committed."""

    def watching(self, mailboxes: int) -> None:
        """The watcher runs in this process, and now has this many mailboxes."""

    def watcher_failed(self, error: str) -> None:
        """The watcher has logged this error, and will try again."""
