"""Time limits, and peers that are slower than we are, on asyncio's loop and on the daemon's."""

import asyncio
import socket

import pytest
import uvloop

from nbfilter.endpoints.alarm import Alarm
from nbfilter.endpoints.hops.connection import Connection
from nbfilter.endpoints.smtp_syntax.data import encode_data
from tests.support.relay import MESSAGE, RunningRelay, original
from tests.support.smtp import Sink, until

pytestmark = pytest.mark.parametrize("run", [asyncio.run, uvloop.run], ids=["asyncio", "uvloop"])
# Far more than the system's buffers hold.
LARGE = MESSAGE + (b"." + b"x" * 20_000 + b"\r\n") * 800


def test_only_an_alarms_latest_setting_rings(run):
    async def scenario():
        rung, alarm = [], Alarm(asyncio.get_running_loop())
        for name, first, then in (("sooner", 1000, 0.01), ("later", 0.001, 0.02)):
            alarm.set(first, lambda: rung.append("replaced"))
            alarm.set(then, lambda name=name: rung.append(name))
            await until(lambda name=name: name in rung)
        for stop in (alarm.clear, alarm.close):
            alarm.set(0.001, lambda: rung.append("stopped"))
            stop()
            await asyncio.sleep(0.01)
        return rung

    assert run(scenario()) == ["sooner", "later"]


def test_a_large_message_arrives_whole(run):
    async def scenario():
        async with Sink() as sink, RunningRelay(next_hop=sink.url) as relay:
            assert (await relay.send(LARGE)).startswith("250")
            return original(sink.messages[0].data) == LARGE

    assert run(scenario())


def test_an_acceptance_of_what_is_still_unsent_does_not_stand(run):
    async def scenario():
        ours, theirs = socket.socketpair()
        with theirs:
            theirs.send(b"220 sink\r\n")
            _, hop = await asyncio.get_running_loop().connect_accepted_socket(Connection, ours)
            await hop.greeting(10)
            pieces, replies = encode_data(LARGE), []
            sending = asyncio.create_task(hop.collect(pieces, 10, 1, replies))
            await asyncio.sleep(0)
            theirs.send(b"250 fine\r\n")
            with pytest.raises(ConnectionError, match="250 out of place"):
                await sending
            assert replies == []
            assert sum(map(len, pieces)) > len(LARGE) / 2

    run(scenario())


def test_a_client_is_not_read_while_it_awaits_our_answer(run):
    async def scenario():
        answering = asyncio.Event()

        async def slowly(_):
            await answering.wait()

        async with Sink({"MAIL": slowly}) as sink, RunningRelay(next_hop=sink.url) as relay:
            client = await relay.connect()
            client.writer.write(b"MAIL FROM:<>\r\n" + b"x" * len(LARGE) + b"\r\nNOOP\r\n")
            await asyncio.sleep(0.1)
            unsent = client.writer.transport.get_write_buffer_size()
            answering.set()
            assert [(await client.reply())[:3] for _ in range(3)] == ["250", "500", "250"]
            assert unsent

    run(scenario())
