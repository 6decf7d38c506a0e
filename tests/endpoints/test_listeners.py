import asyncio
from ipaddress import ip_network

import pytest
import uvloop

from nbfilter.config.listen import Listen
from nbfilter.endpoints.admission import is_allowed
from nbfilter.endpoints.listeners import bind
from nbfilter.errors import NBFilterError
from tests.support.relay import MESSAGE, RunningRelay, original
from tests.support.smtp import Sink


async def test_a_busy_port_is_one_line(relay):
    with pytest.raises(NBFilterError, match=r"^cannot listen on 127.0.0.1:\d+: Address already in use$"):
        bind(Listen(address=f"127.0.0.1:{relay.address}"))


async def test_a_unix_socket_replaces_a_dead_one_only(start, tmp_path):
    listen = Listen(address=f"unix:{tmp_path}/s")
    bind(listen).close()
    relay = await start(address=listen.address)
    with pytest.raises(NBFilterError, match="in use"):
        bind(listen)
    assert (await relay.send()).startswith("250")


async def test_a_peer_that_is_not_listed_is_refused(start):
    client = await (await start(allowed_peers=("192.0.2.0/24",))).connect()
    assert client.greeting.startswith("554")
    assert await client.reply() == ""


def test_who_is_allowed():
    assert is_allowed("::ffff:192.0.2.7", [ip_network("192.0.2.0/24")])
    assert is_allowed("::1", [])
    assert not is_allowed("192.0.2.7", [])


async def test_shutdown_finishes_messages_in_flight(sink, relay):
    idle, busy = await relay.connect(), await relay.connect()
    await busy.begin()
    stopping = asyncio.create_task(relay.listeners.shutdown())
    assert (await idle.reply()).startswith("421")
    with pytest.raises(ConnectionRefusedError):
        await relay.connect()
    assert (await busy.data(MESSAGE)).startswith("250")
    assert (await busy.reply()).startswith("421")
    await stopping
    assert len(sink.messages) == 1


async def test_shutdown_does_not_wait_for_ever(sink, start):
    relay = await start(limits={"shutdown_seconds": 0.05})
    stalled = await relay.connect()
    await stalled.begin()
    await relay.listeners.shutdown()
    assert (await stalled.reply()).startswith("421")
    assert sink.messages == []


def test_many_sessions_at_once_on_uvloop():
    messages = [MESSAGE + b"%d\r\n" % n * n * 100 for n in range(40)]

    async def main():
        async with Sink() as sink, RunningRelay(next_hop=sink.url) as relay:
            await asyncio.gather(*map(relay.send, messages))
            return [original(each.data) for each in sink.messages]

    assert sorted(uvloop.run(main())) == sorted(messages)
