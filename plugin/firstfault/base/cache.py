"""The process's caches. Their keys are whatever was sent, so they share a budget of bytes."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, Generic, TypeVar

from cachetools import FIFOCache

from firstfault.base.limits import Limits, bytes_in

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")
ENTRY_BYTES = 300
"""The bytes that a cache needs to list one entry."""


class Cache(Generic[K, V]):
    """Only one thread at a time may use it."""

    def __init__(self, share: float) -> None:
        """The shares of all caches add up to about 1."""
        self._share = share
        self.fit(_budget)
        _caches.append(self)

    def fit(self, budget: int) -> None:
        self._entries: FIFOCache[K, tuple[V, int]] = FIFOCache(budget * self._share, getsizeof=lambda entry: entry[1])

    def get(self, key: K, otherwise: Callable[[K], V]) -> V:
        try:
            return self._entries[key][0]
        except KeyError:
            pass
        return otherwise(key)

    def put(self, key: K, value: V) -> V:
        if (size := ENTRY_BYTES + bytes_in(key) + bytes_in(value)) < self._entries.maxsize:
            self._entries[key] = value, size
        return value


_caches: list[Cache[Any, Any]] = []
_budget = Limits().cached


def fit_caches(limits: Limits) -> None:
    global _budget
    if _budget != limits.cached:
        _budget = limits.cached
        for cache in _caches:
            cache.fit(_budget)


def memo(share: float) -> Callable[[Callable[[K], V]], Callable[[K], V]]:
    def decorate(function: Callable[[K], V]) -> Callable[[K], V]:
        cache = Cache[K, V](share)
        return partial(cache.get, otherwise=lambda key: cache.put(key, function(key)))

    return decorate
