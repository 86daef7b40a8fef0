"""What a client library does around its attempts: a circuit breaker, retries, a connection pool and hedging."""

import numpy as np

from firstfault.base.columns import Array
from firstfault.simulation import replies
from firstfault.simulation.calls import attempt
from firstfault.simulation.conditions import Condition
from firstfault.simulation.playback import FAILED, Playback, Result
from firstfault.simulation.records import Context
from firstfault.simulation.system import Call

_BREAKER_WINDOW, _BREAKER_OPENS_AT = 8, 5
"""A breaker opens when this many of that many calls in a row have failed."""
_FAIL_FAST = 0.0001
_FIRST_BACKOFF = 0.05
_NOT_RETRIED = (replies.UNAUTHORIZED, replies.FORBIDDEN)
_HEDGE_AFTER_QUANTILE = 0.75


def _failures(end: Array) -> Result:
    return Result(end, np.full(len(end), FAILED), np.full(len(end), replies.BROKEN))


def _hedged(play: Playback, call: Call, caller: Context, start: Array) -> Result:
    """A slow call is sent again. The first answer is used, and the other call is cancelled."""
    hedging = play.level(Condition.HEDGES, call, caller.pod, start) > 0
    if not hedging.any():
        return attempt(play, call, caller, start)[0]
    with play.draft() as draft:
        result, first = attempt(play, call, caller, start)
        again = start + np.quantile(result.end - start, _HEDGE_AFTER_QUANTILE)
        rows = np.flatnonzero(hedging & (result.end > again))
        other, second = attempt(play, call, caller.take(rows), again[rows])
    wins = other.end < result.end[rows]
    result.put(rows[wins], Result(*(column[wins] for column in other)))
    draft.cancel(np.where(wins, first.span[rows], second.span), result.end[rows])
    play.keep(draft)
    return result


def _pooled(play: Playback, call: Call, caller: Context, start: Array) -> Result:
    """A query waits for a connection before its span starts, and has no span if it gets none."""
    wait = play.level(Condition.POOL_WAIT, None, caller.pod, start)
    if not wait.any() or not play.world.system.is_query(call):
        return _hedged(play, call, caller, start)
    timeout = play.world.system.stack(play.world.pods[caller.pod[0]].service).pool_timeout
    wait = wait * play.rng.gamma(4, 0.25, len(start))
    result, served = _failures(start + timeout), wait <= timeout
    text = "timed out waiting for a connection from the pool after"
    play.log("ERROR", text, caller.take(~served), result.end[~served])
    result.put(served, _hedged(play, call, caller.take(served), (start + wait)[served]))
    return result


def _retried(play: Playback, call: Call, caller: Context, start: Array) -> Result:
    result = _pooled(play, call, caller, start)
    for turn in range(call.retries):
        rows = np.flatnonzero((result.outcome == FAILED) & ~np.isin(result.reply, _NOT_RETRIED))
        if not len(rows):
            break
        backoff = _FIRST_BACKOFF * 2**turn * play.rng.uniform(0.5, 1.5, len(rows))
        result.put(rows, _pooled(play, call, caller.take(rows), result.end[rows] + backoff))
    return result


def _blocked(start: Array, end: Array, failed: Array, pause: float) -> Array:
    """Which of one pod's calls, in order of their start, an open breaker does not let through."""
    blocked, closed_from = np.zeros(len(start), bool), 0
    while closed_from < len(start):
        recent = np.convolve(failed[closed_from:], np.ones(_BREAKER_WINDOW))[: len(start) - closed_from]
        if not (recent >= _BREAKER_OPENS_AT).any():
            break
        trial = closed_from + int(np.argmax(recent >= _BREAKER_OPENS_AT))
        opened = np.searchsorted(start, end[trial], "right")
        while trial < len(start) and failed[trial]:
            trial = int(np.searchsorted(start, end[trial] + pause))
            blocked[opened:trial], opened = True, trial + 1
        closed_from = trial + 1
    return blocked


def call(play: Playback, step: Call, caller: Context, start: Array) -> Result:
    if not step.breaker:
        return _retried(play, step, caller, start)
    # A breaker's state depends on how calls end, so all are played, and those that it blocks are then taken back.
    with play.draft() as draft:
        result = _retried(play, step, caller, start)
    blocked, failed = np.zeros(len(start), bool), result.outcome == FAILED
    for pod in np.unique(caller.pod[failed]):
        rows = np.flatnonzero(caller.pod == pod)
        rows = rows[np.argsort(start[rows])]
        blocked[rows] = _blocked(start[rows], result.end[rows], failed[rows], step.breaker)
    play.keep(draft, caller.trace[blocked])
    result.put(blocked, _failures(start[blocked] + _FAIL_FAST))
    play.log("ERROR", f"circuit breaker for {step.peer} is open, rejected call", caller.take(blocked), start[blocked])
    return result
