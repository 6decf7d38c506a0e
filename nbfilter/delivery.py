"""A verdict on its way into the record."""

from typing import NamedTuple

from nbfilter.verdict import SPAM, UNSURE, Verdict


class Delivery(NamedTuple):
    """`user` is whose mail it was, or empty. `via` is a listener's protocol, `filter` or `sort`.

    `refused` says that the mail was refused as spam. `may_repeat` says that the mail server may yet defer the
    message and ask again.
    """

    at: float
    user: str
    via: str
    verdict: Verdict
    refused: bool = False
    may_repeat: bool = True


def probability_of(verdict: Verdict) -> float | None:
    """That of the label, or for `unsure` that of spam."""
    return verdict.posteriors.get(SPAM if verdict.label == UNSURE else verdict.label)
