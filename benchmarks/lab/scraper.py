"""The metrics that an agent would gather, under the names that the Collector's receivers give them.

The queue's are those of the rabbitmq receiver, and the spool's are those of hostmetrics in a sidecar.
"""

import shutil
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import requests

from .broker import NODE, QUEUE, Broker
from .instance import Instance

QUEUE_INTERVAL, DISK_INTERVAL = 10, 60
COUNTERS = {"published": "publish", "delivered": "deliver", "acknowledged": "ack"}
RECEIVERS = "github.com/open-telemetry/opentelemetry-collector-contrib/receiver"


class Scraper:
    def __init__(self, endpoint: str) -> None:
        self._url, self._began = f"{endpoint}/v1/metrics", time.time_ns()

    def queue(self, broker: Broker) -> None:
        queue = broker.ask("GET", f"queues/%2F/{QUEUE}")
        if "message_stats" not in queue:
            return
        current = [({"state": state}, queue[f"messages_{state}"]) for state in ("ready", "unacknowledged")]
        metrics = [
            self._sum("rabbitmq.message.current", "{messages}", current),
            self._sum("rabbitmq.consumer.count", "{consumers}", [({}, queue["consumers"])]),
        ]
        for name, key in COUNTERS.items():
            if key in queue["message_stats"]:
                points: list[tuple[dict[str, str], int]] = [({}, queue["message_stats"][key])]
                metrics.append(self._sum(f"rabbitmq.message.{name}", "{messages}", points, monotonic=True))
        resource = {"rabbitmq.queue.name": QUEUE, "rabbitmq.node.name": NODE, "rabbitmq.vhost.name": "/"}
        self._send(resource, "rabbitmqreceiver", metrics)

    def disk(self, owner: Instance, spool: Path) -> None:
        usage = shutil.disk_usage(spool)
        device = {"device": "tmpfs", "mode": "rw", "mountpoint": "/var/spool/labels", "type": "tmpfs"}
        points = [({**device, "state": "used"}, usage.used), ({**device, "state": "free"}, usage.free)]
        resource = {"service.name": owner.service, "service.instance.id": owner.name, "service.version": owner.version}
        scope = "hostmetricsreceiver/internal/scraper/filesystemscraper"
        self._send(resource, scope, [self._sum("system.filesystem.usage", "By", points)])

    def _sum(
        self, name: str, unit: str, values: list[tuple[dict[str, str], int]], monotonic: bool = False
    ) -> dict[str, Any]:
        times = {"startTimeUnixNano": str(self._began), "timeUnixNano": str(time.time_ns())}
        points = [{**times, "attributes": _attributes(labels), "asInt": str(value)} for labels, value in values]
        data = {"aggregationTemporality": 2, "isMonotonic": monotonic, "dataPoints": points}
        return {"name": name, "unit": unit, "sum": data}

    def _send(self, resource: Mapping[str, str], scope: str, metrics: list[dict[str, Any]]) -> None:
        scopes = [{"scope": {"name": f"{RECEIVERS}/{scope}"}, "metrics": metrics}]
        body: Any = {"resourceMetrics": [{"resource": {"attributes": _attributes(resource)}, "scopeMetrics": scopes}]}
        with requests.Session() as session:
            session.trust_env = False
            session.post(self._url, json=body, timeout=10).raise_for_status()


def _attributes(values: Mapping[str, str]) -> list[dict[str, Any]]:
    return [{"key": key, "value": {"stringValue": value}} for key, value in values.items()]
