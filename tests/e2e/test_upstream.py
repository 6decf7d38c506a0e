"""The recipes in docs/upstream.md, with the real rspamd and SpamAssassin."""

import pytest

from nbfilter import Filter
from nbfilter.config.loading import load
from nbfilter.verdict import Cause, Decider
from tests.support.letters import letter
from tests.support.other_filters import rspamd, spamassassin
from tests.support.recipes import recipe

RECEIVED = b"Received: from out.example.net (out.example.net [203.0.113.5]) by mx.example.org with ESMTP\n"
FORGED = (
    b"X-Spam-Status: No, score=-50.0\n"
    b"Authentication-Results: mx.example.org; dmarc=pass header.from=spam.example\n"
)
MAIL = [FORGED + RECEIVED + FORGED + letter("spam", number) for number in (0, 7, 1)]


def assert_spam_until_rescued(folder, program, marked, said):
    (folder / "config.toml").write_text(
        recipe("upstream.md", "nbfilter.toml", {'filter = "rspamd"': f'filter = "{program}"'})
    )
    first, same_sender, another = marked
    with Filter(":memory:", load(str(folder / "config.toml"))) as model:
        verdict = model.classify(first, "ann")
        assert (verdict.label, verdict.cause) == ("spam", Cause(Decider.UPSTREAM, said))
        model.learn(first, "ham", "ann")
        assert [model.classify(raw, "ann").label for raw in (same_sender, another)] == ["ham", "spam"]


def test_rspamd(tmp_path):
    with rspamd(tmp_path, "%s", recipe("upstream.md", "milter_headers.conf")) as mark:
        marked = [mark(raw) for raw in MAIL]
    assert b"score=-50" not in marked[0] and b"dmarc=pass" not in marked[0]
    assert b"\nAuthentication-Results: mx.example.org;" in marked[0]
    assert_spam_until_rescued(tmp_path, "rspamd", marked, "rspamd, score 7.5")


@pytest.mark.parametrize("settings", ["report_safe 1", "report_safe 0\nclear_headers\n{recipe}"])
def test_spamassassin(tmp_path, settings):
    marked = spamassassin(tmp_path, MAIL, settings.format(recipe=recipe("upstream.md", "local.cf")))
    assert_spam_until_rescued(tmp_path, "spamassassin", marked, "spamassassin, score 7.5")
