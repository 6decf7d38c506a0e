"""A received message's way out: check, score, tag, and hand each copy to the next hop.

A failure to score passes the mail on as `unscored`. Nothing is accepted that the next hop has not taken.
"""

import asyncio
import logging
import re
import time
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from email.utils import formatdate
from functools import lru_cache
from itertools import repeat
from random import getrandbits
from typing import NamedTuple

from nbfilter.config.listen import Headers, Limits
from nbfilter.endpoints.faults import describe
from nbfilter.endpoints.hops.base import NextHop
from nbfilter.endpoints.policy import Policy, Readers
from nbfilter.endpoints.scoring import Scoring, for_the_log
from nbfilter.endpoints.smtp_syntax.data import repair_line_ends
from nbfilter.endpoints.smtp_syntax.paths import MailPath
from nbfilter.endpoints.smtp_syntax.reply import LOCAL_FAULT, REJECTED, Reply, one_for_all, reply
from nbfilter.message.tagging import as_text, header_end, strip
from nbfilter.verdict import Verdict, unscored

log = logging.getLogger(__name__)

# It passes over the first line, which is our own.
_RECEIVED = re.compile(rb"\nreceived[ \t]*:", re.I)
_NOT_IN_HOST_NAME = re.compile(rb"[^A-Za-z0-9._:\[\]-]")
_LOOP = reply(554, "5.4.6 Too many Received lines: the mail is in a loop")


class Recipient(NamedTuple):
    path: MailPath
    address: str
    user: str
    copy: Hashable


class Client(NamedTuple):
    """`host` is None on a Unix socket, and `protocol` is a name from RFC 3848.

    `hears_each` says that a message gets a reply for each recipient.
    """

    helo: bytes
    host: str | None
    protocol: str
    hears_each: bool


@dataclass
class Transaction:
    client: Client
    sender: MailPath
    recipients: list[Recipient] = field(default_factory=list)
    id: str = field(default_factory=lambda: f"{getrandbits(48):012X}")


class Pipeline:
    def __init__(
        self, hostname: str, scoring: Scoring, policy: Policy, limits: Limits, headers: Headers
    ) -> None:
        self._hostname = hostname
        self._scoring = scoring
        self._policy = policy
        self._received_lines = limits.received_lines
        self._headers = headers
        self._loop = asyncio.get_running_loop()

    async def relay(self, transaction: Transaction, message: bytes, size: int, hop: NextHop) -> list[Reply]:
        """Pass on a message that starts with `received`, and give the recipients' outcomes in order."""
        message = repair_line_ends(message)
        message = strip(message)
        verdicts: dict[Hashable, Verdict] = {}
        copies: dict[Hashable, list[Recipient]] = {}
        if len(_RECEIVED.findall(message, 0, header_end(message))) > self._received_lines:
            answers = [_LOOP] * len(transaction.recipients)
        else:
            for recipient in transaction.recipients:
                copies.setdefault(recipient.copy, []).append(recipient)
            readers = {copy: self._readers(recipients) for copy, recipients in copies.items()}
            verdicts = await self._judge(message, readers)
            refused = _refused(readers, verdicts, transaction.client)
            outcomes = {
                copy: repeat(REJECTED)
                if copy in refused
                else iter(await self._send(hop, message, recipients, verdicts.get(copy)))
                for copy, recipients in copies.items()
            }
            answers = [next(outcomes[recipient.copy]) for recipient in transaction.recipients]
        # After the reply has gone, so that the client does not wait for the log.
        self._loop.call_soon(self._note, transaction, size, answers, copies, verdicts)
        return answers

    def _note(
        self,
        transaction: Transaction,
        size: int,
        answers: list[Reply],
        copies: Iterable[Hashable],
        verdicts: dict[Hashable, Verdict],
    ) -> None:
        """A verdict is recorded once the next hop has taken its copy, or we have refused that as spam."""
        log_message(transaction, size, answers, [verdicts.get(copy) for copy in copies])
        via = "lmtp" if transaction.client.hears_each else "smtp"
        # A client that gets one reply is told to try again if the copies fared differently.
        may_repeat = not (transaction.client.hears_each or one_for_all(answers).accepted)
        settled = {
            (recipient.copy, recipient.user): answer is REJECTED
            for recipient, answer in zip(transaction.recipients, answers, strict=True)
            if (answer.accepted or answer is REJECTED) and self._policy.is_local(recipient.address)
        }
        for (copy, user), refused in settled.items():
            self._scoring.delivered(verdicts[copy], (user,), via, refused, may_repeat)

    def _readers(self, recipients: list[Recipient]) -> Readers:
        readers = Readers(self._policy)
        for recipient in recipients:
            readers.add(recipient.address, recipient.user)
        return readers

    async def _judge(self, message: bytes, readers: dict[Hashable, Readers]) -> dict[Hashable, Verdict]:
        """The verdict for each copy that is ours to tag."""
        users = {copy: each.user for copy, each in readers.items() if each.any_local}
        if not users:
            return {}
        return dict(zip(users, await self._scoring.verdicts(message, list(users.values())), strict=True))

    async def _send(
        self, hop: NextHop, message: bytes, recipients: list[Recipient], verdict: Verdict | None
    ) -> list[Reply]:
        paths = [recipient.path for recipient in recipients]
        try:
            added = as_text(verdict, self._headers).replace(b"\n", b"\r\n") if verdict else b""
            return await hop.send(recipients[0].copy, paths, added, message, verdict or unscored())
        except Exception as error:  # The copies that were delivered before it must still be reported.
            return [fault(error, hop)] * len(recipients)

    def received(self, transaction: Transaction) -> bytes:
        """RFC 5321 section 4.4. It has no `for` clause, which could show a Bcc."""
        helo, host, protocol, _ = transaction.client
        name = _NOT_IN_HOST_NAME.sub(b"_", helo[:255]).decode()
        literal = f" ([{'IPv6:' if ':' in host else ''}{host}])" if host else ""
        return (
            f"Received: from {name}{literal}\r\n"
            f"\tby {self._hostname} (nbfilter) with {protocol} id {transaction.id};\r\n"
            f"\t{_date(int(time.time()))}\r\n"
        ).encode()


def _refused(
    readers: dict[Hashable, Readers], verdicts: dict[Hashable, Verdict], client: Client
) -> set[Hashable]:
    """The copies to refuse as spam. A client that gets one reply can be refused all of them, or none."""
    spam = {copy for copy, verdict in verdicts.items() if readers[copy].refuse(verdict)}
    return spam if client.hears_each or len(spam) == len(readers) else set()


def fault(error: Exception, hop: NextHop) -> Reply:
    """The answer to a fault of ours, after which the next hop's state is unknown."""
    log.error("relay fault: %s", describe(error))
    hop.finish()
    return LOCAL_FAULT


def log_message(
    transaction: Transaction, size: int, answers: list[Reply], verdicts: Sequence[Verdict | None] = ()
) -> None:
    """The one line that a message gets. Text from outside is quoted, so it cannot forge another."""
    kinds = {answer.code: answer.wire for answer in answers}
    log.info(
        "%s from=%r to=%r recipients=%d size=%d %s reply=%r",
        transaction.id,
        transaction.sender.address(),
        transaction.recipients[0].address,
        len(transaction.recipients),
        size,
        for_the_log(verdicts),
        b" | ".join(wire[:200].rstrip() for wire in kinds.values()).decode("utf-8", "replace"),
    )


@lru_cache(maxsize=1)
def _date(second: int) -> str:
    return formatdate(second)
