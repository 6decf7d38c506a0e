"""Tokens from a message's header, leaving out all that delivery, storage or another filter adds.

The fields are gone through once, and what others need of them is set aside on the way. Never raises.
"""

import re
from itertools import filterfalse

from msgspec import Struct

from nbfilter.features import Group
from nbfilter.message.addresses import mailboxes
from nbfilter.message.budget import Budget
from nbfilter.message.fields import Named, field_text
from nbfilter.message.remembering import remembered
from nbfilter.message.subject_tags import untagged_addresses, untagged_subject
from nbfilter.tokens.runs import Run
from nbfilter.tokens.words import LABEL_STEPS, fold, words

_NOT_THE_SENDERS = re.compile(
    rb"return-path|delivered-to|delivery-date|envelope-to|status|lines|bcc|content-length"
    rb"|content-transfer-encoding|received-spf|.*authentication-results|arc-.*"
    rb"|x-(?:original-to|envelope-.*|delivered-to|status|keywords|label|uid|uidl|tuid|imap|imapbase|offlineimap.*"
    rb"|mozilla-.*|account-key|evolution.*|gmail-labels|gm-thrid|kmail-.*|sieve.*|getmail-.*|fetchmail-.*"
    rb"|mime-autoconverted|nbfilter.*|.*spam.*|bogosity|crm114.*|text-classification|.*virus.*|amavis.*"
    rb"|.*mailscanner.*|scanned-by|pyzor|razor.*|dcc.*|junk.*|forefront.*|ms-exchange-organization.*"
    # rspamd, amavis, SpamAssassin's callers, and policy servers.
    rb"|stat-signature|os-fingerprint|quarantine-id|ham-report|sa-exim-.*|greylist.*|policyd-.*|assp-.*"
    # Gateways and hosted filters.
    rb"|proofpoint.*|barracuda.*|asg-.*|mimecast.*|ironport.*|ipas-.*|amp-.*|tm-as-.*|tmase-.*|brightmail.*"
    rb"|sophos.*|pmx-.*|feas-.*|fe-.*|cmae-.*|cnfs-.*|canit.*|bayes-.*|vade.*|vr-.*|kse-.*|klms-.*|ksmg-.*"
    rb"|bitdefender.*|eset.*|mailprotector-.*|ui-(?:out-)?filterresults|yahoofilteredbulk|apple-action"
    rb"|gm-phishy|eop.*|ms-exchange-(?:atp|eop).*|ms-office365-filtering.*)|ironport-.*"
)
# Hops within the mail server itself, which are added after a message is scored. A client can imitate
# these signs, so they choose only which lines give features. The route is read in hops.py.
_LOCAL_START = re.compile(rb"\s*+(?:by\s++\S|\(|from\s++localhost)")
_LOCAL_SIGNS = (b"(nbfilter)", b"[127.0.0.1]", b"[::1]", b"ipv6:::1]")
_LMTP = re.compile(rb"lmtp(?:;|s?\s++\S)")
_CHARSET = re.compile(rb"charset\s*+=[^;]*+")
_ADDRESS = rb"\w[a-z0-9_.+=-]*+@[a-z0-9_.-]++(?<!\.)"
# A mailbox, in lower case, in one of the usual forms, or else the rest of the field, which captures nothing.
_PLAIN_MAILBOX = re.compile(
    rb'(?:\s*+|(?>[^@"(<,=]++|"[^"\\]*+"(?!@)|=\?[^?\s]++\?\w\?[^?]*+\?=)*+(<))(%b)(?(1)>)\s*+(?:,|\Z)|.++'
    % _ADDRESS,
    re.DOTALL,
)
# White space is spelled out because that is matched several times as quickly as `\s`.
MESSAGE_ID = re.compile(rb"<[^<> \t-\r]++>")
_REPLY_WORDS = frozenset((b"re", b"fw", b"fwd", b"aw", b"wg", b"sv", b"tr"))
_FIELD_BYTES = 2048
_MOST_FIELDS = 200
# Of all ways to look for "=?", the quickest is to look first for this byte.
_QUESTION_MARK = ord("?")

# What a field gives. Those from `_HOP` on give words, and those after `_WORDS` are also kept by name.
_NOTHING, _RESULT, _HOP, _WORDS, _SIGNATURE, _FORMAT, _THREAD, _RECIPIENTS, _SENDER, _SUBJECT = range(10)
_ROLES = {
    b"authentication-results": _RESULT,
    b"received": _HOP,
    b"dkim-signature": _SIGNATURE,
    b"content-type": _FORMAT,
    **dict.fromkeys((b"message-id", b"in-reply-to", b"references"), _THREAD),
    **dict.fromkeys((b"to", b"cc"), _RECIPIENTS),
    **dict.fromkeys((b"from", b"list-id", b"sender", b"reply-to"), _SENDER),
    b"subject": _SUBJECT,
}


class Header(Struct, gc=False):
    """`named` has the fields that say who sent it and what it answers, without filters' tags.

    `hops` are the Received lines up to its scoring, and `results` all of Authentication-Results.
    """

    prose: list[Run]
    terms: list[Run]
    named: Named
    hops: list[bytes]
    results: list[bytes]


def read_header(names: list[bytes], values: list[bytes], later_hops: int = 0) -> Header:
    """Delivery's hops give nothing: the first `later_hops`, and the local ones at the top."""
    prose: list[Run] = []
    terms: list[Run] = []
    named: Named = {}
    hops, results, kept = [], [], []
    header, budget, room, has_arrived = Group.HEADER, Budget(LABEL_STEPS), _MOST_FIELDS, False
    for name, value, role in zip(names, values, map(_role, names)):  # noqa: B905
        if role < _WORDS:
            if role != _HOP:
                if role == _RESULT:
                    results.append(value)
                continue
            hops.append(value)
            if not (has_arrived := has_arrived or (len(hops) > later_hops and not _is_local(value))):
                continue
        if (room := room - 1) < 0:
            continue
        if role >= _RECIPIENTS:
            if name == b"from" or name == b"to":
                value = untagged_addresses(value)
            elif role == _SUBJECT and not (value := untagged_subject(value)).strip():
                continue
        kept.append(name)
        is_plain = _QUESTION_MARK not in value and value.isascii() and len(value) <= _FIELD_BYTES
        text = value if is_plain else _readable(value, budget)
        if role <= _WORDS:
            prose.append((header, name, text))
        else:
            named.setdefault(name, []).append(value)
            prose.append(_special(role, name, value, text, terms))
    return Header(prose, [(header, b"header", b" ".join(kept)), *terms], named, hops[later_hops:], results)


def _special(role: int, name: bytes, value: bytes, text: bytes, terms: list[Run]) -> Run:
    """The field's prose. Any term that it gives is added to `terms`."""
    if role == _SENDER:
        address = _addresses(value).partition(b" ")[0]
        terms.append((Group.SENDER, name, address or b"\t".join(words(text))))
    elif role == _RECIPIENTS:
        terms.append((Group.RECIPIENT, b"recipient", _addresses(value)))
    elif role == _THREAD:
        terms.append((Group.THREAD, b"thread", b" ".join(MESSAGE_ID.findall(text.lower()))))
    elif role == _SUBJECT:
        topic = b"\t".join(filterfalse(_REPLY_WORDS.__contains__, words(text)))
        terms.append((Group.THREAD, b"topic", topic))
        return Group.SUBJECT, name, text.lower()
    elif role == _FORMAT:
        text = _CHARSET.sub(b"", text.lower())
    return Group.HEADER, name, text


@remembered(4096, longest=80)
def _role(name: bytes) -> int:
    return _ROLES.get(name) or (
        _WORDS if len(name) < 80 and not _NOT_THE_SENDERS.fullmatch(name) else _NOTHING
    )


def _is_local(received: bytes) -> bool:
    text = received[:_FIELD_BYTES].lower()
    return bool(_LOCAL_START.match(text) or _LMTP.search(text) or max(map(text.find, _LOCAL_SIGNS)) >= 0)


@remembered(1024, _FIELD_BYTES)
def _addresses(value: bytes) -> bytes:
    """What `mailboxes` finds, joined by spaces. The pattern serves most fields, several times quicker."""
    if len(value) <= _FIELD_BYTES and all(
        found := [each for _, each in _PLAIN_MAILBOX.findall(value.lower())]
    ):
        return b" ".join(found)
    return b" ".join([mailbox.address for mailbox in mailboxes(value)])


def _readable(value: bytes, budget: Budget) -> bytes:
    if len(value) > _FIELD_BYTES:
        value = b" ".join(value.split())[:_FIELD_BYTES]
    return value if value.isascii() and value.find(b"=?") < 0 else fold(field_text(value), budget)
