"""Clocks that are a minute or more off, found by comparing records with those that came just before and after them.

Unlike `parentage`, it needs no calls between instances, and so it also serves those that send only logs or metrics. But
a delay can look just like a slow clock, so all that it gives is an `Estimate`.
"""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from firstfault.base.columns import Array, Coded, Table
from firstfault.base.time import SECOND
from firstfault.conventions.instance import Instance
from firstfault.conventions.records import Records
from firstfault.conventions.spans import Spans
from firstfault.doctor.parentage import REMEMBERED, Estimate, Tracing

MAX_RUNS, MAX_LOTS, MAX_NAMED = 20_000, 2000, 50
NEIGHBOURS, ENOUGH, AGREEING = 25, 5, 0.8
LEAST_SKEW = 60
"""Seconds. Exports that come once a minute hide anything less."""
LONGEST_DELAY = 180
"""Seconds for which tail sampling and batching may hold one instance's records, and not another's."""
SCATTER = 30
"""Seconds within which half of a run's neighbours agree, if the records are in the order of their arrival."""


@dataclass(frozen=True)
class _Runs(Table):
    """Each row is a stretch of records from one instance, in the order in which they were read."""

    instance: Coded[Instance]
    newest: Array
    arrival: Array


class _Side(NamedTuple):
    """What most clocks show on one side of each run, in seconds. Where they are evenly split, it is a range."""

    low: Array
    high: Array
    agreed: Array


class _Reading(NamedTuple):
    """What one signal says of one clock."""

    instance: Instance
    lead: float
    """Seconds, or 0 if its records are on time."""
    beyond_delay: bool


def _medians(rows: Array) -> tuple[Array, Array]:
    """The lower and the upper median of each row, less its NaNs."""
    ordered, count, row = np.sort(rows), np.isfinite(rows).sum(axis=1), np.arange(len(rows))
    return ordered[row, (count - 1) // 2], ordered[row, count // 2]


def _before(codes: Array, time: Array, arrival: Array, stream: Array) -> _Side:
    """Each instance has one vote, however much it sends. So has the run's own, and so has the sidecar's clock."""
    row, order = np.arange(len(codes))[:, None], np.argsort(codes, kind="stable")
    again, repeats = np.full(len(codes), len(codes)), np.diff(codes[order]) == 0
    again[order[:-1][repeats]] = order[1:][repeats]
    near = np.maximum(row - np.arange(NEIGHBOURS + 1), 0)
    votes = (np.arange(NEIGHBOURS + 1) <= row) & (again[near] > row) & (stream[near] == stream[row])
    times = np.column_stack([np.where(votes, time[near], np.nan), arrival])
    low, high = _medians(times)
    scatter, _ = _medians(np.abs(times - low[:, None]))
    return _Side(low, high, (np.isfinite(times).sum(axis=1) >= 3) & (scatter <= SCATTER))


def _readings(lots: Sequence[_Runs], signal: type) -> Iterator[_Reading]:
    runs, live = _Runs.concatenate(lots), bool(lots[0].arrival[0])
    codes, time = runs.instance.codes, runs.newest / SECOND
    arrival = np.where(runs.arrival > 0, runs.arrival / SECOND, np.nan)
    # A recording's lots may come from different files, so only the order within each lot tells anything.
    stream = np.repeat(np.arange(len(lots)) * (not live), [len(lot.newest) for lot in lots])
    before = _before(codes, time, arrival, stream)
    after = _Side(*(part[::-1] for part in _before(codes[::-1], time[::-1], arrival[::-1], stream[::-1])))
    # A time is wrong only if it is outside what both sides allow. So gaps, and the seams between types of point, pass.
    earliest, latest = np.minimum(before.low, after.low), arrival if live else np.maximum(before.high, after.high)
    least = np.minimum(time - earliest, 0) + np.maximum(time - latest, 0)
    likeliest = time - np.where(live & (least > 0), arrival, (before.low + before.high + after.low + after.high) / 4)
    judged = np.flatnonzero((before.agreed & after.agreed) | (time > arrival - LEAST_SKEW))
    judged = judged[np.argsort(codes[judged])]
    for rows in np.split(judged, np.flatnonzero(np.diff(codes[judged])) + 1) if len(judged) else ():
        instance, leads = runs.instance.values[codes[rows[0]]], least[rows]
        if abs(lead := float(np.median(leads))) <= LEAST_SKEW:
            yield _Reading(instance, 0, False)
        # A clock is off by the same amount each time. A backlog catches up, and a stale gauge falls further behind.
        elif np.count_nonzero(abs(leads - lead) < LEAST_SKEW) >= max(ENOUGH, AGREEING * len(rows)):
            # Nothing arrives before it has happened. But recorded spans seem early where most others were sampled.
            early = lead > 0 and (live or signal is not Spans)
            yield _Reading(instance, float(np.median(likeliest[rows])), early or abs(lead) > LONGEST_DELAY)


def _skew(readings: Sequence[_Reading]) -> float:
    """From all that an instance sends. It is 0 if a delay would explain as much."""
    lead = max(each.lead for each in readings)  # A delay only ever makes a time seem older.
    agreeing = [each for each in readings if each.lead and lead - each.lead < SCATTER]
    return lead if len(agreeing) > 1 or any(each.beyond_delay for each in agreeing) else 0


class Clocks:
    def __init__(self) -> None:
        self._lots: dict[type, deque[_Runs]] = defaultdict(deque)
        self._sizes: dict[type, int] = defaultdict(int)

    def add(self, records: Records, arrival: int = 0) -> None:
        """A recording has no times of arrival."""
        instance, lots, signal = records.instance, self._lots[type(records)], type(records)
        first = np.flatnonzero(np.diff(instance.codes, prepend=-1))[-MAX_RUNS:]
        newest = np.maximum.reduceat(records.time, first)
        runs = _Runs(instance.take(first), newest, np.full(len(first), arrival)).take(newest > 0)
        if len(runs.newest):
            lots.append(runs)
            self._sizes[signal] += len(runs.newest)
        while lots and (
            self._sizes[signal] > MAX_RUNS or len(lots) > MAX_LOTS or lots[0].arrival[0] < arrival - 2 * REMEMBERED
        ):
            self._sizes[signal] -= len(lots.popleft().newest)

    def completed(self, tracing: Tracing) -> Tracing:
        """With the clocks that the calls did not show. It may be called from any thread."""
        readings: dict[str, list[_Reading]] = defaultdict(list)
        for signal, lots in list(self._lots.items()):
            for reading in _readings(held, signal) if (held := list(lots)) else ():
                readings[reading.instance.id].append(reading)
        skews = {key: skew for key, each in readings.items() if (skew := _skew(each))}
        # Calls measure clocks against each other. They leave a doubt only where most of their group seems off.
        settled = {key for group in tracing.compared if 2 * len(group & skews.keys()) <= len(group) for key in group}
        doubted = skews.keys() - settled - {instance.id for instance in tracing.skews}
        worst = sorted(doubted, key=lambda key: (-abs(skews[key]), key))[:MAX_NAMED]
        estimates = {readings[key][0].instance: Estimate(round(skews[key])) for key in worst}
        return replace(tracing, skews=tracing.skews | estimates)
