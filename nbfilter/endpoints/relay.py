"""A received message's way out: check, score, tag, and hand each copy to the next hop.

A failure to score passes the mail on as `unscored`. Nothing is accepted that the next hop has not taken.
"""

import logging
import re
from collections.abc import Hashable
from dataclasses import dataclass, field
from email.utils import formatdate
from random import getrandbits
from typing import NamedTuple

from nbfilter.config.listen import Headers, Limits, Relay
from nbfilter.endpoints.hops.base import NextHop
from nbfilter.endpoints.scoring import Scoring
from nbfilter.endpoints.smtp.data import repair_line_ends
from nbfilter.endpoints.smtp.paths import MailPath
from nbfilter.endpoints.smtp.reply import Reply, one_for_all, reply
from nbfilter.message.tagging import header_end, header_name, strip, tag
from nbfilter.verdict import SPAM, Verdict, unscored

log = logging.getLogger(__name__)

_RECEIVED = re.compile(rb"^received[ \t]*:", re.I | re.M)
_NOT_IN_HOST_NAME = re.compile(rb"[^A-Za-z0-9._:\[\]-]")
_LOOP = reply(554, "5.4.6 Too many Received lines: the mail is in a loop")
_REJECTED = reply(550, "5.7.1 Refused as spam")


class Recipient(NamedTuple):
    address: str
    user: str
    copy: Hashable


class Client(NamedTuple):
    """`host` is None on a Unix socket, and `protocol` is a name from RFC 3848."""

    helo: bytes
    host: str | None
    protocol: str


@dataclass
class Transaction:
    client: Client
    sender: MailPath
    recipients: list[Recipient] = field(default_factory=list)
    id: str = field(default_factory=lambda: f"{getrandbits(48):012X}")


class Pipeline:
    def __init__(
        self, hostname: str, scoring: Scoring, relay: Relay, limits: Limits, headers: Headers
    ) -> None:
        self._hostname = hostname
        self._scoring = scoring
        self._local_domains = {_canonical(domain) for domain in relay.local_domains}
        self._reject_above = relay.reject_above
        self._received_lines = limits.received_lines
        self._headers = headers

    async def relay(self, transaction: Transaction, message: bytes, hop: NextHop) -> Reply:
        """Pass the message on, and say what to answer."""
        size = len(message)
        message = strip(repair_line_ends(message))
        verdicts: dict[Hashable, Verdict | None] = {}
        if len(_RECEIVED.findall(message, 0, header_end(message))) > self._received_lines:
            answer = _LOOP
        else:
            copies: dict[Hashable, list[Recipient]] = {}
            for recipient in transaction.recipients:
                copies.setdefault(recipient.copy, []).append(recipient)
            for copy, recipients in copies.items():
                verdicts[copy] = await self._judge(message, recipients)
            # One reply stands for every recipient, and mail for other domains is not ours to refuse.
            ours = all(map(self._is_local, transaction.recipients))
            if ours and all(map(self._rejects, verdicts.values())):
                answer = _REJECTED
            else:
                message = self._received(transaction) + message
                answer = one_for_all([await self._send(hop, message, *each) for each in verdicts.items()])
        labels = {header_name(verdict.label) if verdict else "untagged" for verdict in verdicts.values()}
        log_message(transaction, size, answer, ",".join(sorted(labels)))
        return answer

    async def _judge(self, message: bytes, recipients: list[Recipient]) -> Verdict | None:
        """One copy's verdict, or None if it is not ours to tag."""
        if not any(map(self._is_local, recipients)):
            return None
        # A copy that several people read must show nobody's private folders.
        alone = len({each.user for each in recipients}) == 1
        return await self._scoring.verdict(message, recipients[0].user if alone else None)

    def _is_local(self, recipient: Recipient) -> bool:
        _, at, domain = recipient.address.rpartition("@")
        return not self._local_domains or not at or _canonical(domain) in self._local_domains

    def _rejects(self, verdict: Verdict | None) -> bool:
        if self._reject_above is None or verdict is None:
            return False
        return verdict.label == SPAM and verdict.posteriors[SPAM] > self._reject_above

    async def _send(self, hop: NextHop, message: bytes, copy: Hashable, verdict: Verdict | None) -> Reply:
        if verdict is None:
            return await hop.send(copy, message, unscored())
        return await hop.send(copy, tag(message, verdict, self._headers), verdict)

    def _received(self, transaction: Transaction) -> bytes:
        """RFC 5321 section 4.4. It has no `for` clause, which could show a Bcc."""
        helo, host, protocol = transaction.client
        name = _NOT_IN_HOST_NAME.sub(b"_", helo[:255]).decode()
        literal = f" ([{'IPv6:' if ':' in host else ''}{host}])" if host else ""
        return (
            f"Received: from {name}{literal}\r\n"
            f"\tby {self._hostname} (nbfilter) with {protocol} id {transaction.id};\r\n"
            f"\t{formatdate()}\r\n"
        ).encode()


def log_message(transaction: Transaction, size: int, answer: Reply, label: str = "") -> None:
    """The one line that a message gets. Text from outside is quoted, so it cannot forge another."""
    log.info(
        "%s from=%r to=%r recipients=%d size=%d class=%s reply=%r",
        transaction.id,
        transaction.sender.address(),
        transaction.recipients[0].address,
        len(transaction.recipients),
        size,
        label or "-",
        answer.wire[:200].decode("utf-8", "replace").rstrip(),
    )


def _canonical(domain: str) -> str:
    """One spelling for a domain, whatever its letter case, in Unicode or as RFC 5890's A-labels."""
    labels = domain.lower().removesuffix(".").split(".")
    return ".".join(each if each.isascii() else "xn--" + each.encode("punycode").decode() for each in labels)
