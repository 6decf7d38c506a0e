"""The work of `nbfilter filter`. It returns only when the whole message is written, and otherwise exits 75.

Delivery agents replace the message with our output, so no fault in scoring may cut it short. The daemon is
asked first, and only what that needs is imported here.
"""

import os
import sys
import time
from contextlib import suppress
from typing import NoReturn

from nbfilter.cli.printing import complain
from nbfilter.config.listen import Headers
from nbfilter.config.loading import load
from nbfilter.config.settings import Config
from nbfilter.endpoints.spamd import client
from nbfilter.endpoints.spamd.wire import Refusal
from nbfilter.message.tagging import tag
from nbfilter.verdict import Verdict, unscored

# Dovecot gives a filter 10 s, and its LMTP process crashes on one that takes longer.
LONGEST_SECONDS = 8.0


def pipe(config_file: str | None, database: str | None, user: str | None) -> None:
    try:
        with open(0, "rb", closefd=False) as source:
            raw = source.read()
        tagged = _tagged(config_file, database, raw, user)
        with open(1, "wb", closefd=False) as sink:
            sink.write(tagged)
    except (Exception, KeyboardInterrupt) as error:
        defer(f"could not pass the message on: {error}")


def defer(problem: str) -> NoReturn:
    _warn(problem)
    sys.exit(os.EX_TEMPFAIL)


def _tagged(config_file: str | None, database: str | None, raw: bytes, user: str | None) -> bytes:
    headers, verdict = Headers(), unscored()
    try:
        config = load(config_file, database)
        headers = config.headers
        verdict = _verdict(config, client.daemon_socket(config, config_file, database), raw, user)
    except Exception as error:
        _warn(error)
    return tag(raw, verdict, headers)


def _verdict(config: Config, daemon: str | None, raw: bytes, user: str | None) -> Verdict:
    """The daemon's or else the database's, with one deadline for both."""
    seconds = min(config.limits.score_seconds, LONGEST_SECONDS)
    deadline = time.monotonic() + seconds
    refused = None
    if daemon:
        try:
            return client.classify(daemon, raw, user, seconds)
        except Refusal as error:
            refused = error
    from nbfilter.cli.isolation import classify_apart

    try:
        if verdict := classify_apart(config, raw, user, deadline):
            return verdict
        raise TimeoutError(f"scoring took more than {seconds:g} s")
    except Exception:
        if refused:
            _warn(refused)
        raise


def _warn(problem: Exception | str) -> None:
    # With standard error closed, print would fall back to standard output, which is the message.
    if sys.stderr is not None:
        with suppress(OSError):
            complain(problem)
