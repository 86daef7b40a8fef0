"""Caps on names, so that one noisy source cannot crowd out the rest."""

from collections.abc import Hashable

from firstfault.otlp.columns import SECOND

OTHER = "(other)"
EXPIRY = 3600 * SECOND


class Quota:
    """Admits up to `limit` names in each group. A name unused for an hour gives up its place."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self._groups: dict[Hashable, dict[str, int]] = {}
        self._swept = 0

    def admit(self, group: Hashable, name: str, now: int) -> bool:
        if now - self._swept > EXPIRY // 6:
            kept = {g: {n: t for n, t in names.items() if now - t < EXPIRY} for g, names in self._groups.items()}
            self._groups, self._swept = {group: names for group, names in kept.items() if names}, now
        names = self._groups.setdefault(group, {})
        if name not in names and len(names) >= self.limit:
            return False
        names[name] = now
        return True
