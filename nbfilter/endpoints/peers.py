"""Who is at the other end of a connection. One that the system does not vouch for is a stranger."""

import asyncio
import logging
import os
import pwd
import socket
import struct
import sys
from contextlib import suppress
from typing import NamedTuple

from nbfilter.config.listen import Listen
from nbfilter.endpoints.admission import is_allowed

log = logging.getLogger(__name__)

# Postfix's `mail_owner`, and Sendmail's usual `RunAsUser`s. Without one, Sendmail is root.
_MAIL_SERVERS = ("postfix", "smmta", "sendmail")

# struct ucred in unix(7): pid, uid, gid.
_CREDENTIALS = struct.Struct("iII")
# sock_diag(7): nlmsghdr and inet_diag_req_v2, and of the answer its type, state, uid and inode.
_QUESTION = struct.Struct("=IHH8xBB2xI2s2s16s16s4xq")
_ANSWER = struct.Struct("=4xH10xxB62xII")
_NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST, _NO_COOKIE, _LISTENING = 4, 20, 1, -1, 10
_ALL_STATES = 0xFFFFFFFF
_MAPPED = bytes(10) + b"\xff\xff"

Address = tuple[str, int]


class Peer(NamedTuple):
    """`account` is the login name of a client on this machine."""

    trusted: bool
    account: str | None = None


def peer_uid(sock: socket.socket) -> int | None:
    """None on a system that does not tell in Linux's way, whose clients are then all strangers."""
    if not hasattr(socket, "SO_PEERCRED"):
        return None
    return int(
        _CREDENTIALS.unpack(sock.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size))[1]
    )


async def local_peer(uid: int | None, listen: Listen) -> Peer:
    if uid is None:
        return Peer(trusted=False)
    if uid in (0, os.geteuid()) or str(uid) in listen.trusted_accounts:
        return Peer(trusted=True)
    try:
        account = (await asyncio.to_thread(pwd.getpwuid, uid)).pw_name  # It may ask a directory server.
    except KeyError:
        return Peer(trusted=False)
    return Peer(account in listen.trusted_accounts, account)


def remote_peer(host: str, listen: Listen) -> Peer:
    networks = listen.trusted_networks()
    return Peer(trusted=bool(networks) and is_allowed(host, networks))


class MailServers:
    """Tells the mail server from any other client that one listener admits."""

    def __init__(self, listen: Listen) -> None:
        self._listen = listen
        self._uids: set[int | None] = set()

    async def include(self, host: str | None, transport: asyncio.BaseTransport) -> bool:
        if host is None:
            return True  # A Unix socket's mode lets in only the group that it was given.
        if remote_peer(host, self._listen).trusted:
            return True
        theirs, ours = transport.get_extra_info("peername"), transport.get_extra_info("sockname")
        if not theirs:  # It has been reset.
            return False
        uid = await tcp_uid(theirs[:2], ours[:2])
        if uid in self._uids:
            return True
        if uid is None and host != ours[0] and not is_allowed(host, ()):
            return True  # Another machine, which `allowed_peers` names.
        peer = await local_peer(uid, self._listen)
        if peer.trusted or peer.account in _MAIL_SERVERS:
            self._uids.add(uid)
            return True
        log.warning(
            "%s at %s is not known to be the mail server, so it gets the shared model's verdicts;"
            " if it is the server, list it in %s",
            "a client" if uid is None else f"the account {peer.account or uid}",
            host,
            "trusted_peers" if uid is None else "trusted_accounts",
        )
        return False


async def tcp_uid(theirs: Address, ours: Address) -> int | None:
    """The owner of a connection's other end, if that is open on this machine and the system is Linux."""
    if sys.platform != "linux":
        return None
    try:
        uid, inode = _ask_kernel(theirs, ours)
    except OSError:  # A sandbox may bar netlink, as the units of 0.1.0 do.
        uid, inode = await asyncio.to_thread(_search_tables, theirs, ours)
    # A socket that its owner has closed has no inode, and is shown as root's.
    return uid if inode else None


def _ask_kernel(theirs: Address, ours: Address) -> tuple[int, int]:
    family = socket.AF_INET6 if ":" in theirs[0] else socket.AF_INET
    head = _QUESTION.size, _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST, family, socket.IPPROTO_TCP, _ALL_STATES
    ends = theirs[1].to_bytes(2), ours[1].to_bytes(2), _packed(theirs[0]), _packed(ours[0])
    with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as kernel:
        kernel.send(_QUESTION.pack(*head, *ends, _NO_COOKIE))
        answer = kernel.recv(1024, socket.MSG_DONTWAIT)
    kind, state, uid, inode = _ANSWER.unpack_from(answer.ljust(_ANSWER.size, b"\0"))
    if kind == _SOCK_DIAG_BY_FAMILY:
        # With no such connection, the kernel offers whatever listens on that port.
        return (0, 0) if state == _LISTENING else (uid, inode)
    if is_allowed(theirs[0], ()):
        # "No such socket" is also the answer of a kernel that lacks tcp_diag.
        raise OSError("the kernel does not show a loopback connection")
    return 0, 0


def _search_tables(theirs: Address, ours: Address) -> tuple[int, int]:
    """proc_net(5). The kernel walks its whole table for this, which takes milliseconds."""
    # An IPv6 socket can reach an IPv4 listener.
    for table, prefix in (("tcp", b""), ("tcp6", b"" if ":" in theirs[0] else _MAPPED)):
        ends = [_as_listed(prefix + _packed(host), port) for host, port in (theirs, ours)]
        with suppress(OSError), open(f"/proc/net/{table}") as lines:
            for columns in map(str.split, lines):
                if columns[1:3] == ends:
                    return int(columns[7]), int(columns[9])
    return 0, 0


def _packed(host: str) -> bytes:
    return socket.inet_pton(socket.AF_INET6 if ":" in host else socket.AF_INET, host.partition("%")[0])


def _as_listed(address: bytes, port: int) -> str:
    return "".join(f"{word:08X}" for (word,) in struct.iter_unpack("=I", address)) + f":{port:04X}"
