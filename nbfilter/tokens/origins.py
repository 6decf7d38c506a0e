"""A message's `Origin`, what its sender's name claims, and whom sent mail makes known. Never raises."""

import re
from typing import NamedTuple

from nbfilter.features import Group
from nbfilter.message.addresses import addresses_in, mailboxes, organisation
from nbfilter.message.authentication import dmarc
from nbfilter.message.fields import Field, Named, field_text
from nbfilter.message.remembering import remembered
from nbfilter.origin import Origin, key
from nbfilter.tokens.header import MESSAGE_ID, Header
from nbfilter.tokens.hops import public_networks
from nbfilter.tokens.runs import Run
from nbfilter.tokens.words import fold, words

_SIGNER = re.compile(rb"(?:^|;)\s*+d\s*+=\s*+([\w.-]++)")
_MOST_CONTACTS = 100
_UNKNOWN = Origin()
_ANOTHERS_ADDRESS = (Group.STRUCTURE, b"sender's name", b"holds\tanother\taddress")


class _Sender(NamedTuple):
    """The first three are keys."""

    address: int
    name: int
    domain: int
    written_domain: bytes
    claims_another: bool


def origin_of(header: Header, authserv_id: bytes) -> tuple[Origin, list[Run]]:
    """The origin, and a term if the sender's display name holds an address that is not their own."""
    named = header.named
    if b"from" not in named or not (sender := _sender(named[b"from"][0], b"list-id" in named)):
        return _UNKNOWN, []
    address, name, domain, written_domain, claims_another = sender
    # The public networks that handed the message on, and who signed it. A forger's own is one more.
    route = public_networks(header.hops)
    for signature in named.get(b"dkim-signature", ()):
        if signer := _SIGNER.search(signature):
            route.add(b"d=" + organisation(signer[1].lower()))
    parents = {_first_id(named, b"in-reply-to"), _first_id(named, b"references")}
    parents.discard(0)
    origin = Origin(
        address,
        name,
        domain,
        key(b" ".join(sorted(route))),
        _first_id(named, b"message-id"),
        dmarc(header.results, authserv_id, written_domain),
        tuple(parents),
    )
    return origin, [_ANOTHERS_ADDRESS] if claims_another else []


def _first_id(named: Named, name: bytes) -> int:
    found = MESSAGE_ID.search(named[name][0]) if name in named else None
    return key(found[0]) if found else 0


@remembered(4096, longest=300)
def _sender(value: bytes, is_listed: bool) -> _Sender | None:
    if not (senders := mailboxes(value)):
        return None
    shown, address = senders[0]
    written, domain = fold(field_text(shown)), address.rpartition(b"@")[2]
    others = [each for each in addresses_in(written) if each != address] if written.find(b"@") >= 0 else []
    # `"Kim Vale <kim@example.org>" <x@deals.example>` goes by the name Kim Vale.
    for claimed in () if is_listed else others:
        written = rest if words(rest := written.replace(claimed, b" ")) else written
    name = b" ".join(words(written))
    # A list that puts its own address in From, for DMARC's sake, names the author before "via".
    if is_listed and b" via " in name:
        address += name
    return _Sender(key(address), key(name), key(domain), domain, bool(others))


def contacts_in(fields: list[Field]) -> set[int]:
    """The recipients of a message that a user sent, and its Message-ID."""
    own = {each.address for name, value in fields if name == b"from" for each in mailboxes(value)}
    found = [
        each.address for name, value in fields if name in (b"to", b"cc", b"bcc") for each in mailboxes(value)
    ]
    ids = [each for name, value in fields if name == b"message-id" for each in MESSAGE_ID.findall(value)]
    # Spam often claims to come from its recipient, so a note to oneself makes no contact.
    return set(map(key, [each for each in found if each not in own][:_MOST_CONTACTS] + ids[:1]))
