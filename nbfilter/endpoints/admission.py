"""The bounds on connections and on message bytes in memory, shared by one process's listeners.

At either bound, clients that have stalled are sent away before any other is refused. All of it is used
from the event loop only.
"""

import asyncio
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from ipaddress import IPv4Network, IPv6Address, IPv6Network, ip_address
from time import monotonic

# A client has stalled once it is this far behind that pace, which is slow for a mail server's own network.
# Going by pace, and not by silence, means that a byte now and then does not help.
STALL_SECONDS = 1.0
_BYTES_PER_SECOND = 256 * 1024
# As parts of `bytes_in_flight`: by default a small message has up to 1 MiB, and 16 MiB are kept for those.
_SMALL_PART, _RESERVED_PART = 128, 8
_RETRY_SECONDS = STALL_SECONDS / 20
# Mail comes from a few servers, and reading an address costs as much as answering a command.
_REMEMBERED_PEERS = 256

# Whether a peer may connect, given its address or None on a Unix socket.
Peers = Callable[[str | None], bool]


class Room:
    """What the clients hold between them."""

    def __init__(self, limit: int) -> None:
        self.used = 0
        # The clients that are being waited for, and since when. The longest wait is first.
        self.awaited: dict[Holding, float] = {}
        self._limit = limit
        self._small = limit // _SMALL_PART
        self._limit_for_large = limit - limit // _RESERVED_PART

    def holding(self, send_away: Callable[[], None]) -> "Holding":
        return Holding(self, send_away)

    def stalled(self) -> "list[Holding]":
        """Those that have stalled with a message in hand, the furthest behind first."""
        now = monotonic()
        due = {each: since + each.slack for each, since in self.awaited.items() if each.amount}
        return sorted((each for each in due if due[each] < now), key=due.__getitem__)

    def make_way(self, more: int, total: int) -> bool:
        """Whether a message can grow by `more` to `total`. Nobody is sent away unless that is enough."""
        is_small = total <= self._small
        # A message that is alone may have it all.
        limit = self._limit if is_small or self.used + more == total else self._limit_for_large
        lacking = self.used + more - limit
        if lacking <= 0:
            return True
        if total <= self._limit:  # It would fit if it were alone.
            lacking = min(lacking, self.used + more - total)
        order = self.stalled()
        if is_small:
            # Otherwise clients that took turns to stall could keep the room full.
            larger = (each for each in self.awaited if each.amount > total)
            order += sorted(larger, key=lambda each: -each.amount)
        leaving = []
        for each in dict.fromkeys(order):
            leaving.append(each)
            if (lacking := lacking - each.amount) <= 0:
                for holding in leaving:
                    holding.displace()
                return True
        return False


class Holding:
    """One client's part of the room, given back all at once. `slack` is the wait that it has in hand."""

    def __init__(self, room: Room, send_away: Callable[[], None]) -> None:
        self.amount = 0
        self.slack = STALL_SECONDS
        self._room = room
        self._send_away: Callable[[], None] | None = send_away

    async def take(self, more: int) -> bool:
        """With no room, it waits for as long as it takes to tell whether those who have it have stalled."""
        waited = 0.0
        while more and not self._room.make_way(more, self.amount + more):
            if waited > STALL_SECONDS or not any(each.amount for each in self._room.awaited):
                return False
            await asyncio.sleep(_RETRY_SECONDS)
            waited += _RETRY_SECONDS
        self.slack = (
            min(STALL_SECONDS, self.slack + more / _BYTES_PER_SECOND) if self.amount else STALL_SECONDS
        )
        self.amount += more
        self._room.used += more
        return True

    def release(self) -> None:
        self._room.used -= self.amount
        self.amount = 0

    def close(self) -> None:
        """For good. Letting go of the client means that both are freed without the garbage collector."""
        self.release()
        self._send_away = None

    def begin_wait(self) -> None:
        """Until `end_wait`, it is the client's turn, and the client can be displaced."""
        self._room.awaited[self] = monotonic()

    def end_wait(self) -> None:
        if (since := self._room.awaited.pop(self, None)) is not None:
            self.slack = max(0.0, self.slack - (monotonic() - since))

    def displace(self) -> None:
        self.end_wait()
        self.release()
        if self._send_away:
            self._send_away()


class Connections:
    """When all are taken, a newcomer displaces a client that has stalled, or else the one silent for longest.

    So idle and dripping clients cannot shut out mail. It is refused only if none is being waited for.
    """

    def __init__(self, limit: int, room: Room) -> None:
        self._limit = limit
        self._room = room
        self._clients: set[Holding] = set()

    def admit(self, client: Holding) -> bool:
        if len(self._clients) >= self._limit:
            order = (*self._room.stalled(), *self._room.awaited)
            if (leaving := next((each for each in order if each in self._clients), None)) is None:
                return False
            self.leave(leaving)
            leaving.displace()
        self._clients.add(client)
        return True

    def leave(self, client: Holding) -> None:
        self._clients.discard(client)


def allowing(networks: Sequence[IPv4Network | IPv6Network]) -> Peers:
    return lru_cache(_REMEMBERED_PEERS)(partial(is_allowed, networks=networks))


def is_allowed(host: str | None, networks: Sequence[IPv4Network | IPv6Network]) -> bool:
    """Whether a peer may connect. `host` is None on a Unix socket, which its file mode guards."""
    if host is None:
        return True
    address = ip_address(host)
    if isinstance(address, IPv6Address):
        address = address.ipv4_mapped or address
    return any(address in network for network in networks) if networks else address.is_loopback
