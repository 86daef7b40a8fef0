"""The calls that each route's requests made, however deep in their spans, and whenever those arrived."""

from dataclasses import dataclass, replace

import numpy as np

from firstfault.base.columns import Array, Coded, Table, fairly, find
from firstfault.base.time import MINUTE
from firstfault.summary.joins import Family
from firstfault.summary.rows import Rows
from firstfault.summary.summary import Channel

_WAITS_FOR = 5 * MINUTE
"""How long a call that has ended waits for its request to end."""


@dataclass(frozen=True)
class Calls(Table):
    above: Array
    """The key of the nearest span above it that has yet to be seen, or of the call's own."""
    callee: Coded[str]
    """The workload called and its operation, with a tab between. Either is empty where it is unknown."""
    time: Array
    seconds: Array
    answer_seconds: Array
    """As the callee saw it. It is NaN without the callee's span."""
    failed: Array
    answer_failed: Array


class RouteCalls:
    def __init__(self, most: int) -> None:
        self._most, self._waiting = most, list[Calls]()

    def placed(self, new: Calls, at: Array, family: Family, top: Array, now: int) -> tuple[Calls, Array]:
        """The calls that lie under a span of this tick, and the row of that span. `at` has those of the `new` ones.

        `top` is the highest span above each one on its own instance. If that still awaits a parent, so do its calls.
        """
        spans, calls = family.spans, Calls.concatenate([new, *self._waiting])
        at = np.r_[at, find(spans.key[: family.count], calls.above[len(at) :])]
        root = top[at]
        unfinished = (at < 0) | family.unfinished[root]
        rows = np.flatnonzero(unfinished & (calls.time > now - _WAITS_FOR))
        waiting = replace(calls, above=np.where(at < 0, calls.above, spans.parent[root])).take(rows)
        self._waiting = [waiting.take(fairly(waiting.callee.codes, self._most))]
        return calls.take(at >= 0), at[at >= 0]


def count(calls: Calls, root: Array, family: Family, operation: Coded[str], hurt: Array, rows: Rows) -> None:
    """`root` is the row of each call's request, and `hurt` whether each span failed or was refused."""
    owner, route, weight = family.spans.instance.take(root), operation.take(root), family.spans.weight[root]

    def add(channel: Channel, where: Array, weight: Array = weight, value: Array | None = None) -> None:
        rows.add(channel, where, owner, route, calls.callee, weight=weight, value=value)

    add(Channel.CALL_TIME, np.arange(len(root)), value=calls.seconds)
    add(Channel.ANSWER_TIME, np.isfinite(calls.answer_seconds), value=calls.answer_seconds)
    if calls.failed.any():
        add(Channel.CALL_ERRORS, calls.failed)
        # A request fails once, however often it tried.
        fatal = calls.failed & hurt[root]
        shares = weight / np.maximum(np.bincount(root, fatal)[root], 1)
        add(Channel.FATAL_ANSWERS, fatal & calls.answer_failed, shares)
        add(Channel.FATAL_CALLS, fatal, shares)
