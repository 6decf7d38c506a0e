"""Settings for taking mail in and passing it on. A bad or unsafe value raises ValueError."""

import os
import re
from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from msgspec import Meta
from msgspec.structs import replace

from nbfilter.config.defaults import SCORE_SECONDS
from nbfilter.config.folders import check_template
from nbfilter.config.hosts import is_loopback
from nbfilter.config.section import Positive, Probability, Seconds, Section
from nbfilter.errors import ConfigError

MIB = 1024 * 1024
_TOKEN = r"[!-~]{16,}"
_TOKEN_RULE = "must be 16 or more ASCII characters, with no spaces"
_DOMAIN = r"[^\s@*.][^\s@*]*"


class HostPort(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"


class MailServer(NamedTuple):
    address: HostPort | Path
    lmtp: bool
    tls: bool = False
    ca: str | None = None


class MaildirTemplate(NamedTuple):
    template: str


class Listen(Section, frozen=True):
    """`[[listen]]`"""

    protocol: Literal["smtp", "lmtp", "milter", "spamd", "http"] = "smtp"
    address: str = "127.0.0.1:10025"
    next_hop: str = "smtp://127.0.0.1:10026"
    allowed_peers: tuple[str, ...] = ()
    create_maildirs: bool = False
    tls_certificate: str | None = None
    tls_key: str | None = None
    next_hop_tls: bool = False
    next_hop_ca: str | None = None
    trusted_accounts: tuple[str, ...] = ()
    trusted_peers: tuple[str, ...] = ()
    user_domain: str = ""
    token: str | None = None
    token_file: str | None = None

    def __post_init__(self) -> None:
        self._check_tls()
        self._check_token()
        local, networks = self.endpoint(), self.networks()
        server = self.destination()
        if self.relays and isinstance(server, MailServer) and server.address == local:
            raise ValueError("next_hop is this listener's own address, so mail would loop")
        if any(network.prefixlen == 0 for network in networks):
            raise ValueError("allowed_peers must not hold every address: that is an open relay")
        if isinstance(local, HostPort) and not networks and not is_loopback(local.host):
            raise ValueError(f"address {self.address!r} is not loopback, so it needs allowed_peers")
        if self.protocol not in ("spamd", "milter") and (self.trusted_networks() or self.trusted_accounts):
            raise ValueError('trusted_accounts and trusted_peers go with protocol = "spamd" or "milter"')
        if self.protocol != "spamd" and self.user_domain:
            raise ValueError('user_domain goes with protocol = "spamd"')
        if any(network.prefixlen == 0 for network in self.trusted_networks()):
            raise ValueError("trusted_peers must not hold every address")
        if self.user_domain and not re.fullmatch(_DOMAIN, self.user_domain):
            raise ValueError(f"user_domain {self.user_domain!r} must look like example.org")

    @property
    def relays(self) -> bool:
        """Whether it passes mail on. The other protocols have no next hop."""
        return self.protocol in ("smtp", "lmtp")

    def _check_tls(self) -> None:
        """A setting that had no effect would leave mail in the clear unnoticed."""
        if "" in (self.tls_certificate, self.tls_key, self.next_hop_ca):
            raise ValueError("tls_certificate, tls_key and next_hop_ca must not be empty")
        if self.tls_key and not self.tls_certificate:
            raise ValueError("tls_key needs tls_certificate")
        if self.next_hop_ca and not self.next_hop_tls:
            raise ValueError("next_hop_ca needs next_hop_tls = true")
        if (self.tls_certificate or self.next_hop_tls) and not self.relays:
            raise ValueError("only smtp and lmtp listeners have TLS")
        if self.next_hop_tls and not self.next_hop.startswith(("smtp:", "lmtp:")):
            raise ValueError("next_hop_tls needs an smtp:// or lmtp:// next hop")

    def _check_token(self) -> None:
        given = [value for value in (self.token, self.token_file) if value is not None]
        if given and self.protocol != "http":
            raise ValueError('token and token_file go with protocol = "http"')
        if len(given) > 1 or "" in given:
            raise ValueError("give either token or token_file, and not an empty one")
        if self.token and not re.fullmatch(_TOKEN, self.token):
            raise ValueError(f"token {_TOKEN_RULE}")

    def secret(self) -> str | None:
        """The token, wherever it is kept. A file that holds none is a ConfigError."""
        if self.token_file is None:
            return self.token
        try:
            token = Path(self.token_file).read_text("utf-8-sig", "replace").strip()
        except OSError as error:
            raise ConfigError(f"cannot read token_file {self.token_file}: {error.strerror}") from None
        if not re.fullmatch(_TOKEN, token):
            raise ConfigError(f"the token in {self.token_file} {_TOKEN_RULE}")
        return token

    def endpoint(self) -> HostPort | Path:
        """Where to listen."""
        if self.address.startswith("unix:") and self.address != "unix:":
            return Path(self.address.removeprefix("unix:"))
        if found := _host_port(self.address):
            return found
        raise ValueError(f"address {self.address!r} must look like 127.0.0.1:10025 or unix:/path")

    def destination(self) -> MailServer | MaildirTemplate:
        """Where accepted mail goes."""
        scheme, _, rest = self.next_hop.partition(":")
        if scheme == "maildir" and rest:
            check_template(rest)
            return MaildirTemplate(rest)
        if scheme == "lmtp+unix" and rest:
            return MailServer(Path(rest), lmtp=True)
        found = _host_port(rest[2:].removesuffix("/"))
        if scheme in ("smtp", "lmtp") and rest.startswith("//") and found and found.port:
            return MailServer(found, lmtp=scheme == "lmtp", tls=self.next_hop_tls, ca=self.next_hop_ca)
        raise ValueError(
            f"next_hop {self.next_hop!r} must look like"
            " smtp://host:port, lmtp://host:port, lmtp+unix:/path or maildir:PATH"
        )

    def networks(self) -> list[IPv4Network | IPv6Network]:
        return _networks("allowed_peers", self.allowed_peers)

    def trusted_networks(self) -> list[IPv4Network | IPv6Network]:
        return _networks("trusted_peers", self.trusted_peers)

    def resolved(self, base: Path) -> "Listen":
        """The same listener, with relative paths starting at `base`."""
        return replace(
            self,
            address=_anchored(self.address, "unix:", base),
            tls_certificate=self.tls_certificate and _anchored(self.tls_certificate, "", base),
            token_file=self.token_file and _anchored(self.token_file, "", base),
            tls_key=self.tls_key and _anchored(self.tls_key, "", base),
            next_hop_ca=self.next_hop_ca and _anchored(self.next_hop_ca, "", base),
            next_hop=_anchored(_anchored(self.next_hop, "maildir:", base), "lmtp+unix:", base),
        )


class Limits(Section, frozen=True):
    """`[limits]`"""

    message_bytes: Positive = 50 * MIB
    recipients: Positive = 1000
    received_lines: Positive = 100
    connections: Positive = 400
    bytes_in_flight: Positive = 128 * MIB
    score_seconds: Seconds = SCORE_SECONDS
    idle_seconds: Seconds = 300.0
    connect_seconds: Seconds = 30.0
    next_hop_seconds: Seconds = 300.0
    shutdown_seconds: Seconds = 30.0

    def __post_init__(self) -> None:
        if self.bytes_in_flight < self.message_bytes:
            raise ValueError("bytes_in_flight must not be below message_bytes")


class Relay(Section, frozen=True):
    """`[relay]`: with no `hostname` the machine's own is used; with no `local_domains` all are local."""

    hostname: str | None = None
    local_domains: tuple[str, ...] = ()
    reject_above: Probability | None = None

    def __post_init__(self) -> None:
        if self.hostname is not None and not re.fullmatch(r"[A-Za-z0-9._-]{1,255}", self.hostname):
            raise ValueError(f"hostname {self.hostname!r} must be an ASCII host name")
        for domain in self.local_domains:
            if not re.fullmatch(_DOMAIN, domain):
                raise ValueError(f"local_domains: {domain!r} must look like example.org")


class Headers(Section, frozen=True):
    """`[headers]`"""

    posteriors: Annotated[int, Meta(ge=0)] = 5
    spam_flag: bool = False


def _networks(key: str, peers: tuple[str, ...]) -> list[IPv4Network | IPv6Network]:
    try:
        return [ip_network(peer, strict=False) for peer in peers]
    except ValueError as error:
        raise ValueError(f"{key}: {error}") from None


def _host_port(text: str) -> HostPort | None:
    match = re.fullmatch(r"(?:\[([0-9A-Fa-f:.]+)\]|([A-Za-z0-9._-]+)):([0-9]{1,5})", text)
    return HostPort(match[1] or match[2], int(match[3])) if match and int(match[3]) < 65536 else None


def _anchored(value: str, scheme: str, base: Path) -> str:
    if not value.startswith(scheme):
        return value
    return scheme + str(base / os.path.expanduser(value.removeprefix(scheme)))
