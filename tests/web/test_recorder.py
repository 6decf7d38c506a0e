import re
import tempfile
import time
from pathlib import Path

import pytest

from nbfilter.delivery import Delivery
from nbfilter.engine.filter import Filter
from nbfilter.engine.recorder import QUEUE_LENGTH
from nbfilter.errors import StoreError
from nbfilter.verdict import unscored
from nbfilter.web.metrics import METRICS, Totals
from nbfilter.web.recorder import Recorder


@pytest.fixture
def totals():
    with tempfile.TemporaryFile() as file:
        yield Totals(file.fileno())


def no_database():
    raise StoreError("the database is locked")


def test_verdicts_wait_for_the_database_and_those_with_no_room_are_counted(totals, caplog):
    opened, many = no_database, QUEUE_LENGTH + 5
    recorder = Recorder(totals, lambda: opened(), dict)
    for _ in range(many):
        recorder.delivered(Delivery(time.time(), "", "smtp", unscored()))
    recorder.flush()
    with Filter(":memory:") as mail_filter:

        def opened():
            return mail_filter

        recorder.flush()
        recorder.flush()
        assert mail_filter.history().users() == {"": QUEUE_LENGTH}
    assert b"history_dropped_total 5.0" in recorder.metrics() and caplog.text.count("left out") == 1
    assert b'verdicts_total{class="unscored"} %d.0' % many in recorder.metrics()


def test_each_plugin_fault_is_counted_once(totals):
    faults = {"pins": 2}
    recorder = Recorder(totals, no_database, lambda: faults)
    recorder.flush()
    faults["pins"] += 1
    assert b'nbfilter_plugin_faults_total{plugin="pins"} 3.0' in recorder.metrics()


def test_the_manual_lists_exactly_the_metrics(totals):
    page = (Path(__file__).parents[2] / "docs/http.md").read_text()
    served = re.findall(r"# TYPE (\w+)", totals.exposition().decode())
    assert re.findall(r"^\| `(nbfilter_\w+)`", page, re.M) == served
    assert len(served) == len(METRICS)
