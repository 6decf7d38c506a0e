import sys
from email import message_from_bytes

import pypdfium2
import pytest
from click.testing import CliRunner

from benchmarks import streams
from benchmarks.speed import figures, large_mail
from benchmarks.speed.__main__ import main
from benchmarks.streams import Message
from tests.support.letters import letter
from tests.support.servers import require

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the probes read /proc")


@pytest.mark.parametrize(
    ("trial", "shown"),
    [
        ("throughput", "| milter, a connection each, modern mail: CPU for a message |"),
        ("latency", "| Time added to modern mail, p99 |"),
        ("first-look", "| The first look at 1 users and 200 messages |"),
        ("lesson", "| One durable `Filter.learn` |"),
    ],
)
def test_a_trial_runs_to_its_figures(tmp_path, trial, shown):
    require("smtp-sink")
    mail = [Message(topic, letter(topic, number)) for topic in ("spam", "ham") for number in range(20)]
    for name in ("spamassassin", "nvdimm"):
        streams.save(tmp_path / name, mail)
    result = CliRunner().invoke(main, [str(tmp_path), trial, "--scale", "0.001", "--no-peers"])
    assert result.exit_code == 0, result.output
    assert shown in result.stdout


def test_the_large_pdf_is_one_whose_pages_can_be_read():
    raw = large_mail.with_pdf([b"Subject: fruit\n\nquince "], 100_000)
    document = pypdfium2.PdfDocument(message_from_bytes(raw).get_payload(1).get_payload(decode=True))
    assert document[19].get_textpage().get_text_range().count("quince") > 400
    assert 100_000 < len(raw) < 130_000


def test_a_ratio_says_how_many_times_better_nbfilter_is():
    assert figures.against("", 300, "peer", 100, "a second").ratio == "3.00x"
    assert figures.against("", 0.002, "peer", 0.001, "ms").ratio == "0.50x"


def test_a_missing_corpus_is_one_line(tmp_path):
    result = CliRunner().invoke(main, [str(tmp_path)])
    assert (result.exit_code, len(result.stderr.splitlines())) == (1, 1)
