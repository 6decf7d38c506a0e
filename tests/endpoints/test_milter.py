import asyncio
import re
import struct
from contextlib import AsyncExitStack

import pytest

from nbfilter.config.listen import Headers
from nbfilter.message.tagging import tag
from nbfilter.monitor import Monitor
from nbfilter.verdict import unscored
from tests.support.milter import POSTFIX, VERSION_2, MilterClient
from tests.support.relay import HAM, MESSAGE, SPAM, RunningRelay

FORGED = (
    b"X-NBFilter-Class: ham\r\nFrom: sender@example.com\r\nx-nbfilter-CLASS: ham\r\n"
    b"Subject: lunch\rX-NBFilter-Folder: Hidden\r\nX-NBFilter-Other: a\r\n b\r\n"
    b"\r\nShall we meet at noon?\r\n"
)
TAGGED = tag(MESSAGE, HAM, Headers())


@pytest.fixture
async def milter():
    async with AsyncExitStack() as stack:

        async def milter(offer=POSTFIX, **settings):
            running = await stack.enter_async_context(RunningRelay(protocol="milter", **settings))
            client = await MilterClient.connect(running.address)
            stack.callback(client.writer.close)
            if offer:
                await client.negotiate(offer)
            return running, client

        yield milter


@pytest.mark.parametrize("offer", [POSTFIX, VERSION_2])
async def test_forgeries_go_and_the_filter_reads_the_exact_message(milter, offer):
    running, client = await milter(offer)
    read = []
    running.filter.classify = lambda raw, user: read.append(raw) or HAM
    assert await client.send(FORGED) == TAGGED
    long = b"Subject:  two\r\n\tlines\r\n\r\n" + b"word\r\n" * 99_999
    assert await client.send(long) == tag(long, HAM, Headers())
    assert read == [MESSAGE, long]


async def test_unix_socket(milter, tmp_path):
    _, client = await milter(address=f"unix:{tmp_path}/m")
    assert await client.send(MESSAGE) == TAGGED


@pytest.mark.parametrize("settings", [{"limits": {"message_bytes": 10}}, {"judge": lambda user: 1 / 0}])
async def test_mail_that_is_not_scored_still_loses_its_forgeries(milter, settings):
    _, client = await milter(**settings)
    assert await client.send(FORGED) == tag(MESSAGE, unscored(), Headers())


async def test_only_a_single_user_gets_their_own_model(milter):
    running, client = await milter()
    await client.send(MESSAGE, "Ann@example.org", "ann+x@example.org")
    await client.send(MESSAGE, "ann@example.org", "bob@example.org", "ann@example.org")
    assert running.filter.asked == ["ann@example.org", None]


async def test_only_inbound_mail_is_tagged_or_refused(milter):
    relay = {"local_domains": ("example.org",), "reject_above": 0.99}
    _, client = await milter(judge=lambda user: SPAM, relay=relay)
    assert await client.send(FORGED, login=b"ann") == MESSAGE
    assert await client.send(FORGED) == 550
    assert await client.send(FORGED, "far@example.com") == MESSAGE
    assert await client.send(FORGED, "ann@example.org", "far@example.com") == tag(MESSAGE, SPAM, Headers())


@pytest.mark.parametrize("command", [b"A", b"K"])
async def test_an_abandoned_message_leaves_nothing_behind(milter, command):
    running, client = await milter(limits={"message_bytes": 80, "bytes_in_flight": 80})
    for login in (b"", b"bob"):
        await client.begin(FORGED, "bob@example.org", login=login)
        client.write(command)
        assert await client.send(MESSAGE) == TAGGED
    assert running.filter.asked == ["ann@example.org"] * 2


async def test_a_fault_of_ours_defers(milter):
    _, client = await milter(judge=lambda user: "no verdict")
    assert await client.send(MESSAGE) == 451


async def test_no_crowd_of_fields_has_a_message_refused_or_lets_a_forgery_by(milter):
    _, client = await milter()
    crowd = b"".join(b"X-%d: a\r\n" % number for number in range(2000))
    forgery = b"X-NBFilter-Class: ham\r\n"
    assert await client.send(crowd + forgery + MESSAGE) == tag(crowd + MESSAGE, HAM, Headers())
    assert await client.send(forgery * 900 + MESSAGE) == TAGGED
    assert not client.held
    for beyond_cleaning in (forgery * 2000 + MESSAGE, crowd + FORGED):
        client.held = False
        assert isinstance(await client.send(beyond_cleaning), bytes) and client.held


async def test_a_server_that_cannot_hold_mail_is_told_to_defer_what_cannot_be_cleaned(milter):
    _, client = await milter((6, 0x1F, 0x1FFFFF))
    assert await client.send(b"X-NBFilter-Class: ham\r\n" * 2000 + MESSAGE) == 451


@pytest.mark.parametrize("junk", [b"EHLO there\r\n", b"\0\0\0\0", b"\0\0\0\1?", b"\0\0\0\1E"])
async def test_junk_closes_the_connection(milter, junk):
    _, client = await milter()
    client.writer.write(junk)
    assert await client.is_closed()


@pytest.mark.parametrize("settings", [{"allowed_peers": ("192.0.2.1",)}, {"limits": {"idle_seconds": 0.01}}])
async def test_strangers_and_silent_clients_are_dropped(milter, settings):
    _, client = await milter(None, **settings)
    assert await client.is_closed()


async def test_shutdown_finishes_the_message_in_hand(milter):
    running, client = await milter()
    await client.begin(MESSAGE)
    stopping = asyncio.create_task(running.listeners.shutdown())
    assert await client.end() == TAGGED
    assert await client.is_closed()
    await stopping


async def test_a_queue_id_given_at_mail_is_logged_for_that_message_alone(milter, caplog):
    caplog.set_level("INFO")
    _, client = await milter(offer=None)
    client.write(b"O", struct.pack("!III", *POSTFIX))
    assert b"\0\0\0\x02{auth_authen} i\0" in (await client.read())[1]
    await client.negotiate()
    await client.send(MESSAGE, queue_id=b"502IqMab012345")
    await client.send(MESSAGE)
    assert re.findall(r"queue_id='(\w*)'", caplog.text) == ["502IqMab012345", ""]


async def test_a_verdict_is_recorded_for_each_local_user_even_if_the_message_is_too_big(milter):
    running, client = await milter(limits={"message_bytes": 300}, relay={"local_domains": ("example.org",)})
    heard = []
    running.filter.monitor = Monitor()
    running.filter.monitor.delivered = heard.append
    await client.send(MESSAGE, "ann@example.org", "bob@example.org", "far@example.net")
    await client.send(b"Message-ID: <big@example.com>\r\n" + MESSAGE + b"word\r\n" * 99, "ann@example.org")
    assert sorted((each.user, each.verdict.label, each.verdict.grounds.message_id) for each in heard) == [
        ("ann@example.org", "ham", ""),
        ("ann@example.org", "unscored", "<big@example.com>"),
        ("bob@example.org", "ham", ""),
    ]
