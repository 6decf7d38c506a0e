"""Every way in gives one message the same verdict, and removes the one that it came with."""

import asyncio
import json
import re
import smtplib
import subprocess

import pytest

from nbfilter import Filter
from tests.support.daemon import Daemon, nbfilter
from tests.support.letters import letter, text, train
from tests.support.milter import MilterClient
from tests.support.servers import require
from tests.support.smtp import Sink

USER = "ann@example.org"
# Of mixed topics, so that no posterior is 0 or 1 and the least difference in reading it would show.
MIXED = letter("travel", 99, f"{text('spam', 99, 12)}\n.{text('ham', 99, 12)} café")
FORGED = b"x-nbfilter-class: forged\nX-NBFilter-Posteriors:\n forged=1.000\n" + MIXED
ON_THE_WIRE = FORGED.replace(b"\n", b"\r\n")
CONFIG = """\
database = "model.db"
workers = 1
listen = [
  {{protocol = "smtp", address = "127.0.0.1:0", next_hop = "{sink}"}},
  {{protocol = "lmtp", address = "127.0.0.1:0", next_hop = "{sink}"}},
  {{protocol = "smtp", address = "127.0.0.1:0", next_hop = "maildir:mail/{{user}}", create_maildirs = true}},
  {{protocol = "milter", address = "127.0.0.1:0"}},
  {{protocol = "spamd", address = "127.0.0.1:0"}},
]
"""


def send(protocol, port):
    with protocol("127.0.0.1", port, "client.example") as client:
        client.sendmail("sender@example.net", USER, ON_THE_WIRE)


def verdict_in(tagged):
    assert b"forged" not in tagged
    return re.findall(r"^X-NBFilter-(?:Class|Posteriors): ([^\r\n]*)", tagged.decode(), re.M)


async def test_all_front_ends_agree(tmp_path):
    spamc, config = require("spamc"), tmp_path / "config.toml"
    with Filter(tmp_path / "model.db") as model:
        train(model)
        verdict = model.classify(MIXED)
    assert 0.01 < verdict.posteriors["spam"] < 0.99

    async with Sink() as sink:
        config.write_text(CONFIG.format(sink=sink.url))
        line = json.loads(nbfilter("--config", config, "classify", "--json", stdin=FORGED).stdout)
        tagged = {"filter": nbfilter("--config", config, "filter", stdin=FORGED).stdout}
        with Daemon("--config", config) as daemon:
            smtp, lmtp, maildir, milter, spamd = daemon.ports
            for name, protocol, port in (("smtp", smtplib.SMTP, smtp), ("lmtp", smtplib.LMTP, lmtp)):
                await asyncio.to_thread(send, protocol, port)
                tagged[name] = sink.messages.pop().data
            send(smtplib.SMTP, maildir)
            (file,) = (tmp_path / "mail" / USER).rglob("new/*")
            tagged["maildir"] = file.read_bytes()
            client = await MilterClient.connect(milter)
            await client.negotiate()
            tagged["milter"] = await client.send(ON_THE_WIRE, USER)
            client.writer.close()
            command = [spamc, "-x", "-d", "127.0.0.1", "-p", str(spamd)]
            tagged["spamd"] = subprocess.run(command, input=FORGED, capture_output=True, check=True).stdout

    assert line["label"] == verdict.label
    assert line["posteriors"] == pytest.approx(verdict.posteriors, abs=1e-12)
    expected = [verdict.label, "; ".join(f"{name}={share:.3f}" for name, share in verdict.posteriors.items())]
    assert {name: verdict_in(raw) for name, raw in tagged.items()} == dict.fromkeys(tagged, expected)
