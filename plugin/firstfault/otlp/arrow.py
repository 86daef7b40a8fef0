"""The decoder's Arrow arrays to columns, in the ways that the three signals share."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from firstfault.base.columns import MIX, Array, Coded, same

_ZERO = pa.scalar(0, pa.int64())
_MOST_KEYS = 300
"""Past so many different keys in one lot, no more are offered to a test."""
_NIBBLE = np.zeros(256, np.uint8)
_NIBBLE[list(b"0123456789abcdefABCDEF")] = [*range(16), *range(10, 16)]


def _by_value(column: pa.Array, code: Callable[[pa.Array], Coded[bytes]]) -> Coded[bytes]:
    """The processor's columns are coded already, among many texts that they do not use."""
    if not isinstance(column, pa.DictionaryArray):
        return code(column)
    places = column.indices.to_numpy().astype(np.intp)
    recode = np.zeros(len(column.dictionary), np.int32)
    recode[places] = 1
    used = recode.nonzero()[0]
    found = code(column.dictionary.take(used))
    recode[used] = found.codes
    return Coded(recode.take(places), found.values)


def coded(column: pa.Array, convert: Callable[[pa.Array], pa.Array] | None = None) -> Coded[bytes]:
    """`convert` is applied to the distinct values alone."""
    if isinstance(column, pa.DictionaryArray):
        return _by_value(column, partial(coded, convert=convert))
    if column.null_count == len(column):
        return same(b"", len(column))
    encoded = column.dictionary_encode(null_encoding="encode")
    if convert:
        return coded(convert(encoded.dictionary)).take(encoded.indices.to_numpy())
    return Coded(encoded.indices.to_numpy(), [value or b"" for value in encoded.dictionary.to_pylist()])


def captured(column: pa.Array, pattern: str) -> pa.Array:
    """What the one named group of an RE2 pattern finds in each value."""
    return pc.extract_regex(column, pattern).flatten()[0]


def numbers(column: pa.Array) -> Array:
    """Integers as int64, with absent ones as 0, protobuf's default."""
    if column.null_count:
        column = pc.coalesce(column.cast(pa.int64(), safe=False), _ZERO)
    result: Array = column.to_numpy(zero_copy_only=False).astype(np.int64)
    return result


def children(column: pa.StructArray, name: str) -> tuple[pa.Array, Array]:
    """The items of a repeated field, and the row that each came from."""
    lists = column.field(name)
    return lists.values, np.repeat(np.arange(len(lists)), np.diff(lists.offsets.to_numpy()))


def records(resources: pa.StructArray, scopes: str, name: str) -> tuple[pa.StructArray, Coded[bytes]]:
    """The spans, log records or metrics of some resources, and the encoded resource of each."""
    scope, resource_row = children(resources, scopes)
    items, scope_row = children(scope, name)
    return items, coded(resources.field("resource")).take(resource_row).take(scope_row)


def ids(column: pa.BinaryArray, size: int, hex_ids: bool) -> Array:
    """Ids of `size` bytes as rows of 64-bit words. An id of another length is absent, which is 0."""
    width = size * 2 if hex_ids else size
    valid = numbers(pc.binary_length(column)) == width
    words = np.zeros((len(column), size // 8), np.uint64)
    if count := np.count_nonzero(valid):
        if column.total_values_length != count * width:
            column = column.filter(valid)
        data: Array = np.frombuffer(column.buffers()[2], np.uint8, count * width)
        if hex_ids:
            data = _NIBBLE.take(data[0::2]) << 4 | _NIBBLE.take(data[1::2])
        words[slice(None) if count == len(valid) else valid.nonzero()[0]] = data.view(">u8").reshape(count, -1)
    return words


def span_key(trace: Array, span: Array) -> Array:
    """One number for a span of a trace, or 0 where the span id is absent."""
    return np.where(span[:, 0] == 0, 0, (trace[:, 0] * MIX + trace[:, 1]) * MIX + span[:, 0])


class Attributes:
    """The encoded values of a few keys, found in one pass over the attributes of many records."""

    def __init__(
        self, owners: pa.StructArray, keys: Sequence[bytes], wanted: Callable[[bytes], bool] = lambda _: False
    ) -> None:
        """Any other key that is `wanted` is found too."""
        lists = owners.field("attributes")
        found = coded(lists.values.field("key"))
        self.keys = [*keys, *sorted(filter(wanted, set(found.values[:_MOST_KEYS]) - set(keys)))]
        """The keys that can be asked for."""
        numbers = {key: number for number, key in enumerate(self.keys)}
        key = np.array([numbers.get(each, -1) for each in found.values], np.int32).take(found.codes)
        self._places = (key >= 0).nonzero()[0]
        self._key = key.take(self._places)
        self._owner = np.searchsorted(lists.offsets.to_numpy(), self._places, "right") - 1
        self._values, self._size = lists.values.field("value"), len(owners)

    def first(
        self, keys: Sequence[bytes], where: Array | None = None, code: Callable[[pa.Array], Coded[bytes]] = coded
    ) -> Coded[bytes]:
        """The value of the first of `keys` that each record has."""
        rows = np.concatenate([(self._key == self.keys.index(key)).nonzero()[0] for key in reversed(keys)])
        if where is not None:
            rows = rows[where[self._owner[rows]]]
        if not len(rows):
            return same(b"", self._size)
        return _by_value(self._values.take(self._places[rows]), code).spread(self._owner[rows], self._size, b"")
