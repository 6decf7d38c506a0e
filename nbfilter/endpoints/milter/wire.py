"""Milter packets, as libmilter's mfdef.h defines them. What cannot be read raises InputError."""

import struct
from typing import NamedTuple

from nbfilter.errors import InputError

# From the mail server.
ABORT, BODY, CONNECT, MACROS, END_OF_MESSAGE, HELO, NEW_CLIENT = b"ABCDEHK"
HEADER, MAIL, END_OF_HEADER, OPTIONS, QUIT, RCPT, DATA, UNKNOWN = b"LMNOQRTU"

# The largest size that can be agreed (SMFIP_MDS_1M), with the command's byte.
LONGEST_PACKET = 1024 * 1024

_VERSION = 6
_NUMBER = struct.Struct("!I")
_OPTIONS = struct.Struct("!III")

_ADD_AND_CHANGE_HEADERS = 0x01 | 0x10
_QUARANTINE = 0x20
_CHOOSE_MACROS = 0x100
# The stages are SMFIM_ENVFROM and SMFIM_EOM. `i` is the queue id, which Sendmail gives at the first,
# and Postfix only at the second.
_MACROS = b"\0\0\0\x02{auth_authen} i\0\0\0\0\x05i\0"

_LEADING_SPACE = 0x100000
_BIG_CHUNKS = 0x20000000
_LEAVE_OUT = {END_OF_HEADER: 0x40, UNKNOWN: 0x100}
_NO_REPLY = {CONNECT: 0x1000, HELO: 0x2000, HEADER: 0x80, MAIL: 0x4000, RCPT: 0x8000, BODY: 0x80000}


class Terms(NamedTuple):
    """What was agreed: the steps that wait for `CONTINUE`, and the space that the server handles itself."""

    answered: frozenset[int]
    space: bytes
    can_hold: bool


def packet(command: bytes, data: bytes = b"") -> bytes:
    return _NUMBER.pack(len(data) + 1) + command + data


CONTINUE = packet(b"c")


def take_packets(buffer: bytearray) -> list[tuple[int, bytes]]:
    """Remove the whole packets from the buffer's start, and give each one's command and data."""
    packets, start = [], 0
    while start + 4 <= len(buffer):
        (length,) = _NUMBER.unpack_from(buffer, start)
        if not 0 < length <= LONGEST_PACKET:
            raise InputError(f"a milter packet cannot be {length} bytes long")
        if (end := start + 4 + length) > len(buffer):
            break
        packets.append((buffer[start + 4], bytes(buffer[start + 5 : end])))
        start = end
    del buffer[:start]
    return packets


def negotiate(offer: bytes) -> tuple[Terms, bytes]:
    """The terms and the packet that states them. They hold nothing that the server did not offer."""
    if len(offer) < _OPTIONS.size:
        raise InputError("the milter options are cut short")
    version, actions, steps = _OPTIONS.unpack_from(offer)
    if version < 2 or ~actions & _ADD_AND_CHANGE_HEADERS:
        raise InputError("the mail server does not let a milter change headers")
    actions &= _ADD_AND_CHANGE_HEADERS | _QUARANTINE | _CHOOSE_MACROS
    steps &= sum(_LEAVE_OUT.values()) | sum(_NO_REPLY.values()) | _LEADING_SPACE | _BIG_CHUNKS
    # DATA is kept because its reply carries TCP's acknowledgement of the envelope.
    # Without that, Nagle's algorithm holds the message back for 40 ms.
    answered = {DATA, *_LEAVE_OUT} | {step for step, flag in _NO_REPLY.items() if not steps & flag}
    stated = _OPTIONS.pack(min(version, _VERSION), actions, steps)
    terms = Terms(frozenset(answered), b"" if steps & _LEADING_SPACE else b" ", bool(actions & _QUARANTINE))
    return terms, packet(b"O", stated + (_MACROS if actions & _CHOOSE_MACROS else b""))


def read_macros(data: bytes) -> dict[bytes, bytes]:
    """The macros by name, without the braces that a server may or may not put around one."""
    strings = data[1:].split(b"\0")
    return {name.strip(b"{}"): value for name, value in zip(strings[::2], strings[1::2], strict=False)}


def read_header(data: bytes) -> tuple[bytes, bytes]:
    name, separator, value = data.partition(b"\0")
    if not name or not separator:
        raise InputError("a milter header needs a name and a value")
    return name, value.removesuffix(b"\0")


def insert_header(name: bytes, value: bytes) -> bytes:
    """Put a field above all the others."""
    return packet(b"i", b"%b%b\0%b\0" % (_NUMBER.pack(0), name, value))


def change_header(name: bytes, occurrence: int, value: bytes) -> bytes:
    """Replace a field, counted from 1 among those of its name. An empty value deletes it."""
    return packet(b"m", b"%b%b\0%b\0" % (_NUMBER.pack(occurrence), name, value))


def hold(reason: bytes) -> bytes:
    """Have the server accept the message, and keep it for the postmaster."""
    return packet(b"q", reason + b"\0")


def refuse(smtp_reply: bytes) -> bytes:
    return packet(b"y", smtp_reply.rstrip() + b"\0")
