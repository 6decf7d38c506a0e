import sys

import numpy as np
import pytest

from nbfilter.config.settings import Config
from nbfilter.engine.filter import Filter
from nbfilter.engine.reader import Reader
from nbfilter.feedback import comparison, read_ahead
from nbfilter.feedback.comparison import Comparison
from nbfilter.feedback.maildir_view import MaildirView
from nbfilter.feedback.read_ahead import ReadAhead
from nbfilter.mailboxes.roles import Roles
from tests.support.maildirs import Maildir, mail

CONFIG = Config(workers=2)


@pytest.fixture
def ahead():
    yield (started := ReadAhead(CONFIG, most_batches=2))
    started.close()


def test_it_gives_what_each_message_gives_alone_up_to_its_limit(ahead, monkeypatch):
    raws = [mail(n) for n in range(5)]
    monkeypatch.setattr(read_ahead, "_MOST_BYTES", sum(map(len, raws[:3])))
    found = ahead.begin(raws).result()
    assert list(found) == raws[:3]
    for raw, reading in found.items():
        alone = Reader(CONFIG).read(raw)
        assert np.array_equal(reading.features, alone.features)
        assert reading._replace(features=None) == alone._replace(features=None)


def test_only_a_few_batches_are_held_at_a_time(ahead):
    first, second, third = (ahead.begin([mail(n)]) for n in range(3))
    assert first.result()
    assert second.result()
    assert third is None
    del first
    assert list(ahead.begin([mail(3)]).result()) == [mail(3)]


@pytest.mark.parametrize(
    ("fault", "read_here", "logged"),
    [
        (None, 2, ""),
        ((read_ahead, "_PROGRAM", "pass"), 6, "has died"),
        ((sys, "executable", "/no/such/python"), 6, "cannot start"),
    ],
)
def test_a_first_look_learns_everything_with_or_without_it(
    tmp_path, ahead, monkeypatch, caplog, fault, read_here, logged
):
    monkeypatch.setattr(comparison, "BATCH", 2)
    if fault:
        monkeypatch.setattr(*fault)
    root, raws, read = str(tmp_path / "mail"), [mail(n) for n in range(6)], []
    box = Maildir(tmp_path / "mail")
    for raw in raws:
        box.put("Junk", raw)
    with Filter(tmp_path / "model.db") as mail_filter:
        read_many = mail_filter.read_many
        monkeypatch.setattr(mail_filter, "read_many", lambda some: read.extend(some) or read_many(some))
        view, seen = MaildirView(root, Roles(CONFIG.folders)), mail_filter.mailbox_state(root)
        list(Comparison(view, seen, mail_filter, None, 1e9, ahead=ahead).steps())
        assert len(read) == read_here
        assert [mail_filter.label_of(raw) for raw in raws] == ["spam"] * 6
    assert logged in caplog.text
