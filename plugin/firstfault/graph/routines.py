"""Routines, such as a nightly job: strain that comes back on a schedule, and goes away by itself."""

import numpy as np
from msgspec import Struct, convert

from firstfault.graph.evidence import ODD, PEAK, SUSTAINED, WEIGHTS, Evidence
from firstfault.otlp.columns import MINUTE, Array
from firstfault.otlp.instance import Instance
from firstfault.packing import State

HOUR, DAY = 60 * MINUTE, 1440 * MINUTE
_SCHEDULES = {DAY: 1, 7 * DAY: 1} | {minutes * MINUTE: 3 for minutes in (10, 15, 20, 30, 60, 120, 180, 240, 360, 720)}
"""Each period, and how many times in a row the strain must have kept to it."""
_PUNCTUAL = 2 * MINUTE
_DRIFT = 0.15
"""How far the intervals of a routine that follows no clock, such as a compaction, may differ."""
_ALIKE, _TWINS = 0.5, 0.8
"""How much two spells must point the same way, with a schedule to back them up and without."""
_NOTED = ODD - 0.5
_PAUSE = 2 * MINUTE
_MOST_SPELLS = 200

# A job may use any amount of resources, but slow requests only so much. Failures are never a routine.
_LIMITS = dict.fromkeys([Evidence.CPU, Evidence.MEMORY, Evidence.DISK, Evidence.TASKS, Evidence.OTHER_METRIC], np.inf)
_LIMITS |= dict.fromkeys([Evidence.OWN_TIME, Evidence.ALL_OWN_TIME, Evidence.REPORTED_LATENCY, Evidence.TENANTS], 11)
_LIMITS |= dict.fromkeys([Evidence.TRANSIT, Evidence.TRANSIT_IN, Evidence.TRANSIT_OUT, Evidence.WARNING_LOGS], 11)
_KINDS, _MOST = np.array(list(_LIMITS)), np.array(list(_LIMITS.values()))


class Spell(Struct):
    """A stretch of strain in one workload."""

    start: int
    end: int
    peaks: dict[str, float]
    """The largest deviation of each kind, by its name."""
    lasted: bool = False
    """Whether it was more than a blip."""

    def sizes(self) -> Array:
        return np.array([self.peaks.get(kind.name, 0) for kind in _LIMITS])


def _cosine(left: Array, right: Array) -> float:
    return float(left @ right / (np.linalg.norm(left) * np.linalg.norm(right)))


def _precedents(spell: Spell, earlier: list[Spell]) -> tuple[int, list[Spell]]:
    """The period on which a spell has come, and the like ones before it. Or 0 and none."""
    sizes = spell.sizes()
    alike = [each for each in earlier if _cosine(each.sizes(), sizes) > _ALIKE]
    if not alike:
        return 0, []
    starts = np.array([each.start for each in alike])
    for period, times in _SCHEDULES.items():
        offsets = np.abs(starts - (spell.start - period * np.arange(1, times + 1))[:, None])
        if (offsets.min(axis=1) <= min(_PUNCTUAL, period / 10)).all():
            return period, [alike[row] for row in offsets.argmin(axis=1)]
    twins = [each for each in alike if _cosine(each.sizes(), sizes) > _TWINS][-3:]
    intervals = np.diff([each.start for each in (*twins, spell)])
    if len(twins) == 3 and intervals.min() > HOUR and np.ptp(intervals) < _DRIFT * intervals.max():
        return int(intervals[-1]), twins
    return 0, []


class Routines:
    def __init__(self) -> None:
        self._spells: dict[str, list[Spell]] = {}

    def excuse(self, evidence: Array, instances: list[Instance], groups: Array, now: int) -> dict[str, int]:
        """Takes what routines explain out of `evidence`, and returns the period of each workload that is in one.

        `groups` numbers each instance's workload.
        """
        strain = evidence[:, _KINDS]
        strained = (strain[:, :, PEAK] * WEIGHTS[_KINDS]).max(axis=1) > _NOTED
        periods = {}
        for workload, code in sorted({(instances[row].workload, groups[row]) for row in np.flatnonzero(strained)}):
            rows = np.flatnonzero(groups == code)
            *earlier, spell = self._note(workload, strain[rows].max(axis=0), now)
            period, before = _precedents(spell, earlier)
            # One that runs far longer than it used to, or far harder, is trouble again.
            if before and now - spell.start <= 1.5 * max(each.end - each.start for each in before) + _PAUSE:
                allowed = np.minimum(1.3 * np.max([each.sizes() for each in before], axis=0) + 2, _MOST)
                evidence[np.ix_(rows, _KINDS)] = strain[rows] * (strain[rows, :, PEAK] > allowed)[:, :, None]
                periods[workload] = period
        return periods

    def _note(self, workload: str, strain: Array, now: int) -> list[Spell]:
        spells = self._spells.setdefault(workload, [])
        if not spells or now - spells[-1].end > _PAUSE:
            spells[:] = [*(each for each in spells[-_MOST_SPELLS:] if each.lasted), Spell(now, now, {})]
        spell = spells[-1]
        peaks = np.maximum(spell.sizes(), strain[:, PEAK]).tolist()
        spell.end, spell.peaks = now, {kind.name: peak for kind, peak in zip(_LIMITS, peaks, strict=True) if peak}
        spell.lasted |= bool((strain[:, SUSTAINED] * WEIGHTS[_KINDS]).max() > _NOTED)
        return spells

    def forget(self, now: int) -> None:
        recent = {name: [s for s in spells if now - s.end < 8 * DAY] for name, spells in self._spells.items()}
        self._spells = {name: spells for name, spells in recent.items() if spells}

    def state(self) -> State:
        return self._spells

    def restore(self, state: State) -> None:
        self._spells = convert(state, dict[str, list[Spell]])
