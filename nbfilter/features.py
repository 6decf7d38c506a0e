"""A message as the model sees it: a sorted set of numbers, each a group above a hashed token."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Features = NDArray[np.uint32]

HASH_BITS = 22


class Group(IntEnum):
    """The numbers are stored in the ledger: add groups, but never renumber them."""

    WORD = 0
    SUBJECT = 1
    HEADER = 2
    STRUCTURE = 3
    SENDER = 4
    RECIPIENT = 5
    THREAD = 6
    PLUGIN = 7
    PAIR = 8
    HEADER_PAIR = 9
    GRAM = 10


GROUPS = len(Group)
_STARTS = np.arange(GROUPS + 1, dtype=np.uint32) << HASH_BITS


class Batch(NamedTuple):
    """The runs of some messages, end to end in `text`. Each starts after `offsets`, at word `firsts`.

    Word i stands between `edges[2 * i]` and `edges[2 * i + 1]`, and `pairs[i]` is of it and the one before.
    """

    text: bytes
    groups: bytes
    offsets: NDArray[np.intp]
    firsts: list[int]
    edges: NDArray[np.intp]
    singles: Features
    pairs: Features
    grams: Features


class Words(NamedTuple):
    """A message's features in the order of its text. Making one costs nothing.

    It refers to the arrays of its whole batch, so it is not for keeping or for sending to another process.
    """

    batch: Batch
    first_run: int
    last_run: int
    first_gram: int
    last_gram: int

    def body(self) -> tuple[Features, Features, NDArray[np.intp]]:
        """The body's n words and n - 1 pairs as they stand, and where in its text each word ends."""
        batch = self.batch
        run = batch.groups.index(Group.WORD, self.first_run)
        first, last = batch.firsts[run : run + 2]
        ends = batch.edges[2 * first + 1 : 2 * last : 2] - batch.offsets[run]
        return batch.singles[first:last], batch.pairs[first + 1 : last], ends

    def spellings(self, features: Features) -> list[bytes]:
        """The first single word or term that gave each feature. That of a pair or a letter group is empty."""
        batch, found = self.batch, []
        first, last = batch.firsts[self.first_run], batch.firsts[self.last_run]
        # With the word that ends the message, so that there is at least one.
        numbers = (batch.singles[first : last + 1] == features[:, None]).argmax(axis=1)
        word_at, edge_at = batch.singles.item, batch.edges.item
        for number, feature in zip(numbers.tolist(), features.tolist(), strict=True):
            at = first + number
            found.append(
                batch.text[edge_at(2 * at) + 1 : edge_at(2 * at + 1) + 1] if word_at(at) == feature else b""
            )
        return found

    def in_order(self) -> Features:
        """A feature for each of n words, then for n - 1 neighbouring pairs, then for each letter group."""
        batch = self.batch
        first, last = batch.firsts[self.first_run], batch.firsts[self.last_run]
        grams = batch.grams[self.first_gram : self.last_gram]
        return np.concatenate((batch.singles[first:last], batch.pairs[first + 1 : last], grams))


def group_edges(features: Features) -> NDArray[np.intp]:
    """Group g is `features[edges[g]:edges[g + 1]]`."""
    return features.searchsorted(_STARTS)


def distinct(features: Features) -> Features:
    """Sort in place and drop repeats; several times quicker than `np.unique` at this size."""
    features.sort()
    first = np.empty(len(features), dtype=np.bool_)
    first[:1] = True
    np.not_equal(features[1:], features[:-1], out=first[1:])
    return features.compress(first)
