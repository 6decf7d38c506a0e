"""Nothing is accepted before the next hop has it, and its trouble never bounces mail."""

import asyncio

import pytest

from tests.support.relay import MESSAGE, original
from tests.support.smtp import HANG_UP, SILENCE, until


async def test_250_waits_for_the_next_hop(sink, client):
    reached, go_on = asyncio.Event(), asyncio.Event()

    async def hold(_):
        reached.set()
        await go_on.wait()
        return "250 2.0.0 queued as 4F2"

    sink.script["."] = hold
    sending = asyncio.create_task(client.send(MESSAGE))
    await reached.wait()
    assert not sending.done()
    go_on.set()
    assert await sending == "250 2.0.0 queued as 4F2"


async def test_a_next_hop_that_is_down_defers_a_whole_pipeline(sink, client):
    await sink.stop()
    client.writer.write(b"MAIL FROM:<>\r\nRCPT TO:<ann@example.org>\r\nDATA\r\n")
    assert [(await client.reply())[:3] for _ in range(3)] == ["451"] * 3


@pytest.mark.parametrize(
    ("script", "codes"),
    [
        ({}, ["250", "250", "250", "354"]),
        ({"MAIL": "452 full"}, ["452", "451", "451", "451"]),
        ({"RCPT": lambda line: "550 who?" if b"ann" in line else None}, ["250", "550", "250", "354"]),
        ({"RCPT": HANG_UP}, ["250", "451", "451", "451"]),
    ],
)
async def test_each_pipelined_command_gets_its_own_answer(sink, client, script, codes):
    sink.script.update(script)
    client.writer.write(b"MAIL FROM:<>\r\nRCPT TO:<ann@x>\r\nRCPT TO:<bob@x>\r\nDATA\r\n")
    assert [(await client.reply())[:3] for _ in codes] == codes
    assert sink.commands.count(b"RCPT TO:<ann@x>") <= 1


@pytest.mark.parametrize("step", ["MAIL", "RCPT", "DATA", "."])
@pytest.mark.parametrize("refusal", ["550-5.7.1 né\r\n550 5.7.1 never", "452 4.2.2 full"])
async def test_refusals_go_back_as_they_came(sink, client, step, refusal):
    sink.script[step] = refusal
    assert await client.send(MESSAGE) == refusal
    sink.script.clear()
    await client.ask("RSET")
    assert (await client.send(MESSAGE)).startswith("250")
    assert len(sink.messages) == 1


@pytest.mark.parametrize("step", ["greeting", "EHLO", "MAIL", "RCPT", "DATA", "."])
@pytest.mark.parametrize("trouble", [HANG_UP, SILENCE, "what?", "250-" + "x" * 70_000], ids=range(4))
async def test_other_trouble_is_451(sink, start, step, trouble):
    sink.script[step] = trouble
    relay = await start(limits={"connect_seconds": 0.1, "next_hop_seconds": 0.1})
    assert (await relay.send()).startswith("451")


@pytest.mark.parametrize(
    "script",
    [
        {"greeting": "554 go away"},
        {"EHLO": "550 no", "HELO": "550 no"},
        {"MAIL": "354 odd"},
        {"DATA": "250 but nothing was sent"},
        {"DATA": "354 go on\r\n250 too early"},
    ],
)
async def test_answers_out_of_place_are_451(sink, relay, script):
    sink.script.update(script)
    assert (await relay.send()).startswith("451")


async def test_a_421_is_passed_on_and_ends_the_session(sink, client):
    sink.script["RCPT"] = "421 4.3.2 closing"
    assert await client.send(MESSAGE) == "421 4.3.2 closing"
    assert await client.reply() == ""


async def test_each_recipient_gets_its_own_answer(sink, client):
    sink.script["RCPT"] = lambda line: "550 5.1.1 unknown" if b"bob" in line else None
    assert await client.begin("ann@example.org", "bob@example.org") == "550 5.1.1 unknown"
    await client.ask("DATA")
    await client.data(MESSAGE)
    assert sink.messages[0].rcpts == [b"RCPT TO:<ann@example.org>"]


@pytest.mark.parametrize("farewell", [b"", b"421 4.4.2 idle\r\n"])
async def test_a_closed_connection_is_replaced(sink, client, farewell):
    await client.send(MESSAGE)
    await sink.drop_connections(farewell)
    assert (await client.send(MESSAGE)).startswith("250")
    assert len(sink.messages) == 2


@pytest.mark.parametrize("answer", [HANG_UP, "421 4.7.0 enough"], ids=["silently", "421"])
async def test_a_connection_found_stale_at_mail_is_replaced(sink, client, answer):
    await client.send(MESSAGE)
    sink.script["MAIL"] = lambda _: answer if sink.connections == 1 else None
    assert (await client.send(MESSAGE)).startswith("250")
    assert len(sink.messages) == 2


@pytest.mark.parametrize(
    "path",
    [
        "<>",
        '<"a..b"@x>',
        '<"ab"@x>',
        "<=?utf-8?q?ab?=@x>",
        "<a@x.>",
        "<@relay.example:A(note)@X>",
        "<用户@例子.example>",
    ],
)
async def test_addresses_pass_unchanged(sink, client, path):
    await client.send(MESSAGE, path[1:-1], sender=path[1:-1])
    assert sink.messages[0][:2] == (f"MAIL FROM:{path}".encode(), [f"RCPT TO:{path}".encode()])


MAIL = b"MAIL FROM:<a@x> size=70 BODY=8BITMIME SMTPUTF8 RET=HDRS ENVID=Mixed+2Bcase AUTH=<>"
RCPT = b"RCPT TO:<b@x> NOTIFY=SUCCESS,FAILURE ORCPT=rfc822;" + b"b" * 600 + b"@x"


async def test_parameters_pass_unchanged(sink, client):
    sink.extensions += ("AUTH PLAIN",)
    assert [(await client.ask(line))[:3] for line in (MAIL, RCPT)] == ["250", "250"]
    assert sink.commands[1:] == [MAIL, RCPT]


async def test_parameters_that_the_next_hop_does_not_offer_are_left_out(sink, client):
    sink.extensions = ("8bitmime",)
    for line in (b"XFORWARD NAME=a.example", MAIL, RCPT):
        await client.ask(line)
    assert sink.commands[1:] == [b"MAIL FROM:<a@x> BODY=8BITMIME", b"RCPT TO:<b@x>"]


async def test_a_next_hop_that_knows_only_helo(sink, client):
    sink.script["EHLO"] = "502 unknown"
    await client.ask(MAIL)
    assert sink.commands[-1] == b"MAIL FROM:<a@x>"


async def test_xforward_is_passed_on_for_one_message(sink, client):
    await client.ask("XFORWARD NAME=a.example PORT=25")
    await client.ask("XFORWARD HELO=Hi")
    await client.send(MESSAGE)
    await client.send(MESSAGE)
    forwarded = [line for line in sink.commands if line.startswith(b"XFORWARD")]
    assert forwarded == sink.commands[1:3] == [b"XFORWARD NAME=a.example", b"XFORWARD HELO=Hi"]


async def test_a_message_cut_short_is_not_passed_on(sink, client):
    await client.begin()
    client.writer.write(MESSAGE)
    client.close()
    await until(lambda: sink.commands[-1] == b"QUIT")
    assert b"DATA" not in sink.commands


async def test_a_client_that_leaves_does_not_cut_a_delivery_short(sink, client):
    await client.begin()
    client.writer.write(MESSAGE + b".\r\n")
    client.close()
    await until(lambda: sink.messages)
    assert original(sink.messages[0].data) == MESSAGE


async def test_xforward_of_a_refused_message_is_not_given_to_the_next(sink, client):
    sink.script["MAIL"] = "550 5.7.1 not you"
    await client.ask("XFORWARD NAME=a.example")
    await client.send(MESSAGE)
    sink.script.clear()
    assert (await client.send(MESSAGE)).startswith("250")
    assert sink.commands.count(b"XFORWARD NAME=a.example") == 1
