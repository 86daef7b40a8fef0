"""Records that wait for their tick to close."""

from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np

from firstfault.otlp.columns import SECOND, Array
from firstfault.otlp.logs import Logs
from firstfault.otlp.points import Points
from firstfault.otlp.records import SIGNALS, Records

MAX_BUFFERED = 2_000_000
MAX_SOURCES_NAMED = 1000
EARLIEST = 946_684_800 * SECOND  # The year 2000.
LATEST = 7_258_118_400 * SECOND  # The year 2200.
POINT_GRACE = 120 * SECOND


class Counts:
    """What became of every record."""

    def __init__(self) -> None:
        self.accepted = Counter(dict.fromkeys(SIGNALS.values(), 0))
        self.dropped: Counter[str] = Counter()
        self.sources: Counter[tuple[str, str]] = Counter()
        """Dropped records by reason and instance name."""

    def drop(self, reason: str, records: Records, where: Array) -> None:
        if count := int(where.sum()):
            self.dropped[reason] += count
            sources = records.instance
            for source, dropped in zip(sources.values, np.bincount(sources.codes[where]).tolist(), strict=False):
                if dropped and (len(self.sources) < MAX_SOURCES_NAMED or (reason, source.name) in self.sources):
                    self.sources[reason, source.name] += dropped


class Buffer:
    def __init__(self, tick: int, counts: Counts) -> None:
        self.tick = tick
        self.closed = 0
        """The end of the last tick that was taken out."""
        self.size = 0
        self.parts: dict[int, list[Records]] = defaultdict(list)
        """Records by the end of their tick."""
        self._counts = counts
        self._recent = 0

    def add(self, records: Records, latest: int = LATEST, arrival: int = 0) -> Array:
        """Files the records by their own times, and returns the times of those that were kept."""
        self._counts.accepted[SIGNALS[type(records)]] += len(records.time)
        if (dated := records.time[records.time >= EARLIEST]).size:
            self._recent = int(dated[len(dated) // 2])
        if isinstance(records, Logs):
            # A log with no time arrived with the data around it, which may be old data sent quickly.
            now = max(min(self._recent, latest), self.closed) or arrival
            records = replace(records, time=np.where(records.time == 0, now, records.time))
        time = records.time
        undated, future = time < EARLIEST, time > latest
        # A metric is often stamped when it was measured, well before it was sent, and is still worth having.
        late = ~undated & (time < self.closed - (POINT_GRACE if isinstance(records, Points) else 0))
        for reason, where in (("undated", undated), ("future", future), ("late", late)):
            self._counts.drop(reason, records, where)
        rows = np.flatnonzero(~(undated | future | late))
        ticks = np.maximum(time[rows], self.closed) // self.tick
        if len(rows) == len(time) and ticks.min() == ticks.max():
            self.parts[int(ticks[0] + 1) * self.tick].append(records)
        elif len(rows):
            order = np.argsort(ticks, kind="stable")
            for group in np.split(order, np.flatnonzero(np.diff(ticks[order])) + 1):
                self.parts[int(ticks[group[0]] + 1) * self.tick].append(records.take(rows[group]))
        self.size += len(rows)
        kept: Array = time[rows]
        return kept

    def pop(self, end: int) -> list[Records]:
        parts = self.parts.pop(end)
        self.size -= sum(len(part.time) for part in parts)
        self.closed = end
        return parts
