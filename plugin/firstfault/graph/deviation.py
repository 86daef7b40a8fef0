"""How far each series is from usual, in standard deviations that allow for its sample size."""

from dataclasses import dataclass

import numpy as np

from firstfault.graph.evidence import Evidence
from firstfault.graph.history import BETWEEN, CLEAR, RECENT, SQUARES, SUM, TICKS, History, N
from firstfault.graph.series import METRIC, SHARE, TIMING, Series
from firstfault.otlp.columns import SECOND, Array
from firstfault.summary.summary import Channel

WINDOWS = np.array([3, 6, 12, RECENT])
SIBLING_TICKS = 30
"""Until an instance has this much history, its workload's makes up the rest."""
_INSIDE = (np.arange(RECENT) < WINDOWS[:, None]).astype(float)  # (windows, ticks)
_METRIC_WINDOW = 1
_TIMING_SPREAD = 0.5
_SPIKE = 0.6
"""What one high sample of a metric is worth, beside two in a row."""
_UNTRACED_MOST = 4
_FREEDOM = 5
_FELT = 0.01
"""Seconds. A delay much shorter than this counts for less, however regular it is."""
_TINY = 1e-9
# How much of a rise in traffic each resource is expected to follow.
_FOLLOWS = {
    Evidence.CPU: 1.0,
    Evidence.DISK: 1.0,
    Evidence.TASKS: 1.0,
    Evidence.OTHER_METRIC: 1.0,
    Evidence.MEMORY: 0.3,
}


@dataclass(frozen=True)
class Deviations:
    """One entry for each series. Means are logarithms for timings, and a metric includes its offset."""

    z: Array
    """(views, series), positive towards trouble."""
    known: Array
    """Whether the series has both recent data and a baseline."""
    window: Array
    """The length in ticks of the window in which it stands out most."""
    count: Array
    mean: Array
    usual: Array


def _usual(series: Series, history: History) -> Array:
    """The moments of everything trusted before each window: (windows, moments, series)."""
    own = history.baseline + np.tensordot(1 - _INSIDE, history.recent * (history.marks == CLEAR)[:, None], 1)
    young = np.flatnonzero((own[-1, TICKS] < SIBLING_TICKS) & (np.bincount(series.pool)[series.pool] > 1))
    if len(young):
        members = np.flatnonzero(np.isin(series.pool, series.pool[young], kind="table"))
        pool, flat = series.pool[members], own[..., members].reshape(-1, len(members))
        totals = np.array([np.bincount(pool, row)[series.pool[young]] for row in flat]).reshape(len(WINDOWS), 5, -1)
        others = np.maximum(totals[:, TICKS] - own[:, TICKS, young], _TINY)
        borrowed = np.clip((SIBLING_TICKS - own[:, TICKS, young]) / others, 0, 1)
        own[..., young] += (totals - own[..., young]) * borrowed[:, None]
    result: Array = own
    return result


def _spread(usual: Array) -> tuple[Array, Array, Array, Array]:
    """Samples, their mean, their variance, and the part of it that is between ticks."""
    count = np.maximum(usual[..., N, :], _TINY)
    mean = usual[..., SUM, :] / count
    variance = np.maximum(usual[..., SQUARES, :] / count - mean**2, 0)
    by_chance = variance * np.maximum(usual[..., TICKS, :] - 1, 0) / count
    return count, mean, variance, np.maximum(usual[..., BETWEEN, :] / count - mean**2 - by_chance, 0)


def _timing(n: Array, mean: Array, ticks: Array, usual: Array, floor: Array) -> Array:
    count, centre, variance, between = _spread(usual)
    variance = (count * variance + 3 * _TIMING_SPREAD**2) / (count + 2)
    # A short history says little about how much the series wanders.
    wander = between / np.sqrt(ticks) + floor**2 * (1 + 2 / np.maximum(usual[..., TICKS, :], 0.5))
    z = (mean - centre) / np.sqrt(variance / n + variance / count + wander)
    # Latency has heavy tails, and the spans of one tick are slow together, so a few samples prove only so much.
    freedom = _FREEDOM * np.sqrt(n * ticks)
    result: Array = np.sign(z) * np.sqrt(freedom * np.log1p(z**2 / freedom))
    return result


def _share(n: Array, mean: Array, ticks: Array, usual: Array, floor: Array) -> Array:
    count, centre, variance, between = _spread(usual)
    mean, centre = mean.clip(_TINY, 1 - _TINY), centre.clip(_TINY, 1 - _TINY)
    both = (n * mean + count * centre) / (n + count)

    def surprise(p: Array) -> Array:
        result: Array = p * np.log(p / both) + (1 - p) * np.log((1 - p) / (1 - both))
        return result

    # The likelihood ratio is right for a handful of samples, where the normal approximation is far too sure.
    deviance = np.maximum(2 * (n * surprise(mean) + count * surprise(centre)), _TINY)
    change = np.arcsin(np.sqrt(mean)) - np.arcsin(np.sqrt(centre))
    wander = between / (4 * variance + 0.01) / np.sqrt(ticks) + floor**2 * (1 + 4 * variance)
    result: Array = change / np.sqrt(change**2 / deviance + wander)
    return result


def _at_usual_volume(share: Array, volume: Array, usual: Array, channel: Array, direction: Array) -> Array:
    """Undoes what a change in the mix of traffic does to a share, where the number of hits has not changed."""
    centre = usual[:, SUM] / np.maximum(usual[:, N], _TINY)
    scaled = share * volume * usual[:, TICKS] / np.maximum(usual[:, N], _TINY)
    # A surge of one sort of request dilutes the steps of the others, but not a step that every request takes.
    diluted = (direction < 0) & (centre < 0.9) & (share < centre)
    # A timer's routine error is a larger share of the log at night.
    concentrated = (channel >= Channel.WARNING_LINE) & (share > centre)
    result: Array = np.where(
        diluted | concentrated, scaled.clip(np.minimum(share, centre), np.maximum(share, centre)), share
    )
    return result


def _windowed(rows: Array, series: Series, history: History, usual: Array, out: Deviations) -> None:
    score = _share if series.form[rows[0]] == SHARE else _timing
    n, total, usual = history.recent[:, N, rows], history.recent[:, SUM, rows], usual[..., rows]
    direction, floor, columns = series.direction[rows], series.floor[rows], np.arange(len(rows))
    centre = usual[:, SUM] / np.maximum(usual[:, N], _TINY)
    counts, sums, ticks = _INSIDE @ n, _INSIDE @ total, _INSIDE @ (n > 0)
    # A pause or a burst lands in one tick, so the sustained view leaves out each window's worst.
    excess = np.where(n > 0, direction * (total - n * centre[0]), -np.inf)
    worst = np.array([excess[:window].argmax(axis=0) for window in WINDOWS])
    counts = np.stack([counts, counts - n[worst, columns]])  # (with and without the worst, windows, series)
    sums, ticks = np.stack([sums, sums - total[worst, columns]]), np.stack([ticks, ticks - 1])
    known = (counts > 0.5) & (usual[:, N] > 0.5)
    # A rare operation is judged by its last runs. For a busy one that has gone quiet, those are no longer news.
    busy = (usual[0, N] >= 3 * usual[0, TICKS]) & (usual[0, N] > 0)
    known &= ~busy | (counts[0, 0] > 0.5)
    counts = np.maximum(counts, 0.5)
    means = sums / counts
    ticks = np.maximum(ticks, 1)
    judged = (
        means if score is _timing else _at_usual_volume(means, counts / ticks, usual, series.channel[rows], direction)
    )
    z = np.where(known, direction * score(counts, judged, ticks, usual, floor), 0)
    # Lines that no span vouches for also vanish when traffic does, so they can only support a verdict.
    z = np.where(series.channel[rows] == Channel.UNTRACED_LINE, np.minimum(z, _UNTRACED_MOST), z)
    if score is _timing:
        added = np.abs(np.exp(means) - np.exp(centre))
        z *= np.sqrt(added / (added + _FELT))
    best = np.where(known[0], z[0], -np.inf).argmax(axis=0)
    out.z[:, rows] = z[0, known[0].argmax(axis=0), columns], z[0, best, columns], z[1].max(axis=0)
    out.known[rows], out.window[rows] = known[0].any(axis=0), WINDOWS[best]
    out.count[rows], out.mean[rows], out.usual[rows] = (
        counts[0, best, columns],
        means[0, best, columns],
        centre[best, columns],
    )


def _expected_rise(rows: Array, rise: Array, noise: Array, series: Series, out: Deviations) -> Array:
    """The part of each metric's rise that more traffic, or a busier system as a whole, explains."""
    traffic = np.zeros(len(series.names))
    evidence, owner = series.evidence[rows], series.owner[rows]
    requests = np.flatnonzero((series.channel < 0) & (out.z[1] > 2))
    np.maximum.at(traffic, series.owner[requests], (out.mean - out.usual)[requests])
    flows = evidence == Evidence.TRAFFIC
    np.maximum.at(traffic, owner[flows], (rise - noise)[flows])
    cpu = np.full(len(traffic), -np.inf)
    np.maximum.at(cpu, owner[evidence == Evidence.CPU], rise[evidence == Evidence.CPU])
    if len(busy := cpu[np.isfinite(cpu)]) >= 4:
        traffic = np.maximum(traffic, np.sort(busy)[(len(busy) - 1) // 2])
    follows = np.array([_FOLLOWS.get(kind, 0) for kind in Evidence])
    result: Array = follows[evidence] * traffic[owner]
    return result


def _metrics(series: Series, history: History, usual: Array, now: int, out: Deviations) -> None:
    # A metric holds its last value until two and a half of its intervals have passed.
    times = history.sample_times
    fresh = now - times[0] <= np.clip(2.5 * (times[0] - times[1]), 30 * SECOND, 750 * SECOND)
    rows = np.flatnonzero((series.form == METRIC) & fresh & (usual[_METRIC_WINDOW, N] > 0.5))
    samples, age, floor = history.samples[:, rows], times[0, rows] - times[:, rows], series.floor[rows]
    count, centre, variance, _ = _spread(usual[_METRIC_WINDOW][:, rows])
    centre = np.maximum(centre, _TINY)
    spread = np.sqrt((count * variance + 2 * (floor * centre) ** 2) / np.maximum(count - 1, 0.5) * (1 + 1 / count))
    rise = np.log(np.where(times[:, rows] > 0, samples / centre, 1))
    expected = _expected_rise(rows, rise[0], np.hypot(spread / centre, floor), series, out)
    rise -= expected

    def score(noise: Array) -> Array:
        """A change must be large beside the series' own noise, and also as a factor of its level."""
        result: Array = np.sign(rise) / np.hypot(
            noise / (np.abs(np.expm1(rise)) * centre + _TINY), floor / (np.abs(rise) + _TINY)
        )
        return result

    # The least of several samples varies about half as much as one does.
    z, lasting = score(spread), score(spread / 2)
    rank = np.arange(len(samples))[:, None]
    two = np.where((rank < 2) | (age <= 25 * SECOND), lasting, np.inf).min(axis=0)
    three = np.where((rank < 3) | (age <= 55 * SECOND), lasting, np.inf).min(axis=0)
    sustained = np.where(count >= 2.5, (two + np.maximum(three, 0)) / 2, 0)
    best, columns = np.where(age <= 65 * SECOND, z, -np.inf).argmax(axis=0), np.arange(len(rows))
    out.z[:, rows] = z[0], np.maximum(_SPIKE * z[best, columns], np.minimum(two, z[best, columns])), sustained
    out.known[rows], out.window[rows], out.count[rows] = True, WINDOWS[_METRIC_WINDOW], 1
    out.mean[rows], out.usual[rows] = samples[best, columns], centre


def measure(series: Series, history: History, now: int) -> Deviations:
    size = len(series.keys)
    out = Deviations(np.zeros((3, size)), np.zeros(size, bool), np.zeros(size, int), *np.zeros((3, size)))
    usual, active = _usual(series, history), history.recent[:, N].any(axis=0)
    # When traces stop altogether, what they last showed is not how things are now.
    traced = series.channel < Channel.LINES
    if not history.recent[: WINDOWS[0], N, traced].any():
        active &= ~traced
    for form in (TIMING, SHARE):
        if len(rows := np.flatnonzero((series.form == form) & active)):
            _windowed(rows, series, history, usual, out)
    _metrics(series, history, usual, now, out)
    return out
