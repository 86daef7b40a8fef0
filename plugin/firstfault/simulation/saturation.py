"""The metrics of things that run out: event loops, heaps, pools, CPU quotas, volumes and consumers."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from firstfault.base.columns import Array
from firstfault.simulation.conditions import Condition
from firstfault.simulation.playback import Playback
from firstfault.simulation.resources import Measured, Metric, trailing
from firstfault.simulation.variety import between
from firstfault.simulation.world import Effect, wander

GC_BOUNDS = (0.01, 0.1, 1.0, 10.0)
_SPARE_CORES = 0.15
"""A pod is throttled when it wants more than this beyond its usual CPU."""
_FULL_GC_FROM = 0.7
"""The share of the heap from which collections become long."""
_LOOP_RESOLUTION = 0.01
"""Node.js samples its event loop with a timer of this period, so it never reports a shorter delay."""
_OLD_HEAP = (("jvm.memory.type", "heap"), ("jvm.memory.pool.name", "G1 Old Gen"))


class _Series(NamedTuple):
    metric: Metric
    values: Array
    """In each second. For a counter or a histogram, what that second adds."""
    buckets: Array | None = None


class _Pod:
    """One pod's series."""

    def __init__(self, play: Playback, number: int, size: float) -> None:
        """`size`, from 0 to 1, is how near to its limits the pod's service usually runs."""
        self.play, self.number, self.size = play, number, size
        self.rng, self.seconds, self.style = play.rng, play.world.seconds, play.world.system.style
        self.service = play.world.pods[number].service
        self.stack, self.effects = play.world.system.stack(self.service), play.effects[:, number].astype(float)
        self.load = trailing(play.served[0, number], self.style.cadence)
        self.starved = (self.effects[Effect.CPU] - _SPARE_CORES).clip(0)

    def _level(self, condition: Condition) -> Array:
        levels = self.play.levels[condition].get(None)
        return np.zeros(self.seconds) if levels is None else levels[self.number].astype(float)

    def _noise(self, spread: float) -> Array:
        result: Array = np.exp(spread * (0.2 + self.style.noise) * wander(self.rng, self.seconds, 20))
        return result

    def _event_loop(self) -> Iterator[_Series]:
        blocked = trailing(self._level(Condition.LOOP_DELAY), self.style.cadence)
        starved = trailing(self.starved, self.style.cadence)
        delay = _LOOP_RESOLUTION + (0.001 + 0.004 * self.size + blocked + 0.03 * starved) * self._noise(0.3)
        busy = (0.02 + 0.2 * self.size) * (0.3 + 0.7 * self.load / max(self.load.mean(), 0.2)) * self._noise(0.2)
        busy = 1 - np.exp(-busy - 0.5 * starved - 30 * blocked)
        yield _Series(Metric("nodejs.eventloop.delay.p99", "s", from_sdk=True), delay)
        yield _Series(Metric("nodejs.eventloop.utilization", "1", from_sdk=True), busy)

    def _heap(self) -> Iterator[_Series]:
        limit = 2.0 ** (28 + int(100 * self.size) % 4)
        full = ((0.2 + 0.25 * self.size) * (1 + self.effects[Effect.MEMORY]) * self._noise(0.05)).clip(0.02, 0.99)
        pressure = ((full - _FULL_GC_FROM) / (1 - _FULL_GC_FROM)).clip(0)
        # The less of the heap is free, the sooner it fills again.
        count = self.rng.poisson(((0.03 + 0.01 * self.load) / (1 - full)).clip(max=1))
        pause = (0.002 + 0.02 * full + 0.4 * pressure**2) * (1 + self.starved) * self._noise(0.4)
        buckets = count[:, None] * (np.searchsorted(GC_BOUNDS, pause)[:, None] == np.arange(len(GC_BOUNDS) + 1))
        last_gc = np.maximum.accumulate(np.arange(self.seconds) * (count > 0))
        heap = Metric("jvm.memory.used_after_last_gc", "By", data="sum", labels=_OLD_HEAP, from_sdk=True)
        yield _Series(heap, np.round(limit * full[last_gc]))
        yield _Series(heap._replace(name="jvm.memory.limit"), np.full(self.seconds, limit))
        yield _Series(Metric("jvm.gc.duration", "s", data="histogram", from_sdk=True), count * pause, buckets)

    def _pool(self) -> _Series:
        wait = self._level(Condition.POOL_WAIT).clip(max=self.stack.pool_timeout)
        # By Little's law, and somebody is always waiting while the pool is empty.
        pending = self.rng.poisson(self.load * wait + 0.05 * self.size * self.style.noise) + (wait > 0)
        labels = (("db.client.connection.pool.name", "main"),)
        name = "db.client.connection.pending_requests"
        return _Series(Metric(name, "{request}", data="sum", labels=labels, from_sdk=True), pending)

    def _volume(self) -> Iterator[_Series]:
        free = self.stack.volume * (0.8 - 0.5 * self.size) * self._noise(0.002) * (1 - 2e-6) ** np.arange(self.seconds)
        free = np.round(free * (1 - self._level(Condition.VOLUME_FILL)).clip(0))
        labels = (("k8s.volume.name", "data"),)
        yield _Series(Metric("k8s.volume.available", "By", labels=labels), free)
        yield _Series(Metric("k8s.volume.capacity", "By", labels=labels), np.full(self.seconds, self.stack.volume))

    def series(self) -> Iterator[_Series]:
        if self.style.runtime_metrics:
            yield from self._event_loop() if self.stack.runtime == "node" else ()
            yield from self._heap() if self.stack.runtime == "jvm" else ()
            yield from [self._pool()] if self.stack.pool_timeout else ()
        if self.style.throttling:
            throttled = (0.01 * self.size**3 + (0.2 + 0.6 * self.size) * self.starved) * self._noise(0.5)
            yield _Series(Metric("container_cpu_cfs_throttled_seconds_total", "", counter=True), throttled)
        if self.stack.volume:
            yield from self._volume()
        for (queue, pod), lag in self.play.lag.items():
            if pod == self.number and queue.lag_gauge:
                labels = (("group", self.service), ("topic", queue.topic))
                yield _Series(Metric("kafka.consumer_group.lag", "1", labels=labels, from_sdk=True), lag)


def saturation(play: Playback) -> Iterator[Measured]:
    world, style = play.world, play.world.system.style
    if not (style.throttling or world.system.stacks or play.lag):
        return
    sizes = {service: between(play.rng, 0.1, 1) for service in dict.fromkeys(pod.service for pod in world.pods)}
    for number, alive in enumerate(world.alive()):
        at = np.arange(play.rng.integers(style.cadence), world.seconds, style.cadence)
        at = at[alive[at]]
        for metric, values, buckets in _Pod(play, number, sizes[world.pods[number].service]).series():
            if metric.counter or buckets is not None:
                values = (values * alive).cumsum()
            counts = None if buckets is None else (buckets * alive[:, None]).cumsum(axis=0)[at]
            yield Measured(number, metric, at, values[at].astype(float), counts)
