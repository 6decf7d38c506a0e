"""The daemon watches Maildirs that a real Dovecot keeps, while a real IMAP client moves mail about."""

import itertools
import re
from contextlib import contextmanager

import pytest
from imapclient import SEEN

from nbfilter import Filter
from tests.support.daemon import EXECUTABLE, Daemon, eventually
from tests.support.dovecot import ANN, Dovecot
from tests.support.letters import letter
from tests.support.maildirs import mail, tagged
from tests.support.servers import require

BOB = "bob@example.org"
STORAGE = {
    "plain": "",
    "fs": "mail=maildir:~/Maildir:LAYOUT=fs",
    "utf8": "mail=maildir:~/Maildir:UTF-8",
    "fs-utf8-gzip": "mail=maildir:~/Maildir:LAYOUT=fs:UTF-8 zlib_save=gz",
    "bzip2": "zlib_save=bz2",
    "zstd": "zlib_save=zstd",
    "copies": "maildir_copy_with_hardlinks=no",
}
FILING = """require ["fileinto", "mailbox"];
if header :is "X-NBFilter-Class" "spam" { fileinto :create "Junk"; stop; }
if header :is "X-NBFilter-Folder" "Receipts" { fileinto :create "Receipts"; stop; }
if header :contains "Subject" "by my rule" { fileinto :create "Receipts"; }
"""
_numbers = itertools.count(1000)


class Person:
    def __init__(self, server, model, user):
        self.server, self.model, self.user = server, model, user
        server.sieve(FILING, user)
        self.imap = server.client(user)
        self.imap.select_folder("INBOX")
        self.separator = self.imap.list_folders()[0][1].decode()
        for folder in ("Junk", "Trash", "Archive", "Markers"):
            self.imap.create_folder(folder)

    def gets(self, label="ham", raw=None, folder=None):
        raw = raw or mail(next(_numbers))
        self.server.deliver(tagged(raw, label, folder), self.user)
        return raw

    def finds(self, raw, folder):
        self.imap.select_folder(folder)
        return self.imap.search(["HEADER", "Message-ID", re.search(rb"Message-ID: (\S+)", raw)[1]])

    def moves(self, raw, *path):
        for source, target in itertools.pairwise(path):
            if not self.imap.folder_exists(target):
                self.imap.create_folder(target)
            (uid,) = self.finds(raw, source)
            self.imap.move(uid, target)

    def deletes(self, raw, folder):
        self.imap.delete_messages(self.finds(raw, folder))
        self.imap.expunge()

    def flags(self, raw, folder, flag):
        self.imap.add_flags(self.finds(raw, folder), [flag])

    def settle(self):
        """Wait until the daemon has dealt with all that was done. A second look follows the first's end."""
        for _ in range(2):
            marker = mail(next(_numbers))
            self.imap.append("Markers", marker)
            eventually(lambda marker=marker: self.model.label_of(marker, self.user))

    def labels(self, mails):
        self.settle()
        return [self.model.label_of(raw, self.user) for raw in mails]

    def label(self, raw):
        return self.labels([raw])[0]

    def classes(self):
        self.settle()
        return set(self.model.classify(mail(0), self.user).posteriors) - {"spam", "ham", "markers"}


class Site:
    def __init__(self, folder, server, model):
        self.config, self.server, self.model = folder / "config.toml", server, model
        self.config.write_text(
            'database = "model.db"\nworkers = 1\n[[listen]]\naddress = "127.0.0.1:0"\n'
            f'next_hop = "maildir:unused"\n[[watch]]\nmaildir = "{server.maildirs}"\n'
        )

    def person(self, user=ANN):
        return Person(self.server, self.model, user)

    def newcomer(self, fields=""):
        user = f"user{next(_numbers)}@example.org"
        self.server.add_user(user, fields)
        person = self.person(user)
        person.settle()
        return person

    def daemon(self, **options):
        return Daemon("--config", self.config, **options)


@contextmanager
def new_site(folder):
    with Dovecot({BOB: ""}) as server, Filter(folder / "model.db") as model:
        yield Site(folder, server, model)
        assert model.verify() == []


@pytest.fixture
def site(tmp_path):
    """The daemon is not running."""
    with new_site(tmp_path) as site:
        yield site


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    with new_site(tmp_path_factory.mktemp("site")) as site, site.daemon() as site.running:
        yield site
        assert not re.search("Traceback|ERROR|Warning", site.running.output)


@pytest.fixture(scope="module", params=STORAGE)
def stored(live, request):
    """A user whose Maildir is made while the daemon runs, in each way that Dovecot can store it."""
    return live.newcomer(STORAGE[request.param])


def test_move(stored):
    paths = {
        ("INBOX", "Junk"): "spam",
        ("Junk", "INBOX"): "ham",
        ("Junk", "Archive"): "ham",
        ("Junk", "Trash"): None,
        ("Junk", f"Junk{stored.separator}Old"): "spam",
        ("INBOX", "Indésirables"): "spam",
        ("INBOX", "Счета"): "счета",
    }
    mails = {path: stored.gets("spam" if path[0] == "Junk" else "ham") for path in paths}
    assert stored.labels(mails.values()) == [None] * len(paths)
    for path, raw in mails.items():
        stored.moves(raw, *path)
    assert stored.labels(mails.values()) == list(paths.values())


def test_trash_and_expunge_leave_the_label(stored):
    raw = stored.gets()
    stored.settle()
    stored.moves(raw, "INBOX", "Junk")
    assert stored.label(raw) == "spam"
    stored.moves(raw, "Junk", "Trash")
    assert stored.label(raw) == "spam"
    stored.deletes(raw, "Trash")
    assert stored.label(raw) == "spam"


def test_copy_then_expunge(stored):
    wanted, unwanted = stored.gets("spam"), stored.gets()
    stored.settle()
    stored.imap.copy(stored.finds(wanted, "Junk"), "INBOX")
    stored.imap.copy(stored.finds(unwanted, "INBOX"), "Junk")
    assert stored.labels([wanted, unwanted]) == [None, "spam"]
    stored.deletes(wanted, "Junk")
    assert stored.label(wanted) == "ham"


def test_append_with_a_header_added_then_delete(stored):
    raw = stored.gets("spam")
    stored.settle()
    (fetched,) = stored.imap.fetch(stored.finds(raw, "Junk"), ["BODY.PEEK[]"]).values()
    stored.imap.append("INBOX", b"X-TUID: h2Kq9\r\n" + fetched[b"BODY[]"])
    assert stored.label(raw) is None
    stored.deletes(raw, "Junk")
    assert stored.label(raw) == "ham"


def test_keywords_and_answers(stored):
    cases = [
        ("ham", "INBOX", "$Junk", "spam"),
        ("ham", "INBOX", "Junk", "spam"),
        ("spam", "Junk", "$NotJunk", "ham"),
        ("spam", "Junk", "NonJunk", "ham"),
        ("ham", "INBOX", "\\Answered", "ham"),
        ("spam", "Junk", "\\Answered", None),
        ("ham", "INBOX", "\\Seen", "ham"),
    ]
    mails = [stored.gets(case[0]) for case in cases]
    stored.settle()
    for raw, (_, folder, flag, _) in zip(mails, cases, strict=True):
        stored.flags(raw, folder, flag)
    assert stored.labels(mails) == [case[3] for case in cases]


def test_folder_renamed_then_put_in_trash(stored):
    raw, other = stored.gets(), stored.gets()
    stored.settle()
    stored.moves(raw, "INBOX", "Reçus")
    stored.moves(other, "INBOX", "Travel")
    assert {"reçus", "travel"} <= stored.classes()
    stored.imap.rename_folder("Reçus", "領収書")
    assert stored.label(raw) == "領収書"
    stored.imap.rename_folder("領収書", f"Trash{stored.separator}領収書")
    stored.imap.delete_folder("Travel")
    assert not {"reçus", "領収書", "travel"} & stored.classes()
    assert stored.labels([raw, other]) == [f"trash{stored.separator}領収書", "travel"]
    stored.imap.rename_folder(f"Trash{stored.separator}領収書", "Back")
    assert "back" in stored.classes()


def test_a_folder_dragged_into_archive_and_back_files_again(stored):
    for number in range(8):
        stored.imap.append("Archive", letter("ham", number))
        stored.moves(stored.gets(raw=letter("receipts", number)), "INBOX", "Receipts")

    def filed_in():
        stored.settle()
        return stored.model.classify(letter("receipts", 50), stored.user).folder

    assert filed_in() == "Receipts"
    stored.imap.select_folder("INBOX")
    stored.imap.rename_folder("Receipts", f"Archive{stored.separator}Receipts")
    assert filed_in() is None
    stored.imap.rename_folder(f"Archive{stored.separator}Receipts", "Receipts")
    assert filed_in() == "Receipts"


def test_deliveries(live):
    ann = live.newcomer()
    ours = ann.gets("receipts", folder="Receipts")
    hers = ann.gets(raw=mail(1).replace(b"note 1", b"by my rule"))
    twice = ann.gets()
    ann.settle()
    ann.moves(twice, "INBOX", "Junk")
    ann.settle()
    ann.gets(raw=twice)
    ann.deletes(twice, "Junk")
    assert ann.labels((ours, hers, twice)) == [None, "receipts", "spam"]


def test_two_users_disagree(live):
    ann, bob, raw = live.newcomer(), live.newcomer(), letter("travel")
    ann.gets("ham", raw)
    bob.gets("spam", raw)
    assert (ann.label(raw), bob.label(raw)) == (None, None)
    ann.moves(raw, "INBOX", "Junk")
    bob.moves(raw, "Junk", "INBOX")
    assert (ann.label(raw), bob.label(raw)) == ("spam", "ham")
    assert [live.model.classify(raw, person.user).label for person in (ann, bob)] == ["spam", "ham"]
    receipt = rf"user='{ann.user}' was=None now='spam' hint=False verdict='\w+' before=(\S+) after=(\S+)"
    before, after = map(float, re.search(receipt, live.running.output).groups())
    assert before < after <= 1


def test_moves_while_the_daemon_is_down(site):
    ann = site.person()
    with site.daemon():
        ann.settle()
        missed, caught = ann.gets(), ann.gets("spam")
        ann.settle()
    new_missed, new_caught, untouched = ann.gets(), ann.gets("spam"), ann.gets("spam")
    ann.flags(new_caught, "Junk", SEEN)
    for raw in (missed, new_missed):
        ann.moves(raw, "INBOX", "Junk")
    for raw in (caught, new_caught):
        ann.moves(raw, "Junk", "INBOX")
    with site.daemon():
        labels = ann.labels((missed, new_missed, caught, new_caught, untouched))
    assert labels == ["spam", "spam", "ham", "ham", None]


def test_first_look(site):
    ann = site.person()
    read, unread, filed, moved = (ann.gets(label) for label in ("ham", "ham", "spam", "ham"))
    ann.server.deliver(untagged := mail(1))
    for raw in (read, untagged):
        ann.flags(raw, "INBOX", SEEN)
    ann.moves(moved, "INBOX", "Junk")
    site.model.learn(untagged, "spam", ANN)
    ann.server.deliver(old := mail(2))
    ann.flags(old, "INBOX", SEEN)
    with site.daemon():
        labels = ann.labels((read, unread, filed, moved, untagged, old))
    assert labels == ["ham", None, None, "spam", "spam", "ham"]


def test_without_sorting_every_folder_is_ham(site):
    site.config.write_text(site.config.read_text() + "[folders]\nsort = false\n")
    ann = site.person()
    with site.daemon():
        raw = ann.gets("spam")
        ann.settle()
        ann.moves(raw, "Junk", "Receipts")
        assert (ann.label(raw), ann.classes()) == ("ham", set())


def test_what_cannot_be_read_is_logged_and_the_rest_learned(site, tmp_path):
    # The daemon is root, but bound by permissions like anyone else. Ann's Maildir is opened to it.
    bound = tmp_path / "bound"
    setpriv = require("setpriv", root=True)
    bound.write_text(
        f'#!/bin/sh\nexec {setpriv} --bounding-set=-dac_override,-dac_read_search {EXECUTABLE} "$@"'
    )
    bound.chmod(0o755)
    ann, _ = site.person(), site.person(BOB)
    ann.imap.create_folder("Private")
    ann.imap.append("Junk", mail(1))
    (closed,) = site.server.maildir().glob(".Junk/new/*")
    ann.imap.append("Junk", mail(2))
    for path in (site.server.maildir(), *site.server.maildir().rglob("*")):
        path.chmod(0o700 if path == closed or path.name == ".Private" else 0o755)
    with site.daemon(executable=bound) as daemon:
        assert ann.labels([mail(1), mail(2)]) == [None, "spam"]
        assert f"no permission to read '{site.server.maildir(BOB)}'" in daemon.output
        assert "cannot list folder 'Private'" in daemon.output
        assert "cannot read a message in 'Junk'" in daemon.output
        site.server.maildir().chmod(0o700)
        eventually(lambda: f"no permission to read '{site.server.maildir()}'" in daemon.output)
