"""`sort` against a real Dovecot and a real mbsync, with kills and dropped connections."""

import os
import re
import shutil
import signal
import subprocess
from itertools import count

import pytest
from click.testing import CliRunner

from nbfilter.cli.root import root
from nbfilter.config.folders import Watch
from nbfilter.daemon.doctor.accounts import check_account
from nbfilter.engine.filter import Filter
from nbfilter.lessons import Folder, Lesson
from tests.support.daemon import EXECUTABLE, PATIENCE, Daemon, eventually
from tests.support.dovecot import PASSWORD, Dovecot
from tests.support.imap_proxy import ImapProxy
from tests.support.letters import crlf_letter
from tests.support.mbsync import mbsync_settings
from tests.support.servers import require

USER = "ann@example.org"
FOLDER = "Reçus"
SPAM, RECEIPT, HAM, DELETED = (
    crlf_letter(*each) for each in (("spam", 100), ("receipts", 100), ("ham", 100), ("spam", 101))
)
PREFIXED = "prefixed@example.org"
NUMBERS = count()


class Account:
    def __init__(self, server, folder, database, login=None, prefix=""):
        self.server, self.folder, self.database = server, folder, database
        self.login = login or f"user{next(NUMBERS)}@example.org"
        self.client = server.client(self.login)
        self.client.create_folder(prefix + FOLDER)
        (folder / "password").write_text(PASSWORD)
        self.config = folder / "config.toml"
        self.configure(server.imap_port)

    def configure(self, port, move="true", more=""):
        self.config.write_text(
            f'database = "{self.database}"\nworkers = 1\n'
            f'[[watch]]\nimap = "imap://127.0.0.1:{port}"\nuser = "{USER}"\nlogin = "{self.login}"\n'
            f'password_file = "password"\nmove = {move}\n{more}'
        )

    def fill(self):
        self.client.append("INBOX", DELETED, [r"\Deleted"])
        for raw in (SPAM, RECEIPT, HAM):
            self.client.append("INBOX", raw, ["Work"])

    def run(self, *arguments):
        return CliRunner().invoke(root, ["--config", str(self.config), *map(str, arguments)])

    def sort(self, *arguments):
        return self.run("sort", *arguments)

    def start(self):
        return subprocess.Popen([EXECUTABLE, "--config", self.config, "sort"], stdout=subprocess.DEVNULL)

    def contents(self):
        """Each message's folder, bytes and flags."""
        found = []
        for *_, name in self.client.list_folders():
            self.client.select_folder(name, readonly=True)
            for items in self.client.fetch(self.client.search(), ["FLAGS", "BODY.PEEK[]"]).values():
                if items.get(b"BODY[]") is None:
                    continue  # It was moved away during the fetch (RFC 2180 section 4.1.3).
                raw = re.sub(rb"X-TUID: .*\n", b"", items[b"BODY[]"])
                found.append((name, raw, [flag for flag in items[b"FLAGS"] if flag != rb"\Recent"]))
        return sorted(found)

    def where(self, raw):
        return [name for name, body, _ in self.contents() if body.endswith(raw)]

    def drag(self, source, target):
        self.client.select_folder(source)
        self.client.move(self.client.search("UNDELETED"), target)

    def labels(self):
        with Filter(self.database) as model:
            return [model.label_of(raw, USER) for raw in (SPAM, RECEIPT, HAM)]


def filled(spam="Junk", receipt=FOLDER):
    kept = [(name, raw, [b"Work"]) for name, raw in ((spam, SPAM), (receipt, RECEIPT), ("INBOX", HAM))]
    return sorted([*kept, ("INBOX", DELETED, [rb"\Deleted"])])


@pytest.fixture(scope="module")
def server():
    users = {f"user{n}@example.org": "" for n in range(30)} | {PREFIXED: "namespace/inbox/prefix=INBOX."}
    with Dovecot(users, sieve=False) as server:
        yield server


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    path = tmp_path_factory.mktemp("trained") / "model.db"
    labels = {"spam": "spam", "ham": "ham", "receipts": Folder(FOLDER)}
    with Filter(path) as model:
        model.teach(
            [Lesson(crlf_letter(t, n), label, USER) for n in range(40) for t, label in labels.items()]
        )
    return path


@pytest.fixture
def account(server, trained, tmp_path):
    return Account(server, tmp_path, shutil.copy(trained, tmp_path))


def test_a_dry_run_a_run_and_an_undoing(account):
    account.fill()
    account.configure(account.server.imap_port, move="false")
    assert "set `move = true`" in account.sort().stderr
    dry = account.sort("--dry-run").stdout
    assert re.search(r"^would move to Junk\tspam [01]\.\d+\tsender2@spam.example\t\w", dry, re.M)
    assert "would make the folder Junk" in dry
    assert account.contents() == filled("INBOX", "INBOX")
    run = account.sort(f"imap://127.0.0.1:{account.server.imap_port}")
    assert run.stdout.endswith(f": 1 left (ham), 1 moved to Junk, 1 moved to {FOLDER}\n")
    assert "made the folder Junk" in run.stdout
    assert account.contents() == filled()
    assert account.sort("--undo", "1h").stdout.endswith(": 2 moved to INBOX\n")
    account.configure(account.server.imap_port)
    assert account.sort().stdout.endswith(": nothing to move\n")
    assert (account.contents(), account.labels()) == (filled("INBOX", "INBOX"), [None] * 3)


@pytest.mark.parametrize("step", ["SELECT", "UID MOVE", "UID COPY", "UID STORE", "UID EXPUNGE"])
def test_a_dropped_connection_loses_and_doubles_nothing(account, step):
    account.fill()
    with ImapProxy(account.server.imap_port, hidden=[] if step == "UID MOVE" else ["MOVE"]) as proxy:
        account.configure(proxy.port)
        for arguments, after in (([], filled()), (["--undo", "1h"], filled("INBOX", "INBOX"))):
            proxy.cut(step)
            assert "the connection was lost" in account.sort(*arguments).stderr
            assert account.sort(*arguments).exit_code == 0
            assert (account.contents(), account.labels()) == (after, [None] * 3)
    opened = None
    for command in proxy.commands:
        opened = command if command.startswith(("SELECT", "EXAMINE")) else opened
        assert command != "EXPUNGE" and (command != "CLOSE" or opened.startswith("EXAMINE"))


def test_a_kill_after_the_copy_leaves_no_double_even_if_the_user_moves_it(account):
    account.client.append("INBOX", SPAM)
    with ImapProxy(account.server.imap_port, hidden=["MOVE"]) as proxy:
        account.configure(proxy.port)
        proxy.cut("UID COPY", lambda: process.kill())
        process = account.start()
        assert process.wait(PATIENCE) == -signal.SIGKILL
        assert account.where(SPAM) == ["INBOX", "Junk"]
        account.drag("Junk", FOLDER)
        assert account.sort().exit_code == 0
    assert account.where(SPAM) == [FOLDER]


def test_spam_that_was_put_back_and_read_is_ham_to_neither_sort_nor_train(account):
    account.client.append("INBOX", SPAM)
    account.sort()
    account.sort("--undo", "1h")
    account.client.select_folder("INBOX")
    account.client.add_flags(account.client.search(), [r"\Seen"])
    for command in ("sort", "train"):
        assert account.run(command).exit_code == 0
        assert (account.where(SPAM), account.labels()[0]) == (["INBOX"], None)


def test_the_name_that_sort_prints_for_an_account_names_it(account):
    name = account.sort().stdout.rpartition(": ")[0]
    assert account.sort(name).stdout == f"{name}: nothing to move\n"
    assert "no [[watch]]" in account.sort(f"{name}:1").stderr


def test_train_lists_inbox_first_and_the_rest_by_name(account):
    for name in ("b", "Z", "a"):
        account.client.create_folder(name)
    names = [line.partition(":")[0] for line in account.run("train", "--dry-run").stdout.splitlines()]
    assert names == ["INBOX", *sorted(names[1:])] and {"a", "b", "Z"} < set(names)


@pytest.mark.parametrize(("move", "level"), [(True, "fault"), (False, "ok")])
def test_doctor_finds_a_server_that_cannot_move_safely(account, move, level):
    with ImapProxy(account.server.imap_port, hidden=["MOVE", "UIDPLUS"]) as proxy:
        login = {"user": account.login, "password_command": ("echo", PASSWORD)}
        *_, last = check_account(Watch(imap=f"imap://127.0.0.1:{proxy.port}", move=move, **login))
    assert (last.level, "neither MOVE nor UIDPLUS" in last.text) == (level, move)


def test_a_refused_move_is_reported_and_made_later(account):
    account.fill()
    folder = account.server.maildir(account.login) / ".Re&AOc-us"
    for part in ("tmp", "new", "cur"):
        (folder / part).chmod(0o500)
    result = account.sort()
    assert (result.exit_code, account.contents()) == (1, filled(receipt="INBOX"))
    assert f"cannot move mail from INBOX to {FOLDER}" in result.stderr
    for part in ("tmp", "new", "cur"):
        (folder / part).chmod(0o700)
    assert (account.sort().exit_code, account.contents()) == (0, filled())


def test_junk_is_made_under_the_servers_prefix(server, trained, tmp_path):
    account = Account(server, tmp_path, shutil.copy(trained, tmp_path), PREFIXED, "INBOX.")
    account.fill()
    assert account.sort().exit_code == 0
    assert (account.contents(), account.labels()) == (filled("INBOX.Junk", f"INBOX.{FOLDER}"), [None] * 3)


def test_a_server_that_cannot_move_safely_is_refused(account):
    account.fill()
    with ImapProxy(account.server.imap_port, hidden=["MOVE", "UIDPLUS"]) as proxy:
        account.configure(proxy.port)
        result = account.sort()
    assert (result.exit_code, account.contents()) == (1, filled("INBOX", "INBOX"))
    assert "neither MOVE nor UIDPLUS" in result.stderr


def test_the_daemon_files_new_mail_beside_other_sorters(account):
    with ImapProxy(account.server.imap_port, hidden=["MOVE"]) as proxy:
        listen = '[[listen]]\nprotocol = "spamd"\naddress = "127.0.0.1:0"\n'
        account.configure(proxy.port, more=f"poll_seconds = 300\n{listen}")
        with Daemon("--config", account.config):
            eventually(lambda: "IDLE" in proxy.commands)
            account.server.deliver(RECEIPT, account.login)
            eventually(lambda: account.where(RECEIPT) == [FOLDER])
            for number in range(200, 206):
                account.client.append("INBOX", crlf_letter("spam", number))
                assert account.sort().exit_code == 0
            account.drag(FOLDER, "INBOX")
            eventually(lambda: account.labels() == [None, "ham", None])
    assert [name for name, *_ in account.contents()] == ["INBOX"] + 6 * ["Junk"]


def test_the_daemon_sorts_dovecots_own_maildir(account):
    account.client.create_folder("Junk")
    account.client.append("Junk", crlf_letter("spam", 1), ["Other"])
    account.fill()
    account.contents()
    account.config.write_text(
        f'database = "{account.database}"\nworkers = 1\n'
        '[[listen]]\nprotocol = "spamd"\naddress = "127.0.0.1:0"\n'
        f'[[watch]]\nmaildir = "{account.server.maildir(account.login)}"\nuser = "{USER}"\nmove = true\n'
    )
    with Daemon("--config", account.config):
        eventually(lambda: all(each in account.contents() for each in filled()))
        account.server.deliver(later := crlf_letter("spam", 300), account.login)
        eventually(lambda: account.where(later) == ["Junk"])
    assert (len(account.contents()), account.labels()) == (6, [None] * 3)


@pytest.mark.parametrize("mover", ["maildir", "imap"])
def test_mbsync_carries_our_moves_and_neither_copy_learns_from_them(account, mover):
    local, settings = account.folder / "mail", account.folder / "mbsyncrc"
    local.mkdir()
    port = account.server.imap_port
    settings.write_text(mbsync_settings(port, account.login, local, "INBOX Junk", create="Both"))
    account.client.create_folder("Junk")
    # It has the UID in Junk that the new spam has in INBOX.
    account.client.append("Junk", old := crlf_letter("spam", 1))
    account.client.append("INBOX", SPAM)

    def sync_and_look():
        for directory in local.glob("*/[nc][eu][wr]"):
            os.utime(directory, (0, 0))  # mbsync would wait for the second of the last change to end.
        subprocess.run([require("mbsync"), "-c", settings, "-a"], check=True, capture_output=True)
        assert [account.sort("--dry-run", *name).exit_code for name in ([], [local])] == [0, 0]

    sync_and_look()
    assert account.sort(*[local] * (mover == "maildir")).stdout.endswith(": 1 moved to Junk\n")
    sync_and_look()
    sync_and_look()
    assert account.contents() == sorted([("Junk", old, []), ("Junk", SPAM, [])])
    files = [file for file in local.glob("*/[nc][eu][wr]/*") if b"<100@" in file.read_bytes()]
    assert ([file.parent for file in files], account.labels()) == ([local / "Junk/new"], [None] * 3)
    files[0].rename(local / "INBOX/new/put-back")
    sync_and_look()
    assert [account.sort(*name).exit_code for name in ([], [local])] == [0, 0]
    assert (account.where(SPAM), account.labels()) == (["INBOX"], ["ham", None, None])
