import gzip
import io
import time
from collections import Counter
from pathlib import Path
from unittest import mock

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from nbfilter import Filter
from nbfilter.cli.root import root
from nbfilter.cli.standard_input import piped_messages
from nbfilter.store.moves import Move
from tests.support.daemon import eventually, nbfilter
from tests.support.dovecot import ANN, PASSWORD, Dovecot
from tests.support.maildirs import Maildir, mail, tagged
from tests.support.recipes import recipe

FROM_LINE = b"From a@example.org Sat Jan  2 14:25:20 2027\n"


class Commands:
    def __init__(self, folder):
        self.database, self.config = folder / "model.db", folder / "config.toml"
        self.box = Maildir(folder / "Maildir")
        self.configure("")

    def configure(self, text):
        self.config.write_text(f'database = "model.db"\n{text}')

    def run(self, *arguments, stdin=None):
        return CliRunner().invoke(root, ["--config", *map(str, (self.config, *arguments))], input=stdin)

    def lines(self, *arguments, stdin=None):
        result = self.run(*arguments, stdin=stdin)
        assert (result.exit_code, result.stderr) == (0, ""), result.exception
        return result.stdout.splitlines()

    def train(self, *options):
        return self.lines("train", self.box.root, *options)

    def label(self, raw, user=None):
        with Filter(self.database) as model:
            return model.label_of(raw, user)

    def export(self):
        with Filter(self.database) as model:
            return list(model.export_lines())


@pytest.fixture
def cli(tmp_path):
    return Commands(tmp_path)


def test_each_folder_gets_a_line_and_a_dry_run_writes_nothing(cli):
    for number, flags in enumerate(["S", "", "ST"]):
        cli.box.put("INBOX", mail(number), flags)
    cli.box.put("INBOX", b"", "S")
    cli.box.put("Junk", mail(3))
    cli.box.put("Junk", tagged(mail(4), "spam"))
    cli.box.put("Archive", mail(3))
    cli.box.put("Sent", mail(5))
    cli.box.put("Trash", mail(6))
    cli.box.put("a\x1b[2Jb", mail(7))
    lines = cli.train("--dry-run")
    assert sorted(lines) == [
        "Archive: ham; 1 counted in another folder",
        "INBOX: ham; 1 learned, 1 unread, 1 deleted, 1 not mail",
        "Junk: spam; 1 learned, 1 filed by nbfilter",
        "Sent: sent mail; 1 sent",
        "Trash: ignored",
        "a\\x1b[2Jb: its own class; 1 learned",
    ]
    assert not list(cli.database.parent.glob("model.db*"))
    assert cli.train() == [*lines, "3 learned, 0 relabelled, 0 unchanged"]
    before = cli.export()
    assert cli.train()[-1] == "0 learned, 0 relabelled, 3 unchanged"
    cli.box.put("Junk", mail(8))
    assert "Junk: spam; 1 learned, 1 already known, 1 filed by nbfilter" in cli.train("--dry-run")
    assert cli.export() == before


def test_a_dry_run_leaves_an_older_database_as_it_is(cli):
    old = gzip.decompress((Path(__file__).parents[1] / "store/formats/1.db.gz").read_bytes())
    cli.database.write_bytes(old)
    cli.box.put("Junk", mail(1))
    assert "Junk: spam; 1 learned" in cli.train("--dry-run")
    assert [file.read_bytes() for file in cli.database.parent.glob("model.db*")] == [old]


@pytest.mark.parametrize(
    ("story", "label"),
    [
        ("train learn:spam", "spam"),
        ("learn:spam", "spam"),
        ("train forget", None),
        ("learn:spam forget", None),
        ("train undo", None),
        ("learn:spam forget rebuild", None),
        ("learn:spam undo rebuild", None),
        ("train move:Junk forget", None),
        ("train move:Junk learn:spam forget rebuild", None),
        ("train learn:spam move:Archive", "spam"),
        ("train move:Junk", "spam"),
        ("train move:Junk train move:INBOX", "ham"),
        ("train forget move:Junk", "spam"),
        ("train learn:spam move:Tax", "tax"),
        ("train move:Junk learn:Tax", "Tax"),
        ("train move:Junk learn:spam forget", None),
        ("train move:Junk learn:spam undo", "ham"),
        ("train learn:spam learn:ham train move:Junk", "spam"),
        ("train move:Trash train move:Junk", "spam"),
        ("move:Junk train move:INBOX unread", "ham"),
        ("unread train read", "ham"),
        ("unread train learn:spam read", "spam"),
        ("train copy:Junk train empty", "spam"),
        ("train filed:Junk", "ham"),
        ("filed:Junk", None),
        ("filed:Junk train move:INBOX unread", "ham"),
    ],
)
def test_only_a_move_changes_what_was_said(cli, story, label):
    """The message starts in INBOX, read. Two runs of `train` follow the story."""
    raw, user = mail(1), ("--user", ANN)
    file, since = cli.box.put("INBOX", raw, "S"), 0.0
    cli.box.put("Archive", mail(2))
    for act in story.split():
        verb, _, name = act.partition(":")
        if verb in ("train", "learn"):
            since = time.time()
        match verb:
            case "train":
                cli.train(*user)
            case "learn" | "forget":
                cli.lines(verb, *name.split(), *user, stdin=raw)
            case "rebuild":
                cli.lines("db", "rebuild")
            case "undo":
                with Filter(cli.database) as model:
                    model.undo(ANN, since, first_training=True)
            case "move" | "filed":
                time.sleep(0.02)  # A file's ctime is that coarse.
                file = cli.box.move(file, name)
            case "read" | "unread":
                file = cli.box.flag(file, "S" * (verb == "read"))
            case "copy":
                copy = cli.box.copy(file, name)
            case "empty":
                copy.unlink()
        if verb == "filed":
            with Filter(cli.database) as model:
                move = Move(model.read(raw).identity, "spam", name, b"", "INBOX", "", time.time(), 0)
                model.mailbox_state("", ANN).moves.save([move])
    cli.train(*user)
    before = cli.export()
    cli.train(*user)
    assert (cli.label(raw, ANN), cli.export()) == (label, before)


def test_mail_moves_between_mboxes_that_are_trained_apart(cli, tmp_path):
    inbox, junk = tmp_path / "inbox.mbox", tmp_path / "junk.mbox"
    for holder, label in ((inbox, "ham"), (junk, "spam"), (inbox, "ham")):
        for file in (inbox, junk):
            mails = [mail(file.name), *[mail(1)] * (file == holder)]
            file.write_bytes(b"".join(FROM_LINE + raw + b"\n" for raw in mails))
            cli.lines("train", file)
        assert cli.label(mail(1)) == label


def test_a_label_beats_all_mail_until_it_is_removed(cli, tmp_path):
    cli.box = Maildir(tmp_path / "gmail", "fs")
    for number in range(4):
        cli.box.put("[Gmail].All Mail", mail(number), "S")
    cli.box.put("INBOX", mail(2))
    cli.box.put("[Gmail].Drafts", mail(3), "S")
    for file, label in [
        *((cli.box.put(name, mail(1), "S"), name.lower()) for name in ("Bills", "Tax")),
        (0, "ham"),
    ]:
        for _ in range(2):
            cli.train()
            assert [cli.label(mail(number)) for number in range(4)] == ["ham", label, None, None]
        if file:
            file.unlink()


@pytest.mark.parametrize(
    ("name", "label"),
    [("Junk", "spam"), ("junk e-mail", "spam"), ("inbox", "ham"), ("ARCHIVE", "ham"), ("tax", "tax")],
)
def test_learn_knows_the_names_of_folders(cli, name, label):
    cli.configure("[folders]\nsort = false")
    cli.lines("learn", name, stdin=mail(1))
    assert cli.label(mail(1)) == label


@pytest.mark.parametrize("fields", [(), ("Received: by mx",)])
def test_an_mbox_on_standard_input_is_read_as_one(cli, fields):
    mails = [mail(number, *fields) for number in range(60)] + [mail(60, "X-Status: D")]
    box = b"".join(FROM_LINE + raw + b"\n" for raw in mails)
    assert cli.lines("learn", "spam", stdin=box) == [
        "60 learned, 0 relabelled, 0 unchanged; skipped 1 deleted"
    ]
    assert cli.label(mails[59]) == "spam"


@pytest.mark.parametrize(
    "text",
    [
        b"From here on, all is well.\n",
        b"From 10:30 on 4 May 2027\nAgenda: none\n",
        b"From " + b"a" * 40 + b" Mon Sep 17 00:00:00 2001\nFrom: b@example.org\nSubject: [PATCH]\n\ndiff\n",
        FROM_LINE + mail(2),
    ],
)
def test_one_delivered_message_stays_one(cli, text):
    raw = mail(1, "Received: by mx") + b"\n" + text
    assert cli.run("learn", "spam", stdin=FROM_LINE + raw).stdout.startswith("1 learned")
    assert cli.label(raw) == "spam"


def test_the_only_watched_user_needs_no_naming(cli):
    cli.lines("learn", "spam", stdin=mail(0))
    watch = f'[[watch]]\nmaildir = "Maildir"\nuser = "{ANN}"\n'
    cli.configure(watch)
    cli.box.put("Tax", mail(1))
    cli.lines("train")
    cli.lines("learn", "Tax", stdin=mail(2))
    assert [cli.label(mail(1), ANN), cli.label(mail(2), ANN), cli.label(mail(1))] == ["tax", "tax", None]
    assert cli.lines("forget", stdin=mail(0)) == ["1 forgotten, 0 unchanged"]
    for other, is_anns in (("", True), (watch, True), ('[[watch]]\nmaildir = "mail/{user}"', False)):
        cli.configure(watch + other)
        for command in ("classify", "explain"):
            assert ("tax=" in cli.lines(command, stdin=mail(3))[0]) == is_anns


def test_an_account_is_downloaded_once_and_left_as_it_was(cli, tmp_path, monkeypatch):
    spool = tmp_path / "spool"
    monkeypatch.setattr("signal.signal", lambda *_: None)
    spool.mkdir()
    (tmp_path / "password").write_text(PASSWORD)
    with Dovecot(sieve=False) as server:
        monkeypatch.setenv("TMPDIR", str(spool))
        monkeypatch.setattr("tempfile.tempdir", None)
        url, client = f"imap://127.0.0.1:{server.imap_port}", server.client()
        cli.configure(f'[[watch]]\nimap = "{url}"\nuser = "{ANN}"\npassword_file = "password"')
        client.create_folder("Junk")
        for number in range(12):
            client.append("Junk" if number % 2 else "INBOX", mail(number), [rb"\Seen"] * (number > 0))
        lines = cli.lines("train", url)
        assert sorted(lines) == [
            "11 learned, 0 relabelled, 0 unchanged",
            "INBOX: ham; 5 learned, 1 unread",
            "Junk: spam; 6 learned",
        ]
        eventually(lambda: "body_count=12 " in server.log)
        client.select_folder("INBOX")
        assert client.search("UNSEEN") == [1]
        client.move([2], "Junk")
        assert cli.lines("train")[-1] == "0 learned, 1 relabelled, 10 unchanged"
        assert cli.label(mail(2), ANN) == "spam"
        assert "11 messages" in "\n".join(cli.lines("evaluate", url.replace("//", f"//{ANN}@")))
        for wrong in (url.replace("//", "//bob@"), url.replace("//", "//ann:secret@")):
            result = cli.run("train", wrong)
            assert result.exit_code == 1 and "secret" not in result.stderr
    assert list(spool.iterdir()) == []


def test_filter_knows_the_only_watched_users_folders(cli):
    cli.configure(f'[[watch]]\nmaildir = "Maildir"\nuser = "{ANN}"')
    cli.lines("learn", "tax", stdin=mail(1))
    assert b"tax=" in nbfilter("--config", cli.config, "filter", stdin=mail(2)).stdout


def test_the_manuals_lessons_reach_the_configs_database(cli, monkeypatch):
    monkeypatch.setenv("NBFILTER_CONFIG", str(cli.config))
    mails = {"offer": mail(1), "invoice": mail(2), "note": mail(3)}
    exec(recipe("python.md", "lessons.py"), dict(mails))
    assert [cli.label(raw, ANN) for raw in mails.values()] == ["spam", "work/bills", "ham"]


def test_removing_a_user_erases_where_their_mail_lay_each_time(cli):
    cli.box.put("Junk", mail(1))
    for _ in range(2):
        assert cli.train("--user", ANN)[-1].startswith("1 learned")
        with Filter(cli.database) as model:
            model.remove_user(ANN)
        assert not any(b'"sightings"' in line for line in cli.export())


@given(
    st.lists(
        st.lists(st.sampled_from([b"", b"From me", b"From: x", b"a: b", b"text"])), min_size=2, max_size=5
    )
)
def test_an_mbox_is_split_at_its_messages_whatever_their_text(bodies):
    mails = [mail(number) + b"".join(line + b"\n" for line in body) for number, body in enumerate(bodies)]
    piped = io.TextIOWrapper(io.BytesIO(b"".join(FROM_LINE + raw + b"\n" for raw in mails)))
    with mock.patch("sys.stdin", piped):
        assert [source.read() for source in piped_messages(Counter())] == mails
