"""Numbers with their units, as verdicts and the page write them."""

_BYTES = ("B", "KiB", "MiB", "GiB", "TiB")
_FOUR_DIGITS = 1024 / 1000
"""1,000 MiB is written as 0.98 GiB."""


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 99.5 else f"{value:.2g}" if value >= 0.001 else "0"


def scale(value: float, unit: str) -> tuple[float, str]:
    """The factor and the suffix that suit a value of this size.

    The units `share`, `seconds`, `bytes` and `bytes/s` are scaled. Any other is written as it is.
    """
    if unit == "share":
        return 100, "%"
    if unit == "seconds":
        return (1, " s") if value >= 1 else (1000, " ms")
    if unit in ("bytes", "bytes/s"):
        power = min(max(int(value * _FOUR_DIGITS).bit_length() - 1, 0) // 10, len(_BYTES) - 1)
        return 1024.0**-power, f" {_BYTES[power]}{unit.removeprefix('bytes')}"
    return 1, unit if unit in ("", "/s", "%") else f" {unit}"


def quantity(value: float, unit: str) -> str:
    factor, suffix = scale(value, unit)
    return number(value * factor) + suffix


def duration(seconds: float) -> str:
    return quantity(seconds, "seconds")


def percent(share: float) -> str:
    return quantity(share, "share")


def interval(seconds: float) -> str:
    """What follows "every": hour, or 3 hours."""
    size, unit = next(each for each in ((86400, "day"), (3600, "hour"), (60, "minute")) if seconds >= each[0])
    return unit if seconds == size else f"{number(seconds / size)} {unit}s"


def roughly(seconds: float) -> str:
    for size, name in ((86400, "days"), (3600, "h"), (60, "min")):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {name}"
    return f"{max(seconds, 0):.0f} s"
