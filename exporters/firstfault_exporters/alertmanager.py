"""One Alertmanager alert for each incident, with the labels and annotations of the shipped Prometheus rule."""

import time
from collections.abc import Mapping

from firstfault.base.time import SECOND, format_time
from firstfault.incidents.verdict import WARNING
from firstfault_exporters.notice import OVERFLOW, Notice, call, inert, inert_lines

LEASE = 600 * SECOND
"""An alert that is not sent again within this time resolves by itself. It outlasts a restart."""


class Alertmanager:
    repeat, revise, most, critical_only = 60.0, 0.0, 30, False

    def __init__(self, name: str, url: str, labels: Mapping[str, str], timeout: float) -> None:
        self.name, self._url, self._labels, self._timeout = name, f"{url}/api/v2/alerts", labels, timeout

    def send(self, notice: Notice) -> None:
        verdict, links = notice.verdict, notice.links
        summary, lines = inert(verdict.summary), inert_lines(verdict)[1:]
        # Other labels would be another alert, so whatever can change is an annotation, except the severity.
        labels = {
            "alertname": "FirstfaultIncident",
            "incident": verdict.id,
            "severity": verdict.severity,
            **self._labels,
        }
        annotations = {
            "summary": summary,
            "description": "\n".join([*lines, *[OVERFLOW] * notice.last]),
            "suspect": inert(verdict.causes[0].instance),
            "service": inert(verdict.causes[0].service),
            "kind": verdict.kind,
            "page_url": links.page,
            "trace_url": links.trace,
            "runbook_url": links.runbook,
        }
        alert: dict[str, object] = {
            "labels": labels | ({"test": "true"} if notice.test else {}),
            "annotations": {key: value for key, value in annotations.items() if value},
            "startsAt": verdict.started_at,
            "endsAt": verdict.ended_at or format_time(time.time_ns() + LEASE),
            "generatorURL": links.page,
        }
        alerts = [alert]
        if notice.risen and "severity" not in self._labels:  # The warning ends as the critical alert begins.
            alerts.append(alert | {"labels": labels | {"severity": WARNING}, "endsAt": format_time(time.time_ns())})
        call("POST", self._url, self._timeout, json=alerts)
