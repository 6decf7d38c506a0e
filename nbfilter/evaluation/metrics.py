"""Measures of any classifier's answers. A measure that the answers leave undefined is None."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from nbfilter.errors import InputError

BINS = 10
_Z = 1.959963984540054  # 95% of a normal distribution lies within this many deviations.


class Rate(Struct, frozen=True):
    """`count` in `total` as a percentage, with its 95% confidence interval."""

    count: int
    total: int
    percent: float
    low: float
    high: float


class Bin(Struct, frozen=True):
    """Answers of about the same confidence: its mean, and the share of them that were right."""

    messages: int
    confidence: float
    accuracy: float


class Roc(NamedTuple):
    """The share of each kind that is called spam, as the threshold falls past each distinct score."""

    ham: NDArray[np.float64]
    spam: NDArray[np.float64]


def rate(events: Sequence[bool]) -> Rate | None:
    """The interval is Wilson's, which stays honest when there are few errors or none."""
    count, total = int(sum(events)), len(events)
    if not total:
        return None
    centre = count + _Z**2 / 2
    reach = _Z * math.sqrt(count * (total - count) / total + _Z**2 / 4)
    low = (centre - reach) / (total + _Z**2) if count else 0.0
    high = (centre + reach) / (total + _Z**2) if count < total else 1.0
    return Rate(count, total, 100 * count / total, 100 * low, 100 * high)


def roc(is_spam: Sequence[bool], scores: Sequence[float]) -> Roc | None:
    """A higher score means spam; the scale does not matter. It needs mail of both kinds."""
    spam, values = np.asarray(is_spam, dtype=np.bool_), np.asarray(scores, dtype=np.float64)
    if np.isnan(values).any():
        raise InputError("a score is not a number")
    if spam.all() or not spam.any():
        return None
    levels, level_of = np.unique(-values, return_inverse=True)
    ham_above, spam_above = (
        np.bincount(level_of[kind] + 1, minlength=len(levels) + 1).cumsum() for kind in (~spam, spam)
    )
    return Roc(ham_above / ham_above[-1], spam_above / spam_above[-1])


def roc_loss(is_spam: Sequence[bool], scores: Sequence[float]) -> float | None:
    """(1 − ROC area) in percent: how often a ham outscores a spam, with ties counting half."""
    curve = roc(is_spam, scores)
    return None if curve is None else 100 * float(np.trapezoid(1 - curve.spam, curve.ham))


def reliability(right: Sequence[bool], confidences: Sequence[float]) -> list[Bin]:
    """Those of ten equally wide bins that hold an answer. Each includes its lower edge, and the last 1."""
    hits, values = np.asarray(right, dtype=np.bool_), np.asarray(confidences, dtype=np.float64)
    places = np.minimum((values * BINS).astype(np.intp), BINS - 1)
    members = (places == place for place in np.unique(places))
    return [Bin(int(held.sum()), float(values[held].mean()), float(hits[held].mean())) for held in members]


def calibration_error(right: Sequence[bool], confidences: Sequence[float]) -> float | None:
    """The gap between the likeliest class's posterior and its accuracy, averaged over the messages."""
    bins = reliability(right, confidences)
    gaps = sum(held.messages * abs(held.confidence - held.accuracy) for held in bins)
    return gaps / len(right) if bins else None


def confusion(truths: Sequence[str], answers: Sequence[str]) -> dict[str, dict[str, int]]:
    """For each true class, how often each answer was given. The commonest come first at both levels."""
    table: dict[str, dict[str, int]] = {truth: {} for truth, _ in Counter(truths).most_common()}
    for (truth, answer), count in Counter(zip(truths, answers, strict=True)).most_common():
        table[truth][answer] = count
    return table
