import random
import time

import pytest

from nbfilter import Filter
from nbfilter.config.model import Upstream
from nbfilter.config.settings import Config, Storage
from nbfilter.feedback import comparison
from nbfilter.feedback.maildir_view import MaildirView
from nbfilter.lessons import Lesson
from nbfilter.mailboxes.roles import Roles
from nbfilter.store import forgotten
from nbfilter.store.ledger import Ledger
from nbfilter.store.opening import open_database
from nbfilter.store.packing import Packer
from tests.support.letters import letter
from tests.support.maildirs import Maildir, tagged

ANN = "ann@example.org"


@pytest.fixture
def model(tmp_path):
    with Filter(tmp_path / "model.db") as opened:
        yield opened


@pytest.fixture
def ledger(model):
    database = open_database(model.config.database)

    def read(ask):
        with database.reading() as session:
            return ask(Ledger(session, Packer()))

    yield read
    database.close()


def kept(ledger):
    return len(ledger.session.run("SELECT 1 FROM forgotten_lessons"))


@pytest.mark.parametrize("seed", range(6))
def test_undo_gives_the_labels_of_any_earlier_moment(model, seed):
    rng, mail, moments = random.Random(seed), [letter("ham", number) for number in range(4)], []
    for _ in range(24):
        moments.append((time.time(), [model.label_of(raw, ANN) for raw in mail]))
        raw, label = rng.choice(mail), rng.choice(["ham", "spam", "tax", None, None])
        model.learn(raw, label, ANN) if label else model.forget(raw, ANN)
    model.rebuild()  # It erases from the ledger all that was forgotten.
    for since, labels in sorted(rng.sample(moments, 3), reverse=True):
        assert model.plan_undo(ANN, since).receipts == model.undo(ANN, since)
        assert [model.label_of(raw, ANN) for raw in mail] == labels
        assert model.undo(ANN, since) == []
    assert model.verify() == []


@pytest.mark.parametrize("eraser", ["a week", "remove_user"])
def test_what_is_kept_of_a_forget_is_erased(model, ledger, monkeypatch, eraser):
    model.learn(letter("spam"), "spam", ANN)
    since = time.time()
    model.forget(letter("spam"), ANN)
    assert ledger(kept) == 1
    if eraser == "a week":
        monkeypatch.setattr(forgotten, "KEPT_SECONDS", 0)
        model.rebuild()
    else:
        model.remove_user(ANN)
    assert (ledger(kept), model.undo(ANN, since)) == (0, [])


def test_what_is_kept_of_a_forget_goes_before_any_lesson_does(tmp_path):
    def long(number):
        return letter("ham", number) + random.Random(number).randbytes(12_000).hex(" ", 4).encode()

    with Filter(tmp_path / "small.db", Config(storage=Storage(1_000_000))) as model:
        model.learn(long(0), "ham", ANN)
        since = time.time()
        model.forget(long(0), ANN)
        for number in range(1, 500):
            assert model.status(ANN).classes.get("ham", 0) == number - 1
            model.learn(long(number), "ham", ANN)
            if all(receipt.was for receipt in model.plan_undo(ANN, since).receipts):
                return
    pytest.fail("the budget was never reached")


def test_a_forget_is_restored_on_postgresql(postgres):
    with Filter(postgres.new_database()) as model:
        model.teach([Lesson(letter("ham"), "tax", ANN, first_training=True)])
        model.forget(letter("ham"), ANN)
        model.rebuild()
        assert model.plan_undo(ANN, 0).receipts == model.undo(ANN, 0)
        assert (model.label_of(letter("ham"), ANN), model.verify()) == ("tax", [])


def test_a_resumed_first_look_is_spared_but_a_move_meanwhile_is_not(model, tmp_path, monkeypatch):
    monkeypatch.setattr(comparison, "BATCH", 2)
    box, mail = Maildir(tmp_path / "mail"), [letter("ham", number) for number in range(5)]
    files = [box.put("INBOX", raw, "S") for raw in mail]

    def look():
        view, seen = MaildirView(str(box.root), Roles(model.config.folders)), model.mailbox_state("mail", ANN)
        return comparison.Comparison(view, seen, model, ANN, time.time(), resumed=True).steps()

    next(look())
    box.move(files[[model.label_of(raw, ANN) for raw in mail].index("ham")], "Junk")
    list(look())
    model.rebuild()
    assert [receipt[1:3] for receipt in model.undo(ANN, 0)] == [("spam", "ham")]
    assert [model.label_of(raw, ANN) for raw in mail] == ["ham"] * 5


def test_a_rescue_that_the_model_agreed_with_stays_a_correction(model, ledger):
    def corrections():
        return ledger(lambda held: [(e.identity, e.against) for e in held.latest_corrections(ANN, 9)])

    for number in range(30):
        for label in ("ham", "spam"):
            model.learn(letter(label, number), label)
    rescued = tagged(letter("ham", 40), "spam")
    assert model.classify(rescued, ANN).label == "ham"
    model.learn(rescued, "ham", ANN)
    before, since = corrections(), time.time()
    assert len(before) == 1
    model.rebuild()
    assert corrections() == before
    model.forget(rescued, ANN)
    model.undo(ANN, since)
    assert corrections() == before


def test_a_restored_rescue_counts_against_the_upstream_filter_again(tmp_path):
    accused = b"X-Spam-Status: Yes, score=6\n"
    rescued = [accused + letter("ham", number) for number in range(2)]
    stranger = accused + letter("ham", 900).replace(b"From: ", b"From: new")
    with Filter(tmp_path / "db", Config(upstream=Upstream(filter="rspamd"))) as model:
        model.teach(Lesson(letter(topic, n), topic, ANN) for n in range(10, 40) for topic in ("ham", "spam"))
        model.teach(Lesson(raw, "ham", ANN) for raw in rescued)
        since = time.time()
        model.teach(Lesson(raw, None, ANN) for raw in rescued)
        assert model.classify(stranger, ANN).label == "spam"
        model.undo(ANN, since)
        assert model.classify(stranger, ANN).label != "spam"
