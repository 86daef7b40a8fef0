"""Seeded plans: what happens in a recording, and in which order."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

from .kinds import KINDS, REPLICAS

MINUTE = 60
HARMLESS = ("rolling_restart", "cold_start", "scanner", "cron_job", "triple_load")


@dataclass(frozen=True)
class Step:
    """A fault lasts for `seconds` and is followed by the plan's gap. A harmless event has a slot of `seconds`."""

    kind: str
    seconds: float
    service: str = ""
    replica: int = 0
    size: float = 0.0


@dataclass(frozen=True)
class Plan:
    quiet: float
    steps: tuple[Step, ...]
    gap: float = 0


def faults(seed: int, count: int | None = None, kinds: Sequence[str] = tuple(KINDS)) -> Plan:
    """Every kind comes once before any is drawn again, and then the whole list is shuffled."""
    count = len(kinds) if count is None else count
    if count < len(kinds):
        raise ValueError(f"Every kind comes at least once, so the count must be {len(kinds)} or more.")
    chance = random.Random(seed)
    names: list[str] = []
    while len(names) < count:
        names += chance.sample(kinds, min(len(kinds), count - len(names)))
    chance.shuffle(names)
    return Plan(8 * MINUTE, tuple(_draw(name, chance) for name in names), gap=75)


def trial(seed: int, kinds: Sequence[str] = (*KINDS, *HARMLESS)) -> Plan:
    """A hurried run, in the order given, that shows whether each mechanism works. It is too short to score."""
    chance = random.Random(seed)
    steps = [Step(name, 20) if name in HARMLESS else _draw(name, chance, usual_seconds=25) for name in kinds]
    return Plan(40, tuple(steps), gap=25)


def quiet(seed: int) -> Plan:
    """An hour: 8 quiet minutes, then four rounds of 13 minutes that each begin with the cron job."""
    chance = random.Random(seed)
    events = ["rolling_restart", "rolling_restart", "cold_start", "scanner", "scanner", "triple_load"]
    events += ["nothing", "nothing"]
    chance.shuffle(events)
    steps = []
    for first, second in zip(events[::2], events[1::2], strict=True):
        steps += [Step("cron_job", 2 * MINUTE), Step(first, 5.5 * MINUTE), Step(second, 5.5 * MINUTE)]
    return Plan(8 * MINUTE, tuple(steps))


def _draw(name: str, chance: random.Random, usual_seconds: float = MINUTE) -> Step:
    kind = KINDS[name]
    service = chance.choice(kind.targets)
    seconds = usual_seconds if kind.seconds == MINUTE else kind.seconds
    replica = chance.randrange(REPLICAS.get(service, 1))
    return Step(name, seconds, service, replica, round(chance.uniform(*kind.sizes), 2))
