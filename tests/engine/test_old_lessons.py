"""Lessons of release 0.1.0 are found under either identity, and are read again in place."""

import random
import time

import pytest

from nbfilter import Filter
from nbfilter.config.settings import Config, Storage
from nbfilter.engine import upkeep
from nbfilter.lessons import Lesson
from nbfilter.monitor import Monitor
from tests.support.letters import TOPICS, answers, letter, text, train
from tests.support.old_lessons import as_released, entries, subject_tagged, wrapped
from tests.support.scorers import scorer_with

ANN, BOB = "ann@example.org", "bob@example.org"
SPAM = letter("spam", 1)


@pytest.fixture
def model(location):
    with Filter(location) as model:
        yield model
        assert model.verify() == []


@pytest.fixture(params=[wrapped, subject_tagged])
def marked(request):
    return request.param(SPAM)


def test_an_old_lesson_is_found_by_its_file(model, marked):
    with as_released():
        model.learn(marked, "spam", ANN)
    assert (model.label_of(marked, ANN), model.label_of(SPAM, ANN)) == ("spam", None)
    assert model.learn(marked, "spam", ANN).outcome == "unchanged"
    assert (model.label_of(SPAM, ANN), model.status().old, len(entries(model, ANN))) == ("spam", 0, 1)


def test_it_is_forgotten_by_its_file_and_rereading_does_not_bring_it_back(model, marked):
    with as_released():
        model.learn(marked, "spam", ANN)
    assert model.forget(marked, ANN).outcome == "forgotten"
    assert (model.reread([model.read(marked)], ANN), entries(model, ANN)) == (0, [])


def test_undo_goes_back_to_labels_under_the_old_identity(model, marked):
    with as_released():
        model.learn(marked, "receipts", ANN)
        since = time.time()
        model.learn(marked, "spam", ANN)
    assert model.learn(marked, "ham", ANN)[:2] == ("relabelled", "spam")
    model.undo(ANN, since)
    assert [model.label_of(raw, ANN) for raw in (marked, SPAM)] == ["receipts", "receipts"]


@pytest.mark.parametrize("way", ["reread", "upgrade", "teach"])
@pytest.mark.parametrize(("hint", "label"), [(False, "ham"), (True, "spam")])
def test_of_two_lessons_the_later_stays_unless_it_is_a_hint(model, marked, way, hint, label):
    with as_released():
        model.teach([Lesson(marked, "spam", ANN), Lesson(SPAM, "ham", ANN, hint)])
    assert model.label_of(marked, ANN) == label
    if way == "teach":
        model.teach([Lesson(marked, "receipts", ANN, hint=True)])
    else:
        getattr(model, way)([model.read(marked)])
    assert (model.status().classes, model.label_of(SPAM, ANN), model.status().old) == ({label: 1}, label, 0)


def test_forgetting_takes_both_lessons(model, marked):
    with as_released():
        model.teach([Lesson(marked, "spam", ANN), Lesson(SPAM, "spam", ANN)])
    model.forget(marked, ANN)
    assert entries(model, ANN) == []


def test_rereading_changes_only_what_is_held_of_the_message(location):
    taught = []

    class Listening(Monitor):
        def taught(self, lessons, receipts):
            taught.extend(receipts)

    mail = [letter(topic, n) for n in range(8) for topic in TOPICS]
    with Filter(location, monitor=Listening()) as model:
        with as_released():
            model.teach(
                Lesson(letter(topic, n), topic, ANN, hint=n == 7) for n in range(8) for topic in TOPICS
            )
        before, since, readings = entries(model, ANN), time.time(), list(map(model.read, mail))
        taught.clear()
        assert model.reread(readings, BOB) == 0
        assert model.reread(readings[::-1], ANN) == len(mail)
        for old, new, reading in zip(before, entries(model, ANN), readings, strict=True):
            assert (new[:10], new.against) == (old[:10], old.against)
            assert (new.features.tolist(), new.origin) == (reading.features.tolist(), reading.origin.packed())
            assert (new.steps.folders, new.steps.reliability) == (old.steps.folders, old.steps.reliability)
        assert (taught, model.undo(ANN, since), model.reread(readings, ANN)) == ([], [], 0)
        assert [model.classify(letter(topic, 99), ANN).label for topic in TOPICS] == list(TOPICS)


def test_good_mail_still_follows_an_earlier_move_to_junk(model):
    first, second, third = (letter("travel", n) for n in (0, 7, 14))
    train(model, user=ANN)
    with as_released():
        model.learn(first, "spam", ANN)
    model.learn(second, "ham", ANN)
    model.reread([model.read(first)], ANN)
    assert model.classify(third, ANN).label != "spam"
    model.forget(second, ANN)
    assert model.classify(third, ANN).label == "spam"


def test_an_upgrade_keeps_every_feature_of_mail_that_it_cannot_find(model):
    with as_released():
        train(model, each=3)
    before = [entry.features.tolist() for entry in entries(model, None)]
    assert model.upgrade([]) == (0, 6, 0)
    assert [entry.features.tolist() for entry in entries(model, None)] == before
    assert model.reread([model.read(SPAM)], ANN) == 1


def test_rereading_costs_a_nearly_full_database_no_lesson(tmp_path):
    mail = [(letter(topic, n, text(topic, n, 600)), topic) for n in range(150) for topic in ("spam", "ham")]
    with Filter(tmp_path / "model.db") as model, as_released():
        model.teach(Lesson(*each) for each in mail[:290])
        size = model.status().size
    config = Config(storage=Storage(budget_bytes=int(1.4 * size)))
    with Filter(tmp_path / "model.db", config) as model:
        for start in range(0, 290, 10):
            model.reread([model.read(raw) for raw, _ in mail[start : start + 10]])
        assert (sum(model.status().classes.values()), model.status().old, model.verify()) == (290, 0, [])


@pytest.mark.parametrize("seed", range(4))
def test_every_process_reaches_the_same_model(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(upkeep, "_CHECKPOINT_CHANGES", 60)
    monkeypatch.setattr(upkeep, "_CHECKPOINT_SECONDS", 0)
    pick, users = random.Random(seed), [ANN, BOB, None]
    scorer = scorer_with(folders={"window": 4}, near_duplicates={"remembered": 5})
    plain = [(letter(topic, n), topic) for n in range(10) for topic in TOPICS]
    mail = plain + [(wrapped(raw), topic) for raw, topic in plain if topic == "spam"]

    def opened():
        return Filter(tmp_path / "model.db", scorer=scorer)

    with opened() as writer, opened() as follower:
        with as_released():
            writer.teach(Lesson(*each, user, pick.random() < 0.2) for user in users for each in mail)
        for _ in range(60):
            (raw, _), user, draw = pick.choice(mail), pick.choice(users), pick.random()
            if draw < 0.6:
                writer.reread([writer.read(raw) for raw, _ in pick.sample(mail, 3)], user)
            else:
                writer.teach([Lesson(raw, pick.choice([None, *TOPICS]), user)])
            if pick.random() < 0.3:
                for user in users:
                    assert answers(follower, user) == [pytest.approx(each) for each in answers(writer, user)]
        with opened() as fresh:
            for user in users:
                assert answers(fresh, user) == [pytest.approx(each) for each in answers(writer, user)]
            assert fresh.verify() == []
