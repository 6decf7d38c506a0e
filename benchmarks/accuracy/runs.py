"""One filter's run through one stream, and its measures. A measure left undefined is an InputError."""

from collections.abc import Sequence
from typing import NamedTuple

from benchmarks.learners import Answer, Maker, fresh
from benchmarks.streams import Message
from nbfilter.errors import InputError
from nbfilter.evaluation import metrics
from nbfilter.verdict import SPAM


class Result(NamedTuple):
    truth: str
    answer: Answer


def play(
    make: Maker,
    messages: Sequence[Message],
    *,
    taught: Sequence[str] | None = None,
    mistakes_only: bool = False,
    frozen_at: int | None = None,
) -> list[Result]:
    """Classify each message, then learn its true class, or else its label in `taught`.

    With `frozen_at`, that many are only learned, and the rest only classified. `evaluate`'s replay takes
    only nbfilter, so this loop is what gives the peers and nbfilter the same treatment.
    """
    with fresh(make) as learner:
        if frozen_at is not None:
            for truth, raw in messages[:frozen_at]:
                learner.learn(raw, truth)
            return [Result(truth, learner.classify(raw)) for truth, raw in messages[frozen_at:]]
        results = []
        for (truth, raw), label in zip(messages, taught or [m.label for m in messages], strict=True):
            answer = learner.classify(raw)
            results.append(Result(truth, answer))
            if answer.label != label or not mistakes_only:
                learner.learn(raw, label)
        return results


def ranking_error(results: Sequence[Result]) -> float:
    """(1 − ROC area) in percent."""
    return _defined(metrics.roc_loss([r.truth == SPAM for r in results], [r.answer.score for r in results]))


def errors(results: Sequence[Result]) -> tuple[int, int]:
    """Ham called spam, and spam not called spam."""
    wrong = [truth == SPAM for truth, answer in results if (truth == SPAM) != (answer.label == SPAM)]
    return wrong.count(False), wrong.count(True)


def accuracy(results: Sequence[Result]) -> float:
    """Of the likeliest class, in percent."""
    rate = metrics.rate([answer.likeliest == truth for truth, answer in results])
    return _defined(rate.percent if rate else None)


def calibration_error(results: Sequence[Result]) -> float:
    stated = [(a.likeliest == truth, a.confidence) for truth, a in results if a.confidence is not None]
    return _defined(metrics.calibration_error([hit for hit, _ in stated], [share for _, share in stated]))


def _defined(figure: float | None) -> float:
    if figure is None:
        raise InputError("a stream is too short, or lacks a class, for its measures")
    return figure
