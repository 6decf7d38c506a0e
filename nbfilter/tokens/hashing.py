"""Tokens to features, all at once in arrays."""

from functools import lru_cache
from itertools import chain

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from nbfilter.features import GROUPS, HASH_BITS, Features, Group, distinct
from nbfilter.tokens.runs import Tokens

_MIX = np.uint32(0x9E3779B1)
_SHIFT = np.uint32(32 - HASH_BITS)
_GRAM = 4
_PAIRED = {Group.WORD: Group.PAIR, Group.SUBJECT: Group.SUBJECT, Group.HEADER: Group.HEADER_PAIR}
_NO_GROUP = np.uint32(GROUPS << HASH_BITS)


@lru_cache(maxsize=4096)
def _keys(group: Group, place: bytes) -> bytes:
    """A run's salt, its words' group and its pairs' group."""
    keys = (xxh3_64_intdigest(place) >> 32, group << HASH_BITS, _PAIRED.get(group, GROUPS) << HASH_BITS)
    return np.array(keys, dtype=np.uint32).tobytes()


def hashed(tokens: Tokens) -> NDArray[np.uint32]:
    """A feature for each of n words, then for n - 1 neighbouring pairs, then for each letter group."""
    lengths = [len(run[2]) for run in tokens.runs]
    count = sum(lengths)
    keys = np.frombuffer(b"".join([_keys(group, place) for group, place, _ in tokens.runs]), dtype=np.uint32)
    salts, groups, pair_groups = keys.reshape(-1, 3).T.repeat(lengths, axis=1)
    every_word = chain.from_iterable([run[2] for run in tokens.runs])
    grams = max(len(tokens.opening) - _GRAM + 1, 0)
    out = np.empty(2 * count - 1 + grams, dtype=np.uint32)
    singles, pairs, letters = out[:count], out[count : 2 * count - 1], out[2 * count - 1 :]
    singles[:] = np.fromiter(map(xxh3_64_intdigest, every_word), dtype=np.uint64, count=count)
    singles ^= salts
    np.multiply(singles[:-1], _MIX, out=pairs)
    pairs += singles[1:]
    if grams:
        windows: NDArray[np.uint32] = np.ndarray(grams, dtype="<u4", buffer=tokens.opening, strides=(1,))
        np.multiply(windows, _MIX, out=letters)
        letters ^= letters >> np.uint32(15)
    out *= _MIX
    out >>= _SHIFT
    singles |= groups
    pairs |= pair_groups[1:]
    pairs[salts[1:] != salts[:-1]] = _NO_GROUP
    letters |= np.uint32(Group.GRAM << HASH_BITS)
    return out


def features_of(tokens: Tokens) -> Features:
    features = distinct(hashed(tokens))
    return features[: features.searchsorted(_NO_GROUP)]
