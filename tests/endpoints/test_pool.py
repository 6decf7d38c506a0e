"""Connections to the next hop outlive a client's, but not for long, and carry nothing over."""

import asyncio

import pytest

from nbfilter.endpoints.hops import pool
from tests.support.relay import MESSAGE
from tests.support.smtp import until


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    monkeypatch.setattr(pool, "_REUSE_SECONDS", 60)
    monkeypatch.setattr(pool, "_CROWDED_SECONDS", 60)


async def test_clients_share_one_connection_until_shutdown(sink, relay):
    for _ in range(3):
        assert await relay.outcomes() == [250]
    assert (sink.connections, len(sink.messages)) == (1, 3)
    await relay.listeners.shutdown()
    await until(lambda: sink.commands[-1] == b"QUIT")


async def test_a_client_that_stays_does_not_hold_the_next_hop(sink, client, monkeypatch):
    monkeypatch.setattr(pool, "_REUSE_SECONDS", 0.05)
    await client.send(MESSAGE)
    await until(lambda: sink.commands[-1] == b"QUIT")
    assert (await client.send(MESSAGE)).startswith("250")


async def test_a_connection_that_grows_old_in_use_finishes_its_message(sink, client, monkeypatch):
    monkeypatch.setattr(pool, "_REUSE_SECONDS", 0)
    assert (await client.send(MESSAGE)).startswith("250")
    await until(lambda: sink.commands[-1] == b"QUIT")


@pytest.mark.parametrize("step", ["MAIL", "RCPT", "DATA", "."])
async def test_a_connection_is_not_kept_after_a_failed_transaction(sink, client, step):
    sink.script[step] = "550 5.7.1 no"
    await client.ask("XFORWARD NAME=a.example")
    await client.send(MESSAGE)
    await client.ask("RSET")
    await until(lambda: sink.commands[-1] == b"QUIT")


async def test_only_so_many_are_kept(sink, relay, monkeypatch):
    monkeypatch.setattr(pool, "_MOST_IDLE", 2)
    clients = [await relay.connect() for _ in range(5)]
    for client in clients:
        await client.begin()
    for client in clients:
        await client.data(MESSAGE)
    await until(lambda: sink.commands.count(b"QUIT") == 3)


async def test_a_connection_makes_way_for_one_that_the_server_keeps_waiting(sink, relay, monkeypatch):
    monkeypatch.setattr(pool, "_CROWDED_SECONDS", -1)
    first = await relay.connect()
    await first.begin()
    sink.script["greeting"] = lambda _: until(lambda: b"QUIT" in sink.commands)
    second = asyncio.create_task(relay.send())
    await until(lambda: sink.connections == 2)
    await first.data(MESSAGE)
    assert (await second).startswith("250")
