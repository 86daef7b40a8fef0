"""Summaries in, one graph per tick out."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
from msgspec import convert

from firstfault.coverage.presence import Presence
from firstfault.graph.blame import Places, blame
from firstfault.graph.evidence import METRICS
from firstfault.graph.findings import findings
from firstfault.graph.graph import Change, Graph
from firstfault.graph.history import History
from firstfault.graph.learning import accept_leftovers, keep_faults_out, worth_keeping
from firstfault.graph.measure import measure
from firstfault.graph.renaming import Renaming
from firstfault.graph.roster import ALIVE, Roster
from firstfault.graph.routines import Routines
from firstfault.graph.series import HASTE, TRAFFIC, Series
from firstfault.otlp.columns import MINUTE, SECOND, Array, Coded, distinct
from firstfault.otlp.instance import DEPENDENCY, NODE, SERVICE, Instance
from firstfault.packing import State
from firstfault.settings import Settings
from firstfault.summary.keys import Key, Keys
from firstfault.summary.lifetimes import CROWDED, RECLAIM_EVERY, Lifetimes
from firstfault.summary.summary import TOTAL, WEIGHT, Channel, Summary

LEARNING = 15 * MINUTE
_WARM_TICKS, _WARM_SAMPLES = 6, 3
_SWEEP = 10 * MINUTE
_DEPARTED = 60 * MINUTE
_WORTH_RECLAIMING = 0.05
"""The least share of the room for which the series are built anew, which is slow."""


def _namesakes(instances: list[Instance]) -> Array:
    """Edges from each dependency to the instances of that name: a database's pods send metrics, but no spans."""
    outside = {each.name.partition(".")[0]: row for row, each in enumerate(instances) if each.role == DEPENDENCY}
    edges = [
        (outside[each.service], row)
        for row, each in enumerate(instances)
        if each.role == SERVICE and each.service in outside
    ]
    return np.array(edges, int).reshape(-1, 2)


class GraphBuilder:
    def __init__(self, settings: Settings) -> None:
        self.end = 0
        self._tick, self._accept_after = round(settings.tick * SECOND), round(settings.accept_after * SECOND)
        self._roster, self._history, self._routines = Roster(), History(), Routines()
        self._limits, self._lifetimes, self._reclaimed = settings.limits, Lifetimes(), 0
        self._series = Series(self._roster, self._lifetimes, self._limits.series)
        self.presence = Presence(self._accept_after)
        self._renaming = Renaming()
        self.unwatched = 0
        """Rows of summaries for which there was no room for a series."""
        self._watched = 0
        """Nanoseconds for which there has been data."""
        self._ticks = 0

    def build(self, summary: Summary) -> Graph:
        now, history = summary.end, self._history
        self._lifetimes.note(summary.instances.values(), now)
        if (finished := self._finished(now)) or now // _SWEEP != self.end // _SWEEP:
            self._forget(now, finished)
        history.advance(max((now - self.end) // self._tick, 1))
        self._watched += min(now - self.end, MINUTE) if self.end else self._tick
        self._ticks, self.end = self._ticks + 1, now
        self._roster.update(summary)
        self.presence.update(summary)
        first_new = len(self._series.keys)
        self._record(summary)
        self._renaming.take_on_trust(self._series, history, first_new, now)

        series = self._series
        deviations = measure(series, history, now, summary.held)
        self._renaming.excuse(series, history, deviations, now)
        keep_faults_out(series, history, deviations, now, self._accept_after)
        accept_leftovers(series, history, deviations, now)
        entries = self._roster.alive(now, self._called(now))
        if self.unwatched:  # An instance that found no room for any series would only take memory.
            entries = [each for each in entries if each.instance.id in series.names or each.instance.role == NODE]
        instances, places = [entry.instance for entry in entries], Places.of(series, entries)
        evidence, known, calls, transit = blame(series, deviations, entries, places, now)
        routines = self._routines.excuse(evidence, instances, places.workload, now)

        # Edges that have no deviation to show still say who depends on whom.
        others = np.flatnonzero((now - history.seen < _DEPARTED) & (places.owner >= 0) & (places.peer >= 0))
        calls = np.r_[np.column_stack([places.owner[others], places.peer[others]]), _namesakes(instances), calls]
        last = distinct(*calls.T)[0]
        transit = np.r_[np.zeros((len(calls) - len(transit), 3)), transit][last].clip(0, 40).astype(np.float32)
        return Graph(
            end=now,
            instances=instances,
            evidence=evidence,
            known=known,
            calls=calls[last],
            transit=transit,
            hosts=places.hosts,
            changes={e.instance.id: Change(e.started, e.replaces) for e in entries if now - e.started < ALIVE},
            routines=routines,
            findings=findings(series, history, deviations, instances, places, now, self._tick),
            ready=self._ticks > _WARM_TICKS or bool(known[:, METRICS].any() and self._ticks > _WARM_SAMPLES),
            learning=self._watched < LEARNING,
        )

    def _called(self, now: int) -> set[str]:
        calling = (now - self._history.seen < ALIVE) & (self._series.channel == Channel.CALLS)
        return {self._series.keys[row].subject for row in np.flatnonzero(calling)}

    def _record(self, summary: Summary) -> None:
        series, (keys, values) = self._series, self._watchable(summary)
        rows = series.rows(keys)
        if len(unknown := np.flatnonzero(rows < 0)):
            unknown = unknown[series.matter(keys.take(unknown))]
        if new := [key for key in keys.take(unknown) if series.welcomes(key)]:
            series.extend(new)
            self._history.grow(series, summary.end)
            rows[unknown] = series.rows(keys.take(unknown))
        self.unwatched += int((rows[unknown] < 0).sum())
        found = np.flatnonzero(rows >= 0)
        self._history.record(series, rows[found], values.take(found, axis=0), summary.end)

    def _watchable(self, summary: Summary) -> tuple[Keys, Array]:
        """The summary's rows less its histograms, with each instance's traffic, and its own times again as HASTE."""
        channel = summary.keys.channel
        parts = [channel != Channel.REQUEST_BUCKET, channel == Channel.REQUESTS, channel == Channel.OWN_TIME]
        rest, requests, own = map(np.flatnonzero, parts)
        owner = summary.keys.instance.take(requests)
        last, group = distinct(owner.codes)
        if serving := set(owner.take(last).tolist()):
            for name, entry in self._roster.entries.items():
                entry.idle = 0 if name in serving else entry.idle + 1
        whole = summary.take(np.r_[rest, requests[last], own])
        keys, values, traffic = whole.keys, whole.values, slice(len(rest), len(rest) + len(last))
        keys.channel[traffic], keys.channel[traffic.stop :] = TRAFFIC, HASTE
        keys.subject.codes[traffic] = len(keys.subject.values)
        values[traffic] = 1, 1, 0, 0, 0
        values[traffic, TOTAL] = np.bincount(group, summary.values[requests, WEIGHT])
        return replace(keys, subject=Coded(keys.subject.codes, [*keys.subject.values, ""])), values

    def _finished(self, now: int) -> set[str]:
        """The instances that must give their room back now, if it is short and they have enough to be worth it."""
        entries, series, limits = self._roster.entries, self._series, self._limits
        fullness = max(series.fullness, len(entries) / (2 * limits.instances))
        if fullness <= CROWDED or now - self._reclaimed < RECLAIM_EVERY:
            return set()
        self._reclaimed, called = now, self._called(now)
        finished = {name for name in entries if self._lifetimes.has_finished(name)}
        # A workload that is still called, and of which nothing is left, has not finished but failed.
        dead = called - {entry.instance.workload for name, entry in entries.items() if name not in finished}
        finished = {name for name in finished if entries[name].instance.workload not in dead}
        freed = np.isin(series.owner, [series.names[name] for name in finished if name in series.names]).sum()
        return finished if max(freed / limits.series, len(finished) / limits.instances) >= _WORTH_RECLAIMING else set()

    def _forget(self, now: int, finished: set[str]) -> None:
        """Drops idle series, and instances that left. What they taught lives on in their siblings."""
        self._routines.forget(now)
        entries = self._roster.entries
        latest: Counter[str] = Counter()
        for entry in entries.values():
            latest[entry.instance.workload] = max(latest[entry.instance.workload], entry.seen)
        gone = finished | {
            name
            for name, entry in entries.items()
            if latest[entry.instance.workload] - entry.seen > _DEPARTED or now - entry.seen > 6 * _DEPARTED
        }
        for name in gone:
            del entries[name]
        left = np.array([*(name in gone for name in self._series.names), False])
        keep = worth_keeping(self._series, self._history, left, now)
        if not len(keep):
            self._watched = self._ticks = 0
        if len(keep) < len(self._series.keys):
            self._history.select(keep)
            self._adopt([self._series.keys[row] for row in keep.tolist()])

    def _adopt(self, keys: list[Key]) -> None:
        """Builds the series anew from `keys`, which name the history's rows."""
        series = self._series = Series(self._roster, self._lifetimes, self._limits.series)
        series.extend(keys)
        place = {key: row for row, key in enumerate(keys)}
        order = np.array([place.get(key, -1) for key in series.keys], int)
        self._history.select(order)
        for array in vars(self._history).values():
            array[..., order < 0] = 0

    def state(self) -> State:
        return {
            "progress": [self.end, self._watched, self._ticks],
            "roster": self._roster.state(),
            "keys": self._series.keys,
            "history": vars(self._history),
            "routines": self._routines.state(),
            "renaming": self._renaming,
            "presence": self.presence.state(),
        }

    def restore(self, state: State) -> None:
        self.end, self._watched, self._ticks = state["progress"]
        self._roster.restore(state["roster"])
        self._routines.restore(state["routines"])
        self._renaming = convert(state["renaming"], Renaming)
        self.presence.restore(state["presence"])
        vars(self._history).update(state["history"])
        self._adopt(list(map(Key._make, state["keys"])))


def graphs_of(summaries: Iterable[Summary], settings: Settings) -> Iterator[Graph]:
    return filter(lambda graph: graph.instances, map(GraphBuilder(settings).build, summaries))
