"""A load generator that only plays prebuilt bytes, since it shares the cores with the server.

A refusal, a lost connection or a server that stays silent is an NBFilterError.
"""

import re
import select
import socket
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from nbfilter.errors import NBFilterError

_PATIENCE_SECONDS = 60


class Step(NamedTuple):
    """The reply is whole once `whole` matches its start, and must then hold `good`."""

    request: bytes
    whole: re.Pattern[bytes]
    good: bytes = b""


class Script(NamedTuple):
    """With `reconnect`, each message has a connection of its own, which is part of its time."""

    port: int
    opening: Sequence[Step]
    messages: Iterable[Sequence[Step]]
    reconnect: bool = False


def play(script: Script, connections: int) -> list[float]:
    """Returns each message's seconds."""
    seconds: list[float] = []
    messages = iter(script.messages)
    clients = [_client(script, messages, seconds) for _ in range(connections)]
    waiting: dict[int, Iterator[int]] = {}
    poller = select.poll()

    def advance(client: Iterator[int]) -> None:
        if (descriptor := next(client, None)) is not None:
            waiting[descriptor] = client
            poller.register(descriptor, select.POLLIN)

    for client in clients:
        advance(client)
    while waiting:
        if not (ready := poller.poll(_PATIENCE_SECONDS * 1000)):
            raise NBFilterError(f"no reply on port {script.port}")
        for descriptor, _ in ready:
            poller.unregister(descriptor)
            advance(waiting.pop(descriptor))
    return seconds


def _client(script: Script, messages: Iterator[Sequence[Step]], seconds: list[float]) -> Iterator[int]:
    """Yields its descriptor whenever it needs more of a reply."""
    if script.reconnect:
        for steps in messages:
            began = time.perf_counter()
            with _connect(script.port) as link:
                yield from _converse(link, (*script.opening, *steps))
                seconds.append(time.perf_counter() - began)
        return
    with _connect(script.port) as link:
        yield from _converse(link, script.opening)
        for steps in messages:
            began = time.perf_counter()
            yield from _converse(link, steps)
            seconds.append(time.perf_counter() - began)


def _connect(port: int) -> socket.socket:
    link = socket.socket()
    link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    link.connect(("127.0.0.1", port))
    return link


def _converse(link: socket.socket, steps: Sequence[Step]) -> Iterator[int]:
    for request, whole, good in steps:
        if request:
            link.sendall(request)
        reply = b""
        while not whole.match(reply):
            yield link.fileno()
            if not (more := link.recv(65536)):
                raise NBFilterError(f"the server hung up after {reply[-200:]!r}")
            reply += more
        if good not in reply:
            raise NBFilterError(f"expected {good!r}, but the server said {reply[:300]!r}")
