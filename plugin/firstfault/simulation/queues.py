"""Messages: their sending, their wait in a first-in first-out queue, and their handling."""

from typing import NamedTuple

import numpy as np

from firstfault.base.columns import Array
from firstfault.conventions.spans import CLIENT, CONSUMER, PRODUCER
from firstfault.simulation.conditions import Condition, Refusal
from firstfault.simulation.playback import Playback
from firstfault.simulation.records import Context, SpanShape
from firstfault.simulation.replies import BROKEN
from firstfault.simulation.system import Queue
from firstfault.simulation.world import Effect

_TRIAL_PERIOD = 3
"""The seconds between the trial runs that tell how fast a consumer is."""
_FETCH = 0.001
_ROUNDING = 1e-6
_UNREADABLE = Refusal(BROKEN, "ERROR", "could not process the message, so it goes back to the queue:")


class Messages(NamedTuple):
    trace: Array
    span: Array
    """The producer's."""
    time: Array

    def take(self, rows: Array) -> "Messages":
        return Messages(*(column[rows] for column in self))


def _shape(verb: str, kind: int, queue: Queue) -> SpanShape:
    return SpanShape(f"{verb} {queue.topic}", kind, queue.topic, "messaging", queue.broker)


def publish(play: Playback, queue: Queue, caller: Context, start: Array) -> Array:
    """Returns when each producer goes on."""
    rows = np.flatnonzero(play.level(Condition.PAUSED, queue, caller.pod, start) == 0)
    at, end = play.child(caller.take(rows)), start.copy()
    end[rows] += play.vary(0.0005, 0.4, len(rows))
    play.span(_shape("send", PRODUCER, queue), at, caller.span[rows], start[rows], end[rows])
    play.records.sent.append((at.trace, at.span, np.full(len(rows), play.world.queues.index(queue)), end[rows]))
    return end


def _capacity(play: Playback, queue: Queue, pods: Array) -> Array:
    """The messages that each of `pods` can handle in each second.

    Trial runs measure it, so that whatever slows a handler or its callees also makes messages wait.
    """
    moments = np.arange(0.0, play.world.seconds, _TRIAL_PERIOD)
    start = np.tile(moments, len(pods))
    with play.draft():
        end = play.serve(queue.handler, play.roots(np.repeat(pods, len(moments))), start)[0].end
    taken = np.repeat((end - start).reshape(len(pods), -1), _TRIAL_PERIOD, axis=1)[:, : play.world.seconds]
    stuck = play.effects[Effect.DOWN] + play.levels[Condition.STUCK].get(queue, 0)
    capacity: Array = queue.workers / (taken + _FETCH) * (stuck[pods] == 0)
    return capacity


def _turns(arrival: Array, capacity: Array) -> Array:
    """When each of the messages that arrive in this order is taken, or infinity if it never is."""
    # On a clock that counts the messages that could have been handled, each takes one unit: Lindley's recursion.
    clock, ahead = np.r_[0, capacity.cumsum()], np.arange(len(arrival))
    turn = ahead + np.maximum.accumulate(np.interp(arrival, np.arange(len(clock)), clock) - ahead) + _ROUNDING
    second = np.searchsorted(clock, turn, "right") - 1
    start, taken = np.full(len(arrival), np.inf), second < len(capacity)
    start[taken] = second[taken] + (turn - clock[second])[taken] / capacity[second[taken]]
    return np.where(start < arrival, arrival, start)


def _deliveries(play: Playback, queue: Queue, arrival: Array, capacity: Array) -> tuple[Array, Array]:
    """When each message is taken, and by which pod."""
    service, seconds = queue.handler.service, np.arange(play.world.seconds)
    pods = play.pods_of(service)
    if not queue.partitioned:
        capacity = capacity * play.effects[Effect.ROUTED, pods]
        start = _turns(arrival, capacity.sum(axis=0))
        shares = capacity[:, play.second(start.clip(max=len(seconds)))].cumsum(axis=0)
        return start, pods[(shares > shares[-1] * play.rng.random(len(start))).argmax(axis=0)]
    start, pod = np.zeros(len(arrival)), play.route(service, arrival)
    for number, own in zip(pods.tolist(), capacity, strict=True):
        mine = pod == number
        start[mine] = _turns(arrival[mine], own)
        play.lag[queue, number] = np.searchsorted(arrival[mine], seconds) - np.searchsorted(start[mine], seconds)
    # What a pod leaves behind when it is removed goes to the others.
    left = np.flatnonzero(np.isfinite(start))
    left = left[play.at(Effect.ROUTED, pod[left], start[left]) == 0]
    pod[left] = play.route(service, start[left])
    return start, pod


def _handle(
    play: Playback, queue: Queue, messages: Messages, pod: Array, start: Array, refusal: Refusal | None = None
) -> Array:
    caller = play.roots(pod) if queue.linked else Context(messages.trace, messages.span, pod)
    result, at = play.serve(queue.handler, caller, start, _shape("process", CONSUMER, queue), refusal)
    if queue.linked:
        play.records.links.append((at.trace, at.span, messages.trace, messages.span))
    return result.end


def _redeliver(play: Playback, queue: Queue, messages: Messages) -> Messages:
    """Delivers each poison message again and again, and returns the other messages."""
    for poison, rates in play.levels[Condition.REDELIVERS].items():
        # A child span is sampled with its message, so an unsampled poison would leave no mark.
        later = np.flatnonzero((messages.time >= poison.sent_after) & play.sampled(messages.trace))
        if poison.topic == queue.topic and len(later):
            rates = rates * play.effects[Effect.ROUTED]
            for number in np.flatnonzero(rates.any(axis=1)):
                start = play.arrivals(rates[number])
                start = start[start > messages.time[later[0]]]
                same = messages.take(np.full(len(start), later[0]))
                _handle(play, queue, same, np.full(len(start), number), start, _UNREADABLE)
            messages = messages.take(np.arange(len(messages.time)) != later[0])
    return messages


def _long_polls(play: Playback, queue: Queue, pod: int, polling: Array, start: Array, end: Array) -> None:
    """The `receive` spans of a pod whose handlers run from `start` to `end`. Each ends with a message or times out."""
    until = np.r_[start, play.world.seconds]
    since = np.minimum(np.r_[0, np.maximum.accumulate(end)], until - _FETCH)
    polls = np.ceil((until - since) / queue.long_poll).astype(int)
    idle = np.repeat(np.arange(len(polls)), polls)
    begins = since[idle] + queue.long_poll * (np.arange(len(idle)) - (polls.cumsum() - polls)[idle])
    ends = np.minimum(begins + queue.long_poll, until[idle])
    kept = polling[play.second(begins)] & polling[play.second(ends)]
    root = play.roots(np.full(kept.sum(), pod))
    play.span(_shape("receive", CLIENT, queue), play.child(root), root.span, begins[kept], ends[kept])


def consume(play: Playback, queue: Queue) -> None:
    """Handles what has been sent to a queue. A handler may not publish to this queue or to an earlier one."""
    trace, span, number, time = (np.concatenate(column) for column in zip(*play.records.sent, strict=True))
    rows = np.flatnonzero(number == play.world.queues.index(queue))
    messages = _redeliver(play, queue, Messages(trace, span, time).take(rows[np.argsort(time[rows])]))
    pods = play.pods_of(queue.handler.service)
    capacity = _capacity(play, queue, pods)
    start, pod = _deliveries(play, queue, messages.time + _FETCH, capacity)
    taken = start < play.world.seconds
    start, pod = start[taken], pod[taken]
    end = _handle(play, queue, messages.take(taken), pod, start)
    if queue.long_poll:
        for each, polling in zip(pods.tolist(), capacity * play.effects[Effect.ROUTED, pods] > 0, strict=True):
            mine = np.flatnonzero(pod == each)
            mine = mine[np.argsort(start[mine])]
            _long_polls(play, queue, each, polling, start[mine], end[mine])
