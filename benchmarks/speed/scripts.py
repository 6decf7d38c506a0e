"""What a client says in each protocol, built before the clock starts. A closed port raises OSError."""

import re
import socket
import struct
from collections.abc import Iterator, Sequence
from itertools import cycle

from benchmarks.speed.generator import Script, Step

TOKEN = "only-for-the-benchmark"
HTTP_FIELDS = f"Host: 127.0.0.1\r\nAuthorization: Bearer {TOKEN}\r\n"
_SENDER, _RECIPIENT = b"<sender@example.net>", "user@example.org"

# RFC 5321 4.2.1: the last line of a reply has a space after its code.
_REPLY = rb"(?:\d{3}-.*\n)*\d{3} .*\n"
# The bodies are JSON objects.
_HTTP_REPLY = re.compile(rb"HTTP/1.. 204|.*?\r\n\r\n.*\}\s*\Z", re.S)
_SPAMD_REPLY = re.compile(rb"SPAMD/\S+ [1-9]|.*?\r\n\r\n", re.S)
# A packet of one byte: accept, continue, discard, reject, skip or fail for now.
_MILTER_REPLY = re.compile(rb".*\0\0\0\x01[acdrst]\Z", re.S)
# For each command, libmilter's SMFIP_NO* and SMFIP_NR_* flags: leave it out, and expect no reply.
_MILTER_FLAGS = {
    b"C": (0x1, 0x1000),
    b"H": (0x2, 0x2000),
    b"M": (0x4, 0x4000),
    b"R": (0x8, 0x8000),
    b"T": (0x200, 0x10000),
    b"L": (0x20, 0x80),
    b"N": (0x40, 0x40000),
    b"B": (0x10, 0x80000),
    b"E": (0, 0),
}
_MILTER_CHUNK = 65535


def smtp(port: int, mail: Sequence[bytes], hello: bytes = b"EHLO", users: Sequence[str] = ()) -> Script:
    """The envelope is pipelined (RFC 2920), as Postfix sends it."""
    one, three = re.compile(_REPLY), re.compile(_REPLY * 3)
    opening = [Step(b"", one, b"220 "), Step(hello + b" client.example\r\n", one, b"PIPELINING")]
    steps = [
        (
            Step(b"MAIL FROM:%b\r\nRCPT TO:<%b>\r\nDATA\r\n" % (_SENDER, user), three, b"\n354 "),
            Step(re.sub(rb"(?m)^\.", b"..", _wire(raw)) + b".\r\n", one, b"250 "),
        )
        for raw, user in _addressed(mail, users or [_RECIPIENT])
    ]
    return Script(port, opening, steps)


def unpipelined(script: Script) -> Script:
    """An SMTP or LMTP script whose client waits for the reply to each command."""
    one, messages = re.compile(_REPLY), []
    for envelope, text in script.messages:
        *paths, data = envelope.request.splitlines(keepends=True)
        messages.append([*(Step(path, one, b"250 ") for path in paths), Step(data, one, b"354 "), text])
    return script._replace(messages=messages)


def lmtp(port: int, mail: Sequence[bytes], users: Sequence[str] = ()) -> Script:
    return smtp(port, mail, b"LHLO", users)


def spamd(port: int, mail: Sequence[bytes], users: Sequence[str] = ()) -> Script:
    head = b"CHECK SPAMC/1.5\r\n%bContent-length: %d\r\n\r\n"
    requests = (
        head % (user and b"User: %b\r\n" % user, len(raw)) + raw for raw, user in _addressed(mail, users)
    )
    return Script(port, (), [[Step(each, _SPAMD_REPLY, b"\r\nSpam: ")] for each in requests], reconnect=True)


def http(
    port: int,
    mail: Sequence[bytes],
    path: str = "/classify",
    good: bytes = b" 200 ",
    users: Sequence[str] = (),
) -> Script:
    head = f"POST {path}%b HTTP/1.1\r\n{HTTP_FIELDS}Content-Length: %d\r\n\r\n".encode()
    requests = (head % (user and b"?user=" + user, len(raw)) + raw for raw, user in _addressed(mail, users))
    return Script(port, (), [[Step(request, _HTTP_REPLY, good)] for request in requests])


def milter(port: int, mail: Sequence[bytes], users: Sequence[str] = ()) -> Script:
    """Every option of version 6 is offered, and the script follows those that the server takes."""
    offer = _packet(b"O", struct.pack("!III", 6, 0x1FF, 0x1FFFFF))
    with socket.create_connection(("127.0.0.1", port)) as link, link.makefile("rb") as replies:
        link.sendall(offer)
        (flags,) = struct.unpack("!13xI", replies.read(17))
    greeting = [(b"C", b"client.example\x004\0\x19127.0.0.1\0"), (b"H", b"client.example\0")]
    opening = [Step(offer, re.compile(rb".{17}", re.S)), *_milter_steps(greeting, flags)]
    commands = (_milter_commands(*each) for each in _addressed(mail, users or [_RECIPIENT]))
    return Script(port, opening, [_milter_steps(each, flags) for each in commands])


def _addressed(mail: Sequence[bytes], users: Sequence[str]) -> Iterator[tuple[bytes, bytes]]:
    """Each message with its user, if there are any. They take turns."""
    return zip(mail, cycle([user.encode() for user in users] or [b""]), strict=False)


def _milter_commands(raw: bytes, user: bytes) -> list[tuple[bytes, bytes]]:
    head, _, body = _wire(raw).partition(b"\r\n\r\n")
    fields = re.findall(rb"(?m)^([!-9;-~]+):(.*(?:\n[ \t].*)*)", head.replace(b"\r\n", b"\n"))
    return [
        (b"M", _SENDER + b"\0"),
        (b"R", b"<%b>\0" % user),
        (b"T", b""),
        *((b"L", b"%b\0%b\0" % field) for field in fields),
        (b"N", b""),
        *((b"B", body[start : start + _MILTER_CHUNK]) for start in range(0, len(body), _MILTER_CHUNK)),
        (b"E", b""),
    ]


def _milter_steps(commands: Sequence[tuple[bytes, bytes]], flags: int) -> list[Step]:
    steps, unsent = [], b""
    for command, data in commands:
        left_out, unanswered = _MILTER_FLAGS[command]
        if not flags & left_out:
            unsent += _packet(command, data)
            if not flags & unanswered:
                steps.append(Step(unsent, _MILTER_REPLY, b"X-NBFilter-Class" if command == b"E" else b""))
                unsent = b""
    return [*steps, Step(unsent, re.compile(b""))] if unsent else steps


def _packet(command: bytes, data: bytes) -> bytes:
    return struct.pack("!I", len(data) + 1) + command + data


def _wire(raw: bytes) -> bytes:
    return b"".join(line + b"\r\n" for line in raw.splitlines())
