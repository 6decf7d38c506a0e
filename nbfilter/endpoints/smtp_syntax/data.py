"""Message text on the wire (RFC 5321 sections 2.3.8 and 4.5.2), handled in bulk and not by line."""

import re
from collections.abc import Iterator

import numpy as np

_END = b"\r\n.\r\n"
# A pattern that starts with a fixed byte is searched about twice as fast as by bytes.find.
_LEADING_DOT = re.compile(rb"\n\.")
_STUFFED_DOT = re.compile(rb"\n\.(?<=\r\n\.)")
_CR, _LF = b"\r\n"
# Small enough to stay in the processor's cache.
_WINDOW = 64 * 1024


class DataDecoder:
    """Undoes dot-stuffing and finds the end of DATA, however the stream is cut into chunks.

    Only CRLF.CRLF ends a message. `rest` is None until then, and afterwards holds what followed.
    """

    def __init__(self) -> None:
        self.rest: bytes | None = None
        # The DATA command's own line end lets the first line be treated like any other.
        self._held = b"\r\n"
        self._skip = len(self._held)

    def feed(self, chunk: bytes) -> bytes:
        """The next piece of the message."""
        text = self._held + chunk
        dotted = _LEADING_DOT.search(text)
        end = text.find(_END, max(dotted.start() - 1, 0)) if dotted else -1
        if end >= 0:
            text, self.rest = text[: end + 2], text[end + len(_END) :]
        else:
            held = next(size for size in range(len(_END) - 1, -1, -1) if text.endswith(_END[:size]))
            text, self._held = text[: len(text) - held], _END[:held]
        if dotted:
            text = _STUFFED_DOT.sub(b"\n", text)
        if text and self._skip:
            text, self._skip = text[self._skip :], 0
        return text


def repair_line_ends(message: bytes) -> bytes:
    """Make every bare CR or LF a CRLF, since some servers take LF.LF for the end of a message."""
    if _has_bare_line_end(message):
        return message.replace(b"\r\n", b"\n").replace(b"\r", b"\n").replace(b"\n", b"\r\n")
    return message


def _has_bare_line_end(message: bytes) -> bool:
    if message.startswith(b"\n") or message.endswith(b"\r"):
        return True
    text = np.frombuffer(message, np.uint8)
    for start in range(0, len(text), _WINDOW):
        window = text[start : start + _WINDOW + 1]
        if (window[:-1] == _CR).tobytes() != (window[1:] == _LF).tobytes():
            return True
    return False


def encode_data(message: bytes, added: bytes = b"") -> Iterator[bytes]:
    """A message whose line ends are all CRLF, dot-stuffed and ended, behind `added` header fields.

    It comes in pieces, none of them empty, so that a large message is never copied whole.
    """
    last = b".\r\n" if message.endswith(b"\r\n") or not message else _END
    for start in range(0, len(message) or 1, _WINDOW):
        end = start + _WINDOW
        is_dotted = message.startswith(b"\n.", start - 1) if start else message.startswith(b".")
        stuffed = _LEADING_DOT.sub(b"\n..", message[start:end])
        yield b"".join((added, b"." if is_dotted else b"", stuffed, last if end >= len(message) else b""))
        added = b""
