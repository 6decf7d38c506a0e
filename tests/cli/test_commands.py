import json
import mailbox
import os
import pty
import sqlite3
import subprocess
from contextlib import closing, suppress

import pytest

from nbfilter.engine.bulk import CHUNK
from tests.support.daemon import EXECUTABLE, complaint, nbfilter
from tests.support.letters import crlf_letter, write_letters
from tests.support.maildirs import Maildir, tagged


def output(*arguments, **options):
    result = nbfilter(*arguments, **options)
    assert (result.returncode, result.stderr) == (0, b"")
    return result.stdout.decode()


def classes(database):
    return json.loads(output("--db", database, "status", "--json"))["classes"]


def test_learn_relabel_and_forget_report_their_counts(tmp_path):
    db = ("--db", tmp_path / "model.db")
    folder = write_letters(tmp_path / "mail", "spam", 3)
    assert (
        output(*db, "learn", "ham", stdin=crlf_letter("spam", 0)) == "1 learned, 0 relabelled, 0 unchanged\n"
    )
    assert output(*db, "learn", "spam", folder, folder) == "2 learned, 1 relabelled, 3 unchanged\n"
    assert (
        output(*db, "forget", folder / "spam0001", "-", stdin=crlf_letter("ham"))
        == "1 forgotten, 1 unchanged\n"
    )
    assert classes(db[1])["spam"] == 2
    assert output(*db, "db", "verify").startswith("ok")


def test_train_learns_each_folder_by_its_role(tmp_path):
    inbox = mailbox.Maildir(tmp_path / "Maildir")
    for name, kind in {"Junk": "spam", "Archive": "ham", "receipts": "receipts"}.items():
        inbox.add_folder(name).add(crlf_letter(kind))
    inbox.add_folder("Trash").add(crlf_letter("ham", 1))
    assert "\n3 learned" in output("--db", tmp_path / "m.db", "train", tmp_path / "Maildir")
    assert classes(tmp_path / "m.db") == {"spam": 1, "ham": 1, "receipts": 1}


def test_train_takes_read_mail_that_we_tagged_as_a_hint(tmp_path):
    db, box = ("--db", tmp_path / "m.db"), Maildir(tmp_path / "Maildir")
    box.put("INBOX", tagged(crlf_letter("ham", 0), "ham"), "S")
    box.put("INBOX", tagged(crlf_letter("ham", 1), "ham"), "S")
    box.put("INBOX", tagged(crlf_letter("ham", 2), "ham"))
    output(*db, "learn", "spam", stdin=crlf_letter("ham", 1))
    assert output(*db, "train", box.root).endswith("\n1 learned, 0 relabelled, 1 unchanged\n")
    assert output(*db, "train", box.root).endswith("\n0 learned, 0 relabelled, 2 unchanged\n")
    assert classes(db[1]) == {"spam": 1, "ham": 1}


def test_classify_gives_one_line_a_message(database, tmp_path):
    with closing(mailbox.mbox(tmp_path / "odd\nname")) as box:
        box.add(crlf_letter("spam", 100))
        box.add(crlf_letter("ham", 100))
    lines = output("--db", database, "classify", tmp_path / "odd\nname").splitlines()
    assert [line.split("\t")[1] for line in lines] == ["spam", "ham"]
    verdict = json.loads(output("--db", database, "classify", "--json", stdin=crlf_letter("spam", 100)))
    assert (verdict["source"], verdict["label"]) == ("-", "spam")
    assert sum(verdict["posteriors"].values()) == pytest.approx(1)


def test_several_workers_give_what_one_gives_and_outlive_a_bad_message(database, tmp_path):
    folder = write_letters(tmp_path / "mail", "receipts", 3 * CHUNK + 7)
    (folder / "receipts0300").write_bytes(b"\n")

    def run(workers, *command):
        (tmp_path / "config.toml").write_text(f"workers = {workers}")
        result = nbfilter("--config", tmp_path / "config.toml", "--db", database, *command, folder)
        assert complaint(result).endswith("receipts0300: the message is empty")
        return result.stdout.decode()

    assert run(2, "learn", "receipts").startswith(f"{3 * CHUNK + 6} learned")
    assert run(1, "learn", "receipts").endswith(f"{3 * CHUNK + 6} unchanged\n")
    lines = run(1, "classify", "--json")
    assert lines.count("\n") == 3 * CHUNK + 6
    assert run(2, "classify", "--json") == lines


def test_a_missing_path_does_not_stop_the_rest(database, tmp_path):
    result = nbfilter(
        "--db", database, "learn", "receipts", tmp_path / "gone", "-", stdin=crlf_letter("receipts")
    )
    assert "gone: No such file" in complaint(result)
    assert result.stdout.startswith(b"1 learned")


@pytest.mark.parametrize(
    ("paths", "expected"), [((), "empty"), (("",), "empty"), ((".",), "no messages"), (("gone",), "gone")]
)
def test_learning_nothing_is_an_error_and_makes_no_database(tmp_path, paths, expected):
    assert expected in complaint(nbfilter("--db", "m.db", "learn", "spam", *paths, cwd=tmp_path))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("command", ["status", "db verify", "classify", "forget"])
def test_a_mistyped_database_is_not_created(tmp_path, command):
    result = nbfilter("--db", tmp_path / "typo.db", *command.split(), stdin=crlf_letter("ham"))
    assert "typo.db: no such database" in complaint(result)
    assert not list(tmp_path.iterdir())


def test_status_works_before_anything_is_learned(home):
    assert f"{home}/.local/share/nbfilter/nbfilter.db" in output("status")


@pytest.mark.parametrize("command", ["status", "db verify", "classify", "learn spam"])
def test_a_foreign_database_is_refused_untouched(tmp_path, command):
    path = tmp_path / "other.db"
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("create table recipes (name)")
    before = path.read_bytes()
    assert "other.db" in complaint(nbfilter("--db", path, *command.split(), stdin=crlf_letter("ham")))
    assert path.read_bytes() == before


def test_a_bad_config_is_one_line(tmp_path):
    (tmp_path / "config.toml").write_text("wokers = 1")
    assert "did you mean 'workers'" in complaint(nbfilter("--config", tmp_path / "config.toml", "status"))


def test_a_terminal_gets_a_progress_bar(database, tmp_path):
    folder = write_letters(tmp_path / "mail", "receipts", 7)
    screen, terminal = pty.openpty()
    command = [EXECUTABLE, "--db", database, "learn", "receipts", folder]
    shown = b""
    with subprocess.Popen(command, stderr=terminal, env={**os.environ, "TERM": "xterm"}) as process:
        os.close(terminal)
        with open(screen, "rb", buffering=0) as file, suppress(OSError):
            while more := file.read(4096):
                shown += more
    assert process.returncode == 0
    assert b"1/7" in shown


@pytest.mark.parametrize("start", [b"", b"From ann@example.org Mon Jan  5 09:00:00 2026\r"])
def test_lines_that_end_in_cr_alone_are_named_and_the_rest_is_learned(database, tmp_path, start):
    folder = write_letters(tmp_path / "mail", "receipts", 1)
    (folder / "old").write_bytes(start + b"From: ann@example.org\rSubject: Hello\r\rHello\r")
    result = nbfilter("--db", database, "learn", "receipts", folder)
    assert "old: its lines end in CR alone" in complaint(result)
    assert result.stdout.startswith(b"1 learned")


def test_classify_says_that_it_takes_a_piped_mbox_for_one_message(database):
    line = b"From ann@example.org Mon Jan  4 10:00:00 2021\n"
    mbox = b"".join(line + crlf_letter("spam", n) + b"\n" for n in range(3))
    result = nbfilter("--db", database, "classify", stdin=mbox)
    assert (result.returncode, result.stdout.count(b"\n")) == (0, 1)
    assert b"read as one message" in result.stderr
    assert output("--db", database, "classify", "/dev/stdin", stdin=mbox).count("\n") == 3
    prose = line + crlf_letter("ham") + b"\nFrom here on,\nall is well.\n"
    assert output("--db", database, "classify", stdin=prose).count("\n") == 1
