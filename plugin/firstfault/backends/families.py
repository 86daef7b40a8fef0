"""Which of a Prometheus server's metrics to fetch, and what each was called before it was stored there."""

import re
from collections.abc import Collection, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Literal, NamedTuple

from firstfault.base.known_metric import IGNORED, KnownMetric
from firstfault.conventions.capacities import capacities
from firstfault.conventions.exchanges import is_metered, meters
from firstfault.conventions.subjects import signs

SUM, COUNT = "_sum", "_count"
_UNITS = {
    "seconds": "s", "milliseconds": "ms", "microseconds": "us", "nanoseconds": "ns", "minutes": "min", "hours": "h",
    "days": "d", "bytes": "By", "kibibytes": "KiBy", "mebibytes": "MiBy", "gibibytes": "GiBy", "kilobytes": "KBy",
    "megabytes": "MBy", "gigabytes": "GBy", "ratio": "1", "percent": "%", "celsius": "Cel", "hertz": "Hz",
    "watts": "W", "joules": "J", "bytes_per_second": "By/s", "per_second": "1/s",
}  # fmt: skip
"""The word that is added to the name of an OpenTelemetry metric, for each unit."""
_NAMED_AS_A_COUNTER = re.compile(r"[._](time|io|errors|dropped|dropped_packets)$")
"""For an OpenTelemetry metric that was stored with no suffix and no type."""
_OF_NO_USE = ("_bucket", "_created")

Kind = Literal["gauge", "counter", "histogram", "summary"]


class Family(NamedTuple):
    stored: str
    """Its name in the server, less the _sum and _count of a histogram."""
    kind: Kind
    original: str
    """The name that it had if it came from OpenTelemetry, as far as the conventions tell."""
    unit: str

    @property
    def is_paired(self) -> bool:
        return self.kind in ("histogram", "summary")

    @property
    def names(self) -> list[str]:
        return [self.stored + SUM, self.stored + COUNT] if self.is_paired else [self.stored]


def flat(name: str) -> str:
    return re.sub(r"[^a-zA-Z0-9:]+", "_", name)


def _wanted(entries: Sequence[KnownMetric]) -> set[str]:
    """The names that are evidence. The first entry that fits a series counts, so one that fits all hides the rest."""
    # Some that are no evidence themselves tell whose the others are, or how much room there is.
    wanted, hidden = signs() | capacities().keys(), set[str]()
    for entry in entries:
        if entry.evidence != IGNORED:
            wanted |= set(entry.name) - hidden
        elif not entry.labels:
            hidden |= set(entry.name)
    return wanted


def _origin(stored: str, dotted: Mapping[str, str]) -> tuple[str, str] | None:
    """The OpenTelemetry name and unit from which this name is made."""
    for name in (flat(stored), flat(stored).removesuffix("_total")):
        if name in dotted:
            return dotted[name], next((unit for word, unit in _UNITS.items() if name.endswith(f"_{word}")), "")
        for word, unit in _UNITS.items():
            if (stem := name.removesuffix(f"_{word}")) in dotted:
                return dotted[stem], unit
    return None


def _kind(stored: str, is_paired: bool, origin: tuple[str, str] | None, types: Mapping[str, str]) -> Kind:
    stated = types.get(stored, "")
    if is_paired:
        return "summary" if stated == "summary" else "histogram"
    if stated in ("counter", "gauge"):
        return "counter" if stated == "counter" else "gauge"
    unmarked = origin and flat(origin[0]) == flat(stored) and _NAMED_AS_A_COUNTER.search(origin[0])
    return "counter" if unmarked or stored.endswith("_total") else "gauge"


def families(
    names: Collection[str], types: Mapping[str, str], entries: Sequence[KnownMetric], more: Sequence[str]
) -> list[Family]:
    """Those among a server's `names` that the entries know, or that match one of the patterns in `more`.

    `types` is the server's metadata. It has none for what was pushed to it, and then the names tell.
    """
    wanted, found = _wanted(entries) | {name for meter in meters().values() for name in meter.name}, []
    paired = {name.removesuffix(SUM) for name in names if name.endswith(SUM) and name[: -len(SUM)] + COUNT in names}
    parts = {name + suffix for name in paired for suffix in (SUM, COUNT)}
    single = {name for name in names if name not in parts and not name.endswith(_OF_NO_USE)}
    # A histogram is also wanted for the sake of its count alone.
    known = {False: wanted, True: wanted | {name.removesuffix(".count") for name in wanted}}
    dotted = {key: {flat(name): name for name in sorted(known[key]) if "." in name} for key in known}
    for name in sorted(paired | single):
        is_paired = name in paired
        # A meter is listed under both its names, and the attributes of OpenTelemetry's must get their dots back.
        is_native = name in known[is_paired] and "." not in name and not is_metered(name)
        origin = None if is_native else _origin(name, dotted[is_paired])
        family = Family(name, _kind(name, is_paired, origin, types), *(origin or (name, "")))
        if origin or name in known[is_paired] or any(matches(family, pattern) for pattern in more):
            found.append(family)
    return found


def matches(family: Family, pattern: str) -> bool:
    return any(fnmatchcase(name, pattern) for name in (family.stored, family.original, *family.names))
