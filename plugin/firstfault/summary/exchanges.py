"""The rows that one tick's request metrics give: how many requests there were, and how long they took."""

import numpy as np

from firstfault.base.columns import Array
from firstfault.conventions.points import Points
from firstfault.summary.rows import Rows
from firstfault.summary.summary import Channel, buckets

_NARROW, _NARROW_SECONDS = 4, 0.02
"""A bucket places its requests if it ends within this many times its start, and this much more."""
_MEAN_STANDS_FOR = 2
"""One slow request can move a mean, so requests that are not placed count as no more than so many samples."""


def _parts(histogram: bytes) -> tuple[bytes, bytes]:
    """The bounds and the counts, of which there is one more."""
    middle = len(histogram) // 16 * 8
    return histogram[:middle], histogram[middle:]


def _placed(bounds: Array, counts: Array, total: Array) -> tuple[Array, Array]:
    """(points, buckets): the seconds that each bucket's requests took, such that they add up, and their samples."""
    lower, upper = np.r_[0, bounds.clip(0)], np.r_[bounds, np.inf]
    width = (np.minimum(upper, total[:, None]) - lower).clip(0)
    part = (total - counts @ lower) / np.maximum((counts * width).sum(axis=1), 1e-9)
    samples = np.where(upper <= _NARROW * lower + _NARROW_SECONDS, counts, np.minimum(counts, _MEAN_STANDS_FOR))
    # What lies past the last of several bounds is known to be slow.
    samples[:, -1] = counts[:, -1] if len(bounds) else samples[:, -1]
    return lower + part.clip(0, 1)[:, None] * width, samples


class ExchangeRows:
    def __init__(self) -> None:
        self._histograms: dict[int, bytes] = {}
        """The latest of each cumulative stream."""

    def keep(self, streams: Array) -> None:
        self._histograms = {key: self._histograms[key] for key in self._histograms.keys() & set(streams.tolist())}

    def summarize(self, points: Points, value: Array, count: Array, first: Array, rows: Rows) -> None:
        """`value` and `count` are what each point adds, and `first` marks those that add all they have."""
        exchange, earlier = points.exchange, self._earlier(points)
        subject = exchange.map(lambda each: f"{each.meter}\t{each.about}\t{each.other}")
        unit = exchange.map(lambda each: each.seconds).array(float)
        # A point with no requests is still counted, as a sign that its metric is there.
        requests = np.where(points.metric.test(lambda metric: metric.shape == "mean"), count, value)
        outcome, known = exchange.map(lambda each: str(each.outcome)), np.isfinite(requests)
        rows.add(Channel.METERED, known, points.instance, subject, outcome, weight=requests, samples=requests)

        groups: dict[tuple[bytes, float], list[tuple[int, bytes, bytes]]] = {}
        histograms = points.histogram.tolist()
        for row in np.flatnonzero(known & (requests > 0) & (unit > 0) & (value >= 0)).tolist():
            (bounds, now), (same_bounds, before) = _parts(histograms[row]), _parts(earlier[row])
            before = bytes(len(now)) if first[row] else before * (bounds == same_bounds)
            usable = bool(bounds) and len(before) == len(now) == len(bounds) + 8
            groups.setdefault((bounds * usable, unit[row]), []).append((row, now, before))
        for (bounds, seconds), members in groups.items():
            at, counts = np.array([member[0] for member in members]), requests[[member[0] for member in members], None]
            if bounds:
                later, sooner = (np.frombuffer(b"".join(each), "<i8") for each in list(zip(*members, strict=True))[1:])
                counts = (later - sooner).reshape(len(at), -1).clip(0).astype(float)
            times, samples = _placed(np.nan_to_num(np.frombuffer(bounds, "<f8")) * seconds, counts, value[at] * seconds)
            point, bucket = counts.nonzero()
            times, counts, samples = (each[point, bucket] for each in (times, counts, samples))
            owner, route = points.instance.take(at[point]), subject.take(at[point])
            rows.add(
                Channel.METERED_TIME,
                counts > 0,
                owner,
                route,
                buckets(times),
                weight=counts,
                value=times,
                samples=samples,
            )

    def _earlier(self, points: Points) -> list[bytes]:
        """The histogram before each point's. The points are in order of time."""
        earlier, known = [], self._histograms
        for stream, histogram in zip(points.stream.tolist(), points.histogram.tolist(), strict=True):
            earlier.append(known.get(stream, b""))
            if histogram:
                known[stream] = histogram
        return earlier
