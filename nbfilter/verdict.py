"""What the filter says of one message, and the names that it may say."""

from typing import NamedTuple

HAM = "ham"
SPAM = "spam"
UNSURE = "unsure"
UNSCORED = "unscored"
RESERVED = (HAM, SPAM, UNSURE, UNSCORED)


class Verdict(NamedTuple):
    """`label` is a reserved name or a folder's class, and then `folder` is that mailbox's own name.

    `posteriors` holds every class, likeliest first, and sums to 1. It is empty only when `unscored`.
    """

    label: str
    posteriors: dict[str, float]
    folder: str | None = None


def unscored() -> Verdict:
    return Verdict(UNSCORED, {})
