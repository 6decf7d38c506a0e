"""Open mail that may be compressed. Damage, encryption, or more than the limit, raises InputError."""

import io
import os
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, Any, cast

from nbfilter.errors import InputError

MESSAGE_BYTES = 256 * 1024 * 1024
MAGIC_BYTES = 16
_BLOCK_BYTES = 64 * 1024
# Dovecot marks a compressed file in no way but its first bytes.
_MAGIC = re.compile(
    rb"(?P<gzip>\x1f\x8b\x08)|(?P<bzip2>BZh[1-9]1AY&SY)|(?P<xz>\xfd7zXZ\x00)|(?P<zstd>\x28\xb5\x2f\xfd)"
    rb"|(?P<lz4>Dovecot-LZ4)|(?P<encrypted>CRYPTED\x03\x07)"
)


@contextmanager
def opened(file: "io.BufferedReader[Any]", name: str) -> Iterator[IO[bytes]]:
    """The file's plain content, as a stream."""
    magic = _MAGIC.match(file.peek(MAGIC_BYTES))
    if magic is None:
        yield file
        return
    if magic.lastgroup == "encrypted":
        raise InputError(f"{name} is encrypted by Dovecot's mail_crypt: read this mailbox over IMAP instead")
    if magic.lastgroup == "lz4":
        raise InputError(f"{name} is compressed with lz4: only gzip, bzip2, xz and zstd can be read")

    # Most runs meet no compressed mail, and start sooner without these.
    import bz2
    import gzip
    import lzma

    import zstandard

    try:
        if magic.lastgroup == "zstd":
            frames = zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True)
            yield io.BufferedReader(cast(io.RawIOBase, frames))
        else:
            with {"gzip": gzip, "bzip2": bz2, "xz": lzma}[str(magic.lastgroup)].open(file) as stream:
                yield stream
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zstandard.ZstdError) as error:
        raise InputError(f"{name} cannot be unpacked: {error}") from error


def read_message(path: str) -> bytes:
    """A whole message file. One that cannot be opened raises OSError."""
    # Making a file object takes longer than reading a usual message.
    descriptor = os.open(path, os.O_RDONLY)
    try:
        content = _to_the_end(partial(os.read, descriptor), path)
    finally:
        os.close(descriptor)
    if _MAGIC.match(content) is None:
        return content
    with opened(io.BufferedReader(io.BytesIO(content)), path) as stream:
        return _to_the_end(stream.read, path)


def _to_the_end(read: Callable[[int], bytes], name: str) -> bytes:
    blocks, size = [], 0
    while block := read(_BLOCK_BYTES):
        blocks.append(block)
        check_size(size := size + len(block), name)
    return b"".join(blocks)


def check_size(size: int, name: str) -> None:
    if size > MESSAGE_BYTES:
        raise InputError(f"{name} holds a message of more than {MESSAGE_BYTES >> 20} MiB")
