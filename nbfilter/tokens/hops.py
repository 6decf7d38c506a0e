"""The networks that handed a message on, by its Received lines (RFC 5321 section 4.4). Never raises.

A client chooses its HELO name, so only what the receiving server saw of the connection is believed.
"""

import re
from collections.abc import Iterable

from nbfilter.message.addresses import organisation
from nbfilter.message.remembering import remembered

# An address literal, of which the first two numbers are the network. Exim leaves out the IPv6 tag.
_LITERAL = rb"\[(?:ipv6:)?(?:::ffff:(?=\d++\.))?(\d++\.\d++|[0-9a-f]*+:[0-9a-f]*+)[.:][^\]\s]*+\]"
# Postfix, Sendmail, Dovecot and our relay: `from HELO (ident@name [address])`, with or without ident and
# name. Exim: `from name ([address] helo=HELO)`. Some servers put `(HELO name)` first, or use no comment.
_TCP_INFO = (
    rb"\S++\s++(?:\((?:helo|ehlo)\s[^)]*+\)\s*+)?"
    rb"(?:\((?:[^\s()@=]*+@)?(?!(?:helo|ehlo)\s)([\w.-]*+)\s*+)?" + _LITERAL
)
# Or Exim's, of a client with no name: `from [address] (helo=HELO)`.
_CLIENT = re.compile(rb"\s*+from\s++(?:%b|%b)" % (_TCP_INFO, _LITERAL))
_DOUBT = re.compile(rb"\s*+\(may\s++be\s++forged")
_PRIVATE = re.compile(rb"(?:10|127)\.|192\.168|169\.254|172\.(?:1[6-9]|2\d|3[01])$|0?:|f[cde]\w\w:")
_NAMELESS = re.compile(rb"[\d.]++|.*:.*")
_BY = re.compile(rb"\sby(?=\s)")
_WITH_LMTP = re.compile(rb"\s++\S++\s++(?:\([^)]*+\)\s*+)*with\s++(?:utf8)?lmtp")


def public_networks(lines: Iterable[bytes]) -> set[bytes]:
    """Each is a client's domain if the server verified its name, and otherwise the start of its address.

    Hops within a site are left out: those from a private address or none, and those by LMTP.
    """
    found = []
    for line in lines:
        # What follows the last bracket is new in each message, and what goes before it seldom is.
        if client := _public_client(line[: line.rfind(b"]") + 1]):
            network, domain, end = client
            rest = line[end:].lower()
            if rest.find(b"lmtp") < 0 or not _is_lmtp(rest):
                found.append(domain if domain and not _DOUBT.match(rest) else network)
    # The nameless start of a longer way is the author's own machine, whose address changes from day to day.
    # A forger gains nothing: lines that they add stand below their own hop, and a lone hop is kept.
    if len(found) > 1 and _NAMELESS.fullmatch(found[-1]):
        found.pop()
    return set(found)


@remembered(4096, longest=200)
def _public_client(received: bytes) -> tuple[bytes, bytes, int] | None:
    """Its network, its domain if it has a name, and where they end. None for a private address, or none."""
    if not (client := _CLIENT.match(received.lower())):
        return None
    name, network, bare = client.groups(b"")
    if _PRIVATE.match(network or bare):
        return None
    name = name.rstrip(b".")
    return network or bare, organisation(name) if name.find(b".") >= 0 else b"", client.end()


def _is_lmtp(rest: bytes) -> bool:
    """Comments can quote the client, as from its certificate. An imitated `by` clause makes two."""
    clauses = _BY.split(rest, 2)
    return len(clauses) == 2 and _WITH_LMTP.match(clauses[1]) is not None
