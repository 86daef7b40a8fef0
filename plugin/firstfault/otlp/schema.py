"""The part of OTLP that firstfault reads, cut from the official descriptors."""

from collections.abc import Container

from google.protobuf import descriptor_pb2, descriptor_pool
from google.protobuf.descriptor import Descriptor
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

Field = descriptor_pb2.FieldDescriptorProto

REQUESTS: dict[str, Descriptor] = {
    "traces": ExportTraceServiceRequest.DESCRIPTOR,
    "logs": ExportLogsServiceRequest.DESCRIPTOR,
    "metrics": ExportMetricsServiceRequest.DESCRIPTOR,
}

_POINT = "attributes* start_time_unix_nano time_unix_nano flags"
# A starred field stays encoded. Such fields repeat, so each distinct value is parsed only once.
# A field with # is a packed list of numbers, which stays one string of bytes.
FIELDS = {
    "ExportTraceServiceRequest": "resource_spans",
    "ResourceSpans": "resource* scope_spans",
    "ScopeSpans": "spans",
    "Span": "trace_id span_id parent_span_id trace_state name kind start_time_unix_nano "
    "end_time_unix_nano attributes events links status",
    "Link": "trace_id span_id",
    "Event": "attributes",
    "Status": "message code",
    "KeyValue": "key value*",
    "ExportLogsServiceRequest": "resource_logs",
    "ResourceLogs": "resource* scope_logs",
    "ScopeLogs": "log_records",
    "LogRecord": "time_unix_nano observed_time_unix_nano severity_number severity_text body attributes* "
    "trace_id span_id",
    "AnyValue": "string_value bytes_value kvlist_value*",
    "ExportMetricsServiceRequest": "resource_metrics",
    "ResourceMetrics": "resource* scope_metrics",
    "ScopeMetrics": "metrics",
    "Metric": "name unit gauge sum histogram exponential_histogram summary",
    "Gauge": "data_points",
    "Sum": "data_points aggregation_temporality is_monotonic",
    "Histogram": "data_points aggregation_temporality",
    "ExponentialHistogram": "data_points aggregation_temporality",
    "Summary": "data_points",
    "NumberDataPoint": f"{_POINT} as_double as_int",
    "HistogramDataPoint": f"{_POINT} count sum bucket_counts# explicit_bounds#",
    "ExponentialHistogramDataPoint": f"{_POINT} count sum",
    "SummaryDataPoint": f"{_POINT} count sum",
}
METRIC_TYPES = ("gauge", "sum", "histogram", "exponential_histogram", "summary")
ENVELOPE = FIELDS | {"ScopeSpans": "spans*", "ScopeLogs": "log_records*", "Metric": " ".join(METRIC_TYPES)}
"""The records themselves stay encoded."""
ENVELOPE |= dict.fromkeys(("Gauge", "Sum", "Histogram", "ExponentialHistogram", "Summary"), "data_points*")


def slim(request: Descriptor, fields: dict[str, str] = FIELDS, gathered: Container[str] | None = None) -> Descriptor:
    """A wire-compatible copy of `request` that holds only `fields`.

    With `gathered`, those are its only lists. The items of any other list are merged into one as they are parsed, so
    that a gathered field holds its values from the whole request.
    """
    file = descriptor_pb2.FileDescriptorProto(name="slim.proto", syntax="proto2")
    pending, done = [request], set()
    while pending:
        source = pending.pop()
        if source.name in done:
            continue
        done.add(source.name)
        message = file.message_type.add(name=source.name)
        for name in fields[source.name].split():
            field = source.fields_by_name[name.rstrip("*#")]
            repeated = field.is_repeated if gathered is None else field.name in gathered
            label = Field.LABEL_REPEATED if repeated and not name.endswith("#") else Field.LABEL_OPTIONAL
            copy = message.field.add(name=field.name, number=field.number, label=label, type=field.type)
            # Text is declared as bytes because Collectors pass invalid UTF-8 along.
            if name.endswith(("*", "#")) or field.type == Field.TYPE_STRING:
                copy.type = Field.TYPE_BYTES
            elif field.type == Field.TYPE_ENUM:
                copy.type = Field.TYPE_INT32
            elif field.message_type:
                copy.type_name = field.message_type.name
                pending.append(field.message_type)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    result: Descriptor = pool.FindMessageTypeByName(request.name)
    return result
