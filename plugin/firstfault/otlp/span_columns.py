"""The processor's columns, to the same Arrow arrays that a request in OTLP is decoded to. proto/ has their format."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from google.protobuf.message import DecodeError

from firstfault.base.columns import Array, Coded
from firstfault.errors import InputError
from firstfault.otlp.arrow import coded
from firstfault.v1.columns_pb2 import SpanColumns

_TEXT, _END, _TIME, _SMALL, _TRACE, _SPAN = map(np.dtype, ("<u4", "<i4", "<i8", "u1", "V16", "V8"))
_TABLES = {
    "bytes": {"texts": _SMALL},
    "texts": {"text_ends": _END},
    "spans": {
        "trace_id": _TRACE,
        "span_id": _SPAN,
        "parent_span_id": _SPAN,
        "kind": _SMALL,
        "status_code": _SMALL,
        **dict.fromkeys(("resource", "name", "trace_state", "status_message"), _TEXT),
        **dict.fromkeys(("start_time_unix_nano", "end_time_unix_nano"), _TIME),
        **dict.fromkeys(("attribute_ends", "event_ends", "link_ends"), _END),
    },
    "attributes": {"key": _TEXT, "value": _TEXT},
    "events": {"event_attribute_ends": _END},
    "event attributes": {"event_key": _TEXT, "event_value": _TEXT},
    "links": {"link_trace_id": _TRACE, "link_span_id": _SPAN},
}
_TYPES = {name: kind for table in _TABLES.values() for name, kind in table.items()}
_POINTS_INTO = {name: "text_ends" for name, kind in _TYPES.items() if kind == _TEXT} | {
    "text_ends": "texts",
    "attribute_ends": "key",
    "event_ends": "event_attribute_ends",
    "event_attribute_ends": "event_key",
    "link_ends": "link_span_id",
}
"""The columns that hold places, and a column of the table that those are places in."""

Columns = dict[str, Array]


def checked(data: bytes) -> Columns:
    """Arrow trusts the places that it is given, so every one is checked here."""
    try:
        message = SpanColumns.FromString(data)
        columns = {name: np.frombuffer(getattr(message, name), kind) for name, kind in _TYPES.items()}
    except (DecodeError, ValueError) as error:
        raise InputError(f"not firstfault's span columns: {error}") from None
    for table, names in _TABLES.items():
        if len({len(columns[name]) for name in names}) > 1:
            raise InputError(f"the columns of the {table} differ in length")
    for name, other in _POINTS_INTO.items():
        places, size = columns[name], len(columns[other])
        if places.dtype == _TEXT:
            fits = not len(places) or places.max() < size
        else:
            fits = (
                (places[0] >= 0 and places[-1] == size and (places[1:] >= places[:-1]).all())
                if len(places)
                else not size
            )
        if not fits:
            raise InputError(f"the column {name} points outside {other}")
    return columns


def _joined(parts: Sequence[Columns]) -> Columns:
    def column(name: str) -> Array:
        if name not in _POINTS_INTO:
            return np.concatenate([part[name] for part in parts])
        starts = np.cumsum([0, *(len(part[_POINTS_INTO[name]]) for part in parts)]).tolist()
        return np.concatenate([part[name] + start for part, start in zip(parts, starts, strict=False)])

    return parts[0] if len(parts) == 1 else {name: column(name) for name in _TYPES}


def _offsets(ends: Array) -> Array:
    return np.concatenate([np.zeros(1, np.int32), ends])


def _binary(data: Array, offsets: Array) -> pa.BinaryArray:
    return pa.Array.from_buffers(pa.binary(), len(offsets) - 1, [None, pa.py_buffer(offsets), pa.py_buffer(data)])


def _text_column(columns: Columns, name: str) -> pa.DictionaryArray:
    texts = _binary(columns["texts"], _offsets(columns["text_ends"]))
    return pa.DictionaryArray.from_arrays(columns[name].view(np.int32), texts, safe=False)


def resources(columns: Columns) -> Coded[bytes]:
    return coded(_text_column(columns, "resource"))


def to_arrow(parts: Sequence[Columns]) -> tuple[pa.StructArray, Coded[bytes]]:
    """The spans, and the encoded resource of each."""
    columns = _joined(parts)

    def field(name: str) -> pa.Array:
        if (values := columns[name]).dtype == _TEXT:
            return _text_column(columns, name)
        if values.dtype in (_TRACE, _SPAN):
            return _binary(values.view(np.uint8), np.arange(len(values) + 1, dtype=np.int32) * values.itemsize)
        return pa.array(values)

    def table(**fields: str | pa.Array) -> pa.StructArray:
        arrays = [field(each) if isinstance(each, str) else each for each in fields.values()]
        return pa.StructArray.from_arrays(arrays, names=list(fields))

    def lists(ends: str, **fields: str | pa.Array) -> pa.ListArray:
        return pa.ListArray.from_arrays(_offsets(columns[ends]), table(**fields))

    plain = "trace_id span_id parent_span_id name trace_state kind start_time_unix_nano end_time_unix_nano"
    spans = table(
        **{name: name for name in plain.split()},
        status=table(code="status_code", message="status_message"),
        attributes=lists("attribute_ends", key="key", value="value"),
        events=lists("event_ends", attributes=lists("event_attribute_ends", key="event_key", value="event_value")),
        links=lists("link_ends", trace_id="link_trace_id", span_id="link_span_id"),
    )
    return spans, resources(columns)
