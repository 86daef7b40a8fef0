"""Allows for a sampler that has just been turned on, and keeps the slow and failed traces without saying so.

A sampler only takes records away. So while spans are fewer than usual, a change is evidence only as far as no choice
among the usual spans could have given it. The baseline learns the new volume within hours, and the allowance ends.
"""

import numpy as np

from firstfault.base.columns import Array
from firstfault.baseline.history import IDLE_LINES, TICKS, TINY, History, N
from firstfault.baseline.series import Series
from firstfault.baseline.usual import INSIDE, spread_of
from firstfault.summary.summary import Channel

_THINNED = 0.7
"""Spans may be being sampled when they have fallen below this share of usual, and the logs have not fallen as far."""
_ENOUGH_LINES = 20
"""Fewer log lines in a usual tick say nothing of the traffic."""


def _volume(series: Series, history: History, usual: Array, channel: Channel, idle: int = 0) -> tuple[Array, Array]:
    """The records of the whole system in each recent tick, and in a usual one before each window."""
    rows = np.flatnonzero(series.channel == channel)
    recent = history.recent[:, N, rows]
    before = usual[:, N, rows] / np.maximum(usual[:, TICKS, rows], TINY) - idle
    # A series with no records in a window may be that of a pod that has left, so nothing is expected of it.
    return (recent - idle).clip(0).sum(axis=1), (before.clip(0) * (INSIDE @ recent > 0)).sum(axis=1)


def thinned_ticks(series: Series, history: History, usual: Array, held: bool) -> Array:
    """For each window, how many of its ticks had spans. It is 0 unless they were fewer than the traffic explains.

    An outage also lowers traffic. So without logs to show the traffic, spans must come `held`, as a sampler holds them.
    """
    spans, usual_spans = _volume(series, history, usual, Channel.REQUESTS)
    lines, usual_lines = _volume(series, history, usual, Channel.LINES, IDLE_LINES)
    ticks = INSIDE @ (spans > 0)
    logged = INSIDE @ (lines * (spans > 0)) / np.maximum(ticks * usual_lines, TINY)
    traffic = np.where(usual_lines >= _ENOUGH_LINES, np.minimum(logged, 1), held)
    result: Array = ticks * (INSIDE @ spans < _THINNED * traffic * ticks * usual_spans)
    return result


def beyond_sampling(mean: Array, kept: Array, usual: Array, direction: Array, is_share: bool) -> Array:
    """`mean`, less what keeping only the worst `kept` share of the usual samples could have done to it."""
    _, centre, variance, _ = spread_of(usual)
    kept = kept.clip(TINY, 1)
    if is_share:  # The number of bad runs cannot have grown.
        allowed = np.where(direction > 0, mean, 1 - mean) * (1 - kept)
    else:  # No part of any distribution has a mean further from that of the whole.
        allowed = np.sqrt(variance * (1 - kept) / kept)
    result: Array = mean - direction * np.minimum(allowed, (direction * (mean - centre)).clip(0))
    return result
