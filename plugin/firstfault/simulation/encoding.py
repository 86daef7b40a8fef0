"""Columns of records to the bytes of OTLP export requests, by way of Arrow."""

from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import ptars
import pyarrow as pa
import pyarrow.compute as pc
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.resource.v1.resource_pb2 import Resource

from firstfault.base.columns import Array
from firstfault.otlp.schema import FIELDS, REQUESTS, slim
from firstfault.simulation.world import World, node_name

# The simulator writes these fields whether or not firstfault reads them.
_WRITTEN = FIELDS | {
    "Span": "trace_id span_id parent_span_id trace_state name kind start_time_unix_nano "
    "end_time_unix_nano attributes* events links status",
    "Event": "time_unix_nano name attributes*",
    "HistogramDataPoint": "attributes* time_unix_nano count sum bucket_counts explicit_bounds",
}


class Export(NamedTuple):
    second: int
    signal: str
    data: bytes


@cache
def _codec(signal: str) -> Any:
    descriptor = slim(REQUESTS[signal], _WRITTEN)
    return ptars.HandlerPool([descriptor.file]).get_for_message(descriptor)


def struct(kind: pa.StructType, length: int, fields: Mapping[str, Any], mask: Array | None = None) -> pa.StructArray:
    def column(field: pa.Field) -> pa.Array:
        if field.name in fields:
            return pa.array(fields[field.name], field.type)
        if pa.types.is_list(field.type):
            return lists(field.type, np.zeros(length + 1), pa.array([], field.type.value_type))
        return pa.nulls(length, field.type)

    absent = None if mask is None else pa.array(mask)
    return pa.StructArray.from_arrays([column(field) for field in kind], fields=list(kind), mask=absent)


def lists(kind: pa.ListType, offsets: Array, items: pa.Array) -> pa.ListArray:
    return pa.ListArray.from_arrays(offsets.astype(np.int32), items, type=kind)


def singletons(kind: pa.ListType, present: Array, fields: Mapping[str, Any]) -> pa.ListArray:
    """Lists of one item where `present` is true, and empty lists elsewhere."""
    return lists(kind, np.r_[0, present.cumsum()], struct(kind.value_type, int(present.sum()), fields))


def ids(*words: Array) -> pa.Array:
    data = pa.py_buffer(np.column_stack(words).astype(">u8").tobytes())
    fixed = pa.FixedSizeBinaryArray.from_buffers(pa.binary(8 * len(words)), len(words[0]), [None, data])
    return pc.if_else(words[0] != 0, fixed.cast(pa.binary()), b"")


def encoded(attributes: Mapping[str, str | int]) -> list[bytes]:
    values = (AnyValue(int_value=v) if isinstance(v, int) else AnyValue(string_value=v) for v in attributes.values())
    return [KeyValue(key=key, value=value).SerializeToString() for key, value in zip(attributes, values, strict=True)]


def _resource(attributes: Mapping[str, str]) -> bytes:
    pairs = [KeyValue(key=key, value=AnyValue(string_value=value)) for key, value in attributes.items() if value]
    return Resource(attributes=pairs).SerializeToString()


class Signal:
    """Lays out one signal's records: a request for each period, and in it a resource for each owner."""

    def __init__(
        self, name: str, world: World, owner: Array, time: Array, during: range, period: int, named: Array | bool = True
    ) -> None:
        """`named` is whether each record's resource names its service."""
        services = np.array([pod.service for pod in world.pods] + [""] * world.system.nodes)
        rows = np.flatnonzero((time >= during.start) & (time < during.stop))
        for signal, start, stop, service in world.gaps:
            if signal == name:
                lost = (services == service)[owner[rows]] | (not service)
                rows = rows[~(lost & (time[rows] >= start) & (time[rows] < stop))]
        resource = 2 * owner[rows] + np.broadcast_to(named, len(owner))[rows]
        order = np.argsort((time[rows] // period).astype(int) * 2 * len(services) + resource, kind="stable")
        self.rows = rows[order]
        self._name, self._world = name, world
        self._resource, self._second = resource[order], (time[self.rows] // period + 1).astype(int) * period
        self._types = [_codec(name).schema().field(0).type]  # The lists of resources, of scopes and of records.
        for _ in range(2):
            self._types.append(self._types[-1].value_type[-1].type)
        self.record = self._types[2].value_type

    def _resources(self) -> list[bytes]:
        """Two for each owner: without its service's name, and with it."""
        style = self._world.system.style
        pods = [
            {
                "service.name": pod.service * named,
                "service.version": pod.version * named,
                "k8s.namespace.name": "shop",
                "k8s.pod.name": pod.name,
                "k8s.node.name": node_name(pod.node) * style.node_names,
                "k8s.cronjob.name": pod.service * bool(pod.job),
                "k8s.job.name": pod.job,
            }
            for pod in self._world.pods
            for named in (False, True)
        ]
        nodes = [{"k8s.node.name": node_name(number // 2)} for number in range(2 * self._world.system.nodes)]
        return [_resource(each) for each in (*pods, *nodes)]

    def exports(self, fields: Mapping[str, Any]) -> list[Export]:
        if not len(self.rows):
            return []
        first = np.flatnonzero(np.r_[True, (np.diff(self._resource) != 0) | (np.diff(self._second) != 0)])
        resources, scopes, records = self._types
        items = lists(records, np.r_[first, len(self.rows)], struct(self.record, len(self.rows), fields))
        scope = struct(scopes.value_type, len(first), {scopes.value_type[-1].name: items})
        parts = {
            "resource": pa.array(self._resources()).take(self._resource[first]),
            resources.value_type[-1].name: lists(scopes, np.arange(len(first) + 1), scope),
        }
        seconds, starts = np.unique(self._second[first], return_index=True)
        column = lists(resources, np.r_[starts, len(first)], struct(resources.value_type, len(first), parts))
        requests = _codec(self._name).record_batch_to_array(
            pa.record_batch([column], schema=_codec(self._name).schema())
        )
        return [
            Export(second, self._name, data)
            for second, data in zip(seconds.tolist(), requests.to_pylist(), strict=True)
        ]
