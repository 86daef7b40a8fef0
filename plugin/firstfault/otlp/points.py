"""Metric requests to columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from firstfault.otlp import instance, masking, values
from firstfault.otlp.columns import Array, Coded, Table, children, coded, distinct, field, numbers, records, zipped
from firstfault.otlp.memo import memo

_DELTA = 1
_NO_RECORDED_VALUE = 1
_TYPES = ("gauge", "sum", "histogram", "exponential_histogram", "summary")
# Scrapes of cAdvisor and kube-state-metrics name the pod in the labels of each point.
_SCRAPED = ("container_", "kube_pod_")
_IDENTITY = {"pod": "k8s.pod.name", "pod_name": "k8s.pod.name", "namespace": "k8s.namespace.name"}
_PER_CONTAINER = {"id", "name", "image", "uid", "container_id"}


class Stream(NamedTuple):
    instance: instance.Instance
    name: str
    unit: str
    labels: str
    shape: str
    """'level' is used as it is, 'counter' as a rate, and 'mean' as its sum over its count."""
    cumulative: bool
    source: int
    """Tells apart streams that share an instance and labels, such as those of a pod's containers."""


@dataclass(frozen=True)
class Points(Table):
    stream: Coded[Stream]
    start: Array
    time: Array
    value: Array
    """NaN where nothing was recorded."""
    count: Array

    @property
    def instance(self) -> Coded[instance.Instance]:
        return self.stream.map(lambda stream: stream.instance)


class _Origin(NamedTuple):
    """What a metric's resource says."""

    instance: instance.Instance
    cluster: str
    node: str
    container: str
    digest: int


def _digest(*parts: object) -> int:
    return int.from_bytes(blake2b(repr(parts).encode(), digest_size=7).digest())


@memo(mib=16)
def _origin(resource: bytes) -> _Origin:
    found = values.pairs(resource)
    cluster, node, container = (
        str(found.get(f"k8s.{part}.name", ""))[: values.MAX_NAME] for part in ("cluster", "node", "container")
    )
    # A Collector may give the same attributes in another order each time.
    return _Origin(instance.identify(found), cluster, node, container, _digest(sorted(found.items())))


@memo(mib=64)
def _stream(parts: tuple[_Origin, bytes, bytes, str, bool, frozenset[bytes]]) -> Stream:
    origin, name, unit, shape, cumulative, pairs = parts
    metric, labels = values.text(name[: values.MAX_NAME]), dict(map(values.pair, sorted(pairs)[: values.MAX_PAIRS]))
    owner = origin.instance
    if metric.startswith(_SCRAPED) and (labels.get("pod") or labels.get("pod_name")):
        known = {"k8s.cluster.name": origin.cluster, "k8s.node.name": origin.node}
        owner = instance.identify(
            known | {key: labels.pop(label) for label, key in _IDENTITY.items() if label in labels}
        )
        labels = {key: value for key, value in labels.items() if key not in _PER_CONTAINER}
    elif origin.container:
        labels["container"] = origin.container
    # The cores of a machine are averaged: one busy core is no fault.
    labels = {key: value for key, value in labels.items() if key not in ("cpu", "cpu.logical_number")}
    described = masking.without_identities(", ".join(f"{key}={value}" for key, value in sorted(labels.items())))
    source = _digest(origin.digest, sorted(pairs))
    return Stream(owner, metric, values.text(unit[:20]), described[:1000], shape, cumulative, source)


def _label_sets(points: pa.ChunkedArray) -> Coded[frozenset[bytes]]:
    items, owner = children(points, "attributes")
    pairs = coded(items)
    # A sum of hashes does not depend on the order of the labels.
    signature = np.zeros(len(points), np.int64)
    np.add.at(signature, owner, np.array([hash(pair) for pair in pairs.values], np.int64)[pairs.codes])
    row, group = distinct(signature)
    bounds = zip(np.searchsorted(owner, row).tolist(), np.searchsorted(owner, row, "right").tolist(), strict=True)
    return Coded(group, [frozenset(pairs.values[code] for code in pairs.codes[a:b].tolist()) for a, b in bounds])


def _floats(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.cast(column, pa.float64(), safe=False)


def _of_type(metrics: pa.ChunkedArray, kind: str, identity: list[Coded[Any]]) -> Points:
    data = field(metrics, kind)
    points, metric = children(data, "data_points")
    shape, cumulative = np.zeros(len(data), int), np.full(len(data), kind == "summary")
    if kind not in ("gauge", "summary"):
        cumulative = numbers(field(data, "aggregation_temporality")) != _DELTA
    if kind in ("gauge", "sum"):
        value = pc.coalesce(field(points, "as_double"), _floats(field(points, "as_int"))).to_numpy()
        count = np.ones(len(points))
        if kind == "sum":
            shape[(numbers(field(data, "is_monotonic")) == 1) | ~cumulative] = 1
    else:
        value, count = field(points, "sum").to_numpy(), numbers(field(points, "count")).astype(float)
        shape[:] = 2
    described: list[Coded[Any]] = [
        *identity,
        Coded(shape, ["level", "counter", "mean"]),
        Coded(cumulative.astype(int), [False, True]),
    ]
    streams = zipped(*(column.take(metric) for column in described), _label_sets(points))
    recorded = np.isfinite(value) & (numbers(field(points, "flags")) & _NO_RECORDED_VALUE == 0)
    return Points(
        stream=streams.map(_stream),
        start=numbers(field(points, "start_time_unix_nano")),
        time=numbers(field(points, "time_unix_nano")),
        value=np.where(recorded, value, np.nan),
        count=count,
    )


def read_points(batches: Sequence[pa.RecordBatch]) -> list[Points]:
    """The points of each type of metric that the requests hold."""
    metrics, resource = records(batches, "scope_metrics", "metrics")
    identity: list[Coded[Any]] = [resource.map(_origin), coded(field(metrics, "name")), coded(field(metrics, "unit"))]
    return [_of_type(metrics, kind, identity) for kind in _TYPES if field(metrics, kind).null_count < len(metrics)]
