"""The printed rules, run by the real Dovecot Sieve and procmail."""

import os
import subprocess

import pytest

from nbfilter.config.listen import Headers
from nbfilter.mailboxes.maildir import directory_name
from nbfilter.message.tagging import tag
from nbfilter.verdict import Verdict
from tests.support.daemon import PATIENCE, nbfilter
from tests.support.dovecot import Dovecot
from tests.support.maildirs import Maildir, mail
from tests.support.recipes import recipe
from tests.support.servers import require

CONFIG = "ann's $settings.toml"
NAMES = [
    "Receipts",
    "Reçus & 領収書 of the whole year",
    'a"; discard; #\\',
    "${prefix}${1}$HOME",
    "`touch ran`; $(touch ran) | touch ran",
    "=?utf-8?q?Junk?=",
    " -two  spaces * ",
    "unsure",
]
NOWHERE = ["Missing", "receipts", "../other", "..", "/", "~", "*", "|touch ran", "Receipts\nx", "x" * 2000]


def filed(folder):
    return tag(mail(folder.encode().hex()[:60]), Verdict(folder.lower(), {}, folder), Headers())


def classed(label, *headers):
    return mail(label, f"X-NBFilter-Class: {label}", *headers)


STAYING = [
    mail("untagged"),
    mail("body") + b"X-NBFilter-Class: spam\nX-NBFilter-Folder: Receipts\n",
    classed("spam-reports"),
    *(classed(label, "X-NBFilter-Folder: Receipts") for label in ("ham", "unsure", "unscored")),
    *map(filed, NOWHERE),
]


def printed(*arguments):
    result = nbfilter(*arguments)
    assert result.returncode == 0, result
    return result.stdout.decode()


def counts(client):
    names = [name for flags, _, name in client.list_folders() if rb"\Noselect" not in flags]
    return {name: client.folder_status(name, "MESSAGES")[b"MESSAGES"] for name in names}


@pytest.mark.parametrize(
    ("config", "prefix", "nested"),
    [
        ("", "", "Work.Bills.Paid"),
        ("mail_location = maildir:~/Maildir:LAYOUT=fs", "", "Work/Bills/Paid"),
        ("namespace inbox {\n separator = /\n}", "", "Work/Bills/Paid"),
        ("namespace inbox {\n prefix = INBOX.\n separator = .\n}", "INBOX.", "Work.Bills.Paid"),
    ],
    ids=["maildir++", "fs", "slashes", "prefix"],
)
def test_sieve_files_into_folders_made_later_and_nowhere_else(config, prefix, nested):
    with Dovecot(config=config) as server:
        server.sieve(printed("rules", "sieve", "--prefix", prefix))
        client = server.client()
        made = [prefix + name for name in (*NAMES, nested, "Indésirables")]
        for name in made:
            client.create_folder(name)
        on_disk = "Work/Bills/Paid" if "LAYOUT" in config else "Work.Bills.Paid"
        for raw in (*map(filed, [*NAMES, on_disk]), classed("spam"), *STAYING):
            server.deliver(raw)
        assert counts(client) == dict.fromkeys(made, 1) | {"INBOX": len(STAYING)}
        assert not (server.home() / ".dovecot.sieve.log").exists()


@pytest.mark.parametrize("spam", ["""['Bad "${folder}\\', "Junk"]""", "[]"])
def test_sieve_takes_the_spam_folder_from_the_settings(spam, tmp_path):
    (tmp_path / "c.toml").write_text(f"[folders]\nspam = {spam}\n")
    with Dovecot() as server:
        server.sieve(printed("--config", tmp_path / "c.toml", "rules", "sieve"))
        client = server.client()
        server.deliver(classed("spam"))
        assert counts(client) == {"INBOX": 1}
        for name in ("Junk", 'Bad "${folder}\\', "Receipts"):
            client.create_folder(name)
        server.deliver(classed("spam"))
        server.deliver(filed("Receipts"))
        bad = int(spam != "[]")
        assert counts(client) == {"INBOX": 2 - bad, "Junk": 0, 'Bad "${folder}\\': bad, "Receipts": 1}


def test_the_manuals_script_for_everyone_runs_after_a_users_own():
    server = Dovecot(config=recipe("filing.md", "filing.conf", {"/etc/dovecot/sieve": "@ROOT@/sieve"}))
    (server.directory(server.root / "sieve") / "nbfilter.sieve").write_text(printed("rules", "sieve"))
    with server:
        server.sieve('require "fileinto"; if exists "X-Mine" { fileinto "Mine"; }')
        client = server.client()
        client.create_folder("Mine")
        for raw in (classed("spam"), classed("spam", "X-Mine: yes"), classed("ham")):
            server.deliver(raw)
        assert counts(client) == {"INBOX": 1, "Junk": 1, "Mine": 1}


@pytest.fixture
def procmail(tmp_path):
    """Delivers by the manual's procmailrc."""
    program, home = require("procmail"), tmp_path / "home"
    home.mkdir()
    (home / CONFIG).write_text('database = "model.db"\n[folders]\nspam = ["Bad", "Junk"]\n')
    (home / ".nbfilter.rc").write_text(printed("--config", home / CONFIG, "rules", "procmail"))

    def deliver(raw):
        (home / "rc").write_text(recipe("filing.md", "procmailrc"))
        before = set(tmp_path.rglob("*"))
        arguments = [program, "-m", f"HOME={home}", f"ORGMAIL={home}/lost", home / "rc"]
        subprocess.run(arguments, input=raw, cwd=home, check=True, timeout=PATIENCE)
        (new,) = set(tmp_path.rglob("*")) - before
        assert new.read_bytes().rstrip().endswith(raw.rstrip())
        return new.parent.parent

    deliver.home = home
    return deliver


@pytest.mark.parametrize("layout", ["++", "fs"])
def test_procmail_files_into_folders_made_later(procmail, layout):
    box = Maildir(procmail.home / "Maildir", layout)
    for name in [*NAMES, "Work.Bills" if layout == "++" else "Work/Bills"]:
        folder = box.folder(directory_name(name)[1:])
        assert procmail(filed(name)) == folder
    assert procmail(classed("spam")) == box.root
    for name in ("Junk E-mail", "Bad"):
        folder = box.folder(name)
        assert procmail(classed("spam")) == folder
    assert procmail(filed("Receipts").replace(b"\n", b"\r\n")) == box.path("Receipts")
    assert procmail(filed("Receipts") + b"long\n" * 100_000) == box.path("Receipts")


def test_procmail_leaves_the_rest_in_inbox(procmail):
    box = Maildir(procmail.home / "Maildir", "fs")
    for name in ("Receipts", "Junk"):
        box.folder(name)
    os.symlink(Maildir(procmail.home / "other").root, box.root / "Link")
    for raw in (*STAYING, filed("Link")):
        assert procmail(raw) == box.root
    (procmail.home / CONFIG).write_text("broken")
    assert procmail(filed("Receipts")) == box.root
