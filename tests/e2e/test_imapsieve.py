"""The manual's imapsieve recipe, in the real Dovecot."""

import subprocess

import pytest

from nbfilter import Filter
from tests.support.daemon import EXECUTABLE, PATIENCE
from tests.support.dovecot import ANN, Dovecot
from tests.support.letters import letter
from tests.support.recipes import recipe


@pytest.fixture
def server():
    server = Dovecot(config=recipe("filing.md", "imapsieve.conf", {"/etc/dovecot/sieve": "@ROOT@/sieve"}))
    scripts = server.directory(server.root / "sieve")
    (scripts / "config.toml").write_text('database = "model.db"\n')
    (scripts / "learn.sieve").write_text(recipe("filing.md", "learn.sieve"))
    paths = {"/usr/local/bin/nbfilter": EXECUTABLE, "/etc/nbfilter": scripts}
    (scripts / "nbfilter-learn").write_text(recipe("filing.md", "nbfilter-learn", paths))
    (scripts / "nbfilter-learn").chmod(0o755)
    with server:
        probe = ["/bin/sh", "-c", '"$0" --version', EXECUTABLE]
        if subprocess.run(probe, user=server.uid, cwd="/", capture_output=True, timeout=PATIENCE).returncode:
            pytest.skip("the mail account cannot run this installation of nbfilter")
        yield server


def test_moves_teach_and_trash_does_not(server):
    client = server.client()
    for name in ("Junk", "Archive", "Trash", "Papierkorb"):
        client.create_folder(name)

    def label(raw, user=ANN):
        with Filter(server.root / "sieve/model.db") as model:
            return model.label_of(raw, user)

    def move(source, target):
        client.select_folder(source)
        client.move(client.search()[-1:], target)

    raw = letter("spam")
    server.deliver(raw)
    for source, target, learned in [
        ("INBOX", "Junk", "spam"),
        ("Junk", "Trash", "spam"),
        ("Trash", "Junk", "spam"),
        ("Junk", "Papierkorb", "spam"),
        ("Papierkorb", "Junk", "spam"),
        ("Junk", "INBOX", "ham"),
        ("INBOX", "Trash", "ham"),
        ("Trash", "Junk", "spam"),
        ("Junk", "Archive", "ham"),
    ]:
        move(source, target)
        assert label(raw) == learned, (source, target)
    assert label(raw, None) is None

    uploaded, unsuspected = letter("spam", 1), letter("ham")
    client.append("Junk", uploaded)
    server.deliver(unsuspected)
    move("INBOX", "Archive")
    assert (label(uploaded), label(unsuspected)) == ("spam", None)
