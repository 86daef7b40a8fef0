"""Recorded and simulated telemetry, made into a busy Collector's requests."""

from typing import NamedTuple

import numpy as np
import pyzstd
from opentelemetry.proto.resource.v1.resource_pb2 import Resource

import importers
from firstfault.conventions.spans import CLIENT
from firstfault.otlp.recording import frames
from firstfault.simulation.emit import emit
from firstfault.simulation.system import Style
from firstfault.simulation.variety import random_system
from firstfault.simulation.world import EPOCH, World
from telemetry import MESSAGES

SECOND = 10**9
PATHS = {
    "traces": ("resource_spans", "scope_spans", "spans"),
    "logs": ("resource_logs", "scope_logs", "log_records"),
    "metrics": ("resource_metrics", "scope_metrics", "metrics"),
}
BOUNDS = [0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, 7.5, 10]


class Load(NamedTuple):
    signal: str
    requests: list[bytes]
    records: int


def items(signal, requests):
    """Each span, log record or metric, with its encoded resource."""
    groups, scopes, records = PATHS[signal]
    found = []
    for data in requests:
        for group in getattr(MESSAGES[signal].FromString(data), groups):
            resource = group.resource.SerializeToString()
            found += [(resource, each) for scope in getattr(group, scopes) for each in getattr(scope, records)]
    return found


def recorded(signal, path):
    with pyzstd.open(path) as file:
        return items(signal, (data for _, data in frames(file)))


def nezha(options, day, signal):
    (folder,) = (each for each in importers.recordings(options.data, options.work) if each.name == day)
    return recorded(signal, folder / f"{signal}.pb.zst")


def _set(record, attributes):
    for key, value in attributes.items():
        setattr(record.attributes.add(key=key).value, "int_value" if isinstance(value, int) else "string_value", value)


def instrumented(spans):
    """Adds the attributes of an SDK's HTTP and database instrumentation."""
    for number, (_, span) in enumerate(spans):
        path = f"/items/{span.span_id.hex()}"
        more = {"network.protocol.version": "1.1", "server.port": 8080, "network.peer.address": f"10.0.0.{number % 50}"}
        if span.name.startswith("SELECT"):
            more |= {"db.namespace": "shop", "db.query.text": "SELECT id, name, price FROM items WHERE id = $1"}
        elif span.kind == CLIENT:
            more |= {"url.full": f"http://shop:8080{path}", "http.response.status_code": 200}
        else:
            more |= {"url.path": path, "url.scheme": "http", "http.response.status_code": 200}
            more |= {"client.address": "10.0.1.9", "user_agent.original": "python-requests/2.32.3"}
        _set(span, more | {"thread.id": number % 16})
    return spans


def simulated(signal, services, per_second, seconds, **style):
    system = random_system(rng := np.random.default_rng(7), services, per_second)
    system.style = Style(**style)
    return items(signal, (each.data for each in emit(World(system, seconds, rng)) if each.signal == signal))


def _replica(resource, number):
    """The same service in another pod."""
    copy = Resource.FromString(resource)
    names = {pair.key: pair.value for pair in copy.attributes}
    if "k8s.pod.name" in names:
        names["k8s.pod.name"].string_value += f"-{number}"
    else:
        name = names["service.name"].string_value if "service.name" in names else "agent"
        _set(copy, {"k8s.namespace.name": "shop", "k8s.pod.name": f"{name}-{number}", "k8s.node.name": f"n{number}"})
    return copy.SerializeToString()


def _points(metric):
    return getattr(metric, metric.WhichOneof("data")).data_points


def count(signal, requests):
    return sum(len(_points(each)) if signal == "metrics" else 1 for _, each in items(signal, requests))


def batched(signal, rows, size, adjust=lambda _: None):
    """`rows` are a resource, a record, and what `adjust` needs to make the copy of that record differ."""
    groups, scopes, records = PATHS[signal]
    requests, request, lists, held, total = [], MESSAGES[signal](), {}, 0, 0
    for resource, record, *more in rows:
        if resource not in lists:
            group = getattr(request, groups).add()
            group.resource.ParseFromString(resource)
            lists[resource] = getattr(getattr(group, scopes).add(), records)
        lists[resource].append(record)
        adjust(lists[resource][-1], *more)
        held += len(_points(record)) if signal == "metrics" else 1
        if held >= size:
            requests.append(request.SerializeToString())
            request, lists, held, total = MESSAGES[signal](), {}, 0, total + held
    return Load(signal, requests + [request.SerializeToString()] * bool(held), total + held)


def spans(source, total, per_second, replicas=1, size=512, start=EPOCH):
    """Copies of the source's first seconds under new trace ids, laid over one another."""
    began = sorted(span.end_time_unix_nano for _, span in source)[len(source) // 100]
    source = [each for each in source if 0 <= each[1].end_time_unix_nano - began < total * SECOND // per_second]
    pods = {resource: [_replica(resource, n) for n in range(replicas)] for resource in {each for each, _ in source}}
    rows = [
        (span.end_time_unix_nano // SECOND, pods[resource][copy % replicas], span, copy)
        for copy in range(round(total / len(source)))
        for resource, span in source
    ]
    rows.sort(key=lambda row: row[:2])

    def adjust(span, copy):
        span.trace_id = copy.to_bytes(2) + span.trace_id[2:]
        span.start_time_unix_nano += start * SECOND - began
        span.end_time_unix_nano += start * SECOND - began

    return batched("traces", (row[1:] for row in rows), size, adjust)


def logs(source, per_second, passes=1, size=512):
    """The source's lines in their order, at a steady rate."""

    def adjust(line, number):
        line.time_unix_nano = EPOCH * SECOND + number * SECOND // per_second

    return batched("logs", ((*each, number) for number, each in enumerate(source * passes)), size, adjust)


def with_histograms(source):
    """Adds what an SDK reports of an HTTP server with eight routes, every ten seconds."""
    times = [_points(metric)[0].time_unix_nano for _, metric in source]
    resource, rng, counts = Resource(), np.random.default_rng(0), np.zeros((16, len(BOUNDS) + 1), int)
    _set(resource, {"service.name": "api", "telemetry.sdk.language": "java"})
    for time in range(min(times), max(times), 10 * SECOND):
        metric = type(source[0][1])(name="http.server.request.duration", unit="s")
        metric.histogram.aggregation_temporality = 2
        counts += rng.poisson(3, counts.shape)
        for row, buckets in enumerate(counts.tolist()):
            point = metric.histogram.data_points.add(start_time_unix_nano=min(times), time_unix_nano=time)
            point.MergeFrom(type(point)(count=sum(buckets), bucket_counts=buckets, explicit_bounds=BOUNDS))
            point.sum = float(np.dot(buckets[:-1], BOUNDS))
            _set(point, {"http.route": f"/route/{row // 2}", "http.response.status_code": (200, 404)[row % 2]})
            _set(point, {"http.request.method": "GET", "url.scheme": "http", "network.protocol.version": "1.1"})
        source.append((resource.SerializeToString(), metric))
    return source


def points(source, total, replicas=1, size=512):
    """The source's first points, from each of several pods."""
    timed = sorted(((_points(m)[0].time_unix_nano, resource, m) for resource, m in source), key=lambda row: row[:2])
    timed = timed[: np.searchsorted(np.cumsum([len(_points(row[2])) for row in timed]), total // replicas)]
    pods = {resource: [_replica(resource, n) for n in range(replicas)] for resource in {row[1] for row in timed}}
    rows = [(time // (5 * SECOND), pod, metric) for time, resource, metric in timed for pod in pods[resource]]
    rows.sort(key=lambda row: row[:2])
    return batched("metrics", (row[1:] for row in rows), size)
