"""The series of a Prometheus answer to OTLP, in the shapes that the Collector's prometheus receiver gives them."""

import math
import struct
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any

import msgspec
from google.protobuf import message_factory
from opentelemetry.proto.metrics.v1 import metrics_pb2 as otlp
from opentelemetry.proto.resource.v1.resource_pb2 import Resource

from firstfault.backends.families import COUNT, SUM, Family
from firstfault.backends.slicing import Period
from firstfault.backends.targets import Labels, Targets
from firstfault.base.time import MILLISECOND, SECOND
from firstfault.otlp.schema import FIELDS, REQUESTS, slim

POINTS_PER_REQUEST = 4000
_REMEMBERED_LABELS = 1 << 14
_LARGEST_COUNT = 2**63

# A message for each sample takes most of the time. So the points stay encoded: each is its numbers, which are fields
# of a fixed width behind their tags, and then its series' attributes.
_ENCODED_POINTS = {name: FIELDS[name].replace("points", "points*") for name in ("Gauge", "Sum", "Histogram", "Summary")}
_Request: Any = message_factory.GetMessageClass(slim(REQUESTS["metrics"], FIELDS | _ENCODED_POINTS))
_TIME_TAG, _VALUE_TAG, _COUNT_TAG, _SUM_TAG = 0x19, 0x21, 0x21, 0x29
_NUMBER, _MEAN = struct.Struct("<BQBd").pack, struct.Struct("<BQBQBd").pack

_Samples = Sequence[tuple[float, ...]]
"""Seconds, and then the value or, for a histogram, the sum and the count."""


class _NativeHistogram(msgspec.Struct):
    count: str
    sum: str


class Series(msgspec.Struct, gc=False):
    metric: Labels
    values: list[tuple[float, str]] = []
    histograms: list[tuple[float, _NativeHistogram]] = []


def _streams(family: Family, answer: list[Series]) -> Iterator[tuple[Labels, _Samples]]:
    if not family.is_paired:
        for each in answer:
            yield each.metric, [(time, float(value)) for time, value in each.values]
            if each.histograms:
                yield each.metric, [(time, float(value.sum), float(value.count)) for time, value in each.histograms]
        return
    by_labels = {frozenset(each.metric.items()): each for each in answer}
    for each in answer:
        if each.metric.get("__name__") == family.stored + COUNT:
            sums = by_labels.get(frozenset((each.metric | {"__name__": family.stored + SUM}).items()))
            total = dict(sums.values) if sums else {}
            yield each.metric, [(time, float(total.get(time, "nan")), float(count)) for time, count in each.values]


@lru_cache(_REMEMBERED_LABELS)
def _attribute(owner: Any, key: str, value: str) -> bytes:
    result: bytes = owner(attributes=[{"key": key, "value": {"string_value": value}}]).SerializeToString()
    return result


def _attributes(owner: Any, labels: Labels) -> bytes:
    return b"".join([_attribute(owner, key, value) for key, value in sorted(labels.items())])


def _add_numbers(metric: Any, is_counter: bool, labels: Labels, samples: _Samples) -> None:
    if is_counter:
        metric.sum.is_monotonic, metric.sum.aggregation_temporality = True, otlp.AGGREGATION_TEMPORALITY_CUMULATIVE
    rest = _attributes(otlp.NumberDataPoint, labels)
    points = [_NUMBER(_TIME_TAG, round(time * 1000) * MILLISECOND, _VALUE_TAG, value) + rest for time, value in samples]
    (metric.sum if is_counter else metric.gauge).data_points.extend(points)


def _add_means(metric: Any, is_summary: bool, labels: Labels, samples: _Samples) -> None:
    if not is_summary:
        metric.histogram.aggregation_temporality = otlp.AGGREGATION_TEMPORALITY_CUMULATIVE
    rest = _attributes(otlp.SummaryDataPoint if is_summary else otlp.HistogramDataPoint, labels)
    (metric.summary if is_summary else metric.histogram).data_points.extend(
        _MEAN(_TIME_TAG, round(time * 1000) * MILLISECOND, _COUNT_TAG, round(count), _SUM_TAG, total) + rest
        for time, total, count in samples
        if 0 <= count < _LARGEST_COUNT  # A stale marker, which some servers give as NaN, is a gap.
    )


def to_requests(family: Family, answer: list[Series], period: Period, targets: Targets) -> Iterator[bytes]:
    """A sample at the very start is left out: some servers give it, and it belongs to the period before."""
    request, points, first = _Request(), 0, (period.start + MILLISECOND // 2) / SECOND
    for labels, samples in _streams(family, answer):
        cuts = [first, *(time for time in targets.changes(labels) if time > first), math.inf]
        for since, until in pairwise(bisect_left(samples, (time,)) for time in cuts):
            if not (run := samples[since:until]):
                continue
            origin = targets.origin(labels, run[0][0], "." in family.original)
            group = request.resource_metrics.add(resource=_attributes(Resource, origin.resource))
            name, unit = (family.original, family.unit) if origin.was_otlp else (family.stored, "")
            metric = group.scope_metrics.add().metrics.add(name=name.encode(), unit=unit.encode())
            if len(run[0]) == 2:
                _add_numbers(metric, family.kind == "counter", origin.attributes, run)
            else:
                _add_means(metric, family.kind == "summary", origin.attributes, run)
            points += len(run)
        if points >= POINTS_PER_REQUEST:
            yield request.SerializeToString()
            request, points = _Request(), 0
    if points:
        yield request.SerializeToString()
