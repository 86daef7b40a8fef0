"""Finds the routes on which more requests than usual fail, are refused, are slow or wait.

A stretch begins when a route's requests are likelier to be harmed than usual, by Page's cumulative sum. So it is as
long as the route needs: two ticks for a busy one, and minutes for a quiet one. Nothing in a stretch is learned until it
is over.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from firstfault.base.columns import Array, Coded
from firstfault.base.time import MINUTE, SECOND
from firstfault.baseline.history import HALF_LIFE, TINY
from firstfault.baseline.ledger import Ledger
from firstfault.graph.harm.record import Ending, Harm, Hurt, key_of
from firstfault.summary.summary import BUCKETS, COUNT, WEIGHT, Channel, Summary, bucket_of, seconds_at


class _Test(NamedTuple):
    hurt: Hurt
    least: float
    """The share of requests, beyond twice the usual one, that the test looks for. Half of it is material."""
    burden: float
    """It is material at once when its share, summed over time, comes to this many seconds of a full outage.

    At _GRAVE times that, it is too much for a blip.
    """
    ticks: int
    """However small its burden, it is material once it has shown in this many ticks. With _LASTING it is grave."""


_TESTS = [
    _Test(Hurt.FAILED, 0.04, 5, 4),
    _Test(Hurt.REFUSED, 0.2, 5, 4),
    _Test(Hurt.REDELIVERED, 0.1, 8, 4),
    _Test(Hurt.SLOW, 0.3, 14, 6),
    _Test(Hurt.VERY_SLOW, 0.03, 6, 3),
]
_LEAST, _BURDEN, _SHOWN_IN = np.array([test[1:] for test in _TESTS]).T
_GRAVE = 2.5
_FAILS, _REFUSED, _TIMED = 0, 1, slice(3, None)
_SLOW = np.array([[3, 0.08, 0.95, 1], [5, 0.5, 0.99, 1.5]])
"""Slow and very slow: so many times the median, and so many seconds more, and past a usual quantile times a factor."""
_WAITS_COUNT_FROM = np.array([3, 10])
"""Seconds that a message must wait longer than usual, for the same two."""

NOTED, SURE = 4.0, 5.0
"""The deviations from which a stretch is evidence, and can be material."""
_HISTORY_TICKS, _HISTORY_REQUESTS = 6, 20
"""A route is judged once it has had so many."""
_LASTING = 50 * SECOND
_USUAL_TICK = 10 * SECOND
"""Shorter ticks than these do not make a blip steady."""
_OVER = 6.0
"""A stretch is over when its latest requests are this much likelier, in nats, to be usual than to be like it."""
_NEVER_CERTAIN = 0.9
_OUTWEIGHS = 4
"""A faint stretch begins anew with a tick that is this many times as bad as all of it, and as sure."""
_IDLE, _LONGEST_GAP = 2 * MINUTE, 15 * MINUTE
"""A stretch is also over when requests have been missed for this long, or none has come for that long."""
_MISSED = 8
"""Once this many requests were due on a route and none has come, its harm no longer shows."""
_LATE = 1.6
"""Metrics come seldom and in bulk, so a route is missed only after this many of its usual gaps."""
_MILD_ACCEPTED_AFTER = 10 * MINUTE
_NEVER_USUAL = 0.5
"""A route on which this share of requests fails is never accepted as usual."""
_LONGEST_STEP = MINUTE
"""A tick stands for the time since the route's last request, up to this."""

_SEEN, _TIMINGS, _ALL, _TICKS, _FAILED, _REFUSALS, _REDELIVERED, _BACKGROUND, _HISTOGRAM = range(9)
_SAMPLES = [_SEEN] * _TIMED.start + [_TIMINGS] * (len(_TESTS) - _TIMED.start)
"""The column that says on how many samples each test rests."""
_WIDTH = _HISTOGRAM + BUCKETS
_COLUMNS: dict[int, int] = {
    Channel.REQUESTS: _ALL,
    Channel.REQUEST_ERRORS: _FAILED,
    Channel.REFUSALS: _REFUSALS,
    Channel.REDELIVERED: _REDELIVERED,
    Channel.BACKGROUND: _BACKGROUND,
    Channel.REQUEST_BUCKET: _HISTOGRAM,
    Channel.WAIT_BUCKET: _HISTOGRAM,
}
WAIT = "wait"
"""The last part of the name of a route whose times are its messages' waits."""
_OF_A_STRETCH = (
    "sum",
    "calm",
    "since",
    "total",
    "counted",
    "bad",
    "ticks",
    "bad_ticks",
    "burden",
    "z",
    "material",
    "paused",
)


def _quantile(histogram: Array, shares: Array) -> Array:
    """(routes, shares), in seconds."""
    below = histogram.cumsum(axis=1)
    wanted = below[:, -1:] * shares
    bucket = (below[:, None] < wanted[:, :, None]).sum(axis=2).clip(max=BUCKETS - 1)
    reached, size = (np.take_along_axis(each, bucket, axis=1) for each in (below, histogram))
    seconds: Array = seconds_at(bucket + 1 - (reached - wanted) / np.maximum(size, TINY))
    return seconds


def _bars(usual: Array, waits: Array) -> Array:
    """(routes, 2): the first bucket that is slow, and the first that is very slow."""
    times, more, quantile, factor = _SLOW.T
    found = _quantile(usual[:, _HISTOGRAM:], np.r_[0.5, quantile])
    median, more = found[:, :1], np.where(waits[:, None], _WAITS_COUNT_FROM, more)
    bars: Array = np.ceil(bucket_of(np.max([times * median, median + more, factor * found[:, 1:]], axis=0))).astype(int)
    return bars


def _bad(counts: Array, bars: Array) -> Array:
    """(routes, tests)"""
    slow = (counts[:, None, _HISTOGRAM:] * (np.arange(BUCKETS) >= bars[:, :, None])).sum(axis=2)
    return np.hstack([counts[:, _FAILED : _REDELIVERED + 1], slow])


def _likelier(share: Array, one: Array, other: Array) -> Array:
    """For each request of some that have this share of bad ones: the log of how much likelier `one` is than `other`."""
    result: Array = share * np.log(one / other) + (1 - share) * np.log((1 - one) / (1 - other))
    return result


def _deviation(share: Array, count: Array, usual: Array, usual_count: Array) -> Array:
    share, usual = share.clip(TINY, 1 - TINY), usual.clip(TINY, 1 - TINY)
    both = (count * share + usual_count * usual) / (count + usual_count)
    gain = count * _likelier(share, share, both) + usual_count * _likelier(usual, usual, both)
    result: Array = np.sqrt(2 * gain.clip(0)) * (share > usual)
    return result


class Stretches:
    def __init__(self, limit: int, tick: int, accept_after: int) -> None:
        shapes: dict[str, tuple[int, ...]] = dict.fromkeys(_OF_A_STRETCH, (len(_TESTS),))
        self.routes = Ledger(
            limit,
            shapes | {"usual": (_WIDTH,), "held": (_WIDTH,), "slowed": (BUCKETS,), "last": (), "waits": (), "gap": ()},
        )
        self._tick, self._accept_after = tick, accept_after
        self.endings: dict[str, Ending] = {}
        """By their harms' keys, the stretches that ended in the last tick, if some of its requests were still bad."""

    def _counts(self, summary: Summary) -> tuple[Array, Array]:
        """The routes that had requests, and the counts of each."""
        part = summary.take(summary.keys.among(_COLUMNS))
        keys, waits = part.keys, part.keys.channel == Channel.WAIT_BUCKET
        found = self.routes.rows(summary.end, part.workloads(), keys.subject, Coded(waits.astype(int), ["", WAIT]))
        self.routes["waits"][found[waits & (found >= 0)]] = 1
        rows, place = np.unique(found, return_inverse=True)
        column = keys.channels.map(_COLUMNS.get).array(int) + keys.detail.compacted().map(lambda t: int(t or 0)).array(
            int
        )
        counts = np.bincount(place * _WIDTH + column, part.values[:, WEIGHT], len(rows) * _WIDTH).reshape(-1, _WIDTH)
        counts[:, _ALL] += np.bincount(place, part.values[:, WEIGHT] * waits)
        counts[:, _SEEN], counts[:, _TICKS] = np.bincount(place, part.values[:, COUNT] * (waits | (column == _ALL))), 1
        counts[:, _TIMINGS] = np.bincount(place, part.values[:, COUNT] * (column >= _HISTOGRAM))
        kept = (rows >= 0) & (counts[:, _ALL] > 0)
        return rows[kept], counts[kept]

    def update(self, summary: Summary, thinned: bool) -> None:
        """`thinned` is whether a sampler may be keeping the bad requests and dropping the others."""
        routes, now = self.routes, summary.end
        (rows, counts), self.endings = self._counts(summary), {}
        self._end(np.flatnonzero(self._is_silent(now, _IDLE) & routes["since"].any(axis=1)), np.ones(len(_TESTS), bool))
        step = np.minimum(now - routes["last"][rows], _LONGEST_GAP) * (routes["last"][rows] > 0)
        # When a sampler begins to hold spans back, the first that come are those of all the ticks since the last.
        stands_for = thinned * np.maximum(step / self._tick / np.maximum(routes["gap"][rows], 1), 1)
        routes["gap"][rows] += (np.maximum(step / self._tick, 1) - routes["gap"][rows]) / _HISTORY_TICKS
        step = np.minimum(step, _LONGEST_STEP)
        routes["last"][rows], routes["held"][rows] = now, routes["held"][rows] + counts
        if (judged := self.is_judged(rows)).any():
            self._test(rows[judged], counts[judged], step[judged, None], stands_for[judged, None], now)
        rows = rows[~routes["since"][rows].any(axis=1)]
        held = routes["held"][rows]
        routes["usual"][rows] = routes["usual"][rows] * 0.5 ** (held[:, _TICKS, None] / HALF_LIFE) + held
        routes["held"][rows] = 0

    def _is_silent(self, now: int, least: int) -> Array:
        usual, silent = self.routes["usual"], now - self.routes["last"]
        missed = silent / self._tick * usual[:, _SEEN] > _MISSED * usual[:, _TICKS] * self.routes["gap"]
        missed &= silent > _LATE * self.routes["gap"] * self._tick
        result: Array = (silent > _LONGEST_GAP) | ((silent > least) & missed)
        return result

    def is_judged(self, rows: Array) -> Array:
        usual = self.routes["usual"][rows]
        result: Array = (usual[:, _TICKS] > _HISTORY_TICKS - 0.5) & (usual[:, _SEEN] >= _HISTORY_REQUESTS)
        return result

    def _test(self, rows: Array, counts: Array, step: Array, stands_for: Array, now: int) -> None:
        """`stands_for` is how many usual ticks' requests each route has had at least, whatever was kept of them."""
        routes, usual = self.routes, self.routes["usual"][rows]
        bars, rate = _bars(usual, routes["waits"][rows] > 0), usual[:, _ALL, None] / usual[:, _TICKS, None]
        total = np.maximum(counts[:, _ALL, None], rate * stands_for)
        seen = total * counts[:, _SAMPLES] / counts[:, _ALL, None]
        bad, history = _bad(counts, bars), np.maximum(usual[:, _SAMPLES], TINY)
        share, was = (bad / total).clip(max=1), (_bad(usual, bars) / usual[:, _ALL, None]).clip(max=1)
        expected = (was * history + 0.5) / (history + 1)
        harmed = expected + np.minimum(expected + _LEAST, (1 - expected) / 2)

        s = {name: routes[name][rows] for name in _OF_A_STRETCH}
        # A stray bad request can have begun a stretch, and the harm must not be dated by that.
        gain = seen * _likelier(share, harmed, expected)
        is_stray = (s["z"] < NOTED) & (s["material"] == 0) & (gain > _OUTWEIGHS * s["sum"])
        is_stray &= share * s["total"] > _OUTWEIGHS * s["bad"]
        is_stray &= s["since"] < now - 2 * self._tick  # In the tick before, it is rather the harm's first.
        s = {name: values * ~is_stray for name, values in s.items()}
        so_far = (s["bad"] / np.maximum(s["total"], TINY)).clip(harmed, np.maximum(harmed, _NEVER_CERTAIN))
        s["calm"] = (s["calm"] + seen * _likelier(share, expected, so_far)).clip(0) * (s["since"] > 0)
        routes["slowed"][rows] = (
            routes["slowed"][rows] * s["since"][:, _TIMED].any(axis=1, keepdims=True) + counts[:, _HISTOGRAM:]
        )
        s["sum"] = (s["sum"] + gain).clip(0)
        s["since"] = np.where(s["since"] > 0, s["since"], now - self._tick)
        gains = {"total": total, "counted": seen, "bad": bad, "ticks": 1, "bad_ticks": share > harmed / 2}
        for name, more in (gains | {"burden": (share - was) * step / SECOND}).items():
            s[name] += more
        s["paused"], share = share <= harmed / 2, s["bad"] / s["total"]
        s["z"] = _deviation(share, s["counted"], was, history)
        # Refusals on top of the usual successes are somebody else's requests, such as a scanner's.
        s["z"][:, _REFUSED] *= ((s["total"] - s["bad"]) < (1 - share / 2) * rate * s["ticks"])[:, _REFUSED]
        steady = (s["bad_ticks"] >= _SHOWN_IN) & (now - s["since"] >= _SHOWN_IN * _USUAL_TICK)
        lasting = steady & (now - s["since"] >= _LASTING)
        # A few requests can make a short blip look long, so its burden counts less one standard error.
        burden = s["burden"] * (1 - np.sqrt((1 - share).clip(0) / np.maximum(share * s["counted"], 1))) / _BURDEN
        large = (share >= (was + harmed) / 2) & (s["z"] >= SURE) & (s["calm"] == 0)
        s["material"] = np.maximum(
            s["material"], large * np.where(lasting | (burden >= _GRAVE), 2, steady | (burden >= 1))
        )
        for name, values in s.items():
            routes[name][rows] = values
        accepted = now - s["since"] > np.where(s["material"], self._accept_after, _MILD_ACCEPTED_AFTER)
        failing = (share[:, _FAILS] >= _NEVER_USUAL) & (s["material"][:, _FAILS] > 0)
        accepted[failing] = False
        if len(settled := rows[(accepted & (s["material"] > 0)).any(axis=1)]):
            routes["usual"][settled], routes["material"][settled] = 0, 0
            self._end(settled, np.ones(len(_TESTS), bool))
        over = (s["sum"] == 0) | (s["calm"] >= _OVER) | accepted
        for place, test in np.argwhere(over & (s["material"] > 0) & (bad > was * total)).tolist():
            workload, route, waits = routes.names[rows[place]]
            since, *sums = (float(s[name][place, test]) for name in ("since", "total", "bad"))
            hurt = Hurt.WAITING if waits else _TESTS[test].hurt
            self.endings[key_of(workload, route, hurt)] = Ending(round(since / SECOND) * SECOND, *sums)
        self._end(rows, over)

    def _end(self, rows: Array, over: Array) -> None:
        routes = self.routes
        harmed = routes["material"][rows].any(axis=1)
        for name in _OF_A_STRETCH:
            routes[name][rows] *= ~over
        routes["held"][rows[harmed & ~routes["material"][rows].any(axis=1)]] = 0  # What hurt is never learned.

    def found(self, now: int) -> Iterator[Harm]:
        """Without their services and owners. A background job's route is no entry, and any other is taken for one."""
        routes = self.routes
        for row, test in np.argwhere(
            ((routes["z"] >= NOTED) | (routes["material"] > 0)) & ~self._is_silent(now, self._tick)[:, None]
        ).tolist():
            (workload, route, waits), usual = routes.names[row], routes["usual"][[row]]
            bars, s = _bars(usual, np.array([bool(waits)])), {name: routes[name][row, test] for name in _OF_A_STRETCH}
            averaged = bool(2 * usual[0, _TIMINGS] < usual[0, _SEEN])
            histograms = np.r_[routes["slowed"][[row]], usual[:, _HISTOGRAM:]]
            tail = _quantile(histograms, np.array([0.5 if averaged else 0.95]))[:, 0].tolist()
            yield Harm(
                *(workload, "", route, Hurt.WAITING if waits else _TESTS[test].hurt),
                since=round(s["since"] / SECOND) * SECOND,
                z=float(s["z"]),
                material=bool(s["material"]),
                grave=bool(s["material"] > 1),
                at_entry=bool(2 * usual[0, _BACKGROUND] < usual[0, _ALL]),
                total=float(s["total"]),
                bad=float(s["bad"]),
                paused=bool(s["paused"]),
                averaged=averaged,
                usual_share=float(_bad(usual, bars)[0, test] / usual[0, _ALL]),
                seconds=(float(seconds_at(bars[0, max(test - _TIMED.start, 0)])), tail[0], tail[1]),
            )
