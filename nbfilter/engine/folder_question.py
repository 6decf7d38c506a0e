"""Which folder is it for, if it is not spam? The caller holds the lock. No message makes it raise."""

from typing import NamedTuple

import numpy as np

from nbfilter.lessons import Reading
from nbfilter.model import near_duplicates
from nbfilter.model.arithmetic import Floats
from nbfilter.model.folders.chances import Stages
from nbfilter.model.folders.scoring import FolderModel, Scores
from nbfilter.model.labels import FolderAnswer
from nbfilter.model.near_duplicates import COPY
from nbfilter.model.scorers import Scorer
from nbfilter.model.spam.scoring import SpamModel
from nbfilter.verdict import HAM


class FolderWorking(NamedTuple):
    """`chances` has one for each of the model's columns, given that the message is not spam.

    `stages` led to them, and `copied` is the column that a correction of a close copy speaks for.
    """

    model: FolderModel
    scores: Scores
    stages: Stages
    copied: int | None

    @property
    def chances(self) -> Floats:
        return self.stages[-1][1]


def ask_which_folder(
    scorer: Scorer,
    folders: FolderModel,
    spam: SpamModel,
    reading: Reading,
    copy_of: int | None,
    taught: int | None,
) -> FolderWorking:
    scores, sender = folders.scores(reading.features, reading.sent_at, taught), reading.origin.sender
    stages = scorer.folder_chances(folders, scores, spam, sender)
    copied = None if copy_of is None else folders.columns.get(copy_of)
    # A reply that quotes a message in full can pass for a copy of it.
    if copied and (scores.found.dormant[copied] or folders.habits.kept_for_another(sender)[copied]):
        copied = None
    if copied is not None:
        chances = stages[-1][1].copy()
        near_duplicates.put_in_the_lead(chances, copied, scorer.parameters.near_duplicates)
        stages.append((COPY, chances))
    return FolderWorking(folders, scores, stages, copied)


def by_name(folders: FolderModel, posteriors: Floats) -> dict[str, float]:
    """Ham, and each class that has any mail."""
    ham, *others = posteriors.tolist()
    rows = zip(folders.classes, others, folders.messages[1:].tolist(), strict=True)
    return {HAM: ham} | {known.name: chance for known, chance, messages in rows if messages}


def folder_answer(sorting: FolderWorking, not_spam: float, enough: int) -> FolderAnswer:
    folders, chances = sorting.model, sorting.chances
    best, has_enough = int(chances.argmax()), folders.messages >= enough
    return FolderAnswer(
        best=folders.classes[best - 1] if best else None,
        chance=float(chances[best]) * not_spam,
        is_ready=int(np.count_nonzero(has_enough)) > 1,
        has_enough=bool(has_enough[best]),
        is_corrected=sorting.copied is not None,
        caution=folders.caution(best),
    )
