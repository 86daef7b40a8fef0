"""What is usual for each series: its own trusted history, made up from its siblings' while that is short."""

import numpy as np

from firstfault.base.columns import Array
from firstfault.baseline.history import BETWEEN, CLEAR, RECENT, SQUARES, SUM, TICKS, TINY, History, N
from firstfault.baseline.series import Series

WINDOWS = np.array([2, 4, 9, RECENT])
INSIDE = (np.arange(RECENT) < WINDOWS[:, None]).astype(float)  # (windows, ticks)
_BEFORE = 1 - INSIDE
METRIC_WINDOW = 1
"""A metric is compared with what came before this window."""
SIBLING_TICKS = 30
"""A series with fewer ticks than this borrows the rest from its siblings."""
SOME = 0.5
"""Counts fade and are weighted, so above this there is at least one sample."""
_WELL_SAMPLED = 3


def usual_before(series: Series, history: History) -> Array:
    """The moments of everything trusted before each window: (windows, moments, series)."""
    own, marked = np.tensordot(_BEFORE, history.recent, 1), np.flatnonzero(history.marks.any(axis=0))
    if len(marked):
        trusted = history.recent.take(marked, axis=-1) * (history.marks.take(marked, axis=-1) == CLEAR)[:, None]
        own[..., marked] = np.tensordot(_BEFORE, trusted, 1)
    own += history.baseline
    young = np.flatnonzero((own[-1, TICKS] < SIBLING_TICKS) & (np.bincount(series.pool)[series.pool] > 1))
    if len(young):
        members = np.flatnonzero(np.isin(series.pool, series.pool[young], kind="table"))
        pool, wanted = series.pool[members], series.pool[young]
        for moments in own:
            mine = moments.take(young, axis=-1)
            others = np.array([np.bincount(pool, row.take(members)).take(wanted) for row in moments]) - mine
            mine += others * np.clip((SIBLING_TICKS - mine[TICKS]) / np.maximum(others[TICKS], TINY), 0, 1)
            for row, values in zip(moments, mine, strict=True):
                row[young] = values
    result: Array = own
    return result


def well_sampled(series: Series, history: History) -> Array:
    """Whether a metric has three earlier samples from one instance. Several siblings at one moment are no history."""
    samples = history.baseline[TICKS] + history.recent[WINDOWS[METRIC_WINDOW] :, TICKS].sum(axis=0)
    result: Array = np.bincount(series.pool, samples > _WELL_SAMPLED - SOME)[series.pool] > 0
    return result


def spread_of(usual: Array) -> tuple[Array, Array, Array, Array]:
    """Samples, their mean, their variance, and the part of it that is between ticks."""
    count = np.maximum(usual[..., N, :], TINY)
    mean = usual[..., SUM, :] / count
    variance = np.maximum(usual[..., SQUARES, :] / count - mean**2, 0)
    by_chance = variance * np.maximum(usual[..., TICKS, :] - 1, 0) / count
    return count, mean, variance, np.maximum(usual[..., BETWEEN, :] / count - mean**2 - by_chance, 0)
