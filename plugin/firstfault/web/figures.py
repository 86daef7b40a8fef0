"""Times and quantities as the page writes them."""

from itertools import pairwise

from firstfault.base import quantities
from firstfault.base.time import SECOND, format_time, parse_time
from firstfault.report.dossier import Chart

LONGEST_STEP = 150
"""Seconds between two samples beyond which a line is broken, since missing data is not a trend."""


def unix(text: str) -> float:
    return parse_time(text) / SECOND


def clock(seconds: float, layout: str = "%H:%M:%S") -> str:
    return format_time(round(seconds) * SECOND, layout)


def quantity(value: float | None, unit: str) -> str:
    return "no data" if value is None else quantities.quantity(value, unit)


def plot(chart: Chart, started: float, ended: float | None) -> dict[str, object]:
    """What the script needs to draw a chart, scaled to the unit that it is shown in."""
    peak = max(chart.usual, *(value or 0 for line in chart.lines for value in line.values))
    factor, suffix = quantities.scale(peak, chart.unit)
    # Ticks without any data are not in the chart, and a line can only be broken at a point.
    added = [(a + b) / 2 for a, b in pairwise(chart.times) if b - a > LONGEST_STEP]
    times, lines = sorted(chart.times + added), []
    for line in chart.lines:
        known = {time: value for time, value in zip(chart.times, line.values, strict=True) if value is not None}
        pauses = [(a, b) for a, b in pairwise(known) if b - a > LONGEST_STEP]
        breaks = [place for place, time in enumerate(times) if any(a < time < b for a, b in pauses)]
        lines.append(
            {"values": [round(known[time] * factor, 5) if time in known else None for time in times], "breaks": breaks}
        )
    return {
        "times": times,
        "lines": lines,
        "usual": chart.usual * factor,
        "suffix": suffix,
        "started": started,
        "ended": ended,
    }
