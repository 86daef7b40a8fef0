"""Records that are known to be lost. What is absent from a tick with losses is no evidence of anything."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from firstfault.base.columns import Array, Coded

ANYONE = ""
"""The workload of records that were lost unseen."""
MAX_NAMED = 10_000

Source = tuple[str, str]
"""A signal and a workload."""


class Losses:
    def __init__(self) -> None:
        self.arrived: dict[Source, float] = {}
        """The share of each source's recent records that was kept. It is empty while nothing is being lost."""
        self._ticks: dict[Source, int] = {}
        self._lost, self._kept = Counter[Source](), Counter[Source]()

    def __bool__(self) -> bool:
        return bool(self._ticks)

    def note(self, source: Source, records: int, ticks: int) -> None:
        """The records may belong to any of the next `ticks` to close."""
        if source not in self._ticks and len(self._ticks) >= MAX_NAMED:
            source = source[0], ANYONE
        self._ticks[source] = max(self._ticks.get(source, 0), ticks)
        self._lost[source] += records

    def of(self, signal: str, workload: Coded[str]) -> Array:
        """Whether each row's workload may have lost records of this signal."""
        anyone = (signal, ANYONE) in self._ticks
        return workload.test(lambda name: anyone or (signal, name) in self._ticks)

    def close(self, kept: Mapping[Source, int]) -> None:
        """Ends a tick, of which these records were kept."""
        self._kept.update(kept)
        seen, unseen = self._kept + self._lost, {signal: self._lost[signal, ANYONE] for signal, _ in self._ticks}
        totals = Counter[str]()
        for (signal, _), records in seen.items():
            totals[signal] += records
        self._ticks = {source: ticks - 1 for source, ticks in self._ticks.items() if ticks > 1}
        self.arrived = {
            source: self._kept[source] / records * (1 - unseen.get(source[0], 0) / totals[source[0]])
            for source, records in seen.items()
            if self._ticks
        }
        for counts in (self._lost, self._kept):
            faded = {source: count * 2 // 3 for source, count in counts.items() if self._ticks and count > 1}
            counts.clear()
            counts.update(faded)


class Broods:
    """How many children each operation's spans usually have. A lost child's time would pass for its parent's own."""

    def __init__(self, most: int) -> None:
        self._most, self._fewest = most, dict[tuple[str, ...], float]()

    def complete(self, operation: Coded[tuple[str, ...]], children: Array, counted: Array, doubted: Array) -> Array:
        """False for the `doubted` spans with too few children. Those that are not doubted teach what is enough."""
        size, parents = len(operation.values), np.flatnonzero(counted & (children > 0))
        count, codes = np.bincount(operation.codes, counted, size), operation.codes.take(parents)
        broods = children.take(parents).astype(float)
        mean, square = (np.bincount(codes, each, size) / np.maximum(count, 1) for each in (broods, broods * broods))
        fewest = np.round(mean - np.sqrt(np.maximum(square - mean**2, 0))).tolist()
        if len(self._fewest) > self._most:
            self._fewest.clear()
        trusted = (count > 0) & (np.bincount(operation.codes[doubted], minlength=size) == 0)
        self._fewest.update((operation.values[code], fewest[code]) for code in np.flatnonzero(trusted).tolist())
        if not doubted.any():
            return ~doubted
        needed = np.array([self._fewest.get(*pair) for pair in zip(operation.values, fewest, strict=True)])
        result: Array = ~doubted | (children >= needed[operation.codes])
        return result
