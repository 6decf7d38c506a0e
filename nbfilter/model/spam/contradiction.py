"""Which lessons other people contradict. This decides, and changes nothing.

No model is asked, so the answer does not depend on who taught first. A lesson is contradicted when other
people have similar mail and gave it the other label. Mail unlike anyone else's is never contradicted.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbfilter.features import GROUPS, HASH_BITS, Features, Group
from nbfilter.model.arithmetic import TINY, Floats, Whole
from nbfilter.model.parameters import Review

_COMPARED = (Group.WORD, Group.SUBJECT, Group.HEADER, Group.STRUCTURE, Group.SENDER)
_ROW_BITS = 16
# Past this many holders, a feature is quicker as a column of a matrix than as a list of pairs.
_COMMON = 32
# Arrays for this many stay in the processor's cache, and need no fresh pages from the system.
_FEATURES_AT_ONCE = 1000
_ROWS_AT_ONCE = 64

Rows = NDArray[np.uint16]


class Sample(NamedTuple):
    """One lesson. Its teacher's word is worth `votes` people's."""

    teacher: int
    votes: int
    is_spam: bool
    features: Features


def contradicted(samples: Sequence[Sample], rule: Review) -> Floats:
    """For each lesson 1 if it is contradicted, 0 if not, and a share if just one person disputes a spam."""
    likeness = _likeness([sample.features for sample in samples])
    teachers, votes, is_spam = (np.array([sample[at] for sample in samples]) for at in range(3))
    likeness[teachers[:, None] == teachers] = 0
    # Each other teacher speaks through their nearest message, however much they have taught.
    columns = [np.flatnonzero(teachers == teacher) for teacher in np.unique(teachers)]
    nearest = np.stack([own.take(likeness[:, own].argmax(axis=1)) for own in columns], axis=1)
    weights = np.take_along_axis(likeness, nearest, axis=1)
    weights[weights < rule.similar] = 0
    weights[weights < np.sort(weights, axis=1)[:, -rule.voters :][:, :1]] = 0
    weights *= votes[nearest]
    is_against = (is_spam[nearest] != is_spam[:, None]) & (weights > 0)
    against = (weights * is_against).sum(axis=1)
    is_outweighed = against > rule.majority * (weights.sum(axis=1) - against)
    # Between two people there is no majority, and then it is the one who hides mail who must give way.
    found: Floats = is_outweighed * np.where(
        (votes[nearest] * is_against).sum(axis=1) > 1, 1, rule.lone * is_spam
    )
    return found


def _likeness(messages: Sequence[Features]) -> Floats:
    """The cosine between each two messages, in which rare features weigh most."""
    size = len(messages)
    rows, holders = _postings(messages)
    squares = np.square(np.log((size + 1) / holders))
    lengths = np.sqrt(np.bincount(rows, squares.repeat(holders), size)) + TINY
    is_rare, is_common = (holders > 1) & (holders <= _COMMON), holders > _COMMON
    cosines = _rare_products(rows[is_rare.repeat(holders)], holders[is_rare], squares[is_rare], size)
    rows, holders, values = rows[is_common.repeat(holders)], holders[is_common], np.sqrt(squares[is_common])
    matrix = np.zeros((size, len(holders)), dtype=np.float32)
    matrix[rows, np.arange(len(holders)).repeat(holders)] = values.astype(np.float32).repeat(holders)
    common = matrix @ matrix.T
    for start in range(0, size, _ROWS_AT_ONCE):
        part = slice(start, start + _ROWS_AT_ONCE)
        # The figures from the diagonal on, which are then mirrored.
        block = cosines[part, start:]
        block[:, :_ROWS_AT_ONCE] += block[:, :_ROWS_AT_ONCE].T
        block += common[part, start:]
        block /= np.outer(lengths[part], lengths[start:])
        cosines[part.stop :, part] = block[:, _ROWS_AT_ONCE:].T
    return cosines


def _postings(messages: Sequence[Features]) -> tuple[Rows, Whole]:
    """For each compared feature in turn, the messages that hold it, in order; and how many they are."""
    features = np.concatenate(messages)
    keys = features.astype(np.int64)
    keys <<= _ROW_BITS
    keys |= np.arange(len(messages), dtype=np.uint16).repeat([len(each) for each in messages])
    keys.sort()
    edges = keys.searchsorted(np.arange(GROUPS + 1) << HASH_BITS + _ROW_BITS)
    keys = np.concatenate([keys[edges[group] : edges[group + 1]] for group in sorted(_COMPARED)])
    rows = keys.astype(np.uint16)
    keys >>= _ROW_BITS
    is_first = np.ones(len(keys) + 1, np.bool_)
    np.not_equal(keys[1:], keys[:-1], out=is_first[1:-1])
    return rows, np.diff(is_first.nonzero()[0])


def _rare_products(rows: Rows, holders: Whole, squares: Floats, size: int) -> Floats:
    """Above the diagonal, the sum of the squares of the features that two messages both hold."""
    products, ends = np.zeros(size * size), holders.cumsum()
    for at in range(0, len(holders), _FEATURES_AT_ONCE):
        part = slice(at, at + _FEATURES_AT_ONCE)
        # Each holder is paired with the ones that follow it.
        stops = ends[part].repeat(holders[part])
        first = np.arange(stops[-1] - len(stops), stops[-1])
        following = stops - first - 1
        second = (stops - following.cumsum()).repeat(following)
        second += np.arange(len(second))
        cells = (rows.take(first).astype(np.intp) * size).repeat(following)
        cells += rows.take(second)
        np.add.at(products, cells, squares[part].repeat(holders[part] * (holders[part] - 1) // 2))
    return products.reshape(size, size)
