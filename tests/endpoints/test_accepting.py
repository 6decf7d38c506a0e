import asyncio
import socket

import pytest
import uvloop

from nbfilter.endpoints.accepting import Acceptor, Slot, shared_counts
from tests.support.smtp import until


async def spread(workers, living, clients):
    """The workers' counts after a burst. They must go back to nothing when the clients leave."""
    counts = shared_counts(workers)
    with socket.create_server(("127.0.0.1", 0)) as sock:
        burst = [socket.create_connection(sock.getsockname()) for _ in range(clients)]
        acceptors = [
            Acceptor(Slot(counts, number), lambda _: asyncio.Protocol(), sock.dup())
            for number in range(living)
        ]
        await until(lambda: sum(counts) == clients)
        reached = list(counts)
        for each in (*burst, *acceptors):
            each.close()
        await until(lambda: not any(counts))
    return reached


@pytest.mark.parametrize("run", [asyncio.run, uvloop.run])
def test_a_burst_is_shared_and_a_dead_worker_shuts_nobody_out(run):
    shares = run(spread(workers=2, living=2, clients=8))
    assert max(shares) - min(shares) <= 2
    assert run(spread(workers=2, living=1, clients=8)) == [8, 0]
