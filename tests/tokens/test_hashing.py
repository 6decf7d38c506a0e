"""Hashing in batches, against a plain statement of the hash."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from xxhash import xxh3_64_intdigest

from nbfilter.config.model import ReadingLimits
from nbfilter.features import HASH_BITS, Group
from nbfilter.tokens.body import openings
from nbfilter.tokens.hashing import features_of, hash_many
from nbfilter.tokens.runs import Tokens
from nbfilter.tokens.tokeniser import tokenise, tokenise_many
from nbfilter.tokens.words import words

MIX = 0x9E3779B1
PAIRED = {Group.WORD: Group.PAIR, Group.SUBJECT: Group.SUBJECT, Group.HEADER: Group.HEADER_PAIR}

texts = st.text("ab É.\t\n ", max_size=20).map(str.encode)
places = st.sampled_from([(Group.SUBJECT, b"subject"), (Group.HEADER, b"body"), (Group.SENDER, b"from")])
runs = st.lists(st.builds(lambda place, text: (*place, text), places, texts), max_size=3)
messages = st.builds(
    lambda before, body, terms, opening: Tokens([*before, (Group.WORD, b"body", body)], terms, opening, 0),
    runs,
    texts,
    runs,
    texts,
)


def feature(group, number):
    number = number * MIX % 2**32
    return group << HASH_BITS | ((number ^ number >> 15) * MIX % 2**32) >> (32 - HASH_BITS)


def number_of(place, word):
    total = sum(letter * 0x01000193**power for power, letter in enumerate(word, 1))
    return total % 2**32 ^ xxh3_64_intdigest(place) >> 32


def plainly(tokens):
    cut = [(group, place, words(text)) for group, place, text in tokens.prose]
    cut += [(group, place, text.split(b" ")) for group, place, text in tokens.terms]
    found, before = set(), (None, 0)
    for group, place, word in [(group, place, word) for group, place, run in cut for word in run if word]:
        found.add(feature(group, number := number_of(place, word)))
        if group in PAIRED and before[0] == place:
            found.add(feature(PAIRED[group], before[1] * MIX + number))
        before = place, number
    for at in range(len(tokens.opening) - 3):
        found.add(feature(Group.GRAM, int.from_bytes(tokens.opening[at : at + 4], "little")))
    return sorted(found)


@given(st.lists(messages, max_size=4))
def test_each_message_of_a_batch_has_its_own_features_and_words(batch):
    for tokens, (features, in_order) in zip(batch, hash_many(batch), strict=True):
        assert features.tolist() == plainly(tokens) == features_of(tokens).tolist()
        body = tokens.prose[-1][2]
        singles, pairs, ends = in_order.body()
        assert singles.tolist() == [feature(Group.WORD, number_of(b"body", word)) for word in words(body)]
        assert np.isin(pairs, features).all() and len(pairs) == max(len(singles) - 1, 0)
        assert [words(body[:end])[-1] for end in ends] == words(body) == in_order.spellings(singles)


def test_more_text_than_is_hashed_at_once():
    batch = [Tokens([(Group.WORD, b"body", b"w%d again " % n * n**2)], [], b"", 0) for n in range(60)]
    found = hash_many(batch)
    assert len({id(in_order.batch) for _, in_order in found}) > 2
    assert [features.tolist() for features, _ in found] == [features_of(each).tolist() for each in batch]


@given(st.lists(st.builds(lambda text, times: text * times, texts, st.sampled_from([1, 400])), max_size=4))
def test_an_opening_has_one_space_between_words(bodies):
    assert openings(bodies) == [b" ".join(body[:3000].split())[:1500] for body in bodies]


def test_bodies_that_are_read_together_are_as_they_are_alone():
    html = b"Content-Type: text/html; charset=utf-8\n\n"
    raws = [
        b"Subject: empty\n\n",
        html + b"<p style='color:white'>" + b"unseen " * 50 + b"</p><a href='http://a.example'>b.example</a>",
        "Content-Type: text/plain; charset=utf-8\n\nwhy? café?x http://c.example/d".encode(),
        html + b"<table><td bgcolor=black><p style='color:white'>seen",
    ]
    together = tokenise_many(raws, ReadingLimits())
    assert together == [tokenise(raw, ReadingLimits()) for raw in raws]
    assert [each.opening for each in together[1:]] == [
        b"b.example",
        "why? café?x http://c.example/d".encode(),
        b"seen",
    ]
