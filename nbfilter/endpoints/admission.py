"""The bounds on connections and on message bytes in memory, shared by one process's listeners."""

from collections.abc import Awaitable, Callable, Sequence
from ipaddress import IPv4Network, IPv6Address, IPv6Network, ip_address


class Allowance:
    """A quantity that is taken and given back. It is used from the event loop only."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.used = 0

    def take(self, amount: int = 1) -> bool:
        if self.used + amount > self.limit:
            return False
        self.used += amount
        return True

    def give_back(self, amount: int = 1) -> None:
        self.used -= amount


class Connections(Allowance):
    """When all are taken, a newcomer displaces the client that has been silent for longest.

    So idle and dripping clients cannot shut out mail. It is refused only if none is being waited for.
    """

    def __init__(self, limit: int) -> None:
        super().__init__(limit)
        # For each client that is being waited for, the call that sends it away. The longest wait is first.
        self._silent: dict[Callable[[], None], None] = {}

    def take(self, amount: int = 1) -> bool:
        if super().take(amount):
            return True
        if not self._silent:
            return False
        send_away = next(iter(self._silent))
        del self._silent[send_away]
        send_away()
        self.used += amount  # The displaced session gives its own back as it ends.
        return True

    async def wait_for(self, client: Awaitable[bytes], send_away: Callable[[], None]) -> bytes:
        """A client's next input. Until it comes, the client can be displaced."""
        self._silent[send_away] = None
        try:
            return await client
        finally:
            self._silent.pop(send_away, None)


class Holding:
    """One connection's part of an allowance, given back all at once."""

    def __init__(self, allowance: Allowance) -> None:
        self._allowance = allowance
        self._amount = 0

    def take(self, amount: int) -> bool:
        if taken := self._allowance.take(amount):
            self._amount += amount
        return taken

    def release(self) -> None:
        self._allowance.give_back(self._amount)
        self._amount = 0


def is_allowed(host: str | None, networks: Sequence[IPv4Network | IPv6Network]) -> bool:
    """Whether a peer may connect. `host` is None on a Unix socket, which its file mode guards."""
    if host is None:
        return True
    address = ip_address(host)
    if isinstance(address, IPv6Address):
        address = address.ipv4_mapped or address
    return any(address in network for network in networks) if networks else address.is_loopback
