"""Faults in how a service takes and answers requests. Each does nothing where it cannot happen, or cannot be seen."""

import numpy as np

from firstfault.simulation import replies
from firstfault.simulation.conditions import Condition, Refusal, Wait
from firstfault.simulation.marks import Culprit, calls_of, culprit, in_metrics, in_requests, in_spans
from firstfault.simulation.variety import between
from firstfault.simulation.world import Effect, Pod, World

SHORTEST_HANG = 30
_REFUSAL_LINES = {
    replies.UNAUTHORIZED: "could not verify the token of client",
    replies.FORBIDDEN: "permission denied for client",
    replies.TOO_MANY: "rate limit exceeded by client",
}


def _answers_requests(world: World, pod: Pod) -> bool:
    return all(queue.handler.service != pod.service for queue in world.queues)


def _entries(world: World, service: str) -> list[int]:
    return [number for number, (operation, _) in enumerate(world.system.entries) if operation.service == service]


def _hold_up(world: World, pod: Pod, during: slice, share: float, seconds: float) -> None:
    at = culprit(world, pod, all_replicas=0.6)
    # A request is reported when it ends, and those that end after the fault show nothing in time.
    reported = slice(during.start + round(seconds), during.stop)
    if _answers_requests(world, pod) and in_requests(world, at, reported, share):
        world.impose(Condition.WAITS, at.who, during, share, Wait(seconds, during.stop + SHORTEST_HANG))
        at.label(world, during, "slow")


def slow_tail(world: World, pod: Pod, during: slice) -> None:
    _hold_up(world, pod, during, world.rng.uniform(0.03, 0.1), between(world.rng, 0.8, 6))


def hang(world: World, pod: Pod, during: slice) -> None:
    """Some requests, or all, take far longer than any caller waits."""
    longest = max(0.7 * (during.stop - during.start), SHORTEST_HANG)
    _hold_up(world, pod, during, min(between(world.rng, 0.05, 2), 1), between(world.rng, SHORTEST_HANG, longest))


def exhausted_pool(world: World, pod: Pod, during: slice) -> None:
    """The wait for a connection grows until it reaches the pool's timeout."""
    at, timeout = culprit(world, pod, all_replicas=0.5), world.system.stack(pod.service).pool_timeout
    queries = sum(rate for call, rate in calls_of(world, pod.service).items() if world.system.is_query(call))
    gauged = world.system.style.runtime_metrics and in_metrics(world, pod.service, during)
    if timeout and queries and (gauged or in_spans(world, at, during, rate=queries)):
        length = during.stop - during.start
        ramp = np.minimum(0.05 + np.arange(length) / (length * world.rng.uniform(0.2, 0.7)), 1)
        world.impose(Condition.POOL_WAIT, at.who, during, timeout * world.rng.uniform(0.8, 2) * ramp)
        at.label(world, during, "pool")


def blocked_event_loop(world: World, pod: Pod, during: slice) -> None:
    """It reads requests and its callees' replies late, which looks like the network on both sides."""
    rng, at = world.rng, culprit(world, pod, all_replicas=0.5)
    gauged = world.system.style.runtime_metrics and in_metrics(world, pod.service, during)
    if world.system.stack(pod.service).runtime == "node" and (gauged or in_spans(world, at, during)):
        blocked = between(rng, 0.08, 1.5)
        sizes = [*blocked * rng.uniform(0.25, 0.75, 3), rng.uniform(0.3, 0.9)]
        for each in at.pods(world):
            each.effects[[Effect.STALL, Effect.DELAY_IN, Effect.DELAY_OUT, Effect.CPU], during] += np.c_[sizes]
        world.impose(Condition.LOOP_DELAY, at.who, during, blocked)
        at.label(world, during, "event_loop")


def refusals(world: World, pod: Pod, during: slice) -> None:
    """A surge of 401, 403 or 429."""
    rng, style, at = world.rng, world.system.style, culprit(world, pod, all_replicas=0.7)
    share, reply = min(between(rng, 0.2, 1.5), 1), int(rng.choice(replies.REFUSALS))
    if style.kinds and style.status_codes and _answers_requests(world, pod) and in_spans(world, at, during, share):
        refusal = Refusal(reply, "WARN" if rng.random() < 0.5 else "", _REFUSAL_LINES[reply])
        world.impose(Condition.REFUSES, at.who, during, share, refusal)
        at.label(world, during, "error")


def dead_entry(world: World, pod: Pod, during: slice) -> None:
    """Every replica of the entry service is down, so no work reaches the others."""
    at = Culprit(pod.service)
    if _entries(world, pod.service) and in_requests(world, at, during):
        restarts = world.rng.random() < 0.5
        for each in at.pods(world):
            each.effects[Effect.DOWN, during] = 1
            each.effects[Effect.RESTARTS, during.start + 10 : during.stop : 40] += restarts
        at.label(world, during, "crash")


def unreachable_entry(world: World, pod: Pod, during: slice) -> None:
    """The entry service lives, but something in front of it lets no request through."""
    at, style = Culprit(pod.service), world.system.style
    probed = style.probe_route and style.sampling == 1 and in_spans(world, at, during)
    seen_alive = probed or (style.metrics != "none" and in_metrics(world, pod.service, during))
    if (entries := _entries(world, pod.service)) and seen_alive and in_requests(world, at, during):
        world.mix[entries, during] = 0
        at.label(world, during, "stopped")


def full_volume(world: World, pod: Pod, during: slice) -> None:
    """A volume fills steadily, and then writes fail."""
    at, length = culprit(world, pod, all_replicas=0.25), during.stop - during.start
    full = during.start + round(length * world.rng.uniform(0.5, 0.8))
    if world.system.stack(pod.service).volume and in_metrics(world, pod.service, slice(during.start, full)):
        world.impose(Condition.VOLUME_FILL, at.who, during, np.minimum(np.arange(length) / (full - during.start), 1))
        refusal = Refusal(replies.BROKEN, "ERROR", "No space left on device while writing segment")
        world.impose(Condition.REFUSES, at.who, slice(full, during.stop), world.rng.uniform(0.3, 1), refusal)
        at.label(world, during, "disk")
