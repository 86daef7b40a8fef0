"""The hard set: simulated systems whose shapes and fault sizes the training simulator does not draw.

It is frozen: a test fails if a change to this file or to the simulator alters it. Choose nothing on it.
To try an idea, use the PRACTICE seeds, which draw other systems of the same sorts.
"""

from itertools import pairwise

import numpy as np

from firstfault.simulation import events
from firstfault.simulation.system import Call, Manners, Operation, Say, Style, System
from firstfault.simulation.variety import between
from firstfault.simulation.world import Effect, World, node_name

FROZEN, PRACTICE = 7_000_000, 8_000_000
FAMILIES = (
    "200+ instances",
    "weak faults",
    "loud victims",
    "1% sampling",
    "missing signals",
    "clock skew",
    "during rollouts",
    "two at once",
)
WORLDS_EACH, FAULTS_EACH = 4, 16
WARM_UP, LENGTH, PERIOD = 600, 180, 400
DAY = 86400
VISIBLE = 0.3
"""The sampled requests a second that a pod needs before it is given a fault that only its requests show."""
DOMAINS = ["retail", "travel", "media", "freight", "clinic", "energy", "campus", "rental", "events", "survey"]
PARTS = ["orders", "users", "prices", "items", "rules", "slots", "files", "mail", "plans", "index", "audit", "maps"]


def operation(rng, service, verb, targets, parallel=False):
    steps = [
        Call(target, rng.uniform(0.4, 1) if rng.random() < 0.35 else 1, 1, rng.random() < 0.75) for target in targets
    ]
    steps += [Say(f"{word} the {verb} of {service} number") for word in ("audited", "priced")[: rng.integers(3)]]
    level = str(rng.choice(["ERROR", "WARN", ""], p=[0.55, 0.2, 0.25]))
    manners = Manners(
        rng.uniform(0, 0.6), rng.random() < 0.85, rng.random() < 0.15, rng.random() < 0.2, level, rng.random() < 0.3
    )
    steps = [Say(f"began to {verb} for {service} client"), *(steps[i] for i in rng.permutation(len(steps)))]
    steps.append(Say(f"done with {verb} in {service} taking"))
    errors = between(rng, 0.001, 0.05) * (rng.random() < 0.3)
    median, spread = between(rng, 0.002, 0.09), rng.uniform(0.2, 0.7)
    return Operation(service, f"/{service}/{verb}", median, spread, steps, parallel, errors, manners)


def domain(rng, name, size, hubs):
    """A gateway in front of one long chain, or of a wide fan. Some of its services also call the shared hubs."""
    services, chain, entries = [f"{name}-{part}" for part in PARTS[: size - 1]], rng.random() < 0.5, []
    extras = {
        service: [f"{service}-store"] * (rng.random() < 0.3) + [hub for hub in hubs if rng.random() < 0.12]
        for service in services
    }
    for verb in ("read", "write"):
        built = {service: operation(rng, service, verb, extras[service]) for service in services}
        links = pairwise(services) if chain else zip(services[::2], services[1::2], strict=False)
        for caller, callee in links:
            built[caller].steps.insert(1, Call(built[callee], rng.choice([1, 1, 0.8])))
        first = [built[service] for service in (services[:1] if chain else services[::2])]
        entries.append(operation(rng, f"{name}-gateway", verb, first, not chain and rng.random() < 0.5))
    return entries


def system(rng, style, domains, size, replicas):
    hubs = [operation(rng, name, "check", []) for name in ("identity", "flags")]
    entries = [each for name in DOMAINS[:domains] for each in domain(rng, name, int(rng.integers(*size)), hubs)]
    built = System({}, [(entry, between(rng, 0.5, 1.6) / style.sampling) for entry in entries], 0, style)
    services = sorted({each.service for each in built.rates() if isinstance(each, Operation)})
    built.replicas = {service: int(rng.integers(*replicas)) for service in services}
    built.nodes = max(sum(built.replicas.values()) // 7, 3)
    return built


def large_system(rng, style):
    while sum((built := system(rng, style, 8, (8, 12), (2, 4))).replicas.values()) < 200:
        pass
    return built


def styled(rng, family, number):
    style = Style(
        logs=str(rng.choice(["plain", "json", "container"])),
        traced_logs=rng.random() < 0.7,
        metrics=str(rng.choice(["kubelet", "cadvisor", "process"])),
        cadence=int(rng.choice([15, 30])),
        request_metrics=rng.random() < 0.3,
        noise=rng.uniform(0.3, 0.9),
    )
    if family == "1% sampling":
        style.sampling, style.verbose = 0.01, False
    elif family == "clock skew":
        style.skew = (0.1, 0.5, 2, 5)[number % 4]
    elif family == "missing signals":
        changes = [{"logs": "none"}, {"metrics": "none"}, {"traces": False, "request_metrics": True}, {}]
        vars(style).update(changes[number % 4])
    return style


def hurt(world, pod, during, kind, size):
    """One fault. `size` is near 1 for an ordinary one and near 0.3 for a weak one."""
    rng, effects, subject = world.rng, pod.effects[:, during], (pod.service, pod.name)
    own = max(o.median for o in world.rates if isinstance(o, Operation) and o.service == pod.service)
    wait = (0.03 + 2.5 * own) * 3 * size**1.3 * between(rng, 1, 2)
    if kind == "cpu":
        effects[Effect.CPU] += 2 * size * rng.uniform(0.8, 1.3)
        effects[Effect.SLOWDOWN] += 0.5 + 1.5 * size
    elif kind == "memory":
        ramp = np.minimum(np.arange(effects.shape[1]) / rng.uniform(5, 50), 1)
        effects[Effect.MEMORY] += (0.4 + 2.4 * size) * ramp
        effects[Effect.SLOWDOWN] += 1.6 * size * ramp
    elif kind == "disk":
        effects[Effect.DISK] += 1.5e8 * size
        effects[Effect.STALL] += wait
    elif kind == "network" and rng.random() < 0.3:
        effects[Effect.LOSS] += 0.25 + 0.25 * size
    elif kind == "network":
        effects[[Effect.DELAY_IN, Effect.DELAY_OUT]] += 0.25 * size**1.5 * between(rng, 1, 2)
    elif kind == "slow":
        effects[Effect.STALL] += wait
    elif kind == "error":
        effects[Effect.THROW] += 0.1 + 0.6 * size
    elif kind == "early_return":
        effects[Effect.RETURN] += 0.45 + 0.55 * size
    elif kind == "crash":
        effects[Effect.DOWN] = 1
        effects[Effect.RESTARTS, 15::45] += 1
    elif kind == "dependency":
        subject = (f"{pod.service}-store",) * 2
        world.databases[subject[0]][during] += 0.25 * size * between(rng, 1, 2)
    elif kind == "node":
        subject = (node_name(pod.node),) * 2
        world.node_load[pod.node, during] += 0.6 * size
        for tenant in (each for each in world.pods if each.node == pod.node):
            tenant.effects[Effect.STALL, during] += 0.3 * size * rng.uniform(0.7, 1.3)
    world.label(during, *subject, kind)


def distress(world, service, during):
    """Soon after the fault, a service that waits on it queues, hoards memory, retries or floods its log."""
    rng = world.rng
    if above := world.system.callers(service):
        victim, after = str(rng.choice(above)), slice(during.start + int(rng.integers(10, 45)), during.stop + 10)
        sizes = {Effect.STALL: (0.5, 2), Effect.MEMORY: (2, 5), Effect.CPU: (1.5, 3), Effect.COMPLAINTS: (5, 20)}
        for choice in rng.permutation(len(sizes))[: rng.integers(1, 3)]:
            effect, size = list(sizes)[choice], between(rng, *list(sizes.values())[choice])
            for pod in world.running(victim, during.start):
                pod.effects[effect, after] += size * rng.uniform(0.7, 1.3)


def kinds_for(world, pod):
    """The faults that would leave a mark in what this pod sends."""
    style, dark = (
        world.system.style,
        {signal for signal, _, stop, who in world.gaps if who == pod.service and stop == DAY},
    )
    rate = sum(r for o, r in world.rates.items() if isinstance(o, Operation) and o.service == pod.service)
    busy = rate * style.sampling / world.system.replicas[pod.service] >= VISIBLE
    kinds = ["cpu", "memory"] if style.metrics != "none" and "metrics" not in dark else []
    if busy and not style.traces:
        return [*kinds, "slow", "error"]
    if busy and "traces" not in dark:
        kinds += ["slow", "error", "network", "network", "early_return"]
        # A gateway that dies with no restart count looks just like one that was scaled down.
        kinds += ["crash"] * bool(world.system.callers(pod.service) or style.metrics == "kubelet")
        kinds += ["disk"] * (style.metrics in ("cadvisor", "process") and "metrics" not in dark)
        kinds += ["dependency"] * 2 * (f"{pod.service}-store" in world.databases)
        kinds += ["node"] * (len({each.service for each in world.pods if each.node == pod.node}) >= 4)
        if style.logs == "none" or not style.verbose or not style.traced_logs or "logs" in dark:
            # With no lines to miss, an early return shows only in the calls that it skips, and it may skip none.
            kinds.remove("early_return")
    return kinds


def strike(world, family, during, apart_from=None):
    """Gives a fault to a pod that lasts through it, and returns the pod."""
    rng = world.rng
    pods = [
        p
        for p in world.pods
        if p.effects[Effect.ROUTED, [during.start - 240, during.stop]].all() and kinds_for(world, p)
    ]
    if family == "two at once":
        taken = apart_from.service.partition("-")[0] if apart_from else ""
        pods = [p for p in pods if "-" in p.service and p.service.partition("-")[0] != taken]
    pod = pods[rng.integers(len(pods))]
    kind = str(rng.choice([each for each in kinds_for(world, pod) if each != "node" or family != "two at once"]))
    hurt(world, pod, during, kind, rng.uniform(0.25, 0.4) if family == "weak faults" else rng.uniform(0.5, 1))
    if kind not in ("node", "early_return") and (family == "loud victims" or rng.random() < 0.65):
        distress(world, world.labels[-1].service, during)
    if family == "during rollouts":
        others = sorted(set(world.system.replicas) - {pod.service})
        rolled = {str(rng.choice(world.system.callers(pod.service) or others)), str(rng.choice(others))}
        for service in sorted(rolled):
            start = during.start + int(rng.integers(-60, 30))
            events.rollout(world, world.running(service, start)[0], slice(start, None))
    return pod


def faulty_world(seed, family, number):
    rng = np.random.default_rng(seed)
    style = styled(rng, family, number)
    built = large_system(rng, style) if family == "200+ instances" else system(rng, style, 2, (4, 9), (1, 4))
    world = World(built, WARM_UP + FAULTS_EACH * PERIOD, rng)
    if family == "missing signals" and number % 4 == 3:
        world.gaps += [
            (signal, 0, DAY, service)
            for service in built.replicas
            for signal in ("traces", "logs", "metrics")
            if rng.random() < 0.25
        ]
    for start in rng.integers(300, world.seconds - 300, 5).tolist():
        (events.swing, events.craze)[rng.integers(2)](world, world.pods[0], slice(start, start + 150))
    np.maximum(world.traffic, 0.6, out=world.traffic)
    starts = (WARM_UP + PERIOD * np.arange(FAULTS_EACH) + rng.integers(0, 30, FAULTS_EACH)).tolist()
    if family == "two at once":
        for start in starts[::2]:
            first = strike(world, family, slice(start, start + 540))
            strike(world, family, slice(start + 300, start + 300 + LENGTH), first)
    else:
        for start in starts:
            strike(world, family, slice(start, start + LENGTH))
    return world


def quiet_world(seed, hours=48):
    """200+ instances and no fault: a daily rhythm, jobs by the night and by the hour, rollouts, swings and gaps."""
    rng = np.random.default_rng(seed)
    built = large_system(rng, Style(metrics="cadvisor", cadence=30, noise=0.6))
    built.entries = [(entry, rate / 2) for entry, rate in built.entries]
    world = World(built, 3600 * hours, rng)
    world.traffic *= 2 ** np.sin(2 * np.pi * np.arange(world.seconds) / DAY)
    for start in np.sort(rng.integers(600, world.seconds - 600, 2 * hours)).tolist():
        service = str(rng.choice(list(built.replicas)))
        event = events.HARMLESS[rng.integers(len(events.HARMLESS))]
        if running := [pod for pod in world.running(service, start) if pod.effects[Effect.ROUTED, -1]]:
            event(world, running[0], slice(start, start + int(rng.integers(60, 900))))
    for period, length in ((DAY, 1200), (DAY, 420), (3600, 150)):
        service, first = str(rng.choice(list(built.replicas))), int(rng.integers(900, period))
        for start in range(first, world.seconds - 60, period):
            start += int(rng.integers(30))
            during = slice(start, start + int(length * rng.uniform(0.8, 1.2)))
            effects = world.running(service, start)[0].effects[:, during]
            effects[[Effect.CPU, Effect.DISK, Effect.SLOWDOWN]] += rng.uniform(0.8, 1.2) * np.c_[[1, 5e7, 0.7]]
    return world


def worlds(base=FROZEN):
    """The arguments of `faulty_world` for each world of a set."""
    return [
        (base + 100 * place + number, family, number)
        for place, family in enumerate(FAMILIES)
        for number in range(WORLDS_EACH)
    ]
