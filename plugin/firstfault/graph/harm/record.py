"""What is known of one harm at one tick."""

from collections.abc import Collection
from enum import StrEnum
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace


class Hurt(StrEnum):
    FAILED = "failed"
    REFUSED = "refused"
    REDELIVERED = "redelivered"
    SLOW = "slow"
    VERY_SLOW = "very slow"
    WAITING = "waiting"
    STOPPED = "stopped"
    """No request comes in."""
    STALLED = "stalled"
    """Messages are sent, and not handled."""


def key_of(workload: str, route: str, hurt: Hurt) -> str:
    return f"{workload} {route} {hurt}"


class Ending(NamedTuple):
    """A harm's last counts. They take in the tick in which it ended, where it no longer shows."""

    since: int
    total: float
    bad: float


class Harm(Struct):
    workload: str
    service: str
    route: str
    """An operation. For STALLED it is the queue, and for STOPPED it is empty."""
    hurt: Hurt
    since: int
    z: float
    material: bool
    """Whether it is large enough to open an incident."""
    grave: bool
    """Whether it is too large or lasting to be a blip."""
    at_entry: bool
    """Whether work enters the system here."""
    total: float
    """The requests since it began. Where work has stopped, those that were due."""
    bad: float
    usual_share: float = 0
    seconds: tuple[float, float, float] = (0, 0, 0)
    """For slowness and waiting: the time past which a request is bad, the 95th percentile, and the usual one."""
    owners: dict[str, float] = {}
    """The share of it that is each instance's doing, the largest first."""
    way: str = ""
    """The kind of evidence that the first owner's share is."""
    path: list[str] = []
    """The workloads from the first owner up to this one."""
    averaged: bool = False
    """Whether only the mean times of its requests are known. `seconds` then has those in place of percentiles."""
    paused: bool = False
    """Whether the route's latest requests were fine, though they are too few to say that it is over."""
    earlier: tuple[float, float] = (0, 0)
    """The part of `total` and of `bad` that is from the times that it came before."""
    earlier_tail: float = 0
    """The 95th percentile of those times. Percentiles do not add, so the times count by their requests."""

    @property
    def first_owner(self) -> str:
        return next(iter(self.owners))

    def after(self, before: "Harm | None") -> "Harm":
        """With the counts of an incident's earlier record of it, if it has ended since and come back."""
        if not before:
            return self
        total, bad = before.earlier if before.since == self.since else (before.total, before.bad)
        tail, (bar, latest, usual) = (
            before.earlier_tail if before.since == self.since else before.seconds[1],
            self.seconds,
        )
        seconds = bar, (latest * self.total + tail * total) / (self.total + total), usual
        counts = {"total": self.total + total, "bad": self.bad + bad}
        flags = {"material": self.material or before.material, "grave": self.grave or before.grave}
        return replace(self, **counts, **flags, seconds=seconds, earlier=(total, bad), earlier_tail=tail)

    def ended(self, ending: Ending) -> "Harm":
        if ending.since != self.since:
            return self
        return replace(self, total=self.earlier[0] + ending.total, bad=self.earlier[1] + ending.bad)

    @property
    def key(self) -> str:
        return key_of(self.workload, self.route, self.hurt)


def is_critical(harms: Collection[Harm]) -> bool:
    """Whether the harms of one fault are too much for a blip, and reach a place where work enters the system."""
    return any(harm.grave for harm in harms) and any(harm.at_entry for harm in harms)
