"""A small system with every shape, and what it emits, read back with the official protobuf classes."""

from typing import NamedTuple

import numpy as np
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from firstfault.simulation.emit import emit
from firstfault.simulation.system import Call, Operation, Publish, Queue, Stack, Style, System
from firstfault.simulation.world import EPOCH, World

BEFORE, DURING, AFTER = slice(0, 55), slice(60, 180), slice(220, 260)
INSIDE = slice(65, 175)
API, STATUS = "api.forex.example", "http.response.status_code"


def small_world(seed=0, call=None, queue=None, **style):
    """web calls till, which queries till-db, calls an outside API and publishes to mailer. web also calls shelf.

    `call` has fields for web's call to till, and `queue` for the queue.
    """
    handler = Operation("mailer", "mail", 0.01, steps=[Call("mailer-db")])
    steps = [Call("till-db"), Call(API), Publish(Queue("sales", handler, **queue or {}))]
    till, shelf = Operation("till", "/pay", 0.01, steps=steps), Operation("shelf", "/item", 0.01, not_found=0.1)
    web = Operation("web", "/buy", 0.005, steps=[Call(till, **call or {}), Call(shelf, needed=False)])
    on = ("status_codes", "error_types", "exception_events", "runtime_metrics", "throttling")
    style = Style(**dict.fromkeys(on, True) | {"noise": 0, "skew": 0, "probe_route": "/healthz", "cadence": 10} | style)
    stacks = {"web": Stack("node", ("cors", "jsonParser")), "till": Stack("jvm", pool_timeout=1, volume=2**30)}
    system = System({"web": 1, "till": 1, "shelf": 2, "mailer": 2}, [(web, 4)], 2, style, stacks, {API})
    return World(system, AFTER.stop, np.random.default_rng(seed))


def pairs(attributes):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in attributes}


def seconds(nanoseconds):
    return (nanoseconds - EPOCH * 10**9) / 1e9


class Span(NamedTuple):
    resource: dict
    attributes: dict
    start: float
    end: float
    raw: object

    @property
    def duration(self):
        return self.end - self.start

    @property
    def failed(self):
        return self.raw.status.code == 2

    @property
    def cause(self):
        """The id of its parent, or of the span that it links to."""
        return self.raw.parent_span_id or self.raw.links[0].span_id


class Emitted:
    def __init__(self, world):
        self.labels = [(label.service, label.instance, label.kind) for label in world.labels]
        self.all, self.lines, self.points = [], [], []
        for export in emit(world):
            getattr(self, f"_read_{export.signal}")(export.data)
        self.by_id = {span.raw.span_id: span for span in self.all}

    def _read_traces(self, data):
        for each in ExportTraceServiceRequest.FromString(data).resource_spans:
            resource = pairs(each.resource.attributes)
            for span in each.scope_spans[0].spans:
                times = seconds(span.start_time_unix_nano), seconds(span.end_time_unix_nano)
                self.all.append(Span(resource, pairs(span.attributes), *times, span))

    def _read_logs(self, data):
        for each in ExportLogsServiceRequest.FromString(data).resource_logs:
            self.lines += [line.body.string_value for line in each.scope_logs[0].log_records]

    def _read_metrics(self, data):
        for each in ExportMetricsServiceRequest.FromString(data).resource_metrics:
            pod = pairs(each.resource.attributes).get("k8s.pod.name", "")
            for metric in each.scope_metrics[0].metrics:
                self.points += [(pod, metric.name, p) for p in getattr(metric, metric.WhichOneof("data")).data_points]

    def spans(self, who, kind, during=slice(0, 10**6), peer=None, probes=False):
        """Of a service or a pod, in order of their start."""
        found = [
            span
            for span in self.all
            if who in (span.resource["service.name"], span.resource["k8s.pod.name"])
            and span.raw.kind == kind
            and during.start <= span.start < during.stop
            and peer in (None, span.attributes.get("server.address"))
            and probes == (span.attributes.get("http.route") == "/healthz")
        ]
        return sorted(found, key=lambda span: span.start)

    def series(self, who, name, during=slice(0, 10**6)):
        points = [point for pod, metric, point in self.points if pod.startswith(who) and metric == name]
        return [point for point in points if during.start <= seconds(point.time_unix_nano) < during.stop]

    def values(self, *arguments):
        return [point.as_double for point in self.series(*arguments)]

    def said(self, text):
        return sum(text in line for line in self.lines)


def after(event, service, **options):
    """What the small system emits when an event happens to a service's first pod."""
    world = small_world(**options)
    event(world, world.running(service, 0)[0], DURING)
    return Emitted(world)


def median(spans):
    return np.median([span.duration for span in spans])


def statuses(spans):
    return {span.attributes.get(STATUS) for span in spans}
