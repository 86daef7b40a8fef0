"""What each series has done: its last few ticks, and a baseline of everything before them."""

import numpy as np

from firstfault.base.columns import Array
from firstfault.baseline.series import METRIC, SHARE, TALLY, Series
from firstfault.summary.summary import COUNT, LOG_SQUARES, LOG_SUM, TOTAL, WEIGHT, Channel

N, SUM, SQUARES, TICKS, BETWEEN = range(5)
"""The moments of a series: samples, their sum and squares, ticks with samples, and the squares of the ticks' means."""

RECENT = 18
"""The ticks that are kept apart from the baseline, and so the longest window."""
SAMPLES = 6
"""The latest samples that are kept of a metric, however far apart they are."""
HALF_LIFE = 360
"""Counted in ticks that had data, so that a gap makes nothing be forgotten."""
IDLE_LINES = 10
"""Added to an instance's lines in each tick, so that one which writes only errors is judged by their rate."""
CLEAR, DOUBTED, REJECTED = range(3)
TINY = 1e-9


class History:
    """The last axis of every array is the series. In `recent`, `marks` and the samples, the newest comes first."""

    def __init__(self) -> None:
        self.recent = np.zeros((RECENT, 5, 0))
        self.marks = np.zeros((RECENT, 0), np.int8)
        """A doubted tick is left out of what is usual while it is recent. A rejected one is never learned."""
        self.baseline = np.zeros((5, 0))
        self.samples = np.zeros((SAMPLES, 0))
        self.sample_times = np.zeros((SAMPLES, 0), np.int64)
        self.seen = np.zeros(0, np.int64)
        self.odd_since = np.zeros(0, np.int64)
        self.odd_until = np.zeros(0, np.int64)
        self.severe = np.zeros(0, bool)
        """Whether its present stretch of deviation has been large enough for an incident."""
        self.accepting = np.zeros(0, bool)

    def select(self, rows: Array) -> None:
        for name, array in vars(self).items():
            setattr(self, name, np.ascontiguousarray(array[..., rows]))

    def grow(self, series: Series, now: int) -> None:
        """Makes room for new series. A new share has been zero for as long as its base has been counted."""
        old = len(self.seen)
        for name, array in vars(self).items():
            added = np.zeros((*array.shape[:-1], len(series.keys) - old), array.dtype)
            setattr(self, name, np.concatenate([array, added], axis=-1))
        self.seen[old:] = now
        shares = old + np.flatnonzero(series.form[old:] == SHARE)
        for moments in (self.baseline, *self.recent):
            moments[N, shares] = moments[SUM, series.base[shares]]
            moments[TICKS, shares] = np.minimum(moments[TICKS, series.base[shares]], moments[N, shares])

    def advance(self, ticks: int) -> None:
        """Lets time pass: the oldest recent ticks join the baseline, unless they were rejected."""
        ticks = min(ticks, RECENT)
        # A lasting change is learned fast once it is accepted.
        decay = np.where(self.accepting, 0.5 ** (1 / RECENT), 0.5 ** (1 / HALF_LIFE))
        for age in range(RECENT - 1, RECENT - 1 - ticks, -1):
            learned = (self.recent[age, N] > 0) & (self.marks[age] != REJECTED)
            if learned.any():
                self.baseline = np.where(learned, self.baseline * decay + self.recent[age], self.baseline)
        for array in (self.recent, self.marks):
            for age in reversed(range(ticks, RECENT)):  # All at once, NumPy would first copy the whole.
                array[age] = array[age - ticks]
            array[:ticks] = 0

    def record(self, series: Series, rows: Array, values: Array, now: int) -> None:
        """Takes in the newest tick: `values` are summary rows, and `rows` their series."""
        dense = np.zeros((5, len(self.seen)))
        dense[:, rows] = values.T
        self.seen[rows] = now
        dense[:TOTAL, rows[series.channel[rows] == Channel.LINES]] += IDLE_LINES
        share, metric = series.form == SHARE, series.form == METRIC
        single = metric | (series.channel == Channel.TRAFFIC)
        count = np.where(share, dense[COUNT, series.base], np.where(single, dense[COUNT] > 0, dense[COUNT]))
        weight = np.maximum(np.where(share, dense[WEIGHT, series.base], dense[WEIGHT]), TINY)
        level = np.abs(dense[TOTAL]) / weight + series.offset
        level = np.where(metric, level, np.log(level))
        sampled = rows[metric[rows]]
        for array, newest in ((self.samples, level[sampled]), (self.sample_times, now)):
            array[1:, sampled] = array[:-1, sampled]
            array[0, sampled] = newest
        plain = share | (series.form == TALLY)
        mean = np.where(plain, np.minimum(dense[WEIGHT] / weight, 1), np.where(single, level, dense[LOG_SUM] / weight))
        square = np.where(plain, mean, np.where(single, level**2, dense[LOG_SQUARES] / weight))
        self.recent[0] = count, count * mean, count * square, count > 0, count * mean**2
