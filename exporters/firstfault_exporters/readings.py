"""Every metric that firstfault exports. Label names avoid those that a scrape would rename."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from firstfault.incidents.labels import parse_time
from firstfault.otlp.columns import SECOND
from firstfault.web.status import STATES, Status

MAX_SCORED = 5000

Sample = tuple[tuple[str, ...], float]


class Reading(NamedTuple):
    name: str
    help: str
    labels: tuple[str, ...]
    samples: Callable[[Status], Iterable[Sample]]

    @property
    def is_counter(self) -> bool:
        return self.name.endswith("_total")


def _anomalies(status: Status) -> Iterator[Sample]:
    if status.frame and status.state != "blind":
        graph, anomaly = status.frame
        for row in (-anomaly).argsort()[:MAX_SCORED].tolist():
            if graph.known[row].any():  # An instance that cannot be seen has no score, rather than a healthy one.
                each = graph.instances[row]
                yield (each.service, each.name, each.id), round(float(anomaly[row]), 4)


def _suspects(status: Status) -> Iterator[Sample]:
    for verdict, _, _ in status.open:
        first = verdict.causes[0]
        yield (verdict.id, first.service, first.instance, verdict.kind), first.score


READINGS = [
    Reading(
        "firstfault_anomaly_probability",
        f"GSTGPT's probability that an instance is abnormal, for the {MAX_SCORED:,} highest.",
        ("service_name", "instance_name", "instance_key"),
        _anomalies,
    ),
    Reading("firstfault_open_incidents", "Incidents that are open.", (), lambda status: [((), len(status.open))]),
    Reading(
        "firstfault_incident_start_time_seconds",
        "The estimated onset of each open incident, in Unix time.",
        ("incident",),
        lambda status: [((each.verdict.id,), parse_time(each.verdict.started_at) / SECOND) for each in status.open],
    ),
    Reading(
        "firstfault_suspect_score",
        "DiagMLP's probability for the first cause of each open incident.",
        ("incident", "service_name", "instance_name", "kind"),
        _suspects,
    ),
    Reading(
        "firstfault_state",
        "1 for the current one of blind, learning, healthy and incident.",
        ("state",),
        lambda status: [((state,), float(state == status.state)) for state in STATES],
    ),
    Reading(
        "firstfault_received_records_total",
        "Spans, log records and metric points that were decoded and accepted.",
        ("signal",),
        lambda status: [((signal,), count) for signal, count in status.received.items()],
    ),
    Reading(
        "firstfault_dropped_total",
        "What was not analysed, by reason.",
        ("reason",),
        lambda status: [((reason,), count) for reason, count in status.dropped.items()],
    ),
    Reading(
        "firstfault_signal_age_seconds",
        "Time since each signal last arrived.",
        ("signal",),
        lambda status: [((signal,), seconds) for signal, seconds in status.silent_for.items()],
    ),
    Reading(
        "firstfault_tick_lag_seconds",
        "How long after its end the last tick was scored.",
        (),
        lambda status: [((), status.lag)],
    ),
    Reading(
        "firstfault_tick_duration_seconds",
        "How long the last tick took to score and save.",
        (),
        lambda status: [((), status.tick_seconds)],
    ),
    Reading(
        "firstfault_saving", "1 while the store is being written.", (), lambda status: [((), float(status.saving))]
    ),
    Reading(
        "firstfault_model_info",
        "The ONNX Runtime provider in use.",
        ("provider",),
        lambda status: [((status.provider,), 1)],
    ),
]
