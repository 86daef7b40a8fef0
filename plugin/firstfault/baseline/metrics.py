"""Deviations of metrics, over their last few samples."""

import numpy as np

from firstfault.base.columns import Array
from firstfault.base.time import SECOND
from firstfault.baseline.deviation import NOTABLE, PEAK, Deviations
from firstfault.baseline.history import SUM, TINY, History, N
from firstfault.baseline.series import METRIC, Nature, Series
from firstfault.baseline.usual import METRIC_WINDOW, SOME, WINDOWS, spread_of
from firstfault.summary.summary import Channel

_HOLDS_FOR = 2.5
"""A metric holds its last value until this many of its intervals have passed, within the next two bounds."""
_SHORTEST_HOLD, _LONGEST_HOLD = 30 * SECOND, 750 * SECOND
_ASSUMED_SAMPLES = 2
"""The least noise of its kind counts as this many samples, so that a short and flat history is not trusted."""

_SPIKE = 0.6
"""What one high sample is worth, beside two in a row."""
_SPIKE_WITHIN = 65 * SECOND
"""The highest sample of this time is the one that is quoted. It covers one export a minute."""
_BRIEF, _LASTING, _LONG = 25 * SECOND, 55 * SECOND, 150 * SECOND
"""A rise counts for more once all the samples of each of these times show it, and at least two, three and four."""
_BURST = 6
"""The most that a rise can be worth until it has lasted."""
_STEADIER_OF_SEVERAL, _STEADIER_OF_MINUTES = 2, 3.5
"""The least of several samples varies this many times less than one does."""

_RESTART = 2.2
"""What each restart in the last few minutes is worth. One is an accident, and three are a loop."""
_A_SYSTEM = 4
"""The CPU of fewer instances says nothing of how busy the whole system is."""


def _expected_rise(rows: Array, rise: Array, noise: Array, series: Series, out: Deviations) -> Array:
    """The part of each metric's rise that more traffic, or a busier system as a whole, explains."""
    traffic = np.zeros(len(series.names))
    nature, owner = series.nature[rows], series.owner[rows]
    requests = np.flatnonzero((series.channel == Channel.TRAFFIC) & (out.z[PEAK] > NOTABLE))
    np.maximum.at(traffic, series.owner[requests], (out.mean - out.usual)[requests])
    flows = nature == Nature.TRAFFIC
    np.maximum.at(traffic, owner[flows], (rise - noise)[flows])
    cpu = np.full(len(traffic), -np.inf)
    np.maximum.at(cpu, owner[nature == Nature.CPU], rise[nature == Nature.CPU])
    if len(busy := cpu[np.isfinite(cpu)]) >= _A_SYSTEM:
        traffic = np.maximum(traffic, np.sort(busy)[(len(busy) - 1) // 2])
    result: Array = series.follows[rows] * traffic[owner]
    return result


def measure_metrics(series: Series, history: History, usual: Array, now: int, out: Deviations) -> None:
    times = history.sample_times
    fresh = now - times[0] <= np.clip(_HOLDS_FOR * (times[0] - times[1]), _SHORTEST_HOLD, _LONGEST_HOLD)
    rows = np.flatnonzero((series.form == METRIC) & fresh & (usual[METRIC_WINDOW, N] > SOME))
    samples, age, floor = history.samples[:, rows], times[0, rows] - times[:, rows], series.floor[rows]
    count, centre, variance, _ = spread_of(usual[METRIC_WINDOW][:, rows])
    centre = np.maximum(centre, TINY)
    squares = count * variance + _ASSUMED_SAMPLES * (floor * centre) ** 2
    spread = np.sqrt(squares / np.maximum(count - 1, SOME) * (1 + 1 / count))
    rise = np.log(np.where(times[:, rows] > 0, samples / centre, 1))
    rise -= _expected_rise(rows, rise[0], np.hypot(spread / centre, floor), series, out)

    def score(noise: Array) -> Array:
        """A change must be large beside the series' own noise, and also as a factor of its level."""
        result: Array = np.sign(rise) / np.hypot(
            noise / (np.abs(np.expm1(rise)) * centre + TINY), floor / (np.abs(rise) + TINY)
        )
        return result

    z, lasting = score(spread), score(spread / _STEADIER_OF_SEVERAL)
    rank = np.arange(len(samples))[:, None]
    two = np.where((rank < 2) | (age <= _BRIEF), lasting, np.inf).min(axis=0)
    # Bursts of CPU and disk work are everyday events. Bursts of memory are not.
    patience = np.where(series.nature[rows] == Nature.MEMORY, _BRIEF, _LASTING)
    three = np.where((rank < 3) | (age <= patience), lasting, np.inf).min(axis=0)
    brief = np.where(age[1] < patience, np.minimum(two, _BURST), two)
    # Minutes on end just above a noisy series' range say as much as a moment far above it.
    four = np.where(age[3] >= _LONG, score(spread / _STEADIER_OF_MINUTES)[:4].min(axis=0), 0)
    sustained = np.where(out.sampled[rows], np.maximum((np.maximum(brief, three) + np.maximum(three, 0)) / 2, four), 0)
    best, columns = np.where(age <= _SPIKE_WITHIN, z, -np.inf).argmax(axis=0), np.arange(len(rows))
    out.z[:, rows] = z[0], np.maximum(_SPIKE * z[best, columns], np.minimum(two, z[best, columns])), sustained
    out.known[rows], out.window[rows], out.count[rows] = True, WINDOWS[METRIC_WINDOW], 1
    out.mean[rows], out.usual[rows] = samples[best, columns], centre


def measure_restarts(series: Series, history: History, out: Deviations) -> None:
    """A count of restarts never comes down again, so it is judged by its recent growth."""
    rows = np.flatnonzero((series.nature == Nature.RESTARTS) & out.known)
    sampled, values = history.recent[:, N, rows] > 0, history.recent[:, SUM, rows] - series.offset[rows]
    latest = history.samples[0, rows] - series.offset[rows]
    grown = latest - np.where(sampled, values, latest).min(axis=0)
    interval = (history.sample_times[0, rows] - history.sample_times[1, rows]) / SECOND
    counted = np.minimum((sampled * values).sum(axis=0) * interval, sampled.sum(axis=0))
    restarts = np.where(series.channel[rows] == Channel.RATE, counted, grown)
    out.z[:, rows], out.mean[rows], out.usual[rows] = _RESTART * restarts, restarts + 1, 1
