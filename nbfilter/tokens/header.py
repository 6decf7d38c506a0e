"""Tokens from a message's header, leaving out all that delivery, storage or another filter adds."""

import re
from functools import lru_cache
from itertools import compress, count, filterfalse, repeat

from nbfilter.features import Group
from nbfilter.message.addresses import mailboxes
from nbfilter.message.budget import Budget
from nbfilter.message.fields import Field, Named, field_text
from nbfilter.message.remembering import remembered
from nbfilter.message.subject_tags import untagged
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
_SENDERS = {b"from", b"list-id", b"sender", b"reply-to"}
_RECIPIENTS = {b"to", b"cc"}
_THREADS = {b"message-id", b"in-reply-to", b"references"}
_ADDRESS = rb"\w[\w.+=-]*+@[\w.-]++(?<!\.)"
# A mailbox in one of the usual forms, or else the rest of the field, which captures nothing.
_PLAIN_MAILBOX = re.compile(
    rb'(?:\s*+|(?>[^@"(<,=]++|"[^"\\]*+"(?!@)|=\?[^?\s]++\?\w\?[^?]*+\?=)*+(<))(%b)(?(1)>)\s*+(?:,|\Z)|.++'
    % _ADDRESS,
    re.DOTALL,
)
MESSAGE_ID = re.compile(rb"<[^<>\s]++>")
_REPLY_WORDS = frozenset((b"re", b"fw", b"fwd", b"aw", b"wg", b"sv", b"tr"))
_SPECIAL = frozenset((b"subject", b"content-type", b"dkim-signature", *_SENDERS, *_RECIPIENTS, *_THREADS))
_FIELD_BYTES = 2048
_MOST_FIELDS = 200


@lru_cache(maxsize=4096)
def _is_read(name: bytes) -> bool:
    return len(name) < 80 and not _NOT_THE_SENDERS.fullmatch(name)


def _is_local(received: bytes) -> bool:
    text = received[:_FIELD_BYTES].lower()
    return bool(_LOCAL_START.match(text) or _LMTP.search(text) or max(map(text.find, _LOCAL_SIGNS)) >= 0)


def since_scoring(fields: list[Field], first: dict[bytes, bytes]) -> int:
    """How many fields stand above our own. It can be forged in mail that has yet to be scored."""
    ours = b"x-nbfilter-class"
    return fields.index((ours, first[ours])) if ours in first else 0


def as_first_scored(fields: list[Field], added: int) -> list[Field]:
    """Without filters' tags, or delivery's hops: those among the first `added`, and local ones at the top."""
    kept, has_arrived = [], False
    for at, field in enumerate(fields):
        if has_arrived or field[0] != b"received":
            if _is_read(field[0]):
                kept.append(field)
        elif has_arrived := at >= added and not _is_local(field[1]):
            kept.append(field)
    return untagged(kept[:_MOST_FIELDS])


@remembered(1024, _FIELD_BYTES)
def _addresses(value: bytes) -> bytes:
    """What `mailboxes` finds, joined by spaces. The pattern serves most fields, several times quicker."""
    if len(value) <= _FIELD_BYTES and all(
        found := [each for _, each in _PLAIN_MAILBOX.findall(value.lower())]
    ):
        return b" ".join(found)
    return b" ".join([mailbox.address for mailbox in mailboxes(value)])


def _readable(values: tuple[bytes, ...]) -> list[bytes]:
    budget = Budget(LABEL_STEPS)
    cut = [each if len(each) <= _FIELD_BYTES else b" ".join(each.split())[:_FIELD_BYTES] for each in values]
    return [
        each if each.isascii() and each.find(b"=?") < 0 else fold(field_text(each), budget) for each in cut
    ]


def header_runs(kept: list[Field]) -> tuple[list[Run], list[Run], Named]:
    """The prose and the terms of what `as_first_scored` has kept, and the fields that say who sent it."""
    names, written = zip(*kept, strict=True) if kept else ((), ())
    everything = b"".join(written)
    is_long = len(everything) > _FIELD_BYTES and max(map(len, written)) > _FIELD_BYTES
    is_plain = not is_long and everything.isascii() and everything.rfind(b"=?") < 0
    values = written if is_plain else _readable(written)
    header, thread = Group.HEADER, Group.THREAD
    prose: list[Run] = list(zip(repeat(header), names, values))
    terms: list[Run] = [(header, b"header", b" ".join(names))]
    named: Named = {}
    for at in compress(count(), map(_SPECIAL.__contains__, names)):
        name, value = names[at], values[at].lower()
        named.setdefault(name, []).append(written[at])
        if name in _SENDERS:
            address = _addresses(written[at]).partition(b" ")[0]
            terms.append((Group.SENDER, name, address or b"\t".join(words(value))))
        elif name in _RECIPIENTS:
            terms.append((Group.RECIPIENT, b"recipient", _addresses(written[at])))
        elif name in _THREADS:
            terms.append((thread, b"thread", b" ".join(MESSAGE_ID.findall(value))))
        elif name == b"subject":
            prose[at] = (Group.SUBJECT, name, value)
            terms.append((thread, b"topic", b"\t".join(filterfalse(_REPLY_WORDS.__contains__, words(value)))))
        elif name == b"content-type":
            prose[at] = (header, name, _CHARSET.sub(b"", value))
    return prose, terms, named
