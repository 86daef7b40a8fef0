"""Sends protobuf requests through the OpenTelemetry SDK's own exporters, as the objects that an application makes."""

import importlib

import grpc
from opentelemetry._logs import LogRecord, SeverityNumber
from opentelemetry.sdk._logs import ReadableLogRecord
from opentelemetry.sdk.metrics import export as sdk_metrics
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import NonRecordingSpan, SpanContext, SpanKind, Status, StatusCode, set_span_in_context

from telemetry import MESSAGES

SCOPE = InstrumentationScope("test")
EXPORTERS = {
    "traces": ("trace_exporter", "OTLPSpanExporter"),
    "logs": ("_log_exporter", "OTLPLogExporter"),
    "metrics": ("metric_exporter", "OTLPMetricExporter"),
}


def attributes(pairs):
    return {pair.key: pair.value.string_value for pair in pairs}


def context(trace, span):
    return SpanContext(int.from_bytes(trace), int.from_bytes(span), False) if span else None


def spans(request):
    return [
        ReadableSpan(
            span.name,
            context(span.trace_id, span.span_id),
            context(span.trace_id, span.parent_span_id),
            resource,
            attributes(span.attributes),
            kind=SpanKind(span.kind - 1),
            status=Status(StatusCode(span.status.code)),
            start_time=span.start_time_unix_nano,
            end_time=span.end_time_unix_nano,
            instrumentation_scope=SCOPE,
        )
        for group in request.resource_spans
        for resource in [Resource(attributes(group.resource.attributes))]
        for span in group.scope_spans[0].spans
    ]


def log_records(request):
    def record(line):
        within = set_span_in_context(NonRecordingSpan(context(line.trace_id, line.span_id))) if line.span_id else None
        severity = SeverityNumber(line.severity_number)
        return LogRecord(
            timestamp=line.time_unix_nano, context=within, severity_number=severity, body=line.body.string_value
        )

    return [
        ReadableLogRecord(record(line), resource, SCOPE)
        for group in request.resource_logs
        for resource in [Resource(attributes(group.resource.attributes))]
        for line in group.scope_logs[0].log_records
    ]


def metrics_data(request):
    def metric(source):
        kind = source.WhichOneof("data")
        points = [
            sdk_metrics.NumberDataPoint({}, 0, p.time_unix_nano, p.as_double) for p in getattr(source, kind).data_points
        ]
        cumulative = sdk_metrics.AggregationTemporality.CUMULATIVE
        data = sdk_metrics.Gauge(points) if kind == "gauge" else sdk_metrics.Sum(points, cumulative, True)
        return sdk_metrics.Metric(source.name, "", source.unit, data)

    def group(source):
        scope = sdk_metrics.ScopeMetrics(SCOPE, list(map(metric, source.scope_metrics[0].metrics)), "")
        return sdk_metrics.ResourceMetrics(Resource(attributes(source.resource.attributes)), [scope], "")

    return sdk_metrics.MetricsData(list(map(group, request.resource_metrics)))


def exporter(protocol, address, signal):
    module, name = EXPORTERS[signal]
    make = getattr(importlib.import_module(f"opentelemetry.exporter.otlp.proto.{protocol}.{module}"), name)
    if protocol == "grpc":
        return make(address, insecure=True, compression=grpc.Compression.Gzip)
    return make(f"http://{address}/v1/{signal}")


def send(protocol, address, exports):
    exporters = {signal: exporter(protocol, address, signal) for signal in EXPORTERS}
    convert = {"traces": spans, "logs": log_records, "metrics": metrics_data}
    for each in exports:
        result = exporters[each.signal].export(convert[each.signal](MESSAGES[each.signal].FromString(each.data)))
        assert result.name == "SUCCESS"
    for each in exporters.values():
        each.shutdown()
