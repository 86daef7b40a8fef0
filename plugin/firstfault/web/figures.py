"""Times and quantities as the page writes them."""

from itertools import pairwise

from firstfault.incidents.dossier import Chart
from firstfault.incidents.labels import format_time, parse_time
from firstfault.incidents.wording import number
from firstfault.otlp.columns import SECOND

LONGEST_STEP = 150
"""Seconds between two samples beyond which a line is broken, since missing data is not a trend."""
_BYTES = ("B", "KiB", "MiB", "GiB", "TiB")


def unix(text: str) -> float:
    return parse_time(text) / SECOND


def clock(seconds: float, layout: str = "%H:%M:%S") -> str:
    return format_time(round(seconds) * SECOND, layout)


def span(seconds: float) -> str:
    for size, name in ((86400, "days"), (3600, "h"), (60, "min")):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {name}"
    return f"{max(seconds, 0):.0f} s"


def _scale(value: float, unit: str) -> tuple[float, str]:
    """The factor and the suffix that suit a value of this size."""
    if unit == "share":
        return 100, "%"
    if unit == "seconds":
        return (1, " s") if value >= 1 else (1000, " ms")
    if unit.startswith("bytes"):
        power = min(max(int(value).bit_length() - 1, 0) // 10, len(_BYTES) - 1)
        return 1024.0**-power, f" {_BYTES[power]}{unit.removeprefix('bytes')}"
    return 1, f" {unit}" if unit[:1].isalpha() else unit


def quantity(value: float | None, unit: str) -> str:
    if value is None:
        return "no data"
    factor, suffix = _scale(value, unit)
    return number(value * factor) + suffix


def plot(chart: Chart, started: float, ended: float | None) -> dict[str, object]:
    """What the script needs to draw a chart, scaled to the unit that it is shown in."""
    peak = max(chart.usual, *(value or 0 for line in chart.lines for value in line.values))
    factor, suffix = _scale(peak, chart.unit)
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
