"""The faults that only the daemon can see, for its dashboard: in the way in, the way on and the Maildirs.

No mail server is asked but a next hop, whose probe is given up after a moment. Nothing here raises.
"""

import asyncio
from collections.abc import Iterator, Mapping

from nbfilter.config.settings import Config
from nbfilter.daemon.doctor.folders import check_maildirs
from nbfilter.daemon.hop_health import HopHealth
from nbfilter.web.dashboard.alerts import Alert


async def alerts(config: Config, hops: Mapping[int, HopHealth]) -> list[Alert]:
    """`hops` are by their listener's place in the config, which starts at 1."""
    problems = await asyncio.gather(*(hop.problem() for hop in hops.values()))
    # Listeners may share a next hop.
    failing = {config.listen[n - 1].next_hop: problem for n, problem in zip(hops, problems, strict=True)}
    found = [
        Alert(
            "Mail is not being delivered",
            f"The next hop {name} {problem}, so senders are told to try again later.",
            "Start or mend it, or correct `next_hop`. The daemon's log has its answer.",
        )
        for name, problem in failing.items()
        if problem
    ]
    return [*found, *_of_listeners(config), *await asyncio.to_thread(list, _of_maildirs(config))]


def _of_listeners(config: Config) -> Iterator[Alert]:
    if all(listen.protocol == "http" for listen in config.listen) and not any(w.move for w in config.watch):
        yield Alert(
            "No listener takes mail",
            "Only mail that is given to nbfilter by a command or over HTTP is judged.",
            "Add a `[[listen]]` for smtp, lmtp, milter or spamd, or set `move = true` in a `[[watch]]`.",
        )


def _of_maildirs(config: Config) -> Iterator[Alert]:
    for watch in config.watch:
        if watch.maildir and (finding := check_maildirs(watch.maildir)).level == "fault":
            yield Alert("A Maildir cannot be read", _sentence(finding.text), _sentence(finding.mend))


def _sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:]}."
