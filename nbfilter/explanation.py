"""Why a message got its verdict."""

from collections.abc import Iterator
from dataclasses import dataclass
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


@dataclass(frozen=True)
class Explanation:
    """Spam against the rest; then, with folders, the likeliest other class against the next.

    `verdict` is final, so a list or a plugin may have overruled the questions. `user` is empty for no user.
    `own_model` says that their own lessons had a part in it, and `is_known` that they have taught or had
    mail. `taught` is the class that they have given this very message.
    """

    verdict: Verdict
    questions: list[Question]
    user: str = ""
    own_model: bool = False
    is_known: bool = True
    taught: str | None = None

    def __iter__(self) -> Iterator[Verdict | list[Question]]:
        return iter((self.verdict, self.questions))

    @property
    def notes(self) -> list[str]:
        """Whose model it was, and whatever else keeps this from being the verdict that was delivered."""
        if self.own_model:
            notes = [f"By today's model of {self.user}."]
        elif not self.user:
            notes = ["By today's shared model, since no user was named."]
        elif self.is_known:
            notes = [f"By today's shared model, since {self.user} has taught nothing."]
        else:
            notes = [f"By today's shared model, since {self.user} is unknown: no lesson or mail is theirs."]
        if self.taught:
            by = f" by {self.user}" if self.user else ""
            notes.append(f"This message has been taught as {self.taught}{by}, so the model knows it.")
        return notes
