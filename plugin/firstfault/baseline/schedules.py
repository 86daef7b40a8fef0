"""Routines, such as a nightly job: deviations that come back on a schedule, and go away by themselves."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct, convert

from firstfault.base.columns import Array, Coded
from firstfault.base.packing import State
from firstfault.base.time import DAY, HOUR, MINUTE
from firstfault.baseline.deviation import ODD, PEAK, SUSTAINED

_SCHEDULES = {DAY: 1, 7 * DAY: 1} | {minutes * MINUTE: 3 for minutes in (10, 15, 20, 30, 60, 120, 180, 240, 360, 720)}
"""Each period, and how many times in a row an episode must have kept to it."""
_LATE_BY, _LATE_BY_SHARE = 2 * MINUTE, 0.1
"""An episode keeps to its period if it is off by no more than this time, and this share of the period."""
_DRIFT, _DRIFTING_REPEATS = 0.15, 3
"""How far the intervals of a routine that follows no clock, such as a compaction, may differ, over how many repeats."""
_ALIKE, _TWINS = 0.5, 0.8
"""How much two episodes must point the same way, with a schedule to back them up and without."""
_NOTED = ODD - 0.5
"""An episode is remembered from this weighted deviation on, so that it is known before it can open an incident."""
_PAUSE = 2 * MINUTE
"""An episode has ended after this much calm."""
_MAY_RUN_LONGER = 1.5
_MAY_RUN_HARDER, _MAY_ADD = 1.3, 2
"""A routine is trouble again past this many times its largest deviation so far, and so many more."""
_MOST_EPISODES, _REMEMBERED = 200, 8 * DAY


class Excusable(NamedTuple):
    """A kind of evidence that a routine can explain."""

    name: str
    column: int
    weight: float
    up_to: float


class Episode(Struct):
    """A stretch of deviations in one workload."""

    start: int
    end: int
    peaks: dict[str, float]
    """The largest deviation of each kind, by its name."""
    lasted: bool = False
    """Whether it was more than a blip."""


class Schedules:
    def __init__(self, kinds: Sequence[Excusable]) -> None:
        self._names, *columns = zip(*kinds, strict=True)
        self._columns, self._weights, self._up_to = map(np.array, columns)
        self._episodes: dict[str, list[Episode]] = {}

    def excuse(self, evidence: Array, workloads: Coded[str], now: int) -> dict[str, int]:
        """Takes what routines explain out of `evidence`, and returns the period of each workload that is in one."""
        shown = evidence[:, self._columns]
        noted = (shown[:, :, PEAK] * self._weights).max(axis=1) > _NOTED
        periods = {}
        for code in np.unique(workloads.codes[noted]).tolist():
            rows, workload = np.flatnonzero(workloads.codes == code), workloads.values[code]
            *earlier, episode = self._note(workload, shown[rows].max(axis=0), now)
            period, before = self._precedents(episode, earlier)
            if before and now - episode.start <= _MAY_RUN_LONGER * max(e.end - e.start for e in before) + _PAUSE:
                hardest = np.max([self._sizes(each) for each in before], axis=0)
                allowed = np.minimum(_MAY_RUN_HARDER * hardest + _MAY_ADD, self._up_to)
                evidence[np.ix_(rows, self._columns)] = shown[rows] * (shown[rows, :, PEAK] > allowed)[:, :, None]
                periods[workload] = period
        return periods

    def _sizes(self, episode: Episode) -> Array:
        return np.array([episode.peaks.get(name, 0) for name in self._names])

    def _likeness(self, left: Episode, right: Episode) -> float:
        one, other = self._sizes(left), self._sizes(right)
        return float(one @ other / (np.linalg.norm(one) * np.linalg.norm(other)))

    def _precedents(self, episode: Episode, earlier: list[Episode]) -> tuple[int, list[Episode]]:
        """The period on which an episode has come, and the like ones before it. Or 0 and none."""
        alike = [each for each in earlier if self._likeness(each, episode) > _ALIKE]
        if not alike:
            return 0, []
        starts = np.array([each.start for each in alike])
        for period, times in _SCHEDULES.items():
            offsets = np.abs(starts - (episode.start - period * np.arange(1, times + 1))[:, None])
            if (offsets.min(axis=1) <= min(_LATE_BY, _LATE_BY_SHARE * period)).all():
                return period, [alike[row] for row in offsets.argmin(axis=1)]
        twins = [each for each in alike if self._likeness(each, episode) > _TWINS][-_DRIFTING_REPEATS:]
        intervals = np.diff([each.start for each in (*twins, episode)])
        if len(twins) == _DRIFTING_REPEATS and intervals.min() > HOUR and np.ptp(intervals) < _DRIFT * intervals.max():
            return int(intervals[-1]), twins
        return 0, []

    def _note(self, workload: str, shown: Array, now: int) -> list[Episode]:
        episodes = self._episodes.setdefault(workload, [])
        if not episodes or now - episodes[-1].end > _PAUSE:
            episodes[:] = [*(each for each in episodes[-_MOST_EPISODES:] if each.lasted), Episode(now, now, {})]
        episode = episodes[-1]
        peaks = np.maximum(self._sizes(episode), shown[:, PEAK]).tolist()
        episode.end, episode.peaks = now, {name: peak for name, peak in zip(self._names, peaks, strict=True) if peak}
        episode.lasted |= bool((shown[:, SUSTAINED] * self._weights).max() > _NOTED)
        return episodes

    def forget(self, now: int) -> None:
        kept = {name: [e for e in episodes if now - e.end < _REMEMBERED] for name, episodes in self._episodes.items()}
        self._episodes = {name: episodes for name, episodes in kept.items() if episodes}

    def state(self) -> State:
        return self._episodes

    def restore(self, state: State) -> None:
        self._episodes = convert(state, dict[str, list[Episode]])
