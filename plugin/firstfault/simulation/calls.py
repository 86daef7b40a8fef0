"""One attempt at a call: its way over the network, and its CLIENT span."""

import numpy as np

from firstfault.base.columns import Array
from firstfault.conventions.spans import CLIENT
from firstfault.simulation import replies
from firstfault.simulation.conditions import Condition
from firstfault.simulation.playback import FAILED, FINE, Playback, Result
from firstfault.simulation.records import Context, SpanShape
from firstfault.simulation.system import Call, Operation
from firstfault.simulation.world import Effect

_LONGEST_RESENDING = 3.0
_MOST_RESENDS = 3
_OUTSIDE_SLOWNESS = 25
"""How many times longer an outside API takes than a hop inside the system."""


def _shape(play: Playback, call: Call) -> SpanShape:
    target = call.target
    if play.world.system.is_query(call):
        return SpanShape(f"SELECT {target}", CLIENT, call.peer, "database")
    if isinstance(target, str):
        return SpanShape("POST", CLIENT, target)
    if target.grpc:
        return SpanShape(target.name.lstrip("/"), CLIENT, call.peer, "grpc")
    return SpanShape(f"call {target.name}" if len(play.world.pods) % 2 else "POST", CLIENT, call.peer)


def attempt(play: Playback, call: Call, caller: Context, start: Array) -> tuple[Result, Context]:
    """The context that is returned has the CLIENT spans."""
    world, rng, count, target = play.world, play.rng, len(start), call.target
    at, shape, reply = play.child(caller), _shape(play, call), np.full(count, replies.OK)
    transit = play.at(Effect.DELAY_OUT, at.pod, start) * rng.uniform(0.6, 1.4, count)
    loss = play.at(Effect.LOSS, at.pod, start)
    if isinstance(target, str):
        transit += world.databases[target][play.second(start)] * rng.gamma(4, 0.25, count)
    else:
        pod = play.route(target.service, start)
        transit += play.at(Effect.DELAY_IN, pod, start) * rng.uniform(0.6, 1.4, count)
        loss = np.maximum(loss, play.at(Effect.LOSS, pod, start))
        reply[play.at(Effect.DOWN, pod, start) > 0] = replies.NO_CONNECTION
    resends = rng.geometric(1 - np.minimum(loss, 0.9)) - 1
    usual = play.usual_transit[call.peer] * (_OUTSIDE_SLOWNESS if call.peer in world.system.outside else 1)
    transit += play.vary(usual, 0.4, count) + np.minimum(0.2 * (2.0**resends - 1), _LONGEST_RESENDING)
    reply[resends > _MOST_RESENDS] = replies.NO_CONNECTION
    misdialled = []
    for outage, shares in play.levels[Condition.OUTAGE].items():
        if outage.peer == call.peer:
            rows = play.struck(shares, at.pod, start)
            reply[rows] = outage.reply
            transit[rows] += outage.seconds * rng.uniform(0.9, 1.1, len(rows))
            misdialled += [(outage.dialled, rows)] if outage.dialled else []
    result = Result(start + transit, np.where(reply == replies.OK, FINE, FAILED), reply)
    if isinstance(target, Operation):
        rows = np.flatnonzero(reply == replies.OK)
        result.put(rows, play.serve(target, at._replace(pod=pod).take(rows), (start + transit / 2)[rows])[0])
        result.end[rows] += transit[rows] / 2
        late = result.end - start > call.timeout
        result.outcome[late], reply[late] = FAILED, replies.TIMED_OUT
        np.minimum(result.end, start + call.timeout, out=result.end)
    # A client that does not record statuses only marks the calls that it cannot use.
    shown = reply if world.system.style.status_codes else np.where(result.outcome == FAILED, reply, replies.OK)
    rest = np.ones(count, bool)
    for host, rows in misdialled:
        rest[rows] = False
        wrong = shape._replace(target=host)
        play.span(wrong, at.take(rows), caller.span[rows], start[rows], result.end[rows], shown[rows])
    play.span(shape, at.take(rest), caller.span[rest], start[rest], result.end[rest], shown[rest])
    return result, at
