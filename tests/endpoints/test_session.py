"""Commands, limits and time-outs, as a client meets them."""

import asyncio
import socket
import tracemalloc

import pytest

from tests.support.relay import MESSAGE


async def test_what_is_offered(sink, client):
    offered = {line[4:].split()[0] for line in client.offered.splitlines()[1:]}
    assert offered == {"PIPELINING", "SIZE", "8BITMIME", "SMTPUTF8", "ENHANCEDSTATUSCODES", "XFORWARD", "DSN"}


async def test_no_name_is_looked_up_for_a_connection(start, monkeypatch):
    monkeypatch.delattr(socket, "getfqdn")
    assert (await (await start()).send()).startswith("250")


async def test_a_client_may_send_everything_at_once_and_stop_writing(sink, client):
    one = b"mail from: <a@x>\r\nrcpt to:<b@x>\r\ndata\r\n" + MESSAGE + b".\r\n"
    client.writer.write(one * 2 + b"QUIT\r\n")
    client.writer.write_eof()
    codes = [(await client.reply())[:3] for _ in range(10)]
    assert codes == ["250", "250", "354", "250"] * 2 + ["221", ""]
    assert len(sink.messages) == 2


@pytest.mark.parametrize(
    ("line", "code"),
    [
        (b"MAIL FROM:<", "501"),
        (b"MAIL FROM:<a@[", "501"),
        (b"MAIL FROM:<a@x\rRSET>", "501"),
        (b"XFORWARD NAME=a\rRSET", "501"),
        (b"EHLO", "501"),
        (b"RCPT TO:<a@x>", "503"),
        (b"DATA", "503"),
        (b"AUTH PLAIN", "500"),
        (b"\xff", "500"),
        (b"", "500"),
        pytest.param(b"NOOP " + b"x" * 1_000_000, "500", id="long"),
    ],
)
async def test_a_bad_command_is_refused_and_the_session_goes_on(client, line, code):
    assert (await client.ask(line))[:3] == code
    assert (await client.send(MESSAGE)).startswith("250")


async def test_endless_nonsense_ends_the_session(client):
    assert [(await client.ask("WHAT"))[:3] for _ in range(21)] == ["500"] * 20 + ["421"]


async def test_the_size_limit_is_exact(sink, start):
    client = await (await start(limits={"message_bytes": 1000})).connect()
    assert (await client.ask("MAIL FROM:<> SIZE=1001")).startswith("552")
    assert (await client.ask("MAIL FROM:<> SIZE=" + "9" * 5000)).startswith("552")
    assert (await client.send(b"." * 999 + b"\r\n")).startswith("552")
    assert (await client.send(b"." * 998 + b"\r\n")).startswith("250")
    assert len(sink.messages) == 1


async def test_the_excess_of_a_big_message_is_not_held(start):
    client = await (await start(limits={"message_bytes": 1000})).connect()
    await client.begin()
    tracemalloc.start()
    try:
        for _ in range(200):
            client.writer.write(b"x" * 100_000)
            await client.writer.drain()
        assert (await client.ask("\r\n.")).startswith("552")
        assert tracemalloc.get_traced_memory()[1] < 5_000_000
    finally:
        tracemalloc.stop()


async def test_recipients_past_the_limit_are_deferred(sink, client):
    assert (await client.begin(*(f"u{n}@x" for n in range(1001)))).startswith("452")
    await client.ask("DATA")
    await client.data(MESSAGE)
    assert len(sink.messages[0].rcpts) == 1000


async def test_a_client_that_awaits_our_answer_keeps_its_connection(sink, start):
    relay = await start(limits={"connections": 1})
    meanwhile = []

    async def connect_another(_):
        meanwhile.append((await relay.connect()).greeting)

    sink.script["."] = connect_another
    assert (await relay.send()).startswith("250")
    assert meanwhile[0].startswith("421")
    assert (await relay.connect()).greeting.startswith("220")


async def test_a_new_client_displaces_the_one_silent_for_longest(sink, start):
    relay = await start(limits={"connections": 2})
    lively, silent = await relay.connect(), await relay.connect()
    await silent.begin()
    await lively.ask("NOOP")
    assert (await relay.send()).startswith("250")
    assert (await silent.reply()).startswith("421")
    assert (await lively.send(MESSAGE)).startswith("250")
    assert len(sink.messages) == 2


async def test_bytes_in_flight_are_bounded_and_given_back(sink, start):
    relay = await start(limits={"message_bytes": 100, "bytes_in_flight": 100})
    meanwhile = []

    async def send_another(_):
        sink.script.clear()
        meanwhile.append(await relay.send())

    sink.script["."] = send_another
    assert (await relay.send()).startswith("250")
    assert meanwhile[0].startswith("452")
    assert (await relay.send()).startswith("250")


async def test_only_silence_from_the_client_times_out(sink, start):
    client = await (await start(limits={"idle_seconds": 0.4})).connect()
    sink.script["."] = lambda _: asyncio.sleep(0.5)
    await client.begin()
    for _ in range(10):
        client.writer.write(b"slowly\r\n")
        await asyncio.sleep(0.05)
    assert (await client.ask(".")).startswith("250")
    assert (await client.reply()).startswith("421")
    assert await client.reply() == ""
