"""Learn from a user's lessons how much the filter and the verifier upstream are worth. Never raises.

A sender can forge what they write, so no weight is below zero. All state is a count of lessons, so taking
one back is exact.
"""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable

from nbfilter.entry import SPAM_ID, Entry, Summary
from nbfilter.model.parameters import UpstreamWeights
from nbfilter.screening import CALLED_SPAM, DMARC_FAILED, NOTHING_FAILED, PASSED_BY, Screening

CALLED = "the upstream filter called it spam"
_SCORED = "the upstream filter's score"
THE_FILTERS = (CALLED, _SCORED)
_FAILED_DMARC = "it failed DMARC"
_FAILED_OTHER = "it failed SPF or DKIM"


def is_false_alarm(lesson: Entry | Summary) -> bool:
    """Whether a person has said that mail is good which the filter called spam.

    Reading it is not enough, or a rescued newsletter would count against the filter at every issue.
    """
    is_accused = bool(lesson.screening) and Screening.unpacked(lesson.screening).verdict == CALLED_SPAM
    return is_accused and lesson.class_id != SPAM_ID and not lesson.hint


class TrackRecord:
    """For good mail and for spam, how many lessons had each verdict, each score and each failure."""

    def __init__(self, lessons: Iterable[Summary]) -> None:
        self.false_alarms = 0
        self.verdicts = ([0] * 4, [0] * 4)
        self.failures = ([0] * 4, [0] * 4)
        self.points: tuple[Counter[int], Counter[int]] = (Counter(), Counter())
        for lesson in lessons:
            self.add(lesson, 1)

    def add(self, lesson: Entry | Summary, count: int) -> None:
        if lesson.screening:
            verdict, failure, points, *_ = Screening.unpacked(lesson.screening)
            is_spam = lesson.class_id == SPAM_ID
            self.false_alarms += count * is_false_alarm(lesson)
            self.verdicts[is_spam][verdict] += count
            self.failures[is_spam][failure] += count
            if verdict == PASSED_BY:
                self.points[is_spam][points] += count


def false_alarms(records: list[TrackRecord]) -> int:
    return sum(record.false_alarms for record in records)


def shifts(records: list[TrackRecord], found: Screening, rule: UpstreamWeights) -> list[tuple[str, float]]:
    """Each addition to the log-odds of spam, with its reason."""
    added = []
    if found.verdict == CALLED_SPAM:
        added.append((CALLED, _of_the_verdict(records, found.points, rule)))
    elif found.verdict and (band := bisect_right(rule.bands, found.points)):
        alike = [0, 0]
        for record in records:
            for side, counts in enumerate(record.points):
                alike[side] += sum(n for at, n in counts.items() if bisect_right(rule.bands, at) == band)
        seen = [sum(record.verdicts[side][PASSED_BY] for record in records) for side in (0, 1)]
        added.append((_SCORED, _ratio(alike, seen, rule)))
    if found.failure > NOTHING_FAILED:
        alike = [sum(record.failures[side][found.failure] for record in records) for side in (0, 1)]
        seen = [sum(sum(record.failures[side][NOTHING_FAILED:]) for record in records) for side in (0, 1)]
        reason = _FAILED_DMARC if found.failure == DMARC_FAILED else _FAILED_OTHER
        added.append((reason, _ratio(alike, seen, rule)))
    return [shift for shift in added if shift[1] > 0]


def _of_the_verdict(records: list[TrackRecord], points: int, rule: UpstreamWeights) -> float:
    """Spam that was caught is never taught, so only the share of good mail that was accused can be known."""
    good = sum(sum(record.verdicts[False][PASSED_BY:]) for record in records)
    rarity = math.log((good + rule.good_padding) / (false_alarms(records) + 1))
    return rarity * (rule.verdict + rule.a_point * min(points, rule.most_points))


def _ratio(alike: list[int], seen: list[int], rule: UpstreamWeights) -> float:
    """How much commoner a sign is in spam than in good mail. Each share is drawn towards that of all mail."""
    if not alike[True]:
        return 0.0
    usual = rule.padding * sum(alike) / sum(seen)
    good, spam = ((alike[side] + usual) / (seen[side] + rule.padding) for side in (0, 1))
    return min(rule.most_for_a_sign, rule.sign * math.log(spam / good))
