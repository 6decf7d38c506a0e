import os

import pytest

from nbfilter.config.folders import Folders
from nbfilter.errors import InputError
from nbfilter.mailboxes import maildir
from nbfilter.mailboxes.delivery import deliver
from nbfilter.mailboxes.maildir import is_maildir
from nbfilter.verdict import Verdict
from tests.support.maildirs import Maildir

DATA = b"Subject: a\r\n\r\nb\r\n"


def folder_of(root, label, folder=None, folders=None):
    file = deliver(root, DATA, Verdict(label, {}, folder), folders or Folders(), create=True)
    assert file.read_bytes() == b"Subject: a\n\nb\n"
    assert (file.parent.name, file.stat().st_mode & 0o777) == ("new", 0o600)
    return str(file.parent.parent.relative_to(root))


def test_new_maildir_is_ready_for_moves(tmp_path):
    assert folder_of(tmp_path / "mail/ann", "unsure") == "."
    assert set(maildir.folders(tmp_path / "mail/ann")) == {"INBOX", "Junk", "Trash"}


def test_missing_maildir_is_not_made_unasked(tmp_path):
    with pytest.raises(InputError):
        deliver(tmp_path / "ann", DATA, Verdict("ham", {}), Folders(), create=False)
    assert not is_maildir(tmp_path / "ann")


def test_spam_goes_to_the_folder_that_the_client_made(tmp_path):
    Maildir(tmp_path).folder("Ind&AOk-sirables")
    assert folder_of(tmp_path, "spam") == ".Ind&AOk-sirables"


def test_spam_folder_is_made_under_its_configured_name(tmp_path):
    assert folder_of(tmp_path, "spam", folders=Folders(spam=("Müll & Co",))) == ".M&APw-ll &- Co"


@pytest.mark.parametrize(("folder", "expected"), [("R&D.Sub", ".R&-D.Sub"), ("Gone", "."), ("../x", ".")])
def test_class_is_filed_only_into_a_folder_that_exists(tmp_path, folder, expected):
    Maildir(tmp_path).folder("R&-D.Sub")
    assert folder_of(tmp_path, "some-class", folder) == expected


def test_failed_write_leaves_nothing(tmp_path, monkeypatch):
    def full(_):
        raise OSError("No space left on device")

    Maildir(tmp_path)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        folder_of(tmp_path, "ham")
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
