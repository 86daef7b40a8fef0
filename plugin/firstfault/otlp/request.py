"""Checks the bytes of an export request as it arrives, and later decodes many at once to Arrow."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, reduce
from typing import Any

import numpy as np
import ptars
import pyarrow as pa
from google.protobuf import message_factory

from firstfault.base.columns import Array
from firstfault.base.limits import Limits
from firstfault.errors import InputError, TooLargeError
from firstfault.otlp import from_json, span_columns
from firstfault.otlp.arrow import numbers
from firstfault.otlp.schema import ENVELOPE, FIELDS, METRIC_TYPES, REQUESTS, slim

# Two bytes can hold an empty span, so the size of a request does not bound what it takes once it is decoded.
BYTES_PER_RECORD, BYTES_PER_OBJECT, BYTES_PER_FIELD = 256, 64, 32
_TAGS = {"traces": b"\x0a\x12\x4a\x6a", "logs": b"\x0a\x12", "metrics": b"\x0a\x12\x3a\x4a"}
"""The bytes with which an item of any repeated field begins. A tag that is padded has its top bit set too."""
_PATHS: dict[str, list[tuple[str, ...]]] = {
    "traces": [("resource_spans", "scope_spans", "spans")],
    "logs": [("resource_logs", "scope_logs", "log_records")],
    "metrics": [("resource_metrics", "scope_metrics", "metrics", kind, "data_points") for kind in METRIC_TYPES],
}
"""The fields that lead to the records."""
_TIMES = {
    "traces": ("start_time_unix_nano", "end_time_unix_nano"),
    "logs": ("time_unix_nano", "observed_time_unix_nano"),
    "metrics": ("time_unix_nano",),
}


@dataclass(frozen=True)
class Request:
    signal: str
    data: bytes
    """In protobuf."""
    hex_ids: bool
    times: Array
    """The time of each record."""
    columns: span_columns.Columns | None = None
    """Spans from the processor come in this form, with no `data`."""
    kept: Array | None = None
    """Which of those to read, if some are shed."""

    @property
    def size(self) -> int:
        return len(self.data) + sum(column.nbytes for column in (self.columns or {}).values())


@cache
def codec(signal: str) -> Any:
    descriptor = slim(REQUESTS[signal])
    return ptars.HandlerPool([descriptor.file]).get_for_message(descriptor)


@cache
def _skimmers(signal: str) -> list[Any]:
    """Two messages for protobuf's own parser: one gathers the records, and one their times."""
    shapes = (ENVELOPE, [path[-1] for path in _PATHS[signal]]), (FIELDS, _TIMES[signal])
    return [message_factory.GetMessageClass(slim(REQUESTS[signal], *shape)) for shape in shapes]


def _at_most(count: int, most: int, things: str) -> None:
    if count > most:
        raise TooLargeError(f"it has over {most:,} {things}")


def check_fields(signal: str, data: bytes, limit: int) -> None:
    if len(data) > 2 * (most := limit // BYTES_PER_FIELD):
        tags = _TAGS[signal] + bytes(tag | 0x80 for tag in _TAGS[signal])
        _at_most(len(data) - len(data.translate(None, tags)), most, "fields")


@contextmanager
def _parsing(signal: str) -> Iterator[None]:
    try:
        yield
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # A Rust panic is no Exception.
        raise InputError(f"not OTLP {signal} in protobuf: {error}") from None


def to_arrow(signal: str, messages: list[bytes]) -> pa.StructArray:
    """The resources of some requests that have been checked."""
    with _parsing(signal):
        return codec(signal).list_to_record_batch(messages).column(0).values


def time_of(signal: str, column: Callable[[str], Array]) -> Array:
    """The time by which each record is filed, from its fields."""
    first, *others = map(column, _TIMES[signal])
    if signal == "traces":
        return np.maximum(first, *others)
    return np.where(first > 0, first, *others) if others else first


def _skimmed_times(signal: str, skimmed: Any, count: int) -> Array | None:
    """None unless the gathered values line up with the records, and give each of them a time."""
    holders = [reduce(getattr, path, skimmed) for path in _PATHS[signal]]
    columns = {
        name: np.concatenate([getattr(each, name) for each in holders]).view(np.int64) for name in _TIMES[signal]
    }
    if all(len(column) in (0, count) for column in columns.values()):
        times = time_of(signal, lambda name: columns[name] if len(columns[name]) else np.zeros(count, np.int64))
        if times.all():
            return times
    return None


def _decoded_times(signal: str, data: bytes) -> Array:
    def inside(items: pa.StructArray, name: str) -> pa.StructArray:
        return getattr(column := items.field(name), "values", column)

    resources = to_arrow(signal, [data])
    holders = [reduce(inside, path[1:], resources) for path in _PATHS[signal]]
    return time_of(signal, lambda name: np.concatenate([numbers(each.field(name)) for each in holders]))


def to_protobuf(signal: str, data: bytes, limit: int) -> bytes:
    _at_most(data.count(b"{"), limit // BYTES_PER_OBJECT, "JSON objects")
    try:
        return from_json.to_protobuf(signal, data)
    except Exception as error:  # Two libraries read it, and each has errors of several classes.
        raise InputError(f"not OTLP {signal} in JSON: {str(error)[:200]}") from None


def from_protobuf(signal: str, data: bytes, hex_ids: bool, limit: int) -> Request:
    check_fields(signal, data, limit)
    with _parsing(signal):
        # This also guards ptars, which follows nested groups until its stack overflows. protobuf stops at 100 deep.
        envelope, skimmed = (skimmer.FromString(data) for skimmer in _skimmers(signal))
    count = sum(len(reduce(getattr, path, envelope)) for path in _PATHS[signal])
    _at_most(count, limit // BYTES_PER_RECORD, "records")
    times = _skimmed_times(signal, skimmed, count) if count else None
    return Request(signal, data, hex_ids, _decoded_times(signal, data) if times is None else times)


def from_columns(data: bytes, limit: int) -> Request:
    columns = span_columns.checked(data)
    _at_most(len(columns["kind"]), limit // BYTES_PER_RECORD, "records")
    return Request("traces", b"", False, time_of("traces", columns.__getitem__), columns)


def decode(signal: str, data: bytes, *, json: bool = False, limit: int = Limits().request) -> Request:
    """`limit` is the size in bytes that a request may have, from which its other limits follow."""
    return from_protobuf(signal, to_protobuf(signal, data, limit) if json else data, json, limit)
