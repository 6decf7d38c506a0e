import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from nbfilter.errors import StoreError
from nbfilter.store import sqlite
from nbfilter.store.sqlite import SqliteDatabase


def run(path, sql):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        return connection.execute(sql).fetchall()


def test_a_new_file_is_private_and_in_wal_mode(tmp_path):
    with closing(SqliteDatabase(str(tmp_path / "new" / "a.db"))) as database:
        assert database.peek("PRAGMA journal_mode") == ("wal",)
        assert {path.stat().st_mode & 0o777 for path in (tmp_path / "new").iterdir()} == {0o600}


def test_many_may_create_it_at_once(tmp_path):
    with ThreadPoolExecutor(6) as pool:
        for database in pool.map(SqliteDatabase, [str(tmp_path / "a.db")] * 6):
            assert database.peek("SELECT count(*) FROM state") == (1,)
            database.close()


@pytest.mark.parametrize(
    ("kind", "cause"),
    [("text", "not an nbfilter"), ("foreign", "not an nbfilter"), ("newer", "newer release")],
)
def test_other_files_are_refused_untouched(tmp_path, kind, cause):
    path = tmp_path / "a.db"
    if kind == "text":
        path.write_text("shopping list\n" * 100)
    elif kind == "foreign":
        run(path, "CREATE TABLE recipes (name)")
    else:
        SqliteDatabase(str(path)).close()
        run(path, "PRAGMA user_version = 99")
    before = path.read_bytes()
    with pytest.raises(StoreError, match=cause):
        SqliteDatabase(str(path))
    assert path.read_bytes() == before


def test_a_lock_that_lasts_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite, "_LOCK_SECONDS", 0.05)
    first, second = (SqliteDatabase(str(tmp_path / "a.db")) for _ in range(2))
    with closing(first), closing(second), first.writing(), pytest.raises(StoreError, match="is locked"):
        second.writing().__enter__()
