"""Each route's requests and calls: what is usual for a workload, and what each instance has done of late."""

from collections import defaultdict, deque
from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np

from firstfault.base.columns import Array, Coded
from firstfault.baseline.history import HALF_LIFE, RECENT, TINY
from firstfault.baseline.ledger import Ledger, Name
from firstfault.summary.summary import TOTAL, WEIGHT, Channel, Summary

RUNS, SECONDS, ANSWERS, ANSWER_SECONDS, ERRORS, FATAL, FATAL_ANSWERS = COLUMNS = range(7)
"""A route's own row has RUNS, SECONDS and ERRORS. So has the row of each thing that it calls, with the rest."""
_COUNTED: dict[int, int] = {
    Channel.REQUESTS: RUNS,
    Channel.REQUEST_ERRORS: ERRORS,
    Channel.REFUSALS: ERRORS,
    Channel.CALL_TIME: RUNS,
    Channel.ANSWER_TIME: ANSWERS,
    Channel.CALL_ERRORS: ERRORS,
    Channel.FATAL_CALLS: FATAL,
    Channel.FATAL_ANSWERS: FATAL_ANSWERS,
}
_TIMED: dict[int, int] = {
    Channel.REQUEST_TIME: SECONDS,
    Channel.CALL_TIME: SECONDS,
    Channel.ANSWER_TIME: ANSWER_SECONDS,
}
WHOLE = ""
"""Metrics do not say which route made a call, so there all of a workload's requests are this one route."""
_LAST_CALLS = 3
"""Whether a callee is broken is judged by about so many of the latest calls, however long ago those were."""


class _Tick(NamedTuple):
    end: int
    row: Array
    column: Array
    instance: Coded[str]
    value: Array


class Call(NamedTuple):
    """One thing that a route calls."""

    row: int
    operation: str


class Flows:
    def __init__(self, limit: int) -> None:
        self.ledger = Ledger(limit, {"usual": (len(COLUMNS),), "broken": ()})
        self._ticks: deque[_Tick] = deque(maxlen=RECENT)
        self._version, self._route, self._callee = 0, np.zeros(0, int), np.zeros(0, int)
        """For each row, that of its route, and the first of that route's calls to the same workload."""
        self.calls: dict[int, dict[str, list[Call]]] = {}
        """For the row of each route, what it calls in each workload."""
        self._called_by: dict[int, list[int]] = {}
        self._routes: dict[str, list[int]] = {}
        self._teaches = True
        """A summary from a store of format 4 has no calls by route, and would teach that routes make none."""

    def row(self, workload: str, operation: str) -> int | None:
        return self.ledger.index.get((workload, operation, ""))

    def route(self, workload: str, operation: str) -> int | None:
        """The row that holds the calls of an operation."""
        return self.ledger.index.get((workload, operation, ""), self.row(workload, WHOLE))

    def note(self, summary: Summary) -> None:
        channel = summary.keys.channel
        self._teaches = bool((channel == Channel.CALL_TIME).any() or not (channel == Channel.CALLS).any())
        part = summary.take(summary.keys.among([*_COUNTED, *_TIMED]))
        rows = self.ledger.rows(summary.end, part.workloads(), part.keys.subject, part.keys.detail)
        counted, timed = (
            part.keys.channels.map(lambda c: (_COUNTED.get(c, -1), _TIMED.get(c, -1))).array(np.int8).reshape(-1, 2).T
        )
        column, value = np.r_[counted, timed], np.r_[part.values[:, WEIGHT], part.values[:, TOTAL]].astype(np.float32)
        kept = np.flatnonzero((column >= 0) & (np.r_[rows, rows] >= 0))
        source = kept % max(len(rows), 1)
        tick = _Tick(
            summary.end, rows[source].astype(np.int32), column[kept], part.keys.instance.take(source), value[kept]
        )
        self._ticks.append(tick)
        if self._version != self.ledger.version:
            self._link()
        latest, broken = self.since(summary.end - 1), self.ledger["broken"]
        calls, errors = (np.bincount(self._callee, latest[:, column])[self._callee] for column in (RUNS, ERRORS))
        broken += (errors - calls * broken) / (calls + _LAST_CALLS)

    def _link(self) -> None:
        self._version, self._route = self.ledger.version, np.arange(len(self.ledger.names))
        self.calls, self._called_by = defaultdict(lambda: defaultdict(list)), defaultdict(list)
        self._routes, self._callee = defaultdict(list), self._route.copy()
        for (workload, operation, callee), row in self.ledger.index.items():
            if not callee:
                self._routes[workload].append(row)
            elif (route := self.row(workload, operation)) is not None:
                target, _, called = callee.partition("\t")
                self._route[row] = route
                self.calls[route][target].append(Call(row, called))
                self._callee[row] = self.calls[route][target][0].row
                if (answering := self.route(target, called)) is not None:
                    self._called_by[answering].append(row)

    def learn(self, doubted: Iterable[Name], harmed: Iterable[Name]) -> None:
        """Learns the last tick, except on the `doubted` routes, and on all that the `harmed` ones call."""
        pending = [row for name in harmed if (row := self.route(*name[:2])) is not None]
        held = {*pending, *(row for name in doubted if (row := self.ledger.index.get(name)) is not None)}
        below = set(pending)
        for route in pending:
            new = {self.route(target, each.operation) for target, calls in self.calls[route].items() for each in calls}
            pending += (found := [row for row in new - below if row is not None])
            below.update(found)
        latest, usual = self.since(self._ticks[-1].end - 1), self.ledger["usual"]
        learning = (latest[:, RUNS] > 0) & self._teaches
        learning[[*held, *below]] = False
        rows = np.flatnonzero(learning[self._route])
        usual[rows] = usual[rows] * 0.5 ** (1 / HALF_LIFE) + latest[rows]

    def since(self, moment: int) -> Array:
        """(rows, COLUMNS): the sums of the ticks that ended after a moment."""
        total = np.zeros(len(self.ledger.names) * len(COLUMNS))
        for tick in self._ticks:
            if tick.end > moment:
                total += np.bincount(tick.row * len(COLUMNS) + tick.column, tick.value, len(total))
        return total.reshape(-1, len(COLUMNS))

    def served(self) -> dict[str, Array]:
        """The COLUMNS of each workload's requests in the last tick."""
        latest = self.since(self._ticks[-1].end - 1) if self._ticks else np.zeros(0)
        return {workload: latest[rows].sum(axis=0) for workload, rows in self._routes.items()}

    def by_instance(self, rows: Collection[int], moment: int) -> dict[str, Array]:
        """The same for some rows together, for each instance."""
        wanted, sums = np.zeros(len(self.ledger.names), bool), defaultdict[str, Array](lambda: np.zeros(len(COLUMNS)))
        wanted[list(rows)] = True
        for tick in (tick for tick in self._ticks if tick.end > moment):
            at = np.flatnonzero(wanted.take(tick.row))
            for name, column, value in zip(
                tick.instance.take(at).tolist(), tick.column[at], tick.value[at], strict=True
            ):
                sums[name][column] += value
        return sums

    def called_share(self, routes: Collection[int], by: str = "") -> float:
        """The share of some routes' usual requests that come from the workload `by`, or from any that is traced."""
        usual, names = self.ledger["usual"], self.ledger.names
        calls = [
            row for route in routes for row in self._called_by.get(route, ()) if names[row][0] == (by or names[row][0])
        ]
        return float(
            np.where(usual[calls, ANSWERS], usual[calls, ANSWERS], usual[calls, RUNS]).sum()
            / max(usual[list(routes), RUNS].sum(), TINY)
        )

    def routes_of(self, workload: str) -> list[int]:
        return self._routes.get(workload, [])
