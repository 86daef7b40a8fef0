"""Faults in what a service calls, or in how. Each does nothing where it cannot happen, or cannot be seen."""

from firstfault.simulation import replies
from firstfault.simulation.conditions import Condition, Outage
from firstfault.simulation.marks import Culprit, busy_call, calls_of, culprit, in_spans
from firstfault.simulation.system import Call
from firstfault.simulation.variety import between, size
from firstfault.simulation.world import Pod, World

_LARGEST_REPEATED = 3
"""The most operations and queries that the callee of an N+1 may run, which bounds the cost of playing it."""


def _seen_call(world: World, at: Culprit, during: slice, among: list[Call], share: float = 1) -> Call | None:
    rates = calls_of(world, at.service)
    return busy_call(world, rates, (call for call in among if in_spans(world, at, during, share, rates[call])))


def n_plus_one(world: World, pod: Pod, during: slice) -> None:
    at = culprit(world, pod, all_replicas=0.75)
    small = [call for call in calls_of(world, pod.service) if size(call.target) <= _LARGEST_REPEATED]
    if call := _seen_call(world, at, during, small):
        world.impose(Condition.EXTRA_CALLS, at.who, during, call.repeat * between(world.rng, 4, 25), call)
        at.label(world, during, "repeated_calls")


def misspelt_host(world: World, pod: Pod, during: slice) -> None:
    at = culprit(world, pod, all_replicas=0.75)
    if world.system.style.kinds and (call := _seen_call(world, at, during, list(calls_of(world, pod.service)))):
        host = call.peer
        place = int(world.rng.choice([place for place, letter in enumerate(host) if letter.isalpha()]))
        outage = Outage(host, replies.NO_SUCH_HOST, dialled=host[: place + 1] + host[place:])
        world.impose(Condition.OUTAGE, at.who, during, 1, outage)
        at.label(world, during, "error")


def _break_dependency(
    world: World, pod: Pod, during: slice, outside: bool, share: float, reply: int, seconds: float = 0
) -> list[str]:
    """Breaks an outside API or a database that the pod calls, and returns all the services that call it."""
    system = world.system
    named = [call for call in calls_of(world, pod.service) if isinstance(call.target, str)]
    among = [call for call in named if (call.peer in system.outside) == outside]
    if not system.style.kinds or not (call := _seen_call(world, Culprit(pod.service), during, among, share)):
        return []
    for service in (callers := system.callers(call.peer)):
        world.impose(Condition.OUTAGE, service, during, share, Outage(call.peer, reply, seconds))
    world.label(during, call.peer, call.peer, "dependency")
    return callers


def locked_database(world: World, pod: Pod, during: slice) -> None:
    """Queries wait for seconds, and may then fail. They hold their connections, so the callers' pools can run short."""
    rng = world.rng
    share, reply = min(between(rng, 0.3, 2), 1), replies.LOCK_TIMEOUT if rng.random() < 0.6 else replies.OK
    for service in _break_dependency(world, pod, during, False, share, reply, between(rng, 1, 10)):
        if (timeout := world.system.stack(service).pool_timeout) and rng.random() < 0.5:
            world.impose(Condition.POOL_WAIT, service, slice(during.start + 5, during.stop), timeout / 10)


def database_down(world: World, pod: Pod, during: slice) -> None:
    """Connections are refused at once, or time out."""
    seconds = between(world.rng, 1, 5) * (world.rng.random() < 0.3)
    _break_dependency(world, pod, during, False, 1, replies.NO_CONNECTION, seconds)


def failing_api(world: World, pod: Pod, during: slice) -> None:
    reply = int(world.rng.choice([replies.UNAVAILABLE, replies.TOO_MANY]))
    _break_dependency(world, pod, during, True, min(between(world.rng, 0.25, 2), 1), reply)
