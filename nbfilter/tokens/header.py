"""Tokens from a message's header, leaving out all that delivery, storage or another filter adds."""

import re
from functools import lru_cache

from nbfilter.features import Group
from nbfilter.message.fields import Field, field_text
from nbfilter.tokens.runs import Run
from nbfilter.tokens.words import fold, words

_NOT_THE_SENDERS = re.compile(
    rb"return-path|delivered-to|delivery-date|envelope-to|status|lines|bcc|content-length"
    rb"|content-transfer-encoding|content-type|mime-version|received-spf|date|.*authentication-results|arc-.*"
    rb"|x-(?:original-to|envelope-.*|delivered-to|status|keywords|label|uid|uidl|tuid|imap|imapbase|offlineimap.*"
    rb"|mozilla-.*|account-key|evolution.*|gmail-labels|gm-thrid|kmail-.*|sieve.*|getmail-.*|fetchmail-.*"
    rb"|mime-autoconverted|nbfilter.*|.*spam.*|bogosity|crm114.*|text-classification|.*virus.*|amavis.*"
    rb"|.*mailscanner.*|scanned-by|pyzor|razor.*|dcc.*|junk.*|forefront.*|ms-exchange-organization.*)"
)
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


def header_runs(fields: list[Field]) -> list[Run]:
    runs: list[Run] = []
    kept = [field for field in fields if len(field[0]) < 80 and _is_read(field[0])]
    for name, value in kept[:_MOST_FIELDS]:
        if len(value) > _FIELD_BYTES // 2:
            value = b" ".join(value.split())[:_FIELD_BYTES]
        folded = value.lower() if value.isascii() and b"=?" not in value else fold(field_text(value))
        found = words(folded)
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
    runs.append((Group.HEADER, b"header", [name for name, _ in kept[:_MOST_FIELDS]]))
    return runs
