"""What is usual for each series: its own trusted history, made up from its siblings' while that is short."""

import numpy as np

from firstfault.graph.history import BETWEEN, CLEAR, RECENT, SQUARES, SUM, TICKS, History, N
from firstfault.graph.series import Series
from firstfault.otlp.columns import Array

WINDOWS = np.array([2, 4, 9, RECENT])
INSIDE = (np.arange(RECENT) < WINDOWS[:, None]).astype(float)  # (windows, ticks)
METRIC_WINDOW = 1
"""A metric is compared with what came before this window."""
SIBLING_TICKS = 30
TINY = 1e-9


def usual_before(series: Series, history: History) -> Array:
    """The moments of everything trusted before each window: (windows, moments, series)."""
    own = history.baseline + np.tensordot(1 - INSIDE, history.recent * (history.marks == CLEAR)[:, None], 1)
    young = np.flatnonzero((own[-1, TICKS] < SIBLING_TICKS) & (np.bincount(series.pool)[series.pool] > 1))
    if len(young):
        members = np.flatnonzero(np.isin(series.pool, series.pool[young], kind="table"))
        pool, flat = series.pool[members], own[..., members].reshape(-1, len(members))
        totals = np.array([np.bincount(pool, row)[series.pool[young]] for row in flat]).reshape(len(WINDOWS), 5, -1)
        others = np.maximum(totals[:, TICKS] - own[:, TICKS, young], TINY)
        borrowed = np.clip((SIBLING_TICKS - own[:, TICKS, young]) / others, 0, 1)
        own[..., young] += (totals - own[..., young]) * borrowed[:, None]
    result: Array = own
    return result


def well_sampled(series: Series, history: History) -> Array:
    """Whether a metric has three earlier samples from one instance. Several siblings at one moment are no history."""
    samples = history.baseline[TICKS] + history.recent[WINDOWS[METRIC_WINDOW] :, TICKS].sum(axis=0)
    result: Array = np.bincount(series.pool, samples > 2.5)[series.pool] > 0
    return result


def spread_of(usual: Array) -> tuple[Array, Array, Array, Array]:
    """Samples, their mean, their variance, and the part of it that is between ticks."""
    count = np.maximum(usual[..., N, :], TINY)
    mean = usual[..., SUM, :] / count
    variance = np.maximum(usual[..., SQUARES, :] / count - mean**2, 0)
    by_chance = variance * np.maximum(usual[..., TICKS, :] - 1, 0) / count
    return count, mean, variance, np.maximum(usual[..., BETWEEN, :] / count - mean**2 - by_chance, 0)
