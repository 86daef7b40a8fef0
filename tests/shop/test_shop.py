"""Real services, through our Collector, to the sidecar and back."""

import json
import shutil
import time
from pathlib import Path

import pytest
from examples.shop.shop import Shop

from running import ROOT, eventually, get, samples

COLLECTOR = ROOT / "dist/otelcol-firstfault"
CULPRIT = "payment-2"


def attributes(item):
    return {pair["key"]: next(iter(pair["value"].values())) for pair in item.get("attributes", [])}


def exported(path, resources, scopes, records):
    """Each record that the Collector's file exporter has written so far, with its resource's attributes."""
    for line in path.read_text().split("\n")[:-1]:
        for group in json.loads(line)[resources]:
            for scope in group[scopes]:
                yield from ((attributes(group["resource"]), record) for record in scope.get(records, []))


@pytest.fixture
def shop(tmp_path):
    if not COLLECTOR.exists():
        pytest.skip("the Collector is not built: run collector-config/build")
    if not (shutil.which("initdb") or list(Path("/usr/lib/postgresql").glob("*/bin/initdb"))):
        pytest.skip("PostgreSQL is not installed")
    with Shop(tmp_path, settings={"tick": "2s", "lateness": "6s"}, flush_interval=0.5, metric_interval=2) as running:
        yield running


def test_a_fault_comes_back_as_metrics_a_log_event_and_span_events(shop):
    web = shop.web.removeprefix("http://")
    time.sleep(60)  # Real services have to run for a baseline to exist.
    shop.inject("error", CULPRIT, 1.0)

    def suspect():
        return [
            each.labels["incident"]
            for each in samples(web, "firstfault_suspect_score")
            if each.labels["instance_name"] == CULPRIT
        ]

    (incident,) = eventually(suspect, 90)

    def in_metrics():
        metrics = exported(shop.files["metrics"], "resourceMetrics", "scopeMetrics", "metrics")
        points = [
            point
            for _, each in metrics
            if each["name"] == "firstfault_suspect_score"
            for point in each["gauge"]["dataPoints"]
        ]
        return any(attributes(point)["instance_name"] == CULPRIT and point["asDouble"] > 0.5 for point in points)

    def in_logs():
        records = exported(shop.files["logs"], "resourceLogs", "scopeLogs", "logRecords")
        ours = [
            attributes(record)
            for _, record in records
            if record.get("eventName", "").startswith("firstfault.incident.")
        ]
        return any((each["firstfault.incident.id"], each["firstfault.suspect"]) == (incident, CULPRIT) for each in ours)

    def span_events(name):
        spans = exported(shop.files["traces"], "resourceSpans", "scopeSpans", "spans")
        return [
            (who, span, attributes(event))
            for who, span in spans
            for event in span.get("events", [])
            if event["name"] == name
        ]

    def on_spans():
        stamps = {
            (who["service.instance.id"], event["firstfault.role"], event["firstfault.suspect"])
            for who, _, event in span_events("firstfault.incident")
        }
        return stamps >= {(CULPRIT, "suspect", CULPRIT), ("checkout-1", "affected", CULPRIT)}

    def as_a_span():
        return any(
            span.get("links") and event["firstfault.instance"] == CULPRIT
            for _, span, event in span_events("firstfault.cause")
        )

    for check in (in_metrics, in_logs, on_spans, as_a_span):
        eventually(check)
    seen = json.loads(get(web, "/api/v1/doctor"))["instances"]
    assert {each["service"] for each in seen} == {
        "frontend",
        "checkout",
        "cart",
        "catalog",
        "payment",
        "shipping",
        "postgresql",
    }
