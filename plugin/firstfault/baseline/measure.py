"""The deviations of all series at one tick."""

import numpy as np

from firstfault.baseline.deviation import VIEWS, Deviations
from firstfault.baseline.history import History, N
from firstfault.baseline.metrics import measure_metrics, measure_restarts
from firstfault.baseline.sampling import thinned_ticks
from firstfault.baseline.series import SHARE, TIMING, Series
from firstfault.baseline.usual import usual_before, well_sampled
from firstfault.baseline.windows import measure_windows
from firstfault.summary.summary import Channel

_BLOCK = 2048
"""Series at a time, so that the work stays in the processor's cache."""
_TRACES_STOPPED = 3
"""After this many ticks without any span, what the traces last showed is not how things are now."""
_ENOUGH_OPERATIONS, _NEARLY_ALL = 3, 0.75
"""When this share of at least so many operations stop logging at once, it is the lines that were lost on the way."""


def measure(series: Series, history: History, now: int, held: bool) -> Deviations:
    size = len(series.keys)
    usual, active = usual_before(series, history), history.recent[:, N].any(axis=0)
    traced = series.channel < Channel.LINES
    if not history.recent[:_TRACES_STOPPED, N, traced].any():
        active &= ~traced
    thinned = thinned_ticks(series, history, usual, held)
    z, known, window = np.zeros((len(VIEWS), size)), np.zeros(size, bool), np.zeros(size, int)
    count, mean, centre = np.zeros((3, size))
    out = Deviations(z, known, well_sampled(series, history), window, count, mean, centre, bool(thinned[0]))
    for form in (TIMING, SHARE):
        rows = np.flatnonzero((series.form == form) & active)
        for start in range(0, len(rows), _BLOCK):
            measure_windows(rows[start : start + _BLOCK], series, history, usual, thinned, out)
    for channel in (Channel.LOGGABLE, Channel.LOGGED):
        if len(rows := np.flatnonzero((series.channel == channel) & out.known)) >= _ENOUGH_OPERATIONS:
            out.z[:, rows] -= 2 * np.sort(out.z[:, rows])[:, int(len(rows) * (1 - _NEARLY_ALL)), None].clip(0)
    measure_metrics(series, history, usual, now, out)
    measure_restarts(series, history, out)
    return out
