"""A rebuild and expiry go in steps, and whatever happens between two steps leaves a sound database."""

import random
from contextlib import contextmanager
from itertools import count, pairwise

import pytest

from benchmarks.reliability import long_jobs
from nbfilter import Filter
from nbfilter.config.settings import Config, Storage
from nbfilter.engine import rebuilding, upkeep
from nbfilter.engine.expiry import cuts_by_class, to_expire
from nbfilter.entry import SPAM_ID
from nbfilter.errors import StoreError
from nbfilter.lessons import Lesson
from nbfilter.store import relearned, seals
from tests.support.letters import letter

ANN, BOB = "ann@example.org", "bob@example.org"
LABELS = ("spam", "ham", "travel")


class KilledError(Exception):
    pass


@pytest.fixture
def small_steps(monkeypatch):
    monkeypatch.setattr(rebuilding, "_LESSONS_A_STEP", 12)
    monkeypatch.setattr(relearned, "_ROWS_A_STEP", 16)


def taught(location):
    """With the trace of a mistake, so that a rebuild changes the answers."""
    model = Filter(location)
    model.learn(letter("ham", 500), "spam", ANN)
    model.teach(Lesson(letter(label, n), label, ANN) for n in range(12) for label in LABELS)
    model.forget(letter("ham", 500), ANN)
    return model


def answers(model):
    return [pytest.approx(model.classify(letter(label, 800), ANN).posteriors, rel=1e-9) for label in LABELS]


def before_each_write(model, monkeypatch, act):
    writing = model._database.writing

    @contextmanager
    def interrupted():
        act()
        with writing() as session:
            yield session

    monkeypatch.setattr(model._database, "writing", interrupted)


def is_in_force(model):
    with model._database.reading() as session:
        return relearned.is_in_force(session)


def test_after_each_step_the_model_is_the_old_or_the_new(location, small_steps, monkeypatch):
    seen = []

    def look():
        with Filter(location) as fresh:
            seen.append((is_in_force(fresh), [each.expected for each in answers(fresh)]))
            with fresh._replica.reading() as ledger:
                whole = [(each.id, each.corrected, each.against) for each in ledger.lessons_of(ANN)]
                assert [(each.id, each.corrected, each.against) for each in ledger.summaries(ANN)] == whole
            assert not seen[-1][0] or fresh.verify() == []

    with taught(location) as model:
        with model._database.writing() as session:
            seals.rewrite(session, "class_id = ?", (0,), against=SPAM_ID)
        with Filter(location) as reopened:
            old = answers(reopened)
        before_each_write(model, monkeypatch, look)
        model.rebuild()
        new = answers(model)
    switch = [in_force for in_force, _ in seen].index(True)
    assert switch > 3
    assert seen[0][1] != new
    assert [found for _, found in seen] == [old] * switch + [new] * (len(seen) - switch)


@pytest.mark.parametrize("seed", range(2))
def test_what_is_taught_during_a_rebuild_is_kept(location, small_steps, monkeypatch, seed):
    chance, expected = random.Random(seed), {(label, n): label for n in range(12) for label in LABELS}
    monkeypatch.setattr(rebuilding, "_LAST_LESSONS", 8)
    turns = iter(range(9))

    def meddle():
        if (turn := next(turns, None)) is None:
            return
        for _ in range(3):
            message = chance.choice(LABELS), chance.randrange(16)
            expected[message] = chance.choice([*LABELS, "bills", None])
            other.teach([Lesson(letter(*message), expected[message], ANN)])
        with other._replica.writing(erase=seed == 1 and turn == 4) as (ledger, cache):
            old = chance.choice(list(ledger.lessons_of(ANN))[:6])
            new = old._replace(features=old.features[1:], tokeniser=old.tokeniser + 1)
            cache.user(ledger, ANN)
            cache.amend(ledger, old, new)
            ledger.amend(old, new, cache.next_change())

    with taught(location) as model, Filter(location) as other:
        before_each_write(model, monkeypatch, meddle)
        assert model.rebuild() == []
        assert {message: other.label_of(letter(*message), ANN) for message in expected} == expected
        assert other.verify() == []
        assert [each.expected for each in answers(other)] == answers(model)


@pytest.mark.parametrize("writes", [3, 7])
def test_what_a_killed_rebuild_left_is_cleared_up(tmp_path, small_steps, monkeypatch, writes):
    location, calls = tmp_path / "a.db", count()

    def kill():
        if next(calls) == writes:
            raise KilledError

    with taught(location) as model:
        before_each_write(model, monkeypatch, kill)
        with pytest.raises(KilledError):
            model.rebuild()
        assert is_in_force(model) == (writes == 7)
        before = answers(model)
        for _ in range(3):
            with model._replica.writing(erase=True) as (ledger, _):
                left = ledger.session.run("SELECT id FROM relearned UNION SELECT id FROM rebuilds")
        assert left == []
    with Filter(location) as fresh:
        assert ([each.expected for each in answers(fresh)], fresh.verify()) == (before, [])


def test_a_rebuild_gives_up_if_a_restore_undoes_its_steps(small_steps, monkeypatch):
    def go_back():
        with model._database.reading() as session:
            session.run("UPDATE rebuilds SET id = id - 1")

    with taught(":memory:") as model:
        before_each_write(model, monkeypatch, go_back)
        with pytest.raises(StoreError, match="overtaken"):
            model.rebuild()
        assert model.verify() == []


def test_a_rebuild_drops_a_damaged_lesson_and_names_it():
    with taught(":memory:") as model:
        with model._database.writing() as session:
            [(victim,)] = session.run("SELECT max(id) FROM entries WHERE removed = 0")
            session.run("UPDATE entries SET sent_at = sent_at + 1 WHERE id = ?", (victim,))
        assert model.rebuild() == [(victim, ANN)]
        assert (sum(model.status(ANN).classes.values()), model.verify()) == (35, [])


def test_the_trial_loses_no_lesson_to_a_rebuild_in_another_process(tmp_path, monkeypatch):
    monkeypatch.setattr(long_jobs, "_WORDS", 20)
    long_jobs.fill(tmp_path / "full.db", 500)
    outcome = long_jobs.run(tmp_path / "full.db", "Rebuild")
    assert (outcome.lost, outcome.faults) == (0, [])


def cuts_of(held, count):
    """For each user and class, `held` gives its ordinary lessons and its corrections."""
    return cuts_by_class(
        [(*key, kind, n) for key, both in held.items() for kind, n in enumerate(both) if n], count
    )


def test_expiry_takes_from_the_largest_user_and_from_both_sides():
    held = {(ANN, 0): (8100, 0), (ANN, SPAM_ID): (2100, 0), (ANN, 7): (40, 0), (BOB, SPAM_ID): (3000, 0)}
    assert cuts_of(held, 300) == {(ANN, 0): 240, (ANN, SPAM_ID): 60}


def test_expiry_spares_corrections_and_the_last_of_each_class():
    chance = random.Random(0)
    for _ in range(300):
        keys = [(owner, class_id) for owner in ("", ANN, BOB) for class_id in (0, SPAM_ID, 7, 8)]
        held = {key: [chance.choice([0, 3, 30, 300]) for _ in range(2)] for key in chance.sample(keys, 6)}
        wanted = chance.randrange(1500)
        cuts = cuts_of(held, wanted)
        spare = {key: max(0, sum(both) - 10) for key, both in held.items()}
        plain = {key: min(spare[key], held[key][0]) for key in held}
        assert cuts.total() == min(wanted, sum(spare.values()))
        assert all(cuts[key] <= spare[key] for key in held)
        assert sum(min(cuts[key], plain[key]) for key in held) == min(wanted, sum(plain.values()))


def test_within_a_class_corrections_go_last_and_then_the_latest_and_the_hard():
    with Filter(":memory:") as model:
        model.teach(Lesson(letter("ham", n), "ham") for n in range(60))
        with model._replica.writing() as (ledger, _):
            ids = [lesson.id for lesson in ledger.summaries("")]
            seals.rewrite(ledger.session, "id > 0", (), corrected=0)
            seals.rewrite(ledger.session, "id <= ?", (ids[9],), corrected=1)
            assert to_expire(ledger, 35, hard=ids[10:15]) == ids[15:50]
            assert to_expire(ledger, 40, hard=ids[10:15]) == ids[10:50]
            assert to_expire(ledger, 60, hard=ids[10:15]) == ids[10:]


def test_a_lowered_budget_is_reached_a_step_at_a_time(caplog, tmp_path, monkeypatch):
    monkeypatch.setattr(upkeep, "_EXPIRED_A_STEP", 50)
    with Filter(tmp_path / "a.db") as model:
        model.teach(Lesson(letter(label, n), label) for n in range(500) for label in ("spam", "ham"))
    with Filter(tmp_path / "a.db", Config(storage=Storage(budget_bytes=1_000_000))) as model:
        counts = [1000]
        for number in range(500, 520):
            model.learn(letter("ham", number), "ham")
            counts.append(sum(model.status().classes.values()))
        assert max(a - b for a, b in pairwise(counts)) == 53
        assert model.status().size <= 1_000_000
        assert caplog.text.count("lessons are expiring") == 1
        assert model.verify() == []
