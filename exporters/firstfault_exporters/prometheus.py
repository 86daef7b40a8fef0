"""The readings, for Prometheus to scrape."""

from collections.abc import Callable, Iterator

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from firstfault.serve.status import Status
from firstfault_exporters.readings import READINGS


class Prometheus:
    """Series are made anew at each scrape, so those of a departed pod or a former suspect vanish."""

    def __init__(self, status: Callable[[], Status]) -> None:
        self._status = status
        self._registry = CollectorRegistry()
        self._registry.register(self)

    def collect(self) -> Iterator[Metric]:
        status = self._status()
        for reading in READINGS:
            kind = CounterMetricFamily if reading.is_counter else GaugeMetricFamily
            family = kind(reading.name, reading.help, labels=reading.labels)
            for labels, value in reading.samples(status):
                family.add_metric(labels, value)
            yield family

    def scrape(self) -> bytes:
        return generate_latest(self._registry)
