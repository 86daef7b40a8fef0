"""The rows that one tick's metric points give: levels, rates and means."""

import numpy as np

from firstfault.limits import Limits
from firstfault.otlp.columns import SECOND, Array
from firstfault.otlp.points import Points, Stream
from firstfault.summary.buffer import Counts
from firstfault.summary.quota import EXPIRY, Quota
from firstfault.summary.rows import Rows
from firstfault.summary.summary import Channel

MAX_METRICS = 500
MAX_LABEL_SETS = 100
_LARGEST = 1e30


class MetricRows:
    def __init__(self, counts: Counts, limits: Limits) -> None:
        self._counts = counts
        self._last: dict[Stream, tuple[float, float, float]] = {}
        """The seconds, value and count of each stream's latest point."""
        self._swept = 0
        self._metrics = Quota(MAX_METRICS)
        self._label_sets = Quota(MAX_LABEL_SETS)
        self._streams = Quota(total=limits.series)

    def summarize(self, parts: list[Points], rows: Rows) -> None:
        points = Points.concatenate(parts)
        rows.instances += points.instance.values
        admitted = {
            stream
            for stream in sorted(points.stream.values, key=lambda stream: (stream.name, stream.labels))
            if self._streams.allows(stream.instance.workload, key := hash(stream), rows.end)
            and self._metrics.admit(stream.instance.id, stream.name, rows.end)
            and self._label_sets.admit((stream.instance.id, stream.name), stream.labels, rows.end)
            and self._streams.admit(stream.instance.workload, key, rows.end)
        }
        kept = points.stream.map(admitted.__contains__).array(bool)
        self._counts.drop("too_many_series", points, ~kept)
        order = np.lexsort((points.time, points.stream.codes))
        points = points.take(order[(kept & (np.abs(points.value) < _LARGEST))[order]])
        if not len(points.time):
            return

        stream, now, began = points.stream, points.time / SECOND, points.start / SECOND
        before, earlier, fewer = self._previous(points, rows.end).T
        cumulative = stream.map(lambda s: s.cumulative).array(bool)
        value = np.where(cumulative, points.value - earlier, points.value)
        count = np.where(cumulative, points.count - fewer, points.count)
        seconds = now - np.where(~cumulative & (began > 0) & (began < now), began, before)
        new = ~(now <= before)  # Not a repeat. A first point has NaN before it.
        # After a reset the difference means nothing, and the stream has a gap of one point.
        reset = cumulative & ((value < 0) | (count < 0) | ((began > before) & (began < now)))
        spanned = new & ~reset & (seconds > 0)

        owner, labels = points.instance, stream.map(lambda s: s.labels)
        name, counted = stream.map(lambda s: f"{s.name}\t{s.unit}"), stream.map(lambda s: f"{s.name}.count\t")
        shape = stream.map(lambda s: s.shape).array(str)
        seconds, means = np.where(spanned, seconds, 1), spanned & (shape == "mean")
        rows.add(Channel.LEVEL, new & (shape == "level"), owner, name, labels, value=points.value)
        rows.add(Channel.RATE, spanned & (shape == "counter"), owner, name, labels, value=value / seconds)
        rows.add(Channel.RATE, means, owner, counted, labels, value=count / seconds)
        rows.add(Channel.MEAN, means & (count > 0), owner, name, labels, value=value / np.maximum(count, 1))

    def _previous(self, points: Points, end: int) -> Array:
        """The point before each of `points`, which are in order of stream and time."""
        if end - self._swept > EXPIRY // 6:
            oldest, self._swept = (end - EXPIRY) / SECOND, end
            self._last = {stream: last for stream, last in self._last.items() if last[0] > oldest}
        current = np.column_stack([points.time / SECOND, points.value, points.count])
        codes = points.stream.codes
        first = np.flatnonzero(np.r_[True, codes[1:] != codes[:-1]])
        streams = [points.stream.values[code] for code in codes[first].tolist()]
        previous = np.roll(current, 1, axis=0)
        previous[first] = [self._last.get(stream, (np.nan, np.nan, np.nan)) for stream in streams]
        last = np.r_[first[1:], len(codes)] - 1
        latest = np.where(current[last, :1] <= previous[first, :1], previous[first], current[last])
        self._last.update(zip(streams, map(tuple, latest.tolist()), strict=True))
        return previous
