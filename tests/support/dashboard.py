"""The dashboard's pages on loopback, and a made-up month for them to show."""

import random
import time

from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer

from nbfilter.store.history import Event, Health
from nbfilter.web.dashboard.pages import routes
from tests.support.letters import TOPICS, train

ANN = "ann@example.org"
MARKUP = '"></textarea><script>document.title="ran"</script><img src=x>'


async def no_alerts():
    return []


def client_of(model, *more_routes):
    application = web.Application()
    application.add_routes([*routes(lambda: model, no_alerts), *more_routes])
    return TestClient(TestServer(application))


def live_a_month(model):
    train(model, TOPICS, user=ANN)
    pick, now, history = random.Random(1), time.time(), model.history()
    labels = ("ham", "spam", "receipts", "travel", "unsure")

    def events(count, back, was=""):
        return [
            Event(now - 86400 * back - pick.randrange(3000), ANN, label, pick.uniform(*chances), was)
            for label in pick.choices(labels, (0, 3, 2, 1, 0) if was else (50, 30, 9, 5, 3), k=count)
            for chances in [(0.3, 0.6) if was or label == "unsure" else (0.9, 1)]
        ]

    for back in reversed(range(30)):
        corrections = events(1 + back**2 // 50 + pick.randrange(3), back, "ham")
        history.record(events(pick.randrange(120, 200), back), corrections)
    history.report(Health("mail.example.org", now, 12))
