"""Ask the two questions of messages, and give verdicts: P(folder) = P(not spam) × P(folder | not spam).

The caller holds the replica's lock. No message makes this raise.
"""

from collections.abc import Iterator, Sequence
from operator import itemgetter
from typing import NamedTuple

from nbfilter.config.model import Model
from nbfilter.engine.folder_question import FolderWorking, ask_which_folder, by_name, folder_answer
from nbfilter.engine.model_cache import ModelCache
from nbfilter.engine.spam_question import SpamQuestion, SpamWorking
from nbfilter.lessons import Reading
from nbfilter.model.arithmetic import logistic
from nbfilter.model.labels import FolderAnswer, SpamAnswer, decide
from nbfilter.model.scorers import Scorer
from nbfilter.model.spam.evidence import Weighed
from nbfilter.model.spam.scoring import weigh
from nbfilter.model.users import UserModel
from nbfilter.verdict import HAM, SPAM, UNSURE, Cause, Decider, Verdict

# So many features are weighed at once, in about 3 MB. Half as many are up to 8% slower, and more no quicker.
_BATCH_FEATURES = 48_000
_NO_FOLDER = FolderAnswer()
_TOO_LITTLE_LEARNED = Cause(Decider.TOO_LITTLE_LEARNED)


class Judgement(NamedTuple):
    """A verdict, and the working that a lesson or an explanation goes on from."""

    verdict: Verdict
    spam: SpamWorking
    folders: FolderWorking | None


class Judge:
    """For one user, or with None for the shared model. It holds only while the models stand still."""

    def __init__(self, cache: ModelCache, user: UserModel | None, settings: Model) -> None:
        self._scorer, self._settings = cache.scorer, settings
        self._spam = SpamQuestion(cache, user, settings)
        self._folders = user.folders if user and user.folders.has_folders() else None
        self.model = self._spam.model

    def __call__(
        self, reading: Reading, weighed: Weighed, number: int, sort: bool = True, taught: int | None = None
    ) -> Judgement:
        """Of the message with this number among those that `model` has weighed.

        `taught` is the class that it is about to be learned as. Folders learn with sorting off.
        """
        if taught is not None:
            # The ledger keeps no text, and a rebuild must find what the lesson found.
            reading = reading._replace(own_text=b"")
        spam, is_ready = self._spam.ask(reading, weighed, number), self._spam.is_ready
        spam_chance, other_chance = logistic(spam.log_odds), logistic(-spam.log_odds)
        folders, sorting, folder = self._folders, None, _NO_FOLDER
        if folders and sort and (taught is not None or folders.sorts):
            copy_of = spam.copied.class_id if spam.copied else None
            sorting = ask_which_folder(self._scorer, folders, self.model, reading, copy_of, taught)
            named = by_name(folders, sorting.chances * other_chance)
            posteriors = _ranked({HAM: other_chance, SPAM: spam_chance} | named)
            folder = folder_answer(sorting, other_chance, self._scorer.parameters.folders.enough)
        elif spam_chance > other_chance:
            posteriors = {SPAM: spam_chance, HAM: other_chance}
        else:
            posteriors = {HAM: other_chance, SPAM: spam_chance}
        label, mailbox = decide(SpamAnswer(spam_chance, is_ready, spam.settled), folder, self._settings)
        cause = _TOO_LITTLE_LEARNED if label == UNSURE and not is_ready else spam.cause
        return Judgement(Verdict(label, posteriors, mailbox, cause), spam, sorting)


def judge_many(judges: Sequence[Judge], readings: Sequence[Reading]) -> Iterator[Judgement]:
    """Each message by its own judge. A judgement holds the arrays of its whole batch, so do not keep it."""
    first, size = 0, 0
    for last, reading in enumerate(readings, 1):
        size += len(reading.features)
        if size >= _BATCH_FEATURES or last == len(readings):
            vector = judges[first].model.vector.many([each.features for each in readings[first:last]])
            weighed = weigh(vector, [(each.model, None) for each in judges[first:last]])
            # One stage at a time is quicker than one message at a time.
            yield from [judges[at](readings[at], weighed, at - first) for at in range(first, last)]
            first, size = last, 0


def judge(
    cache: ModelCache,
    user: UserModel | None,
    reading: Reading,
    settings: Model,
    sort: bool = True,
    taught: int | None = None,
) -> Judgement:
    """One message, as `Judge` takes it."""
    judged = Judge(cache, user, settings)
    return judged(reading, judged.model.weighed([reading.features]), 0, sort, taught)


def as_not_spam(judgement: Judgement, scorer: Scorer, settings: Model) -> Verdict:
    """The verdict, given that the message is not spam: only the question of its folder is left."""
    posteriors, folder = {HAM: 1.0}, _NO_FOLDER
    if sorting := judgement.folders:
        posteriors = by_name(sorting.model, sorting.chances)
        folder = folder_answer(sorting, 1.0, scorer.parameters.folders.enough)
    label, mailbox = decide(SpamAnswer(0.0, is_ready=False, settled=False), folder, settings)
    return Verdict(label, _ranked(posteriors) | {SPAM: 0.0}, mailbox)


def _ranked(posteriors: dict[str, float]) -> dict[str, float]:
    return dict(sorted(posteriors.items(), key=itemgetter(1), reverse=True))
