"""Small pieces of arithmetic on arrays and probabilities. None of them fails on a finite number."""

import math
import sys
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Whole = NDArray[np.intp]
_T = TypeVar("_T", bound=np.generic)

# Keeps a divisor from being zero.
TINY = 1e-9
# A probability that stands for "never", where a logarithm must be finite.
NEVER = 1e-12
SMALLEST = sys.float_info.min
_LARGEST_EXPONENT = 700.0


def unit_length(weights: Floats, sizes: Whole | Floats) -> Floats:
    """Per-group values, scaled so that a message with `sizes` features in its groups has length 1."""
    return weights / math.sqrt(np.dot(weights * weights, sizes) + TINY)


def sums_by(keys: NDArray[Any], values: Floats, size: int) -> Floats:
    return np.bincount(keys, values, size).astype(np.float64, copy=False)


def softmax(scores: Floats) -> Floats:
    odds: Floats = np.exp(scores - scores[scores.argmax()])
    odds /= sum(odds.tolist())
    return odds


def log_odds_of(chance: float) -> float:
    return math.log(max(chance, NEVER) / max(1 - chance, NEVER))


def logistic(log_odds: float) -> float:
    return 1 / (1 + math.exp(min(_LARGEST_EXPONENT, -log_odds)))


def with_room(array: NDArray[_T], rows: int) -> NDArray[_T]:
    """The array, or a longer copy padded with zeros if it has fewer rows than that."""
    if len(array) >= rows:
        return array
    longer = np.zeros((max(rows, 2 * len(array)), *array.shape[1:]), dtype=array.dtype)
    longer[: len(array)] = array
    return longer
