"""Caps on names, so that one noisy source cannot crowd out the rest."""

import math
from collections.abc import Hashable

import numpy as np

from firstfault.base.columns import Coded
from firstfault.base.limits import has_room
from firstfault.base.time import SECOND
from firstfault.summary.lifetimes import CROWDED, RECLAIM_EVERY, RESERVED, Lifetimes

OTHER = "(other)"
EXPIRY = 3600 * SECOND

Group = tuple[str, ...]
"""A workload, and perhaps a part of it."""


class Quota:
    """Admits up to `each` names in a group, and shares out a `total`. A name that is unused gives up its place."""

    def __init__(
        self, lifetimes: Lifetimes, total: int, each: float = math.inf, expiry: int = EXPIRY, reserved: float = RESERVED
    ) -> None:
        """Past the share `reserved` of the total, a workload that is a newcomer gets no place."""
        self._lifetimes, self._each, self._total, self._expiry, self._reserved = (
            lifetimes,
            each,
            total,
            expiry,
            reserved,
        )
        self._groups: dict[Group, dict[Hashable, tuple[int, str]]] = {}
        """When each name was last used, and the instance or workload that used it."""
        self._size = self._swept = 0

    @property
    def _fullness(self) -> float:
        """Only half as many groups fit as names, so that a flood of new groups leaves room for the old to grow."""
        return max(self._size, 2 * len(self._groups)) / self._total

    def _sweep(self, now: int) -> None:
        crowded, finished = self._fullness > CROWDED, self._lifetimes.has_finished
        for group, used in list(self._groups.items()):
            for name, (last, owner) in list(used.items()):
                if now - last >= self._expiry or (crowded and finished(owner)):
                    del used[name]
            if not used:
                del self._groups[group]
        self._size, self._swept = sum(map(len, self._groups.values())), now

    def allows(self, group: Group, name: Hashable, now: int) -> bool:
        waited = abs(now - self._swept)
        if waited > self._expiry // 6 or (waited >= RECLAIM_EVERY and self._fullness > CROWDED):
            self._sweep(now)
        if name in (names := self._groups.get(group, {})):
            return True
        if self._fullness > self._reserved and self._lifetimes.is_newcomer(group[0]):
            return False
        if not names:
            return self._fullness < 1
        return len(names) < self._each and has_room(len(names), self._size, self._total)

    def admit(self, group: Group, name: Hashable, now: int, instance: str = "") -> bool:
        """The name is that `instance`'s if one is given, and else its workload's."""
        if not self.allows(group, name, now):
            return False
        names = self._groups.setdefault(group, {})
        self._size += name not in names
        names[name] = now, instance or group[0]
        return True

    def capped(self, pairs: Coded[tuple[str, ...]], now: int) -> Coded[tuple[str, ...]]:
        """Pairs of a workload and a name, with OTHER for each name that finds no place. The commonest ask first."""
        commonest = sorted(zip((-np.bincount(pairs.codes)).tolist(), pairs.values, strict=True))
        admitted = {pair for _, pair in commonest if self.admit(pair[:1], pair[1], now)}
        return pairs.map(lambda pair: pair if pair in admitted else (pair[0], OTHER))
