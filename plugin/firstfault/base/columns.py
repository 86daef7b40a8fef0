"""Tables of NumPy columns, and the whole-column operations that every stage uses."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain
from typing import Any, Generic, Self, TypeVar, get_args

import msgspec
import numpy as np
import pyarrow as pa

T = TypeVar("T", bound=Hashable)
U = TypeVar("U", bound=Hashable)
Array = np.ndarray[Any, Any]

MIX = np.uint64(0x9E3779B97F4A7C15)


def indices(rows: Array) -> Array:
    """The rows of a mask. NumPy takes by index several times faster."""
    return rows.nonzero()[0] if rows.dtype == bool else rows


@dataclass(frozen=True)
class Coded(Generic[T]):
    """A column of few distinct values: row i holds values[codes[i]]."""

    codes: Array
    values: Sequence[T]

    @staticmethod
    def of(items: Iterable[U]) -> "Coded[U]":
        index: dict[U, int] = {}
        return Coded(np.array([index.setdefault(item, len(index)) for item in items], np.int32), list(index))

    def take(self, rows: Array | slice) -> "Coded[T]":
        return Coded(_taken(self.codes, rows), self.values)

    def map(self, function: Callable[[T], U]) -> "Coded[U]":
        return Coded.of(map(function, self.values)).take(self.codes)

    def array(self, dtype: type) -> Array:
        return np.array(self.values, dtype).take(self.codes, axis=0)

    def test(self, condition: Callable[[T], object]) -> Array:
        """Whether each row meets the condition."""
        return np.fromiter(map(condition, self.values), bool, len(self.values)).take(self.codes)

    def hashes(self) -> Array:
        """They hold only within one process."""
        return np.fromiter(map(hash, self.values), np.int64, len(self.values)).take(self.codes)

    def tolist(self) -> list[T]:
        return list(map(self.values.__getitem__, self.codes.tolist()))

    def used(self) -> list[T]:
        """The values that some row has."""
        return list(map(self.values.__getitem__, np.bincount(self.codes).nonzero()[0].tolist()))

    def spread(self, rows: Array, size: int, otherwise: T) -> "Coded[T]":
        """A column of `size` that has this one's values at some `rows`."""
        codes = np.full(size, len(self.values), np.int32)
        codes[rows] = self.codes
        return Coded(codes, [*self.values, otherwise])

    def compacted(self) -> "Coded[T]":
        """The same column, with only the values that are in use."""
        return Coded.concatenate([self])

    def ordered(self: "Coded[str]") -> "Coded[str]":
        """The same column, with codes that sort as its values do."""
        values = sorted(self.values)
        rank = dict(zip(values, range(len(values)), strict=True))
        return Coded(np.array([rank[value] for value in self.values], np.int32).take(self.codes), values)

    @staticmethod
    def concatenate(parts: Sequence["Coded[T]"]) -> "Coded[T]":
        """The parts end to end, with only the values that are in use."""
        values = list(chain.from_iterable(part.values for part in parts))
        offsets = accumulate((len(part.values) for part in parts), initial=0)
        codes = np.concatenate([part.codes + np.intp(at) for part, at in zip(parts, offsets, strict=False)])
        recode = np.zeros(len(values), np.int32)
        recode[codes] = 1
        used = recode.nonzero()[0]
        unique = Coded.of(map(values.__getitem__, used.tolist()))
        recode[used] = unique.codes
        return Coded(recode.take(codes), unique.values)


def same(value: T, length: int) -> Coded[T]:
    return Coded(np.zeros(length, np.int32), [value])


def _taken(column: Array, rows: Array | slice) -> Array:
    return column[rows] if isinstance(rows, slice) else column.take(indices(rows), axis=0)


class Table:
    """Base of the dataclasses whose fields are columns of one length."""

    def take(self, rows: Array | slice) -> Self:
        rows = rows if isinstance(rows, slice) else indices(rows)
        return type(self)(*(c.take(rows) if isinstance(c, Coded) else _taken(c, rows) for c in vars(self).values()))

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*(Coded.concatenate(c) if isinstance(c[0], Coded) else np.concatenate(c) for c in columns))

    def state(self) -> dict[str, Any]:
        columns = vars(self.concatenate([self]))
        return {name: vars(column) if isinstance(column, Coded) else column for name, column in columns.items()}

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        def column(name: str, kind: Any) -> Any:
            if not isinstance(stored := state[name], dict):
                return stored
            return Coded(stored["codes"], msgspec.convert(stored["values"], list[get_args(kind)[0]]))  # type: ignore[misc]

        return cls(*(column(name, kind) for name, kind in cls.__annotations__.items()))


def mixed(first: Array, *others: Array) -> Array:
    """One 64-bit hash for each row of some columns of integers."""
    key = first.astype(np.uint64)
    for column in others:
        key ^= key >> np.uint64(29)
        key *= MIX
        key += column.astype(np.uint64)
    return key


def distinct(*columns: Array) -> tuple[Array, Array]:
    """Groups rows of integers, in the order that they come. Returns each group's last row, and each row's group."""
    if not len(columns[0]):
        return np.zeros(0, np.intp), np.zeros(0, np.intp)
    encoded = pa.array(mixed(*columns)).dictionary_encode()
    group = encoded.indices.to_numpy().astype(np.intp)
    row = np.empty(len(encoded.dictionary), np.intp)
    row[group] = np.arange(len(group))
    return row, group


def find(ordered: Array, wanted: Array) -> Array:
    """The place of each wanted key among the ordered ones, or -1. Key 0 is never found."""
    if not len(ordered):
        return np.full(len(wanted), -1)
    order = np.argsort(wanted)  # Searching in order is several times faster than jumping about.
    place = np.empty(len(wanted), np.intp)
    place[order] = np.minimum(np.searchsorted(ordered, wanted.take(order)), len(ordered) - 1)
    return np.where((ordered.take(place) == wanted) & (wanted != 0), place, -1)


def largest(values: Array, where: Array, size: int) -> Array:
    """The largest of the rows of `values` that go to each of `size` places, and at least 0."""
    result = np.zeros((size, values.shape[1]))
    for column in range(values.shape[1]):
        np.maximum.at(result[:, column], where, values[:, column])
    return result


def totals(values: Array, where: Array, size: int) -> Array:
    """The sum of the rows of `values` that go to each of `size` places."""
    return np.stack([np.bincount(where, column, size) for column in values.T], axis=1)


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
    # A column of one value tells no rows apart.
    row, group = distinct(*[column.codes for column in columns if len(column.values) > 1] or [columns[0].codes])
    return Coded(group, list(zip(*(column.take(row).tolist() for column in columns), strict=True)))
