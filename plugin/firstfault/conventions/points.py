"""Metric requests to columns. Python runs for each distinct resource, name and label set, and never for a stream."""

import re
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from firstfault.base.cache import memo
from firstfault.base.columns import Array, Coded, Table, distinct, mixed, same, zipped
from firstfault.conventions.exchanges import Exchange, exchange_of, is_metered
from firstfault.conventions.instance import Instance, identify, node, queue
from firstfault.conventions.masking.text import Text, mask, mask_label
from firstfault.otlp import values
from firstfault.otlp.arrow import children, coded, numbers, records
from firstfault.otlp.schema import METRIC_TYPES

_DELTA = 1
_NO_RECORDED_VALUE = 1
_LARGEST_HISTOGRAM = 16 * 100
"""In bytes. Of one with more buckets, only the mean is used."""
_LONGEST_UNIT, _LONGEST_LABELS = 20, 1000
# Scrapes of cAdvisor and kube-state-metrics name the pod in the labels of each point.
_OF_NODE, _OF_CLUSTER = "container_", ("kube_pod_", "kube_node_")
"""cAdvisor runs on the node of the pods that it describes, and kube-state-metrics does not."""
_DOCKER = re.compile(r"docker[/-]([0-9a-f]{64})")
_OF_QUEUES = ("kafka.consumer_group.", "kafka_consumergroup_", "rabbitmq_queue_")
"""A broker's metrics describe the queue that their labels name, whoever sends them."""
_IDENTITY = {"pod": "k8s.pod.name", "pod_name": "k8s.pod.name", "namespace": "k8s.namespace.name"}
_IDENTITY |= {"exported_pod": "k8s.pod.name", "exported_namespace": "k8s.namespace.name"}
"""A later label wins. A scrape renames the labels that clash with those of its target."""
_PER_CORE = ("cpu", "cpu.logical_number")
_PER_CONTAINER = {"id", "name", "image", "uid", "container_id"}


class Metric(NamedTuple):
    name: str
    unit: str
    shape: str
    """'level' is used as it is, 'counter' as a rate, and 'mean' as its sum over its count."""
    cumulative: bool


@dataclass(frozen=True)
class Points(Table):
    instance: Coded[Instance]
    metric: Coded[Metric]
    labels: Coded[str]
    stream: Array
    """A digest of the resource, metric and attributes. Streams, such as a pod's containers', can agree in the rest."""
    start: Array
    time: Array
    value: Array
    """NaN where nothing was recorded."""
    count: Array
    exchange: Coded[Exchange]
    histogram: Coded[bytes]
    """For an exchange, the bounds of its buckets and then their counts, as they were sent."""


class _Origin(NamedTuple):
    """What a metric's resource says."""

    instance: Instance
    place: tuple[str, str]
    """Its cluster and node."""
    part: tuple[tuple[str, str], ...]
    """The container or the volume, as labels."""
    digest: int


def _digest(content: object) -> int:
    """Unlike `hash`, it outlasts a restart."""
    return int.from_bytes(blake2b(repr(content).encode(), digest_size=8).digest())


_known_digest = memo(share=0.08)(_digest)


def _digests(column: Coded[Any]) -> Array:
    return Coded(column.codes, list(map(_known_digest, column.values))).array(np.uint64)


@memo(share=0.2)
def _origin(resource: bytes) -> _Origin:
    found = values.pairs(resource)
    cluster, node, container, volume = (
        mask(str(found.get(f"k8s.{part}.name", "")), Text.NAME) for part in ("cluster", "node", "container", "volume")
    )
    part = tuple(pair for pair in (("container", container), ("volume", volume)) if pair[1])
    # A Collector may give the same attributes in another order each time.
    return _Origin(identify(found, "metrics"), (cluster, node), part, _digest(sorted(found.items())))


@memo(share=0.03)
def _metric(parts: tuple[bytes, bytes, str, bool]) -> Metric:
    name, unit = (mask(values.text(text[: values.MAX_READ]), Text.NAME) for text in parts[:2])
    return Metric(name, unit[:_LONGEST_UNIT], *parts[2:])


@memo(share=0.04)
def _label(parts: tuple[str, str, bool]) -> str:
    return mask_label(*parts)


@memo(share=0.15)
def _labels(
    parts: tuple[tuple[str, str] | None, bool, tuple[tuple[str, str], ...], frozenset[bytes], frozenset[str]],
) -> tuple[Instance | None, str]:
    """The pod, container, node or queue that a point names, if any, and its labels as text."""
    scraped_at, of_queue, part, pairs, shown = parts
    owner, labels = None, dict(map(values.pair, sorted(pairs)[: values.MAX_PAIRS]))
    if scraped_at and (labels.get("pod") or labels.get("pod_name")):
        known = {"k8s.cluster.name": scraped_at[0], "k8s.node.name": scraped_at[1]}
        known |= {key: labels.pop(label) for label, key in _IDENTITY.items() if label in labels}
        owner = identify(known | ({"k8s.node.name": labels["node"]} if labels.get("node") else {}), "metrics")
        labels = {key: value for key, value in labels.items() if key not in _PER_CONTAINER}
    elif scraped_at and labels.get("name") and (docker := _DOCKER.search(labels.get("id", ""))):
        owner = identify({"container.name": labels["name"], "container.id": docker[1]}, "metrics")
        labels = {key: value for key, value in labels.items() if not key.startswith((*_PER_CONTAINER, "container_"))}
    elif scraped_at and labels.get("node") and "id" not in labels:
        owner = node(mask(labels.pop("node"), Text.NAME))
    elif of_queue and (name := labels.get("topic") or labels.get("queue")):
        owner = queue(mask(name, Text.OPERATION))
    else:
        labels |= part
    # The cores of a machine are averaged: one busy core is no fault.
    kept = (_label((key, value, key in shown)) for key, value in sorted(labels.items()) if key not in _PER_CORE)
    return owner, ", ".join(kept)[:_LONGEST_LABELS]


def _scraped_at(case: tuple[tuple[str, str], tuple[bool, bool]]) -> tuple[str, str] | None:
    """The cluster and node of what a point's labels name, if its metric is one that names something so."""
    place, (of_node, of_cluster) = case
    return place if of_node else (place[0], "") if of_cluster else None


def _label_sets(points: pa.StructArray) -> tuple[Coded[frozenset[bytes]], Array]:
    """Each point's encoded attributes, and a digest of them. As a sum, it does not depend on their order."""
    lists = points.field("attributes")
    pairs, offsets = coded(lists.values), lists.offsets.to_numpy()
    digests = np.diff(np.r_[np.uint64(0), _digests(pairs).cumsum()].take(offsets))
    row, group = distinct(digests)
    bounds = zip(offsets[row].tolist(), offsets[row + 1].tolist(), strict=True)
    sets = [frozenset(map(pairs.values.__getitem__, pairs.codes[start:end].tolist())) for start, end in bounds]
    return Coded(group, sets), digests


def _histograms(points: pa.StructArray, rows: Array) -> Coded[bytes]:
    if not len(rows):
        return same(b"", len(points))
    bounds, counts = (points.field(name).take(rows) for name in ("explicit_bounds", "bucket_counts"))
    both = coded(pc.binary_join_element_wise(bounds, counts, b""))
    return both.map(lambda each: each * (len(each) <= _LARGEST_HISTOGRAM)).spread(rows, len(points), b"")


def _of_type(
    data: pa.StructArray, kind: str, origin: Coded[_Origin], names: list[Coded[bytes]], shown: frozenset[str]
) -> Points:
    points, row = children(data, "data_points")
    shape, cumulative = np.zeros(len(data), int), np.full(len(data), kind == "summary")
    if kind not in ("gauge", "summary"):
        cumulative = numbers(data.field("aggregation_temporality")) != _DELTA
    if kind in ("gauge", "sum"):
        column = pc.coalesce(points.field("as_double"), points.field("as_int").cast(pa.float64(), safe=False))
        count = np.ones(len(points))
        if kind == "sum":
            shape[(numbers(data.field("is_monotonic")) == 1) | ~cumulative] = 1
    else:
        column, count = points.field("sum"), numbers(points.field("count")).astype(float)
        shape[:] = 2
    forms = Coded(shape, ["level", "counter", "mean"]), Coded(cumulative.astype(int), [False, True])
    metric, origin = zipped(*names, *forms).map(_metric).take(row), origin.take(row)
    scraper = metric.map(lambda each: (each.name.startswith(_OF_NODE), each.name.startswith(_OF_CLUSTER)))
    scraped_at = zipped(origin.map(lambda each: each.place), scraper).map(_scraped_at)
    sets, digests = _label_sets(points)
    labelled = zipped(
        scraped_at,
        metric.map(lambda each: each.name.startswith(_OF_QUEUES)),
        origin.map(lambda each: each.part),
        sets,
        same(shown, len(points)),
    ).map(_labels)
    owners = zipped(labelled.map(lambda each: each[0]), origin.map(lambda each: each.instance))
    value = column.to_numpy(zero_copy_only=False)
    recorded = np.isfinite(value) & (numbers(points.field("flags")) & _NO_RECORDED_VALUE == 0)
    metered = np.flatnonzero(metric.test(lambda each: each.shape != "level" and is_metered(each.name)))
    described = zipped(metric.take(metered), sets.take(metered))
    exchange = described.map(lambda pair: exchange_of((*pair[0][:2], pair[1]))).spread(metered, len(points), Exchange())
    return Points(
        instance=owners.map(lambda pair: pair[0] or pair[1]),
        metric=metric,
        labels=labelled.map(lambda each: each[1]),
        stream=mixed(origin.map(lambda each: each.digest).array(np.uint64), _digests(metric), digests),
        start=numbers(points.field("start_time_unix_nano")),
        time=numbers(points.field("time_unix_nano")),
        value=np.where(recorded, value, np.nan),
        count=count,
        exchange=exchange,
        histogram=_histograms(points, metered if kind == "histogram" else metered[:0]),
    )


def read_points(resources: pa.StructArray, shown: frozenset[str]) -> Points | None:
    """`shown` are labels whose values are kept, besides those that are known to be safe."""
    metrics, resource = records(resources, "scope_metrics", "metrics")
    origin, names = resource.map(_origin), [coded(metrics.field("name")), coded(metrics.field("unit"))]
    kinds = [kind for kind in METRIC_TYPES if metrics.field(kind).null_count < len(metrics)]
    parts = [_of_type(metrics.field(kind), kind, origin, names, shown) for kind in kinds]
    return Points.concatenate(parts) if parts else None
