"""Small runs of the reliability trials, judged by outcome alone."""

import asyncio
import os
import sys
import time
from itertools import product

import pytest

from benchmarks.reliability import delivery, extremes, learning
from tests.support.postfix import Postfix
from tests.support.servers import require
from tests.support.smtp import Delivery, Sink, until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the trials need /proc")


async def test_no_mail_is_lost_bounced_or_altered(tmp_path):
    require("postfix", root=True)
    outcome = await delivery.run(tmp_path, 200, kill_spacing=20, trouble_rate=0.01)
    assert outcome.passed, outcome
    assert set(outcome.kills) == set(delivery.VICTIMS)
    assert set(outcome.troubles) == set(product(delivery.STAGES, delivery.TROUBLES))


async def test_a_message_that_postfix_has_put_back_in_incoming_is_sent(monkeypatch):
    monkeypatch.setattr(delivery, "_STUCK_SECONDS", 30)
    async with Sink() as sink:
        with Postfix("smtpd_data_restrictions = check_client_access static:HOLD", sink=sink.port) as postfix:
            feeding = asyncio.create_task(asyncio.to_thread(delivery._feed, postfix, sink, 1))
            await until(lambda: any((postfix.root / "queue/hold").iterdir()))
            (held,) = (postfix.root / "queue/hold").iterdir()
            os.utime(held, (time.time() + 60,) * 2)
            held.rename(postfix.root / "queue/incoming" / held.name)
            await feeding
    assert len(sink.messages) == 1


def test_the_account_notices_loss_alteration_and_duplicates():
    def copy(number, added=b"X-NBFilter-Class: ham\r\nReceived: by us\r\n"):
        envelope = b"MAIL FROM:<sender%d@example.net>" % number, [b"RCPT TO:<user%d@example.org>" % number]
        return Delivery(*envelope, added + delivery.message(number))

    unstuffed = copy(1)._replace(data=copy(1).data.replace(b"\n..", b"\n."))
    arrived = [copy(0), copy(0), unstuffed, copy(2, added=b""), copy(3)._replace(mail=b"MAIL FROM:<>")]
    assert delivery.reckon(5, arrived) == delivery.Account(lost=4, altered=3, duplicates=1)


def test_learning_survives_kills(tmp_path):
    outcome = learning.kills(tmp_path, rounds=1, batch=700)
    assert outcome.passed, outcome


def test_learning_resumes_when_there_is_room_again(tmp_path):
    outcome = learning.no_room(tmp_path, 400, learning.file_size_limit)
    assert outcome.passed and outcome.interruptions, outcome


@pytest.fixture(scope="module")
def stage(tmp_path_factory):
    with extremes.staged(tmp_path_factory.mktemp("extremes")) as running:
        yield running


@pytest.mark.parametrize("name", extremes.CASES)
def test_extreme_input_is_handled_or_refused_while_other_mail_flows(stage, name):
    assert stage.run(name).result == extremes.CASES[name].expected


def test_no_small_message_exhausts_a_worker_under_a_memory_cap(stage):
    costs = dict(extremes.small_messages(stage, extremes.SMALL_SIZES, mixtures=3))
    assert {name: cost.result for name, cost in costs.items()} == dict.fromkeys(costs, extremes.DELIVERED)
