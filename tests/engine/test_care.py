import time
from pathlib import Path

import numpy as np
import pytest

from nbfilter import Filter
from nbfilter.config.settings import Config, Storage
from nbfilter.engine import reader, teaching
from nbfilter.errors import InputError, StoreError
from nbfilter.features import HASH_BITS, Group, distinct
from nbfilter.lessons import Lesson
from nbfilter.store import transfer
from nbfilter.store.mailbox_state import Habits, SeenCopy
from nbfilter.tokens import tokeniser
from tests.support.letters import TOPICS, answers, letter, train

ANN = "ann@example.org"
sqlite_only = pytest.mark.parametrize("new_location", ["sqlite"], indirect=True)


@pytest.fixture
def mail_filter(location):
    with Filter(location) as opened:
        train(opened, each=8)
        train(opened, ["receipts", "travel"], 5, ANN)
        opened.learn(letter("ham", 1), "spam", ANN)
        opened.forget(letter("spam", 7))
        seen = opened.mailbox_state("/mail", ANN)
        seen.set_habits(Habits(known=1))
        seen.save([SeenCopy("Private plans", "1", b"i", b"d", 0, 0, 0, time.time())], [])
        yield opened
        assert opened.verify() == []


def test_a_backup_is_made_while_another_process_writes(mail_filter, location, tmp_path):
    with Filter(location) as other, pytest.raises(InterruptedError), other._database.writing() as session:
        session.run("DELETE FROM entries")
        mail_filter.backup(tmp_path / "copy.db")
        raise InterruptedError
    with Filter(tmp_path / "copy.db") as copy:
        assert (answers(copy, ANN), copy.verify()) == (answers(mail_filter, ANN), [])
    assert (tmp_path / "copy.db").stat().st_mode & 0o777 == 0o600
    with pytest.raises(InputError, match="never overwritten"):
        mail_filter.backup(tmp_path / "copy.db")


@pytest.mark.parametrize("resave", [lambda line: line, lambda line: line.replace(b"\n", b"\r\n")])
def test_an_export_round_trips_exactly(mail_filter, new_location, monkeypatch, resave):
    monkeypatch.setattr(transfer, "_PAGE", 4)
    lines = list(mail_filter.export_lines())
    with Filter(new_location()) as copy:
        copy.import_lines(map(resave, lines))
        assert list(copy.export_lines()) == lines
        assert answers(copy, ANN) == answers(mail_filter, ANN)
    with pytest.raises(StoreError, match="already learned"):
        mail_filter.import_lines(lines)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda lines: lines[:-3], "cut short"),
        (lambda lines: [], "cut short"),
        (lambda lines: lines[:5] + lines[6:], "altered"),
        (lambda lines: [*lines[:5], b"[1]\n", *lines[5:]], "damaged at line 6"),
        (lambda lines: [b"From: ann\n"], "not an nbfilter export"),
        (lambda lines: [lines[0].replace(b"}", b"9}"), *lines[1:]], "newer release"),
    ],
)
def test_a_bad_export_stores_nothing(mail_filter, new_location, spoil, cause):
    with Filter(new_location()) as copy:
        with pytest.raises(InputError, match=cause):
            copy.import_lines(spoil(list(mail_filter.export_lines())))
        assert copy.status().classes == {}


def test_a_removed_user_leaves_nothing_in_the_files(mail_filter, location):
    with Filter(location) as follower:
        assert "travel" in follower.classify(letter("ham"), ANN).posteriors
        assert mail_filter.remove_user("Ann@Example.org") == 11
        assert answers(follower, ANN) == answers(follower, "new@example.org") == answers(mail_filter, ANN)
        held = b"".join(mail_filter.export_lines())
        if not mail_filter._database.is_remote:
            held += b"".join(
                path.read_bytes()
                for path in Path(location).parent.iterdir()
                if not path.name.endswith("-shm")
            )
    assert [word for word in (ANN.encode(), b"travel", b"Private plans") if word in held] == []


def test_the_budget_holds_and_spares_small_classes(location):
    budget = 1_000_000
    with Filter(location, Config(storage=Storage(budget_bytes=budget))) as mail_filter:
        train(mail_filter, ["travel"], 8)
        for start in range(0, 2400, 100):
            mail_filter.teach(
                Lesson(letter(topic, start + n), topic) for n in range(100) for topic in ("spam", "ham")
            )
            assert mail_filter.status().size <= budget
        assert mail_filter.status().classes["travel"] == 8
        assert [mail_filter.label_of(letter("ham", n)) for n in (500, 2399)] == [None, "ham"]
        assert [mail_filter.classify(letter(topic, 9000)).label for topic in ("spam", "ham")] == [
            "spam",
            "ham",
        ]
        assert mail_filter.verify() == []
    assert mail_filter._database.is_remote or Path(location).stat().st_size <= budget


def test_other_records_never_crowd_out_the_training(location, caplog):
    with Filter(location, Config(storage=Storage(budget_bytes=1_000_000))) as mail_filter:
        seen = [SeenCopy("INBOX", f"{n:0200}", b"i", b"d", 0, 0, 0, 0.0) for n in range(3000)]
        mail_filter.mailbox_state("/mail", ANN).save(seen, [])
        train(mail_filter, each=30)
        assert mail_filter.status().classes == {"spam": 30, "ham": 30}
    assert "past budget_bytes" in caplog.text


@sqlite_only
def test_removal_says_so_if_a_reader_keeps_the_rows_on_disk(mail_filter, location, monkeypatch):
    monkeypatch.setattr("nbfilter.store.sqlite._LOCK_SECONDS", 0.05)
    with Filter(location) as other, other._database.reading() as session:
        session.run("SELECT count(*) FROM entries")
        with pytest.raises(StoreError, match="run this again"):
            mail_filter.remove_user(ANN)


def test_a_new_tokeniser_costs_no_training(location, monkeypatch):
    with Filter(location) as mail_filter:
        train(mail_filter, TOPICS, 10)
    old_hash_many = reader.hash_many

    def new_hash_many(tokens):
        return [
            (distinct(np.where(features >> HASH_BITS == Group.PAIR, features ^ 0x155, features)), words)
            for features, words in old_hash_many(tokens)
        ]

    monkeypatch.setattr(reader, "hash_many", new_hash_many)
    version = tokeniser.VERSION + 1
    monkeypatch.setattr(tokeniser, "CHANGED_IN", {Group.PAIR: version})
    for module in (tokeniser, teaching):
        monkeypatch.setattr(module, "VERSION", version)
    with Filter(location) as mail_filter:
        mail_filter.learn(letter("ham", 50), "ham")
        assert mail_filter.outdated() == 40
        assert mail_filter.upgrade(mail_filter.read(letter("spam", n)) for n in range(15)) == (10, 30, 1)
        with mail_filter._replica.reading() as ledger:
            paired = [
                bool((entry.features >> HASH_BITS == Group.PAIR).any()) for entry in ledger.lessons_of("")
            ]
        assert (sum(paired), mail_filter.outdated(), mail_filter.verify()) == (11, 0, [])
        assert mail_filter.upgrade([mail_filter.read(letter("ham", 0))]) == (1, 29, 11)
        assert [mail_filter.classify(letter(topic, 99)).label for topic in TOPICS] == list(TOPICS)
