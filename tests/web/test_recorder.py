import re
import tempfile
from pathlib import Path

import pytest

from nbfilter.errors import StoreError
from nbfilter.verdict import unscored
from nbfilter.web.metrics import METRICS, Totals
from nbfilter.web.recorder import QUEUE_LENGTH, Recorder


@pytest.fixture
def totals():
    with tempfile.TemporaryFile() as file:
        yield Totals(file.fileno())


def no_database():
    raise StoreError("the database is locked")


def test_events_that_cannot_be_kept_are_still_counted(totals):
    recorder, many = Recorder(totals, no_database, dict), QUEUE_LENGTH + 5
    recorder.scored([None] * many, [unscored()] * many, 0.1)
    assert b"history_dropped_total 5.0" in recorder.metrics()
    recorder.flush()
    assert b"history_dropped_total %d.0" % many in recorder.metrics()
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
