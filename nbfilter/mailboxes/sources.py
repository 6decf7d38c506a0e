"""The messages at a path: a message file, an mbox, a Maildir or a folder of these.

Whatever is missing, unreadable or too large raises InputError.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import IO, NamedTuple

from nbfilter.errors import InputError
from nbfilter.mailboxes import compression, maildir

BLOCK_BYTES = 1024 * 1024
_FROM_LINE_BYTES = 1024
_FIRST_LINE = re.compile(rb"(?:\xef\xbb\xbf)?[\r\n]*From (?![ \t]*:)")
# RFC 4155. Not every writer quotes "From " in a body, so the line must hold a time, or have a blank line
# before it and a header field after it, with its own second word an address or a dash.
_SEPARATOR = re.compile(
    rb"\nFrom (?:[^\n]{0,400}? \d\d?:\d\d[^\n]{0,40}\d{4}[^\n]{0,80}"
    rb"|(?:(?<=\n\nFrom )|(?<=\n\r\nFrom ))(?:-|MAILER-DAEMON|[^\s@]{0,100}@)[^\n]{0,400})"
    rb"\n(?=>?[!-9;-~]{1,100}:)"
)
_QUOTED_FROM = re.compile(rb"\n>(>*From )")
_BOOKKEEPING = re.compile(r"\.|dovecot[-.]|(?:subscriptions|maildirfolder|maildirsize)$|.*\.(?:msf|lock)$")


class Source(NamedTuple):
    """Where one message lies. With a `length` it is part of an mbox.

    A pipe or a compressed mbox cannot be read again at an offset, so its messages carry their `content`.
    """

    name: str
    path: str
    offset: int = 0
    length: int | None = None
    content: bytes | None = None

    def read(self) -> bytes:
        with readable(self.path):
            if self.length is None:
                whole = compression.read_message(self.path) if self.content is None else self.content
                return _with_line_feeds(whole, self.name)
            entry = self.content
            if entry is None:
                with open(self.path, "rb") as file:
                    entry = os.pread(file.fileno(), self.length, self.offset)
        entry = _with_line_feeds(entry, self.name)
        message = _QUOTED_FROM.sub(rb"\n\1", entry.lstrip(b"\xef\xbb\xbf\r\n")).partition(b"\n")[2]
        # The blank line at the end belongs to the mbox.
        return (
            message[:-2]
            if message.endswith(b"\n\r\n")
            else message[: -1 if message[-2:] == b"\n\n" else None]
        )


def _with_line_feeds(mail: bytes, name: str) -> bytes:
    """RFC 5322, 2.3: a CR alone ends no line, so such a file would be read as one long header field."""
    if b"\n" not in mail and b"\r" in mail.strip():
        raise InputError(f"{name}: its lines end in CR alone; convert them to LF or CRLF, as with mac2unix")
    return mail


@contextmanager
def readable(path: str | Path) -> Iterator[None]:
    """Turn the system's refusal into an error of one line."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot read {error.filename or path}: {error.strerror or error}") from error


def messages(path: Path) -> Iterator[Source]:
    """In order of name. Of a Maildir, only its own messages: its folders are other classes."""
    with readable(path):
        if maildir.is_maildir(path):
            for file in sorted(maildir.message_files(path), key=maildir.message_key):
                yield Source(maildir.printable(f"{path}/{file}"), f"{path}/{file}")
        elif path.is_dir():
            for child in children(path):
                yield from messages(child)
        else:
            yield from _in_file(str(path))


def children(directory: Path) -> list[Path]:
    """The files and folders that may hold mail. Links to folders are left out, as they can form a loop."""
    with os.scandir(directory) as entries:
        names = [e.name for e in entries if e.is_file() or e.is_dir(follow_symlinks=False)]
    # Numbered files go by their number.
    names.sort(key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(20), name))
    return [directory / name for name in names if not _BOOKKEEPING.match(name)]


def _in_file(path: str) -> Iterator[Source]:
    name = maildir.printable(path)
    with open(path, "rb") as file, compression.opened(file, name) as stream:
        seekable = stream is file and file.seekable()
        start = stream.read(_FROM_LINE_BYTES)
        if not start:
            return
        if not _FIRST_LINE.match(start):
            content = None if file.seekable() else start + stream.read(compression.MESSAGE_BYTES)
            compression.check_size(len(content or b""), name)
            yield Source(name, path, content=content)
            return
        entries = _mbox_entries(start, stream, name)
        first, second = next(entries), next(entries, None)
        offset = 0
        for number, entry in enumerate(chain([first], [second] if second else [], entries), 1):
            shown = f"{name}:{number}" if second else name
            yield Source(shown, path, offset, len(entry), None if seekable else entry)
            offset += len(entry)


def _mbox_entries(start: bytes, stream: IO[bytes], name: str) -> Iterator[bytes]:
    pending = bytearray(start)
    searched = start.index(b"From ")
    while True:
        block = stream.read(BLOCK_BYTES)
        pending += block
        begin = 0
        for end in [separator.start() + 1 for separator in _SEPARATOR.finditer(pending, searched)]:
            yield bytes(pending[begin:end])
            begin = end
        del pending[:begin]
        compression.check_size(len(pending), name)
        if not block:
            yield bytes(pending)
            return
        searched = max(0 if begin else searched, len(pending) - _FROM_LINE_BYTES)
