"""The ways in which spans have failed, such as an exception or a status code, and which of them are new."""

from collections import Counter, deque
from collections.abc import Collection
from typing import NamedTuple

from cachetools import LRUCache

from firstfault.summary.summary import WEIGHT, Channel, Summary

MAX_SHOWN = 2
_RISE, _LEAST = 3, 2
"""A failure belongs to an incident if it comes this many times as often as before, and at least so often."""
_BESIDE_THE_FIRST = 0.1
_REMEMBERED = 5000

_Failure = tuple[str, str, str]
"""The workload, the workload that it called or '', and the words."""


class Risen(NamedTuple):
    """A failure that came with an incident."""

    failure: _Failure
    times: int
    is_new: bool


class Failures:
    def __init__(self, ticks: int) -> None:
        self._ticks: deque[tuple[int, Counter[_Failure]]] = deque(maxlen=ticks)
        self._first = LRUCache[_Failure, int](_REMEMBERED)

    def add(self, summary: Summary) -> None:
        part, counts = summary.take(summary.keys.channel == Channel.FAILURES), Counter[_Failure]()
        for key, weight in zip(part.keys, part.values[:, WEIGHT].tolist(), strict=True):
            failure = summary.instances[key.instance].workload, key.subject, key.detail
            counts[failure] += round(weight)
            self._first.setdefault(failure, summary.end)
        self._ticks.append((summary.end, counts))

    def of(self, workloads: Collection[str], since: int) -> list[Risen]:
        """Those in or of calls to some workloads that came with an incident."""
        sums, ticks = (Counter[_Failure](), Counter[_Failure]()), [0, 0]
        for end, counts in self._ticks:
            ticks[end > since] += 1
            sums[end > since].update(
                {each: n for each, n in counts.items() if each[0] in workloads or each[1] in workloads}
            )
        risen = [
            (each, n)
            for each, n in sums[1].most_common()
            if n * ticks[0] >= _RISE * sums[0][each] * ticks[1] and n >= _LEAST
        ]
        # What a workload says of itself tells more than what its callers say, and an exception more than a status.
        risen = sorted(
            (pair for pair in risen if pair[1] >= _BESIDE_THE_FIRST * risen[0][1]),
            key=lambda p: (p[0][0] not in workloads, p[0][2].startswith("status ")),
        )
        return [Risen(each, n, self._first.get(each, 0) > since) for each, n in risen[:MAX_SHOWN]]

    def added(self, found: list[Risen], since: int) -> list[Risen]:
        """With the times that they have come after a moment."""
        later = [counts for end, counts in self._ticks if end > since]
        return [each._replace(times=each.times + sum(counts[each.failure] for counts in later)) for each in found]

    def followed(self, known: list[Risen], counted: int, workloads: Collection[str], since: int) -> list[Risen]:
        """The `known` ones, which have been `counted` up to a moment, and those that have come since another."""
        found = {each.failure: each for each in (*self.of(workloads, since), *self.added(known, counted))}
        return sorted(found.values(), key=lambda each: -each.times)[:MAX_SHOWN] if known else list(found.values())

    def shared_by(self, workloads: Collection[str], since: int) -> str:
        """The words of a failure that most of some workloads have had since a moment, if there is one."""
        seen = {(who, words) for end, tick in self._ticks if end > since for who, _, words in tick if who in workloads}
        told = Counter(words for _, words in sorted(seen) if not words.startswith("status "))
        return next((words for words, count in told.most_common(1) if 2 * count > len(workloads)), "")
