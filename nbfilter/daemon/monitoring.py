"""Join the `http` listener to a worker's services, and every process's doings to the metrics and history.

Imported only when such a listener is configured. The listener's failures are its own.
"""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial

from nbfilter.config.listen import Listen
from nbfilter.config.settings import Config
from nbfilter.daemon.patient import PatientFilter
from nbfilter.endpoints.admission import is_allowed
from nbfilter.endpoints.services import Services
from nbfilter.engine.filter import Filter
from nbfilter.lessons import Lesson, Receipt
from nbfilter.web import dashboard
from nbfilter.web.api import Backend
from nbfilter.web.listener import HttpListener
from nbfilter.web.metrics import Totals
from nbfilter.web.recorder import Recorder


class _WatcherErrors(logging.Handler):
    def __init__(self, recorder: Recorder) -> None:
        super().__init__(logging.ERROR)
        self._recorder = recorder

    def emit(self, record: logging.LogRecord) -> None:
        self._recorder.watcher_failed(record.getMessage())


@contextmanager
def recorded(config: Config, totals: int, measure_all: bool) -> Iterator[tuple[PatientFilter, Recorder]]:
    """A model whose lessons are noted. Only a measured lesson shows whether the filter was wrong."""

    class NotedFilter(Filter):
        def teach(self, lessons: Iterable[Lesson], measure: bool = False) -> list[Receipt]:
            batch = list(lessons)
            receipts = super().teach(batch, measure or measure_all)
            recorder.taught(batch, receipts)
            return receipts

    model = PatientFilter(config, NotedFilter)
    recorder = Recorder(Totals(totals), model.opened, model.faults_of_plugins)
    errors, source = _WatcherErrors(recorder), logging.getLogger("nbfilter.feedback")
    source.addHandler(errors)
    try:
        with model, recorder:
            yield model, recorder
    finally:
        source.removeHandler(errors)


def http_listener(
    listen: Listen, services: Services, model: PatientFilter, recorder: Recorder
) -> HttpListener:
    backend = Backend(
        model.opened,
        services.user,
        services.scoring.verdicts,
        recorder.metrics,
        services.teaching,
        services.bytes_in_flight,
        services.limits,
    )
    allowed = partial(is_allowed, networks=listen.networks())
    return HttpListener(listen, backend, allowed, dashboard.routes(model.opened))
