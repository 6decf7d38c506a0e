"""What makes two files the same message, wherever they have been. Any bytes are accepted."""

import re
from hashlib import sha256
from itertools import filterfalse

from nbfilter.message.fields import Field
from nbfilter.message.subject_tags import untagged

_BOM = rb"(?:\xef\xbb\xbf|)"
# The first line that is of no field (RFC 5322 section 2.2), nor a BOM or mbox `From ` line carried along.
# In these patterns, what comes first passes over most lines in a step or two.
_HEAD_END = re.compile(rb"\n(?![ \t])(?![!-9;-~]++:)(?!%b(?:[!-9;-~]++[ \t]*+:|From ))" % _BOM)
_FIELD = rb"%b((?i:%%b))[ \t]*+:(.*+(?>\n[ \t].*+)*+)" % _BOM
_AUTHORS_FIELDS = re.compile(
    rb"\n(?=[CDFMSTcdfmst\xef])" + _FIELD % rb"from|to|cc|subject|date|message-id|comments"
)
_DELIVERY_FIELDS = re.compile(rb"\n(?=[RXrx\xef])" + _FIELD % rb"received|x-nbfilter-[a-z-]++")
_BEFORE_STRAY_LINE = re.compile(rb"(?:\nFrom (?![ \t]*:).*+)?(?=\n[ \t])")
_QUOTED_FROM = re.compile(rb"\n>++From ")
# Postfix's cleanup(8) fills in a missing Message-ID or Date in these shapes, perhaps after we saw the mail.
_FILLED_IN = re.compile(
    rb"message-id:<\d{14}\.[0-9A-F]{6,}@.*|message-id:<[0-9B-Zb-z]{10,}z[0-9B-Zb-y]+@.*"
    rb"|date:\w{3},\d\d?\w{3}\d{6}:\d\d:\d\d[+-]\d{4}\([\w+-]+\)"
)


def identity(raw: bytes) -> bytes:
    """Sixteen bytes that stand for the author's header fields and the body, as the file has them.

    Databases hold these, so the value for a file must never change.
    """
    head, body = _split(raw)
    return _digest(_fields(_AUTHORS_FIELDS.findall(head)), body)


def identities(raw: bytes) -> tuple[bytes, bytes]:
    """The identity of the message without a filter's tags, and that of the file. Most often they are one."""
    head, body = _split(raw)
    written = [(name.lower(), value) for name, value in _AUTHORS_FIELDS.findall(head)]
    of_file, sent = _digest(_fields(written), body), untagged(written)
    return of_file if sent == written else _digest(_fields(sent), body), of_file


def _digest(fields: list[bytes], body: bytes) -> bytes:
    digest = sha256(b"\n".join([*filterfalse(_FILLED_IN.fullmatch, sorted(fields)), b"", b""]))
    digest.update(body)
    return digest.digest()[:16]


def delivery_digest(raw: bytes) -> bytes:
    """Eight bytes that a moved or copied message keeps, and that a second delivery of it does not."""
    fields = _fields(_DELIVERY_FIELDS.findall(_split(raw)[0]))
    # A tool that moves mail may put a Received line of its own in front of ours.
    ours = next((n for n, field in enumerate(fields) if b"nbfilter" in field.lower()), 0)
    return sha256(b"\n".join(fields[ours:])).digest()[:8]


def _split(raw: bytes) -> tuple[bytes, bytes]:
    """The header, with a line feed before each field, and the body, both free of what storage changes."""
    text = b"\n" + raw.removeprefix(b"\xef\xbb\xbf")
    if text.find(b"\r") >= 0:
        text = b"\n".join(text.splitlines())
    if stray := _BEFORE_STRAY_LINE.match(text):
        text = b"\nComments:" + text[stray.end() :]  # Tagging gives it this field to continue.
    text = _QUOTED_FROM.sub(b"\nFrom ", text)
    end = found.start() if (found := _HEAD_END.search(text)) else len(text)
    return text[:end], text[end:].strip(b"\n")


def _fields(found: list[Field]) -> list[bytes]:
    return [name.lower() + b":" + value.translate(None, b" \t\n") for name, value in found]
