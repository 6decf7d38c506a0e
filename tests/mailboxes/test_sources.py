import bz2
import gzip
import lzma
import pickle

import pytest
import zstandard

from nbfilter.errors import InputError
from nbfilter.mailboxes import compression, sources
from nbfilter.mailboxes.sources import messages
from tests.support.maildirs import Maildir, mail

FROM = b"From a@example.org Sat Jan  2 14:25:20 2027\n"
MAILS = [mail(1) + b"\nFrom here on\nNote: unquoted\n", mail(2), mail(3)]
MBOX = b"".join(FROM + raw + b"\n" for raw in MAILS)
PACKERS = [gzip.compress, bz2.compress, lzma.compress, zstandard.compress]


def read(path):
    return [pickle.loads(pickle.dumps(source)).read() for source in messages(path)]


@pytest.mark.parametrize("pack", [bytes, *PACKERS])
@pytest.mark.parametrize(("content", "expected"), [(MBOX, MAILS), (MAILS[0], MAILS[:1])])
def test_files(tmp_path, pack, content, expected):
    (tmp_path / "file").write_bytes(pack(content))
    assert read(tmp_path / "file") == expected


def test_mbox_saved_on_windows(tmp_path):
    (tmp_path / "box").write_bytes(b"\xef\xbb\xbf" + MBOX.replace(b"\n", b"\r\n"))
    assert read(tmp_path / "box") == [raw.replace(b"\n", b"\r\n") for raw in MAILS]


def test_mbox_quoting_is_undone(tmp_path):
    (tmp_path / "box").write_bytes(FROM + b"A: b\n\n>From me\n>>From you\n")
    assert read(tmp_path / "box") == [b"A: b\n\nFrom me\n>From you\n"]


@pytest.mark.parametrize("block", [1, 7, 100])
def test_separator_across_blocks(tmp_path, monkeypatch, block):
    monkeypatch.setattr(sources, "BLOCK_BYTES", block)
    (tmp_path / "box").write_bytes(MBOX * 10)
    assert read(tmp_path / "box") == MAILS * 10


def test_maildir_gives_only_its_own_mail(tmp_path):
    box = Maildir(tmp_path)
    box.put("INBOX", mail(1), "S")
    box.put("INBOX", gzip.compress(mail(2)))
    box.put("Junk", mail(3))
    assert read(tmp_path) == [mail(1), mail(2)]


def test_folder_in_order_of_number_without_bookkeeping(tmp_path):
    for name in ("10", "9", ".DS_Store", "Inbox.msf"):
        (tmp_path / name).write_bytes(mail(name))
    assert read(tmp_path) == [mail(9), mail(10)]


def test_missing_path(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        read(tmp_path / "none")


@pytest.mark.parametrize("pack", PACKERS)
@pytest.mark.parametrize("start", [b"", FROM])
def test_too_large_when_unpacked(tmp_path, monkeypatch, pack, start):
    monkeypatch.setattr(compression, "MESSAGE_BYTES", 10_000)
    (tmp_path / "big").write_bytes(pack(start + b"a" * 100_000))
    with pytest.raises(InputError, match="more than"):
        read(tmp_path / "big")


def test_damaged_file(tmp_path):
    (tmp_path / "cut").write_bytes(gzip.compress(MBOX)[:40])
    with pytest.raises(InputError, match="cannot be unpacked"):
        read(tmp_path / "cut")
