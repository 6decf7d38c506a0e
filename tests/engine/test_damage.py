import gzip
import os
import random
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from benchmarks.reliability import damage
from nbfilter import Filter
from nbfilter.config.settings import Config
from nbfilter.daemon.doctor.database import check_database
from nbfilter.engine.backup import restore
from nbfilter.errors import NBFilterError, StoreError
from nbfilter.lessons import Lesson
from nbfilter.store import seals, transfer
from nbfilter.store.moves import Move
from nbfilter.store.untouched import open_untouched
from tests.support.daemon import complaint, nbfilter
from tests.support.letters import answers, letter
from tests.support.scorers import scorer_with

ANN = "ann@example.org"


def teach(mail_filter, numbers, topics=("spam", "ham"), user=None):
    mail_filter.teach(Lesson(letter(topic, n), topic, user) for n in numbers for topic in topics)


def change(path, sql):
    with closing(sqlite3.connect(path)) as file, file:
        file.execute(sql)


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("damage")
    damage.prepare(str(folder / "model.db"), folder / "backup.db")
    return folder / "backup.db"


@pytest.fixture
def path(tmp_path):
    with Filter(tmp_path / "model.db") as mail_filter:
        teach(mail_filter, range(3))
        mail_filter.backup(tmp_path / "backup.db")
    return tmp_path / "model.db"


@pytest.mark.parametrize("part", ["class_id", damage.CHUNK, None])
def test_a_flipped_bit_costs_one_lesson(prepared, tmp_path, part):
    assert damage.run(str(tmp_path / "model.db"), prepared, part, seed=0) == []


def test_a_flipped_bit_costs_one_lesson_in_postgresql(prepared, postgres):
    assert damage.run(postgres.new_database(), prepared, "features", seed=0) == []


def test_a_flipped_bit_in_any_column_is_named(path):
    pick = random.Random(0)
    with Filter(path) as mail_filter, Filter(path.with_name("backup.db")) as good:
        for part in seals.COLUMNS * 2:
            flip = damage.flip(str(path), part, pick)
            with mail_filter._replica.reading() as ledger:
                assert [lesson.id for lesson in ledger.damaged()] == [flip.lesson], part
            transfer.replace(good._database, mail_filter._database)


def test_a_lesson_damaged_while_a_folder_model_holds_it_can_still_grow_old(tmp_path):
    with Filter(tmp_path / "model.db", scorer=scorer_with(folders={"window": 3})) as mail_filter:
        teach(mail_filter, range(3), ("travel", "receipts", "ham", "spam"), ANN)
        change(tmp_path / "model.db", "UPDATE entries SET features = x'00' WHERE id < 9")
        teach(mail_filter, range(3, 9), ("travel", "receipts", "ham", "spam"), ANN)
        posteriors = mail_filter.classify(letter("travel", 50), ANN).posteriors
        assert posteriors["travel"] > posteriors["receipts"]


def test_undo_passes_over_a_damaged_record_of_forgetting(path):
    with Filter(path) as mail_filter:
        for number in (0, 1):
            mail_filter.forget(letter("spam", number))
        (first,) = mail_filter._database.peek("SELECT min(forgotten_at) FROM forgotten_lessons")
        change(path, f"UPDATE forgotten_lessons SET reading = x'90' WHERE forgotten_at > {first + 1e-5}")
        mail_filter.undo(None, first)
        assert [mail_filter.label_of(letter("spam", n)) for n in (0, 1)] == ["spam", None]


def test_damage_from_before_there_were_seals_is_named_and_dropped(tmp_path):
    old = tmp_path / "old.db"
    old.write_bytes(gzip.decompress((Path(__file__).parents[1] / "store/formats/1.db.gz").read_bytes()))
    with closing(sqlite3.connect(old)) as file:
        ids = [n for (n,) in file.execute("SELECT id FROM entries WHERE removed = 0 ORDER BY id LIMIT 4")]
    for n, spoil in zip(
        ids, ("features = x'00'", "steps = x'c1'", "hint = 4", "class_id = 9999"), strict=True
    ):
        change(old, f"UPDATE entries SET {spoil} WHERE id = {n}")
    with Filter(old) as mail_filter:
        assert [int(fault.split()[1]) for fault in mail_filter.verify()] == ids
        assert [lesson.id for lesson in mail_filter.rebuild()] == ids
        assert mail_filter.verify() == []


def test_the_commands_name_a_damaged_lesson_and_copy_nothing(path):
    change(path, "UPDATE entries SET class_id = 0 WHERE id = 2")
    assert "lesson 2 of no user is damaged" in complaint(nbfilter("--db", path, "db", "verify"))
    export = nbfilter("--db", path, "db", "export")
    assert ("no export was made" in complaint(export), export.stdout) == (True, b"")
    rebuilt = nbfilter("--db", path, "db", "rebuild")
    assert (rebuilt.returncode, b"lesson 2 of no user was damaged" in rebuilt.stdout + rebuilt.stderr) == (
        0,
        True,
    )
    assert (
        nbfilter("--db", path, "db", "restore", path.with_name("backup.db")).stdout
        == b"restored 6 messages\n"
    )


def test_a_backup_that_was_written_wrongly_gets_no_name(path, monkeypatch):
    rows_of = transfer.rows_of
    monkeypatch.setattr(
        transfer,
        "rows_of",
        lambda session: (
            (table, (*row[:3], 1 - row[3], *row[4:]) if table.name == "entries" else row)
            for table, row in rows_of(session)
        ),
    )
    with Filter(path) as mail_filter, pytest.raises(StoreError, match="no backup was made"):
        mail_filter.backup(path.with_name("copy.db"))
    assert not path.with_name("copy.db").exists()


def test_a_restore_reaches_a_process_that_is_running(location, tmp_path):
    kind = "backup" if location.startswith("postgres") else "export"
    with Filter(location) as running:
        teach(running, range(3), ("spam", "ham", "travel"), ANN)
        getattr(running, kind)(tmp_path / "copy")
        before, copy = answers(running, ANN), (tmp_path / "copy").read_bytes()
        running.teach(Lesson(letter("spam", n), "ham", ANN) for n in range(5))
        moves = running.mailbox_state("/mail", ANN).moves
        moves.save([Move(b"filed since", "spam", "Junk", b"box", "INBOX", "1", 1.0)])
        assert restore(tmp_path / "copy", running.config) == (9, [], None)
        assert answers(running, ANN) == before
        teach(running, [7])
        assert (running.verify(), list(moves.of([b"filed since"]))) == ([], [b"filed since"])
        assert (tmp_path / "copy").read_bytes() == copy


@pytest.mark.parametrize(
    "spoil", [lambda data: b"", lambda data: data[: len(data) // 2], lambda data: b"From: x"]
)
def test_a_bad_backup_restores_nothing(path, spoil):
    backup = path.with_name("backup.db")
    backup.write_bytes(spoil(backup.read_bytes()))
    with Filter(path) as running:
        with pytest.raises(NBFilterError):
            restore(backup, running.config)
        assert running.status().classes == {"spam": 3, "ham": 3}


def test_an_emptied_file_is_refused_until_it_is_restored(path):
    with Filter(path) as running:
        teach(running, [5])
        os.truncate(path, 0)
        with pytest.raises(StoreError, match="emptied while in use"):
            teach(running, [6])
        with pytest.raises(StoreError, match="is an empty file"):
            Filter(path)
        with pytest.raises(StoreError, match="is an empty file"), open_untouched(str(path)):
            pass
        assert restore(path.with_name("backup.db"), Config(database=str(path))).aside
        with Filter(path) as restored:
            teach(restored, [8])
            running.close()
            teach(restored, [9])
    with Filter(path) as restored:
        assert (restored.verify(), restored.status().classes) == ([], {"spam": 5, "ham": 5})


@pytest.mark.parametrize("put", ["mv", "cp"])
@pytest.mark.parametrize("source", ["backup.db", "plain copy"])
def test_a_file_put_over_one_in_use_is_noticed_and_left_whole(path, put, source):
    shutil.copyfile(path, path.with_name("plain copy"))
    with Filter(path) as earlier:
        teach(earlier, [4])
    data = path.with_name(source).read_bytes()
    with Filter(path) as running:
        teach(running, range(5, 9))
        # In another process, as closing the file here would drop SQLite's locks.
        subprocess.run([put, path.with_name(source), path], check=True)
        for use in (lambda: Filter(path), lambda: teach(running, [9]), lambda: answers(running)):
            with pytest.raises(StoreError, match="replaced while in use"):
                use()
    assert path.read_bytes() == data
    with Filter(path) as restarted:
        assert (restarted.verify(), restarted.status().classes) == ([], {"spam": 3, "ham": 3})


def test_a_power_cut_that_took_back_a_checkpoint_does_not_cost_the_log(path, tmp_path_factory):
    with Filter(path) as running:
        teach(running, [5])
        after = tmp_path_factory.mktemp("after") / "cut"
        subprocess.run(["cp", "-r", path.parent, after], check=True)
    Filter(path).close()
    guard = shutil.copy(f"{path}-guard", after)
    os.utime(guard, (0, 0))
    with Filter(after / path.name) as restarted:
        assert restarted.status().classes == {"spam": 4, "ham": 4}


def test_a_database_that_is_copied_with_its_log_keeps_what_the_log_holds(path, tmp_path_factory):
    with Filter(path) as running:
        teach(running, [5])
        elsewhere = tmp_path_factory.mktemp("elsewhere") / "copy"
        subprocess.run(["cp", "-r", path.parent, elsewhere], check=True)
    with Filter(elsewhere / path.name) as moved:
        assert moved.status().classes == {"spam": 4, "ham": 4}


def test_doctor_names_a_damaged_lesson_until_a_rebuild(path):
    def findings():
        return [
            each for each in check_database(Config(database=str(path)), False) if each.topic == "Database"
        ]

    change(path, "UPDATE entries SET features = x'00' WHERE id = 2")
    (finding,) = findings()
    assert finding.level == "fault" and "lesson 2 " in finding.text and "db rebuild" in finding.mend
    with Filter(path) as mail_filter:
        mail_filter.rebuild()
    assert [each.level for each in findings()] == ["ok"]


def test_a_backup_that_is_cut_short_is_named_as_the_trouble(path):
    backup = path.with_name("backup.db")
    os.truncate(backup, backup.stat().st_size // 2)
    said = complaint(nbfilter("--db", path, "db", "restore", backup))
    assert said == f"nbfilter: {backup} is damaged or cut short; restore another backup"
