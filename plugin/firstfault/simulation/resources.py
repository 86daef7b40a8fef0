"""What a world's pods and nodes use, as the metrics that three common sources would report."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from firstfault.base.columns import Array
from firstfault.simulation.variety import between
from firstfault.simulation.world import Effect, World, wander

# Each source's name, unit and whether it is a counter, for each quantity that it reports.
_SOURCES = {
    "kubelet": {
        "cpu": ("k8s.pod.cpu.usage", "{cpu}", False),
        "cpu share": ("k8s.pod.cpu_limit_utilization", "1", False),
        "memory": ("k8s.pod.memory.working_set", "By", False),
        "memory share": ("k8s.pod.memory_limit_utilization", "1", False),
        "network": ("k8s.pod.network.io", "By", True),
        "restarts": ("k8s.container.restarts", "{restart}", False),
        "queue": ("app.queue.depth", "", False),
    },
    "cadvisor": {
        "cpu": ("container_cpu_usage_seconds_total", "", True),
        "memory": ("container_memory_working_set_bytes", "", False),
        "disk": ("container_fs_writes_bytes_total", "", True),
        "network": ("container_network_receive_bytes_total", "", True),
        "drops": ("container_network_receive_packets_dropped_total", "", True),
        "tasks": ("container_processes", "", False),
        "queue": ("app_backlog", "", False),
    },
    "process": {
        "cpu": ("process.cpu.time", "s", True),
        "memory": ("process.memory.usage", "By", False),
        "disk": ("process.disk.io", "By", True),
        "tasks": ("process.thread.count", "{thread}", False),
    },
}
_REQUESTS = {
    "requests": ("http_requests_total", "", True),
    "failures": ("http_request_errors_total", "", True),
    "latency": ("http_request_latency_seconds", "", False),
}


class Metric(NamedTuple):
    name: str
    unit: str
    counter: bool = False
    """Whether it only ever rises."""
    data: str = ""
    """'sum' or 'histogram', if it is neither a counter nor a gauge."""
    labels: tuple[tuple[str, str], ...] = ()
    from_sdk: bool = False
    """Whether the process itself sends it, and so names its service."""


class Measured(NamedTuple):
    owner: int
    """A pod's number. Nodes follow the pods."""
    metric: Metric
    seconds: Array
    values: Array
    """For a histogram, its sum."""
    buckets: Array | None = None
    """A histogram's counts, as (seconds, buckets)."""


def trailing(values: Array, seconds: int) -> Array:
    """The mean over the last `seconds`, as a rate is reported."""
    mean: Array = np.convolve(values, np.ones(seconds) / seconds)[: len(values)]
    return mean


def measure(world: World, served: Array) -> Iterator[Measured]:
    """`served` is `Player.served`."""
    load, waited, failed = served
    rng, style, seconds = world.rng, world.system.style, world.seconds
    if style.metrics == "none":
        return
    sizes: dict[str, tuple[float, float, float]] = defaultdict(
        lambda: (between(rng, 0.003, 0.4), between(rng, 2e7, 1.5e9), between(rng, 0.1, 4))
    )
    moments = np.arange(style.lag + rng.integers(style.cadence), seconds, style.cadence)
    smoothing = int(style.cadence * rng.uniform(1, 2))
    on_nodes, alive = world.node_load * 8, world.alive()
    for number, pod in enumerate(world.pods):
        cores, resident, headroom = sizes[pod.service]
        effects = pod.effects
        serving = effects[Effect.ROUTED] * (1 - effects[Effect.DOWN]) > 0
        busy = load[number] / max(load[number, serving].mean() if serving.any() else 0, 0.2)
        limit = 3 * cores + headroom
        used = cores * (0.3 + 0.7 * busy) * np.exp(0.3 * style.noise * wander(rng, seconds, 20)) + effects[Effect.CPU]
        used = trailing(np.minimum(used, limit), smoothing)
        sawtooth = np.arange(seconds) / between(rng, 60, 2000) % 1
        held = (
            resident * rng.uniform(0.9, 1.1) * (1 + 0.25 * style.noise * sawtooth + effects[Effect.MEMORY].clip(max=5))
        )
        on_nodes[pod.node] += used * serving
        quantities = {
            "cpu": used,
            "cpu share": used / limit,
            "memory": held,
            "memory share": (held / (2.5 * resident)).clip(max=0.99),
            "disk": 1e4 * load[number] + effects[Effect.DISK],
            "network": 500 + 8e3 * load[number],
            "drops": 20 * effects[Effect.LOSS] * (1 + load[number]),
            "tasks": 3 + effects[Effect.TASKS],
            "restarts": effects[Effect.RESTARTS].cumsum(),
            "queue": rng.poisson(np.exp(1.5 * wander(rng, seconds, 100))) * (rng.random(seconds) < 0.7),
            "requests": load[number],
            "failures": failed[number],
            "latency": trailing(waited[number], smoothing) / np.maximum(trailing(load[number], smoothing), 1e-3),
        }
        counts_requests = style.request_metrics and not pod.job
        for quantity, metric in (_SOURCES[style.metrics] | (_REQUESTS if counts_requests else {})).items():
            at = moments[(effects[Effect.ROUTED] > 0 if quantity == "restarts" else alive[number])[moments]]
            values = quantities[quantity].astype(float)
            values = values.cumsum() if metric[2] else values
            yield Measured(number, Metric(*metric), at, values[(at - style.lag).clip(0)])
    if style.node_names and style.metrics == "kubelet":
        for number, used in enumerate(on_nodes, len(world.pods)):
            yield Measured(number, Metric("k8s.node.cpu.usage", "{cpu}"), moments, 0.5 + used[moments])
