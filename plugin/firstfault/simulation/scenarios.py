"""Whole stories: the demo's, and random ones for training and tests."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

import numpy as np

from firstfault.otlp.columns import SECOND
from firstfault.otlp.records import read
from firstfault.otlp.request import decode
from firstfault.simulation import events
from firstfault.simulation.emit import Export
from firstfault.simulation.system import System, shop
from firstfault.simulation.variety import random_system
from firstfault.simulation.world import EPOCH, Effect, World
from firstfault.summary.summarizer import Summarizer
from firstfault.summary.summary import Summary

_STRETCH = 1800
_SLACK = 120 * SECOND


def demo(start: int = EPOCH) -> World:
    """One of four payment pods runs out of memory, six minutes in."""
    world = World(shop(), 540, np.random.default_rng(0), start)
    pod, leaking, failing = world.running("payment", 0)[0], slice(360, 540), slice(390, 540)
    pod.effects[Effect.MEMORY, leaking] += np.minimum(np.arange(180) / 20, 1.4)
    pod.effects[Effect.SLOWDOWN, failing] += 3
    events.out_of_memory(pod, failing, 0.5)
    world.label(leaking, pod.service, pod.name, "memory")
    return world


def random_world(
    seed: int, minutes: int = 45, faults: Sequence[events.Event] = events.FAULTS, system: System | None = None
) -> World:
    """A system that meets one of `faults` every few minutes, among harmless events."""
    rng = np.random.default_rng(seed)
    world = World(system or random_system(rng), 60 * minutes, rng)

    def strike(event: events.Event, start: int, length: int) -> None:
        lasting = [pod for pod in world.pods if pod.effects[Effect.ROUTED, [start, -1]].all()]
        if lasting:
            event(world, lasting[rng.integers(len(lasting))], slice(start, min(start + length, world.seconds)))

    for start in np.sort(rng.integers(60, world.seconds - 60, rng.poisson(minutes / 9))).tolist():
        strike(events.HARMLESS[rng.integers(len(events.HARMLESS))], start, int(rng.integers(30, 300)))
    start = int(rng.integers(70, 600))
    while faults and start < world.seconds - 120:
        length = int(rng.integers(90, 300))
        strike(faults[int(rng.integers(len(faults)))], start, length)
        start += length + int(rng.integers(60, 330))
    return world


def summaries(exports: Iterable[Export], tick: float = 10) -> Iterator[Summary]:
    """Simulated requests, through the real decoder and summarizer."""
    summarizer = Summarizer(tick)
    for _, stretch in groupby(exports, lambda export: export.second // _STRETCH):
        chunk = read(decode(export.signal, export.data) for export in stretch)
        # Nothing that is still to come is older than these records, give or take a clock.
        yield from summarizer.close(min(records.time.min() for records in chunk if len(records.time)) - _SLACK)
        for records in chunk:
            summarizer.buffer.add(records)
    yield from summarizer.close(np.inf)
