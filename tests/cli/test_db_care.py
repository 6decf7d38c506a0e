import subprocess
import sys

from nbfilter import Filter
from tests.support.daemon import nbfilter
from tests.support.letters import answers, letter, train
from tests.support.maildirs import Maildir
from tests.support.old_lessons import as_released, wrapped


def run(database, *arguments, stdin=b""):
    command = [sys.executable, "-m", "nbfilter", "--db", database, "db", *arguments]
    done = subprocess.run(command, input=stdin, capture_output=True)
    return done.returncode, done.stdout or done.stderr


def test_each_command_as_a_user_runs_it(tmp_path):
    first, copy, imported = (tmp_path / name for name in ("first.db", "copy.db", "imported.db"))
    with Filter(first) as mail_filter:
        train(mail_filter, each=6)
        train(mail_filter, ["travel"], 3, "ann")
        expected = answers(mail_filter, "ann")
    assert run(first, "backup", copy) == (0, b"")
    assert run(first, "backup", copy) == (
        1,
        f"nbfilter: {copy} exists already, and is never overwritten\n".encode(),
    )
    assert run(imported, "import", stdin=run(copy, "export")[1]) == (0, b"imported 15 messages\n")
    with Filter(imported) as mail_filter:
        assert answers(mail_filter, "ann") == expected
    assert run(imported, "upgrade") == (0, b"0 read again, 0 kept in part, 15 already current\n")
    assert run(imported, "remove-user", "--user", "Ann") == (0, b"removed 3 messages\n")
    assert run(imported, "verify")[0] == 0


def test_upgrade_looks_in_a_watched_maildir_of_one_user(tmp_path, home):
    junk = wrapped(letter("spam", 0))
    Maildir(tmp_path / "mail").put("Junk", junk)
    (home / ".config/nbfilter/config.toml").write_text(f'[[watch]]\nmaildir = "{tmp_path}/mail"\n')
    with Filter(tmp_path / "model.db") as mail_filter, as_released():
        mail_filter.learn(junk, "spam")
        mail_filter.learn(letter("ham", 0), "ham")
    assert run(tmp_path / "model.db", "upgrade") == (0, b"1 read again, 1 kept in part, 0 already current\n")


def test_removing_an_unknown_user_says_so(tmp_path):
    path = tmp_path / "model.db"
    with Filter(path) as mail_filter:
        mail_filter.learn(letter("spam"), "spam", "ann")
    assert nbfilter("--db", path, "senders", "block", "shop.example", "--user", "bob").returncode == 0
    for user, is_known in (("anne", False), ("Bob", True), ("Bob", False)):
        done = nbfilter("--db", path, "db", "remove-user", "--user", user)
        assert (done.returncode, done.stdout) == (0, b"removed 0 messages\n")
        assert (b"nothing was held about" in done.stderr) != is_known
