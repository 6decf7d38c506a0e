"""The bounds on connections and on message bytes in memory, shared by one process's listeners."""

from collections.abc import Sequence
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
