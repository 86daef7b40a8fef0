"""The kinds of fault, and the labels that record them."""

import csv
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from .process import ShopError


@dataclass(frozen=True)
class Kind:
    unit: str
    default: float
    largest: float


KINDS = {
    "cpu": Kind("share of one core", 0.9, 1),
    "memory": Kind("MiB leaked a second", 4, 100),
    "network": Kind("seconds added to a round trip", 0.2, 30),
    "error": Kind("share of requests that throw", 0.5, 1),
    "early_return": Kind("share of requests cut short", 1, 1),
    "dependency": Kind("seconds that each table lock is held", 0.2, 30),
    "crash": Kind("no size", 1, 1),
}


def checked_size(kind: str, size: float | None) -> float:
    if kind not in KINDS:
        raise ShopError(f"There is no fault called {kind!r}. Choose from: {', '.join(KINDS)}.")
    if size is None:
        return KINDS[kind].default
    if not 0 < size <= KINDS[kind].largest:
        raise ShopError(f"The size of {kind} ({KINDS[kind].unit}) must be above 0 and at most {KINDS[kind].largest}.")
    return size


@dataclass(frozen=True)
class Fault:
    kind: str
    service: str
    instance: str
    size: float
    start: datetime


def start_labels(path: Path) -> None:
    path.write_text("start,end,service,instance,kind\n")


def add_label(path: Path, fault: Fault) -> None:
    """Record a fault that ends now."""
    times = [moment.isoformat(timespec="milliseconds") for moment in (fault.start, datetime.now(UTC))]
    with path.open("a", newline="") as file:
        csv.writer(file, lineterminator="\n").writerow([*times, fault.service, fault.instance, fault.kind])
