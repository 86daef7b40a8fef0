"""The rows that count requests, and their failures and times, by the group that each belongs to."""

import numpy as np

from firstfault.base.columns import Array, Coded, zipped
from firstfault.base.limits import Limits
from firstfault.conventions.instance import Instance
from firstfault.conventions.spans import Spans
from firstfault.summary.lifetimes import Lifetimes
from firstfault.summary.quota import OTHER, Quota
from firstfault.summary.rows import Rows
from firstfault.summary.summary import Channel

MAX_VALUES = 40
"""The values of one key that are told apart in one workload."""


class TraitRows:
    def __init__(self, limits: Limits, lifetimes: Lifetimes) -> None:
        self._quota = Quota(lifetimes, limits.series // 16, MAX_VALUES)

    def add(self, spans: Spans, where: Array, hurt: Array, seconds: Array, rows: Rows) -> None:
        """One instance stands for its workload, so that the rows do not grow with the replicas."""
        if not len(chosen := np.flatnonzero(where & spans.traits.test(bool))):
            return
        first = {each.workload: each for each in sorted(spans.instance.take(chosen).used(), reverse=True)}
        owner: Coded[Instance] = spans.instance.take(chosen).compacted().map(lambda each: first[each.workload])
        traits = spans.traits.take(chosen).compacted()
        for place in range(max(map(len, traits.values))):
            found = zipped(owner, traits.map(lambda each, at=place: each[at : at + 1]))  # type: ignore[misc]
            told = {each: self._told(each, rows.end) for each in sorted(found.values)}
            key, value = (found.map(told.__getitem__).map(lambda pair, at=at: pair[at]) for at in (0, 1))  # type: ignore[misc]
            has, weight = key.test(bool), spans.weight[chosen]
            rows.add(Channel.TRAITS, has, owner, key, value, weight=weight, value=seconds[chosen])
            rows.add(Channel.TRAIT_ERRORS, has & hurt[chosen], owner, key, value, weight=weight)

    def _told(self, found: tuple[Instance, tuple[tuple[str, str], ...]], now: int) -> tuple[str, str]:
        owner, traits = found
        for key, value in traits:
            if self._quota.admit((owner.workload, key), value, now):
                return key, value
            if self._quota.admit((owner.workload, ""), key, now):
                return key, OTHER
        return "", ""
