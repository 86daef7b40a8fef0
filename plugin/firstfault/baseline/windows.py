"""Deviations of timings and shares, over windows of recent ticks."""

import numpy as np

from firstfault.base.columns import Array
from firstfault.baseline.deviation import Deviations
from firstfault.baseline.history import SUM, TICKS, TINY, History, N
from firstfault.baseline.sampling import beyond_sampling
from firstfault.baseline.series import SHARE, Series
from firstfault.baseline.usual import INSIDE, SOME, WINDOWS, spread_of
from firstfault.summary.summary import Channel

_TIMING_SPREAD, _ASSUMED_SAMPLES = 0.5, 3
"""The spread of a log duration that is assumed until there are samples to say otherwise, and as how many it counts."""
_SHORT_HISTORY = 2
"""With this many ticks of history, a series is taken to wander twice as much, in variance, as its least."""
_FREEDOM = 5
"""Latency has heavy tails, and the spans of one tick are slow together. So a few samples prove only so much."""
_LEAST_VARIANCE = 0.01
"""That of a share which has always been 0 or 1, on the scale of the arcsine."""
_ALWAYS = 0.9
"""A step that more than this share of runs take is one that every request takes."""
_BASELINE_TICKS = 6
"""A long window is not compared with fewer ticks than this, such as a cold start's, if a shorter one has more."""
_BUSY = 4
"""An operation with this many runs in a usual tick is busy."""
_FELT = 0.01
"""Seconds. A delay much shorter than this counts for less, however regular it is."""
_ENOUGH = 4
"""The latest view takes the shortest window with this many samples."""
_UNTRACED_MOST = 4
"""Lines that no span vouches for also vanish when traffic does, so they can only support a verdict."""


def _timing(n: Array, mean: Array, ticks: Array, usual: Array, floor: Array) -> Array:
    count, centre, variance, between = spread_of(usual)
    variance = (count * variance + _ASSUMED_SAMPLES * _TIMING_SPREAD**2) / (count + _ASSUMED_SAMPLES - 1)
    wander = between / np.sqrt(ticks) + floor**2 * (1 + _SHORT_HISTORY / np.maximum(usual[..., TICKS, :], SOME))
    z = (mean - centre) / np.sqrt(variance / n + variance / count + wander)
    freedom = _FREEDOM * np.sqrt(n * ticks)
    result: Array = np.sign(z) * np.sqrt(freedom * np.log1p(z**2 / freedom))
    return result


def _share(n: Array, mean: Array, ticks: Array, usual: Array, floor: Array) -> Array:
    count, centre, variance, between = spread_of(usual)
    mean, centre = mean.clip(TINY, 1 - TINY), centre.clip(TINY, 1 - TINY)
    both = (n * mean + count * centre) / (n + count)

    def surprise(p: Array) -> Array:
        result: Array = p * np.log(p / both) + (1 - p) * np.log((1 - p) / (1 - both))
        return result

    # The likelihood ratio is right for a handful of samples, where the normal approximation is far too sure.
    deviance = np.maximum(2 * (n * surprise(mean) + count * surprise(centre)), TINY)
    change = np.arcsin(np.sqrt(mean)) - np.arcsin(np.sqrt(centre))
    wander = between / (4 * variance + _LEAST_VARIANCE) / np.sqrt(ticks) + floor**2 * (1 + 4 * variance)
    result: Array = change / np.sqrt(change**2 / deviance + wander)
    return result


def _at_usual_volume(share: Array, volume: Array, usual: Array, channel: Array, direction: Array) -> Array:
    """Undoes what a change in the mix of traffic does to a share, where the number of hits has not changed."""
    centre = usual[:, SUM] / np.maximum(usual[:, N], TINY)
    scaled = share * volume * usual[:, TICKS] / np.maximum(usual[:, N], TINY)
    # A surge of one sort of request dilutes the steps of the others, but not a step that every request takes.
    diluted = (direction < 0) & (centre < _ALWAYS) & (share < centre)
    # A timer's routine error is a larger share of the log at night.
    concentrated = (channel >= Channel.WARNING_LINE) & (share > centre)
    result: Array = np.where(
        diluted | concentrated, scaled.clip(np.minimum(share, centre), np.maximum(share, centre)), share
    )
    return result


def measure_windows(
    rows: Array, series: Series, history: History, usual: Array, thinned: Array, out: Deviations
) -> None:
    """`thinned` is from `thinned_ticks`."""
    score = _share if series.form[rows[0]] == SHARE else _timing
    n, total, usual = history.recent[:, N, rows], history.recent[:, SUM, rows], usual.take(rows, axis=-1)
    direction, floor, columns = series.direction[rows], series.floor[rows], np.arange(len(rows))
    centre = usual[:, SUM] / np.maximum(usual[:, N], TINY)
    counts, sums, ticks = INSIDE @ n, INSIDE @ total, INSIDE @ (n > 0)
    # A pause or a burst lands in one tick, so the sustained view leaves out each window's worst.
    excess = np.where(n > 0, direction * (total - n * centre[0]), -np.inf)
    worst = np.array([excess[:window].argmax(axis=0) for window in WINDOWS])
    counts = np.stack([counts, counts - n[worst, columns]])  # (with and without the worst, windows, series)
    sums, ticks = np.stack([sums, sums - total[worst, columns]]), np.stack([ticks, ticks - 1])
    known = (counts > SOME) & (usual[:, N] > SOME)
    known &= usual[:, TICKS] > np.minimum(_BASELINE_TICKS, usual[0, TICKS] / 2) - SOME
    # A rare operation is judged by its last runs. For a busy one that has gone quiet, those are no longer news.
    busy = (usual[0, N] >= _BUSY * usual[0, TICKS]) & (usual[0, N] > 0)
    known &= ~busy | (counts[0, 0] > SOME)
    counts = np.maximum(counts, SOME)
    means = sums / counts
    ticks = np.maximum(ticks, 1)
    judged = (
        means if score is _timing else _at_usual_volume(means, counts / ticks, usual, series.channel[rows], direction)
    )
    if thinned.any():
        spanned = np.stack([thinned, thinned - 1]).clip(1)[:, :, None]
        kept = counts * usual[:, TICKS] / (spanned * np.maximum(usual[:, N], TINY))
        kept = np.where((thinned > 0)[:, None] & (series.channel[rows] < Channel.LINES), kept, 1)
        judged = beyond_sampling(judged, kept, usual, direction, score is _share)
    z = np.where(known, direction * score(counts, judged, ticks, usual, floor), 0)
    z = np.where(series.channel[rows] == Channel.UNTRACED_LINE, np.minimum(z, _UNTRACED_MOST), z)
    if score is _timing:
        added = np.abs(np.exp(means) - np.exp(centre))
        z *= np.where(direction > 0, np.sqrt(added / (added + _FELT)), 1)
    best = np.where(known[0], z[0], -np.inf).argmax(axis=0)
    latest = np.where(known[0], np.minimum(counts[0], _ENOUGH), 0).argmax(axis=0)
    out.z[:, rows] = z[0, latest, columns], z[0, best, columns], z[1].max(axis=0)
    out.known[rows], out.window[rows] = known[0].any(axis=0), WINDOWS[best]
    out.count[rows], out.mean[rows], out.usual[rows] = (
        counts[0, best, columns],
        means[0, best, columns],
        centre[best, columns],
    )
