"""Takes whole resources out of a request, for much less than it costs to decode them."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

from google.protobuf import message_factory
from google.protobuf.message import DecodeError

from firstfault.base.cache import memo
from firstfault.conventions.instance import identify
from firstfault.errors import InputError
from firstfault.otlp import span_columns, values
from firstfault.otlp.request import Request
from firstfault.otlp.schema import ENVELOPE, REQUESTS, slim


@cache
def _envelope(signal: str) -> Any:
    return message_factory.GetMessageClass(slim(REQUESTS[signal], ENVELOPE))


@memo(share=0.05)
def _workload(resource: bytes) -> str:
    """It has a cache of its own, because it runs on the listeners' threads."""
    return identify(values.pairs(resource)).workload


def _records(signal: str, group: Any) -> int:
    if signal == "traces":
        return sum(len(scope.spans) for scope in group.scope_spans)
    if signal == "logs":
        return sum(len(scope.log_records) for scope in group.scope_logs)
    metrics = (metric for scope in group.scope_metrics for metric in scope.metrics)
    return sum(len(data.data_points) for metric in metrics for _, data in metric.ListFields())


def only_columns(request: Request, wanted: Callable[[str], bool]) -> tuple[Request, Counter[str]]:
    """`only`, for spans that came as columns."""
    workloads = span_columns.resources(request.columns or {}).map(_workload)
    kept = workloads.test(wanted)
    return replace(request, kept=kept), Counter(workloads.take(~kept).tolist())


def only(signal: str, data: bytes, wanted: Callable[[str], bool]) -> tuple[bytes, Counter[str]]:
    """The request with only the `wanted` workloads, and how many records each of the others had in it."""
    kept, removed = _envelope(signal)(), Counter[str]()
    field = kept.DESCRIPTOR.fields[0].name
    try:
        groups = getattr(kept.FromString(data), field)
    except DecodeError as error:
        raise InputError(f"not OTLP {signal} in protobuf: {error}") from None
    for group in groups:
        if wanted(workload := _workload(group.resource)):
            getattr(kept, field).append(group)
        else:
            removed[workload] += _records(signal, group)
    return (kept.SerializeToString() if removed else data), removed
