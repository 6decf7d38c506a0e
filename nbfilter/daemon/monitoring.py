"""Join the `http` listener to a worker's services, and every process's doings to the metrics and history.

Imported only when such a listener is configured. The listener's failures are its own.
"""

import asyncio
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial

from nbfilter.config.listen import Listen, MaildirTemplate
from nbfilter.config.settings import Config
from nbfilter.daemon.alerts import alerts
from nbfilter.daemon.hop_health import HopHealth
from nbfilter.daemon.lazy_filter import LazyFilter
from nbfilter.daemon.shared_state import SharedState
from nbfilter.endpoints.admission import allowing
from nbfilter.endpoints.hops.probe import probe
from nbfilter.endpoints.services import Services
from nbfilter.web.api import Backend
from nbfilter.web.dashboard import pages
from nbfilter.web.listener import HttpListener
from nbfilter.web.metrics import Totals
from nbfilter.web.recorder import Recorder


@contextmanager
def recorded(config: Config, totals: int) -> Iterator[tuple[LazyFilter, Recorder]]:
    """A filter with a Recorder for its monitor."""
    recorder = Recorder(Totals(totals), lambda: mail_filter.opened(), lambda: mail_filter.faults_of_plugins())
    mail_filter: LazyFilter = LazyFilter(config, recorder)
    with mail_filter, recorder:
        yield mail_filter, recorder


def next_hops(
    config: Config, services: Services, shared: SharedState, recorder: Recorder
) -> dict[int, HopHealth]:
    """The health of each next hop, by its listener's place in the config, which starts at 1."""
    return {
        number: HopHealth(
            listen.next_hop,
            shared.hop(listen),
            partial(probe, listen, services.hostname, config.limits.connect_seconds),
            isinstance(listen.destination(), MaildirTemplate),
            recorder.count,
        )
        for number, listen in enumerate(config.listen, 1)
        if listen.relays
    }


async def _problems(hops: Mapping[int, HopHealth]) -> list[str]:
    found = zip(hops, await asyncio.gather(*(hop.problem() for hop in hops.values())), strict=True)
    return [f"the next hop of listener {number} {problem}" for number, problem in found if problem]


def http_listener(
    config: Config,
    listen: Listen,
    services: Services,
    mail_filter: LazyFilter,
    recorder: Recorder,
    hops: Mapping[int, HopHealth],
) -> HttpListener:
    backend = Backend(
        mail_filter.opened,
        services.user,
        services.scoring.answer,
        recorder.metrics,
        partial(_problems, hops),
        services.teaching,
        services.bytes_in_flight,
        services.limits,
    )
    allowed = allowing(listen.networks())
    return HttpListener(
        listen, backend, allowed, pages.routes(mail_filter.opened, partial(alerts, config, hops))
    )
