"""Events that change the telemetry and are no fault. Each returns when it is over, well within its slot."""

import time
from collections.abc import Callable, Iterable

from .kinds import REPLICAS
from .system import System

SCANS_PER_SECOND = 10


def _restart(system: System, services: Iterable[str]) -> None:
    for service in services:
        for old in system.instances(service):
            system.route(old, system.successor(old))
            system.retire(old)


def rolling_restart(system: System, _: float) -> None:
    _restart(system, REPLICAS)


def cold_start(system: System, _: float) -> None:
    """Both replicas of the catalog are replaced at once, and begin with an empty cache."""
    old = system.instances("catalog")
    new = [system.successor(each) for each in old]
    system.cache.empty()
    for pair in zip(old, new, strict=True):
        system.route(*pair)
    for each in old:
        system.retire(each)


def scanner(system: System, slot: float) -> None:
    system.traffic.tell(f"scanner {SCANS_PER_SECOND}")
    time.sleep(slot * 0.3)
    system.traffic.tell("scanner 0")


def cron_job(system: System, _: float) -> None:
    system.launch("report").process.wait()


def triple_load(system: System, slot: float) -> None:
    system.traffic.tell("load 3")
    time.sleep(slot * 0.75)
    system.traffic.tell("load 1")


EVENTS: dict[str, Callable[[System, float], None]] = {
    event.__name__: event for event in (rolling_restart, cold_start, scanner, cron_job, triple_load)
}
