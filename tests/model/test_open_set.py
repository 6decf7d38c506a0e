import numpy as np
import pytest

from nbfilter.features import HASH_BITS, Group
from nbfilter.model.folders.open_set import Familiarity
from nbfilter.model.parameters import OpenSet

WORDS = 40
FEATURES = np.array([*range(WORDS), Group.SUBJECT << HASH_BITS, Group.SENDER << HASH_BITS], dtype=np.uint32)


def kept(known_words, ham=0, elsewhere=0):
    """By a folder of four. The words that it knows are in `elsewhere` of 200 other messages too."""
    counts = np.zeros((len(FEATURES), 2), dtype=np.intp)
    counts[:known_words, 1] = 4
    holders = (counts[:, 1] + elsewhere * (counts[:, 1] > 0)).astype(np.int32)
    shares = Familiarity(np.array([ham, 4.0]), 204 + ham, OpenSet()).kept_shares(
        FEATURES >> HASH_BITS, counts, holders
    )
    assert shares[0] == 1
    return shares[1]


def test_a_folder_keeps_only_mail_whose_words_it_knows():
    shares = [kept(words) for words in (0, 5, 10, 20)]
    assert shares == sorted(shares)
    assert shares[0] < 0.05 < 0.95 < shares[-1]


def test_common_words_show_nothing():
    assert kept(20, elsewhere=150) < 0.05


def test_the_rule_fades_once_ham_can_speak_for_itself():
    assert kept(0, ham=100) == pytest.approx(1, abs=0.01)
