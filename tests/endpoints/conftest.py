from contextlib import AsyncExitStack

import pytest

from tests.support.relay import RunningRelay
from tests.support.smtp import Sink


@pytest.fixture
async def sink():
    async with Sink() as running:
        yield running


@pytest.fixture
async def start(sink):
    """Start a relay, in front of `sink` unless another next hop is named."""
    async with AsyncExitStack() as stack:

        async def start(**settings):
            return await stack.enter_async_context(RunningRelay(**{"next_hop": sink.url, **settings}))

        yield start


@pytest.fixture
async def relay(start):
    return await start()


@pytest.fixture
async def client(relay):
    return await relay.connect()
