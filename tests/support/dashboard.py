"""The dashboard's pages on loopback, and a made-up month for them to show."""

import itertools
import random
import time

from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer

from nbfilter.delivery import Delivery
from nbfilter.store import verdict_log
from nbfilter.store.history import Health
from nbfilter.store.verdict_log import Reaction
from nbfilter.verdict import Grounds, Verdict
from nbfilter.web.dashboard.pages import routes
from tests.support.letters import TOPICS, train

ANN = "ann@example.org"
MARKUP = '"></textarea><script>document.title="ran"</script><img src=x>'
_KEYS = itertools.count(1)


async def no_alerts():
    return []


def client_of(model, *more_routes):
    application = web.Application()
    application.add_routes([*routes(lambda: model, no_alerts), *more_routes])
    return TestClient(TestServer(application))


def record(model, *deliveries, taught=None):
    """Each delivery is a time, a user, a label, and then any fields of its Grounds as a dict."""
    rows = []
    for at, user, label, *more in deliveries:
        grounds = Grounds(next(_KEYS), sender=f"news@{label}.example")._replace(**(more[0] if more else {}))
        sure = 1 - random.Random(grounds.message).random() ** 3 / 10
        chances = {"spam": sure - 0.4} if label == "unsure" else {label: sure}
        rows.append(Delivery(at, user, "smtp", Verdict(label, chances, grounds=grounds)))
    with model._database.writing() as session:
        verdict_log.add(model._database, session, rows, 10**9)
        if taught:
            reactions = [
                Reaction(row.at, row.user, taught, False, (row.verdict.grounds.message,), 0) for row in rows
            ]
            verdict_log.add_reactions(session, reactions)


def live_a_month(model):
    train(model, TOPICS, user=ANN)
    pick, now = random.Random(1), time.time()
    users = [f"{name}@example.org" for name in ("ann", "office", "sales", "support")]
    senders = {
        "ham": ("team@example.com", "board@example.net"),
        "spam": ("prize@lottery.example", "offers@pills.example"),
        "receipts": ("orders@shop.example",),
        "travel": ("bookings@air.example",),
        "unsure": ("hello@club.example",),
    }

    def mail(count, back, weights, sender=None):
        for label in pick.choices(list(senders), weights, k=count):
            upstream = "spam" if (label == "spam") != (pick.random() < 0.04) else "ham"
            grounds = {"sender": sender or pick.choice(senders[label]), "upstream": upstream}
            grounds["upstream_score"] = pick.uniform(6, 12) if upstream == "spam" else pick.uniform(-2, 4)
            grounds["message_id"] = f"<{pick.randrange(10**9)}@mail.example>"
            yield now - 86400 * back - pick.randrange(3000), pick.choice(users), label, grounds

    right, missed = [], []
    for back in reversed(range(30)):
        right += mail(pick.randrange(120, 200), back, (50, 30, 9, 5, 3))
        missed += mail(1 + back**2 // 70 + pick.randrange(3), back, (2, 0, 0, 0, 1), "deals@outlet.example")
    record(model, *right)
    record(model, *missed, taught="spam")
    model.history().report(Health("mail.example.org", now, 12))
