"""Tokens to features, many messages at once in arrays, without making an object of each word. Never raises.

What was hashed stays to be had from each message's `Words`, so that nobody need hash a text again.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain, pairwise
from operator import itemgetter

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_digest

from nbfilter.features import GROUPS, HASH_BITS, Batch, Features, Group, Words
from nbfilter.tokens.body import openings
from nbfilter.tokens.runs import Tokens
from nbfilter.tokens.words import TO_WORDS

Numbers = NDArray[np.uint32]

# So much text is hashed at once. A quarter of it was a fifth slower, and twice as much no faster: the arrays
# take some 20 bytes for each of text, and should stay in a processor's second cache.
_BATCH_BYTES = 48_000
_BASE = 0x01000193
# An array of no dimensions is a quicker operand than a scalar, which is made into one each time.
_SPACE = np.array(ord(" "), np.uint8)
_ONE = np.array(1, np.intp)
_MIX = np.array(0x9E3779B1, np.uint32)
_FOLD = np.array(15, np.uint32)
_SHIFT = np.array(32 - HASH_BITS, np.uint32)
_GRAM = 4
_GRAM_TYPE = np.dtype("<u4")
_SALT_TYPE = np.dtype(">u4")
_GRAM_GROUP = np.array(Group.GRAM << HASH_BITS, np.uint32)
_PAIRED: dict[int, int] = {
    Group.WORD: Group.PAIR,
    Group.SUBJECT: Group.SUBJECT,
    Group.HEADER: Group.HEADER_PAIR,
}
# A column for each group: room for a salt, then the bits of its words and of their pairs.
_KEYS = (
    np.array([(0, group, _PAIRED.get(group, GROUPS)) for group in range(GROUPS + 1)], np.uint32).T
    << HASH_BITS
)
_NO_GROUP = np.array(GROUPS << HASH_BITS, np.uint32)
# A word of no group follows each message. It pairs with neither neighbour, and sorts after every feature.
_END = (GROUPS, b"end of message", b".")
_BODY = b"body"
_GROUP_OF, _PLACE_OF, _TEXT_OF = map(itemgetter, range(3))


def hash_many(messages: Sequence[Tokens]) -> list[tuple[Features, Words]]:
    """For each message, its features and its words. Both are views of arrays shared with its batch."""
    found: list[tuple[Features, Words]] = []
    for words in _in_batches(messages):
        found += zip(_features(words), words, strict=True)
    return found


def features_of(tokens: Tokens) -> Features:
    return hash_many([tokens])[0][0]


def words_of(tokens: Tokens) -> Words:
    return next(_in_batches([tokens]))[0]


def body_features(text: bytes) -> Features:
    """The words, pairs and letter groups that a message with this folded body would have."""
    return features_of(Tokens([(Group.WORD, _BODY, text)], [], openings([text])[0], 0))


def in_order(text: bytes) -> tuple[Features, Features, NDArray[np.intp]]:
    """What `Words.body` gives, for a folded body whose `Words` were not kept."""
    return words_of(Tokens([(Group.WORD, _BODY, text)], [], b"", 0)).body()


def _in_batches(messages: Sequence[Tokens]) -> Iterator[list[Words]]:
    runs: list[tuple[int, bytes, bytes]] = []
    texts, starts, spans, size, gram = [b""], [], [], 0, 0
    for number, tokens in enumerate(messages, 1):
        first, terms, start = len(runs), [*tokens.terms, _END], tokens.opening
        runs += tokens.prose
        runs += terms
        spans.append((first, len(runs) - 1, gram, gram + max(len(start) - _GRAM + 1, 0)))
        prose = [b" ".join(map(_TEXT_OF, tokens.prose)).translate(TO_WORDS)] if tokens.prose else []
        texts.append(text := b" ".join([*prose, *map(_TEXT_OF, terms)]))
        starts.append(start)
        size += len(text)
        gram += len(start)
        if size >= _BATCH_BYTES or number == len(messages):
            batch = _hashed(runs, b" ".join([*texts, b""]), b"".join(starts))
            yield [Words(batch, *span) for span in spans]
            runs, texts, starts, spans, size, gram = [], [b""], [], [], 0, 0


def _hashed(runs: list[tuple[int, bytes, bytes]], text: bytes, starts: bytes) -> Batch:
    """`text` has the runs' words, and `starts` the texts that are read letter by letter."""
    hashes, edges = _word_hashes(text)
    # Each run is followed by a space.
    offsets = np.fromiter(chain((-1,), map(len, map(_TEXT_OF, runs))), np.intp, len(runs) + 1) + _ONE
    firsts = edges.searchsorted(np.add.accumulate(offsets, out=offsets)) >> _ONE
    groups = bytes(map(_GROUP_OF, runs))
    keys = _KEYS.take(np.frombuffer(groups, np.uint8), 1)
    # A run's salt is the upper half of its place's hash.
    keys[0] = np.ndarray(len(runs), _SALT_TYPE, b"".join(map(xxh3_64_digest, map(_PLACE_OF, runs))), 0, (8,))
    of_words = keys.repeat(firsts[1:] - firsts[:-1], 1)
    salts, word_groups, pair_groups = of_words[0], of_words[1], of_words[2]

    count, gram_count = len(hashes), max(len(starts) - _GRAM + 1, 0)
    out = np.empty(2 * count + gram_count, np.uint32)
    singles, pairs, grams = out[:count], out[count : 2 * count], out[2 * count :]
    np.bitwise_xor(hashes, salts, out=singles)
    np.multiply(singles[:-1], _MIX, out=pairs[1:])
    pairs += singles
    grams[:] = np.ndarray(gram_count, _GRAM_TYPE, starts, 0, (1,))
    _scatter(out)
    singles |= word_groups
    pairs |= pair_groups
    np.putmask(pairs[1:], salts[1:] != salts[:-1], _NO_GROUP)
    grams |= _GRAM_GROUP
    return Batch(text, groups, offsets, firsts.tolist(), edges, singles, pairs, grams)


def _features(messages: list[Words]) -> list[Features]:
    """Each message's own, sorted and without repeats."""
    *_, firsts, _, singles, pairs, grams = messages[0].batch
    pieces: list[Features] = []
    bounds = [0]
    for _, first_run, last_run, first_gram, last_gram in messages:
        first, last = firsts[first_run], firsts[last_run] + 1
        pieces += singles[first:last], pairs[first + 1 : last], grams[first_gram:last_gram]
        bounds.append(bounds[-1] + 2 * (last - first) - 1 + last_gram - first_gram)
    every = np.concatenate(pieces)
    for start, stop in pairwise(bounds):
        every[start:stop].sort()
    is_kept = every < _NO_GROUP
    is_kept[1:] &= every[1:] != every[:-1]
    kept = is_kept.nonzero()[0]
    features = every.take(kept)
    return [features[start:stop] for start, stop in pairwise(kept.searchsorted(bounds).tolist())]


@lru_cache(maxsize=3)
def _powers(bits: int) -> tuple[Numbers, Numbers]:
    """The first 2 ** bits powers of the base, and of its inverse."""
    bases = np.array([[_BASE], [pow(_BASE, -1, 1 << 32)]], dtype=np.uint32)
    rising, falling = bases.repeat(1 << bits, axis=1).cumprod(axis=1, dtype=np.uint32)
    return rising, falling


def _word_hashes(text: bytes) -> tuple[Numbers, NDArray[np.intp]]:
    """A polynomial hash of each word of a text that starts and ends with a space, and the words' edges."""
    letters = np.frombuffer(text, np.uint8)
    inside = letters != _SPACE
    edges = (inside[1:] != inside[:-1]).nonzero()[0]
    rising, falling = _powers(max(17, len(text).bit_length()))
    sums = letters * rising[: len(text)]
    at_edges = np.add.accumulate(sums, out=sums).take(edges)
    return (at_edges[1::2] - at_edges[::2]) * falling.take(edges[::2]), edges


def _scatter(hashes: Numbers) -> None:
    hashes *= _MIX
    hashes ^= hashes >> _FOLD
    hashes *= _MIX
    hashes >>= _SHIFT
