"""Restores, locks and steps of the clock in a Maildir."""

import shutil
import time

import pytest

from nbfilter.engine.filter import Filter
from nbfilter.errors import StoreError
from nbfilter.feedback import comparison, watcher
from nbfilter.monitor import Monitor
from tests.feedback.test_comparison import USER, Account
from tests.feedback.test_watcher import catch_up, until, watching
from tests.support.gmail import SPAM
from tests.support.maildirs import Maildir, mail, tagged

SOME = range(6)


class Errors(Monitor):
    def __init__(self):
        self.errors = []

    def watcher_failed(self, error):
        self.errors.append(error)


@pytest.fixture
def box(tmp_path):
    with Filter(":memory:", monitor=Errors()) as model:
        yield Account(tmp_path / "mail", model)


def junked_since_a_backup(box, tmp_path, look):
    files = [box.put("INBOX", tagged(mail(n), "ham"), "S") for n in range(12)]
    box.folder("Junk")
    look()
    shutil.copytree(box.root, tmp_path / "backup")
    junked = [box.move(files[n], "Junk") for n in SOME]
    look()
    return junked


def labels(box):
    return {box.label(mail(n)) for n in SOME}


@pytest.mark.parametrize("is_watched", [True, False])
@pytest.mark.parametrize("is_wiped", [True, False])
def test_only_what_differs_is_put_back(box, tmp_path, is_watched, is_wiped):
    """As `rsync -a --delete` does. The new files may well get the inodes of the old."""
    junked = junked_since_a_backup(box, tmp_path, box.look if is_watched else lambda: None)
    box.look()
    for file in junked:
        file.unlink()
    if is_wiped:
        box.look()
        box.look(after=7200)
    restored = [shutil.copy2(tmp_path / "backup/cur" / file.name, box.root / "cur") for file in junked]
    box.look()
    assert labels(box) == {"spam"}
    (notice,) = box.mail_filter.monitor.errors
    assert "6 messages in other folders keep their old lessons" in notice
    for file in restored:
        box.move(box.root / "cur" / file.rpartition("/")[2], "Receipts")
    box.look()
    assert labels(box) == {"receipts"}


def test_moving_to_a_new_disk_does_not_make_a_later_rescue_a_restore(box, tmp_path):
    junked = junked_since_a_backup(box, tmp_path, box.look)
    shutil.copytree(box.root, tmp_path / "new")
    shutil.rmtree(box.root)
    (tmp_path / "new").rename(box.root)
    box.look()
    for file in junked:
        box.move(file, "INBOX")
    box.look()
    assert (labels(box), box.mail_filter.monitor.errors) == ({"ham"}, [])


def test_a_class_follows_its_folder_through_a_migration(box, tmp_path):
    box.now = time.time()
    for n in range(12):
        box.put("Receipts" if n in SOME else "INBOX", mail(n), "S")
    box.look()
    box.mail_filter.forget(mail(11), USER)
    box.root.rename(tmp_path / "old")
    for n in range(12):
        box.put("Old.Bills" if n in SOME else "INBOX", mail(n), "S")
    box.look()
    assert (labels(box), box.classes(), box.label(mail(11))) == ({"old.bills"}, {"old.bills"}, None)
    assert box.mail_filter.status().restored == {USER: 6}
    box.mail_filter.remove_user(USER)
    assert box.mail_filter.status().restored == {}


def test_a_fresh_sync_of_gmail_teaches_nothing(box):
    folders = ["[Gmail].All Mail", "Receipts"]
    files = [box.put(folder, mail(n), "S") for n in SOME for folder in folders]
    box.folder(SPAM.replace("/", "."))
    box.look()
    for n in SOME:
        box.mail_filter.learn(mail(n), "spam", USER)
    for file in files:
        file.unlink()
    box.look()
    for folder in folders:
        for n in SOME:
            box.put(folder, mail(n), "S")
        box.look()
    box.look(after=7200)
    assert labels(box) == {"spam"}


@pytest.mark.parametrize("tag", [None, "ham"])
def test_a_first_look_leaves_what_was_forgotten(box, tag):
    for n in (1, 2):
        box.put("INBOX", tagged(mail(n), tag) if tag else mail(n), "S")
    box.mail_filter.learn(mail(1), "ham", USER)
    box.mail_filter.forget(mail(1), USER)
    assert (box.look(), box.label(mail(2))) == (None, "ham")


def test_a_restore_under_the_running_watcher(tmp_path):
    with Filter(str(tmp_path / "model.db")) as model:
        box, numbers = Account(tmp_path / "mail", model), iter(range(100, 200))
        with watching(model, box.root, USER):
            junked_since_a_backup(box, tmp_path, lambda: catch_up(box, model, next(numbers)))
            shutil.rmtree(box.root)
            shutil.copytree(tmp_path / "backup", box.root)
            until(lambda: model.status().restored == {USER: 6})
        assert labels(box) == {"spam"}


def test_a_rescue_outlasts_a_lock(tmp_path, monkeypatch):
    monkeypatch.setattr(watcher, "POLL_SECONDS", 0.05)
    box = Maildir(tmp_path / "mail")
    with Filter(str(tmp_path / "model.db"), monitor=Errors()) as model, watching(model, box.root, USER):
        catch_up(box, model, 0)

        def locked():
            raise StoreError("the database is locked")

        with monkeypatch.context() as patch:
            patch.setattr(model._database, "writing", locked)
            seen = box.put("Junk", tagged(mail(1), "spam"))
            until(lambda: model.monitor.errors)
            box.put("INBOX", seen.read_bytes())
            seen.unlink()
            box.move(box.put("Junk", tagged(mail(2), "spam")), "INBOX")
            failures = len(model.monitor.errors)
            until(lambda: len(model.monitor.errors) > failures + 2)
        until(lambda: model.label_of(mail(1), USER) == model.label_of(mail(2), USER) == "ham")


def test_an_import_whose_signs_come_late(box, tmp_path):
    junked = junked_since_a_backup(box, tmp_path, box.look)
    for file in sorted((tmp_path / "backup/cur").iterdir()):
        box.put("INBOX", file.read_bytes(), "S")
        box.look()
    for file in junked:
        file.unlink()
    box.look()
    assert labels(box) == {"spam"}


def test_signs_beyond_the_first_batch(box, tmp_path, monkeypatch):
    monkeypatch.setattr(comparison, "BATCH", len(SOME))
    junked_since_a_backup(box, tmp_path, box.look)
    for file in list(box.root.glob("**/cur/*")):
        file.unlink()
    for file in sorted((tmp_path / "backup/cur").iterdir()):
        box.put("INBOX", file.read_bytes(), "S")
    box.look()
    assert labels(box) == {"spam"}


def test_a_rescue_by_copying_and_flagging_that_only_events_saw(box):
    box.folder("Junk")
    box.look()
    file = box.put("Junk", tagged(mail(1), "spam"), "")
    assert box.look(touched=[file, box.copy(file, "INBOX"), box.flag(file, "T")]) == "ham"


def test_a_rescue_whose_events_come_after_a_listing(box):
    box.folder("Junk")
    box.look()
    file = box.put("Junk", tagged(mail(1), "spam"))
    events = [file, box.move(file, "INBOX")]
    assert (box.look(), box.look(touched=events)) == (None, "ham")
    box.mail_filter.forget(mail(1), USER)
    assert box.look(touched=events) is None
