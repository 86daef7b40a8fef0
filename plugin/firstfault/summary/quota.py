"""Caps on names, so that one noisy source cannot crowd out the rest."""

import math
from collections.abc import Hashable

from firstfault.limits import has_room
from firstfault.otlp.columns import SECOND

OTHER = "(other)"
EXPIRY = 3600 * SECOND


class Quota:
    """Admits up to `each` names in a group, and shares out a `total`. A name that is unused gives up its place."""

    def __init__(self, each: float = math.inf, total: float = math.inf, expiry: int = EXPIRY) -> None:
        self._each, self._total, self._expiry = each, total, expiry
        self._groups: dict[Hashable, dict[Hashable, int]] = {}
        self._size = self._swept = 0

    def allows(self, group: Hashable, name: Hashable, now: int) -> bool:
        if abs(now - self._swept) > self._expiry // 6:
            kept = {g: {n: t for n, t in used.items() if now - t < self._expiry} for g, used in self._groups.items()}
            self._groups, self._swept = {group: names for group, names in kept.items() if names}, now
            self._size = sum(map(len, self._groups.values()))
        if (names := self._groups.get(group)) is None:
            # A flood of new groups leaves room for the old ones to grow.
            return len(self._groups) < self._total / 2 and self._size < self._total
        return name in names or (len(names) < self._each and has_room(len(names), self._size, self._total))

    def admit(self, group: Hashable, name: Hashable, now: int) -> bool:
        if not self.allows(group, name, now):
            return False
        names = self._groups.setdefault(group, {})
        self._size += name not in names
        names[name] = now
        return True
