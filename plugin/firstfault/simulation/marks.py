"""Whether a fault would leave a mark in what a system sends. One that would not teaches nothing, and is not applied."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from firstfault.base.columns import Array
from firstfault.simulation.system import Call, Operation
from firstfault.simulation.world import Pod, World

FEWEST_REQUESTS = 12
"""The requests that a fault must be expected to touch, among those that are reported."""
FEWEST_POINTS = 2
"""The points of a metric that must fall within a fault."""


class Culprit(NamedTuple):
    """One replica, or all of a service's."""

    service: str
    instance: str = ""

    @property
    def who(self) -> str:
        return self.instance or self.service

    def pods(self, world: World) -> list[Pod]:
        return [pod for pod in world.pods if self.who in (pod.name, pod.service)]

    def label(self, world: World, during: slice, kind: str) -> None:
        world.label(during, self.service, self.instance, kind)


def culprit(world: World, pod: Pod, all_replicas: float) -> Culprit:
    """`all_replicas` is the chance that a fault is the whole service's."""
    return Culprit(pod.service, "" if world.rng.random() < all_replicas else pod.name)


def operations_of(world: World, service: str) -> dict[Operation, float]:
    """With their requests a second."""
    return {each: rate for each, rate in world.rates.items() if isinstance(each, Operation) and each.service == service}


def calls_of(world: World, service: str) -> dict[Call, float]:
    """With their calls a second. Those that only some entries lead to are left out, because they may never be made."""
    operations = operations_of(world, service).items()
    return {c: rate * c.chance * c.repeat for each, rate in operations for c in each.calls if not c.entries}


def busy_call(world: World, rates: dict[Call, float], among: Iterable[Call]) -> Call | None:
    """One of `among`, and more often a busy one."""
    calls = list(among)
    weights = np.array([rates[call] for call in calls])
    return calls[world.rng.choice(len(calls), p=weights / weights.sum())] if calls else None


def _heard(world: World, signal: str, service: str, during: slice) -> Array:
    """The seconds of `during` in which a service's signal is not lost."""
    heard = np.zeros(world.seconds, bool)
    heard[during] = True
    for lost, start, stop, who in world.gaps:
        if lost == signal and who in ("", service):
            heard[start:stop] = False
    return heard


def requests(world: World, at: Culprit, during: slice, signal: str, rate: float | None = None) -> float:
    """How many a culprit gets while `signal` is heard. `rate` is the service's, and by default that of all its work."""
    rate = sum(operations_of(world, at.service).values()) if rate is None else rate
    replicas = len(world.running(at.service, during.start)) if at.instance else 1
    return rate / replicas * float(world.traffic[_heard(world, signal, at.service, during)].sum())


def in_spans(world: World, at: Culprit, during: slice, share: float = 1, rate: float | None = None) -> bool:
    """Whether enough spans show a fault that touches `share` of the requests."""
    style = world.system.style
    return style.traces and requests(world, at, during, "traces", rate) * share * style.sampling >= FEWEST_REQUESTS


def in_metrics(world: World, service: str, during: slice) -> bool:
    """Whether enough points of a metric would arrive, if the service has that metric."""
    return bool(_heard(world, "metrics", service, during).sum() >= FEWEST_POINTS * world.system.style.cadence)


def in_requests(world: World, at: Culprit, during: slice, share: float = 1) -> bool:
    """Whether spans or request metrics show a change in the number, the time or the failures of requests."""
    style = world.system.style
    counted = style.request_metrics and style.metrics != "none" and in_metrics(world, at.service, during)
    return in_spans(world, at, during, share) or (
        counted and requests(world, at, during, "metrics") * share >= FEWEST_REQUESTS
    )
