"""Check the configured listeners and next hops. Each is greeted and left: no mail is sent."""

import os
import smtplib
import socket
import ssl
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from nbfilter.config.listen import HostPort, Listen, MailServer
from nbfilter.daemon.checks.finding import Finding, fault, ok, warning
from nbfilter.daemon.checks.folders import check_delivery
from nbfilter.endpoints.smtp.tls import next_hop_context
from nbfilter.endpoints.spamd.wire import request_head
from nbfilter.errors import ConfigError

_SECONDS = 5.0
_START = "start the daemon with `systemctl start nbfilter` or `nbfilter serve`, or reload it"


def check_listener(listen: Listen) -> Finding:
    where, name = listen.endpoint(), f"{listen.protocol} on {listen.address}"
    if isinstance(where, HostPort) and not where.port:
        return warning("Listener", f"{name} gets a new port at each start", "give `address` a fixed port")
    try:
        with _connected(where) as sock:
            answer = _first_words(listen.protocol, sock)
    except PermissionError:
        return fault("Listener", f"{name} is closed to this account", "join the socket's group, or use sudo")
    except OSError as error:
        return fault("Listener", f"{name} does not answer: {error.strerror or error}", _START)
    if answer.startswith((b"4", b"5", b"SPAMD/1.0 7")):
        mend = "if the mail server runs here, check `allowed_peers` and `limits.connections`"
        return warning("Listener", f"{name} turns this client away", mend)
    if listen.protocol != "milter" and not answer.endswith((b" nbfilter", b" PONG")):
        return fault("Listener", f"{name} is held by another program", "stop it, or choose another `address`")
    return ok("Listener", f"{name} answers")


def _first_words(protocol: str, sock: socket.socket) -> bytes:
    if protocol == "milter":
        return b""
    if protocol == "http":
        sock.sendall(b"GET /healthz HTTP/1.0\r\n\r\n")
        with sock.makefile("rb") as response:
            status = response.readline(1000)[9:12]
            if status == b"403":
                return status
            return response.read(1000).partition(b"\r\n\r\n")[2].rstrip() or status
    if protocol == "spamd":
        sock.sendall(request_head("PING", 0, None))
    with sock.makefile("rb") as lines:
        return lines.readline(1000).rstrip()


def check_next_hop(listen: Listen) -> Iterator[Finding]:
    if listen.protocol not in ("smtp", "lmtp"):
        return
    destination = listen.destination()
    if not isinstance(destination, MailServer):
        yield from check_delivery(destination.template, listen.create_maildirs)
        return
    hello = "LHLO" if destination.lmtp else "EHLO"
    try:
        tls = next_hop_context(destination)
        with _connected(destination.address) as sock, closing(_client(sock)) as client:
            code, text = client.getreply()
            if code == 220:
                code, text = client.docmd(hello, socket.gethostname())
            if code == 250 and tls and isinstance(destination.address, HostPort):
                code, text = client.docmd("STARTTLS")
                if code == 220:
                    client.sock, client.file = (
                        tls.wrap_socket(sock, server_hostname=destination.address.host),
                        None,
                    )
                    code, text = client.docmd(hello, socket.gethostname())
            with suppress(OSError):  # One that has refused may have gone already.
                client.putcmd("QUIT")
    except (ConfigError, ssl.SSLError) as error:
        yield fault(
            "Next hop",
            f"TLS to {listen.next_hop} fails, so mail waits: {error}",
            "give `next_hop` the name in its certificate, and `next_hop_ca` the certificate that signed it",
        )
        return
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
            "check that `next_hop` has the right protocol, and that it admits this machine and any TLS",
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
