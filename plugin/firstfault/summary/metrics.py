"""The rows that one tick's metric points give: levels, rates and means."""

import numpy as np

from firstfault.base.columns import Array, distinct, find
from firstfault.base.limits import Limits
from firstfault.base.time import SECOND
from firstfault.conventions.meaning import is_listed
from firstfault.conventions.points import Points
from firstfault.summary.buffer import Counts
from firstfault.summary.exchanges import ExchangeRows
from firstfault.summary.lifetimes import Lifetimes
from firstfault.summary.quota import EXPIRY, Quota
from firstfault.summary.rows import Rows
from firstfault.summary.summary import Channel

MAX_METRICS = 500
MAX_LABEL_SETS = 100
_LARGEST = 1e30
_RENEWAL = EXPIRY // 6
"""A stream that is admitted is taken on trust for this long."""
_SPAN = 2**38
"""More nanoseconds than lie between any two points of a tick."""


class MetricRows:
    def __init__(self, counts: Counts, limits: Limits, lifetimes: Lifetimes) -> None:
        self._counts, self._exchanges = counts, ExchangeRows()
        self._known, self._admitted, self._last = np.zeros(0, np.uint64), np.zeros(0, np.int64), np.zeros((0, 3))
        """The streams in order, when each was admitted, and the seconds, value and count of its latest point."""
        self._streams, self._most = Quota(lifetimes, limits.series), 2 * limits.series
        # These two never hold more than there are streams, so their totals only say when to take places back.
        self._metrics = Quota(lifetimes, 3 * limits.series, MAX_METRICS)
        self._label_sets = Quota(lifetimes, 3 * limits.series, MAX_LABEL_SETS)

    def summarize(self, parts: list[Points], rows: Rows) -> None:
        points = Points.concatenate(parts)
        rows.instances += points.instance.values
        row, stream = distinct(points.stream)
        place = self._places(points, row, rows.end).take(stream)
        self._counts.drop("too_many_series", points, place < 0)
        order = np.argsort(stream * _SPAN + (points.time - points.time.min()), kind="stable")
        order = order[((place >= 0) & (np.abs(points.value) < _LARGEST)).take(order)]
        if not len(order):
            return

        points = points.take(order)
        metric, now, began = points.metric, points.time / SECOND, points.start / SECOND
        before, earlier, fewer = self._previous(place.take(order), np.column_stack([now, points.value, points.count])).T
        cumulative = metric.test(lambda each: each.cumulative)
        value = np.where(cumulative, points.value - earlier, points.value)
        count = np.where(cumulative, points.count - fewer, points.count)
        seconds = now - np.where(~cumulative & (began > 0) & (began < now), began, before)
        new = ~(now <= before)  # Not a repeat. A first point has NaN before it.
        # After a reset the difference means nothing, and the stream has a gap of one point.
        reset = cumulative & ((value < 0) | (count < 0) | ((began > before) & (began < now)))
        spanned = new & ~reset & (seconds > 0)

        owner, labels = points.instance, points.labels
        name, counted = metric.map(lambda m: f"{m.name}\t{m.unit}"), metric.map(lambda m: f"{m.name}.count\t")
        level, mean = metric.test(lambda m: m.shape == "level"), metric.test(lambda m: m.shape == "mean")
        seconds, means = np.where(spanned, seconds, 1), spanned & mean
        rows.add(Channel.LEVEL, new & level, owner, name, labels, value=points.value)
        rows.add(Channel.RATE, spanned & ~level & ~mean, owner, name, labels, value=value / seconds)
        rows.add(Channel.RATE, means, owner, counted, labels, value=count / seconds)
        summed = metric.map(lambda m: f"{m.name}.sum\t")
        rows.add(
            Channel.RATE,
            means & metric.test(lambda m: is_listed(f"{m.name}.sum")),
            owner,
            summed,
            labels,
            value=value / seconds,
        )
        rows.add(Channel.MEAN, means & (count > 0), owner, name, labels, value=value / np.maximum(count, 1))
        if len(at := np.flatnonzero(points.exchange.test(lambda each: each.meter))):
            # A series for a status begins with its first request. It was zero while its metric came without it.
            family = distinct(points.instance.codes[at], points.metric.codes[at])[1]
            continued = np.bincount(family, np.isfinite(before[at]))[family] > 0
            first = ~cumulative[at] | (np.isnan(before[at]) & continued)
            more, requests = (
                np.where(first & new[at], whole[at], np.where(spanned[at], part[at], np.nan))
                for whole, part in ((points.value, value), (points.count, count))
            )
            self._exchanges.summarize(points.take(at), more, requests, first, rows)

    def _places(self, points: Points, rows: Array, now: int) -> Array:
        """Where the stream of each of these points is among the known ones, or -1 if there is no room for it."""
        streams = points.stream.take(rows)
        place = find(self._known, streams)
        if not (due := np.r_[self._admitted, 0].take(place) < now - _RENEWAL).any():
            return place
        due = due.nonzero()[0]
        admitted = due[self._admit(points.take(rows[due]), now)]
        self._admitted[place[admitted][place[admitted] >= 0]] = now
        new, kept = streams[admitted[place[admitted] < 0]], self._admitted > now - EXPIRY - _RENEWAL
        if len(kept) > self._most:  # Streams come and go faster than they expire.
            kept &= np.isin(self._known, streams) | (self._last[:, 0] > np.nanmedian(self._last[:, 0]))
        order = np.argsort(known := np.r_[self._known[kept], new])
        self._known = known[order]
        if not kept.all():
            self._exchanges.keep(self._known)
        self._admitted = np.r_[self._admitted[kept], np.full(len(new), now)][order]
        self._last = np.r_[self._last[kept], np.full((len(new), 3), np.nan)].take(order, axis=0)
        place = find(self._known, streams)
        place[np.setdiff1d(due, admitted)] = -1
        return place

    def _admit(self, points: Points, now: int) -> list[int]:
        """The rows whose streams have room. They ask in a fixed order."""
        names, owners = points.metric.map(lambda metric: metric.name).tolist(), points.instance.tolist()
        asking = sorted(zip(names, points.labels.tolist(), range(len(names)), points.stream.tolist(), strict=True))
        return [
            row
            for name, labels, row, stream in asking
            if self._streams.allows(((owner := owners[row]).workload,), stream, now)
            and self._metrics.admit((owner.workload, owner.id), name, now, owner.id)
            and self._label_sets.admit((owner.workload, owner.id, name), labels, now, owner.id)
            and self._streams.admit((owner.workload,), stream, now, owner.id)
        ]

    def _previous(self, place: Array, current: Array) -> Array:
        """The point before each of the `current` ones, which are by stream and in order of time."""
        first = np.flatnonzero(np.r_[True, place[1:] != place[:-1]])
        known, latest = self._last.take(place[first], axis=0), current.take(np.r_[first[1:], len(place)] - 1, axis=0)
        self._last[place[first]] = np.where(latest[:, :1] <= known[:, :1], known, latest)
        previous = np.roll(current, 1, axis=0)
        previous[first] = known
        return previous
