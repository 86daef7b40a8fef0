"""The rows that say in a few words how failures began."""

import numpy as np

from firstfault.base.columns import Array, Coded, zipped
from firstfault.base.limits import Limits
from firstfault.conventions.instance import Instance
from firstfault.summary.lifetimes import Lifetimes
from firstfault.summary.quota import OTHER, Quota
from firstfault.summary.rows import Rows
from firstfault.summary.summary import Channel

MAX_FAILURES = 50
"""The different ways of failing that are told apart in one workload."""


class FailureRows:
    def __init__(self, limits: Limits, lifetimes: Lifetimes) -> None:
        self._quota = Quota(lifetimes, limits.series // 8, MAX_FAILURES)

    def add(self, where: Array, owner: Coded[Instance], callee: Coded[str], words: Coded[str], rows: Rows) -> None:
        if len(chosen := np.flatnonzero(where & words.test(bool))):
            owner = owner.take(chosen)
            pairs = self._quota.capped(zipped(owner.map(lambda each: each.workload), words.take(chosen)), rows.end)
            words = pairs.map(lambda pair: pair[1])
            rows.add(Channel.FAILURES, words.test(OTHER.__ne__), owner, callee.take(chosen), words)
