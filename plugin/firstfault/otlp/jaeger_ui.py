"""The JSON that Jaeger's UI downloads, to OTLP JSON."""

from collections import defaultdict
from typing import Any

import msgspec
from msgspec import Struct, field

from firstfault.errors import InputError

MARK = b'"traceID"'
"""OTLP spells it traceId."""
_KINDS = {"internal": 1, "server": 2, "client": 3, "producer": 4, "consumer": 5}
_STATUS_OK, _STATUS_ERROR = 1, 2
_VALUE_KEYS = {bool: "boolValue", int: "intValue", float: "doubleValue", str: "stringValue"}
_NANOSECONDS = 1000
"""In each of Jaeger's microseconds."""


class _Tag(Struct):
    key: str
    value: Any = ""


class _Reference(Struct):
    trace: str = field(name="traceID")
    span: str = field(name="spanID")
    kind: str = field(name="refType", default="CHILD_OF")


class _Log(Struct):
    timestamp: int = 0
    fields: list[_Tag] | None = None


class _Process(Struct):
    service: str = field(name="serviceName", default="")
    tags: list[_Tag] | None = None


class _Span(Struct):
    trace: str = field(name="traceID", default="")
    span: str = field(name="spanID", default="")
    name: str = field(name="operationName", default="")
    start: int = field(name="startTime", default=0)
    duration: int = 0
    process: str = field(name="processID", default="")
    references: list[_Reference] | None = None
    tags: list[_Tag] | None = None
    logs: list[_Log] | None = None


class _Trace(Struct):
    spans: list[_Span] | None = None
    processes: dict[str, _Process] | None = None


class _Download(_Trace):
    """A list of traces, or one trace by itself."""

    data: list[_Trace] | None = None


def _plain(tags: list[_Tag] | None) -> dict[str, Any]:
    return {tag.key: tag.value for tag in tags or () if type(tag.value) in _VALUE_KEYS}


def _attributes(tags: dict[str, Any]) -> list[dict[str, Any]]:
    return [{"key": key, "value": {_VALUE_KEYS[type(value)]: value}} for key, value in tags.items()]


def _ids(of: _Span | _Reference) -> dict[str, str]:
    """Jaeger leaves out the leading zeros of an id."""
    return {"traceId": of.trace.zfill(32), "spanId": of.span.zfill(16)}


def _event(log: _Log) -> dict[str, Any]:
    fields = _plain(log.fields)
    name = str(fields.pop("event", ""))
    return {"timeUnixNano": log.timestamp * _NANOSECONDS, "name": name, "attributes": _attributes(fields)}


def _span(span: _Span) -> dict[str, Any]:
    tags, references = _plain(span.tags), span.references or []
    # As in Jaeger itself, a span that is no child of anything has the span that it follows as its parent.
    near = [each for each in references if each.trace.zfill(32) == span.trace.zfill(32)]
    parent = min(near, key=lambda each: each.kind != "CHILD_OF", default=None)
    status = str(tags.pop("otel.status_code", "")).upper()
    failed = str(tags.pop("error", "")).lower() == "true" or status == "ERROR"
    return _ids(span) | {
        "parentSpanId": parent.span.zfill(16) if parent else "",
        "name": span.name,
        "kind": _KINDS.get(tags.pop("span.kind", ""), 0),
        "traceState": str(tags.pop("w3c.tracestate", "")),
        "startTimeUnixNano": span.start * _NANOSECONDS,
        "endTimeUnixNano": (span.start + span.duration) * _NANOSECONDS,
        "status": {
            "code": _STATUS_ERROR if failed else _STATUS_OK * (status == "OK"),
            "message": str(tags.pop("otel.status_description", "")),
        },
        "links": [_ids(each) for each in references if each is not parent],
        "events": list(map(_event, span.logs or ())),
        "attributes": _attributes(tags),
    }


def _resource(process: _Process) -> dict[str, Any]:
    tags = _plain(process.tags) | {"service.name": process.service}
    if "hostname" in tags:  # Jaeger's own clients gave it this name.
        tags.setdefault("host.name", tags.pop("hostname"))
    return {"attributes": _attributes(tags)}


def to_otlp(data: bytes) -> bytes:
    try:
        download = msgspec.json.decode(data.decode(errors="replace"), type=_Download, strict=False)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"not Jaeger's JSON: {error}") from None
    groups = []
    for trace in download.data or [download]:
        spans = defaultdict(list)
        for span in trace.spans or ():
            spans[span.process].append(_span(span))
        groups += [
            {"resource": _resource((trace.processes or {}).get(key, _Process())), "scopeSpans": [{"spans": own}]}
            for key, own in spans.items()
        ]
    if not groups:
        raise InputError("not Jaeger's JSON: it has no spans under `data`")
    return msgspec.json.encode({"resourceSpans": groups})
