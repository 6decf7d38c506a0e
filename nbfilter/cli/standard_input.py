"""The messages on standard input: one, or for `learn` and `forget` an mbox of them.

A delivery agent may put a From line above one message and leave those in its body unquoted. So a From line
starts another message only if what follows cannot be the first one's text.
"""

import re
import sys
import tempfile
from collections import Counter
from pathlib import Path

from nbfilter.cli.printing import complain
from nbfilter.mailboxes.sources import Source, in_file, kept, readable
from nbfilter.message.fields import split_fields
from nbfilter.message.tagging import header_end

_STARTS_AS_MBOX = re.compile(rb"(?:\xef\xbb\xbf)?[\r\n]*From ")
# An empty line, a From line and a header field.
_NEXT_IN_MBOX = re.compile(rb"\n\r?\nFrom [^\n]*\n[\w-]+:")
# The From line of `git format-patch` has a fixed date.
_PATCH = re.compile(rb"\nFrom [0-9a-f]{40,64} Mon Sep 17 00:00:00 2001")
_BOUNDARY = re.compile(rb'boundary="?([^";\r\n]+)', re.IGNORECASE)
_TRACE = {b"received", b"return-path", b"delivered-to"}


def piped_message() -> Source:
    """Never split, or a sender could put innocent text first and have that judged alone."""
    raw = sys.stdin.buffer.read()
    if _STARTS_AS_MBOX.match(raw) and _NEXT_IN_MBOX.search(raw):
        complain("standard input was read as one message; give an mbox as a PATH, such as /dev/stdin")
    return Source("-", "-", content=raw)


def piped_messages(skipped: Counter[str]) -> list[Source]:
    raw = sys.stdin.buffer.read()
    whole = [Source("-", "-", content=raw)]
    if not (start := _STARTS_AS_MBOX.match(raw)) or raw.find(b"\nFrom ", start.end()) < 0:
        return whole
    with readable("standard input"), tempfile.NamedTemporaryFile(suffix=".mbox") as file:
        file.write(raw)
        file.flush()
        entries = list(in_file(Path(file.name), named=True))
        pieces = [entry.source.read() for entry in entries]
    if len(pieces) > 1 and _are_messages(pieces, patches=len(_PATCH.findall(raw))):
        sources = (Source(f"-:{number}", "-", content=piece) for number, piece in enumerate(pieces, 1))
        return list(kept((e._replace(source=s) for e, s in zip(entries, sources, strict=True)), skipped))
    if any(b"from" in _field_names(piece) for piece in pieces[1:]):
        complain("standard input was read as one message that quotes others; give an mbox as a PATH")
    return whole


def _are_messages(pieces: list[bytes], patches: int) -> bool:
    first, *rest = pieces
    boundary = _BOUNDARY.search(first, 0, header_end(first))
    if boundary and (end := b"\n--%b--" % boundary[1]) not in first and end in rest[-1]:
        return False
    if _field_names(first) & _TRACE:
        # Mail that is pasted into a message seldom keeps the fields of its delivery.
        return any(_field_names(piece) & _TRACE for piece in rest)
    return any(len(_field_names(piece)) > 1 for piece in rest) and (patches < len(rest) or patches > 1)


def _field_names(raw: bytes) -> set[bytes]:
    return {name for name, _ in split_fields(raw[: header_end(raw)])[0]}
