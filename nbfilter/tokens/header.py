"""Tokens from a message's header, leaving out all that delivery, storage or another filter adds."""

import re
from functools import lru_cache

from nbfilter.features import Group
from nbfilter.message.fields import Field, field_text
from nbfilter.tokens.runs import Run
from nbfilter.tokens.words import fold, words

_NOT_THE_SENDERS = re.compile(
    rb"return-path|delivered-to|delivery-date|envelope-to|status|lines|bcc|content-length"
    rb"|content-transfer-encoding|received-spf|.*authentication-results|arc-.*"
    rb"|x-(?:original-to|envelope-.*|delivered-to|status|keywords|label|uid|uidl|tuid|imap|imapbase|offlineimap.*"
    rb"|mozilla-.*|account-key|evolution.*|gmail-labels|gm-thrid|kmail-.*|sieve.*|getmail-.*|fetchmail-.*"
    rb"|mime-autoconverted|nbfilter.*|.*spam.*|bogosity|crm114.*|text-classification|.*virus.*|amavis.*"
    rb"|.*mailscanner.*|scanned-by|pyzor|razor.*|dcc.*|junk.*|forefront.*|ms-exchange-organization.*)"
)
# Hops within the mail server itself, which are added after a message is scored.
_LOCAL_HOP = re.compile(
    rb"with (?:utf8)?lmtp|\(nbfilter\)|\[127\.0\.0\.1\]|\[(?:ipv6:)?::1\]|^\s*+(?:by |\(|from localhost)"
)
_CHARSET = re.compile(rb"charset\s*+=[^;]*+")
_SENDERS = (b"from", b"list-id", b"sender", b"reply-to")
_RECIPIENTS = (b"to", b"cc")
_THREADS = (b"message-id", b"in-reply-to", b"references")
_ADDRESS = re.compile(rb"(?<![\w.+=-])[\w.+=-]++@[\w.-]++")
_MESSAGE_ID = re.compile(rb"<[^<>\s]++>")
_REPLY_WORDS = (b"re", b"fw", b"fwd", b"aw", b"wg", b"sv", b"tr")
_FIELD_BYTES = 2048
_MOST_FIELDS = 200


@lru_cache(maxsize=4096)
def _is_read(name: bytes) -> bool:
    return not _NOT_THE_SENDERS.fullmatch(name)


def _as_first_scored(fields: list[Field]) -> list[Field]:
    """Without the hops that delivery adds: those above our own header, and local ones at the top."""
    names = [name for name, _ in fields]
    ours = names.index(b"x-nbfilter-class") if b"x-nbfilter-class" in names else 0
    kept: list[Field] = []
    arrived = False
    for at, (name, value) in enumerate(fields):
        if name == b"received" and not arrived:
            arrived = at >= ours and not _LOCAL_HOP.search(b" ".join(value[:_FIELD_BYTES].lower().split()))
            if not arrived:
                continue
        if len(name) < 80 and _is_read(name):
            kept.append((name, value))
    return kept[:_MOST_FIELDS]


def header_runs(fields: list[Field]) -> list[Run]:
    runs: list[Run] = []
    kept = _as_first_scored(fields)
    for name, value in kept:
        if len(value) > _FIELD_BYTES // 2:
            value = b" ".join(value.split())[:_FIELD_BYTES]
        folded = value.lower() if value.isascii() and b"=?" not in value else fold(field_text(value))
        found = words(_CHARSET.sub(b"", folded) if name == b"content-type" else folded)
        if name == b"subject":
            runs.append((Group.SUBJECT, name, found))
            topic = b" ".join(word for word in found if word not in _REPLY_WORDS)
            runs.append((Group.THREAD, b"topic", [topic] if topic else []))
            continue
        runs.append((Group.HEADER, name, found))
        if name in _SENDERS:
            runs.append((Group.SENDER, name, _ADDRESS.findall(folded)[:1] or [b" ".join(found)]))
        elif name in _RECIPIENTS:
            runs.append((Group.RECIPIENT, b"recipient", _ADDRESS.findall(folded)))
        elif name in _THREADS:
            runs.append((Group.THREAD, b"thread", _MESSAGE_ID.findall(folded)))
    runs.append((Group.HEADER, b"header", [name for name, _ in kept]))
    return runs
