"""Recent requests as users felt them: latency histograms, and traces to look at."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable

from firstfault.summary.summary import BUCKETS_PER_DOUBLING, TIME_FLOOR, WEIGHT, Channel, Summary


class Requests:
    def __init__(self, ticks: int) -> None:
        self._histograms: deque[tuple[int, dict[tuple[str, str], Counter[int]]]] = deque(maxlen=ticks)
        self._examples: deque[tuple[int, dict[str, tuple[float, str]]]] = deque(maxlen=ticks)

    def add(self, summary: Summary) -> None:
        histograms: dict[tuple[str, str], Counter[int]] = defaultdict(Counter)
        for key, weight in zip(summary.keys, summary.values[:, WEIGHT].tolist(), strict=True):
            if key.channel == Channel.REQUEST_BUCKET and (owner := summary.instances.get(key.instance)):
                histograms[owner.workload, key.subject][int(key.detail)] += round(weight)
        self._histograms.append((summary.end, histograms))
        self._examples.append((summary.end, summary.examples))

    def p95(self, workload: str, operation: str, when: Callable[[int], bool]) -> float | None:
        """In seconds, over the ticks whose end passes `when`."""
        total: Counter[int] = Counter()
        for end, histograms in self._histograms:
            if when(end):
                total.update(histograms.get((workload, operation), {}))
        left = 0.95 * total.total()
        for bucket, count in sorted(total.items()):
            if 0 < left <= count:
                return TIME_FLOOR * (float(2 ** ((bucket + left / count) / BUCKETS_PER_DOUBLING)) - 1)
            left -= count
        return None

    def examples(self, instances: list[str], since: int) -> list[tuple[str, str]]:
        """The trace and span ids of each instance's worst request."""
        ticks = [examples for end, examples in self._examples if end > since]
        worst = (max((tick[each] for tick in ticks if each in tick), default=None) for each in instances)
        return [(found[1][:32], found[1][32:]) for found in worst if found]
