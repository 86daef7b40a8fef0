"""Faults of a queue's consumer. Each does nothing to a pod that is no consumer, or where it cannot be seen."""

from firstfault.simulation.conditions import Condition, Poison, Wait
from firstfault.simulation.marks import FEWEST_REQUESTS, Culprit, culprit, in_metrics, in_spans, requests
from firstfault.simulation.system import Queue
from firstfault.simulation.variety import between
from firstfault.simulation.world import Pod, World

_LONGEST_HANDLING = 20
"""The most seconds that a slow consumer takes over a message. Any longer would look like a stall."""


def _consumer(world: World, pod: Pod, during: slice) -> tuple[Queue, Culprit] | None:
    """The pod's queue, if messages are sent to it all through `during`."""
    paused = world.levels(Condition.PAUSED)
    for queue in world.queues:
        if queue.handler.service == pod.service and not (queue in paused and paused[queue][:, during].any()):
            # Where pods share their messages, the others would take over from a single bad one.
            alone = len(world.running(pod.service, during.start)) == 1
            return queue, culprit(world, pod, all_replicas=0.5 if queue.partitioned and not alone else 1)
    return None


def _backlog_shows(world: World, queue: Queue, at: Culprit, during: slice) -> bool:
    gauged = queue.lag_gauge and in_metrics(world, at.service, during)
    return in_spans(world, at, during) or (gauged and requests(world, at, during, "metrics") >= FEWEST_REQUESTS)


def stalled_consumer(world: World, pod: Pod, during: slice) -> None:
    if (found := _consumer(world, pod, during)) and _backlog_shows(world, *found, during):
        queue, at = found
        world.impose(Condition.STUCK, at.who, during, 1, queue)
        at.label(world, during, "backlog")


def slow_consumer(world: World, pod: Pod, during: slice) -> None:
    """It goes on working, but more slowly than messages arrive."""
    if (found := _consumer(world, pod, during)) and _backlog_shows(world, *found, during):
        queue, at = found
        each = world.rates[queue.handler] * world.traffic[during].mean() / len(world.running(pod.service, during.start))
        if (seconds := between(world.rng, 1.5, 5) * queue.workers / each) <= _LONGEST_HANDLING:
            world.impose(Condition.WAITS, at.who, during, 1, Wait(seconds, during.stop))
            at.label(world, during, "backlog")


def poison_message(world: World, pod: Pod, during: slice) -> None:
    """One message is redelivered for ever. In a partition, it also holds up those behind it."""
    if found := _consumer(world, pod, during):
        queue, at = found[0], Culprit(pod.service, pod.name if found[0].partitioned else "")
        if in_spans(world, at, during):
            poison = Poison(queue.topic, during.start)
            world.impose(Condition.REDELIVERS, at.who, during, between(world.rng, 0.5, 5), poison)
            if queue.partitioned:
                world.impose(Condition.STUCK, at.who, during, 1, queue)
            at.label(world, during, "error")
