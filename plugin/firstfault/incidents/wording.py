"""Findings as sentences, in real units."""

from firstfault.graph import series
from firstfault.graph.evidence import Evidence
from firstfault.graph.graph import Finding
from firstfault.otlp.hiding import WILDCARD
from firstfault.summary.summary import Channel

_LONGEST = 140
_BYTES = ("B", "KiB", "MiB", "GiB", "TiB")


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 99.5 else f"{value:.2g}" if value >= 0.001 else "0"


def duration(seconds: float) -> str:
    return f"{number(seconds)} s" if seconds >= 1 else f"{number(seconds * 1000)} ms"


def interval(seconds: float) -> str:
    size, unit = next(each for each in ((86400, "day"), (3600, "hour"), (60, "minute")) if seconds >= each[0])
    return unit if seconds == size else f"{number(seconds / size)} {unit}s"


def percent(share: float) -> str:
    return f"{number(100 * share)}%"


def unit_of(name: str, unit: str, rate: bool) -> str:
    """What a metric is in: bytes, bytes/s, cores, share or seconds where that is known, and else its own unit."""
    per = "/s" if rate else ""
    if unit == "By" or "bytes" in name.lower():
        return "bytes" + per
    if unit == "{cpu}" or ("cpu" in name and (unit == "s" or "seconds" in name)):
        return "cores"
    if "utilization" in name and unit in ("1", ""):
        return "share"
    return "seconds" if unit + per == "s" else ("" if unit == "1" or unit.startswith("{") else unit) + per


def _quantity(value: float, name: str, unit: str, rate: bool) -> str:
    if (unit := unit_of(name, unit, rate)) in ("bytes", "bytes/s"):
        power = min(max(int(value * 1.024).bit_length() - 1, 0) // 10, len(_BYTES) - 1)  # 1,000 MiB is 0.98 GiB.
        return f"{number(value / 1024**power)} {_BYTES[power]}{unit.removeprefix('bytes')}"
    if unit in ("share", "seconds"):
        return percent(value) if unit == "share" else duration(value)
    return number(value) + (unit if unit in ("", "/s") else f" {unit}")


def _quoted(template: str) -> str:
    """Without the time that lines begin with, and short enough to read."""
    text = template.removeprefix(WILDCARD).strip()
    return f'"{text}"' if len(text) <= _LONGEST else f'"{text[:_LONGEST]}…"'


def describe(finding: Finding, instance: str) -> str:
    """`instance` is the id of the instance that the sentence is about."""
    key, other = finding.key, finding.other
    times = f"{duration(finding.observed)} (usual {duration(finding.usual)})"
    shares = f"{percent(finding.observed)} of {finding.samples:,}"
    usual = f"(usual {percent(finding.usual)})"
    edge = f"to {other}" if key.instance == instance else f"from {other}"
    line = _quoted(key.detail)
    match key.channel:
        case Channel.OWN_TIME | series.HASTE:
            return f"own time in {key.subject} {times}"
        case Channel.REQUEST_TIME:
            return f"{key.subject} takes {times}"
        case Channel.REQUEST_ERRORS:
            return f"{key.subject} fails in {shares} requests {usual}"
        case Channel.OWN_ERRORS:
            return f"{key.subject} is the deepest failure in {shares} runs {usual}"
        case Channel.CALLED:
            return f"{key.subject} calls {key.detail} in {shares} runs {usual}"
        case Channel.LOGGED | Channel.LOGGABLE:
            return f"{key.subject} logs anything in {shares} runs {usual}"
        case Channel.WROTE:
            return f"{key.subject} logs {line} in {shares} runs {usual}"
        case Channel.UNTRACED_LINE:
            return f"{line} makes up {percent(finding.observed)} of its log {usual}"
        case Channel.ERROR_LINE | Channel.WARNING_LINE:
            level = "error" if key.channel == Channel.ERROR_LINE else "warning"
            count = f"{round(finding.observed * finding.samples):,} times"
            if finding.usual < 1e-6:
                return f"new {level} log, {count}: {line}"
            return f"{level} log {count}, {percent(finding.observed)} of its lines {usual}: {line}"
        case Channel.FAILED_CALLS:
            return f"{shares} calls {edge} fail with no error at the far end {usual}"
        case Channel.TRANSIT:
            return f"{key.subject} {edge} takes {times}" if key.subject else f"transit time of calls {edge} {times}"
    if finding.evidence == Evidence.RESTARTS:
        return "it has just restarted" + (f" {round(finding.observed)} times" if finding.observed > 1.5 else "")
    name, _, unit = key.subject.partition("\t")
    now, before = (
        _quantity(value, name, unit, key.channel == Channel.RATE) for value in (finding.observed, finding.usual)
    )
    return f"{name}{f' ({key.detail})' if key.detail else ''} {now} (usual {before})"
