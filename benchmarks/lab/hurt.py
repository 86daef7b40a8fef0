"""Whether users were hurt, from the visitors' own log and the list of shipped orders. It reads no telemetry."""

import csv
import math
import statistics
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

REFUSED = (401, 403, 429)
SLOW_FACTOR, SLOW_MARGIN = 3, 0.25
LATE_SECONDS = 10
FEWEST_BAD, SMALLEST_SHARE, TIMES_USUAL = 5, 0.02, 3
SHIPMENTS = "shipments"


@dataclass(frozen=True)
class Visit:
    """One request. A `status` of 0 means that no answer came. Only a checkout has an `order`."""

    start: float
    route: str
    status: int
    seconds: float
    order: str = ""


@dataclass
class Tally:
    total: int = 0
    failed: int = 0
    slow: int = 0
    last_bad: float = 0.0

    @property
    def bad(self) -> int:
        return self.failed + self.slow

    @property
    def share(self) -> float:
        return self.bad / max(self.total, 1)


class Experience:
    """What visitors met. Whatever began before `quiet_until` sets what is usual."""

    def __init__(self, visits: Sequence[Visit], shipped: Mapping[str, float], quiet_until: float) -> None:
        self._visits, self._shipped = visits, shipped
        durations = defaultdict(list)
        for visit in visits:
            if visit.start < quiet_until:
                durations[visit.route].append(visit.seconds)
        self._medians = {route: statistics.median(seconds) for route, seconds in durations.items()}
        self._usual = self.tally(-math.inf, quiet_until)

    @classmethod
    def read(cls, folder: Path, quiet_until: float) -> "Experience":
        rows = _rows(folder / "visits.csv")
        visits = [Visit(float(at), route, int(status), float(took), order) for at, route, status, took, order in rows]
        return cls(visits, {order: float(at) for order, at in _rows(folder / "shipped.csv")}, quiet_until)

    def tally(self, start: float, end: float) -> dict[str, Tally]:
        """The requests that began between two times, by route, and their orders as the route `shipments`."""
        routes: dict[str, Tally] = defaultdict(Tally)

        def count(route: str, at: float, failed: bool, slow: bool) -> None:
            routes[route].total += 1
            routes[route].failed += failed
            routes[route].slow += slow and not failed
            if failed or slow:
                routes[route].last_bad = max(routes[route].last_bad, at)

        for visit in self._visits:
            if start <= visit.start < end:
                usual = self._medians.get(visit.route, 0.0)
                failed = visit.status == 0 or visit.status >= 500 or visit.status in REFUSED
                count(visit.route, visit.start, failed, visit.seconds > max(usual * SLOW_FACTOR, usual + SLOW_MARGIN))
                if visit.order and visit.status == 201:
                    delay = self._shipped.get(visit.order, math.inf) - visit.start - visit.seconds
                    count(SHIPMENTS, visit.start, False, delay > LATE_SECONDS)
        return dict(routes)

    def hurt(self, start: float, end: float) -> list[str]:
        """The routes whose users were hurt between two times."""
        return sorted(
            route
            for route, tally in self.tally(start, end).items()
            if tally.bad >= FEWEST_BAD
            and tally.share >= max(SMALLEST_SHARE, TIMES_USUAL * self._usual.get(route, Tally()).share)
        )


def _rows(path: Path) -> Iterable[list[str]]:
    # The file is still being written, so whatever follows its last newline is left out.
    return csv.reader(path.read_text().split("\n")[:-1])
