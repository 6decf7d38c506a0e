"""Clients that stall give way to those that do not, in every listener."""

import asyncio
import os
import random
import socket
import tracemalloc

import pytest
import trustme

from nbfilter.endpoints import admission
from nbfilter.endpoints.admission import Connections, Room
from nbfilter.endpoints.peers import tcp_uid
from tests.support.milter import MilterClient
from tests.support.relay import MESSAGE, RunningRelay
from tests.support.smtp import until

LIMITS = {"message_bytes": 50_000, "bytes_in_flight": 128_000}
LARGE = MESSAGE + b"word\r\n" * 6000


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(admission, "STALL_SECONDS", 0.1)


async def begin(running, raw):
    """A client in the middle of a message, and a call that ends it and says whether it was taken."""
    if running.listen.protocol == "milter":
        client = await MilterClient.connect(running.address)
        await client.negotiate()
        await client.begin(raw)

        async def end():
            return isinstance(await client.end(), bytes)

        return client.writer, lambda: client.write(b"B", b"x"), end
    if running.listen.protocol == "spamd":
        reader, writer = await asyncio.open_connection("127.0.0.1", running.address)
        writer.write(b"CHECK SPAMC/1.5\r\n\r\n" + raw)

        async def end():
            writer.write_eof()
            return b"Spam: False" in await reader.read()

        return writer, lambda: writer.write(b"x"), end
    client = await running.connect()
    await client.begin()
    client.writer.write(raw)

    async def end():
        return (await client.ask("\r\n.")).startswith("250")

    return client.writer, lambda: client.writer.write(b"x"), end


@pytest.mark.parametrize("protocol", ["smtp", "lmtp", "milter", "spamd"])
async def test_dripping_clients_give_way_to_small_and_large_mail(sink, protocol):
    async with RunningRelay(protocol=protocol, next_hop=sink.url, limits=LIMITS) as running:
        room = running.listeners.services.bytes_in_flight
        slow = [await begin(running, LARGE) for _ in range(3)]
        await until(lambda: room.used > 108_000)

        async def drip():
            while True:
                for writer, more, _ in slow:
                    if not writer.is_closing():
                        more()
                await asyncio.sleep(0.01)

        dripping = asyncio.create_task(drip())
        for raw, survivors in ((MESSAGE, 3), (LARGE, 2)):
            writer, _, end = await begin(running, raw)
            assert await end()
            writer.close()
            await until(lambda survivors=survivors: room.used // len(LARGE) == survivors)
        dripping.cancel()
        for writer, _, _ in slow:
            writer.close()
        await until(lambda: room.used == 0)


async def test_small_mail_displaces_a_larger_message_that_has_not_yet_stalled(monkeypatch):
    monkeypatch.setattr(admission, "STALL_SECONDS", 1000)
    room, gone = Room(128_000), []
    for number in range(128):
        holding = room.holding(lambda number=number: gone.append(number))
        assert await holding.take(1000)
        holding.begin_wait()
    assert await room.holding(list).take(500) and len(gone) == 1


async def test_a_newcomer_displaces_the_stalled_before_the_idle():
    room, gone = Room(1000), []
    connections = Connections(2, room)
    idle, stalled = (room.holding(lambda name=name: gone.append(name)) for name in ("idle", "stalled"))
    await stalled.take(10)
    for each in (idle, stalled):
        assert connections.admit(each)
        each.begin_wait()
    await until(room.stalled)
    assert connections.admit(room.holding(list)) and gone == ["stalled"]


async def test_the_room_is_never_overdrawn_and_work_in_hand_is_never_displaced(monkeypatch):
    monkeypatch.setattr(admission, "STALL_SECONDS", -1)
    chance, room, gone = random.Random(1), Room(12_800), []
    clients = [room.holding(lambda number=number: gone.append(number)) for number in range(20)]
    for _ in range(3000):
        client = chance.choice(clients)
        client.end_wait()
        awaited = set(room.awaited)
        gone.clear()
        is_taken = await client.take(chance.choice([1, 90, 2000, 12_000]))
        assert {clients[number] for number in gone} <= (awaited if is_taken else set())
        assert room.used == sum(each.amount for each in clients) <= 12_800
        chance.choice([client.begin_wait, client.release, list])()


@pytest.mark.parametrize("host", ["127.0.0.1", "::1"])
@pytest.mark.parametrize("has_netlink", [True, False])
async def test_a_connection_has_an_owner_only_while_it_is_open(host, has_netlink, monkeypatch):
    if not has_netlink:
        monkeypatch.setattr(socket, "AF_NETLINK", socket.AF_UNSPEC)
    try:
        server = socket.create_server((host, 0), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError:
        pytest.skip("this machine has no IPv6")
    with server, socket.create_connection(server.getsockname()[:2]) as client:
        ends = client.getsockname()[:2], server.getsockname()[:2]
        assert await tcp_uid(*ends) == os.geteuid()
        client.close()
        assert await tcp_uid(*ends) is None


async def test_relaying_a_large_message_takes_under_three_times_its_size(tmp_path):
    raw = MESSAGE + b"a line of the minutes of our long meeting\r\n" * 200_000
    hop = f"maildir:{tmp_path}/{{user}}"
    async with RunningRelay(next_hop=hop, create_maildirs=True) as running:
        client = await running.connect()
        await client.begin()
        client.writer.write(raw)
        tracemalloc.start()
        try:
            assert (await client.ask(".")).startswith("250")
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    assert len(raw) < peak < 3 * len(raw)


async def test_a_client_that_stalls_in_its_handshake_gives_way(start, tmp_path):
    trustme.CA().issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(tmp_path / "pem")
    relay = await start(limits={"connections": 1}, tls_certificate=str(tmp_path / "pem"))
    assert (await (await relay.connect()).ask("STARTTLS")).startswith("220")
    assert (await relay.send()).startswith("250")
    await until(lambda: len(relay.listeners.services.sessions) == 1)
