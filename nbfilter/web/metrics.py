"""Counters summed over every process, in Prometheus's text format.

The totals are in a nameless file that the supervisor holds open, so they outlive a worker and a reload.
A worker that is killed loses only what it had not yet added.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily

from nbfilter.verdict import ANY_FOLDER, RESERVED
from nbfilter.web.shared_file import SharedFile

# A counter's name, and the value of its label if it has one.
Series = tuple[str, str]


class Metric(NamedTuple):
    help: str
    label: str = ""
    values: tuple[str, ...] = ("",)


METRICS = {
    "verdicts": Metric("Verdicts delivered, one for each user.", "class", (*RESERVED, ANY_FOLDER)),
    "scorings": Metric("Messages scored."),
    "scoring_seconds": Metric("Time from asking for a message's verdicts to having them."),
    "deliveries": Metric("Recipients for whom the next hop took a message."),
    "deferrals": Metric("Senders and recipients that were told to try again later."),
    "refusals": Metric("Senders and recipients that were refused for good."),
    "next_hop_failures": Metric("Deferrals and failed probes that were the next hop's own fault."),
    "lessons": Metric("Lessons that changed the model.", "outcome", ("learned", "relabelled", "forgotten")),
    "corrections": Metric("Lessons that contradicted a verdict that was delivered."),
    "watcher_errors": Metric("Failures to compare a mailbox."),
    "plugin_faults": Metric("Plugin calls that raised or ran out of time.", "plugin", ()),
    "history_dropped": Metric("Verdicts that were left out of the record."),
}


class Totals:
    def __init__(self, descriptor: int) -> None:
        self._file = SharedFile(descriptor, dict[Series, float], dict)

    def add(self, counts: Mapping[Series, float]) -> None:
        with self._file.changing() as totals:
            for series, amount in counts.items():
                totals[series] = totals.get(series, 0.0) + amount

    def collect(self) -> Iterator[CounterMetricFamily]:
        totals = self._file.read()
        for name, metric in METRICS.items():
            family = CounterMetricFamily(f"nbfilter_{name}", metric.help, labels=[metric.label])
            for value in sorted({*metric.values, *(value for each, value in totals if each == name)}):
                family.add_metric([value] if metric.label else [], totals.get((name, value), 0.0))
            yield family

    def exposition(self) -> bytes:
        registry = CollectorRegistry()
        registry.register(self)
        return generate_latest(registry)
