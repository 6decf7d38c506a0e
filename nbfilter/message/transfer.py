"""Undo transfer encodings (RFC 2045 section 6). Damaged input gives what can be read, never an error."""

import binascii
import re

import pybase64

# Lines of code, which may be indented or set apart. A word after a blank line is not code.
_BASE64_LINES = re.compile(rb"\s*+(?>(?:|\s++(?![A-Z]?[a-z]{5,}+\s))[A-Za-z0-9+/=]++[ \t\r]*+(?:\n|\Z))*+")
_CAPITALS = bytes(range(ord("A"), ord("Z") + 1))
_NOT_LETTERS = bytes(byte for byte in range(256) if not bytes([byte]).isalpha())
# Half of the letters in base64 are capitals, and up to four fifths for UTF-16. Prose has few, or no others.
_CAPITALS_IN_CODE = (0.35, 0.9)
_SAMPLE_BYTES, _FEWEST_LETTERS = 400, 12
_NOT_BASE64 = bytes(
    set(range(256)) - set(b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/=")
)
_NOTHING = memoryview(b""), 0
_PADDED_SOFT_BREAK = re.compile(rb"=[ \t]++(?=\r?\n)")
_UU_LINE = re.compile(rb"^[!-M][ -`]++(?=\r?$)", re.MULTILINE)


def from_base64(data: bytes) -> bytes:
    """Padding may be missing, or stand in the middle where two encodings were joined."""
    runs = data.translate(None, _NOT_BASE64).split(b"=")
    return b"".join(binascii.a2b_base64(run[: len(run) - (len(run) % 4 == 1)] + b"==") for run in runs if run)


def _end_of_base64(data: bytes) -> int:
    """Stray characters are to be ignored (section 6.8), but mailing lists append a plain footer."""
    lines = _BASE64_LINES.match(data)
    if not lines or lines.end() == len(data) or not (code := lines[0].rstrip()):
        return len(data)
    letters = data[lines.end() : lines.end() + _SAMPLE_BYTES].translate(None, _NOT_LETTERS)
    if code.endswith(b"=") or len(letters) < _FEWEST_LETTERS:
        return lines.end()
    capitals = 1 - len(letters.translate(None, _CAPITALS)) / len(letters)
    return len(data) if _CAPITALS_IN_CODE[0] < capitals < _CAPITALS_IN_CODE[1] else lines.end()


def _even_lines(data: bytes) -> tuple[memoryview, int]:
    """What the lines at the start give, as far as they are of one length and all code, and where they end.

    No search is needed: they give fewer bytes than they should if anything else stands in them. At least one
    such line is left for `_end_of_base64`, which judges a footer by the code before it.
    """
    width = data.find(b"\n") + 1
    line_end = b"\r\n" if data.endswith(b"\r\n", 0, width) else b"\n"
    quartets, odd = divmod(width - len(line_end), 4)
    if quartets < 1 or odd:
        return _NOTHING
    columns = [(data[width - back :: width], line_end[-back:][:1]) for back in range(1, len(line_end) + 1)]
    # The last may be padded.
    count = min([len(column) - len(column.lstrip(byte)) for column, byte in columns]) - 1
    try:
        # Over long lines of code it is four times as quick as `binascii`.
        decoded = memoryview(pybase64.b64decode(memoryview(data)[: count * width]))
    except binascii.Error:
        return _NOTHING
    if count < 1 or len(decoded) != 3 * quartets * count:
        return _NOTHING
    return decoded[: -3 * quartets], (count - 1) * width


def decode(data: bytes, encoding: bytes) -> bytes:
    if encoding.startswith(b"base64"):
        start, at = _even_lines(data)
        end = _end_of_base64(rest := data[at:])
        return b"".join((start, from_base64(rest[:end]), b"\n" + rest[end:] if rest[end:].strip() else b""))
    if encoding.startswith(b"quoted"):
        return binascii.a2b_qp(_PADDED_SOFT_BREAK.sub(b"=", data))
    if b"uue" in encoding:
        lines_of_code = _UU_LINE.findall(data)
        return b"".join(binascii.a2b_uu(line[: 1 + ((line[0] - 32) * 4 + 2) // 3]) for line in lines_of_code)
    return data
