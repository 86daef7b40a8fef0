"""Builds small OTLP requests with the official classes, and reads what the pipeline makes of them."""

import base64
import json
import math
import struct
import tempfile
from pathlib import Path

import numpy as np
from google.protobuf.json_format import MessageToDict, ParseDict
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from firstfault.conventions.records import read
from firstfault.offline.playback import Playback
from firstfault.otlp.request import decode
from firstfault.serve.live import Live
from firstfault.settings import Settings
from firstfault.summary.summarizer import Summarizer
from firstfault.summary.summary import COUNT, TOTAL, WEIGHT, concatenate

T0 = 1_767_236_400
SERVER, CLIENT, PRODUCER, CONSUMER = 2, 3, 4, 5
MESSAGES = {
    "traces": ExportTraceServiceRequest,
    "logs": ExportLogsServiceRequest,
    "metrics": ExportMetricsServiceRequest,
}


def at(seconds):
    return T0 * 10**9 + round(seconds * 10**9)


def value(content):
    if isinstance(content, dict):
        return {"kvlist_value": {"values": pairs(content)}}
    return {{str: "string_value", int: "int_value", bytes: "bytes_value", bool: "bool_value"}[type(content)]: content}


def pairs(attributes):
    return [{"key": key, "value": value(content)} for key, content in attributes.items()]


def resource(who):
    return {"attributes": pairs({"service.name": who} if isinstance(who, str) else who)}


def span(number, start, end, parent=0, name="work", kind=SERVER, error=False, attributes=None, trace=1, **more):
    return {
        "trace_id": trace.to_bytes(16),
        "span_id": number.to_bytes(8),
        "parent_span_id": parent.to_bytes(8) if parent else b"",
        "name": name,
        "kind": kind,
        "start_time_unix_nano": at(start),
        "end_time_unix_nano": at(end),
        "status": {"code": 2 if error else 0},
        "attributes": pairs(attributes or {}),
    } | more


def traces(who, *spans):
    groups = [{"resource": resource(who), "scope_spans": [{"spans": spans}]}]
    return "traces", ExportTraceServiceRequest(resource_spans=groups).SerializeToString()


def line(body, time=1, span=0, **more):
    ids = {"trace_id": (1).to_bytes(16), "span_id": span.to_bytes(8)} if span else {}
    return {"time_unix_nano": at(time), "body": value(body)} | ids | more


def logs(who, *lines):
    groups = [{"resource": resource(who), "scope_logs": [{"log_records": lines}]}]
    return "logs", ExportLogsServiceRequest(resource_logs=groups).SerializeToString()


def point(time, start=None, attributes=None, **more):
    began = {} if start is None else {"start_time_unix_nano": at(start)}
    return {"time_unix_nano": at(time), "attributes": pairs(attributes or {})} | began | more


def metrics(who, name, kind, points, unit="", **more):
    metric = {"name": name, "unit": unit, kind: {"data_points": points} | more}
    groups = [{"resource": resource(who), "scope_metrics": [{"metrics": [metric]}]}]
    return "metrics", ExportMetricsServiceRequest(resource_metrics=groups).SerializeToString()


class Unscored(Live):
    """The live shell, up to its summaries."""

    def __init__(self, clock, **settings):
        super().__init__(Settings(**settings), clock)
        self.ticks = []

    def _score(self, summary):
        self.ticks.append(summary)


def _live(requests, json):
    now = [at(86400)]
    live = Unscored(lambda: now[0])
    for signal, data in requests:
        live.feed.intake.accept(signal, data, json=json)
    for _ in range(2):
        live.work(live.feed.intake.queue.take(0))
        now[0] += 3600 * 10**9
    return live.ticks


def write(folder, requests, json=False):
    """Writes (signal, bytes) requests as a recording."""
    for signal in MESSAGES:
        messages = [data for each, data in requests if each == signal]
        (folder / signal).write_bytes(b"\n".join(messages) if json else framed(messages))
    return folder


def assert_same(left, right):
    assert [tick.end for tick in left] == [tick.end for tick in right]
    for ours, theirs in zip(left, right, strict=True):
        assert list(ours.keys) == list(theirs.keys), (ours.end, set(ours.keys) ^ set(theirs.keys))
        np.testing.assert_allclose(ours.values, theirs.values, atol=1e-6)


class Seen:
    """The summaries of some (signal, bytes) requests, which must be the same live and from files."""

    def __init__(self, *requests, json=False, summarizer=None):
        self.summarizer = summarizer or Summarizer(10)
        for records in read(decode(signal, data, json=json) for signal, data in requests):
            self.summarizer.buffer.add(records)
        self.ticks = list(self.summarizer.close(math.inf))
        self.counts = self.summarizer.counts
        self.total = concatenate(self.ticks).summed()
        if not summarizer:
            assert_same(_live(requests, json), self.ticks)
            with tempfile.TemporaryDirectory() as folder:
                assert_same(list(Playback([write(Path(folder), requests, json)], Settings())), self.ticks)

    def _rows(self, channel):
        instances = self.total.instances.values()
        names = {each.workload: each.service for each in instances} | {each.id: each.name for each in instances}
        for key, values in zip(self.total.keys, self.total.values, strict=True):
            if key.channel == channel:
                yield tuple(names.get(part, part) for part in (key.instance, key.subject, key.detail) if part), values

    def count(self, channel, column=COUNT):
        return {key: values[column] for key, values in self._rows(channel)}

    def mean(self, channel):
        return {key: values[TOTAL] / values[WEIGHT] for key, values in self._rows(channel)}

    def series(self, channel):
        """The values of a channel's rows, tick by tick."""
        return [
            v[TOTAL] / v[WEIGHT]
            for t in self.ticks
            for k, v in zip(t.keys, t.values, strict=True)
            if k.channel == channel
        ]


def framed(messages):
    return b"".join(struct.pack(">I", len(message)) + message for message in messages)


def record(folder, exports):
    """Writes simulated requests as a protobuf recording."""
    folder.mkdir(exist_ok=True)
    for signal in MESSAGES:
        (folder / f"{signal}.pb").write_bytes(framed(each.data for each in exports if each.signal == signal))
    return folder


def as_json(signal, data, style=str.lower):
    """OTLP JSON, which differs from protobuf's own JSON in having hex ids."""

    def convert(item):
        if isinstance(item, dict):
            return {k: style(base64.b64decode(v).hex()) if k.endswith("Id") else convert(v) for k, v in item.items()}
        return [convert(each) for each in item] if isinstance(item, list) else item

    return json.dumps(convert(MessageToDict(MESSAGES[signal].FromString(data), use_integers_for_enums=True))).encode()


def from_json(signal, text):
    def convert(item):
        return {k: base64.b64encode(bytes.fromhex(v)).decode() if k.endswith("Id") else v for k, v in item.items()}

    return ParseDict(json.loads(text, object_hook=convert), MESSAGES[signal]()).SerializeToString()


def oddities():
    """Small requests that between them use every field that firstfault reads."""
    pod = {"service.name": "web", "k8s.pod.name": "web-7d9f8c6b5-x2k4q", "k8s.node.name": "a", "service.version": "1"}
    link = {"trace_id": (1).to_bytes(16), "span_id": (2).to_bytes(8)}
    peer = {"server.address": "db", "server.port": 5432, "db.system": "mysql", "rpc.grpc.status_code": 14}
    route = {"http.route": "/cart/{id}", "http.response.status_code": 500}
    web = [
        span(1, 1, 2, name="GET /cart/17", attributes=route, trace_state="ot=th:8"),
        span(2, 1.2, 1.5, 1, "ask", CLIENT, True, {"url.full": "http://ann:secret@api:80/x"}),
        span(3, 1.5, 1.6, 1, "SELECT", CLIENT, attributes=peer),
    ]
    api = [span(4, 1.3, 1.4, 2, kind=0), span(5, 11, 12, kind=CONSUMER, trace=2, links=[link])]
    yield "traces", traces(pod, *web)[1] + traces({"service.name": "api", "host.name": "b"}, *api)[1]
    yield logs(pod, line('"GET /cart HTTP/1.1" 500 for ann@example.com', 1, 1), line(b"token=abc", severity_text="50"))
    wrapped = "2026-01-01T03:00:01Z stderr F " + json.dumps({"log": json.dumps({"msg": "lost", "level": 50})})
    yield logs("api", line(wrapped), line({"message": {"event": "x"}, "error": "no"}, 12, severity_number=17))
    thrown = pairs({"exception.type": "KeyError", "exception.message": "no such rank"})
    long = [{"a": "x" * 900, "msg": text, "z": "y" * 900} for text in ("out of stock", "sold the last one")]
    yield logs("api", line("it broke", severity_number=17, attributes=thrown), *map(line, long))
    scraped = {"pod": "web-0", "namespace": "shop", "cpu": 0}
    counted = [point(t, 0, scraped, as_int=5 * t) for t in (1, 11, 21)]
    yield metrics("node", "container_cpu_seconds", "sum", counted, aggregation_temporality=2, is_monotonic=True)
    yield metrics(pod, "k8s.pod.memory.usage", "gauge", [point(t, as_double=t) for t in range(1, 70, 10)], "By")
    for kind in ("histogram", "exponential_histogram", "summary"):
        yield metrics(pod, "http.server.duration", kind, [point(t, 0, count=t, sum=t / 2) for t in (1, 11)], "ms")
