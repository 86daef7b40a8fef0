"""Recent requests as users felt them: latency histograms, and traces to look at."""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from firstfault.base.columns import Array, mixed
from firstfault.summary.summary import (
    BUCKETS,
    BUCKETS_PER_DOUBLING,
    FAILURE_OUTWEIGHS,
    TIME_FLOOR,
    WEIGHT,
    Channel,
    Summary,
)

_HURT_TOO = 0.4
"""A request that is less bad than this share of the worst one on the path was not hurt."""


class _Buckets(NamedTuple):
    """One tick's rows of the histograms."""

    end: int
    operation: Array
    """A hash of the workload and the operation."""
    bucket: Array
    weight: Array


class Requests:
    def __init__(self, ticks: int) -> None:
        self._histograms: deque[_Buckets] = deque(maxlen=ticks)
        self._examples: deque[tuple[int, dict[str, tuple[float, str]]]] = deque(maxlen=ticks)

    def add(self, summary: Summary) -> None:
        rows = summary.take(summary.keys.channel == Channel.REQUEST_BUCKET)
        operation = mixed(rows.workloads().hashes(), rows.keys.subject.hashes())
        bucket = rows.keys.detail.compacted().map(int).array(np.int8)
        count = rows.values[:, WEIGHT].round().astype(np.float32)
        self._histograms.append(_Buckets(summary.end, operation, bucket, count))
        self._examples.append((summary.end, summary.examples))

    def p95(self, workload: str, operation: str, when: Callable[[int], bool]) -> float | None:
        """In seconds, over the ticks whose end passes `when`."""
        total, wanted = np.zeros(BUCKETS), mixed(np.array([hash(workload)]), np.array([hash(operation)]))
        for tick in self._histograms:
            if when(tick.end):
                rows = np.flatnonzero(tick.operation == wanted)
                total += np.bincount(tick.bucket[rows], tick.weight[rows], BUCKETS)
        left = 0.95 * float(total.sum())
        for bucket, count in enumerate(total.tolist()):
            if 0 < left <= count:
                return TIME_FLOOR * (float(2 ** ((bucket + left / count) / BUCKETS_PER_DOUBLING)) - 1)
            left -= count
        return None

    def examples(self, groups: list[list[str]], since: int, slow: bool) -> list[tuple[str, str]]:
        """The trace and span ids of the worst request of each group of instances, if that request was hurt.

        Where requests are `slow`, one that failed is likely to be a stray.
        """
        ticks = [examples for end, examples in self._examples if end > since]
        worst = [
            max(found, key=lambda each: (not slow or each[0] < FAILURE_OUTWEIGHS, each))
            for group in groups
            if (found := [tick[each] for tick in ticks for each in group if each in tick])
        ]
        strays = slow and any(badness < FAILURE_OUTWEIGHS for badness, _ in worst)
        worst = [each for each in worst if not (strays and each[0] >= FAILURE_OUTWEIGHS)]
        return [(ids[:32], ids[32:]) for badness, ids in worst if badness >= _HURT_TOO * max(worst)[0]]
