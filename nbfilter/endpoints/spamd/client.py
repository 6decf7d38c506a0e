"""Ask a running daemon over its Unix socket. It imports nothing heavy, for the sake of `nbfilter filter`.

Any failure is a Refusal. `seconds` bounds the whole exchange.
"""

import os
import socket
import time
from contextlib import suppress

from nbfilter.endpoints.spamd.wire import PONG, Refusal, reply_body, request_head


def is_answering(path: str, seconds: float) -> bool:
    with suppress(Refusal):
        return _exchange(path, request_head("PING", 0, None), b"", seconds) == PONG
    return False


def tagged(path: str, raw: bytes, user: str | None, seconds: float) -> bytes:
    return reply_body(_exchange(path, request_head("VERDICT", len(raw), user), raw, seconds))


def teach(path: str, raw: bytes, label: str | None, user: str | None, seconds: float) -> str:
    """Learn a message or, with no label, forget it. The answer is the value of an Outcome."""
    head = request_head("FORGET" if label is None else "LEARN", len(raw), user, label)
    return reply_body(_exchange(path, head, raw, seconds)).decode()


def _exchange(path: str, head: bytes, raw: bytes, seconds: float) -> bytes:
    deadline = time.monotonic() + seconds
    pieces = []
    try:
        with socket.socket(socket.AF_UNIX) as daemon:
            daemon.settimeout(seconds)
            daemon.connect(path)
            # A daemon that refuses may hang up before it has read everything; its reason is still wanted.
            with suppress(ConnectionError):
                daemon.sendall(head + raw)
            with suppress(ConnectionResetError):
                while (left := deadline - time.monotonic()) > 0:
                    daemon.settimeout(left)
                    if not (piece := daemon.recv(1 << 16)):
                        break
                    pieces.append(piece)
                else:
                    raise TimeoutError("timed out")
    except OSError as error:
        raise Refusal(f"no answer from {path}: {error.strerror or error}", os.EX_UNAVAILABLE) from None
    return b"".join(pieces)
