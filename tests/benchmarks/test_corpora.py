import io
import tarfile

from click.testing import CliRunner

from benchmarks import streams
from benchmarks.corpora import main


def build(tmp_path, files):
    with tarfile.open(tmp_path / "archive.tar.gz", "w:gz") as tar:
        for name, raw in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(raw)
            tar.addfile(entry, io.BytesIO(raw))
    return CliRunner().invoke(main, [str(tmp_path / "corpora"), str(tmp_path / "archive.tar.gz")])


def test_spamassassin_is_in_order_of_arrival(tmp_path):
    late = b"Received: by a; 2 Jan 2002 10:00 +0000\nDate: 1 Jan 1990 10:00 +0000\n\nhello\n"
    early = b"Received: by a; 1 Jan 2002 10:00 +0000\n\nbuy\n"
    build(tmp_path, {f"easy_ham/00001.{'a' * 32}": late, f"spam_2/00001.{'b' * 32}": early, "spam/cmds": b""})
    assert streams.load(tmp_path / "corpora/spamassassin") == [("spam", early), ("ham", late)]


def test_enron_spam_gets_a_blank_line(tmp_path):
    files = {
        "enron1/ham/0002.1999-12-13.farmer.ham.txt": b"Subject: b\r\nbody",
        "enron1/spam/0001.2003-12-18.GP.spam.txt": b"Subject: a\r\n",
    }
    build(tmp_path, files)
    expected = [("spam", b"Subject: a\r\n\r\n"), ("ham", b"Subject: b\r\n\r\nbody")]
    assert streams.load(tmp_path / "corpora/enron1") == expected


def test_a_mailbox_does_not_give_its_folders_away(tmp_path):
    head = b"Message-ID: <leak>\r\nSubject: a\r\nX-Folder: leak\r\n leak\r\nX-FileName: leak\r\n"
    build(tmp_path, {"lokay-m/TW_Commercial/group/1": head + b"\r\nX-Folder: quoted\r\n"})
    [(label, raw)] = streams.load(tmp_path / "corpora/lokay-m")
    assert label == "tw-commercial-group"
    assert b"leak" not in raw
    assert raw.endswith(b"Subject: a\r\n\r\nX-Folder: quoted\r\n")


def test_newsgroups_have_the_training_half_first(tmp_path):
    halves = ("test", "train")
    build(tmp_path, {f"20news-bydate-{h}/sci.space/{n}": h.encode() for h in halves for n in range(3)})
    expected = [("sci-space", b"train")] * 3 + [("sci-space", b"test")] * 3
    assert streams.load(tmp_path / "corpora/newsgroups") == expected


def test_an_unknown_archive_or_a_second_build_is_refused(tmp_path):
    assert "holds none" in build(tmp_path, {"notes.txt": b""}).stderr
    files = {"lokay-m/personal/1": b"Subject: a\n\nb\n"}
    assert build(tmp_path, files).exit_code == 0
    assert "there already" in build(tmp_path, files).stderr
