"""What the filter and the verifier upstream made of a message, and the number that the ledger keeps of it."""

from typing import NamedTuple

# The ledger holds these values, so they must never change.
NOTHING_FAILED, SPF_OR_DKIM_FAILED, DMARC_FAILED = 1, 2, 3
PASSED_BY, CALLED_SPAM = 1, 2
MOST_POINTS = 99


class Screening(NamedTuple):
    """`verdict` and `failure` are among the values above, or 0 if nothing was written.

    `points` is the score, as a whole number from 0 to MOST_POINTS. `said` and the exact `score` are for
    people, and the ledger keeps neither.
    """

    verdict: int = 0
    failure: int = 0
    points: int = 0
    said: str = ""
    score: float | None = None

    def packed(self) -> int:
        return self.verdict | self.failure << 2 | self.points << 4

    @classmethod
    def unpacked(cls, number: int) -> "Screening":
        return cls(number & 3, number >> 2 & 3, number >> 4)


UNSCREENED = Screening()
