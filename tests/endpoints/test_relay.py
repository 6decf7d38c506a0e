"""What happens to a message's bytes, and which verdict it carries."""

import logging
import threading

import pytest

from nbfilter.endpoints.relay import Pipeline
from tests.support.relay import HAM, MESSAGE, SPAM, original

FORGED = b"x-nbfilter-class : ham\r\n\tfolded\r\n"


@pytest.mark.parametrize(
    "message",
    [
        MESSAGE,
        b"",
        b".\r\n..\r\n",
        b" starts with a continuation\r\n\r\nbody\r\n",
        b"From me\r\n" + MESSAGE,
        MESSAGE + FORGED,
        MESSAGE + b"\0\xff\xfe 8-bit \r\n",
        MESSAGE + b"x" * 3_000_000 + b"\r\n",
        MESSAGE + b".dotted line\r\n" * 50_000,
    ],
    ids=range(9),
)
async def test_bytes_out_are_bytes_in(sink, client, message):
    assert (await client.send(message)).startswith("250")
    assert sink.messages[0].data.startswith(b"X-NBFilter-Class: ham\r\n")
    assert original(sink.messages[0].data) == message


@pytest.mark.parametrize("end", [b"\n.\n", b"\r.\r", b"\n.\r\n", b"\r.\r\n", b"\r.\n"])
async def test_one_message_never_becomes_two(sink, client, end):
    tail = b"MAIL FROM:<x@x>\r\nRCPT TO:<y@y>\r\nDATA\r\nsecond\r\n"
    await client.send(MESSAGE + b"first" + end + tail)
    assert [original(each.data) for each in sink.messages] == [MESSAGE + b"first\r\n.\r\n" + tail]


async def test_long_text_with_bare_line_feeds_is_repaired(sink, client):
    await client.send(MESSAGE + b"line\n" * 1000 + b"\r\n")
    assert original(sink.messages[0].data) == MESSAGE + b"line\r\n" * 1000 + b"\r\n"


async def test_a_scoring_fault_passes_the_mail_on_unscored(sink, start, caplog):
    relay = await start(judge=lambda user: int("private words"))
    assert (await relay.send(FORGED + MESSAGE)).startswith("250")
    assert sink.messages[0].data.startswith(b"X-NBFilter-Class: unscored\r\nReceived:")
    assert original(sink.messages[0].data) == MESSAGE
    assert "ValueError" in caplog.text and "private" not in caplog.text


async def test_slow_scoring_times_out_and_holds_up_nobody_else(sink, start):
    release = threading.Event()
    relay = await start(
        judge=lambda user: (user == "slow@x" and release.wait()) or HAM, limits={"score_seconds": 0.3}
    )
    await relay.send(MESSAGE, "slow@x")
    await relay.send()
    labels = [each.data.split()[1] for each in sink.messages]
    release.set()
    assert labels == [b"unscored", b"ham"]


async def test_a_relay_fault_is_451_and_the_session_goes_on(sink, client, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Pipeline, "relay", lambda *_: 1 / 0)
        assert await client.send(MESSAGE) == "451 4.3.0 Local fault, try again later"
    assert (await client.send(MESSAGE)).startswith("250")
    assert len(sink.messages) == 1


async def test_a_shared_copy_gets_the_shared_verdict_and_names_no_recipient(sink, relay):
    await relay.send(MESSAGE, "Ann+x@example.org", "ann@example.org")
    await relay.send(MESSAGE, "ann@example.org", "bob@example.org")
    assert relay.filter.asked == ["ann@example.org", None]
    assert b"example.org" not in sink.messages[1].data


@pytest.mark.parametrize(("above", "code"), [(None, "250"), (0.999, "250"), (0.99, "550")])
async def test_spam_is_refused_only_above_a_chosen_probability(sink, start, above, code):
    relay = await start(judge=lambda user: SPAM, relay={"reject_above": above})
    assert (await relay.send())[:3] == code
    assert len(sink.messages) == (code == "250")


async def test_mail_for_other_domains_passes_untagged(sink, start):
    relay = await start(relay={"local_domains": ("Bücher.example",)})
    await relay.send(FORGED + MESSAGE, "bob@elsewhere.example")
    await relay.send(MESSAGE, "ann@XN--BCHER-KVA.example")
    assert [each.data.split()[0] for each in sink.messages] == [b"Received:", b"X-NBFilter-Class:"]
    assert original(sink.messages[0].data) == MESSAGE


@pytest.mark.parametrize(("count", "code"), [(100, "250"), (101, "554")])
async def test_a_loop_is_stopped(client, count, code):
    hops = b"received: by x\r\n" * count
    assert (await client.send(hops + MESSAGE + hops))[:3] == code


async def test_a_helo_name_cannot_write_a_header(sink, relay):
    client = await relay.connect(hello="HELO a\rX-NBFilter-Class: spam")
    await client.send(MESSAGE)
    assert b"Received: from a_X-NBFilter-Class:_spam ([127.0.0.1])\r\n" in sink.messages[0].data


async def test_the_log_has_one_line_a_message_and_no_text(relay, caplog):
    with caplog.at_level(logging.INFO):
        await relay.send()
    (line,) = caplog.messages
    assert "class=ham" in line and "noon" not in line and "lunch" not in line


async def test_mail_that_is_also_for_another_domain_is_never_refused_as_spam(sink, start):
    relay = await start(judge=lambda user: SPAM, relay={"reject_above": 0.9, "local_domains": ("x",)})
    assert (await relay.send(MESSAGE, "ann@x")).startswith("550")
    assert (await relay.send(MESSAGE, "ann@x", "bob@elsewhere")).startswith("250")
    assert len(sink.messages) == 1
