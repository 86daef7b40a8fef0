"""Whole-column operations that the three signals share."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Self, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

T = TypeVar("T", bound=Hashable)
U = TypeVar("U", bound=Hashable)
Array = np.ndarray[Any, Any]

SECOND = 10**9
MINUTE = 60 * SECOND
MIX = np.uint64(0x9E3779B97F4A7C15)
_ZERO = pa.scalar(0, pa.int64())
_NIBBLE = np.zeros(256, np.uint8)
_NIBBLE[list(b"0123456789abcdefABCDEF")] = [*range(16), *range(10, 16)]


@dataclass(frozen=True)
class Coded(Generic[T]):
    """A column of few distinct values: row i holds values[codes[i]]."""

    codes: Array
    values: Sequence[T]

    def take(self, rows: Array | slice) -> "Coded[T]":
        return Coded(self.codes[rows], self.values)

    def map(self, function: Callable[[T], U]) -> "Coded[U]":
        index: dict[U, int] = {}
        codes = np.array([index.setdefault(function(value), len(index)) for value in self.values], np.int32)
        return Coded(codes[self.codes], list(index))

    def array(self, dtype: type) -> Array:
        return np.array(self.values, dtype)[self.codes]

    @staticmethod
    def concatenate(parts: Sequence["Coded[T]"]) -> "Coded[T]":
        """The parts end to end, with only the values that are in use."""
        index: dict[T, int] = {}
        columns = []
        for part in parts:
            recode = np.zeros(len(part.values), np.int32)
            recode[part.codes] = 1
            used = np.flatnonzero(recode)
            recode[used] = [index.setdefault(part.values[code], len(index)) for code in used.tolist()]
            columns.append(recode[part.codes])
        return Coded(np.concatenate(columns), list(index))


class Table:
    """Base of the dataclasses whose fields are columns of one length."""

    def take(self, rows: Array | slice) -> Self:
        return type(self)(*(c.take(rows) if isinstance(c, Coded) else c[rows] for c in vars(self).values()))

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*(Coded.concatenate(c) if isinstance(c[0], Coded) else np.concatenate(c) for c in columns))


def coded(column: pa.ChunkedArray) -> Coded[bytes]:
    encoded = pc.dictionary_encode(column, null_encoding="encode").combine_chunks()
    return Coded(encoded.indices.to_numpy(), [value or b"" for value in encoded.dictionary.to_pylist()])


def distinct(*columns: Array) -> tuple[Array, Array]:
    """Groups rows of non-negative integers. Returns one row of each group, and each row's group."""
    key = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        key = (key ^ (key >> np.uint64(29))) * MIX + column.astype(np.uint64)
    encoded = pc.dictionary_encode(key)
    group = encoded.indices.to_numpy()
    row = np.empty(len(encoded.dictionary), np.intp)
    row[group] = np.arange(len(key))
    return row, group


def fairly(owners: Array, limit: int) -> Array:
    """Chooses up to `limit` rows. The owners with the most lose their last ones, and the others lose none."""
    if len(owners) <= limit:
        return np.ones(len(owners), bool)
    order = np.argsort(owners, kind="stable")
    rank = np.empty(len(owners), np.intp)
    rank[order] = np.arange(len(owners)) - np.searchsorted(owners[order], owners[order])
    chosen: Array = rank < np.searchsorted(np.bincount(rank).cumsum(), limit, "right")
    return chosen


def zipped(*columns: Coded[Any]) -> Coded[tuple[Any, ...]]:
    row, group = distinct(*(column.codes for column in columns))
    parts = ([column.values[code] for code in column.codes[row].tolist()] for column in columns)
    return Coded(group, list(zip(*parts, strict=True)))


def field(column: pa.ChunkedArray, name: str) -> pa.ChunkedArray:
    return pc.struct_field(column, name)


def numbers(column: pa.ChunkedArray) -> Array:
    """Integers as int64, with absent ones as 0, protobuf's default."""
    if not column.null_count:
        return np.asarray(column).astype(np.int64)
    result: Array = pc.coalesce(column.cast(pa.int64(), safe=False), _ZERO).to_numpy()
    return result


def children(column: pa.ChunkedArray, name: str) -> tuple[pa.ChunkedArray, Array]:
    """The items of a repeated field, and the row that each came from."""
    lists = field(column, name)
    return pc.list_flatten(lists), np.repeat(np.arange(len(lists)), numbers(pc.list_value_length(lists)))


def records(batches: Sequence[pa.RecordBatch], scopes: str, name: str) -> tuple[pa.ChunkedArray, Coded[bytes]]:
    """The spans, log records or metrics of some requests, and the encoded resource of each."""
    resources = pc.list_flatten(pa.chunked_array([batch.column(0) for batch in batches]))
    scope, resource_row = children(resources, scopes)
    items, scope_row = children(scope, name)
    return items, coded(field(resources, "resource")).take(resource_row[scope_row])


def ids(column: pa.ChunkedArray, size: int, hex_ids: bool) -> Array:
    """Ids of `size` bytes as rows of 64-bit words. An id of another length is absent, which is 0."""
    width = size * 2 if hex_ids else size
    valid = numbers(pc.binary_length(column)) == width
    words = np.zeros((len(column), size // 8), np.uint64)
    if valid.any():
        fixed = (column if valid.all() else column.filter(valid)).cast(pa.binary(width)).combine_chunks()
        data: Array = np.frombuffer(fixed.buffers()[1], np.uint8, len(fixed) * width, fixed.offset * width)
        if hex_ids:
            data = _NIBBLE[data[0::2]] << 4 | _NIBBLE[data[1::2]]
        words[valid] = data.view(">u8").reshape(len(fixed), -1)
    return words


def span_key(trace: Array, span: Array) -> Array:
    """One number for a span of a trace, or 0 where the span id is absent."""
    return np.where(span[:, 0] == 0, 0, (trace[:, 0] * MIX + trace[:, 1]) * MIX + span[:, 0])


class Attributes:
    """The encoded values of a few keys, found in one pass over the attributes of many records."""

    def __init__(self, owners: pa.ChunkedArray, keys: Sequence[bytes]) -> None:
        pairs, owner = children(owners, "attributes")
        found = pc.index_in(field(pairs, "key"), pa.array(keys, pa.binary())).combine_chunks()
        wanted = found.is_valid()
        self._values = field(pairs, "value").filter(wanted).combine_chunks()
        self._key, self._owner = found.drop_null().to_numpy(), owner[wanted.to_numpy(zero_copy_only=False)]
        self._keys, self._size = keys, len(owners)

    def first(self, keys: Sequence[bytes], where: Array | None = None, part: str = "") -> Coded[bytes]:
        """The value of the first of `keys` that each record has, or the `part` of it that a pattern captures."""
        places = np.concatenate([np.flatnonzero(self._key == self._keys.index(key)) for key in reversed(keys)])
        if where is not None:
            places = places[where[self._owner[places]]]
        if not len(places):
            return Coded(np.zeros(self._size, np.int32), [b""])
        values = pa.chunked_array([self._values.take(places)])
        found = coded(field(pc.extract_regex(values, part), "part") if part else values)
        codes = np.full(self._size, len(found.values), np.int32)
        codes[self._owner[places]] = found.codes
        return Coded(codes, [*found.values, b""])
