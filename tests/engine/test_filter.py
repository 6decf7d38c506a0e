import math
import threading
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nbfilter import Filter
from nbfilter.engine import upkeep
from nbfilter.errors import InputError, StoreError
from nbfilter.lessons import Folder, Lesson, Outcome
from nbfilter.store.ledger import Ledger
from tests.support.letters import TOPICS, answers, letter, train
from tests.support.scorers import scorer_with


@pytest.fixture
def mail_filter(location):
    with Filter(location) as opened:
        yield opened
        assert opened.verify() == []


def assert_same(ours, theirs):
    assert ours == [pytest.approx(posteriors, rel=1e-9, abs=1e-15) for posteriors in theirs]


def test_any_number_of_classes(mail_filter):
    train(mail_filter, TOPICS)
    for topic in TOPICS:
        verdict = mail_filter.classify(letter(topic, 500))
        assert verdict.label == topic
        assert set(verdict.posteriors) == set(TOPICS)
        assert math.isclose(sum(verdict.posteriors.values()), 1)


def test_a_verdict_at_once_is_the_usual_one_or_none(tmp_path):
    raw = letter("spam", 500)
    with Filter(tmp_path / "m.db") as daemon, Filter(tmp_path / "m.db") as other:
        daemon.keep_up()
        for label in ("spam", "ham"):
            other.learn(letter(label, 1), label)
            assert daemon.classify_at_once([(raw, "ann@x")])[0] is None
            assert daemon.classify(raw, "ann@x") == daemon.classify_at_once([(raw, "ann@x")])[0]
        assert daemon.classify_at_once([(raw, "bob@x")])[0] is None
        assert daemon.classify_shared(raw) == daemon.classify_at_once([(raw, None)])[0]


def test_learning_twice_changes_nothing(mail_filter):
    train(mail_filter)
    before = answers(mail_filter)
    delivered = b"Return-Path: <a@b>\r\n" + letter("spam", 3).replace(b"\n", b"\r\n")
    assert mail_filter.learn(delivered, "SPAM").outcome == Outcome.UNCHANGED
    assert answers(mail_filter) == before


@pytest.mark.parametrize("user", [None, "ann@example.org"])
def test_relabel_and_forget_are_exact(mail_filter, user):
    train(mail_filter, TOPICS, 10, user)
    before = answers(mail_filter, user)
    raw = letter("ham", 77)
    assert mail_filter.learn(raw, "spam", user)[:3] == (Outcome.LEARNED, None, "spam")
    assert answers(mail_filter, user) != before
    assert mail_filter.learn(raw, "travel", user)[:3] == (Outcome.RELABELLED, "spam", "travel")
    assert mail_filter.forget(raw, user)[:3] == (Outcome.FORGOTTEN, "travel", None)
    assert mail_filter.forget(raw, user).outcome == Outcome.UNCHANGED
    assert_same(answers(mail_filter, user), before)


def test_a_failed_relabel_leaves_the_old_label(mail_filter, monkeypatch):
    train(mail_filter)
    before = answers(mail_filter)

    def full(*_):
        raise StoreError("the disk is full")

    with monkeypatch.context() as patch, pytest.raises(StoreError):
        patch.setattr(Ledger, "add", full)
        mail_filter.learn(letter("spam", 1), "ham")
    assert mail_filter.label_of(letter("spam", 1)) == "spam"
    assert answers(mail_filter) == before


def test_a_hint_never_replaces_a_label(mail_filter):
    mail_filter.learn(letter("ham"), "ham", "ann")
    assert mail_filter.teach([Lesson(letter("ham"), "spam", "ann", hint=True)])[0][:3] == (
        Outcome.UNCHANGED,
        "ham",
        "ham",
    )


@pytest.mark.parametrize("label", ["", " ", "unsure", "Unscored", "a\nb", None])
def test_a_bad_class_is_refused(mail_filter, label):
    with pytest.raises(InputError):
        mail_filter.learn(letter("ham"), label)


def test_folders_never_share_a_class_or_take_a_reserved_name(mail_filter):
    names = ["Receipts", "receipts", "Unsure", "Ham"]
    learned = [mail_filter.learn(letter("ham", at), Folder(name)).now for at, name in enumerate(names)]
    assert learned == ["receipts", "receipts-2", "unsure-2", "ham-2"]
    assert mail_filter.learn(letter("ham", 9), "RECEIPTS").now == "receipts"


def test_a_folder_is_renamed_and_retired(mail_filter):
    train(mail_filter, TOPICS, user="ann")
    mail_filter.rename_folder("travel", "Trips", "ann")
    assert mail_filter.classify(letter("travel", 99), "ann")[:3:2] == ("trips", "Trips")
    mail_filter.set_folder_active("Trips", False, "ann")
    assert "trips" not in mail_filter.classify(letter("travel", 99), "ann").posteriors


def test_scoring_does_not_wait_for_a_writer(mail_filter, location):
    train(mail_filter)
    with Filter(location) as other, other._database.writing():
        waiting = threading.Thread(target=mail_filter.learn, args=(letter("ham", 50), "ham"))
        waiting.start()
        assert mail_filter.classify(letter("spam", 99)).label == "spam"
        assert waiting.is_alive()
    waiting.join()
    assert mail_filter.label_of(letter("ham", 50)) == "ham"


def test_verify_finds_counts_that_differ_from_the_ledger(location, monkeypatch):
    monkeypatch.setattr(upkeep, "_CHECKPOINT_CHANGES", 1)
    with Filter(location) as mail_filter:
        train(mail_filter, each=3)
    with Filter(location) as mail_filter:
        with mail_filter._database.writing() as session:
            session.run("DELETE FROM entries WHERE class_id = 0")
        assert "saved counts differ" in mail_filter.verify()[0]


STEPS = st.tuples(
    st.integers(0, 1),
    st.sampled_from(list(TOPICS)),
    st.integers(0, 2),
    st.sampled_from([*TOPICS, None]),
    st.sampled_from([None, "ann"]),
    st.booleans(),
)


@settings(max_examples=12)
@given(st.lists(STEPS, min_size=10, max_size=30))
def test_every_process_agrees_after_any_lessons(new_location, steps):
    path = new_location()
    opened = partial(Filter, path, scorer=scorer_with(folders={"window": 2}))
    with pytest.MonkeyPatch.context() as patch, opened() as a, opened() as b, opened() as idle:
        patch.setattr(upkeep, "_CHECKPOINT_CHANGES", 7)
        patch.setattr(upkeep, "_CHECKPOINT_SECONDS", 0)
        answers(idle, "ann")
        labels = {}
        for writer, topic, number, label, user, hint in steps:
            [receipt] = (a, b)[writer].teach([Lesson(letter(topic, number), label, user, hint)])
            labels[topic, number, user] = receipt.now if hint else label
        with opened() as fresh:
            assert {key: fresh.label_of(letter(*key[:2]), key[2]) for key in labels} == labels
            assert fresh.verify() == []
            for other in (a, b, idle):
                for user in (None, "ann"):
                    assert_same(answers(other, user), answers(fresh, user))
