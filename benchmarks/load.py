"""Send mail to an SMTP server on loopback. A refusal or a lost connection raises OSError."""

import re
import smtplib
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import cycle


def send(port: int, recipient: str, raw: bytes) -> float:
    """On a connection of its own. Returns the seconds from MAIL until the message was accepted."""
    wire = re.sub(rb"\r?\n", b"\r\n", raw)
    with smtplib.SMTP("127.0.0.1", port, local_hostname="client.example", timeout=60) as client:
        client.ehlo()
        began = time.monotonic()
        client.sendmail("sender@example.net", recipient, wire)
        return time.monotonic() - began


@contextmanager
def flowing(port: int, recipient: str, mail: Sequence[bytes], pause: float) -> Iterator[list[float]]:
    """Send the mail round and round in the background. The list gains each message's seconds."""
    seconds: list[float] = []
    done = threading.Event()

    def run() -> None:
        for raw in cycle(mail):
            seconds.append(send(port, recipient, raw))
            if done.wait(pause):
                return

    with ThreadPoolExecutor(1) as pool:
        sender = pool.submit(run)
        try:
            yield seconds
        finally:
            done.set()
        sender.result()
