import ctypes
import re
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nbfilter.config.listen import Headers
from nbfilter.endpoints.spamd import answers, wire
from nbfilter.endpoints.spamd.wire import Refusal, Request
from nbfilter.message.tagging import tag
from nbfilter.verdict import RESERVED, Verdict

shares = st.floats(0, 1)
verdicts = st.builds(
    lambda label, spam: Verdict(label, {"spam": spam, "ham": 1 - spam}),
    st.sampled_from([*RESERVED, "reçus\r\n"]),
    shares,
)
names = st.text(min_size=1) | st.binary(min_size=1).map(lambda raw: raw.decode("utf-8", "surrogateescape"))


def made_of(*pieces):
    return st.lists(st.sampled_from([b"\r\n", b"\n", b"\r", b" ", b"\xff", *pieces])).map(b"".join)


messages = made_of(b"X-NBFilter-Class: forged", b"From ", b"Subject: hi")


@given(names, names, messages)
def test_a_request_comes_back_as_it_was_written(user, label, raw):
    head, rest = wire.split_head(wire.request_head("LEARN", len(raw), user, label) + raw)
    assert (wire.parse_request(head), rest) == (Request("LEARN", (1, 5), len(raw), user, label), raw)


@given(
    st.sampled_from(sorted(wire.COMMANDS)), made_of(b"Content-length:", b"-", b"9", b"User:", b"Set: local")
)
def test_any_head_is_a_request_or_a_refusal(command, rest):
    with suppress(Refusal):
        request = wire.parse_request(command.encode() + b" SPAMC/1.5\r\n" + rest)
        assert request.command == command and (request.length or 0) >= 0


@given(messages, st.text())
def test_a_reply_is_whole_or_refused(body, reason):
    whole = wire.reply({"Content-length": str(len(body))}, body)
    assert wire.reply_body(whole) == body
    for cut in range(len(whole)):
        with pytest.raises(Refusal):
            wire.reply_body(whole[:cut])
    line = wire.refusal(Refusal(reason, 77))
    with pytest.raises(Refusal) as refused:
        wire.reply_body(line)
    assert (refused.value.code, line.count(b"\n")) == (77, 1)


@given(verdicts, shares, shares)
def test_the_score_rises_with_the_probability(verdict, other, threshold):
    low, high = sorted((verdict.posteriors["spam"], other))
    scores = [answers.score(Verdict(verdict.label, {"spam": spam}), threshold) for spam in (low, high)]
    assert 0 <= scores[0] <= scores[1] <= 10


@given(verdicts, shares)
def test_exim_reads_five_or_more_exactly_for_spam(verdict, threshold):
    """The request and the scanf format are those of Exim's src/spam.c."""
    request = wire.parse_request(b"REPORT SPAMC/1.2\r\nUser: nobody\r\nContent-length: 0\r\n\r\n")
    reply = answers.judged(request, b"", verdict, threshold, Headers())
    score, required, report = ctypes.c_double(), ctypes.c_double(), ctypes.c_int()
    form = b"SPAMD/%7s 0 EX_OK\r\nSpam: %*s ; %lf / %lf\r\n\r\n%n"
    places = [ctypes.create_string_buffer(8), *map(ctypes.byref, (score, required, report))]
    assert ctypes.CDLL(None).sscanf(reply, form, *places) == 3
    assert required.value == 5
    assert (score.value >= 5) == (verdict.label == "spam") == (b"Spam: True" in reply)
    assert reply[report.value :].startswith(b"Class: ")


@given(st.sampled_from(sorted(wire.COMMANDS - {"PING", *wire.TEACHING})), messages, verdicts)
def test_no_reply_holds_a_forged_field(command, raw, verdict):
    reply = answers.judged(Request(command), b"X-NBFilter-Folder: Mine\n" + raw, verdict, 0.9, Headers())
    assert b"Mine" not in reply


@given(messages, verdicts)
def test_headers_and_the_body_that_spamc_adds_make_the_tagged_message(raw, verdict):
    reply = answers.judged(Request("HEADERS"), raw, verdict, 0.9, Headers())
    body = b"".join(re.split(rb"\r\n\r\n|\n\n", raw, maxsplit=1)[1:])
    assert reply.partition(b"\r\n\r\n")[2] + body == tag(raw, verdict, Headers())
