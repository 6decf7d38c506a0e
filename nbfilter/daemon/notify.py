"""Tell systemd how the service is doing, as sd_notify(3) describes. A failure to is logged, never fatal."""

import logging
import os
import socket
import time

log = logging.getLogger(__name__)


class Notifier:
    """Without NOTIFY_SOCKET it does nothing. `watchdog_seconds` is 0 if no sign of life is expected."""

    def __init__(self) -> None:
        # Taken out, so that a password command does not think itself the service.
        address = os.environ.pop("NOTIFY_SOCKET", "")
        microseconds = os.environ.pop("WATCHDOG_USEC", "")
        ours = os.environ.pop("WATCHDOG_PID", None) in (None, str(os.getpid()))
        self._address = "\0" + address[1:] if address.startswith("@") else address
        self.watchdog_seconds = int(microseconds) / 1e6 if ours and microseconds.isdecimal() else 0.0

    def ready(self, status: str = "Running") -> None:
        self._send("READY=1", f"STATUS={' '.join(status.split())}")

    def reloading(self) -> None:
        self._send("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1000}")

    def stopping(self) -> None:
        self._send("STOPPING=1")

    def alive(self) -> None:
        self._send("WATCHDOG=1")

    def _send(self, *lines: str) -> None:
        if not self._address:
            return
        try:
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sock:
                sock.settimeout(1)
                sock.sendto("\n".join(lines).encode(errors="replace"), self._address)
        except OSError as error:
            log.warning("cannot notify systemd: %s", error)
