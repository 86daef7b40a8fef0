"""What the baselines may learn from, and what they forget."""

import numpy as np

from firstfault.base.columns import Array
from firstfault.base.time import HOUR, MINUTE, SECOND
from firstfault.baseline.deviation import ALARM, NOTABLE, NOW, ODD, PEAK, SUSTAINED, Deviations, bent
from firstfault.baseline.history import BETWEEN, CLEAR, DOUBTED, RECENT, REJECTED, SQUARES, SUM, History
from firstfault.baseline.series import METRIC, SHARE, Nature, Series
from firstfault.baseline.usual import WINDOWS

_SEVERE = 0.8 * ALARM
"""A weighted deviation above this may well open an incident, so it is not learned until `accept_after`."""
_MILD_ACCEPTED_AFTER = 5 * MINUTE
"""A milder deviation is learned once it has lasted this long."""
_CALM_AGAIN = ODD / 2
"""The latest ticks are trusted below this deviation, although the window around them is not."""
_SAME_STRETCH = 3 * MINUTE
"""A deviation that returns within this time has not ended."""
_FAST_LEARNING = 10 * MINUTE
"""An accepted change is learned fast until it has not stood out for this long."""

_EVERY_REQUEST, _WHILE_WARMING = 0.98, 0.25

_METRIC_DELAY = 150 * SECOND
"""How long after requests recover a metric can still begin to show the same fault."""
_RECOVERED_FOR = MINUTE
_LEVEL = 1.05
"""Memory is level when its latest sample is at most this many times the one before."""

_METRIC_KEPT = 30 * MINUTE
"""A level such as memory drifts, so after a longer gap its old baseline would raise a false alarm."""
_OTHERS_KEPT = 6 * HOUR
_DEEPEST_SHARE = 3
"""A share's base can be a share in turn, this many times over."""


def allow_for_caches(series: Series, deviations: Deviations, young: Array) -> None:
    """As a cache warms up, fewer requests take the step that fills it. One that every request took is not that."""
    fading = (series.form == SHARE) & (series.direction < 0) & (deviations.usual < _EVERY_REQUEST)
    deviations.z[:, fading & young[series.owner]] *= _WHILE_WARMING


def keep_faults_out(series: Series, history: History, deviations: Deviations, now: int, accept_after: int) -> None:
    """Marks the recent ticks of deviant series. A blip is learned in the end, and so is a change that lasts."""
    # The first ticks are always learned, or one from a cold start would stand as usual against all the rest.
    z, judged = deviations.z, (series.nature != Nature.TRAFFIC) & deviations.sampled
    severe = judged & (bent(z[SUSTAINED], series.cap) * series.weight > _SEVERE)
    # On an instance that is plainly in trouble, a fainter deviation is part of that trouble.
    bar = np.where(np.bincount(series.owner, severe)[series.owner] > 0, NOTABLE, ODD)
    odd = judged & (z[SUSTAINED] > bar)
    begins = odd & (now - history.odd_until > _SAME_STRETCH)
    history.odd_since[begins], history.severe[begins] = now, False
    history.odd_until[odd] = now
    history.severe |= severe
    lasted = now - history.odd_since > np.where(history.severe, accept_after, min(_MILD_ACCEPTED_AFTER, accept_after))
    history.accepting = lasted & history.severe & (now - history.odd_until < _FAST_LEARNING)
    rows = np.flatnonzero(judged & (z[PEAK] > bar))
    marks = history.marks[:, rows]
    inside = np.arange(RECENT)[:, None] < deviations.window[rows]
    inside[: WINDOWS[0]] &= z[NOW, rows] > _CALM_AGAIN
    marks[inside & (marks == CLEAR)] = DOUBTED
    marks[(marks == DOUBTED) & odd[rows]] = REJECTED
    marks[:, (lasted & (now - history.odd_until <= _SAME_STRETCH))[rows]] = CLEAR
    history.marks[:, rows] = marks


def accept_leftovers(series: Series, history: History, deviations: Deviations, now: int) -> None:
    """A heap that grew while requests piled up seldom shrinks. Once they flow again and it is level, it is usual."""
    rows = np.flatnonzero((series.nature == Nature.MEMORY) & (deviations.z[SUSTAINED] > ODD))
    if not len(rows):
        return
    hurt = np.flatnonzero(history.severe & (series.form != METRIC))
    until = np.zeros(len(series.names) + 1, np.int64)
    for end in (series.owner, series.peer):
        np.maximum.at(until, end[hurt], history.odd_until[hurt])
    until = until[series.owner[rows]]
    level = history.samples[0, rows]
    over = (history.odd_since[rows] <= until + _METRIC_DELAY) & (now - until > _RECOVERED_FOR)
    settled = over & (level <= _LEVEL * history.samples[1, rows])
    rows, level = rows[settled], level[settled]
    factor = level / deviations.usual[rows]
    history.baseline[SUM, rows] *= factor
    history.baseline[[SQUARES, BETWEEN], rows[:, None]] *= factor[:, None] ** 2
    history.marks[:, rows] = REJECTED


def worth_keeping(series: Series, history: History, gone: Array, now: int) -> Array:
    """The series to keep. `gone` tells, for each name, whether that instance has left for good."""
    keep = now - history.seen < np.where(series.form == METRIC, _METRIC_KEPT, _OTHERS_KEPT)
    keep &= ~gone[series.owner] & ~((series.peer >= 0) & gone[series.peer])
    # A share lives for as long as any instance of the workload has shown it, and its base lives.
    shares = series.form == SHARE
    keep[shares] = (np.bincount(series.pool, keep)[series.pool] > 0)[shares]
    for _ in range(_DEEPEST_SHARE):
        keep[shares] &= keep[series.base[shares]]
    return np.flatnonzero(keep)
