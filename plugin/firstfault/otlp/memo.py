"""A cache that is bounded in bytes, since its keys are whatever was sent."""

from collections.abc import Callable, Hashable
from typing import TypeVar

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")
_ENTRY = 400


def _bytes_in(key: object) -> int:
    if isinstance(key, tuple | frozenset):
        return sum(map(_bytes_in, key))
    return len(key) + 40 if isinstance(key, bytes) else 0


class _Memo(dict[K, V]):
    def __init__(self, function: Callable[[K], V], limit: int) -> None:
        self._function, self._limit, self._size = function, limit, 0

    def __missing__(self, key: K) -> V:
        value = self[key] = self._function(key)
        self._size += _ENTRY + _bytes_in(key)
        if self._size > self._limit:
            self.clear()
            self._size = 0
        return value


def memo(mib: int) -> Callable[[Callable[[K], V]], Callable[[K], V]]:
    return lambda function: _Memo(function, mib << 20).__getitem__
