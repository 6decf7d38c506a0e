"""See through padding: innocent words before or after a pitch, which would outweigh it. Nothing here fails.

The stretch of text that speaks most for spam is scored as if it were the whole body. The worst of many
stretches is flattered by the choice, so it must pass a threshold by a margin. It then only just changes the
label, which leaves the ranking of other mail as it was.
"""

from typing import NamedTuple

import numpy as np

from nbfilter.model.arithmetic import Singles
from nbfilter.model.parameters import Padding


class Stretch(NamedTuple):
    """The words from `start` up to `stop`. `handicap` is taken off its log-odds."""

    start: int
    stop: int
    handicap: float


def stretches(terms: Singles, rest: float, wanted: float, rule: Padding) -> list[Stretch]:
    """Those that may reach the log-odds `wanted`: the best at either end, and the best in the middle.

    `terms` has each word's share of the log-odds, and `rest` is the share of all but the body.
    """
    count, sums = len(terms), np.zeros(len(terms) + 1)
    terms.cumsum(out=sums[1:])
    # Neutral words join the pitch if the text as a whole speaks for ham, as padded text does.
    tilt = rule.centring * sums[-1] / count
    level = sums - np.arange(count + 1) * tilt
    stop = rule.shortest + int(level[rule.shortest : count - rule.least_padding + 1].argmax())
    start = rule.least_padding + int(level[rule.least_padding : count - rule.shortest + 1].argmin())
    found = [
        (0, stop, rule.at_an_end)
        if level[stop] > level[-1] - level[start]
        else (start, count, rule.at_an_end)
    ]
    stop = int((level - np.minimum.accumulate(level)).argmax())
    start = int(level[: stop + 1].argmin())
    if min(start, count - stop) >= rule.least_padding // 2 and stop - start >= rule.shortest:
        found.append((start, stop, rule.in_the_middle))
    hopeful = []
    for start, stop, handicap in found:
        handicap += rule.for_shortness / (stop - start)
        inside = sums[stop] - sums[start]
        at_best = inside * rule.gain * (count / (stop - start)) ** 0.5 + rule.slack
        if inside - sums[-1] >= rule.least_pull and rest + at_best - handicap >= wanted:
            hopeful.append(Stretch(start, stop, handicap))
    return hopeful


def raised(log_odds: float, unsure: float, spam: float, rule: Padding) -> float | None:
    """What a stretch's log-odds, less its handicap, make those of its message at least. None is no change."""
    if log_odds >= spam:
        return spam + rule.spread * (1 + log_odds - spam)
    if log_odds >= unsure + rule.doubt:
        return min(unsure + rule.spread * (1 + log_odds - unsure - rule.doubt), spam - rule.spread)
    return None
