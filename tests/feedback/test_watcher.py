import errno
import logging
import shutil
import threading
import time
from contextlib import contextmanager

import pytest
from watchdog.observers import Observer

from nbfilter.config.folders import Watch
from nbfilter.config.settings import Config
from nbfilter.engine.filter import Filter
from nbfilter.feedback import comparison, events, watcher
from nbfilter.mailboxes.template import expand
from tests.support.maildirs import Maildir, mail, tagged

USER = "ann@example.org"


@pytest.fixture
def mail_filter(tmp_path):
    with Filter(str(tmp_path / "model.db")) as mail_filter:
        yield mail_filter


@contextmanager
def watching(mail_filter, maildir, user=None):
    running = watcher.Watcher(Config(watch=(Watch(str(maildir), user),)), mail_filter)
    running.start()
    try:
        yield
    finally:
        running.stop()


def until(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def catch_up(box, mail_filter, n, user=USER):
    """Wait until the watcher has seen everything so far."""
    box.put("Junk", tagged(mail(n), "ham"))
    until(lambda: mail_filter.label_of(mail(n), user) == "spam")


@pytest.mark.parametrize("template", ["mail/{user}", "home/{domain}/{local}/Maildir"])
def test_new_user_moves_mail_at_once(tmp_path, mail_filter, template, caplog):
    caplog.set_level(logging.INFO)
    with watching(mail_filter, tmp_path / template):
        box = Maildir(expand(str(tmp_path / template), USER))
        catch_up(box, mail_filter, 0)
        file = box.move(box.put("Junk", tagged(mail(1), "spam")), "INBOX")
        until(lambda: mail_filter.label_of(mail(1), USER) == "ham")
        box.move(file, "Junk")
        until(lambda: mail_filter.label_of(mail(1), USER) == "spam")
    assert f"relabelled user='{USER}' was='ham' now='spam'" in caplog.text


def test_a_watch_that_matches_nothing_says_so_at_the_start(tmp_path, mail_filter, caplog):
    template = f"{tmp_path}/vmail/{{domain}}/{{local}}"
    with watching(mail_filter, template):
        assert f"no Maildir matches '{template}' yet" in caplog.text
    Maildir(tmp_path / "vmail/example.org/ann/Maildir")
    with watching(mail_filter, template):
        assert f"'{template}/Maildir' would match" in caplog.text
    caplog.clear()
    with watching(mail_filter, f"{template}/Maildir"):
        assert "no Maildir" not in caplog.text


def test_a_watch_on_mboxes_says_that_it_cannot_follow_them(tmp_path, mail_filter, caplog):
    (tmp_path / "boxes").mkdir()
    (tmp_path / "boxes/Inbox").write_bytes(b"From - Sat Jan  2 14:25:20 2027\n" + mail(1))
    with watching(mail_filter, tmp_path / "boxes"):
        assert "only those can be watched" in caplog.text


def test_move_while_stopped(tmp_path, mail_filter):
    box = Maildir(tmp_path / "mail")
    file = box.put("Junk", tagged(mail(1), "spam"))
    with watching(mail_filter, box.root):
        catch_up(box, mail_filter, 0, None)
    box.move(file, "INBOX")
    with watching(mail_filter, box.root):
        until(lambda: mail_filter.label_of(mail(1), None) == "ham")


def test_maildir_deleted_and_made_again(tmp_path, mail_filter):
    with watching(mail_filter, tmp_path / "mail", USER):
        catch_up(Maildir(tmp_path / "mail"), mail_filter, 0)
        shutil.rmtree(tmp_path / "mail")
        box = Maildir(tmp_path / "mail")
        catch_up(box, mail_filter, 1)
        catch_up(box, mail_filter, 2)


def test_polls_past_the_watch_limit(tmp_path, mail_filter, monkeypatch, caplog):
    def refuse(*args, **options):
        raise OSError(errno.ENOSPC, "inotify watch limit reached")

    monkeypatch.setattr(Observer, "schedule", refuse)
    monkeypatch.setattr(watcher, "POLL_SECONDS", 0.05)
    box = Maildir(tmp_path / "mail")
    with watching(mail_filter, box.root, USER):
        catch_up(box, mail_filter, 0)
        catch_up(box, mail_filter, 1)
    assert "watch limit" in caplog.text


def test_watch_limit_reached_while_running(tmp_path, mail_filter, monkeypatch, caplog):
    def refuse(*args):
        raise OSError(errno.ENOSPC, "inotify watch limit reached")

    monkeypatch.setattr(watcher, "RESCAN_SECONDS", 0.2)
    box = Maildir(tmp_path / "mail")
    with watching(mail_filter, box.root, USER):
        catch_up(box, mail_filter, 0)
        monkeypatch.setattr("watchdog.observers.inotify_c.InotifyFD.add_callback", refuse)
        box.folder("Spam")
        until(lambda: "watch limit" in caplog.text)
        box.put("Spam", tagged(mail(1), "ham"))
        until(lambda: mail_filter.label_of(mail(1), USER) == "spam")


def test_lost_events(tmp_path, mail_filter, monkeypatch, caplog):
    monkeypatch.setattr(events, "_MOST_PATHS", 0)
    box = Maildir(tmp_path / "mail")
    with watching(mail_filter, box.root, USER):
        catch_up(box, mail_filter, 0)
        catch_up(box, mail_filter, 1)
    assert "events were lost" in caplog.text


def test_dead_observer_is_replaced(tmp_path, mail_filter, monkeypatch, caplog):
    box, deaths = Maildir(tmp_path / "mail"), []
    monkeypatch.setattr(threading, "excepthook", deaths.append)
    with watching(mail_filter, box.root, USER):
        catch_up(box, mail_filter, 0)
        with monkeypatch.context() as patch:
            patch.delattr(events, "_matters")
            box.put("Junk", tagged(mail(1), "ham"))
            until(lambda: deaths)
        until(lambda: mail_filter.label_of(mail(1), USER) == "spam")
        catch_up(box, mail_filter, 2)
    assert "observer died" in caplog.text


def test_first_looks_that_are_held_back_all_end(tmp_path, mail_filter, monkeypatch):
    monkeypatch.setattr(watcher, "FIRST_LOOKS_AT_ONCE", 1)
    monkeypatch.setattr(comparison, "BATCH", 1)
    users = [f"user{n}@example.org" for n in range(3)]
    for user in users:
        box = Maildir(tmp_path / "mail" / user)
        for n in range(3):
            box.put("Junk", mail(n))
    with watching(mail_filter, tmp_path / "mail/{user}"):
        until(lambda: mail_filter.classes_by_user() == {user: {"spam": 3} for user in users})
