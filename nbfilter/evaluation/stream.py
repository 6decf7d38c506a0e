"""Replay labelled mail through `Filter`: classify each message, then learn it. Nothing is stored."""

import re
import unicodedata
from collections import Counter, deque
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from itertools import chain, islice
from typing import NamedTuple

from msgspec import Struct

from nbfilter.config.settings import Config
from nbfilter.engine import classes
from nbfilter.engine.filter import Filter
from nbfilter.entry import NOBODY, FolderClass
from nbfilter.evaluation.index import Labelled
from nbfilter.lessons import Folder, Lesson, Reading
from nbfilter.mailboxes.sources import Source
from nbfilter.verdict import SPAM

_NOT_IN_A_NAME = r"[\x00-\x1f\x7f-\x9f]|^\s|\s$"


class Protocol(Struct, frozen=True):
    """When the model is taught, and how many messages at the start stay out of the error counts.

    With a `week`, the teachers are users who only move mistakes, and that many messages come in seven days.
    """

    mistakes_only: bool = False
    delay: int = 0
    freeze: int | None = None
    skip: int = 0
    week: int | None = None


class Answer(NamedTuple):
    """What a model said of a message before learning it, when it had `taught` lessons of the true class."""

    source: Source
    truth: str
    label: str
    likeliest: str
    confidence: float
    spam: float
    taught: int
    user: str | None = None


def replay(
    readings: Iterable[tuple[Labelled, Reading]], configs: Sequence[Config], protocol: Protocol
) -> list[list[Answer]]:
    """The answers of one new model for each config. The mail is gone through once."""
    rest = iter(readings)
    first = list(islice(rest, 1))  # Workers that read the mail must fork before a Filter is open.
    known: list[FolderClass] = []
    names: dict[str | Folder, str] = {name: name for name in classes.FIXED_IDS}
    with ExitStack() as stack:
        learners = [_Learner(stack.enter_context(Filter(":memory:", config)), protocol) for config in configs]
        for (source, label), reading in chain(first, rest):
            if label not in names:
                names[label] = class_name(label, known)
            for learner in learners:
                learner.meet(source, names[label], reading)
    return [learner.answers for learner in learners]


def class_name(label: str | Folder, known: list[FolderClass]) -> str:
    """The name that the live filter would give. It is needed before the class's first lesson, if any."""
    label = classes.checked(label)
    if label in classes.FIXED_IDS:
        return str(label)
    found = classes.lookup(label, known)
    if found is None:
        # It is taught by name, and a name cannot hold all that a mailbox's may.
        name = unicodedata.normalize("NFC", re.sub(_NOT_IN_A_NAME, "?", classes.free_name(label, known)))
        folder = label.name if isinstance(label, Folder) else name
        found = FolderClass(len(known), NOBODY, name, folder, bound=isinstance(label, Folder), active=True)
        known.append(found)
    return found.name


class _Learner:
    def __init__(self, mail_filter: Filter, protocol: Protocol) -> None:
        self.answers: list[Answer] = []
        self._filter = mail_filter
        self._protocol = protocol
        self._waiting: deque[tuple[Answer, Reading]] = deque()
        self._taught: Counter[str] = Counter()

    def meet(self, source: Source, truth: str, reading: Reading) -> None:
        verdict = self._filter.classify(reading)
        label, posteriors = verdict.label, verdict.posteriors
        likeliest, confidence = next(iter(posteriors.items()))
        answer = Answer(source, truth, label, likeliest, confidence, posteriors[SPAM], self._taught[truth])
        self.answers.append(answer)
        seen, freeze = len(self.answers), self._protocol.freeze
        if freeze is None or seen <= freeze:
            self._waiting.append((answer, reading))
            self._catch_up(fully=seen == freeze)

    def _catch_up(self, fully: bool) -> None:
        while len(self._waiting) > (0 if fully else self._protocol.delay):
            self._review(*self._waiting.popleft())

    def _review(self, answer: Answer, reading: Reading) -> None:
        if answer.label != answer.truth or not self._protocol.mistakes_only:
            self._filter.teach([Lesson(reading, answer.truth)])
            self._taught[answer.truth] += 1
