import multiprocessing
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from nbfilter import Filter
from nbfilter.config.model import ReadingLimits
from nbfilter.message.attachments import process
from nbfilter.message.attachments.kinds import File, Kind
from nbfilter.message.mime import read_content
from tests.support.attachments import endless_pdf, mixed, part, pdf, swelling_pdf
from tests.support.daemon import eventually


def read(*files):
    content = read_content(mixed(b"\nhello", *map(part, files)), ReadingLimits())
    return [text.text for text in content.texts], content.flaws


def echoes(word):
    return all(read(pdf([f"{word} {n}"])) == (["hello", f"{word} {n}"], set()) for n in range(20))


def children():
    return [child.process for child in process._idle[os.getpid()]]


@pytest.mark.parametrize("make", [endless_pdf, swelling_pdf])
def test_a_costly_file_costs_only_its_own_words(make):
    assert read(make(), pdf(["next"])) == (["hello", "next"], {b"attachment-too-costly"})
    assert echoes("later")


def test_memory_is_refused_long_before_time_runs_out():
    assert process.parse(Kind.PDF, File(swelling_pdf()), 20, 1000).flaw == b"attachment-too-costly"


def test_a_costly_page_does_not_hide_the_first():
    assert read(endless_pdf("first", "second")) == (["hello", "first"], {b"attachment-too-costly"})


def test_a_message_has_one_allowance_for_all_its_files(caplog):
    assert read(*[endless_pdf()] * 10) == (["hello"], {b"attachment-too-costly", b"too-many-attachments"})
    assert len(caplog.records) == 2


def test_the_child_is_kept_and_replaced_if_it_dies():
    assert echoes("one")
    before = children()
    assert echoes("two") and children() == before
    for child in before:
        child.kill()
        child.wait()
    assert echoes("three")


def test_a_child_that_is_stopped_is_given_up(monkeypatch):
    monkeypatch.setattr(process, "_idle", {})
    assert echoes("one")
    (child,) = process._idle[os.getpid()]
    child._line.settimeout(0.1)
    child.process.send_signal(signal.SIGSTOP)
    assert read(pdf(["lost"])) == (["hello"], {b"attachment-too-costly"})
    assert child.process.returncode == -signal.SIGKILL


def test_a_child_that_cannot_start_is_logged(monkeypatch, caplog, tmp_path):
    monkeypatch.setattr(process, "_idle", {})
    monkeypatch.setattr(sys, "executable", str(tmp_path / "absent"))
    assert read(pdf(["lost"])) == (["hello"], {b"attachment-unreadable"})
    assert "cannot start" in caplog.text


def test_threads_and_forks_get_their_own_answers():
    assert echoes("parent")
    with multiprocessing.get_context("fork").Pool(2) as forks, ThreadPoolExecutor(3) as threads:
        forked = forks.map_async(echoes, "ab")
        assert all(threads.map(echoes, "cde")) and all(forked.get())
    assert echoes("parent")


SCRIPT = """
import os, signal, sys
from nbfilter.config.model import ReadingLimits
from nbfilter.message.attachments import process
from nbfilter.message.mime import read_content

signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGPROF])
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
(text,) = read_content(open(sys.argv[1], "rb").read(), ReadingLimits()).texts
print(text.text, process._idle[os.getpid()][0].process.pid, flush=True)
if sys.argv[2] == "killed beside a fork" and not os.fork():
    sys.stdin.read()
elif sys.argv[2] != "exit":
    os.kill(os.getpid(), signal.SIGKILL)
"""


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


@pytest.mark.parametrize("end", ["exit", "killed", "killed beside a fork"])
def test_a_script_needs_no_guard_and_leaves_no_child(tmp_path, end):
    (script := tmp_path / "script.py").write_text(SCRIPT)
    (mail := tmp_path / "mail").write_bytes(mixed(part(endless_pdf()), part(pdf(["word"]))))
    # A module in the working folder must not be taken for the library of that name.
    (folder := tmp_path / "downloads").mkdir()
    (folder / "pypdfium2.py").write_text("raise SystemExit")
    command = [sys.executable, script, mail, end]
    with subprocess.Popen(command, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        word, pid = parent.stdout.readline().split()
        assert word == b"word"
        eventually(lambda: has_ended(int(pid)))


def test_an_event_loop_never_waits_for_the_child(tmp_path):
    with Filter(tmp_path / "db") as mail_filter:
        mail_filter.keep_up()
        page, document = mixed(part(b"<html>word")), mixed(part(pdf(["word"])))
        assert mail_filter.classify(page, "ann") == mail_filter.classify_at_once([(page, "ann")])[0]
        assert mail_filter.classify_at_once([(document, "ann")])[0] is None
        beside = mail_filter.classify_at_once([(document, "ann"), (page, "ann")])
        assert beside == [None, mail_filter.classify(page, "ann")]
    assert echoes("after")
