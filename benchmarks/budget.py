"""What the size budget costs in accuracy: `python -m benchmarks.budget CORPORA_DIR [STREAM...]`.

Each stream is played with no limit, and then with a share of the room that it took. Only the messages after
the first expiry are counted, in both runs.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import click

from benchmarks.streams import MAILBOXES, SPAM_STREAMS, load
from benchmarks.tables import table
from nbfilter.config.settings import Config, Storage
from nbfilter.engine.filter import Filter
from nbfilter.evaluation.metrics import roc_loss
from nbfilter.lessons import Reading
from nbfilter.verdict import HAM, SPAM, Verdict

Mail = Sequence[tuple[str, Reading]]
_LOOKS_EVERY = 50


class Run(NamedTuple):
    """`whole_until` is the number of messages that were learned before any had expired."""

    verdicts: list[Verdict]
    whole_until: int
    size: int
    kept: int


def play(mail: Mail, storage: Storage) -> Run:
    verdicts: list[Verdict] = []
    learned: set[bytes] = set()
    whole_until = 0
    with Filter(":memory:", Config(storage=storage)) as model:
        for number, (label, reading) in enumerate(mail):
            if number % _LOOKS_EVERY == 0 and sum(model.status().classes.values()) == len(learned):
                whole_until = number
            verdicts.append(model.classify(reading))
            model.learn(reading, label)
            learned.add(reading.identity)
        status = model.status()
    return Run(verdicts, whole_until, status.size, sum(status.classes.values()))


def figures(mail: Mail, run: Run, start: int) -> list[str]:
    """The likeliest class right, and for a spam stream (1 − ROC area), good mail lost and spam missed."""
    pairs = [(label, verdict) for (label, _), verdict in zip(mail, run.verdicts, strict=True)][start:]
    right = sum(label == next(iter(verdict.posteriors)) for label, verdict in pairs) / len(pairs)
    loss = roc_loss([label == SPAM for label, _ in pairs], [each.posteriors[SPAM] for _, each in pairs])
    if loss is None:
        return [f"{right:.1%}", "", "", ""]
    lost = sum(label == HAM and verdict.label == SPAM for label, verdict in pairs)
    missed = sum(label == SPAM and verdict.label != SPAM for label, verdict in pairs)
    return [f"{right:.1%}", f"{loss:.3f}%", str(lost), str(missed)]


@click.command()
@click.argument("corpora", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("streams", nargs=-1, type=click.Choice([*SPAM_STREAMS, *MAILBOXES]))
@click.option("--share", type=click.FloatRange(0.1, 0.9), default=1 / 3, help="Of the room that it takes.")
def main(corpora: Path, streams: tuple[str, ...], share: float) -> None:
    """Play each stream with no limit and with a small budget. Each cell gives them in that order."""
    rows = []
    for name in streams or (*SPAM_STREAMS, *MAILBOXES):
        with Filter(":memory:") as reader:
            mail = [(label, reader.read(raw)) for label, raw in load(corpora / name)]
        whole = play(mail, Storage())
        cut = play(mail, Storage(budget_bytes=max(1_000_000, int(whole.size * share))))
        both = zip(*(figures(mail, run, cut.whole_until) for run in (whole, cut)), strict=True)
        rows.append([name, f"{whole.kept:,} → {cut.kept:,}", *(a and f"{a} → {b}" for a, b in both)])
    head = [
        "Stream",
        "Lessons kept",
        "Likeliest class right",
        "1 − ROC area",
        "Ham called spam",
        "Spam missed",
    ]
    click.echo(table(head, rows))


if __name__ == "__main__":
    main()
