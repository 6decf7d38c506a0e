"""How much each feature of a message counts, so that no group drowns the others by its size."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbfilter.features import Group

Floats = NDArray[np.float64]
Sizes = NDArray[np.intp]


def by_group(**values: float) -> Floats:
    """A value for each group, named in lower case; zero for the rest."""
    found = np.zeros(len(Group))
    found[[Group[name.upper()] for name in values]] = list(values.values())
    return found


def unit_length(weights: Floats, sizes: Sizes | Floats) -> Floats:
    """Per-group values, scaled so that a message with `sizes` features in its groups has length 1."""
    return weights / math.sqrt(np.dot(weights * weights, sizes) + 1e-9)


def sums_by(keys: NDArray[Any], values: Floats, size: int) -> Floats:
    return np.bincount(keys, values, size).astype(np.float64, copy=False)


def softmax(scores: Floats) -> Floats:
    odds: Floats = np.exp(scores - scores.max())
    odds /= odds.sum()
    return odds


def log_odds_of(chance: float) -> float:
    return math.log(max(chance, 1e-12) / max(1 - chance, 1e-12))


def logistic(log_odds: float) -> float:
    return 1 / (1 + math.exp(min(700.0, -log_odds)))
