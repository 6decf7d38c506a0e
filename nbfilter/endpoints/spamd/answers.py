"""What each spamd command says of a verdict or a lesson. Pure functions, which no input makes raise."""

import re

from nbfilter.config.listen import Headers
from nbfilter.endpoints.spamd.wire import Request, reply
from nbfilter.lessons import Outcome
from nbfilter.message.tagging import fields, tag
from nbfilter.verdict import HAM, RESERVED, SPAM, Verdict

REQUIRED = 5.0
_HIGHEST_BELOW = 4.9
# Where spamc resumes the original after a HEADERS reply, which can be later than the header's true end.
_SPAMC_BODY = re.compile(rb"\r\n\r\n|\n\n")


def score(verdict: Verdict, threshold: float) -> float:
    """From 0 to 10, rising with the probability of spam. The label alone decides which side of 5 it is."""
    spam = verdict.posteriors.get(SPAM, 0.0)
    if verdict.label != SPAM:
        return min(_HIGHEST_BELOW, REQUIRED * spam / (threshold or 1))
    return REQUIRED * (1 + max(0.0, spam - threshold) / (1 - threshold or 1))


def judged(request: Request, raw: bytes, verdict: Verdict, threshold: float, settings: Headers) -> bytes:
    if request.command == "VERDICT":
        return _sized(tag(raw, verdict, settings))
    status = {"Spam": f"{verdict.label == SPAM} ; {score(verdict, threshold):.1f} / {REQUIRED}"}
    if request.command == "CHECK":
        return reply(status)
    body = _body(request.command, raw, verdict, settings)
    if request.version >= (1, 3):
        return reply({"Content-length": str(len(body))} | status, body)
    # Older clients read one header. Exim is one: it sends REPORT as 1.2, and scans for Spam alone.
    return _sized(body) if request.command in ("PROCESS", "HEADERS") else reply(status, body)


def taught(request: Request, outcome: Outcome) -> bytes:
    if request.command != "TELL":
        return _sized(outcome.encode())
    if outcome is Outcome.UNCHANGED:
        return reply({})
    return reply({"DidRemove" if outcome is Outcome.FORGOTTEN else "DidSet": "local"})


def _body(command: str, raw: bytes, verdict: Verdict, settings: Headers) -> bytes:
    if command == "PROCESS":
        return tag(raw, verdict, settings)
    if command == "HEADERS":
        blank = _SPAMC_BODY.search(raw)
        return tag(raw[: blank.end()] if blank else raw, verdict, settings)
    if command == "SYMBOLS":
        kind = verdict.label if verdict.label in RESERVED else HAM
        return f"NBFILTER_{kind.upper()}".encode()
    if command == "REPORT_IFSPAM" and verdict.label != SPAM:
        return b""
    # Without our prefix, so that a report pasted into a header is never taken for our fields.
    lines = (f"{name.removeprefix('X-NBFilter-')}: {value}\n" for name, value in fields(verdict, settings))
    return "".join(lines).encode()


def _sized(body: bytes) -> bytes:
    return reply({"Content-length": str(len(body))}, body)
