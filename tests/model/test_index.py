import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from nbfilter.model.folders.index import Index

MESSAGES = st.lists(st.tuples(st.sets(st.integers(0, 9)), st.booleans()), max_size=40)
EVERY_FEATURE = np.arange(10, dtype=np.uint32)


def build(messages):
    """The index, and each row's position among the messages that stay."""
    index, kept = Index(), {}
    for features, stays in messages:
        features = np.array(sorted(features), dtype=np.uint32)
        row = index.add(features, [len(features)], [bytes([37 * len(kept) % 256]) * 16])
        index.postings(features)
        if stays:
            kept[row] = len(kept)
        else:
            index.remove(row, features)
    return index, kept


def pairs(messages, most):
    index, kept = build(messages)
    at, rows, holders = index.postings(EVERY_FEATURE, most)
    return sorted(zip(at.tolist(), map(kept.get, rows.tolist()), strict=True)), holders.tolist()


@given(MESSAGES)
def test_postings_are_those_of_the_messages_held(messages):
    held = [features for features, stays in messages if stays]
    expected = sorted((feature, at) for at, features in enumerate(held) for feature in features)
    assert pairs(messages, 100) == (expected, [sum(feature in one for one in held) for feature in range(10)])


@given(MESSAGES)
def test_a_sample_does_not_depend_on_what_came_and_went(messages):
    assert pairs(messages, 3) == pairs([message for message in messages if message[1]], 3)


def test_a_packed_index_is_smaller_and_answers_alike_until_it_is_outgrown():
    draw, index, held = np.random.default_rng(0), Index(), {}
    every = np.arange(1000, dtype=np.uint32) * 46_000
    for row in range(280):
        held[row] = every[draw.random(len(every)) < 0.3]
        index.add(held[row], [len(held[row])], [draw.bytes(16)])
        if row % 9 == 8:
            index.remove(row - 4, held.pop(row - 4))
        if row % 40 == 39:
            at, rows, _ = index.postings(every, 260)
            found = sorted(zip(rows.tolist(), every[at].tolist(), strict=True))
            assert found == [(each, feature) for each in held for feature in held[each].tolist()]
        if row == 239:
            assert index.nbytes < 6 * len(found)
