"""A database and an export of each released format, as that release wrote them from made-up mail.

`N.db.gz`, `N.export.gz` and `N.json` must never change. `N.posteriors.json` follows the model: to write it
again, run this file's tests with NBFILTER_NEW_POSTERIORS=1.
"""

import gzip
import json
import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from nbfilter import Filter
from nbfilter.config.model import Model
from nbfilter.config.settings import Config
from nbfilter.errors import StoreError
from nbfilter.lessons import Reading
from nbfilter.store.schema import TABLES
from tests.support.letters import letter, train
from tests.support.scorers import scorer_with

FORMATS = Path(__file__).parent / "formats"
# What was taught, as against what the model made of it.
LESSONS = "SELECT owner, identity, class_id, hint, learned_at, sent_at FROM entries WHERE removed = 0"


@pytest.fixture(params=[1])
def number(request):
    return request.param


@pytest.fixture
def old(tmp_path, number):
    (tmp_path / "old.db").write_bytes(gzip.decompress((FORMATS / f"{number}.db.gz").read_bytes()))
    return tmp_path / "old.db"


@pytest.fixture
def expected(number):
    return json.loads((FORMATS / f"{number}.json").read_text())


def verdicts(model, expected):
    return [model.classify(case["message"].encode(), case["user"]) for case in expected["cases"]]


def assert_whole(model, expected):
    assert (model.verify(), model.status().classes) == ([], expected["classes"])
    assert [verdict.label for verdict in verdicts(model, expected)] == [c["label"] for c in expected["cases"]]


def rows(path, sql):
    with closing(sqlite3.connect(path)) as connection:
        return sorted(connection.execute(sql))


def test_it_opens_whole_and_gives_the_same_labels(old, expected):
    lessons = rows(old, LESSONS)
    with Filter(old) as model:
        assert_whole(model, expected)
    assert rows(old, LESSONS) == lessons
    for table in TABLES:
        columns = rows(old, f"SELECT cid, name FROM pragma_table_info('{table.name}')")
        assert [name for _, name in columns] == list(table.columns)


def test_its_export_is_imported_whole(number, expected, new_location):
    with Filter(new_location()) as model, gzip.open(FORMATS / f"{number}.export.gz") as lines:
        model.import_lines(lines)
        assert_whole(model, expected)


def test_its_tables_in_postgresql_are_migrated(number, old, expected, postgres):
    import psycopg

    kinds = {"INTEGER": "BIGINT", "TEXT": 'TEXT COLLATE "C"', "BLOB": "BYTEA"}
    url = postgres.new_database()
    with psycopg.connect(url) as server:
        for (name,) in rows(
            old, "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB '_*'"
        ):
            columns = rows(old, f"SELECT cid, name, type, pk FROM pragma_table_info('{name}')")
            shape = ", ".join(f"{column} {kinds.get(kind, 'FLOAT')}" for _, column, kind, _ in columns)
            key = ", ".join(column for _, column, _, place in columns if place)
            server.execute(f"CREATE TABLE {name} ({shape}, PRIMARY KEY ({key}))")
            insert = f"INSERT INTO {name} VALUES ({', '.join(['%s'] * len(columns))})"
            server.cursor().executemany(insert, rows(old, f"SELECT * FROM {name}"))
        server.execute(f"CREATE TABLE nbfilter_format AS SELECT {number} AS version")
    with Filter(url) as model:
        assert_whole(model, expected)


def test_forgetting_all_that_it_holds_leaves_nothing(old):
    with Filter(old) as model:
        nothing = model.read_for_scoring(b"\n").features
        for owner, identity, *_ in rows(old, LESSONS):
            assert model.forget(Reading(identity, nothing), owner or None).outcome == "forgotten"
        with model._replica.following() as (_, cache):
            assert not cache.spam.table.read().any()


def test_its_posteriors_have_not_changed_by_accident(number, old, expected):
    file = FORMATS / f"{number}.posteriors.json"
    with Filter(old) as model:
        found = [verdict.posteriors for verdict in verdicts(model, expected)]
    if os.environ.get("NBFILTER_NEW_POSTERIORS"):
        file.write_text(json.dumps(found, indent=1) + "\n")
    assert found == [pytest.approx(each, abs=1e-4) for each in json.loads(file.read_text())]


@pytest.mark.parametrize(("first", "then"), [("combined", "linear"), ("linear", "multinomial")])
def test_another_kind_of_training_is_refused_until_a_rebuild(location, first, then):
    with Filter(location, Config(model=Model(kind=first))) as model:
        train(model)
        with Filter(location, Config(model=Model(kind=then))) as other:
            for use in (other.classify, lambda raw: other.learn(raw, "ham")):
                with pytest.raises(StoreError, match=f"trained as {first}.*db rebuild"):
                    use(letter("spam", 99))
            other.rebuild()
            assert other.classify(letter("spam", 99)).label == "spam"
        with pytest.raises(StoreError, match="db rebuild"):
            model.classify(letter("spam", 99))


def test_so_is_a_database_of_other_stored_numbers(location):
    with Filter(location) as model:
        train(model, each=1)
    with Filter(location, scorer=scorer_with(stored={"version": 99})) as model:
        assert "db rebuild" in model.verify()[0]


def test_the_textbook_models_share_a_database_with_the_combined_one(location):
    for kind in ("combined", "bernoulli", "multinomial"):
        with Filter(location, Config(model=Model(kind=kind))) as model:
            train(model)
            assert model.classify(letter("spam", 99)).label == "spam"
