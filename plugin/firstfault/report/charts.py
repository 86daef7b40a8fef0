"""The recent values of every series, and charts of the deviant ones."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from msgspec.structs import replace

from firstfault.base.columns import Array
from firstfault.base.time import SECOND
from firstfault.baseline.history import IDLE_LINES
from firstfault.baseline.series import BASES
from firstfault.conventions.instance import Instance
from firstfault.graph.graph import Finding
from firstfault.incidents.wording import title
from firstfault.report.dossier import Chart, Line
from firstfault.summary.keys import Key, Keys
from firstfault.summary.summary import LOG_SUM, TIME_FLOOR, TOTAL, WEIGHT, Channel, Summary

T = TypeVar("T")
CHARTED_TICKS = 90
"""The ticks of which every series is remembered."""
MAX_POINTS = 240
LEAD_IN = 300
"""Seconds that a chart shows before the onset."""


class _Tick(NamedTuple):
    time: float
    hashes: Array
    values: Array
    """The columns WEIGHT to LOG_SUM, in the order of the hashes."""

    def rows(self, wanted: Array) -> Array:
        """NaN where the tick has no such key."""
        place = np.searchsorted(self.hashes, wanted).clip(max=len(self.hashes) - 1)
        return np.where((self.hashes[place] == wanted)[:, None], self.values[place], np.nan)


def outline(finding: Finding, role: str, instance: Instance, siblings: Sequence[Instance]) -> Chart:
    """A chart with no points yet."""
    key = finding.key._replace(channel=Channel.OWN_TIME.value) if finding.key.channel == Channel.HASTE else finding.key
    lines = [Line(instance.name, key, [])]
    if key.instance == instance.id:
        lines += [Line(each.name, key._replace(instance=each.id), []) for each in siblings]
    elif key.detail == instance.id:
        lines += [Line(each.name, key._replace(detail=each.id), []) for each in siblings]
    return Chart(title(finding, instance.id), role, finding.unit, finding.usual, [], lines)


class Recent:
    """Keys are kept as hashes, which take a tenth of the room."""

    def __init__(self) -> None:
        self._ticks: deque[_Tick] = deque(maxlen=CHARTED_TICKS)

    def add(self, summary: Summary) -> None:
        if summary.keys:
            order = np.argsort(hashes := summary.keys.hashes())
            values = summary.values[:, WEIGHT : LOG_SUM + 1].astype(np.float32).take(order, axis=0)
            self._ticks.append(_Tick(summary.end / SECOND, hashes[order], values))

    def _values(self, keys: list[Key], ticks: list[_Tick]) -> Array:
        """(keys, ticks), in the units of findings, with NaN for a gap. The keys are of one channel."""

        def read(wanted: list[Key]) -> Array:
            hashes = Keys.of(wanted).hashes()
            return np.array([tick.rows(hashes) for tick in ticks], float).reshape(len(ticks), len(keys), 3).T

        rows, channel = read(keys), keys[0].channel
        if channel in BASES:
            base = read([Key(key.instance, BASES[channel].value, key.subject) for key in keys])[0]
            base += IDLE_LINES * (BASES[channel] == Channel.LINES)
            result: Array = np.minimum(np.nan_to_num(rows[0]) / base, 1)
        elif channel >= Channel.LEVEL:
            result = np.abs(rows[TOTAL - WEIGHT]) / rows[0]
        else:
            result = (np.exp(rows[LOG_SUM - WEIGHT] / rows[0]) - TIME_FLOOR).clip(0)
        return result

    def drawn(self, chart: Chart, started: float, earlier: Sequence[Chart]) -> Chart:
        """The chart up to now. Points that are no longer remembered come from its `earlier` version."""
        ticks = [tick for tick in self._ticks if tick.time >= started - LEAD_IN]
        old = next((each for each in earlier if each.lines[0].key == chart.lines[0].key), chart)
        before = [time for time in old.times if not ticks or time < ticks[0].time]
        kept = {line.key: line.values[: len(before)] for line in old.lines if line.values}
        lines = []
        for line, values in zip(chart.lines, self._values([each.key for each in chart.lines], ticks), strict=True):
            fresh = [float(f"{value:.4g}") if np.isfinite(value) else None for value in values.tolist()]
            lines.append(replace(line, values=_thinned([*kept.get(line.key, [None] * len(before)), *fresh])))
        return replace(chart, times=_thinned(before + [tick.time for tick in ticks]), lines=lines)


def _thinned(points: list[T]) -> list[T]:
    """A long incident keeps its onset and its latest stretch whole, and ever fewer points between them."""
    if len(points) <= MAX_POINTS:
        return points
    return points[:CHARTED_TICKS] + points[CHARTED_TICKS:-CHARTED_TICKS:2] + points[-CHARTED_TICKS:]
