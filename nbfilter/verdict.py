"""What the filter says of one message, and the names that it may say."""

from enum import StrEnum
from typing import NamedTuple

HAM = "ham"
SPAM = "spam"
UNSURE = "unsure"
UNSCORED = "unscored"
RESERVED = (HAM, SPAM, UNSURE, UNSCORED)
ANY_FOLDER = "folder"


class Decider(StrEnum):
    """What had the last word on a label. The values are stored and printed."""

    MODEL = "model"
    TOO_LITTLE_LEARNED = "too-little-learned"
    COPY = "copy"
    SENDER_HISTORY = "sender-history"
    UPSTREAM = "upstream"
    LIST = "list"
    PLUGIN = "plugin"
    FAULT = "fault"


class Cause(NamedTuple):
    """`detail` says which list entry, plugin, filter or correction it was."""

    by: Decider = Decider.MODEL
    detail: str = ""


class Grounds(NamedTuple):
    """What the record keeps of a message, and of the reasons for its verdict. See `store/verdicts.py`."""

    message: int = 0
    content: int = 0
    sender: str = ""
    message_id: str = ""
    subject: str = ""
    parts: bytes = b""
    clues: str = ""
    upstream: str = ""
    upstream_score: float | None = 0.0


class Verdict(NamedTuple):
    """`label` is a reserved name or a folder's class, and then `folder` is that mailbox's own name.

    `posteriors` holds every class, likeliest first, and sums to 1. It is empty only when `unscored`.
    `grounds` are filled in only for a verdict that is to be recorded.
    """

    label: str
    posteriors: dict[str, float]
    folder: str | None = None
    cause: Cause = Cause()
    grounds: Grounds = Grounds()


def certain(label: str, instead_of: Verdict, folder: str | None = None) -> Verdict:
    """A label that a rule gave. Mail servers act on the probabilities too, so those must agree with it."""
    others = {name: 0.0 for name in instead_of.posteriors if name != label}
    return instead_of._replace(label=label, posteriors={label: 1.0} | others, folder=folder)


def public_class(label: str) -> str:
    """For logs and metrics: a folder's name is private, and there is no bound on how many there are."""
    return label if label in RESERVED else ANY_FOLDER


def unscored() -> Verdict:
    return Verdict(UNSCORED, {}, cause=Cause(Decider.FAULT))
