import time

import pytest

from nbfilter import Filter
from nbfilter.config.folders import Folders
from nbfilter.config.model import Model
from nbfilter.config.settings import Config
from nbfilter.lessons import Folder, Lesson, Outcome
from tests.support.letters import TOPICS, letter, train

ANN, BOB = "ann@example.org", "bob@example.org"


@pytest.fixture
def model(location):
    with Filter(location) as opened:
        yield opened
        assert opened.verify() == []


def labels(model, topic, user):
    return {model.classify(letter(topic, number), user).label for number in range(5000, 5010)}


@pytest.mark.parametrize("address", ["Ann@Example.ORG", "<ann+shop@example.org>", '"ann"@example.org.'])
def test_one_user_has_many_spellings(model, address):
    assert model.user(address) == ANN


def test_a_new_user_is_protected_by_what_others_taught(model):
    train(model, user=ANN)
    assert (labels(model, "spam", BOB), labels(model, "ham", BOB)) == ({"spam"}, {"ham"})


@pytest.mark.parametrize(("topic", "claim"), [("ham", "spam"), ("spam", "ham")])
def test_one_user_turns_their_own_verdicts_and_nobody_elses(model, topic, claim):
    train(model)
    model.teach(Lesson(letter(topic, number), claim, ANN) for number in range(100, 300))
    assert all(model.classify(letter(topic, n), ANN).posteriors[claim] > 0.5 for n in range(5000, 5010))
    assert labels(model, topic, BOB) == labels(model, topic, None) == {topic}


def test_two_users_disagree_about_one_message(model):
    train(model)
    raw = letter("travel", 1)
    model.learn(raw, "spam", ANN)
    model.learn(raw, "ham", BOB)
    assert [model.classify(raw, user).label for user in (ANN, BOB)] == ["spam", "ham"]


def test_hints_teach_their_user_alone(model):
    train(model, ["spam"], user=ANN)
    before = model.classify(letter("ham", 99), BOB)
    model.teach(Lesson(letter("ham", number), "ham", ANN, hint=True) for number in range(20))
    assert (model.classify(letter("spam", 99), ANN).label, labels(model, "ham", ANN)) == ("spam", {"ham"})
    assert model.classify(letter("ham", 99), BOB) == before
    assert not model.status().ready


@pytest.mark.parametrize("trained", [False, True])
def test_a_few_messages_make_a_private_folder_that_takes_only_its_own(model, trained):
    train(model, each=20 * trained)
    for number in range(4):
        model.learn(letter("receipts", number), Folder("Receipts"), ANN)
    assert labels(model, "receipts", ANN) == {"receipts"}
    assert labels(model, "ham", ANN) | labels(model, "travel", ANN) <= {"ham", "unsure"}
    raw = letter("receipts", 50)
    for verdict in (model.classify(raw, BOB), model.classify(raw), model.classify_shared(raw)):
        assert set(verdict.posteriors) == {"ham", "spam"}


@pytest.mark.parametrize("shared", [False, True])
def test_classes_learned_with_no_user_are_offered_only_if_shared(location, shared):
    with Filter(location, Config(model=Model(shared_classes=shared))) as model:
        train(model, TOPICS)
        assert labels(model, "travel", None) == {"travel"}
        assert labels(model, "travel", ANN) == {"travel" if shared else "ham"}
        assert model.classify_shared(letter("travel", 99)).label == ("travel" if shared else "ham")


def test_a_folder_and_a_shared_class_of_one_name_are_one_class(location):
    with Filter(location, Config(model=Model(shared_classes=True))) as model:
        train(model)
        for user in (None, ANN):
            model.teach(Lesson(letter("receipts", number), Folder("Receipts"), user) for number in range(10))
        assert labels(model, "receipts", ANN) == {"receipts"}


def test_sorting_can_be_turned_off(location):
    with Filter(location, Config(folders=Folders(sort=False))) as model:
        train(model, TOPICS, user=ANN)
        verdict = model.classify(letter("travel", 1), ANN)
    assert (verdict.label, set(verdict.posteriors)) == ("ham", {"ham", "spam"})


def test_undo_restores_the_labels_of_that_time(model):
    kept, moved, new = (letter("ham", number) for number in range(3))
    model.learn(kept, "ham", ANN)
    model.learn(moved, "travel", ANN)
    since = time.time()
    for raw, label, user in [
        (moved, "ham", ANN),
        (moved, "spam", ANN),
        (new, "spam", ANN),
        (new, "ham", BOB),
    ]:
        model.learn(raw, label, user)
    model.rebuild()
    assert [receipt[:3] for receipt in model.undo(ANN, since)] == [
        (Outcome.FORGOTTEN, "spam", None),
        (Outcome.RELABELLED, "spam", "travel"),
    ]
    assert [model.label_of(raw, ANN) for raw in (kept, moved, new)] == ["ham", "travel", None]
    assert model.label_of(new, BOB) == "ham"
    assert model.undo(ANN, since) == []


def test_a_measured_lesson_gives_the_probability_before_and_after(model):
    train(model)
    raw = letter("ham", 70)
    before = model.classify(raw, ANN).posteriors["spam"]
    [receipt] = model.teach([Lesson(raw, "spam", ANN)], measure=True)
    assert receipt[3:] == ("ham", before, model.classify(raw, ANN).posteriors["spam"])
