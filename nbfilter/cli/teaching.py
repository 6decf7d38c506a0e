"""What `learn`, `train` and `forget` share: read on every core, commit in batches, count the outcomes."""

from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from itertools import islice

import click

from nbfilter.cli.inputs import Inputs
from nbfilter.config.settings import Config
from nbfilter.engine.bulk import read_all
from nbfilter.engine.filter import Filter
from nbfilter.errors import InputError
from nbfilter.lessons import Folder, Lesson, Outcome

Label = str | Folder | None

LEARNING = (Outcome.LEARNED, Outcome.RELABELLED, Outcome.UNCHANGED)
FORGETTING = (Outcome.FORGOTTEN, Outcome.UNCHANGED)

# Enough to spread the cost of a commit, and few enough that the daemon's learning is not kept waiting.
_BATCH = 500


def teach(
    config: Config, inputs: Inputs[Label], user: str | None, shown: Sequence[Outcome] = LEARNING
) -> None:
    counts: Counter[Outcome] = Counter()
    with closing(inputs.successes(read_all(config, inputs))) as readings:
        lessons = (Lesson(reading, label, user) for label, reading in readings)
        # The first batch comes before the database: workers fork without it, and bad input creates none.
        if batch := list(islice(lessons, _BATCH)):
            with Filter(config.database, config) as model:
                while batch:
                    counts.update(receipt.outcome for receipt in model.teach(batch))
                    batch = list(islice(lessons, _BATCH))
    if counts:
        click.echo(", ".join(f"{counts[outcome]} {outcome}" for outcome in shown))
    inputs.finish()
    if not counts:
        raise InputError("found no messages to use")
