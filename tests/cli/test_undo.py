import os
import pty
import subprocess
import time
from contextlib import suppress
from datetime import UTC, datetime

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from nbfilter import Filter
from nbfilter.cli.root import root
from nbfilter.cli.undo import moment
from nbfilter.errors import InputError
from tests.support.daemon import EXECUTABLE, PATIENCE, complaint, nbfilter
from tests.support.letters import letter
from tests.support.maildirs import Maildir

NOW = datetime(2026, 3, 2, tzinfo=UTC).timestamp()
HOUR = 3600


@pytest.fixture
def five_hours_west():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "EST5")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    ("text", "ago"),
    [
        ("45s", 45),
        ("30m", HOUR / 2),
        (" 1.5H ", 1.5 * HOUR),
        ("3d", 72 * HOUR),
        ("1w", 168 * HOUR),
        ("9" * 400 + "d", NOW),
        ("2026-03-01", 19 * HOUR),
        ("2026-03-01 14:00", 5 * HOUR),
        ("2026-03-01t14:00z", 10 * HOUR),
        ("2026-03-01T14:00:00+01:00", 11 * HOUR),
    ],
    ids=lambda value: str(value)[:25],
)
def test_times(five_hours_west, text, ago):
    assert moment(text, NOW) == NOW - ago


@pytest.mark.parametrize(
    "text", ["", "2", "-2h", "2mo", "yesterday", "01/03/2026", "2026-02-30", "2026-03-04"]
)
def test_bad_times(text):
    with pytest.raises(InputError, match="--since"):
        moment(text, NOW)


@given(st.text() | st.datetimes().map(str))
def test_any_text_is_a_past_time_or_refused(text):
    with suppress(InputError):
        assert moment(text, NOW) <= NOW


def test_undo_takes_back_one_users_later_lessons(tmp_path):
    old, changed, new = (letter("ham", number) for number in range(3))
    with Filter(tmp_path / "model.db") as mail_filter:
        mail_filter.learn(old, "ham", "ann")
        mail_filter.learn(changed, "receipts", "ann")
        time.sleep(0.002)  # Times are written to the microsecond.
        since = datetime.now(UTC).isoformat()
        for user in ("ann", "bob"):
            mail_filter.learn(changed, "spam", user)
            mail_filter.learn(new, "spam", user)
        command = ("--db", tmp_path / "model.db", "undo", "--user", "Ann", "--since", since)
        assert nbfilter(*command).stdout == b"1 forgotten, 1 restored\n"
        assert nbfilter(*command).stdout == b"0 forgotten, 0 restored\n"
        assert [mail_filter.label_of(raw, "ann") for raw in (old, changed, new)] == ["ham", "receipts", None]
        assert [mail_filter.label_of(raw, "bob") for raw in (changed, new)] == ["spam", "spam"]
        assert mail_filter.verify() == []


@pytest.mark.parametrize(
    ("user", "since", "cause"),
    [("", "1d", "empty"), ("ann", "soon", "an age"), ("ann", "2999-01-01", "future")],
)
def test_a_refusal_changes_nothing(database, user, since, cause):
    assert cause in complaint(nbfilter("--db", database, "undo", "--user", user, "--since", since))
    with Filter(database) as mail_filter:
        assert mail_filter.status().classes == {"spam": 40, "ham": 40}


@pytest.mark.parametrize(("answer", "status", "label"), [(b"\n", 1, "spam"), (b"y\n", 0, None)])
def test_a_terminal_is_shown_the_changes_and_asked(tmp_path, answer, status, label):
    with Filter(tmp_path / "model.db") as mail_filter:
        mail_filter.learn(letter("spam"), "spam", "ann")
        ours, theirs = pty.openpty()
        os.write(ours, answer)
        command = [EXECUTABLE, "--db", tmp_path / "model.db", "undo", "--user", "ann", "--since", "1h"]
        done = subprocess.run(command, stdin=theirs, stdout=theirs, stderr=theirs, timeout=PATIENCE)
        shown = os.read(ours, 4096)
        os.close(ours)
        os.close(theirs)
        assert b"1 taught as spam will be forgotten\r\nGo ahead?" in shown
        assert (done.returncode, mail_filter.label_of(letter("spam"), "ann")) == (status, label)


@pytest.mark.parametrize("teach", ["train", "sort"])
def test_a_first_training_is_left_alone_unless_told(tmp_path, teach):
    def run(*arguments):
        command = ["--db", tmp_path / "model.db", *arguments, "--user", "ann"]
        result = CliRunner().invoke(root, list(map(str, command)), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result

    box = Maildir(tmp_path / "mail")
    files = [box.put("INBOX", letter("ham", number), "S") for number in range(3)]
    box.folder("Junk")
    run(teach, box.root)
    box.move(files[0], "Junk")
    box.put("Archive", letter("ham", 9), "S")
    run(teach, box.root)
    assert "1 taught as spam will be ham again" in run("undo", "--since", "1h", "--dry-run").stdout
    undone = run("undo", "--since", "1h")
    assert undone.stdout == "1 forgotten, 1 restored\n"
    assert "First training left alone: 2." in undone.stderr
    assert run("undo", "--since", "1h").stdout == "0 forgotten, 0 restored\n"
    assert run("undo", "--since", "1h", "--first-training").stdout == "3 forgotten, 0 restored\n"


@pytest.mark.parametrize(("user", "is_known"), [("Ann+shop", True), ("anne", False)])
def test_an_unknown_user_is_named(tmp_path, user, is_known):
    with Filter(tmp_path / "model.db") as mail_filter:
        mail_filter.learn(letter("spam"), "spam", "ann")
    done = nbfilter("--db", tmp_path / "model.db", "undo", "--user", user, "--since", "0s")
    warning = b"nbfilter: nothing is held about 'anne'; check the address\n"
    assert (done.returncode, done.stderr) == (0, b"" if is_known else warning)
