"""Whole stories: the demo's, and random ones for training and tests."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

import numpy as np

from firstfault.base.time import SECOND
from firstfault.conventions.records import read
from firstfault.incidents.labels import Label
from firstfault.otlp.request import decode
from firstfault.simulation import call_faults, events, harmless, queue_faults, service_faults
from firstfault.simulation.emit import Export
from firstfault.simulation.frameworks import varied_system
from firstfault.simulation.system import System, shop
from firstfault.simulation.variety import random_system
from firstfault.simulation.world import EPOCH, Effect, Pod, World
from firstfault.summary.summarizer import Summarizer
from firstfault.summary.summary import Summary

MIX = [*events.FAULTS, events.early_return, events.early_return, events.errors, events.cpu]
"""Faults in code leave the faintest marks, so there are more of them to learn from."""
FRAMEWORK_FAULTS: dict[events.Event, float] = {
    queue_faults.stalled_consumer: 4,
    queue_faults.slow_consumer: 6,
    queue_faults.poison_message: 5,
    call_faults.n_plus_one: 0.9,
    call_faults.misspelt_host: 1,
    call_faults.locked_database: 1.5,
    call_faults.database_down: 1.2,
    call_faults.failing_api: 6,
    service_faults.slow_tail: 1,
    service_faults.hang: 0.7,
    service_faults.exhausted_pool: 4,
    service_faults.blocked_event_loop: 1.7,
    service_faults.refusals: 2.5,
    service_faults.dead_entry: 0.5,
    service_faults.unreachable_entry: 0.6,
    service_faults.full_volume: 5,
}
"""With their weights. A fault that few systems can have weighs more, so that it is not rare."""
FRAMEWORK_EVENTS: list[events.Event] = [
    harmless.scanner,
    harmless.cold_start,
    harmless.slow_start,
    harmless.hedged_calls,
]
"""A paused producer is not among them. It looks like an early return, and would teach the models to miss those."""
SHORTEST_GAP = 60
"""The fewest seconds between two faults of a varied world."""
_NOT_FOR_CONSUMERS = (events.delay, events.loss, events.early_return, events.slow_code, events.bad_release)
"""On a pod that nobody calls, these may leave no mark, or would be a slow consumer under another label."""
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


def _strike(world: World, event: events.Event, start: int, length: int, spreads: bool = False) -> None:
    if lasting := [pod for pod in world.pods if pod.effects[Effect.ROUTED, [start, -1]].all()]:
        pod = lasting[world.rng.integers(len(lasting))]
        _apply(world, event, pod, slice(start, min(start + length, world.seconds)), spreads)


def _apply(world: World, event: events.Event, pod: Pod, during: slice, spreads: bool) -> None:
    labels, before = len(world.labels), pod.effects.copy() if spreads else None
    event(world, pod, during)
    if before is not None and len(world.labels) > labels:
        events.spread(world, pod, before)


def _background(world: World) -> None:
    """Gives a world its restless pods, missing signals and hiccups, and a harmless event every few minutes."""
    rng, minutes = world.rng, world.seconds // 60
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
        _strike(world, events.hiccup, start, 0)
    for start in np.sort(rng.integers(60, world.seconds - 60, rng.poisson(minutes / 9))).tolist():
        _strike(world, events.HARMLESS[rng.integers(len(events.HARMLESS))], start, int(rng.integers(30, 300)))


def random_world(
    seed: int, minutes: int = 45, faults: Sequence[events.Event] = MIX, system: System | None = None
) -> World:
    """A system that meets one of `faults` every few minutes, among harmless events."""
    rng = np.random.default_rng(seed)
    world = World(system or random_system(rng), 60 * minutes, rng)

    _background(world)
    start = int(rng.integers(70, 600))
    while faults and start < world.seconds - 120:
        length, before = int(rng.integers(90, 300)), len(world.labels)
        # In one system of three, faults hit every replica.
        _strike(world, faults[int(rng.integers(len(faults)))], start, length, seed % 3 == 1)
        for label in world.labels[before:]:
            _complicate(world, label, slice(start, start + length))
        start += length + int(rng.integers(40, 280))
    return world


def _somewhere(world: World, event: events.Event, during: slice, lasting_to: int, spreads: bool = False) -> bool:
    """Tries an event on one pod of each service until it takes, and returns whether it did."""
    consumers = {queue.handler.service for queue in world.queues}
    shuffled = [world.pods[number] for number in world.rng.permutation(len(world.pods))]
    lasting = [pod for pod in shuffled if pod.effects[Effect.ROUTED, [during.start, lasting_to]].all()]
    before = len(world.labels), len(world.imposed), len(world.pods)
    for pod in {pod.service: pod for pod in lasting}.values():
        if pod.service not in consumers or event not in _NOT_FOR_CONSUMERS:
            _apply(world, event, pod, during, spreads)
            if (len(world.labels), len(world.imposed), len(world.pods)) != before:
                return True
    return False


def _varied_fault(world: World, during: slice) -> None:
    rng = world.rng
    faults = list(FRAMEWORK_FAULTS) if rng.random() < 0.5 else []
    # Sorting waiting times draws without replacement, by weight.
    faults.sort(key=lambda fault: rng.exponential(1 / FRAMEWORK_FAULTS[fault]))
    for fault in (*faults, *(MIX[number] for number in rng.permutation(len(MIX)))):
        spreads = fault in MIX and rng.random() < 1 / 3
        if _somewhere(world, fault, during, during.stop - 1, spreads):
            if fault is not service_faults.full_volume:  # Nobody waits on a volume while it is only filling.
                _complicate(world, world.labels[-1], during)
            return


def varied_world(seed: int, minutes: int = 45, faulty: bool = True) -> World:
    """Like `random_world`, with the shapes, faults and harmless events of systems that are built on real frameworks."""
    rng = np.random.default_rng(seed)
    world = World(varied_system(rng), 60 * minutes, rng)
    _background(world)
    for start in np.sort(rng.integers(60, world.seconds - 60, rng.poisson(minutes / 9))).tolist():
        event = FRAMEWORK_EVENTS[rng.integers(len(FRAMEWORK_EVENTS))]
        _somewhere(world, event, slice(start, min(start + int(rng.integers(30, 300)), world.seconds)), -1)
    start = int(rng.integers(70, 600))
    while faulty and start < world.seconds - 120:
        stop = min(start + int(rng.integers(90, 300)), world.seconds)
        _varied_fault(world, slice(start, stop))
        start = stop + max(int(rng.integers(20, 280)), SHORTEST_GAP)
    # A job's pods come last, so that no fault takes them for replicas or for a node's tenants.
    if world.system.stacks and rng.random() < 0.5:
        harmless.cron_job(world, world.pods[0], slice(int(rng.integers(30, 600)), world.seconds))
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
