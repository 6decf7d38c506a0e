"""Walk a message's MIME tree (RFC 2046) within limits, and gather the text that a client would show.

No input makes it raise. What it cannot or may not read, it names in `Content.flaws`.
"""

import re
from codecs import getincrementaldecoder
from collections.abc import Iterator
from functools import lru_cache
from io import IncrementalNewlineDecoder
from itertools import chain
from typing import NamedTuple

from msgspec import Struct

from nbfilter.config.model import ReadingLimits
from nbfilter.message import transfer
from nbfilter.message.armour import without_ciphertext
from nbfilter.message.attachments.budget import Budget
from nbfilter.message.attachments.kinds import OPENING_BYTES, File, Kind, kinds_of
from nbfilter.message.bulk import without_bulk
from nbfilter.message.charsets import declared_in, to_text
from nbfilter.message.fields import (
    Field,
    field_text,
    header_and_body,
    names_and_values,
    parameters,
    without_comments,
)
from nbfilter.message.tagging import header_end

_HEADER_BYTES = 64 * 1024
_PREFIX = re.compile(rb"(?:\xef\xbb\xbf)?(?:>?From (?![ \t]*+:).*+\n)?")
_MEDIA_TYPE = re.compile(rb"\s*+([\w.+-]{1,40})\s*+/\s*+([\w.+-]{1,80})")
MESSAGES = (b"message/rfc822", b"message/global", b"message/partial")
_BODIES = (b"text/plain", b"text/html")
_BLANK_PAGE = re.compile(
    r"(?>\s|&nbsp;|<(?:!doctype|html|meta(?![^>]*refresh))[^>]*+>"
    r"|</?(?:html|head|title|body|div|p|br) ?/?>)*+",
    re.IGNORECASE,
)
# Most parts declare one of a few short formats, which are remembered.
_USUAL_FORMAT_BYTES = 100
# Quoted-printable spends three bytes on one, and more on soft line breaks.
_MOST_GROWTH = 4
# Of attached files and messages in all, as they are encoded. Files within files count again.
_FILE_BYTES = 32 * 1024 * 1024


class Text(NamedTuple):
    """`place` says where it stands, for an explanation."""

    text: str
    is_html: bool
    place: str = "body"


class Attachment(NamedTuple):
    media_type: bytes
    name: str
    opening: bytes


class Content(Struct, gc=False):
    """`names` and `values` are of the header's fields, and `first` has each name's first value.

    `unshown` holds the plain alternatives to what a client shows. `header` is all before the blank line.
    """

    header: bytes
    names: list[bytes]
    values: list[bytes]
    first: dict[bytes, bytes]
    texts: list[Text]
    unshown: list[Text]
    attachments: list[Attachment]
    media_types: list[bytes]
    flaws: set[bytes]

    @property
    def fields(self) -> list[Field]:
        return list(zip(self.names, self.values, strict=True))


def read_content(raw: bytes, limits: ReadingLimits) -> Content:
    return _Walk(limits, len(raw)).read(raw)


class _Part(Struct, gc=False):
    """Its body is `raw[start:end]`. `stray` holds the lines of its header that are no field."""

    raw: bytes
    start: int
    end: int
    media_type: bytes
    charset: bytes
    name: str = ""
    encoding: bytes = b""
    is_attached: bool = False
    boundary: bytes = b""
    named: dict[bytes, bytes] = {}
    stray: bytes = b""
    names: list[bytes] = []
    values: list[bytes] = []

    def decoded(self, most: int) -> bytes:
        return transfer.decode(self.raw[self.start : min(self.end, self.start + most)], self.encoding)

    def richness(self) -> int:
        """Clients prefer HTML to plain text wherever it stands, and show other types as a last resort."""
        if self.media_type == b"text/html" or self.media_type.startswith(b"multipart/"):
            return 2
        return int(self.media_type == b"text/plain")


class _Walk:
    """A method that gives a bool tells whether it found a body to show."""

    def __init__(self, limits: ReadingLimits, size: int) -> None:
        self._texts: list[Text] = []
        self._attachments: list[Attachment] = []
        self._media_types: list[bytes] = []
        self._flaws: set[bytes] = set()
        self._limits = limits
        self._size = size
        self._text_left = limits.text_bytes
        self._header_left = limits.text_bytes + _HEADER_BYTES
        self._longest_header = max(limits.text_bytes, _HEADER_BYTES)
        self._parts_left = limits.mime_parts
        self._file_bytes_left = _FILE_BYTES
        self._budget: Budget | None = None
        self._files: list[tuple[_Part, int]] = []
        self._unshown: list[tuple[_Part, str]] = []

    def read(self, raw: bytes) -> Content:
        """Files come after the body, and what is not shown after both, so that neither uses up its limits."""
        top = self._message(raw, 0, len(raw), 0, "body")
        for part, depth in self._files:  # Reading a message adds its own files to the list.
            self._file(part, depth)
        unshown: list[Text] = []
        for part, place in self._unshown:
            self._add(unshown, self._text_of(part), False, place)
        return Content(
            raw[: header_end(raw, max(top.start - len(b"\n\r\n"), 0))],
            top.names,
            top.values,
            top.named,
            self._texts,
            unshown,
            self._attachments,
            self._media_types,
            self._flaws,
        )

    def _message(self, raw: bytes, start: int, end: int, depth: int, place: str) -> _Part:
        prefix = _PREFIX.match(raw, start, end)
        part = self._part(raw, prefix.end() if prefix else start, end)
        self._entity(part, depth, place, True)
        return part

    def _part(self, raw: bytes, start: int, end: int, default: bytes = b"text/plain") -> _Part:
        stop, body = header_and_body(raw, start, end)
        if stop - start > self._header_left or stop - start > self._longest_header:
            self._flaws.add(b"header-too-long")
            stop = start + min(self._header_left, self._longest_header)
        self._header_left -= stop - start
        names, values, stray = names_and_values(raw[start:stop])
        named = dict(zip(names[::-1], values[::-1]))  # noqa: B905
        kind = named.get(b"content-type", b"")
        coding = named.get(b"content-transfer-encoding", b"")
        disposition = named.get(b"content-disposition", b"")
        read = _usual_format if len(kind) + len(coding) + len(disposition) <= _USUAL_FORMAT_BYTES else _format
        return _Part(raw, body, end, *read(kind, coding, disposition, default), named, stray, names, values)

    def _entity(self, part: _Part, depth: int, place: str, is_shown: bool) -> bool:
        media_type, named = part.media_type, part.named
        self._media_types.append(media_type)
        if part.stray and is_shown:
            self._show(to_text(part.stray), False, place)
        if depth and is_shown and b"subject" in named:
            self._show(field_text(named.get(b"from", b"") + b"\n" + named[b"subject"]), False, place)

        if media_type.startswith(b"multipart/"):
            return self._may_descend(depth) and self._multipart(part, depth, place, is_shown)
        if media_type in MESSAGES:
            self._inner_message(part, depth, Kind.MESSAGE.value)
            return False
        is_text = media_type.startswith((b"text/", b"message/"))
        if part.name or not is_text:
            self._list(part)
        if part.is_attached or (
            media_type not in _BODIES and (part.name or not is_text or b"calendar" in media_type)
        ):
            self._files.append((part, depth))
            return False
        return self._body(part, place, is_shown)

    def _may_descend(self, depth: int) -> bool:
        if depth >= self._limits.mime_depth:
            self._flaws.add(b"too-deep")
        return depth < self._limits.mime_depth

    def _may_take_part(self) -> bool:
        if not self._parts_left:
            self._flaws.add(b"too-many-parts")
            return False
        self._parts_left -= 1
        return True

    def _multipart(self, whole: _Part, depth: int, place: str, is_shown: bool) -> bool:
        default = MESSAGES[0] if whole.media_type == b"multipart/digest" else b"text/plain"
        is_choice = whole.media_type == b"multipart/alternative"
        choices, has_parts, has_body = [], False, False
        for start, stop in _spans(whole):
            has_parts = True
            if not self._may_take_part():
                break
            part = self._part(whole.raw, start, stop, default)
            if is_choice:
                choices.append(part)
            else:
                has_body |= self._entity(part, depth + 1, place, is_shown)
        # The last is the sender's favourite (section 5.1.4).
        choices.reverse()
        for part in sorted(choices, key=_Part.richness, reverse=True):
            has_body |= self._entity(part, depth + 1, place, is_shown and not has_body)
        if has_parts:
            return has_body
        self._flaws.add(b"boundary-missing")
        return self._body(
            _Part(whole.raw, whole.start, whole.end, b"text/plain", whole.charset), place, is_shown
        )

    def _body(self, part: _Part, place: str, is_shown: bool) -> bool:
        if is_shown:
            is_html = part.media_type == b"text/html"
            return self._show(self._text_of(part, is_html), is_html, place)
        if part.media_type == b"text/plain":
            self._unshown.append((part, place))
        return False

    def _inner_message(self, part: _Part, depth: int, place: str) -> None:
        if not self._may_descend(depth):
            return
        if part.encoding.startswith((b"base64", b"quoted")) or b"uue" in part.encoding:
            inner = self._bytes_of(part)
            self._message(inner, 0, len(inner), depth + 1, place)
        else:
            self._message(part.raw, part.start, part.end, depth + 1, place)

    def _list(self, part: _Part) -> None:
        # Without line ends, which delivery changes.
        opening = part.raw[part.start : min(part.end, part.start + 600)].translate(None, b"\r\n")[:256]
        self._attachments.append(Attachment(part.media_type, part.name, opening))

    def _file(self, part: _Part, depth: int, place: str = "") -> None:
        """It is read as the first kind that it proves to be."""
        for kind in kinds_of(part.decoded(2 * OPENING_BYTES), part.media_type, part.name):
            if kind in (Kind.TEXT, Kind.HTML):
                self._show(self._text_of(part, kind is Kind.HTML), kind is Kind.HTML, place or kind.value)
            elif kind is Kind.MESSAGE:
                self._inner_message(part, depth, place or kind.value)
            elif self._may_descend(depth) and not self._parsed(part, kind, depth):
                continue
            return

    def _parsed(self, part: _Part, kind: Kind, depth: int) -> bool:
        """Whether the part is of that kind."""
        if not self._text_left:
            self._flaws.add(b"text-too-long")
            return True
        self._budget = self._budget or Budget(self._size, self._text_left / self._limits.text_bytes)
        file = File(self._bytes_of(part), part.media_type, part.charset)
        # A small file may unpack into a great deal.
        files, flaw = self._budget.parse(kind, file, len(file.data) + self._text_left)
        if flaw:
            self._flaws.add(flaw)
        for data, media_type, charset, name in files:
            inner = _Part(data, 0, len(data), media_type, charset, name[:1024])
            if media_type == b"text/plain" and not name:
                self._body(inner, kind.value, is_shown=True)
            elif not self._may_take_part():
                break
            elif name:
                self._list(inner)
                self._file(inner, depth + 1)
            elif media_type == b"text/html":
                self._body(inner, kind.value, is_shown=True)
            else:
                self._file(inner, depth + 1, kind.value if kind is Kind.SMIME else "")
        return not flaw or flaw == b"encrypted" or any(found.data for found in files)

    def _bytes_of(self, part: _Part) -> bytes:
        room = self._file_bytes_left
        if part.end - part.start > room:
            self._flaws.add(b"attachment-too-long")
        self._file_bytes_left -= min(part.end - part.start, room)
        return part.decoded(room)

    def _text_of(self, part: _Part, is_html: bool = False) -> str:
        room, size = self._text_left * _MOST_GROWTH, part.end - part.start
        if is_html and 0 < self._text_left < size <= self._file_bytes_left:
            data = without_bulk(self._bytes_of(part), self._text_left, room + 1)
            size = len(data)
        else:
            data = part.decoded(room)
        if size > room:
            self._flaws.add(b"text-too-long")
        return to_text(data, part.charset or (declared_in(data) if is_html else b""))

    def _show(self, text: str, is_html: bool, place: str) -> bool:
        if is_html and _BLANK_PAGE.fullmatch(text):
            return False
        return self._add(self._texts, text, is_html, place)

    def _add(self, texts: list[Text], text: str, is_html: bool, place: str) -> bool:
        if len(clear := without_ciphertext(text)) < len(text):
            self._flaws.add(b"encrypted")
        # Line ends are evened out first, so that the limit cuts CRLF and LF mail at the same word.
        text = clear.lstrip()[: 2 * self._text_left + 2]
        text = (IncrementalNewlineDecoder(None, True).decode(text, True) if "\r" in text else text).strip()
        # In bytes of UTF-8, since other scripts take several times as long to read as ASCII does.
        size = len(text) if text.isascii() else len(text.encode("utf-8", "surrogatepass"))
        if size > self._text_left:
            self._flaws.add(b"text-too-long")
            kept = text.encode("utf-8", "surrogatepass")[: self._text_left]
            text = getincrementaldecoder("utf-8")("surrogatepass").decode(kept)
        self._text_left -= min(size, self._text_left)
        if text:
            texts.append(Text(text, is_html, place))
        return bool(text)


def _format(
    content_type: bytes, encoding: bytes, disposition: bytes, default: bytes
) -> tuple[bytes, bytes, str, bytes, bool, bytes]:
    """A part's media type, charset, name and transfer encoding, whether it is attached, and its boundary."""
    content_type = without_comments(content_type)
    declared, options = _MEDIA_TYPE.match(content_type), parameters(content_type)
    name, is_attached = options.get(b"name"), False
    if disposition:
        name = parameters(disposition).get(b"filename") or name
        is_attached = without_comments(disposition).lstrip()[:10].lower() == b"attachment"
    return (
        b"/".join(declared.groups()).lower() if declared else default,
        options.get(b"charset", b""),
        field_text(name[:1024]) if name else "",
        encoding and without_comments(encoding).strip(b' \t\r\n"').lower(),
        is_attached,
        options.get(b"boundary", b""),
    )


_usual_format = lru_cache(maxsize=256)(_format)


def _spans(whole: _Part) -> Iterator[tuple[int, int]]:
    """Brackets in a boundary that has no quotes are a comment, unless the delimiters have them too."""
    spans = part_spans(whole.raw, whole.start, whole.end, whole.boundary.rstrip())
    if first := next(spans, None):
        return chain([first], spans)
    literal = parameters(whole.named[b"content-type"]).get(b"boundary", b"")
    return part_spans(
        whole.raw, whole.start, whole.end, literal.rstrip() if literal != whole.boundary else b""
    )


def part_spans(raw: bytes, body: int, end: int, boundary: bytes) -> Iterator[tuple[int, int]]:
    """The spans between a multipart's delimiters. A missing last delimiter is forgiven."""
    if not boundary:
        return
    delimiter = b"\n--" + boundary
    start, at, near_misses = -1, body - 1, 0
    while (at := raw.find(delimiter, at, end)) >= 0 and near_misses < 2000:
        after = at + len(delimiter)
        line_end = raw.find(b"\n", after, end)
        line_end = end if line_end < 0 else line_end
        rest = raw[after : min(line_end, after + 80)].strip()
        if rest and not rest.startswith(b"--"):
            near_misses += 1  # A longer boundary that begins with this one.
        else:
            if start >= 0:
                yield start, max(start, at)
            if rest:
                return
            start = min(line_end + 1, end)
        at = line_end
    if start >= 0:
        yield start, end
