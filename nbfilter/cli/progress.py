"""A progress bar on standard error."""

import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")

_REDRAW_SECONDS = 0.1


def with_progress(items: Iterable[T], total: int | None) -> Iterator[T]:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    # Drawn from this thread, because worker processes are forked while the bar is up.
    with Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=Console(stderr=True),
        auto_refresh=False,
        redirect_stdout=False,
        transient=True,
    ) as bar:
        task = bar.add_task("Messages", total=total)
        due = 0.0
        for done, item in enumerate(items, 1):
            yield item
            if (now := time.monotonic()) >= due:
                bar.update(task, completed=done, refresh=True)
                due = now + _REDRAW_SECONDS
