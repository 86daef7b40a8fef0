"""Events that look like faults, harm nobody and get no label. Each does nothing where it cannot happen."""

import numpy as np

from firstfault.simulation import replies
from firstfault.simulation.conditions import Condition
from firstfault.simulation.marks import busy_call, calls_of, operations_of
from firstfault.simulation.system import Operation, Publish
from firstfault.simulation.variety import between
from firstfault.simulation.world import Effect, Pod, World

_JOBS = ["report", "cleanup", "reindex", "export", "backup"]


def scanner(world: World, pod: Pod, during: slice) -> None:
    """A burst of 404s or 401s on paths that the entry service has no route for."""
    rng, style = world.rng, world.system.style
    rate = sum(rate for operation, rate in world.system.entries if operation.service == pod.service)
    if rate and style.kinds and style.status_codes:
        each = max(rate * between(rng, 0.3, 4), 1) / len(world.running(pod.service, during.start))
        reply = replies.NOT_FOUND if rng.random() < 0.7 else replies.UNAUTHORIZED
        world.impose(Condition.SCANNED, pod.service, during, each, reply)


def cold_start(world: World, pod: Pod, during: slice) -> None:
    """All replicas are replaced at once. Until their caches fill, they query more and are somewhat slower."""
    rng, start = world.rng, during.start
    cold = np.linspace(1, 0, rng.integers(20, 55))[: world.seconds - start]
    warming, slowdown = slice(start, start + len(cold)), rng.uniform(0.2, 0.9)
    for old in world.running(pod.service, start):
        new = world.add_pod(pod.service, old.version)
        new.effects[Effect.ROUTED] = old.effects[Effect.ROUTED]
        new.effects[Effect.ROUTED, :start] = old.effects[Effect.ROUTED, start:] = 0
        new.effects[[Effect.SLOWDOWN, Effect.CPU, Effect.MEMORY], warming] += np.c_[[slowdown, 0.3, -0.5]] * cold
    for call in filter(world.system.is_query, calls_of(world, pod.service)):
        world.impose(Condition.EXTRA_CALLS, pod.service, warming, rng.uniform(1, 3) * cold, call)


def slow_start(world: World, pod: Pod, during: slice) -> None:
    """A new pod answers its probe with 503, and gets no requests, until it is ready to replace an old one."""
    ready = during.start + int(world.rng.integers(20, 90))
    if world.system.style.probe_route and ready < world.seconds:
        new = world.add_pod(pod.service, pod.version, ready)
        new.effects[Effect.CPU, during.start : ready] += world.rng.uniform(0.1, 1)
        new.effects[Effect.MEMORY, during.start : ready] -= 0.5
        world.impose(Condition.STARTING, new.name, slice(during.start, ready))
        pod.effects[Effect.ROUTED, ready + 10 :] = 0


def hedged_calls(world: World, pod: Pod, during: slice) -> None:
    """A service begins to hedge one of its calls. The callee speaks gRPC for the whole run."""
    rates = calls_of(world, pod.service)
    reads = [
        call
        for call in rates
        if isinstance(call.target, Operation)
        and all(map(world.system.is_query, call.target.calls))
        and not any(isinstance(step, Publish) for step in call.target.steps)
    ]
    if world.system.style.kinds and (call := busy_call(world, rates, reads)) and isinstance(call.target, Operation):
        call.target.grpc = True
        for_good = world.rng.random() < 0.5
        world.impose(Condition.HEDGES, pod.service, slice(during.start, None) if for_good else during, 1, call)


def paused_producer(world: World, pod: Pod, during: slice) -> None:
    """A service has nothing to publish, so its consumer is idle."""
    steps = [step for each in operations_of(world, pod.service) for step in each.steps if isinstance(step, Publish)]
    if steps:
        world.impose(Condition.PAUSED, pod.service, during, 1, steps[world.rng.integers(len(steps))].queue)


def cron_job(world: World, pod: Pod, during: slice) -> None:
    """Starts a pod on a schedule. Its memory and CPU ramp up in each run."""
    rng = world.rng
    name, period = f"{pod.service}-{rng.choice(_JOBS)}", int(rng.choice([180, 300, 600, 900]))
    usual, peaks = between(rng, 30, period / 2), np.c_[[between(rng, 0.3, 2), between(rng, 1, 4)]]
    for start in range(during.start, min(during.stop, world.seconds - 10), period):
        ramp = np.linspace(0, 1, round(usual * rng.uniform(0.8, 1.2)))[: world.seconds - start]
        run, running = world.add_pod(name, "1.0.0"), slice(start, start + len(ramp))
        run.job = f"{name}-{(world.start + start) // 60}"
        run.name = f"{run.job}-{run.name.rpartition('-')[2]}"
        run.effects[:] = 0
        run.effects[Effect.ROUTED, running] = 1
        run.effects[[Effect.CPU, Effect.MEMORY], running] = peaks * rng.uniform(0.85, 1.15) * ramp - np.c_[[0, 0.7]]
