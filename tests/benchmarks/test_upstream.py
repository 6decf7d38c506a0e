"""The upstream benchmark, on made-up mail and verdicts that are already in its cache."""

from click.testing import CliRunner

from benchmarks.streams import Message, save
from benchmarks.upstream.__main__ import main
from benchmarks.upstream.trial import marked
from tests.support.letters import letter


def test_an_archives_own_verdict_is_replaced():
    old = Message("ham", b"X-Spam-Status: Yes,\n\tscore=9\nSubject: x\n\nX-Spam: body\n")
    assert marked(old, "No").raw == b"Subject: x\nX-Spam-Status: No\n\nX-Spam: body\n"


def test_the_table(tmp_path):
    topics = ["spam", "ham"] * 4
    save(tmp_path / "nvdimm", [Message(topic, letter(topic, n)) for n, topic in enumerate(topics)])
    (tmp_path / "nvdimm.rspamd").write_text("Yes, score=9\nNo, score=0\n" * 4)
    (tmp_path / "nvdimm.spamassassin").write_text("No, score=0\n" * 7 + "Yes, score=9\n")
    result = CliRunner().invoke(main, [str(tmp_path), str(tmp_path), "--stream", "nvdimm"])
    assert result.exit_code == 0, result.output
    assert "| nvdimm | rspamd and nbfilter | 0 | 0 |" in result.output
    assert "| nvdimm | spamassassin and nbfilter | 1 | 4 |" in result.output
