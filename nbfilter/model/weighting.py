"""How much each feature of a message counts, so that no group drowns the others by its size."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from nbfilter.features import Group

Floats = NDArray[np.float64]
Sizes = NDArray[np.intp]


def by_group(values: Mapping[Group, float]) -> Floats:
    return np.array([values.get(group, 0.0) for group in Group])


def unit_length(weights: Floats, sizes: Sizes | Floats) -> Floats:
    """Per-group values, scaled so that a message with `sizes` features in its groups has length 1."""
    return weights / math.sqrt(np.dot(weights * weights, sizes) + 1e-9)


def softmax(scores: Floats) -> Floats:
    odds: Floats = np.exp(scores - scores.max())
    odds /= odds.sum()
    return odds


def logistic(log_odds: float) -> float:
    return 1 / (1 + math.exp(min(500.0, -log_odds)))
