"""What all the listeners of one process share: scoring, limits, and the list of open sessions."""

import asyncio
import socket
from collections.abc import Callable

from nbfilter.config.settings import Config
from nbfilter.endpoints.admission import Connections, Room
from nbfilter.endpoints.policy import Policy
from nbfilter.endpoints.relay import Pipeline
from nbfilter.endpoints.scoring import Classifier, Scoring


def host_name(config: Config) -> str:
    # Not getfqdn(), which can wait on DNS.
    return config.relay.hostname or socket.gethostname()


class Services:
    def __init__(self, config: Config, classifier: Classifier) -> None:
        self.loop = asyncio.get_running_loop()
        self.hostname = host_name(config)
        self.limits = config.limits
        self.headers = config.headers
        self.user = classifier.user
        self.classifier = classifier
        # Held around a lesson, so that those waiting for the database do not use up the loop's threads.
        self.teaching = asyncio.Lock()
        self.scoring = Scoring(classifier, config)
        self.policy = Policy(config.relay, classifier.user)
        self.pipeline = Pipeline(self.hostname, self.scoring, self.policy, config.limits, config.headers)
        self.bytes_in_flight = Room(config.limits.bytes_in_flight)
        self.connections = Connections(config.limits.connections, self.bytes_in_flight)
        # Each session's task, and a call that closes it if it has no work in hand.
        self.sessions: dict[asyncio.Task[None], Callable[[], None]] = {}
        self.closing = False

    async def shutdown(self) -> None:
        """Close idle sessions now, and the rest when their work is done or their time is up."""
        self.closing = True
        for close_if_idle in list(self.sessions.values()):
            close_if_idle()
        if self.sessions:
            _, late = await asyncio.wait(self.sessions, timeout=self.limits.shutdown_seconds)
            for task in late:
                task.cancel()
            await asyncio.gather(*late, return_exceptions=True)
        self.scoring.close()
