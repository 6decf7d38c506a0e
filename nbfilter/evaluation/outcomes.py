"""What a user would get: where each message's label sends it, against where it belongs. Never raises.

Every count of mistakes that a report shows comes from here, so that they all agree.
"""

from collections import defaultdict
from collections.abc import Sequence

from msgspec import Struct

from nbfilter.evaluation import metrics
from nbfilter.evaluation.metrics import Rate
from nbfilter.evaluation.stream import Answer
from nbfilter.verdict import HAM, RESERVED, SPAM, UNSURE

Rates = dict[str, Rate | None]


class Outcomes(Struct, frozen=True):
    """Of the messages numbered `first` to `last`. `places` counts where the mail of each class went."""

    first: int
    last: int
    rates: Rates
    users: dict[str, Rates]
    places: dict[str, dict[str, int]]


def outcomes(answers: Sequence[Answer], start: int, end: int) -> Outcomes:
    some = answers[start:end]
    users = {user: _rates(own) for user, own in by_user(some).items()}
    places = metrics.confusion([a.truth for a in some], [place(a) for a in some])
    return Outcomes(start + 1, end, _rates(some), users, places)


def place(answer: Answer) -> str:
    """The class of the folder that the message is filed in. `unsure` mail stays in INBOX."""
    return HAM if answer.label in RESERVED and answer.label != SPAM else answer.label


def by_user(answers: Sequence[Answer]) -> dict[str, list[Answer]]:
    found = defaultdict(list)
    for answer in answers:
        if answer.user is not None:
            found[answer.user].append(answer)
    return dict(sorted(found.items()))


def _rates(answers: Sequence[Answer]) -> Rates:
    good = [a for a in answers if a.truth != SPAM]
    foldered = [a for a in good if a.truth != HAM]
    astray = [place(a) not in (HAM, SPAM, a.truth) for a in good]
    return {
        "spam_caught": metrics.rate([place(a) == SPAM for a in answers if a.truth == SPAM]),
        "good_mail_junked": metrics.rate([place(a) == SPAM for a in good]),
        "mail_filed_rightly": metrics.rate([place(a) == a.truth for a in foldered]),
        "good_mail_in_a_wrong_folder": metrics.rate(astray if foldered or any(astray) else []),
        "marked_unsure": metrics.rate([a.label == UNSURE for a in answers]),
    }
