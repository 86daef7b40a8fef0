"""Whole stories: the demo's, and random ones for training and tests."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

import numpy as np

from firstfault.base.time import SECOND
from firstfault.conventions.records import read
from firstfault.incidents.labels import Label
from firstfault.otlp.request import decode
from firstfault.simulation import events
from firstfault.simulation.emit import Export
from firstfault.simulation.system import System, shop
from firstfault.simulation.variety import random_system
from firstfault.simulation.world import EPOCH, Effect, World
from firstfault.summary.summarizer import Summarizer
from firstfault.summary.summary import Summary

MIX = [*events.FAULTS, events.early_return, events.early_return, events.errors, events.cpu]
"""Faults in code leave the faintest marks, so there are more of them to learn from."""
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


def _complicate(world: World, label: Label, during: slice) -> None:
    """Sometimes a fault has loud victims, and sometimes spans and logs are lost around its start or its end."""
    rng = world.rng
    if label.kind in events.WAITED_ON and rng.random() < 0.3:
        events.distress(world, label.service, during)
    if label.kind in ("early_return", "error") and rng.random() < 0.1:
        events.mislead(world, label.service, during)
    for start in (during.start - 200, during.start + 90):
        if rng.random() < 0.1 and start > 120:
            start += int(rng.integers(-40, 60))
            world.gaps += [(signal, start, start + 170, "") for signal in ("traces", "logs")]


def random_world(
    seed: int, minutes: int = 45, faults: Sequence[events.Event] = MIX, system: System | None = None
) -> World:
    """A system that meets one of `faults` every few minutes, among harmless events."""
    rng = np.random.default_rng(seed)
    world = World(system or random_system(rng), 60 * minutes, rng)

    def strike(event: events.Event, start: int, length: int) -> None:
        lasting = [pod for pod in world.pods if pod.effects[Effect.ROUTED, [start, -1]].all()]
        if lasting:
            pod, labels = lasting[rng.integers(len(lasting))], len(world.labels)
            before = pod.effects.copy()
            event(world, pod, slice(start, min(start + length, world.seconds)))
            if seed % 3 == 1 and len(world.labels) > labels:  # In one system of three, faults hit every replica.
                events.spread(world, pod, before)

    flakiness = 0.12 * world.system.style.noise**3
    for pod in world.pods:
        if rng.random() < 0.15:
            events.restless(world, pod)
        elif rng.random() < 0.1:
            events.fill_cache(world, pod)
    if rng.random() < 0.2:  # Some services do not send every signal.
        unsent = [(signal, name) for signal in ("traces", "logs", "metrics") for name in world.system.replicas]
        world.gaps += [(signal, 0, world.seconds, name) for signal, name in unsent if rng.random() < 0.2]
    for start in rng.integers(world.seconds - 60, size=rng.poisson(len(world.pods) * minutes * flakiness)).tolist():
        strike(events.hiccup, start, 0)
    for start in np.sort(rng.integers(60, world.seconds - 60, rng.poisson(minutes / 9))).tolist():
        strike(events.HARMLESS[rng.integers(len(events.HARMLESS))], start, int(rng.integers(30, 300)))
    start = int(rng.integers(70, 600))
    while faults and start < world.seconds - 120:
        length, before = int(rng.integers(90, 300)), len(world.labels)
        strike(faults[int(rng.integers(len(faults)))], start, length)
        for label in world.labels[before:]:
            _complicate(world, label, slice(start, start + length))
        start += length + int(rng.integers(40, 280))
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
