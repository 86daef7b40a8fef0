"""Records that wait for their tick to close."""

from collections import Counter, defaultdict
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from firstfault.base.columns import Array, Coded, distinct
from firstfault.base.limits import RECORD_BYTES, Limits, bytes_in
from firstfault.base.time import MINUTE, SECOND
from firstfault.conventions.logs import Logs
from firstfault.conventions.points import Points
from firstfault.conventions.records import SIGNALS, Records
from firstfault.conventions.spans import Spans
from firstfault.summary.directory.churn import Churn
from firstfault.summary.lifetimes import Lifetimes
from firstfault.summary.losses import Source
from firstfault.summary.quota import Quota

MAX_SOURCES_NAMED = 1000
EARLIEST = 946_684_800 * SECOND  # The year 2000.
LATEST = 7_258_118_400 * SECOND  # The year 2200.
GRACE = 120 * SECOND
"""A record whose tick has closed joins the next one, if it is no later than this."""
DISTINCT = 4
"""A name or line that is unlike the others takes about as much work as this many more records."""
_PER_VALUE = 200
"""Bytes that go with each different value, besides its text: its rows in a summary, and its place in lists."""


def untimely(signal: str, times: Array, closed: int, latest: int) -> dict[str, Array]:
    """The records that cannot be filed, by reason. A log without a time is given one."""
    undated, timed = times < EARLIEST, (times != 0) | (signal != "logs")
    return {"undated": undated & timed, "future": times > latest, "late": ~undated & (times < closed - GRACE)}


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


def _text_in(records: Records) -> int:
    """The room that names, lines and labels take, counted in records."""
    columns = (column for name, column in vars(records).items() if isinstance(column, Coded) and name != "instance")
    values = [value for column in columns for value in column.values]
    return (sum(map(bytes_in, values)) + _PER_VALUE * (len(values) + len(records.instance.values))) // RECORD_BYTES


class Dropper(NamedTuple):
    """A sender of records that were dropped."""

    reason: str
    signal: str
    service: str
    instance: str


class Counts:
    """What became of every record."""

    def __init__(self) -> None:
        self.accepted = Counter(dict.fromkeys(SIGNALS.values(), 0))
        self.dropped: Counter[str] = Counter()
        self.sources: Counter[Dropper] = Counter()

    def drop(self, reason: str, records: Records, where: Array) -> None:
        if count := int(where.sum()):
            self.dropped[reason] += count
            sources = records.instance
            for source, dropped in zip(sources.values, np.bincount(sources.codes[where]).tolist(), strict=False):
                if dropped:
                    self.sources[Dropper(reason, SIGNALS[type(records)], source.service, source.name)] += dropped
            if len(self.sources) > MAX_SOURCES_NAMED:
                self.sources = Counter(dict(self.sources.most_common(MAX_SOURCES_NAMED // 2)))


class Buffer:
    def __init__(self, tick: int, counts: Counts, limits: Limits, lifetimes: Lifetimes, churn: Churn) -> None:
        self.tick, self._churn = tick, churn
        self.closed = 0
        """The end of the last tick that was taken out."""
        self.size = 0
        """The records that wait, with their text counted as more records."""
        self._text: Counter[int] = Counter()
        self.parts: dict[int, list[Records]] = defaultdict(list)
        """Records by the end of their tick."""
        self._counts = counts
        self._recent = self._recent_arrival = 0
        # None of it is reserved, because a workload that is never let in could never be seen to last.
        self._instances = Quota(lifetimes, limits.instances, expiry=10 * MINUTE, reserved=1)
        self._weighed: dict[int, tuple[int, Counter[str]]] = {}

    def add(self, records: Records, latest: int = LATEST, arrival: int = 0) -> Records:
        """Files the records by their own times, and returns those that were kept."""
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
        admit, counted = self._instances.admit, records.instance.map(self._churn.pooled)
        crowded = counted.map(
            lambda each: not (each.is_pool or admit((each.workload,), each.id, self._recent, each.id))
        )
        if any(crowded.values):
            reasons["too_many_instances"] = crowded.array(bool)
        for reason, where in reasons.items():
            self._counts.drop(reason, records, where & ~unfit)
            unfit |= where
        if unfit.any():
            records = type(records).concatenate([records.take(~unfit)])  # type: ignore[list-item]
        if len(records.time):
            self._file(records)
        return records

    def _file(self, records: Records) -> None:
        ends = (np.maximum(records.time, self.closed) // self.tick + 1) * self.tick
        if ends.min() == (last := int(ends.max())):
            self.parts[last].append(records)
        else:
            order = np.argsort(ends, kind="stable")
            for group in np.split(order, np.flatnonzero(np.diff(ends[order])) + 1):
                self.parts[int(ends[group[0]])].append(records.take(group))
        # The parts share their text, which is held until the last of them is taken out.
        self._text[last] += (text := _text_in(records))
        self.size += len(ends) + text

    def pop(self, end: int) -> list[Records]:
        self.closed = end
        return self.remove(end)

    def remove(self, end: int) -> list[Records]:
        parts = self.parts.pop(end)
        self.size -= sum(len(part.time) for part in parts) + self._text.pop(end, 0)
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
