"""Every metric that firstfault exports. Label names avoid those that a scrape would rename."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from firstfault.base.time import SECOND, parse_time
from firstfault.serve.status import STATES, Status
from firstfault_exporters import samples
from firstfault_exporters.samples import MAX_CALLS, MAX_SCORED, MAX_SERVICES, Sample


class Reading(NamedTuple):
    name: str
    help: str
    labels: tuple[str, ...]
    samples: Callable[[Status], Iterable[Sample]]

    @property
    def is_counter(self) -> bool:
        return self.name.endswith("_total")


_SERIES = ("incident", "instance_name", "series", "unit")
READINGS = [
    Reading(
        "firstfault_anomaly_probability",
        f"GSTGPT's probability that an instance is abnormal, for the {MAX_SCORED:,} highest.",
        ("service_name", "instance_name", "instance_key"),
        samples.anomalies,
    ),
    Reading(
        "firstfault_coverage_ratio",
        "The share of a service's instances that each signal can judge, less the share of it that is being lost, "
        f"for the {MAX_SERVICES:,} largest services.",
        ("service_name", "signal"),
        samples.coverage,
    ),
    Reading(
        "firstfault_service_call",
        f"Up to {MAX_CALLS:,} calls between services: 1 on the path of an open incident, and otherwise 0.",
        ("caller", "callee"),
        samples.calls,
    ),
    Reading(
        "firstfault_muted_incidents",
        "Open incidents that are muted. No other metric shows them.",
        (),
        lambda status: [((), status.muted)],
    ),
    Reading("firstfault_open_incidents", "Incidents that are open.", (), lambda status: [((), len(status.open))]),
    Reading(
        "firstfault_incident_start_time_seconds",
        "The estimated onset of each open incident, in Unix time.",
        ("incident",),
        lambda status: [((each.verdict.id,), parse_time(each.verdict.started_at) / SECOND) for each in status.open],
    ),
    Reading(
        "firstfault_incident_severity",
        "1, with the severity of each open incident: `critical` or `warning`.",
        ("incident", "severity"),
        lambda status: [((each.id, each.severity), 1) for each in status.open_verdicts],
    ),
    Reading(
        "firstfault_suspect_score",
        "DiagMLP's probability for the first cause of each open incident.",
        ("incident", "service_name", "instance_name", "kind"),
        samples.suspects,
    ),
    Reading(
        "firstfault_cause_score",
        "The same, for every cause with 5% or more.",
        ("incident", "service_name", "instance_name"),
        samples.causes,
    ),
    Reading(
        "firstfault_incident_info",
        "1, with the headline and links of an open incident.",
        ("incident", "summary", "suspect", "service_name", "kind", "severity", "page_url", "trace_url", "runbook_url"),
        samples.facts,
    ),
    Reading(
        "firstfault_verdict_line",
        "1, with each further line of its verdict.",
        ("incident", "position", "text"),
        samples.lines,
    ),
    Reading(
        "firstfault_evidence_observed",
        "The latest value of each series that the page charts.",
        _SERIES,
        samples.observed,
    ),
    Reading("firstfault_evidence_usual", "Its usual value.", _SERIES, samples.usual),
    Reading(
        "firstfault_state",
        "1 for the current one of blind, learning, healthy, partial and incident.",
        ("state",),
        lambda status: [((state,), float(state == status.state)) for state in STATES],
    ),
    Reading(
        "firstfault_missing_since_time_seconds",
        f"When each signal that is missing from a service was last heard, in Unix time, for up to {MAX_SERVICES:,}.",
        ("service_name", "signal"),
        samples.missing,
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
        "firstfault_throttled_requests_total",
        "Requests whose sender was told to try again.",
        (),
        lambda status: [((), status.throttled)],
    ),
    Reading(
        "firstfault_workers",
        "On a scorer, the workers that `reported` the last tick, and those that were `missing`.",
        ("state",),
        lambda status: [((state,), count) for state, count in status.workers.items()],
    ),
    Reading(
        "firstfault_signal_age_seconds",
        "Time since each signal last arrived.",
        ("signal",),
        lambda status: [((signal,), seconds) for signal, seconds in status.silent_for.items()],
    ),
    Reading(
        "firstfault_last_tick_time_seconds",
        "The end of the last tick that was scored, in Unix time.",
        (),
        lambda status: [((), status.frame.graph.end / SECOND)] if status.frame else [],
    ),
    Reading(
        "firstfault_tick_lag_seconds",
        "How long after its end the last tick was scored.",
        (),
        lambda status: [((), status.lag)],
    ),
    Reading(
        "firstfault_tick_wait_seconds",
        "How long a tick now waits for delayed records.",
        (),
        lambda status: [((), status.wait)],
    ),
    Reading(
        "firstfault_deliveries_total",
        "Attempts to tell a destination, `sent` or `failed`.",
        ("destination", "outcome"),
        lambda status: list(status.deliveries.items()),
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
        "firstfault_failed_saves_total",
        "Ticks that could not be written to the store.",
        (),
        lambda status: [((), status.failed_saves)],
    ),
    Reading(
        "firstfault_model_info",
        "1, with `shipped` or the model folder's name and id, and the ONNX Runtime provider in use.",
        ("model", "provider"),
        lambda status: [((status.model, status.provider), 1)],
    ),
]
