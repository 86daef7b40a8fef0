"""The deviations of all series at one tick."""

import numpy as np

from firstfault.graph.deviation import Deviations
from firstfault.graph.history import History, N
from firstfault.graph.samples import measure_metrics, measure_restarts
from firstfault.graph.sampling import thinned_ticks
from firstfault.graph.series import SHARE, TIMING, Series
from firstfault.graph.usual import usual_before, well_sampled
from firstfault.graph.windows import measure_windows
from firstfault.summary.summary import Channel

_BLOCK = 2048
"""Series at a time, so that the work stays in the processor's cache."""


def measure(series: Series, history: History, now: int, held: bool) -> Deviations:
    size = len(series.keys)
    sampled = well_sampled(series, history)
    out = Deviations(np.zeros((3, size)), np.zeros(size, bool), sampled, np.zeros(size, int), *np.zeros((3, size)))
    usual, active = usual_before(series, history), history.recent[:, N].any(axis=0)
    # When traces stop altogether, what they last showed is not how things are now.
    traced = series.channel < Channel.LINES
    if not history.recent[:3, N, traced].any():
        active &= ~traced
    thinned = thinned_ticks(series, history, usual, held)
    for form in (TIMING, SHARE):
        rows = np.flatnonzero((series.form == form) & active)
        for start in range(0, len(rows), _BLOCK):
            measure_windows(rows[start : start + _BLOCK], series, history, usual, thinned, out)
    # When nearly every operation stops logging at once, it is the lines that were lost on the way.
    for channel in (Channel.LOGGABLE, Channel.LOGGED):
        if len(rows := np.flatnonzero((series.channel == channel) & out.known)) >= 3:
            out.z[:, rows] -= 2 * np.sort(out.z[:, rows])[:, len(rows) // 4, None].clip(0)
    measure_metrics(series, history, usual, now, out)
    measure_restarts(series, history, out)
    return out
