"""The one decoder: the bytes of an export request to Arrow."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import ptars
import pyarrow as pa
from google.protobuf import message_factory

from firstfault.errors import InputError, TooLargeError
from firstfault.limits import Limits
from firstfault.otlp import from_json
from firstfault.otlp.arrow import numbers
from firstfault.otlp.columns import Array
from firstfault.otlp.schema import REQUESTS, slim

# Two bytes can hold an empty span, so the size of a request does not bound what it takes once it is decoded.
BYTES_PER_RECORD, BYTES_PER_OBJECT, BYTES_PER_FIELD = 256, 64, 32
_TAGS = {"traces": b"\x0a\x12\x4a\x6a", "logs": b"\x0a\x12", "metrics": b"\x0a\x12\x3a\x4a"}
"""The bytes with which an item of any repeated field begins. A tag that is padded has its top bit set too."""


@dataclass(frozen=True)
class Request:
    signal: str
    batch: pa.RecordBatch
    hex_ids: bool
    size: int
    times: Array
    """The time of each record."""


@cache
def codec(signal: str) -> Any:
    descriptor = slim(REQUESTS[signal])
    return ptars.HandlerPool([descriptor.file]).get_for_message(descriptor)


@cache
def _checker(signal: str) -> Any:
    return message_factory.GetMessageClass(slim(REQUESTS[signal], repeated=False))


def _at_most(count: int, most: int, things: str) -> None:
    if count > most:
        raise TooLargeError(f"it has over {most:,} {things}")


def check_fields(signal: str, data: bytes, limit: int) -> None:
    if len(data) > 2 * (most := limit // BYTES_PER_FIELD):
        tags = _TAGS[signal] + bytes(tag | 0x80 for tag in _TAGS[signal])
        _at_most(len(data) - len(data.translate(None, tags)), most, "fields")


def _times(signal: str, batch: pa.RecordBatch) -> Array:
    items = batch.column(0).values.field(1).values.field(0).values
    if signal == "metrics":
        kinds = [column for column in items.flatten() if pa.types.is_struct(column.type)]
        return numbers(pa.concat_arrays([each.field("data_points").values.field("time_unix_nano") for each in kinds]))
    if signal == "traces":
        return np.maximum(numbers(items.field("start_time_unix_nano")), numbers(items.field("end_time_unix_nano")))
    time = numbers(items.field("time_unix_nano"))
    return np.where(time > 0, time, numbers(items.field("observed_time_unix_nano")))


def to_protobuf(signal: str, data: bytes, limit: int) -> bytes:
    _at_most(data.count(b"{"), limit // BYTES_PER_OBJECT, "JSON objects")
    try:
        return from_json.to_protobuf(signal, data)
    except Exception as error:  # Two libraries read it, and each has errors of several classes.
        raise InputError(f"not OTLP {signal} in JSON: {str(error)[:200]}") from None


def from_protobuf(signal: str, data: bytes, hex_ids: bool, limit: int) -> Request:
    check_fields(signal, data, limit)
    try:
        # ptars follows nested groups until its stack overflows. protobuf's own parser stops at a depth of 100.
        _checker(signal).FromString(data)
        batch = codec(signal).list_to_record_batch([data])
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # A Rust panic is no Exception.
        raise InputError(f"not OTLP {signal} in protobuf: {error}") from None
    times = _times(signal, batch)
    _at_most(len(times), limit // BYTES_PER_RECORD, "records")
    return Request(signal, batch, hex_ids, len(data), times)


def decode(signal: str, data: bytes, *, json: bool = False, limit: int = Limits().request) -> Request:
    """`limit` is the size in bytes that a request may have, from which its other limits follow."""
    return from_protobuf(signal, to_protobuf(signal, data, limit) if json else data, json, limit)
