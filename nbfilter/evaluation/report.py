"""From a model's answers to its figures. A protocol that leaves nothing to measure is an InputError."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import pairwise

import numpy as np
from msgspec import Struct

from nbfilter.config.model import Model
from nbfilter.errors import InputError
from nbfilter.evaluation import metrics
from nbfilter.evaluation.metrics import Bin, Rate
from nbfilter.evaluation.outcomes import Outcomes, by_user, outcomes, place
from nbfilter.evaluation.stream import Answer, Protocol
from nbfilter.message.fields import field_text, split_fields
from nbfilter.message.tagging import header_end
from nbfilter.verdict import HAM, RESERVED, SPAM, UNSURE

Point = tuple[float, float]

# About ten days of one person's mail. A shorter stream gives half of itself, so that something is left.
WARM_UP = 300
MOST_MISFILED = 20
# Mail looks misfiled when a model that knows its class from this many lessons is this sure of another.
_FAMILIAR = 10
_SURE = 0.95
_STRETCHES = 20
_SHORTEST_STRETCH = 10
_LONGEST_SUBJECT = 100


class Misfiled(Struct, frozen=True):
    source: str
    subject: str
    filed_as: str
    looks_like: str
    posterior: float


class Result(Struct, frozen=True):
    """One model's figures. docs/evaluate.md says what each means."""

    model: Model
    roc_loss_percent: float | None
    accuracy: Rate | None
    calibration_error: float | None
    errors: dict[str, Rate | None]
    confusion: dict[str, dict[str, int]]
    misfiled: list[Misfiled]
    reliability: list[Bin]
    learning_curve: list[Point]
    roc: list[Point]
    users: dict[str, dict[str, Rate | None]]
    outcomes: Outcomes
    warm_up: Outcomes | None
    misplaced_curve: list[Point]
    misfiled_unlisted: int


class Report(Struct, frozen=True):
    inputs: list[str]
    protocol: Protocol
    messages: int
    measured: int
    results: list[Result]


def report(
    inputs: Sequence[str],
    protocol: Protocol,
    models: Sequence[Model],
    answers: Sequence[Sequence[Answer]],
    most_misfiled: int = MOST_MISFILED,
) -> Report:
    messages = len(answers[0])
    check_length(messages, protocol)
    results = [
        _result(model, own, protocol, most_misfiled) for model, own in zip(models, answers, strict=True)
    ]
    return Report(list(inputs), protocol, messages, messages - (protocol.freeze or 0), results)


def check_length(messages: int, protocol: Protocol) -> None:
    if not messages:
        raise InputError("found no messages to use")
    for option, count in (("--freeze", protocol.freeze or 0), ("--skip", protocol.skip)):
        if count >= messages:
            raise InputError(f"{option} {count} leaves nothing to measure: the last message is {messages}")


def _result(model: Model, answers: Sequence[Answer], protocol: Protocol, most_misfiled: int) -> Result:
    start = protocol.freeze or 0
    warm = max(start, protocol.skip) or min(WARM_UP, len(answers) // 2)
    measured, counted = answers[start:], answers[max(start, protocol.skip) :]
    is_spam, scores = [a.truth == SPAM for a in measured], [a.spam for a in measured]
    right, confidences = [a.likeliest == a.truth for a in measured], [a.confidence for a in measured]
    doubted = _doubted(measured)
    return Result(
        model=model,
        roc_loss_percent=metrics.roc_loss(is_spam, scores),
        accuracy=metrics.rate(right),
        calibration_error=metrics.calibration_error(right, confidences),
        errors=_errors(counted),
        confusion=metrics.confusion([a.truth for a in measured], [a.likeliest for a in measured]),
        misfiled=[
            Misfiled(a.source.name, _subject(a), a.truth, a.likeliest, a.confidence)
            for a in doubted[:most_misfiled]
        ],
        reliability=metrics.reliability(right, confidences),
        learning_curve=_curve(answers, lambda answer: answer.likeliest),
        roc=_corners(metrics.roc(is_spam, scores)),
        users={user: _errors(own) for user, own in by_user(counted).items()},
        outcomes=outcomes(answers, warm, len(answers)),
        warm_up=outcomes(answers, start, warm) if warm > start else None,
        misplaced_curve=_curve(answers, place),
        misfiled_unlisted=len(doubted[most_misfiled:]),
    )


def _errors(answers: Sequence[Answer]) -> dict[str, Rate | None]:
    foldered = [a for a in answers if a.truth not in RESERVED]
    wanted = [a for a in answers if a.truth != SPAM]
    return {
        "ham_called_spam": metrics.rate([a.label == SPAM for a in wanted]),
        "spam_not_called_spam": metrics.rate([a.label != SPAM for a in answers if a.truth == SPAM]),
        "called_unsure": metrics.rate([a.label == UNSURE for a in answers]),
        "sent_to_a_wrong_folder": metrics.rate(
            [a.label not in (*RESERVED, a.truth) for a in answers] if foldered else []
        ),
        "left_unfiled": metrics.rate([a.label in (HAM, UNSURE) for a in foldered]),
    }


def _doubted(answers: Sequence[Answer]) -> list[Answer]:
    """The mail that looks misfiled, surest first."""
    found = (a for a in answers if a.likeliest != a.truth and a.confidence >= _SURE and a.taught >= _FAMILIAR)
    return sorted(found, key=lambda a: -a.confidence)


def _subject(answer: Answer) -> str:
    with suppress(InputError):  # Mail in a live mailbox may have moved since it was classified.
        raw = answer.source.read()
        fields, _ = split_fields(raw[: header_end(raw)])
        return " ".join(field_text(dict(fields).get(b"subject", b"")).split())[:_LONGEST_SUBJECT]
    return ""


def _curve(answers: Sequence[Answer], class_of: Callable[[Answer], str]) -> list[Point]:
    """For each stretch of the stream, where it ends and the share of wrong classes in it."""
    stretches = max(1, min(_STRETCHES, len(answers) // _SHORTEST_STRETCH))
    edges = (len(answers) * step // stretches for step in range(stretches + 1))
    return [
        (end, sum(class_of(a) != a.truth for a in answers[start:end]) / (end - start))
        for start, end in pairwise(edges)
    ]


def _corners(curve: metrics.Roc | None) -> list[Point]:
    """The same curve without the points that lie inside a level or upright run."""
    if curve is None:
        return []
    ham, spam = curve
    kept = np.concatenate(([True], (ham[2:] != ham[:-2]) & (spam[2:] != spam[:-2]), [True]))
    return list(zip(ham[kept].tolist(), spam[kept].tolist(), strict=True))
