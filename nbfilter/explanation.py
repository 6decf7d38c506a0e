"""Why a message got its verdict."""

from typing import NamedTuple

from nbfilter.verdict import Verdict


class Clue(NamedTuple):
    """`place` is where in the message `text` stands, and `weight` is its share of the log-odds."""

    place: str
    text: str
    weight: float


class Question(NamedTuple):
    """`score` is the natural log of P(subject) / P(rival), and equals `prior` plus every clue's weight.

    The clues are in order, from the strongest for the subject to the strongest against.
    """

    subject: str
    rival: str
    prior: float
    clues: list[Clue]
    score: float


class Explanation(NamedTuple):
    """Spam against the rest; then, with folders, the likeliest other class against the next."""

    verdict: Verdict
    questions: list[Question]
