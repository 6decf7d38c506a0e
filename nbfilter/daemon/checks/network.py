"""Check the configured listeners and next hops. Each is greeted and left: no mail is sent."""

import os
import smtplib
import socket
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from nbfilter.config.listen import HostPort, Listen, MailServer
from nbfilter.daemon.checks.finding import Finding, fault, ok, warning
from nbfilter.daemon.checks.folders import check_delivery

_SECONDS = 5.0
_START = "start the daemon with `systemctl start nbfilter` or `nbfilter serve`, or reload it"


def check_listener(listen: Listen) -> Finding:
    where, name = listen.endpoint(), f"{listen.protocol} on {listen.address}"
    if isinstance(where, HostPort) and not where.port:
        return warning("Listener", f"{name} gets a new port at each start", "give `address` a fixed port")
    try:
        with _connected(where) as sock:
            greeting = b"nbfilter"
            if listen.protocol in ("smtp", "lmtp"):
                with closing(_client(sock)) as client:
                    code, greeting = client.getreply()
                if code != 220:
                    return warning(
                        "Listener",
                        f"{name} turned this client away with {code}",
                        "if the mail server runs here, check `allowed_peers` and `limits.connections`",
                    )
    except PermissionError:
        return fault("Listener", f"{name} is closed to this account", "join the socket's group, or use sudo")
    except OSError as error:
        return fault("Listener", f"{name} does not answer: {error.strerror or error}", _START)
    if not greeting.endswith(b"nbfilter"):
        return fault("Listener", f"{name} is held by another program", "stop it, or choose another `address`")
    return ok("Listener", f"{name} answers")


def check_next_hop(listen: Listen) -> Iterator[Finding]:
    if listen.protocol not in ("smtp", "lmtp"):
        return
    destination = listen.destination()
    if not isinstance(destination, MailServer):
        yield from check_delivery(destination.template, listen.create_maildirs)
        return
    hello = "LHLO" if destination.lmtp else "EHLO"
    try:
        with _connected(destination.address) as sock, closing(_client(sock)) as client:
            code, text = client.getreply()
            if code == 220:
                code, text = client.docmd(hello, socket.gethostname())
            client.putcmd("QUIT")
    except OSError as error:
        yield fault(
            "Next hop",
            f"{listen.next_hop} does not answer, so mail waits: {error.strerror or error}",
            "start that server and let this account reach it, or correct `next_hop`",
        )
        return
    if code == 250:
        yield ok("Next hop", f"{listen.next_hop} answers")
    else:
        yield fault(
            "Next hop",
            f"{listen.next_hop} refuses with {code} {text[:200].decode(errors='replace')}",
            "check whether `next_hop` should be smtp or lmtp, and that the server admits this machine",
        )


def _connected(where: HostPort | Path) -> socket.socket:
    if isinstance(where, HostPort):
        return socket.create_connection(where, _SECONDS)
    sock = socket.socket(socket.AF_UNIX)
    try:
        sock.settimeout(_SECONDS)
        sock.connect(os.fspath(where))
    except OSError:
        sock.close()
        raise
    return sock


def _client(sock: socket.socket) -> smtplib.SMTP:
    # With a name of its own it does not ask the DNS for one.
    client = smtplib.SMTP(local_hostname="localhost")
    client.sock = sock
    return client
