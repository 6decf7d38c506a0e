"""`why` and `compare`, after mail has come each way, with no `http` listener."""

import json
import smtplib
import sqlite3
from contextlib import closing

import pytest

from nbfilter.endpoints.spamd import client
from nbfilter.engine.filter import Filter
from nbfilter.lessons import Lesson
from tests.support.daemon import Daemon, eventually, nbfilter
from tests.support.letters import TOPICS, crlf_letter, letter
from tests.support.maildirs import Maildir

ANN = "ann@example.org"
CONFIG = """
database = "db"
workers = 1
upstream = {filter = "rspamd"}
listen = [
    {address = "127.0.0.1:0", next_hop = "maildir:mail/{user}", create_maildirs = true},
    {protocol = "spamd", address = "unix:spamd.sock"},
]
"""


@pytest.fixture
def model(tmp_path):
    (tmp_path / "config.toml").write_text(CONFIG)
    with Filter(tmp_path / "db") as model:
        model.teach([Lesson(letter(topic, n), topic, ANN) for n in range(25) for topic in TOPICS])
        yield model


def test_the_daemon_records_what_it_delivers_once(model, tmp_path):
    config, spam = (
        ("--config", tmp_path / "config.toml"),
        b"X-Spam-Status: No, score=2\r\n" + crlf_letter("spam", 90),
    )
    forged = crlf_letter("receipts", 91).replace(b"<91@receipts.example>", b"\x1b[2J'\r\n class=spam")
    (tmp_path / "mail").mkdir()
    with Daemon(*config) as daemon:
        (tmp_path / "mail" / ANN).touch()
        for _ in range(2):
            with pytest.raises(smtplib.SMTPException, match=r"\(4\d\d"):
                daemon.send(spam)
        (tmp_path / "mail" / ANN).unlink()
        daemon.send(spam)
        daemon.send(forged)
        for _ in range(2):
            client.tagged(str(tmp_path / "spamd.sock"), letter("ham", 92), ANN, 30)
        assert daemon.stop() == 0
        assert "class=spam probability=1.000 message_id='<90@spam.example>' reply='250" in daemon.output
        assert "class=folder" in daemon.output and r"\x1b[2J'\r\n class" in daemon.output
        assert "receipts" not in daemon.output
    model.learn(spam, "ham", ANN)
    found = [json.loads(line) for line in nbfilter(*config, "why", "--json").stdout.splitlines()]
    assert [(each["label"], each["via"], each["taught"]) for each in found] == [
        ("ham", "spamd", None),
        ("receipts", "smtp", None),
        ("spam", "smtp", "ham"),
    ]
    text = nbfilter(*config, "why", "--user", "Ann+x@example.org", "--from", "S.Example").stdout.decode()
    assert "  receipts (" in text and "spam.example" not in text and "\x1b" not in text
    text = nbfilter(*config, "compare").stdout.decode()
    assert "disagreed on 1 of 1" in text and "nbfilter on 0 and with rspamd on 1" in text
    assert "corrected it to ham" in text and "spam (99.9%)" in text
    text = nbfilter(*config, "compare", "--user", "nna@example.org").stdout.decode()
    assert text == "No mail for nna@example.org is on record in the last 30 days.\n"


def test_filter_records_without_a_daemon_and_does_not_wait_for_a_writer(model, tmp_path):
    command = ("--db", tmp_path / "db", "filter", "--user", ANN)
    with closing(sqlite3.connect(tmp_path / "db")) as writer:
        writer.execute("BEGIN IMMEDIATE")
        assert b"X-NBFilter-Class: spam" in nbfilter(*command, stdin=letter("spam", 90)).stdout
    (past,) = eventually(model.history().recent_verdicts)
    assert (past.label, past.user, past.via, past.message_id) == ("spam", ANN, "filter", "<90@spam.example>")


def test_sort_records_unless_it_is_a_dry_run(model, tmp_path):
    Maildir(tmp_path / "box").put("INBOX", letter("spam", 90))
    for options, expected in ((["--dry-run"], []), ([], [("spam", "sort")])):
        assert (
            nbfilter("--db", tmp_path / "db", "sort", tmp_path / "box", "--user", ANN, *options).returncode
            == 0
        )
        assert [(past.label, past.via) for past in model.history().recent_verdicts()] == expected
