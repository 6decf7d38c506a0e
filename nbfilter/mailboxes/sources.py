"""The messages at a path: a message file, an mbox, a Maildir or a folder of these.

Whatever is missing, unreadable or too large raises InputError.
"""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import IO, NamedTuple

from nbfilter.errors import InputError
from nbfilter.mailboxes import compression, emlx, maildir, mh
from nbfilter.mailboxes.marks import Mark, marks_in_header
from nbfilter.message.tagging import header_end

# Why something in a mailbox was left out.
DELETED = "deleted"
NOT_MAIL = "not mail"

BLOCK_BYTES = 1024 * 1024
_FROM_LINE_BYTES = 1024
# Enough of a file to hold the long headers that Exchange writes.
_HEADER_BYTES = 64 * 1024
_BEFORE_MAIL = b"\xef\xbb\xbf\r\n"
# Before it there may be From lines, or the tail of a field that was cut off.
_FIRST_FIELD = re.compile(rb"(?:(?:>?From |[ \t])[^\r\n]*(?:\r?\n|\r)){0,2}[!-9;-~]{1,100}[ \t]*:")
_MAIL_FIELD = re.compile(
    rb"(?im)(?:^|\r)(?:from|subject|received|return-path|delivered-to|message-id|x-mozilla-status|x-gm-thrid)"
    rb"[ \t]*:"
)
# Dovecot and UW IMAP keep an mbox's UIDs in a first message that is not the user's.
_SERVERS_NOTE = re.compile(rb"\nX-IMAP: \d+ \d+")
_FIRST_LINE = re.compile(rb"(?:\xef\xbb\xbf)?[\r\n]*From (?![ \t]*:)")
# RFC 4155. Not every writer quotes "From " in a body, so the line must hold a time, or have a blank line
# before it and a header field after it, with its own second word an address or a dash. Thunderbird may
# write nothing at all after "From ".
_SEPARATOR = re.compile(
    rb"\nFrom (?:[^\n]{0,400}? \d\d?:\d\d[^\n]{0,40}\d{4}[^\n]{0,80}"
    rb"|(?:(?<=\n\nFrom )|(?<=\n\r\nFrom ))(?:(?:-|MAILER-DAEMON|[^\s@]{0,100}@)[^\n]{0,400}|\r?)"
    rb"|\r?(?=\nX-Mozilla-|\nX-Account-Key:))"
    rb"\n(?=>?[!-9;-~]{1,100}:)"
)
_QUOTED_FROM = re.compile(rb"\n>(>*From )")
_BOOKKEEPING = re.compile(
    r"\.|dovecot[-.]|.*\.(?:msf|lock|mozmsgs)$"
    r"|(?:subscriptions|maildirfolder|maildirsize|table_of_contents|Info\.plist|MailData|nstmp(?:-\d+)?)$"
)


class Source(NamedTuple):
    """Where one message lies. With a `length` it is part of an mbox.

    A pipe or a compressed mbox cannot be read again at an offset, so its messages carry their `content`.
    `marks` is None where the layout does not say whether the message was read.
    """

    name: str
    path: str
    offset: int = 0
    length: int | None = None
    content: bytes | None = None
    marks: Mark | None = None

    def read(self) -> bytes:
        try:
            stored = self._stored() if self.content is None else self.content
        except OSError as error:
            raise _unreadable(self.path, error) from error
        if self.length is None and self.path.endswith(emlx.SUFFIX):
            stored = emlx.unwrapped(stored, self.name)[0]
        stored = _with_line_feeds(stored, self.name)
        if self.length is None:
            return stored
        entry = stored.lstrip(_BEFORE_MAIL)
        message = (_QUOTED_FROM.sub(rb"\n\1", entry) if b">From " in entry else entry).partition(b"\n")[2]
        # The blank line at the end belongs to the mbox.
        return (
            message[:-2]
            if message.endswith(b"\n\r\n")
            else message[: -1 if message[-2:] == b"\n\n" else None]
        )

    def _stored(self) -> bytes:
        if self.length is None:
            return compression.read_message(self.path)
        descriptor = os.open(self.path, os.O_RDONLY)
        try:
            return os.pread(descriptor, self.length, self.offset)
        finally:
            os.close(descriptor)


class Entry(NamedTuple):
    """A message or what lies in place of one, with the reason if it is left out. An mbox gives the `head`."""

    source: Source
    left_out: str | None = None
    head: bytes = b""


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
        raise _unreadable(path, error) from error


def _unreadable(path: str | Path, error: OSError) -> InputError:
    return InputError(f"cannot read {error.filename or path}: {error.strerror or error}")


def messages(path: Path, skipped: Counter[str] | None = None) -> Iterator[Source]:
    """In order of name. Of a Maildir, only its own messages: its folders are other classes.

    Deleted mail, and files in a folder that are not mail, are left out and counted in `skipped`.
    """
    skipped = Counter() if skipped is None else skipped
    with readable(path):
        if path.is_dir():
            yield from kept(in_directory(path), skipped)
        else:
            yield from kept(in_file(path, named=True), skipped)


def kept(entries: Iterable[Entry], skipped: Counter[str]) -> Iterator[Source]:
    for entry in entries:
        if entry.left_out:
            skipped[entry.left_out] += 1
        else:
            yield entry.source


def children(directory: Path) -> list[Path]:
    """The files and folders that may hold mail. Links to folders are left out, as they can form a loop."""
    with os.scandir(directory) as entries:
        names = [e.name for e in entries if e.is_file() or e.is_dir(follow_symlinks=False)]
    if "Attachments" in names and (directory / "Messages").is_dir():
        names.remove("Attachments")  # Apple Mail's, where an attached message would pass for the folder's.
    # Numbered files go by their number.
    names.sort(key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(20), name))
    return [directory / name for name in names if not _BOOKKEEPING.match(name)]


def in_directory(directory: Path) -> Iterator[Entry]:
    if maildir.is_maildir(directory):
        yield from _in_maildir(directory)
        return
    sequences = mh.sequences(directory)
    for child in children(directory):
        yield from in_directory(child) if child.is_dir() else in_file(child, sequences)


def _in_maildir(folder: Path) -> Iterator[Entry]:
    flags = maildir.Flags(folder)
    thunderbirds = maildir.is_thunderbirds(folder)
    for file in sorted(maildir.message_files(folder), key=maildir.message_key):
        path = f"{folder}/{file}"
        if ":2," not in file and (thunderbirds or file.endswith(".eml")):
            yield from in_file(Path(path))
        else:
            yield _entry(Source(maildir.printable(path), path, marks=flags.of(file)))


def in_file(file: Path, sequences: mh.Sequences | None = None, named: bool = False) -> Iterator[Entry]:
    """A file of one message that the user has `named` is taken whatever it looks like."""
    path = str(file)
    whole = Source(name := maildir.printable(path), path)
    if not named and mh.REMOVED.fullmatch(file.name):
        yield Entry(whole, DELETED)
        return
    marks = sequences.marks(int(file.name)) if sequences and file.name.isdecimal() else None
    with open(path, "rb") as raw, compression.opened(raw, name) as stream:
        start = stream.read(_HEADER_BYTES)
        if not start:
            return
        if path.endswith(emlx.SUFFIX) and emlx.LENGTH_LINE.match(start):
            whole = whole._replace(marks=emlx.unwrapped(compression.read_message(path), name)[1])
            yield Entry(whole) if named else _entry(whole)
        elif not named and not _is_mail(start):
            yield Entry(whole, NOT_MAIL)
        elif _FIRST_LINE.match(start):
            yield from _in_mbox(whole._replace(marks=marks), start, stream, stream is raw and raw.seekable())
        else:
            content = None if raw.seekable() else start + stream.read(compression.MESSAGE_BYTES)
            compression.check_size(len(content or b""), name)
            marks = marks_in_header(_head(start)) if marks is None else marks
            whole = whole._replace(content=content, marks=marks)
            yield Entry(whole) if named else _entry(whole)


def _in_mbox(whole: Source, start: bytes, stream: IO[bytes], seekable: bool) -> Iterator[Entry]:
    entries = _mbox_entries(start, stream, whole.name)
    first, second = next(entries), next(entries, None)
    offset = 0
    for number, entry in enumerate(chain([first], [second] if second else [], entries), 1):
        head = _head(entry)
        shown = f"{whole.name}:{number}" if second else whole.name
        marks = marks_in_header(head) if whole.marks is None else whole.marks
        source = Source(shown, whole.path, offset, len(entry), None if seekable else entry, marks)
        yield Entry(source, NOT_MAIL) if number == 1 and _SERVERS_NOTE.search(head) else _entry(source, head)
        offset += len(entry)


def _entry(source: Source, head: bytes = b"") -> Entry:
    return Entry(source, DELETED if source.marks and Mark.DELETED in source.marks else None, head)


def _head(mail: bytes) -> bytes:
    mail = mail.lstrip(_BEFORE_MAIL)
    return mail[: header_end(mail)]


def _is_mail(start: bytes) -> bool:
    """It starts with a header, and that has a field which settings files and notes do not."""
    if start.isspace():
        return True  # A message that has lost its content is a fault to report, not a stray file.
    head = _head(start)
    return _FIRST_FIELD.match(head) is not None and _MAIL_FIELD.search(head) is not None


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
