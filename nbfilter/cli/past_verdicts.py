"""Verdicts from the record, as lines for people and as data. The caller makes the lines printable."""

import time
from collections.abc import Iterator
from datetime import UTC, datetime

from nbfilter.engine.explaining import WHOLE
from nbfilter.store.verdicts import REFUSED, SUPERSEDED, PastVerdict
from nbfilter.verdict import RESERVED, SPAM

_FATES = {REFUSED: ", and refused", SUPERSEDED: ", and later judged again"}


def lines(past: PastVerdict) -> Iterator[str]:
    chance = past.chance and f" ({past.chance})"
    whose = f" for {past.user}" if past.user else ""
    via = f" by {past.via}" if past.via else ""
    yield f"{_local(past.at)}  {past.label}{chance}{whose}{via}{_FATES.get(past.fate, '')}"
    towards = SPAM if past.label in RESERVED else past.label
    parts = ", ".join(f"{name} {weight:+.1f}" for name, weight in past.parts.items())
    score = "" if past.upstream_score is None else f", score {past.upstream_score:g}"
    rows = {
        "From": past.sender,
        "Message-ID": past.message_id,
        "Subject": past.subject,
        "Decided by": past.decided_by,
        "Evidence": parts and f"{parts} (+ is for {towards})",
        "Clues": ", ".join(
            f"{text} {weight:+.1f}" if place == WHOLE else f'"{text}" ({place})'
            for place, text, weight in past.clues
        ),
        "Upstream": past.upstream and past.upstream + score,
        "The user": past.afterwards + (f", {_local(past.taught_at)}" if past.taught else ""),
    }
    yield from (f"  {name + ':':<12}{text}" for name, text in rows.items() if text)


def as_data(past: PastVerdict) -> dict[str, object]:
    return {
        "time": _utc(past.at),
        "user": past.user or None,
        "label": past.label,
        "probability": past.probability,
        "from": past.sender,
        "message_id": past.message_id,
        "subject": past.subject or None,
        "via": past.via,
        "fate": past.fate or "delivered",
        "decided_by": past.cause.by,
        "detail": past.cause.detail,
        "parts": past.parts,
        "clues": [clue._asdict() for clue in past.clues],
        "upstream": past.upstream or None,
        "upstream_score": past.upstream_score,
        "taught": past.taught or None,
        "taught_time": _utc(past.taught_at) if past.taught else None,
        "corrected": past.corrected,
    }


def _local(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(seconds))


def _utc(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")
