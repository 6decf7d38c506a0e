"""Which of a user's lessons reach the model that everyone starts from."""

import sqlite3
import time
from contextlib import closing
from itertools import permutations

import pytest

from nbfilter import Filter
from nbfilter.lessons import Lesson
from nbfilter.store import seals
from tests.support.letters import letter, train
from tests.support.scorers import scorer_with

ANN, BOB, NEW = "ann@example.org", "bob@example.org", "new@example.org"
OTHER = {"ham": "spam", "spam": "ham"}


@pytest.fixture
def site():
    with Filter(":memory:") as opened:
        yield opened
        assert opened.verify() == []


def teach(site, user, start, each=40, topics=("ham", "spam"), is_wrong=False, hint=False):
    site.teach(
        Lesson(letter(topic, number), OTHER[topic] if is_wrong else topic, user, hint)
        for number in range(start, start + each)
        for topic in topics
    )


def shared(site):
    found = site.status().shared
    return found["ham"], found["spam"]


def labels(site, user):
    """For ham and for spam, from senders whom nobody has met."""
    asked = ([letter(t, n).replace(b"From: ", b"From: new") for n in range(9000, 9020)] for t in OTHER)
    return tuple({site.classify(raw, user).label for raw in raws} for raws in asked)


def test_lessons_are_shared_however_unlikely_the_model_finds_them(site):
    teach(site, ANN, 0)
    strange = [letter("travel", n, f"{letter('spam', n)[-150:].decode()} x{n}") for n in range(2)]
    site.teach(Lesson(raw, "ham", BOB) for raw in strange)
    assert shared(site) == (42, 40)


@pytest.mark.parametrize("order", list(permutations(range(4)))[::5])
def test_a_user_who_is_always_wrong_is_discounted_in_any_order(site, order):
    for number in order:
        teach(site, f"user{number}@example.org", 100 * number, is_wrong=number == 0)
    assert site.status().discounted == {"user0@example.org": ["ham", "spam"]}
    assert shared(site) == (120, 120)
    assert labels(site, NEW) == ({"ham"}, {"spam"})


@pytest.mark.parametrize("is_first", [False, True])
def test_between_two_users_the_one_who_junks_gives_way(site, is_first):
    steps = [lambda: teach(site, ANN, 0), lambda: teach(site, BOB, 100, topics=["ham"], is_wrong=True)]
    for step in steps[:: -1 if is_first else 1]:
        step()
    assert site.status().discounted == {BOB: ["spam"]}
    assert labels(site, NEW) == labels(site, ANN) == ({"ham"}, {"spam"})


def test_a_mass_move_by_a_trusted_user_stays_private(site):
    for number, user in enumerate((BOB, "cy@example.org")):
        teach(site, user, 1000 + 100 * number)
    teach(site, ANN, 0, each=400)
    teach(site, ANN, 500, each=30, topics=["ham"], is_wrong=True)
    assert (site.status().discounted, shared(site)) == ({}, (480, 480))
    assert labels(site, NEW) == ({"ham"}, {"spam"})


def log_odds(site, user, topic):
    return site.explain(letter(topic, 9000).replace(b"From: ", b"From: new"), user).questions[0].score


@pytest.mark.parametrize("dragged", [5, 40])
def test_undoing_a_mass_move_restores_the_users_standing_and_scores(site, dragged):
    teach(site, ANN, 0)
    teach(site, BOB, 100)
    before, since = log_odds(site, BOB, "ham"), time.time()
    teach(site, BOB, 100, each=dragged, topics=["ham"], is_wrong=True)
    site.undo(BOB, since)
    assert (site.status().discounted, shared(site)) == ({}, (80, 80))
    assert log_odds(site, BOB, "ham") == pytest.approx(before, rel=0.25)


def test_nobody_stays_discounted_on_the_word_of_a_user_who_is_removed(site):
    teach(site, ANN, 0, topics=["ham"])
    teach(site, BOB, 100, topics=["ham"], is_wrong=True)
    assert site.status().discounted == {BOB: ["spam"]}
    site.remove_user(ANN)
    assert (site.status().discounted, shared(site)) == ({}, (0, 40))


def test_the_others_lessons_make_up_for_those_of_a_user_who_is_removed(site):
    teach(site, ANN, 0)
    teach(site, BOB, 100)
    site.remove_user(ANN)
    found = log_odds(site, NEW, "spam")
    site.rebuild()
    assert found == pytest.approx(log_odds(site, NEW, "spam"), rel=0.25)


def test_a_user_who_puts_their_mail_right_is_trusted_again(site):
    train(site, each=40)
    teach(site, ANN, 100, is_wrong=True)
    assert shared(site) == (40, 40)
    teach(site, ANN, 100, each=200)
    assert (site.status().discounted, shared(site)) == ({}, (240, 240))


@pytest.mark.parametrize("is_first", [False, True])
def test_no_user_outweighs_all_the_others(is_first):
    with Filter(":memory:", scorer=scorer_with(sharing={"quota_from": 50}, review={"due_at": 50})) as site:
        steps = [lambda: teach(site, ANN, 0, each=300), lambda: teach(site, BOB, 500, each=30)]
        for step in steps[:: 1 if is_first else -1]:
            step()
        assert shared(site) == (90, 90)
        assert (labels(site, ANN), site.verify()) == (({"ham"}, {"spam"}), [])
        assert site.status(ANN).classes == {"ham": 300, "spam": 300}


def test_mail_that_is_left_alone_is_shared_only_for_someone_who_junks(site):
    teach(site, ANN, 0, each=10, hint=True)
    assert shared(site) == (0, 0)
    teach(site, ANN, 100, each=1, topics=["spam"])
    teach(site, ANN, 200, each=10, hint=True)
    assert shared(site) == (10, 1)


def test_a_database_that_was_locked_in_heals_when_it_is_opened(tmp_path):
    """As format 1 left it: the first teacher alone is shared, and no standing is known."""
    users = [f"user{number}@example.org" for number in range(4)]
    with Filter(tmp_path / "model.db", scorer=scorer_with(review={"due_at": 10**15})) as site:
        for number, user in enumerate(users):
            teach(site, user, 100 * number, is_wrong=number == 0)
        with site._database.writing() as session:
            seals.rewrite(session, "owner > ?", users[:1], shared=0)
        site.rebuild()
        assert labels(site, NEW)[0] == {"spam"}
    with closing(sqlite3.connect(tmp_path / "model.db")) as database, database:
        database.execute("DELETE FROM teachers")
    with Filter(tmp_path / "model.db") as site:
        assert (labels(site, NEW), site.verify()) == (({"ham"}, {"spam"}), [])
