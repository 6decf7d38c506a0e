"""Restores on a real Dovecot, and `train` within a day's downloads. The reliability trial runs every way."""

import shutil

import pytest
from click.testing import CliRunner

from benchmarks.reliability import restoring
from nbfilter.cli.root import root
from nbfilter.engine.filter import Filter
from nbfilter.feedback.imap import ration
from tests.support.dovecot import ANN, PASSWORD, Dovecot
from tests.support.letters import crlf_letter
from tests.support.maildirs import Maildir, mail

CASES = [
    ("Copied over", "IMAP"),
    ("doveadm import", "Maildir"),
    ("doveadm backup -R", "Maildir"),
    ("Migrated", "IMAP"),
]


@pytest.fixture(scope="module")
def server():
    with Dovecot(users={f"user{n}@example.org": "" for n in range(len(CASES))}) as running:
        yield running


@pytest.mark.parametrize(("way", "source"), CASES)
def test_a_restore_is_no_move_but_a_mass_rescue_is(server, tmp_path, way, source):
    account = restoring.Account(server, f"user{CASES.index((way, source))}@example.org", source, tmp_path)
    assert restoring.run(account, way, 6) == (6, 6, 6)


def train(tmp_path, *arguments):
    result = CliRunner().invoke(root, ["--config", str(tmp_path / "config.toml"), "train", *arguments])
    assert result.exit_code == 0, result.output
    return result.output


def test_train_keeps_to_the_days_downloads(server, tmp_path, monkeypatch):
    client = server.client()
    client.create_folder("Junk")
    spam = [crlf_letter("spam", n) for n in range(10)]
    for raw in spam:
        client.append("Junk", raw)
    client.append("INBOX", spam[0], ["\\Seen"])
    (tmp_path / "password").write_text(PASSWORD)
    (tmp_path / "config.toml").write_text(
        f'database = "model.db"\n[[watch]]\nimap = "imap://127.0.0.1:{server.imap_port}"\nuser = "{ANN}"\n'
        f'password_file = "password"\nfirst_look_bytes_per_day = {sum(map(len, spam[-4:]))}\n'
    )

    def learned():
        with Filter(tmp_path / "model.db") as model:
            return [n for n, raw in enumerate(spam) if model.label_of(raw, ANN) == "spam"]

    assert "run this again tomorrow" in train(tmp_path)
    first = learned()
    assert 9 in first and len(first) <= 5
    assert "downloaded before" in train(tmp_path) and learned() == first
    for day in range(1, 4):
        monkeypatch.setattr(ration, "DAY_SECONDS", 86_400 - 100 * day)
        output = train(tmp_path)
    assert learned() == list(range(10)) and "tomorrow" not in output


@pytest.mark.parametrize("is_whole", [True, False])
def test_train_after_a_restore(tmp_path, is_whole):
    (tmp_path / "config.toml").write_text('database = "model.db"\n')
    box = Maildir(tmp_path / "mail")
    files = [box.put("INBOX", mail(n), "S") for n in range(8)]
    shutil.copytree(box.root, tmp_path / "backup")
    if not is_whole:
        train(tmp_path, str(box.root))
    junked = [box.move(file, "Junk") for file in files[:2]]
    train(tmp_path, str(box.root))
    if is_whole:
        shutil.rmtree(box.root)
        shutil.copytree(tmp_path / "backup", box.root)
    else:
        for file in junked:
            file.unlink()
            shutil.copy2(tmp_path / "backup/cur" / file.name, box.root / "cur")
    assert "2 kept after a restore" in train(tmp_path, str(box.root))
    assert "0 relabelled" in train(tmp_path, str(box.root))
    box.move(files[0], "Receipts")
    assert "1 relabelled" in train(tmp_path, str(box.root))
