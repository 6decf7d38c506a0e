"""From the answers to the two questions to a label. This decides, and changes nothing."""

from typing import NamedTuple

from nbfilter.config.model import Model
from nbfilter.entry import FolderClass
from nbfilter.verdict import HAM, SPAM, UNSURE


class SpamAnswer(NamedTuple):
    """`settled` is set if the user has put right a close copy, or mail from this sender: True for spam.

    It is also True while the upstream filter's verdict of spam is final.
    """

    chance: float
    is_ready: bool
    settled: bool | None = None


class FolderAnswer(NamedTuple):
    """The likeliest class other than spam, or None for ham, with its posterior.

    `is_ready` says that two classes have enough mail, and `has_enough` that this one has. `caution` is the
    share of the way from the usual threshold to 1 that this folder needs, as mail was taken back out of it.
    """

    best: FolderClass | None = None
    chance: float = 0.0
    is_ready: bool = False
    has_enough: bool = False
    is_corrected: bool = False
    caution: float = 0.0


def decide(spam: SpamAnswer, folder: FolderAnswer, settings: Model) -> tuple[str, str | None]:
    """The label, and the mailbox if that is a folder's class."""
    is_ready = spam.is_ready or spam.settled is not None
    if spam.settled or (is_ready and spam.chance >= settings.spam_threshold):
        return SPAM, None
    threshold = settings.folder_threshold + folder.caution * (1 - settings.folder_threshold)
    chosen = folder.best if folder.is_corrected or folder.chance >= threshold else None
    knows_enough = is_ready or folder.is_ready or (chosen is not None and folder.has_enough)
    if spam.settled is None and (spam.chance >= settings.unsure_threshold or not knows_enough):
        return UNSURE, None
    return (chosen.name, chosen.folder) if chosen else (HAM, None)
