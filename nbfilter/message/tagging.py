"""Put a verdict's headers in front of a message, and read them back.

The message is spliced as bytes and never parsed, so no input makes this raise.
"""

from __future__ import annotations

import re
from binascii import a2b_base64, b2a_base64
from functools import lru_cache
from typing import TYPE_CHECKING

from nbfilter.verdict import RESERVED, SPAM, Decider, Verdict

if TYPE_CHECKING:
    from nbfilter.config.listen import Headers

CLASS = "X-NBFilter-Class"
FOLDER = "X-NBFilter-Folder"

# With these, a line stays below the 998 bytes of RFC 5322 section 2.1.1.
_LONGEST_NAME = 200
_LONGEST_VALUE = 900

_BLANK_LINE = re.compile(rb"\n\r?\n")
_MBOX_LINE = re.compile(rb"From (?![ \t]*:).*\n")
_OURS = re.compile(rb"^\r*+x-nbfilter-.*+(?>\n[ \t].*+)*+\n?", re.I | re.M)
# Some readers end a line at a bare CR. The CR goes and the field's own line end stays,
# so that the lines on either side are never joined.
_OURS_AFTER_CR = re.compile(rb"(?<!\r)\r++x-nbfilter-[^\r\n]*+(?>(?:\r?\n|\r)[ \t][^\r\n]*+)*+", re.I)
_STAMP = re.compile(rb"\nx-nbfilter-(class|folder):(.*+(?>\n[ \t].*+)*+)", re.I)
_ENCODED_WORD = re.compile(rb"=\?utf-8\?b\?((?:[a-z0-9+/]{4})*(?:[a-z0-9+/]{2}[a-z0-9+/=]=)?)\?=\s*", re.I)


def tag(raw: bytes, verdict: Verdict, settings: Headers) -> bytes:
    """The message with our headers first (after an mbox `From ` line), in its own line ends."""
    raw = strip(raw)
    start = mbox_line.end() if (mbox_line := _MBOX_LINE.match(raw)) else 0
    text = as_text(verdict, settings)
    if raw.startswith((b" ", b"\t"), start):
        # A stray continuation line would otherwise become part of our last field.
        text += b"Comments:\n"
    if raw.endswith(b"\r", 0, max(raw.find(b"\n", start), 0)):
        text = text.replace(b"\n", b"\r\n")
    return b"".join((raw[:start], text, memoryview(raw)[start:]))


def as_text(verdict: Verdict, settings: Headers) -> bytes:
    """Our fields, as lines that end in LF."""
    return "".join(f"{name}: {value}\n" for name, value in fields(verdict, settings)).encode("ascii")


def strip(raw: bytes) -> bytes:
    """The message without any X-NBFilter-* field."""
    end = header_end(raw)
    head = raw[:end]
    if head.lower().find(b"x-nbfilter-") < 0:
        return raw
    return b"".join((strip_fields(head), memoryview(raw)[end:]))


def strip_fields(head: bytes) -> bytes:
    """The same for text that is all header, whatever blank lines it holds."""
    return _OURS_AFTER_CR.sub(b"", _OURS.sub(b"", head))


def header_end(raw: bytes, earliest: int = 0) -> int:
    """Where the blank line after the header starts, or the length if there is none.

    A caller that knows of none before `earliest` spares the search for one there.
    """
    if raw.startswith((b"\n", b"\r\n")):
        return 0
    blank = _BLANK_LINE.search(raw, earliest)
    return blank.start() + 1 if blank else len(raw)


def fields(verdict: Verdict, settings: Headers) -> list[tuple[str, str]]:
    """Our fields as ASCII (name, value) pairs. A long value is folded with LF and a space."""
    label = header_name(verdict.label)
    if verdict.folder is not None and label in RESERVED:
        label = _escape_first(label)
    found = [(CLASS, label)]
    if verdict.posteriors:
        if settings.posteriors:
            found.append(("X-NBFilter-Posteriors", _posteriors(verdict.posteriors, settings.posteriors)))
        # Rounded first, because 0.29 * 100 is a hair below 29.
        percent = int(round(verdict.posteriors.get(SPAM, 0.0) * 100, 6))
        found.append(("X-NBFilter-Spam-Score", str(percent)))
    if verdict.folder is not None:
        found.append((FOLDER, _encoded(verdict.folder)))
    if verdict.cause.by == Decider.LIST:
        found.append(("X-NBFilter-List", _encoded(verdict.cause.detail)))
    if settings.spam_flag and label == SPAM:
        found.append(("X-Spam-Flag", "YES"))
    return found


@lru_cache(maxsize=1024)
def header_name(class_name: str) -> str:
    """A class's name as headers spell it: percent-encoded UTF-8, different for every class."""
    encoded = class_name.encode("utf-8", "surrogatepass")
    name = re.sub(rb"[^A-Za-z0-9_./-]", lambda byte: b"%%%02X" % byte[0][0], encoded).decode("ascii")
    if name not in RESERVED and name.lower() in RESERVED:
        # Sieve and procmail ignore letter case, so a folder named "Ham" would match a rule for ham.
        return _escape_first(name)
    if len(name) > _LONGEST_NAME:
        from hashlib import sha256  # slow to import, and seldom needed

        return f"{name[: _LONGEST_NAME - 33]}~{sha256(encoded).hexdigest()[:32]}"
    return name


def stamped(raw: bytes) -> tuple[str | None, str | None]:
    """A stored message's Class (as `header_name` spells it) and its decoded Folder."""
    values: dict[bytes, str] = {}
    for name, value in _STAMP.findall(b"\n" + raw[: header_end(raw)]):
        decoded = _ENCODED_WORD.sub(lambda word: a2b_base64(word[1]), value.strip())
        values.setdefault(name.lower(), decoded.decode("utf-8", "replace"))
    return values.get(b"class"), values.get(b"folder")


def _escape_first(name: str) -> str:
    return f"%{ord(name[0]):02X}{name[1:]}"


def _posteriors(posteriors: dict[str, float], count: int) -> str:
    likeliest = sorted(posteriors, key=posteriors.__getitem__, reverse=True)[:count]
    items = [f"{header_name(name)}={posteriors[name]:.3f}" for name in likeliest]
    line = "; ".join(items)
    return line if len(line) <= _LONGEST_VALUE else ";\n ".join(items)


def _encoded(text: str) -> str:
    plain = text.isascii() and text.isprintable() and text == text.strip() and "=?" not in text
    if plain and len(text) <= _LONGEST_VALUE:
        return text
    # RFC 2047 sections 2 and 5: a word holds whole characters, and its line at most 76 bytes.
    pieces = (text[at : at + 8].encode("utf-8", "replace") for at in range(0, len(text), 8))
    return "\n ".join(f"=?utf-8?b?{b2a_base64(piece, newline=False).decode()}?=" for piece in pieces)
