"""Things that happen to a world: faults, which are labelled, and harmless events, which are not."""

from collections.abc import Callable

import numpy as np

from firstfault.base.columns import Array
from firstfault.simulation.system import Operation
from firstfault.simulation.variety import between
from firstfault.simulation.world import Effect, Pod, World, node_name

Event = Callable[[World, Pod, slice], None]
"""Acts on a pod, or on what it belongs to, between two seconds."""


_COMPLAINTS = ["handler threw IllegalStateException for", "unhandled TypeError in", "panic while serving", "gave up on"]
_HICCUPS = [  # An effect, its range of sizes, and the most seconds that the mildest lasts.
    (Effect.RETURN, (0.2, 1), 35),
    (Effect.THROW, (0.05, 1), 30),
    (Effect.SLOWDOWN, (0.6, 3), 80),
    (Effect.SLOWDOWN, (0.5, 1.2), 120),
    (Effect.STALL, (0.004, 0.3), 60),
    (Effect.DELAY_IN, (0.004, 0.3), 60),
]
_DISTRESS = {
    Effect.STALL: (0.02, 3),
    Effect.MEMORY: (0.2, 5),
    Effect.CPU: (0.1, 3),
    Effect.TASKS: (2, 100),
    Effect.COMPLAINTS: (0.3, 15),
}


def _one_operation(world: World, pod: Pod, effect: Effect) -> None:
    """Confines an effect to one operation half of the time, and more often to a busy one."""
    rates = {o: rate for o, rate in world.rates.items() if isinstance(o, Operation) and o.service == pod.service}
    if not pod.effects[effect].any() and world.rng.random() < 0.5:
        weights = np.array(list(rates.values()))
        pod.only[effect] = list(rates)[world.rng.choice(len(rates), p=weights / weights.sum())]


def _backlog(world: World, pod: Pod, during: slice) -> None:
    """Requests that pile up in a slow process sometimes take a good deal of memory, and may not give it back."""
    if world.rng.random() < 0.35:
        kept = slice(during.start, None) if world.rng.random() < 0.4 else during
        pod.effects[Effect.MEMORY, kept] += between(world.rng, 0.03, 2.5)
        pod.effects[Effect.TASKS, during] += between(world.rng, 1, 15) * (world.rng.random() < 0.4)


def cpu(world: World, pod: Pod, during: slice) -> None:
    rng, effects = world.rng, pod.effects[:, during]
    effects[Effect.CPU] += between(rng, 0.3, 2.5)
    effects[Effect.TASKS] += rng.integers(0, 4)
    _backlog(world, pod, during)
    if rng.random() < 0.85:  # With cores to spare, only the metric moves.
        effects[Effect.SLOWDOWN] += rng.uniform(0.2, 2.5)
        if rng.random() < 0.65:  # A throttled process is also late to read its sockets.
            wait = between(rng, 0.005, 0.3)
            effects[Effect.STALL] += wait * rng.random()
            effects[Effect.DELAY_IN] += wait * rng.random()
            effects[Effect.DELAY_OUT] += wait * rng.random()
    world.label(during, pod.service, pod.name, "cpu")


def memory(world: World, pod: Pod, during: slice) -> None:
    rng, effects = world.rng, pod.effects[:, during]
    ramp = np.minimum(np.arange(effects.shape[1]) / between(rng, 2, 100), 1)
    effects[Effect.MEMORY] += between(rng, 0.65, 5) * ramp
    effects[Effect.TASKS] += rng.integers(0, 4)
    if rng.random() < 0.5:  # The garbage collector struggles.
        effects[Effect.SLOWDOWN] += rng.uniform(0.2, 2) * ramp
        effects[Effect.CPU] += between(rng, 0.01, 0.3) * ramp
    if rng.random() < 0.3:
        out_of_memory(pod, during, rng.uniform(0.05, 0.5))
    world.label(during, pod.service, pod.name, "memory")


def out_of_memory(pod: Pod, during: slice, share: float) -> None:
    pod.effects[Effect.THROW, during] += share
    pod.complaint = "OutOfMemoryError: Java heap space"


def disk(world: World, pod: Pod, during: slice) -> None:
    rng, effects = world.rng, pod.effects[:, during]
    effects[Effect.DISK] += between(rng, 2e7, 4e8)
    effects[Effect.STALL] += between(rng, 0.005, 0.3)
    effects[Effect.CPU] += between(rng, 0.005, 0.1)
    world.label(during, pod.service, pod.name, "disk")


def handle_leak(world: World, pod: Pod, during: slice) -> None:
    rng, effects = world.rng, pod.effects[:, during]
    if world.system.style.metrics in ("cadvisor", "process"):
        leaked = between(rng, 60, 2000)
        effects[Effect.TASKS] += leaked * np.minimum(np.arange(effects.shape[1]) / between(rng, 2, 60), 1)
        effects[Effect.CPU] += between(rng, 0.005, 0.5)
        effects[Effect.SLOWDOWN] += rng.uniform(0, 1.5)
        world.label(during, pod.service, pod.name, "handles")


def delay(world: World, pod: Pod, during: slice) -> None:
    seconds = between(world.rng, 0.015, 1.5)
    pod.effects[Effect.DELAY_IN, during] += seconds
    _backlog(world, pod, during)
    if world.rng.random() < 0.7 or pod.service == world.system.entries[0][0].service:
        pod.effects[Effect.DELAY_OUT, during] += seconds
    world.label(during, pod.service, pod.name, "network")


def loss(world: World, pod: Pod, during: slice) -> None:
    pod.effects[Effect.LOSS, during] += world.rng.uniform(0.1, 0.6)
    world.label(during, pod.service, pod.name, "network")


def slow_code(world: World, pod: Pod, during: slice) -> None:
    pod.effects[Effect.STALL, during] += between(world.rng, 0.04, 2)
    world.label(during, pod.service, pod.name, "slow")


def errors(world: World, pod: Pod, during: slice) -> None:
    _one_operation(world, pod, Effect.THROW)
    pod.complaint = str(world.rng.choice(_COMPLAINTS))
    pod.effects[Effect.THROW, during] += min(between(world.rng, 0.1, 2), 1)
    world.label(during, pod.service, pod.name, "error")


def early_return(world: World, pod: Pod, during: slice) -> None:
    _one_operation(world, pod, Effect.RETURN)
    pod.effects[Effect.RETURN, during] += min(world.rng.uniform(0.5, 2), 1)
    world.label(during, pod.service, pod.name, "early_return")


def crash(world: World, pod: Pod, during: slice) -> None:
    pod.effects[Effect.DOWN, during] = 1
    pod.effects[Effect.RESTARTS, during.start + 10 : during.stop : 40] += 1
    world.label(during, pod.service, pod.name, "crash")


def slow_database(world: World, _: Pod, during: slice) -> None:
    if world.databases and world.system.style.kinds:
        name = str(world.rng.choice(list(world.databases)))
        world.databases[name][during] += between(world.rng, 0.015, 1.5)
        world.label(during, name, name, "dependency")


def bad_node(world: World, pod: Pod, during: slice) -> None:
    rng, tenants = world.rng, [other for other in world.pods if other.node == pod.node]
    if world.system.style.node_names and len({tenant.service for tenant in tenants}) >= 3:
        network, size = rng.random() < 0.4, between(rng, 0.02, 0.4)
        world.node_load[pod.node, during] += 0 if network else 0.7
        for tenant in tenants:
            for effect in (Effect.DELAY_IN, Effect.DELAY_OUT) if network else (Effect.STALL,):
                tenant.effects[effect, during] += size * rng.uniform(0.6, 1.4)
        world.label(during, node_name(pod.node), node_name(pod.node), "node")


def _next_version(world: World, service: str) -> str:
    return f"1.{min(len({pod.version for pod in world.pods if pod.service == service}), 9)}.0"


def bad_release(world: World, pod: Pod, during: slice) -> None:
    """A canary that is rolled back."""
    canary = world.add_pod(pod.service, _next_version(world, pod.service), during.start)
    canary.effects[Effect.ROUTED, during.stop :] = 0
    effect = Effect(world.rng.choice([Effect.THROW, Effect.THROW, Effect.RETURN, Effect.STALL]))
    canary.effects[effect] += world.rng.uniform(0.3, 1)
    world.label(during, canary.service, canary.name, "release")


def distress(world: World, service: str, during: slice) -> None:
    """The services that wait on a faulty one begin to queue, hoard memory, retry or complain. They are its victims."""
    rng, start = world.rng, during.start
    while (callers := world.system.callers(service)) and start < during.stop - 60:
        service, start = str(rng.choice(callers)), start + int(rng.integers(8, 60))
        for effect, (low, high) in _DISTRESS.items():
            size = between(rng, low, high) * (rng.random() < 0.35)
            for pod in world.running(service, during.start):
                pod.effects[effect, start : during.stop + 10] += size * rng.uniform(0.5, 1.5)
        if rng.random() < 0.75:
            return


def spread(world: World, pod: Pod, before: Array) -> None:
    """Gives the fault that a pod has just been given to all its siblings too. `before` is its effects without it."""
    label = world.labels[-1]
    if label.instance == pod.name:
        for sibling in (each for each in world.pods if each.service == pod.service and each is not pod):
            sibling.effects += (pod.effects - before) * world.rng.uniform(0.7, 1)
            sibling.only, sibling.complaint = pod.only, pod.complaint
        world.labels[-1] = label._replace(instance="")


def rollout(world: World, pod: Pod, during: slice) -> None:
    version = _next_version(world, pod.service) if world.rng.random() < 0.7 else pod.version
    for number, old in enumerate(world.running(pod.service, during.start)):
        at = min(during.start + 20 * number, world.seconds - 1)
        world.add_pod(pod.service, version, at)
        old.effects[Effect.ROUTED, at + 10 :] = 0


def scale(world: World, pod: Pod, during: slice) -> None:
    if len(world.running(pod.service, world.seconds - 1)) > 1 and world.rng.random() < 0.5:
        pod.effects[Effect.ROUTED, during.start :] = 0
    else:
        world.add_pod(pod.service, pod.version, during.start)


def swing(world: World, _: Pod, during: slice) -> None:
    ramp = np.minimum(np.arange(len(world.traffic[during])) / between(world.rng, 1, 120), 1)
    world.traffic[during] *= float(world.rng.choice([0.1, 0.3, 2, 3, 4])) ** ramp


def craze(world: World, _: Pod, during: slice) -> None:
    """One sort of request becomes much more, or somewhat less, popular."""
    world.mix[world.rng.integers(len(world.mix)), during] *= world.rng.choice([0.4, 3, 5])


def gap(world: World, pod: Pod, during: slice) -> None:
    service = pod.service if world.rng.random() < 0.3 else ""
    for signal in world.rng.permutation(["traces", "logs", "metrics"])[: world.rng.integers(1, 4)]:
        world.gaps.append((str(signal), during.start, during.stop, service))


def hiccup(world: World, pod: Pod, during: slice) -> None:
    """Odd requests, or a slow moment. The worse it is the sooner it is over, and always before anyone could act."""
    rng, severity = world.rng, world.rng.random() ** 2
    effect, (low, high), longest = _HICCUPS[rng.integers(len(_HICCUPS))]
    seconds = round(longest ** (1 - 0.55 * severity) * rng.uniform(0.4, 1))
    pod.effects[effect, during.start : during.start + seconds] += low * (high / low) ** severity


def mislead(world: World, service: str, during: slice) -> None:
    """A faulty service passes on bad input, so one that it calls also takes a short way out."""
    if callees := [name for name in world.system.replicas if service in world.system.callers(name)]:
        share = world.rng.uniform(0.15, 0.8)
        for pod in world.running(str(world.rng.choice(callees)), during.start):
            pod.effects[Effect.RETURN, during] += share


def fill_cache(world: World, pod: Pod) -> None:
    """Gives a pod more memory for good, which harms nothing."""
    pod.effects[Effect.MEMORY, world.rng.integers(world.seconds) :] += world.rng.uniform(0.15, 0.4)


def restless(world: World, pod: Pod) -> None:
    """Makes a pod's use of CPU and memory jump about all the time, as under a busy garbage collector."""
    rng = world.rng
    for effect, size in ((Effect.CPU, between(rng, 0.1, 1)), (Effect.MEMORY, between(rng, 0.1, 1))):
        step = int(rng.integers(15, 70))
        pod.effects[effect] += size * np.repeat(rng.random(world.seconds // step + 1), step)[: world.seconds]


FAULTS: list[Event] = [cpu, memory, disk, handle_leak, delay, loss, slow_code, errors, early_return, crash]
FAULTS += [slow_database, bad_node, bad_release]
HARMLESS: list[Event] = [rollout, scale, swing, craze, gap]
WAITED_ON = {"cpu", "memory", "disk", "handles", "network", "slow", "error", "crash", "dependency", "release"}
WAITED_ON |= {"pool", "event_loop"}
"""The kinds of fault that can bring `distress` to callers."""
