"""Online calibration: what turns scores into probabilities that come true as often as they say.

Both parts are sums of whole numbers over the lessons, so a lesson can be taken back. Both fall back to
their defaults for someone who teaches only mistakes, which show nothing of how often verdicts are right.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nbfilter.model.arithmetic import SMALLEST, Floats
from nbfilter.model.parameters import Calibration

# The ledger's steps depend on these. A step starts with 1, and whether the verdict was right.
_UNIT = 1 << 16
_KNOTS = 10
_TALLIES = 2

_BARELY_AHEAD = 1e-3


class Sums:
    """`sums` holds the number of lessons, those whose verdict was already right, then a subclass's own."""

    def __init__(self, size: int, parameters: Calibration) -> None:
        self.sums = [0] * (_TALLIES + size)
        self._parameters = parameters

    def apply(self, step: Sequence[int], sign: int) -> None:
        # An old step may hold places for signals that are gone.
        for at, amount in enumerate(step[: len(self.sums)]):
            if amount:
                self.sums[at] += sign * amount

    def only_mistakes(self, onset: float) -> float:
        """From 0 to 1: how sure it is that this user teaches nothing but mistakes."""
        return (1 - self._trust()) * self.sums[0] / (self.sums[0] + onset)

    def _trust(self) -> float:
        rule = self._parameters
        right = self.sums[1] / (self.sums[0] + rule.trust_padding)
        return min(1.0, max(0.0, (right - rule.trusted_from) / (rule.trusted_fully - rule.trusted_from)))


class Weight(NamedTuple):
    """It is kept at `place` in a step, moves at `rate`, and stays within `reach` of its `default`."""

    place: int
    default: float
    reach: float
    rate: float


class Mixture(Sums):
    """The weights of several scores, by gradient ascent."""

    def __init__(self, weights: Sequence[Weight], parameters: Calibration) -> None:
        super().__init__(1 + max(weight.place for weight in weights), parameters)
        self._weights = [(_TALLIES + w.place, w.default, int(w.reach * _UNIT), w.rate) for w in weights]
        self._current: list[float] = []

    def apply(self, step: Sequence[int], sign: int) -> None:
        super().apply(step, sign)
        self._current = []

    def weights(self) -> list[float]:
        if not self._current:
            trust, sums = self._trust() / _UNIT, self.sums
            self._current = [
                default + trust * min(reach, max(-reach, sums[at])) for at, default, reach, _ in self._weights
            ]
        return self._current

    def plan(self, gradient: Sequence[float], was_right: bool, unscored: int = 0) -> tuple[int, ...]:
        """Lessons that went `unscored` shorten the step too, or the weights would wander with the sample."""
        pace = _UNIT / math.sqrt(self.sums[0] + unscored + self._parameters.settling)
        step = [1, int(was_right)] + [0] * (len(self.sums) - _TALLIES)
        for slope, (at, _, reach, rate) in zip(gradient, self._weights, strict=True):
            step[at] = min(reach, max(-reach, self.sums[at] + round(pace * (rate * slope)))) - self.sums[at]
        return tuple(step)


class Reliability(Sums):
    """How far the likeliest class's probability has been from the truth, as a curve through even knots."""

    def __init__(self, parameters: Calibration) -> None:
        super().__init__(2 * (_KNOTS + 1), parameters)

    def adjusted(self, chances: Floats) -> Floats:
        """The likeliest class stays so, and the others share the change."""
        others = chances.tolist()
        best = others.index(top := max(others))
        del others[best]
        rest = sum(others)
        if rest < SMALLEST:
            return chances
        prior = self._parameters.prior_lessons * _UNIT
        gap = sum(share * self.sums[at + 1] / (self.sums[at] + prior) for at, share in _neighbours(top))
        second = max(others) / rest
        most = 1 - rest * self._parameters.least_rest
        least = min(top, second / (1 + second) + _BARELY_AHEAD)
        wanted = max(min(top + self._trust() * gap, most), least)
        adjusted: Floats = chances * ((1 - wanted) / rest)
        adjusted[best] = wanted
        return adjusted

    def plan(self, chances: Floats, column: int, was_right: bool) -> tuple[int, ...]:
        top = float(chances.max())
        step = [1, int(was_right)] + [0] * (len(self.sums) - _TALLIES)
        for at, share in _neighbours(top):
            step[at] = round(share * _UNIT)
            step[at + 1] = round(share * _UNIT * (int(np.argmax(chances) == column) - top))
        return tuple(step)


def _neighbours(chance: float) -> list[tuple[int, float]]:
    """The places in `sums` of the knots on either side, and how near each is. A knot takes two places."""
    knot = min(int(chance * _KNOTS), _KNOTS - 1)
    past = chance * _KNOTS - knot
    return [(_TALLIES + 2 * knot, 1 - past), (_TALLIES + 2 * (knot + 1), past)]
