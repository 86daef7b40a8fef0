"""Summaries in, and out how far each series is from usual."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from msgspec import convert

from firstfault.base.columns import Array, Coded, distinct
from firstfault.base.packing import State
from firstfault.base.time import HOUR, MINUTE, SECOND
from firstfault.baseline.deviation import Deviations
from firstfault.baseline.history import History
from firstfault.baseline.learning import accept_leftovers, allow_for_caches, keep_faults_out, worth_keeping
from firstfault.baseline.measure import measure
from firstfault.baseline.renaming import Renaming
from firstfault.baseline.roster import ALIVE, Roster
from firstfault.baseline.series import METRIC, Kind, Nature, Series
from firstfault.settings import Settings
from firstfault.summary.keys import Key, Keys
from firstfault.summary.lifetimes import CROWDED, RECLAIM_EVERY, Lifetimes
from firstfault.summary.summary import COUNT, TOTAL, WEIGHT, Channel, Summary

LEARNING = 15 * MINUTE
"""The state reads `learning` until there has been data for this long."""
DEPARTED = HOUR
"""An instance has left for good when it has been silent for this long while its siblings went on."""
_ALL_DEPARTED = 6 * HOUR
"""The same for a whole workload."""
_SWEEP = 10 * MINUTE
_WORTH_RECLAIMING = 0.05
"""The least share of the room for which the series are built anew, which is slow."""
_IDLE = 0.3
_LONGEST_STEP = MINUTE
"""A longer gap between two ticks does not count as time for which there was data."""
_ONLY_FOR_HARM = [
    Channel.TRAITS,
    Channel.TRAIT_ERRORS,
    Channel.REQUEST_BUCKET,
    Channel.WAIT_BUCKET,
    *range(Channel.CALL_TIME, Channel.FATAL_ANSWERS + 1),
]


def _watchable(summary: Summary) -> tuple[Keys, Array]:
    """The rows that are not for harm alone, with each instance's traffic, and its own times again as HASTE."""
    keys, values = summary.keys, summary.values
    rest, requests, own = (
        np.flatnonzero(each)
        for each in (
            ~keys.among(_ONLY_FOR_HARM),
            keys.channel == Channel.REQUESTS,
            keys.channel == Channel.OWN_TIME,
        )
    )
    last, group = distinct(keys.instance.codes[requests])
    traffic = np.zeros((len(last), values.shape[1]))
    traffic[:, [COUNT, WEIGHT]], traffic[:, TOTAL] = 1, np.bincount(group, values[requests, WEIGHT])
    subject = np.r_[keys.subject.codes[rest], np.full(len(last), len(keys.subject.values)), keys.subject.codes[own]]
    watchable = replace(
        keys.take(np.r_[rest, requests[last], own]),
        channel=np.r_[keys.channel[rest], np.full(len(last), Channel.TRAFFIC), np.full(len(own), Channel.HASTE)].astype(
            np.int8
        ),
        subject=Coded(subject, [*keys.subject.values, ""]),
    )
    return watchable, np.concatenate([values.take(rest, axis=0), traffic, values.take(own, axis=0)])


class Baselines:
    def __init__(self, settings: Settings, kind: Callable[[Key], Kind | None]) -> None:
        """`kind` says how each row of a summary is watched, if it is."""
        self.end = 0
        self.tick, self._accept_after = round(settings.tick * SECOND), round(settings.accept_after * SECOND)
        self.roster, self.history, self._renaming = Roster(), History(), Renaming()
        self._kind, self._limits, self._lifetimes, self._reclaimed = kind, settings.limits, Lifetimes(), 0
        self.series = Series(kind, self.roster, self._lifetimes, self._limits.series)
        self.unwatched = 0
        """Rows of summaries for which there was no room for a series."""
        self.watched = self.ticks = 0
        """For how long there has been data, in nanoseconds and in ticks."""

    def update(self, summary: Summary) -> Deviations:
        now, history = summary.end, self.history
        self._lifetimes.note(summary.instances.values(), now)
        finished = self._finished(now) | (self.roster.entries.keys() & summary.mistaken)
        if finished or now // _SWEEP != self.end // _SWEEP:
            self._forget(now, finished)
        history.advance(max((now - self.end) // self.tick, 1))
        self.watched += min(now - self.end, _LONGEST_STEP) if self.end else self.tick
        self.ticks, self.end = self.ticks + 1, now
        self.roster.update(summary)
        series, first_new = self.series, len(self.series.keys)
        self._record(summary)
        self._renaming.take_on_trust(series, history, first_new, now)
        deviations = measure(series, history, now, summary.held)
        self._renaming.excuse(series, history, deviations, now)
        allow_for_caches(series, deviations, self._are_young(now))
        keep_faults_out(series, history, deviations, now, self._accept_after)
        accept_leftovers(series, history, deviations, now)
        return deviations

    def _are_young(self, now: int) -> Array:
        """For each name of the series, whether it has been watched for too short a time for its caches to be warm."""
        started = (entry.started if (entry := self.roster.entries.get(name)) else 0 for name in self.series.names)
        return (now - np.fromiter(started, np.int64) < ALIVE) | (self.watched < LEARNING)

    def called(self, now: int) -> set[str]:
        """The workloads that somebody has called in the last few minutes."""
        calling = (now - self.history.seen < ALIVE) & (self.series.channel == Channel.CALLS)
        return {self.series.keys[row].subject for row in np.flatnonzero(calling)}

    def is_idle(self, deviations: Deviations, since: int) -> bool:
        """Whether most metrics of traffic that were taken after a moment have fallen to next to nothing."""
        series, history = self.series, self.history
        rows = np.flatnonzero((series.nature == Nature.TRAFFIC) & (series.form == METRIC) & deviations.known)
        offset = series.offset[rows]
        latest, usual = history.samples[0, rows] - offset, deviations.usual[rows] - offset
        telling = (history.sample_times[0, rows] > since) & (usual > offset)
        return bool(telling.sum() > 1 and np.median(latest[telling] / usual[telling]) < _IDLE)

    def _record(self, summary: Summary) -> None:
        series, (keys, values) = self.series, _watchable(summary)
        rows = series.rows(keys)
        if len(unknown := np.flatnonzero(rows < 0)):
            unknown = unknown[keys.take(unknown).by_kind(self._kind).test(bool)]
        if new := [key for key in keys.take(unknown) if series.welcomes(key)]:
            series.extend(new)
            self.history.grow(series, summary.end)
            rows[unknown] = series.rows(keys.take(unknown))
        self.unwatched += int((rows[unknown] < 0).sum())
        found = np.flatnonzero(rows >= 0)
        self.history.record(series, rows[found], values.take(found, axis=0), summary.end)

    def _finished(self, now: int) -> set[str]:
        """The instances that must give their room back now, if it is short and they have enough to be worth it."""
        entries, series, limits = self.roster.entries, self.series, self._limits
        fullness = max(series.fullness, len(entries) / (2 * limits.instances))
        if fullness <= CROWDED or now - self._reclaimed < RECLAIM_EVERY:
            return set()
        self._reclaimed, called = now, self.called(now)
        finished = {name for name in entries if self._lifetimes.has_finished(name)}
        # A workload that is still called, and of which nothing is left, has not finished but failed.
        dead = called - {entry.instance.workload for name, entry in entries.items() if name not in finished}
        finished = {name for name in finished if entries[name].instance.workload not in dead}
        freed = series.room_of(finished)
        return finished if max(freed / limits.series, len(finished) / limits.instances) >= _WORTH_RECLAIMING else set()

    def _forget(self, now: int, finished: set[str]) -> None:
        """Drops idle series, and instances that left. What they taught lives on in their siblings."""
        entries = self.roster.entries
        latest: Counter[str] = Counter()
        for entry in entries.values():
            latest[entry.instance.workload] = max(latest[entry.instance.workload], entry.seen)
        gone = finished | {
            name
            for name, entry in entries.items()
            if latest[entry.instance.workload] - entry.seen > DEPARTED or now - entry.seen > _ALL_DEPARTED
        }
        for name in gone:
            del entries[name]
        left = np.array([*(name in gone for name in self.series.names), False])
        keep = worth_keeping(self.series, self.history, left, now)
        if not len(keep):
            self.watched = self.ticks = 0
        if len(keep) < len(self.series.keys):
            self.history.select(keep)
            self._adopt([self.series.keys[row] for row in keep.tolist()])

    def _adopt(self, keys: list[Key]) -> None:
        """Builds the series anew from `keys`, which name the history's rows."""
        series = self.series = Series(self._kind, self.roster, self._lifetimes, self._limits.series)
        series.extend(keys)
        place = {key: row for row, key in enumerate(keys)}
        order = np.array([place.get(key, -1) for key in series.keys], int)
        self.history.select(order)
        for array in vars(self.history).values():
            array[..., order < 0] = 0

    def state(self) -> State:
        return {
            "progress": [self.end, self.watched, self.ticks],
            "roster": self.roster.state(),
            "keys": self.series.keys,
            "history": vars(self.history),
            "renaming": self._renaming,
        }

    def restore(self, state: State) -> None:
        self.end, self.watched, self.ticks = state["progress"]
        self.roster.restore(state["roster"])
        self._renaming = convert(state["renaming"], Renaming)
        vars(self.history).update(state["history"])
        self._adopt(list(map(Key._make, state["keys"])))
