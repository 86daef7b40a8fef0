"""Charts of the deviant series."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from msgspec.structs import replace

from firstfault.base.columns import Array
from firstfault.base.time import SECOND
from firstfault.baseline.series import BASES
from firstfault.conventions.instance import Instance
from firstfault.graph.graph import Finding
from firstfault.incidents.rows import KEPT_TICKS, RecentRows
from firstfault.incidents.wording import title
from firstfault.report.dossier import Chart, Line
from firstfault.summary.keys import Key
from firstfault.summary.summary import LOG_SUM, TIME_FLOOR, TOTAL, Channel

T = TypeVar("T")
MAX_POINTS = 240
LEAD_IN = 300 * SECOND
"""What a chart shows before the onset."""


def outline(finding: Finding, role: str, instance: Instance, siblings: Sequence[Instance]) -> Chart:
    """A chart with no points yet."""
    key = finding.key._replace(channel=Channel.OWN_TIME.value) if finding.key.channel == Channel.HASTE else finding.key
    lines = [Line(instance.name, key, [])]
    if key.instance == instance.id:
        lines += [Line(each.name, key._replace(instance=each.id), []) for each in siblings]
    elif key.detail == instance.id:
        lines += [Line(each.name, key._replace(detail=each.id), []) for each in siblings]
    return Chart(title(finding, instance.id), role, finding.unit, finding.usual, [], lines)


def _values(rows: RecentRows, keys: list[Key], after: int) -> Array:
    """(keys, ticks), in the units of findings, with NaN for a gap. The keys are of one channel."""
    channel, counts = keys[0].channel, rows.read(keys, after)
    with np.errstate(divide="ignore", invalid="ignore"):
        if channel in BASES:
            bases = rows.bases(keys, after)
            return np.where(bases > 0, np.minimum(counts / bases, 1), np.nan)
        if channel >= Channel.LEVEL:
            result: Array = np.abs(rows.read(keys, after, TOTAL)) / counts
        else:
            result = (np.exp(rows.read(keys, after, LOG_SUM) / counts) - TIME_FLOOR).clip(0)
    return result


def drawn(chart: Chart, rows: RecentRows, started: int, earlier: Sequence[Chart]) -> Chart:
    """The chart up to now. Its usual level, and points that are forgotten, come from its `earlier` version."""
    after = started - LEAD_IN - 1
    times = [end / SECOND for end in rows.ends(after)]
    old = next((each for each in earlier if each.lines[0].key == chart.lines[0].key), chart)
    before = [time for time in old.times if not times or time < times[0]]
    kept, lines = {line.key: line.values[: len(before)] for line in old.lines if line.values}, []
    for line, values in zip(chart.lines, _values(rows, [each.key for each in chart.lines], after), strict=True):
        fresh = [float(f"{value:.4g}") if np.isfinite(value) else None for value in values.tolist()]
        lines.append(replace(line, values=_thinned([*kept.get(line.key, [None] * len(before)), *fresh])))
    return replace(chart, usual=old.usual, times=_thinned(before + times), lines=lines)


def _thinned(points: list[T]) -> list[T]:
    """A long incident keeps its onset and its latest stretch whole, and ever fewer points between them."""
    if len(points) <= MAX_POINTS:
        return points
    return points[:KEPT_TICKS] + points[KEPT_TICKS:-KEPT_TICKS:2] + points[-KEPT_TICKS:]
