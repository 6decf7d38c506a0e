"""Header fields (RFC 5322), their encoded words (RFC 2047) and parameters (RFC 2231). Never raises."""

import binascii
import re
from itertools import compress
from operator import not_
from urllib.parse import unquote_to_bytes

from nbfilter.message.charsets import to_text
from nbfilter.message.remembering import remembered
from nbfilter.message.transfer import from_base64

Field = tuple[bytes, bytes]
# The values of each name, in their order.
Named = dict[bytes, list[bytes]]

_BLANK_LINE = re.compile(rb"\n\r?\n")
# The start of a line that continues no other, with the name of its field if it has one.
_LINE_START = re.compile(rb"\n(?:([!-9;-~]++)[ \t]*+:|(?![ \t]))")
_ENCODED_WORD = re.compile(rb"=\?([^?\s*]{1,40}+)[^?\s]{0,20}+\?([bBqQ])\?([^?]*+)\?=")
_PARAMETER = re.compile(rb';\s*+([^\s=;*]++)(?:\*(\d{1,3}+))?(\*)?\s*+=\s*+(?:"([^"]*+)"?|([^;\r\n]*+))')
_QUOTED_OR_OPENING = re.compile(rb'"(?>[^"\\]++|\\.)*+"?|\(', re.DOTALL)
_BRACKET = re.compile(rb"\\.|[()]", re.DOTALL)


def header_and_body(raw: bytes, start: int, end: int) -> tuple[int, int]:
    """Where the header of `raw[start:end]` stops, and where its body starts."""
    if raw.startswith((b"\n", b"\r\n"), start, end):
        return start, raw.index(b"\n", start) + 1
    blank = _BLANK_LINE.search(raw, start, end)
    return blank.span() if blank else (end, end)


def names_and_values(header: bytes) -> tuple[list[bytes], list[bytes], bytes]:
    """The fields' names in lower case, their values, and the lines that are no field: a reader sees those."""
    pieces = _LINE_START.split(b"\n" + header)
    names, values, stray = pieces[1::2], pieces[2::2], pieces[0]
    if stray or not all(names):
        lines = b"\n".join([stray, *compress(values, map(not_, names))])
        stray = b"\n".join(filter(None, lines.split(b"\n")))
        names, values = list(filter(None, names)), list(compress(values, names))
    return list(map(_in_lower_case, names)), values, stray


@remembered(4096, longest=80)
def _in_lower_case(name: bytes) -> bytes:
    """One object for each name is quicker to look up wherever it goes."""
    return name.lower()


def split_fields(header: bytes) -> tuple[list[Field], bytes]:
    """The same, with each name beside its value."""
    names, values, stray = names_and_values(header)
    return list(zip(names, values, strict=True)), stray


def field_text(value: bytes) -> str:
    if value.find(b"=?") < 0:
        return to_text(value)
    pieces = _ENCODED_WORD.split(value)
    runs: list[tuple[bytes, list[bytes]]] = [(b"", [pieces[0]])]
    for at in range(1, len(pieces), 4):
        label, encoding, payload, after = pieces[at : at + 4]
        data = from_base64(payload) if encoding in b"bB" else binascii.a2b_qp(payload, header=True)
        # Senders cut a character in two between neighbouring words, so those are decoded as one.
        if runs[-1][0] == label.lower() and not label.lower().startswith(b"iso-2022"):
            runs[-1][1].append(data)
        else:
            runs.append((label.lower(), [data]))
        if after.strip():
            runs.append((b"", [after]))
    return "".join(to_text(b"".join(data), label) for label, data in runs)


def without_comments(value: bytes) -> bytes:
    """Comments nest, and none begins within quotes (RFC 5322 section 3.2.2). One that never ends is kept."""
    if b"(" not in value:
        return value
    kept, start, at = [], 0, 0
    while opening := _QUOTED_OR_OPENING.search(value, at):
        at, depth = opening.end(), int(opening[0] == b"(")
        while depth and (bracket := _BRACKET.search(value, at)):
            at, depth = bracket.end(), depth + (bracket[0] == b"(") - (bracket[0] == b")")
        if depth:
            break
        if opening[0] == b"(":
            kept.append(value[start : opening.start()])
            start = at
    return b"".join([*kept, value[start:]])


def parameters(value: bytes) -> dict[bytes, bytes]:
    """A field's parameters by lower-case name; those with a charset of their own come back as UTF-8."""
    plain: dict[bytes, bytes] = {}
    sections: dict[bytes, list[tuple[int, bytes, bytes]]] = {}
    for name, number, escaped, quoted, bare in _PARAMETER.findall(value):
        if number or escaped:
            sections.setdefault(name.lower(), []).append((int(number or 0), escaped, quoted or bare.strip()))
        else:
            plain.setdefault(name.lower(), quoted or bare.strip())
    for name, pieces in sections.items():
        pieces.sort()
        label = b""
        _, escaped, first = pieces[0]
        if escaped and first.count(b"'") >= 2:
            label, _, first = first.split(b"'", 2)
            pieces[0] = (0, escaped, first)
        data = b"".join(unquote_to_bytes(piece) if escaped else piece for _, escaped, piece in pieces)
        plain[name] = to_text(data, label).encode("utf-8", "replace")
    return plain
