import asyncio
import gc
import random
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace

import psycopg
import pytest

from benchmarks.reliability import large_user
from nbfilter import Filter
from nbfilter.config.model import Model
from nbfilter.config.settings import Config, Storage
from nbfilter.endpoints.scoring import Scoring
from nbfilter.engine import held_users, loading, replica
from nbfilter.engine.held_users import HeldUsers
from nbfilter.engine.user_cache import UserCache
from nbfilter.lessons import Folder, Lesson
from tests.support.daemon import eventually
from tests.support.letters import TOPICS, answers, letter
from tests.support.scorers import scorer_with

ANN, BOB = "ann@example.org", "bob@example.org"


def teach(model, user, numbers=range(8)):
    model.teach(Lesson(letter(topic, n), topic, user) for n in numbers for topic in TOPICS)


def same(ours, theirs):
    return ours == [pytest.approx(each, abs=1e-9) for each in theirs]


@pytest.fixture
def loads(monkeypatch):
    """Each load's user is put in `users`. Ann's stops, after it is read, while `go` is clear."""
    seen, load = SimpleNamespace(users=[], go=threading.Event()), UserCache.load
    seen.go.set()

    def noted(cache, ledger, owner, *rest):
        model = load(cache, ledger, owner, *rest)
        seen.users.append(owner)
        if owner == ANN and threading.current_thread().name == "nbfilter-users":
            seen.go.wait()
        return model

    monkeypatch.setattr(UserCache, "load", noted)
    yield seen
    seen.go.set()


@pytest.mark.parametrize("seed", range(2))
def test_changes_of_folders_reload_nothing_and_give_what_a_fresh_start_does(tmp_path, loads, seed):
    pick, path = random.Random(seed), tmp_path / "model.db"
    settings = Config(model=Model(shared_classes=seed % 2 == 1)), None, scorer_with(folders={"window": 4})
    names = ["Receipts", "Travel", "Trips", "Bills"]
    with Filter(path, *settings) as writer, Filter(path, *settings) as follower:
        writer.teach(Lesson(letter(topic, n), topic, ANN) for n in range(6) for topic in ("spam", "ham"))
        answers(follower, ANN)
        for _ in range(25):
            loads.users.clear()
            for _ in range(pick.randint(1, 4)):
                name, user, roll = pick.choice(names), pick.choice((ANN, ANN, ANN, None)), pick.random()
                if roll < 0.15:
                    writer.rename_folder(name, pick.choice(names), user)
                elif roll < 0.5:
                    writer.set_folder_active(name, pick.random() < 0.4, user)
                else:
                    label = pick.choice((Folder(name), Folder(name), "ham", None))
                    topic = pick.choice(list(TOPICS))
                    writer.teach(Lesson(letter(topic, n), label, user) for n in pick.sample(range(9), 3))
            kept = answers(writer, ANN), answers(follower, ANN)
            assert ANN not in loads.users
            with Filter(path, *settings) as fresh:
                expected = answers(fresh, ANN)
            assert same(kept[0], expected) and same(kept[1], expected)


async def test_others_are_served_while_a_model_loads_and_it_is_then_caught_up(location, loads, monkeypatch):
    monkeypatch.setattr(replica, "_LARGE_LESSONS", 20)
    with Filter(location) as writer, Filter(location) as worker:
        teach(writer, ANN)
        teach(writer, BOB, range(20, 23))
        worker.keep_up()
        loads.go.clear()
        loads.users.clear()
        scoring, raw = Scoring(worker, worker.config), letter("travel", 900)
        waiting = [asyncio.create_task(scoring.verdicts(raw, [ANN])) for _ in range(6)]
        await asyncio.to_thread(eventually, lambda: loads.users)
        # More of her messages wait than there are threads, and Bob's own model has yet to be read.
        assert (await scoring.verdicts(raw, [BOB]))[0].label == "travel"
        teach(writer, ANN, range(8, 10))
        writer.forget(letter("travel", 1), ANN)
        writer.rename_folder("travel", "Trips", ANN)
        writer.set_folder_active("receipts", False, ANN)
        writer.block_senders("@spam.example", ANN)
        worker.load()
        assert not any(task.done() for task in waiting)
        loads.go.set()
        assert {verdicts[0].label for verdicts in await asyncio.gather(*waiting)} == {"trips"}
        assert same(answers(worker, ANN), answers(writer, ANN))
        assert loads.users == [ANN, BOB]
        scoring.close()


async def test_mail_that_cannot_wait_for_a_large_users_folders_gets_the_rest(tmp_path, loads, monkeypatch):
    monkeypatch.setattr(replica, "_LARGE_LESSONS", 20)
    monkeypatch.setattr("nbfilter.endpoints.scoring._HURRY_AFTER", 0)
    with Filter(tmp_path / "model.db") as writer, Filter(tmp_path / "model.db") as worker:
        teach(writer, ANN)
        writer.block_senders("@receipts.example", ANN)
        worker.keep_up()
        loads.go.clear()
        scoring = Scoring(worker, worker.config)
        for topic, label in {"travel": "ham", "spam": "spam", "receipts": "spam"}.items():
            (verdict,) = await scoring.verdicts(letter(topic, 900), [ANN])
            spam = writer.classify(letter(topic, 900), ANN).posteriors["spam"]
            assert (verdict.label, verdict.posteriors["spam"]) == (label, pytest.approx(spam))
        loads.go.set()
        assert worker.classify(letter("travel", 900), ANN).label == "travel"
        scoring.close()


def test_a_model_that_was_read_before_its_user_was_removed_is_thrown_away(postgres, loads):
    url = postgres.new_database()
    with Filter(url) as writer, Filter(url) as worker, ThreadPoolExecutor(1) as pool:
        teach(writer, ANN)
        worker.keep_up()
        loads.go.clear()
        loads.users.clear()
        verdict = pool.submit(worker.classify, letter("travel", 900), ANN)
        eventually(lambda: loads.users)
        writer.remove_user(ANN)
        worker.load()
        loads.go.set()
        assert "travel" not in verdict.result().posteriors


@contextmanager
def hanging(url):
    """Any query of the lessons is left waiting, with no time limit. Gives how many are."""
    with psycopg.connect(url) as connection:
        connection.execute("LOCK entries")
        yield lambda: connection.execute("SELECT count(*) FROM pg_locks WHERE NOT granted").fetchone()[0]


@pytest.mark.parametrize("hung", ["a load", "the follower"])
async def test_a_server_that_hangs_leaves_nobody_unscored(postgres, monkeypatch, hung):
    monkeypatch.setattr("nbfilter.store.postgres._READING", "BEGIN ISOLATION LEVEL REPEATABLE READ")
    monkeypatch.setattr(loading, "_SILENT_SECONDS", 0.3)
    url, raw = postgres.new_database(), letter("travel", 900)
    with Filter(url) as writer, Filter(url) as worker:
        teach(writer, None)
        teach(writer, ANN)
        teach(writer, BOB)
        worker.keep_up()
        scoring = Scoring(worker, worker.config)
        assert worker.classify(raw, ANN).label == "travel"
        with hanging(url) as waiting:
            if hung == "the follower":
                with psycopg.connect(url) as connection:
                    connection.execute("UPDATE state SET head = head + 1")
                eventually(waiting)
            strangers = [BOB, *(f"user{n}@example.org" for n in range(6))]
            cold = [asyncio.create_task(scoring.verdicts(raw, [user])) for user in strangers]
            await asyncio.to_thread(eventually, waiting)
            for users in ([ANN], [ANN, ANN]):
                assert {verdict.label for verdict in await scoring.verdicts(raw, users)} == {"travel"}
            assert {verdicts[0].label for verdicts in await asyncio.gather(*cold)} == {"ham"}
        eventually(lambda: worker.classify(raw, BOB).label == "travel")
        scoring.close()


def test_the_trial_scores_everyones_mail_beside_a_large_user(tmp_path, monkeypatch):
    monkeypatch.setattr(large_user, "SMALL", [ANN, BOB])
    monkeypatch.setattr(large_user, "_USUAL_SECONDS", 0.05)
    monkeypatch.setattr(large_user, "_LARGE_MESSAGES", 1)
    large_user.build(tmp_path / "model.db", folders=10, lessons=30)
    outcome = large_user.run(tmp_path, tmp_path / "model.db", rounds=1)
    assert outcome.unscored == 0 and outcome.waits[large_user.ACTIVE]


def sized(nbytes):
    return SimpleNamespace(nbytes=nbytes)


@pytest.mark.parametrize("large", [300, 700, 2000])
def test_small_users_do_not_push_out_a_large_one_that_is_in_use(large, monkeypatch, caplog):
    held = HeldUsers(1000)
    held.add(ANN, sized(large))
    for number in range(500):
        held.add(str(number), sized(10))
    assert held.use(ANN) and held.nbytes == max(1000, large + 250)
    assert caplog.text.count("cache_bytes") == (large > 750)
    monkeypatch.setattr(held_users, "_IN_USE_SECONDS", 0)
    for number in range(100):
        held.add(f"later{number}", sized(10))
    assert not held.use(ANN) and held.nbytes == 1000


def test_large_users_make_room_for_each_other():
    held = HeldUsers(1000)
    for owner in "abc":
        held.add(owner, sized(400))
        held.use("a")
    assert sorted(held.models) == ["a", "c"]


def test_the_cache_counts_what_it_takes_and_keeps_to_its_setting(tmp_path):
    path, users = tmp_path / "model.db", [f"user{n}@example.org" for n in range(18)]
    with Filter(path) as model:
        for at, user in enumerate(users):
            teach(model, user, range(at * 20, at * 20 + 12))
    with Filter(path, Config(storage=Storage(cache_bytes=1_000_000))) as model:
        model.classify(letter("ham"), "stranger@example.org")
        tracemalloc.start()
        try:
            for user in users:
                model.classify(letter("ham"), user)
            gc.collect()
            taken = tracemalloc.get_traced_memory()[0]
        finally:
            tracemalloc.stop()
        with model._replica.following() as (_, cache):
            held = cache.users.held
    assert len(held.models) < len(users) and held.nbytes <= 1_000_000
    assert held.nbytes == pytest.approx(taken, rel=0.2)
