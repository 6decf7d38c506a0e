"""Someone makes a folder and drags in a few messages, and such mail is filed there from then on."""

import smtplib

import pytest

from nbfilter import Filter
from tests.support.daemon import PATIENCE, Daemon, eventually, nbfilter
from tests.support.dovecot import ANN, Dovecot
from tests.support.letters import letter

BOB = "bob@example.org"
CONFIG = """
database = "model.db"
workers = 1

[[listen]]
protocol = "lmtp"
address = "127.0.0.1:0"
next_hop = "lmtp://127.0.0.1:{port}"

[[watch]]
maildir = "{maildirs}"
"""


def contents(client, folder):
    client.select_folder(folder, readonly=True)
    return [item[b"BODY[]"] for item in client.fetch(client.search(), "BODY.PEEK[]").values()]


def topics(client, folder):
    """The topic of each message, oldest first."""
    ids = (raw.partition(b"\nMessage-ID: <")[2] for raw in contents(client, folder))
    return [rest.partition(b"@")[2].partition(b".")[0].decode() for rest in ids]


@pytest.mark.parametrize(("folder", "dragged"), [("Receipts", 3), ("Reçus", 5)])
def test_a_new_folder_fills_itself(folder, dragged, tmp_path):
    config = tmp_path / "config.toml"
    with Dovecot(users={BOB: ""}) as server:
        config.write_text(CONFIG.format(port=server.lmtp_port, maildirs=server.maildirs))
        for user in (ANN, BOB):
            server.sieve(nbfilter("--config", config, "rules", "sieve").stdout.decode(), user)
        with Daemon("--config", config) as daemon, Filter(tmp_path / "model.db") as model:

            def send(raw):
                with smtplib.LMTP("127.0.0.1", daemon.ports[0], "client.example", timeout=PATIENCE) as client:
                    assert client.sendmail("shop@example.net", [ANN, BOB], raw.replace(b"\n", b"\r\n")) == {}
                    assert client.getreply()[0] == 250  # smtplib reads only the first recipient's reply.

            receipts = [letter("receipts", number) for number in range(dragged)]
            for number, receipt in enumerate(receipts):
                send(letter("ham", number))
                send(receipt)

            ann, bob = server.client(ANN), server.client(BOB)
            ann.create_folder(folder)
            ann.select_folder("INBOX")
            ann.move(ann.search(["FROM", "receipts.example"]), folder)
            eventually(lambda: all(model.label_of(raw, ANN) == folder.lower() for raw in receipts))

            for topic in ("receipts", "ham", "travel"):
                send(letter(topic, 100))

            assert topics(ann, folder) == ["receipts"] * (dragged + 1), model.classify(
                letter("receipts", 100), ANN
            )
            assert topics(ann, "INBOX") == ["ham"] * (dragged + 1) + ["travel"]
            assert model.label_of(letter("receipts", 100), ANN) is None

            assert [name for _, _, name in bob.list_folders()] == ["INBOX"]
            his = contents(bob, "INBOX")
            assert len(his) == 2 * dragged + 3
            ours = [
                line.lower() for raw in his for line in raw.splitlines() if line.startswith(b"X-NBFilter")
            ]
            assert ours
            assert [line for line in ours if b"folder" in line or b"receipts" in line or b"%" in line] == []
            assert model.verify() == []
