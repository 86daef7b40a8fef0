"""Records that wait for their tick to close."""

from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np

from firstfault.limits import Limits
from firstfault.otlp.columns import MINUTE, SECOND, Array, distinct
from firstfault.otlp.logs import Logs
from firstfault.otlp.points import Points
from firstfault.otlp.records import SIGNALS, Records
from firstfault.otlp.spans import Spans
from firstfault.summary.losses import Source
from firstfault.summary.quota import Quota

MAX_SOURCES_NAMED = 1000
EARLIEST = 946_684_800 * SECOND  # The year 2000.
LATEST = 7_258_118_400 * SECOND  # The year 2200.
POINT_GRACE = 120 * SECOND
DISTINCT = 4
"""A name or line that is unlike the others takes about as much room, and work, as this many more records."""


def untimely(signal: str, times: Array, closed: int, latest: int) -> dict[str, Array]:
    """The records that cannot be filed, by reason. A log without a time is given one."""
    undated, timed = times < EARLIEST, (times != 0) | (signal != "logs")
    # A metric is often stamped when it was measured, well before it was sent, and is still worth having.
    late = ~undated & (times < closed - POINT_GRACE * (signal == "metrics"))
    return {"undated": undated & timed, "future": times > latest, "late": late}


def tally(records: Records, each_new: int = 0) -> Counter[Source]:
    """The records of each workload, with `each_new` more for each different name, line or stream among them."""
    owner = records.instance.map(lambda instance: (SIGNALS[type(records)], instance.workload))
    counts = np.bincount(owner.codes, minlength=len(owner.values))
    if each_new:
        if isinstance(records, Points):
            named = records.stream
        else:
            named = (records.operation if isinstance(records, Spans) else records.line).codes
        counts += each_new * np.bincount(owner.codes[distinct(named)[0]], minlength=len(counts))
    return +Counter(dict(zip(owner.values, counts.tolist(), strict=True)))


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
                if dropped:
                    self.sources[reason, source.name] += dropped
            if len(self.sources) > MAX_SOURCES_NAMED:
                self.sources = Counter(dict(self.sources.most_common(MAX_SOURCES_NAMED // 2)))


class Buffer:
    def __init__(self, tick: int, counts: Counts, limits: Limits) -> None:
        self.tick = tick
        self.closed = 0
        """The end of the last tick that was taken out."""
        self.size = 0
        self.parts: dict[int, list[Records]] = defaultdict(list)
        """Records by the end of their tick."""
        self._counts = counts
        self._recent = self._recent_arrival = 0
        self._instances = Quota(total=limits.instances, expiry=10 * MINUTE)
        self._weighed: dict[int, tuple[int, Counter[str]]] = {}

    def add(self, records: Records, latest: int = LATEST, arrival: int = 0) -> Array:
        """Files the records by their own times, and returns the times of those that were kept."""
        signal = SIGNALS[type(records)]
        self._counts.accepted[signal] += len(records.time)
        if (dated := records.time[(records.time >= EARLIEST) & (records.time <= latest)]).size:
            self._recent, self._recent_arrival = int(dated[len(dated) // 2]), arrival
        if isinstance(records, Logs):
            # A log with no time arrived with the data around it, which may be old data sent quickly.
            now = max(self._recent + arrival - self._recent_arrival, self.closed)
            records = replace(records, time=np.where(records.time == 0, now or 1, records.time))
        time, unfit = records.time, np.zeros(len(records.time), bool)
        reasons = untimely(signal, time, self.closed, latest)
        crowded = records.instance.map(lambda each: not self._instances.admit(each.workload, each.id, self._recent))
        if any(crowded.values):
            reasons["too_many_instances"] = crowded.array(bool)
        for reason, where in reasons.items():
            self._counts.drop(reason, records, where & ~unfit)
            unfit |= where
        rows = np.flatnonzero(~unfit)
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
        self.closed = end
        return self.remove(end)

    def remove(self, end: int) -> list[Records]:
        parts = self.parts.pop(end)
        self.size -= sum(len(part.time) for part in parts)
        self._weighed.pop(end, None)
        return parts

    def held(self, since: int) -> Counter[str]:
        """The room that each workload takes in the ticks that end after `since`, counted in records."""
        total = Counter[str]()
        for end in [end for end in self.parts if end > since]:
            weighed, weights = self._weighed.get(end, (0, Counter()))
            for part in self.parts[end][weighed:]:
                weights.update({workload: weight for (_, workload), weight in tally(part, DISTINCT).items()})
            self._weighed[end] = len(self.parts[end]), weights
            total.update(weights)
        return total
