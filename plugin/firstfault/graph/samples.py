"""Deviations of metrics, over their last few samples."""

import numpy as np

from firstfault.graph.deviation import Deviations
from firstfault.graph.evidence import PEAK, Evidence
from firstfault.graph.history import SUM, History, N
from firstfault.graph.series import METRIC, TRAFFIC, Series
from firstfault.graph.usual import METRIC_WINDOW, TINY, WINDOWS, spread_of
from firstfault.otlp.columns import SECOND, Array
from firstfault.summary.summary import Channel

_SPIKE = 0.6
"""What one high sample is worth, beside two in a row."""
_BURST = 6
"""The most that a rise can be worth until it has lasted."""
_RESTART = 2.2
"""What each restart in the last few minutes is worth. One is an accident, and three are a loop."""
# How much of a rise in traffic each resource is expected to follow.
_FOLLOWS = {
    Evidence.CPU: 1.0,
    Evidence.DISK: 1.0,
    Evidence.TASKS: 1.0,
    Evidence.OTHER_METRIC: 1.0,
    Evidence.MEMORY: 0.3,
}


def _expected_rise(rows: Array, rise: Array, noise: Array, series: Series, out: Deviations) -> Array:
    """The part of each metric's rise that more traffic, or a busier system as a whole, explains."""
    traffic = np.zeros(len(series.names))
    evidence, owner = series.evidence[rows], series.owner[rows]
    requests = np.flatnonzero((series.channel == TRAFFIC) & (out.z[PEAK] > 2))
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


def measure_metrics(series: Series, history: History, usual: Array, now: int, out: Deviations) -> None:
    # A metric holds its last value until two and a half of its intervals have passed.
    times = history.sample_times
    fresh = now - times[0] <= np.clip(2.5 * (times[0] - times[1]), 30 * SECOND, 750 * SECOND)
    rows = np.flatnonzero((series.form == METRIC) & fresh & (usual[METRIC_WINDOW, N] > 0.5))
    samples, age, floor = history.samples[:, rows], times[0, rows] - times[:, rows], series.floor[rows]
    count, centre, variance, _ = spread_of(usual[METRIC_WINDOW][:, rows])
    centre = np.maximum(centre, TINY)
    spread = np.sqrt((count * variance + 2 * (floor * centre) ** 2) / np.maximum(count - 1, 0.5) * (1 + 1 / count))
    rise = np.log(np.where(times[:, rows] > 0, samples / centre, 1))
    expected = _expected_rise(rows, rise[0], np.hypot(spread / centre, floor), series, out)
    rise -= expected

    def score(noise: Array) -> Array:
        """A change must be large beside the series' own noise, and also as a factor of its level."""
        result: Array = np.sign(rise) / np.hypot(
            noise / (np.abs(np.expm1(rise)) * centre + TINY), floor / (np.abs(rise) + TINY)
        )
        return result

    # The least of several samples varies about half as much as one does.
    z, lasting = score(spread), score(spread / 2)
    rank = np.arange(len(samples))[:, None]
    two = np.where((rank < 2) | (age <= 25 * SECOND), lasting, np.inf).min(axis=0)
    # Bursts of CPU and disk work are everyday events. Bursts of memory are not.
    patience = np.where(series.evidence[rows] == Evidence.MEMORY, 25 * SECOND, 55 * SECOND)
    three = np.where((rank < 3) | (age <= patience), lasting, np.inf).min(axis=0)
    brief = np.where(age[1] < patience, np.minimum(two, _BURST), two)
    # Minutes on end just above a noisy series' range say as much as a moment far above it.
    four = np.where(age[3] >= 150 * SECOND, score(spread / 3.5)[:4].min(axis=0), 0)
    sustained = np.where(out.sampled[rows], np.maximum((np.maximum(brief, three) + np.maximum(three, 0)) / 2, four), 0)
    best, columns = np.where(age <= 65 * SECOND, z, -np.inf).argmax(axis=0), np.arange(len(rows))
    out.z[:, rows] = z[0], np.maximum(_SPIKE * z[best, columns], np.minimum(two, z[best, columns])), sustained
    out.known[rows], out.window[rows], out.count[rows] = True, WINDOWS[METRIC_WINDOW], 1
    out.mean[rows], out.usual[rows] = samples[best, columns], centre


def measure_restarts(series: Series, history: History, out: Deviations) -> None:
    """A count of restarts never comes down again, so it is judged by its recent growth."""
    rows = np.flatnonzero((series.evidence == Evidence.RESTARTS) & out.known)
    sampled, values = history.recent[:, N, rows] > 0, history.recent[:, SUM, rows] - series.offset[rows]
    latest = history.samples[0, rows] - series.offset[rows]
    grown = latest - np.where(sampled, values, latest).min(axis=0)
    interval = (history.sample_times[0, rows] - history.sample_times[1, rows]) / SECOND
    counted = np.minimum((sampled * values).sum(axis=0) * interval, sampled.sum(axis=0))
    restarts = np.where(series.channel[rows] == Channel.RATE, counted, grown)
    out.z[:, rows], out.mean[rows], out.usual[rows] = _RESTART * restarts, restarts + 1, 1
