"""What the tests of real servers need from the machine."""

import os
import secrets
import shutil
import socket
from contextlib import suppress

import pytest


def require(program, root=False):
    """The program's path. Without it the test is skipped, or fails if NBFILTER_REQUIRE_SERVERS=1.

    Call it in a fixture or a test, not at import.
    """
    path = shutil.which(program) or shutil.which(program, path="/usr/sbin:/usr/local/sbin")
    if path and (os.getuid() == 0 or not root):
        return path
    reason = f"{program} must be started by root" if path else f"{program} is not installed"
    give_up = pytest.fail if os.environ.get("NBFILTER_REQUIRE_SERVERS") == "1" else pytest.skip
    return give_up(reason)


def free_ports(count):
    """Distinct loopback ports, for a server that cannot be given port 0.

    They lie below those that Linux hands out, so no other test's connection takes one before it is bound.
    """
    ports = set()
    while len(ports) < count:
        port = 15_000 + secrets.randbelow(17_000)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            ports.add(port)
    return list(ports)
