"""A played world to OTLP export requests."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.resource.v1.resource_pb2 import Resource

from firstfault.base.columns import MIX, Array
from firstfault.conventions.spans import SERVER
from firstfault.otlp.request import codec
from firstfault.simulation.requests import Player, SpanShape
from firstfault.simulation.resources import Measured, measure
from firstfault.simulation.world import World, node_name

_CUMULATIVE = 2
_STRETCH = 1800
"""The seconds that are encoded at a time. Every period divides it."""
_SEVERITY = {"INFO": 9, "WARN": 13, "ERROR": 17}
_LAYOUTS = {
    "plain": ("{text} ", ""),
    "json": ('{{"level":"{level}","msg":"{text}","item":', "}"),
    "container": ('{{"log":"03:00:00.000 {level} app.Handler {text} [id: ', ']\\n","stream":"stdout"}'),
}


class Export(NamedTuple):
    second: int
    signal: str
    data: bytes


def _struct(kind: pa.StructType, length: int, fields: Mapping[str, Any], mask: Array | None = None) -> pa.StructArray:
    def column(field: pa.Field) -> pa.Array:
        if field.name in fields:
            return pa.array(fields[field.name], field.type)
        if pa.types.is_list(field.type):
            return _lists(field.type, np.zeros(length + 1), pa.array([], field.type.value_type))
        return pa.nulls(length, field.type)

    absent = None if mask is None else pa.array(mask)
    return pa.StructArray.from_arrays([column(field) for field in kind], fields=list(kind), mask=absent)


def _lists(kind: pa.ListType, offsets: Array, items: pa.Array) -> pa.ListArray:
    return pa.ListArray.from_arrays(offsets.astype(np.int32), items, type=kind)


def _ids(*words: Array) -> pa.Array:
    data = pa.py_buffer(np.column_stack(words).astype(">u8").tobytes())
    ids = pa.FixedSizeBinaryArray.from_buffers(pa.binary(8 * len(words)), len(words[0]), [None, data])
    return pc.if_else(words[0] != 0, ids.cast(pa.binary()), b"")


def _resource(attributes: Mapping[str, str]) -> bytes:
    pairs = [KeyValue(key=key, value=AnyValue(string_value=value)) for key, value in attributes.items() if value]
    return Resource(attributes=pairs).SerializeToString()


def _attributes(shape: SpanShape) -> list[dict[str, bytes]]:
    pairs = {"http.request.method": "POST", "http.route" if shape.kind == SERVER else "server.address": shape.target}
    if shape.database:
        pairs = {"db.system.name": "postgresql", "server.address": shape.target}
    return [{"key": k.encode(), "value": AnyValue(string_value=v).SerializeToString()} for k, v in pairs.items()]


class _Signal:
    """Lays out one signal's records: a request for each period, and in it a resource for each owner."""

    def __init__(self, name: str, world: World, owner: Array, time: Array, during: range, period: int) -> None:
        services = np.array([pod.service for pod in world.pods] + [""] * world.system.nodes)
        rows = np.flatnonzero((time >= during.start) & (time < during.stop))
        for signal, start, stop, service in world.gaps:
            if signal == name:
                lost = (services == service)[owner[rows]] | (not service)
                rows = rows[~(lost & (time[rows] >= start) & (time[rows] < stop))]
        self.rows = rows[np.argsort((time[rows] // period).astype(int) * len(services) + owner[rows], kind="stable")]
        self._name, self._world = name, world
        self._owner, self._second = owner[self.rows], (time[self.rows] // period + 1).astype(int) * period
        self._types = [codec(name).schema().field(0).type]  # The lists of resources, of scopes and of records.
        for _ in range(2):
            self._types.append(self._types[-1].value_type[-1].type)
        self.record = self._types[2].value_type

    def _resources(self) -> list[bytes]:
        style = self._world.system.style
        declared = self._name != "metrics" or style.metrics == "process"
        pods = [
            {
                "service.name": pod.service * declared,
                "service.version": pod.version * declared,
                "k8s.namespace.name": "shop",
                "k8s.pod.name": pod.name,
                "k8s.node.name": node_name(pod.node) * style.node_names,
            }
            for pod in self._world.pods
        ]
        return [
            _resource(each)
            for each in (*pods, *({"k8s.node.name": node_name(n)} for n in range(self._world.system.nodes)))
        ]

    def exports(self, fields: Mapping[str, Any]) -> list[Export]:
        if not len(self.rows):
            return []
        first = np.flatnonzero(np.r_[True, (np.diff(self._owner) != 0) | (np.diff(self._second) != 0)])
        resources, scopes, records = self._types
        items = _lists(records, np.r_[first, len(self.rows)], _struct(self.record, len(self.rows), fields))
        scope = _struct(scopes.value_type, len(first), {scopes.value_type[-1].name: items})
        parts = {
            "resource": pa.array(self._resources()).take(self._owner[first]),
            resources.value_type[-1].name: _lists(scopes, np.arange(len(first) + 1), scope),
        }
        seconds, starts = np.unique(self._second[first], return_index=True)
        column = _lists(resources, np.r_[starts, len(first)], _struct(resources.value_type, len(first), parts))
        encoded = codec(self._name).record_batch_to_array(pa.record_batch([column], schema=codec(self._name).schema()))
        return [
            Export(second, self._name, data) for second, data in zip(seconds.tolist(), encoded.to_pylist(), strict=True)
        ]


def _traces(player: Player, columns: list[Array], during: range, period: int) -> list[Export]:
    world, style = player.world, player.world.system.style
    signal = _Signal("traces", world, columns[3], columns[6], during, period)
    trace, span, parent, pod, shape, start, end, error = (column[signal.rows] for column in columns)
    fields = {
        "trace_id": _ids(trace, trace * MIX),
        "span_id": _ids(span),
        "parent_span_id": _ids(parent),
        "name": pa.array([each.name.encode() for each in player.shapes]).take(shape),
        "start_time_unix_nano": world.stamps(start, pod),
        "end_time_unix_nano": world.stamps(end, pod),
    }
    if style.kinds:
        fields["kind"] = np.array([each.kind for each in player.shapes])[shape]
        fields["status"] = _struct(signal.record["status"].type, len(span), {"code": 2 * error}, ~error)
        fields["attributes"] = pa.array(map(_attributes, player.shapes), signal.record["attributes"].type).take(shape)
    if style.sampling < 1:
        fields["trace_state"] = pa.repeat(f"ot=th:{round((1 - style.sampling) * 2**56):014x}".encode(), len(span))
    return signal.exports(fields)


def _logs(player: Player, columns: list[Array], during: range, period: int) -> list[Export]:
    world, style = player.world, player.world.system.style
    if style.logs == "none":
        return []
    signal = _Signal("logs", world, columns[2], columns[4], during, period)
    trace, span, pod, message, time = (column[signal.rows] for column in columns)
    before, after = _LAYOUTS[style.logs]
    heads = pa.array([before.format(level=level, text=text) for level, text in player.messages]).take(message)
    items = pa.array(world.rng.integers(1000, 99999, len(time))).cast(pa.string())
    body = pc.binary_join_element_wise(heads, items, after, "").cast(pa.binary())
    fields = {
        "time_unix_nano": world.stamps(time, pod),
        "body": _struct(signal.record["body"].type, len(time), {"string_value": body}),
    }
    if style.logs == "plain":
        fields["severity_number"] = np.array([_SEVERITY[level] for level, _ in player.messages])[message]
    if style.traced_logs:
        fields |= {"trace_id": _ids(trace, trace * MIX), "span_id": _ids(span)}
    return signal.exports(fields)


def _metrics(world: World, measured: list[Measured], during: range, period: int) -> list[Export]:
    if not measured:
        return []
    series = np.repeat(np.arange(len(measured)), [len(each.seconds) for each in measured])
    time, value = (
        np.concatenate([each.seconds for each in measured]),
        np.concatenate([each.values for each in measured]),
    )
    owner = np.array([each.owner for each in measured])[series]
    signal = _Signal("metrics", world, owner, time, during, period)
    series, count = series[signal.rows], len(signal.rows)
    names, units, counters = zip(*(each.metric for each in measured), strict=True)
    kind = signal.record["gauge"].type["data_points"].type
    point = {"time_unix_nano": world.stamps(time[signal.rows], owner[signal.rows]), "as_double": value[signal.rows]}
    data = {
        "data_points": _lists(kind, np.arange(count + 1), _struct(kind.value_type, count, point)),
        "aggregation_temporality": np.full(count, _CUMULATIVE),
        "is_monotonic": np.ones(count, bool),
    }
    counter = np.array(counters)[series]
    return signal.exports(
        {
            "name": pa.array(names, pa.binary()).take(series),
            "unit": pa.array(units, pa.binary()).take(series),
            "gauge": _struct(signal.record["gauge"].type, count, data, counter),
            "sum": _struct(signal.record["sum"].type, count, data, ~counter),
        }
    )


def stream(world: World, period: int = 5) -> Iterator[Export]:
    """Plays the world, and yields the requests that a Collector would send every `period` seconds, in order."""
    player = Player(world)
    player.play()
    spans, lines = ([np.concatenate(c) for c in zip(*rows, strict=True)] for rows in (player.spans, player.lines))
    measured = list(measure(world, player.served))
    for start in range(0, world.seconds, _STRETCH):
        during = range(start, min(start + _STRETCH, world.seconds))
        yield from sorted(
            _traces(player, spans, during, period)
            + _logs(player, lines, during, period)
            + _metrics(world, measured, during, period)
        )


def emit(world: World, period: int = 5) -> list[Export]:
    return list(stream(world, period))
