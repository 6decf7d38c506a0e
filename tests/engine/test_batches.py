"""A batch gives what its members give alone, to the last bit."""

import random

import numpy as np
import pytest

from nbfilter import Filter
from nbfilter.engine import judging
from nbfilter.entry import NOBODY
from nbfilter.features import GROUPS, HASH_BITS
from nbfilter.lessons import Lesson
from nbfilter.model.parameters import Parameters
from nbfilter.model.spam.scoring import PrivateSpam, SharedSpam, weigh
from nbfilter.monitor import Monitor
from nbfilter.verdict import Decider
from tests.support.letters import TOPICS, letter, text


def features(draw):
    """Any group may be empty, and so may all."""
    sizes = draw.integers(0, 150, GROUPS) * (draw.random(GROUPS) < draw.choice([0, 0.3, 0.9]))
    groups = np.arange(GROUPS).repeat(sizes)
    return np.unique(groups << HASH_BITS | draw.integers(0, 20_000, len(groups))).astype(np.uint32)


@pytest.mark.parametrize("seed", range(3))
def test_evidence_is_the_same_in_any_company_and_its_terms_add_up(seed):
    draw, shared = np.random.default_rng(seed), SharedSpam(Parameters())
    models = [shared, PrivateSpam(shared, [0, 0]), PrivateSpam(shared, [0, 0])]
    for number in range(60):
        model, vector = models[number % 3], shared.vector(features(draw))
        model.enter(number, vector, bool(number % 2), 1)
        model.step(number, vector, int(draw.integers(1, 1000)))
    messages = [features(draw) for _ in range(30)]
    asked = [(models[draw.integers(3)], (None, None, False, True)[draw.integers(4)]) for _ in messages]
    together = weigh(shared.vector.many(messages), asked)
    for number, (message, (model, counted_as)) in enumerate(zip(messages, asked, strict=True)):
        alone, found = weigh(shared.vector(message), [(model, counted_as)]), together.evidence[number]
        assert found == alone.evidence[0] == model.evidence(together.vector.of(number), counted_as)
        terms = together.terms(number)
        assert terms.tolist() == alone.terms(0).tolist()
        by_group = np.bincount(message >> HASH_BITS, terms, GROUPS)
        assert together.parts(number) == alone.parts(0) == pytest.approx(by_group, abs=1e-5)
        assert by_group.sum() == pytest.approx(found.counts + found.linear, abs=1e-5)
        for_spam = terms[message >> HASH_BITS == 0].clip(0).sum()
        assert together.words_for_spam(number) == alone.words_for_spam(0) == pytest.approx(for_spam, abs=1e-5)


class Keeping(Monitor):
    keeps_verdicts = True


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Filter(tmp_path_factory.mktemp("batches") / "m.db", monitor=Keeping()) as model:
        taught = {None: ("spam", "ham"), "ann@x": TOPICS, "bob@x": ("ham",)}
        for start, (user, topics) in enumerate(taught.items()):
            model.teach(Lesson(letter(t, 20 * start + n), t, user) for n in range(10) for t in topics)
        model.learn(letter("ham", 700), "spam", "bob@x")
        model.keep_up()
        for user in (*taught, "new@x"):
            model.classify(letter("ham"), user)
        yield model


def mail(pick):
    padded = letter("travel", 1, text("spam", 1) + " " + text("ham", 1, 300))
    odd = [b"", b"Subject: only\n\n", padded, letter("ham", 700) + b"again\n"]
    found = odd + [letter(pick.choice(list(TOPICS)), pick.randrange(100, 600)) for _ in range(20)]
    pick.shuffle(found)
    return found


@pytest.mark.parametrize("size", [1, 1500, 48_000])
def test_mail_for_several_users_gets_the_verdicts_and_grounds_that_it_would_alone(site, monkeypatch, size):
    monkeypatch.setattr(judging, "_BATCH_FEATURES", size)
    pick = random.Random(size)
    asked = [(raw, pick.choice([None, NOBODY, "ann@x", "bob@x", "new@x", "unread@x"])) for raw in mail(pick)]
    asked.append((letter("ham", 700) + b"again\n", "bob@x"))

    def alone(raw, user):
        if user == "unread@x":
            return None
        return site.classify_shared(raw) if user is None else site.classify(raw, user or None)

    found = site.classify_at_once(asked)
    assert found == [alone(*each) for each in asked]
    assert found[-1].cause.by == Decider.COPY
    assert any(verdict and "body" in verdict.grounds.clues for verdict in found)


@pytest.mark.parametrize("user", [None, "ann@x"])
def test_classify_many_gives_what_classify_does(site, user):
    raws = mail(random.Random(0))
    assert [each[:4] for each in site.classify_many(raws, user)] == [site.classify(r, user)[:4] for r in raws]
    assert site.classify_many([], user) == site.classify_at_once([]) == []
