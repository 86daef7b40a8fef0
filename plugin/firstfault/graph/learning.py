"""What the baselines may learn from, and what they forget."""

import numpy as np

from firstfault.graph.deviation import Deviations
from firstfault.graph.evidence import ALARM, NOW, PEAK, SUSTAINED, Evidence, weighed
from firstfault.graph.history import CLEAR, DOUBTED, RECENT, REJECTED, History
from firstfault.graph.series import METRIC, SHARE, Series
from firstfault.graph.usual import WINDOWS, well_sampled
from firstfault.otlp.columns import SECOND, Array

ODD = 3.0
MINUTE = 60 * SECOND


def keep_faults_out(series: Series, history: History, deviations: Deviations, now: int, accept_after: int) -> None:
    """Marks the recent ticks of deviant series. A blip is learned in the end, and so is a change that lasts."""
    # A metric's first samples are always learned, or one taken at start-up would stand as usual against all the rest.
    sampled = well_sampled(series, history)
    z, judged = deviations.z, (series.evidence != Evidence.TRAFFIC) & (sampled | (series.form != METRIC))
    odd = judged & (z[SUSTAINED] > ODD)
    begins = odd & (now - history.odd_until > 3 * MINUTE)
    history.odd_since[begins], history.glaring[begins] = now, False
    history.odd_until[odd] = now
    history.glaring |= odd & (weighed(z[SUSTAINED], series.evidence) > 0.8 * ALARM)
    lasted = now - history.odd_since > np.where(history.glaring, accept_after, min(5 * MINUTE, accept_after))
    history.accepting = lasted & history.glaring & (now - history.odd_until < 10 * MINUTE)
    rows = np.flatnonzero(judged & (z[PEAK] > ODD))
    marks = history.marks[:, rows]
    inside = np.arange(RECENT)[:, None] < deviations.window[rows]
    # Once the latest ticks are calm again, they are trusted although the window around them is not.
    inside[: WINDOWS[0]] &= z[NOW, rows] > ODD / 2
    marks[inside & (marks == CLEAR)] = DOUBTED
    marks[(marks == DOUBTED) & odd[rows]] = REJECTED
    marks[:, (lasted & (now - history.odd_until <= 3 * MINUTE))[rows]] = CLEAR
    history.marks[:, rows] = marks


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
