"""What the baselines may learn from, and what they forget."""

import numpy as np

from firstfault.graph.deviation import Deviations
from firstfault.graph.evidence import ALARM, NOW, ODD, PEAK, SUSTAINED, Evidence, weighed
from firstfault.graph.history import BETWEEN, CLEAR, DOUBTED, RECENT, REJECTED, SQUARES, SUM, History
from firstfault.graph.series import METRIC, SHARE, Series
from firstfault.graph.usual import WINDOWS
from firstfault.otlp.columns import MINUTE, SECOND, Array

_METRIC_DELAY = 150 * SECOND


def keep_faults_out(series: Series, history: History, deviations: Deviations, now: int, accept_after: int) -> None:
    """Marks the recent ticks of deviant series. A blip is learned in the end, and so is a change that lasts."""
    # A metric's first samples are always learned, or one taken at start-up would stand as usual against all the rest.
    z, judged = deviations.z, (series.evidence != Evidence.TRAFFIC) & (deviations.sampled | (series.form != METRIC))
    glaring = judged & (weighed(z[SUSTAINED], series.evidence) > 0.8 * ALARM)
    # On an instance that is plainly in trouble, a fainter deviation is part of that trouble.
    bar = np.where(np.bincount(series.owner, glaring)[series.owner] > 0, ODD - 1, ODD)
    odd = judged & (z[SUSTAINED] > bar)
    begins = odd & (now - history.odd_until > 3 * MINUTE)
    history.odd_since[begins], history.glaring[begins] = now, False
    history.odd_until[odd] = now
    history.glaring |= glaring
    lasted = now - history.odd_since > np.where(history.glaring, accept_after, min(5 * MINUTE, accept_after))
    history.accepting = lasted & history.glaring & (now - history.odd_until < 10 * MINUTE)
    rows = np.flatnonzero(judged & (z[PEAK] > bar))
    marks = history.marks[:, rows]
    inside = np.arange(RECENT)[:, None] < deviations.window[rows]
    # Once the latest ticks are calm again, they are trusted although the window around them is not.
    inside[: WINDOWS[0]] &= z[NOW, rows] > ODD / 2
    marks[inside & (marks == CLEAR)] = DOUBTED
    marks[(marks == DOUBTED) & odd[rows]] = REJECTED
    marks[:, (lasted & (now - history.odd_until <= 3 * MINUTE))[rows]] = CLEAR
    history.marks[:, rows] = marks


def accept_leftovers(series: Series, history: History, deviations: Deviations, now: int) -> None:
    """A heap that grew while requests piled up seldom shrinks. Once they flow again and it is level, it is usual."""
    rows = np.flatnonzero((series.evidence == Evidence.MEMORY) & (deviations.z[SUSTAINED] > ODD))
    if not len(rows):
        return
    hurt = np.flatnonzero(history.glaring & (series.form != METRIC))
    until = np.zeros(len(series.names) + 1, np.int64)
    for end in (series.owner, series.peer):
        np.maximum.at(until, end[hurt], history.odd_until[hurt])
    until = until[series.owner[rows]]
    level = history.samples[0, rows]
    over = (history.odd_since[rows] <= until + _METRIC_DELAY) & (now - until > MINUTE)
    settled = over & (level <= 1.05 * history.samples[1, rows])
    rows, level = rows[settled], level[settled]
    factor = level / deviations.usual[rows]
    history.baseline[SUM, rows] *= factor
    history.baseline[[SQUARES, BETWEEN], rows[:, None]] *= factor[:, None] ** 2
    history.marks[:, rows] = REJECTED


def worth_keeping(series: Series, history: History, gone: Array, now: int) -> Array:
    """The series to keep. `gone` tells, for each name, whether that instance has left for good."""
    idle = now - history.seen
    # A level such as memory drifts, so after a long gap its old baseline would raise a false alarm.
    keep = idle < np.where(series.form == METRIC, 30 * MINUTE, 360 * MINUTE)
    keep &= ~gone[series.owner] & ~((series.peer >= 0) & gone[series.peer])
    # A share lives for as long as any instance of the workload has shown it, and its base lives.
    shares = series.form == SHARE
    keep[shares] = (np.bincount(series.pool, keep)[series.pool] > 0)[shares]
    for _ in range(3):
        keep[shares] &= keep[series.base[shares]]
    return np.flatnonzero(keep)
