"""Online calibration: what turns scores into probabilities that come true as often as they say.

Both parts are sums of whole numbers over the lessons, so a lesson can be taken back. Both fall back to
their defaults for someone who teaches only mistakes, which show nothing of how often verdicts are right.
"""

import math
from collections.abc import Sequence

import numpy as np

from nbfilter.model.weighting import Floats

_UNIT = 1 << 16
_SETTLING = 100
_KNOTS = 10
_PRIOR_LESSONS = 8


class Sums:
    """`sums` holds the number of lessons, those whose verdict was already right, then a subclass's own."""

    def __init__(self, size: int) -> None:
        self.sums = [0] * (2 + size)

    def apply(self, step: Sequence[int], sign: int) -> None:
        for at, amount in enumerate(step):
            self.sums[at] += sign * amount

    def _trust(self) -> float:
        return min(1.0, max(0.0, 5 * self.sums[1] / (self.sums[0] + 20) - 0.5))


class Mixture(Sums):
    """The weights of several scores, by gradient ascent. Each stays within `reach` of its default."""

    def __init__(self, defaults: Sequence[float], reach: Sequence[float]) -> None:
        super().__init__(len(defaults))
        self._defaults, self._reach = defaults, [int(most * _UNIT) for most in reach]

    def weights(self) -> list[float]:
        trust = self._trust() / _UNIT
        return [
            default + trust * min(reach, max(-reach, offset))
            for default, reach, offset in zip(self._defaults, self._reach, self.sums[2:], strict=True)
        ]

    def plan(self, direction: Sequence[float], foreseen: bool) -> tuple[int, ...]:
        pace = _UNIT / math.sqrt(self.sums[0] + _SETTLING)
        steps = [
            min(reach, max(-reach, offset + round(pace * slope))) - offset
            for slope, reach, offset in zip(direction, self._reach, self.sums[2:], strict=True)
        ]
        return (1, int(foreseen), *steps)


class Reliability(Sums):
    """How far the likeliest class's probability has been from the truth, as a curve through even knots."""

    def __init__(self) -> None:
        super().__init__(2 * (_KNOTS + 1))

    def adjusted(self, chances: Floats) -> Floats:
        """The likeliest class stays so, and the others share the change."""
        best = int(chances.argmax())
        top = float(chances[best])
        others = chances.copy()
        others[best] = 0
        rest = float(others.sum())
        if rest < 1e-300:
            return chances
        gap = sum(
            share * self.sums[at + 1] / (self.sums[at] + _PRIOR_LESSONS * _UNIT)
            for at, share in _neighbours(top)
        )
        second = float(others.max()) / rest
        wanted = max(min(top + self._trust() * gap, 1 - rest / 10), min(top, second / (1 + second) + 1e-3))
        others *= (1 - wanted) / rest
        others[best] = wanted
        return others

    def plan(self, chances: Floats, column: int, foreseen: bool) -> tuple[int, ...]:
        top = float(chances.max())
        step = [1, int(foreseen)] + [0] * (2 * (_KNOTS + 1))
        for at, share in _neighbours(top):
            step[at] = round(share * _UNIT)
            step[at + 1] = round(share * _UNIT * (int(np.argmax(chances) == column) - top))
        return tuple(step)


def _neighbours(chance: float) -> list[tuple[int, float]]:
    """The places in `sums` of the knots on either side, and how near each is."""
    knot = min(int(chance * _KNOTS), _KNOTS - 1)
    past = chance * _KNOTS - knot
    return [(2 + 2 * knot, 1 - past), (4 + 2 * knot, past)]
