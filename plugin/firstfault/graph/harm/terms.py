"""Follows a route's excess time and failures down the graph of workloads, by arithmetic.

A route's mean time is its own time, plus, for each callee, calls per run × (transit + the callee's time).
So the excess over the usual splits into terms, and the callee's term splits again. Failures split in the same way.
"""  # noqa: RUF002

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from firstfault.base.columns import Array
from firstfault.baseline.history import TINY
from firstfault.graph.evidence import Evidence
from firstfault.graph.harm.flows import (
    ANSWER_SECONDS,
    ANSWERS,
    ERRORS,
    FATAL,
    FATAL_ANSWERS,
    RUNS,
    SECONDS,
    Call,
    Flows,
)

_NEGLIGIBLE = 0.02
"""A smaller share is not followed further."""
_REPEATED, _MORE_CALLS = 2.5, 2
"""A route repeats its calls when it makes this many times as many as usual, and at least so many more."""
_FAILING = 0.2
"""A callee is failing when this much more of its calls fail than usual. More calls to it are then retries."""
_BROKEN, _SHUNNED = 0.5, 0.6
"""A breaker is open when this share of the last calls failed, and calls have fallen below that share of usual."""
_EXPLAINS = 0.25
"""A call that got no answer waited for the callee's slowness, if that comes to this share of the wait."""
_SLOWED, _SLOWED_SECONDS = 2, 0.02
"""The way to a callee has slowed when it takes this many times as long as usual, and this much more."""
_BACKED_UP, _BACKED_UP_SECONDS = 10, 0.2
"""Requests queue behind a callee that is this many times slower, and by this much. Their wait looks like own time."""


class Term(NamedTuple):
    way: Evidence
    route: int
    target: str = ""
    """The workload that the route calls, if the term is about that."""
    above: tuple[int, ...] = ()
    """The routes through which it hurts, nearest first."""


Shares = dict[Term, float]


class _Sum(Shares):
    def add(self, shares: Shares) -> None:
        for term, share in shares.items():
            self[term] = self.get(term, 0) + share


def _mean(sums: Array, total: int, count: int) -> float:
    return float(sums[total] / max(sums[count], TINY))


def _scaled(shares: Shares, total: float) -> Shares:
    size = sum(shares.values())
    return {term: total * share / size for term, share in shares.items() if share > _NEGLIGIBLE * size}


class Callee(NamedTuple):
    """What a route calls in one workload. The sums are for one run of the route."""

    calls: list[Call]
    now: Array
    usual: Array

    @property
    def is_new(self) -> bool:
        return bool(self.usual[RUNS] <= self.usual[ERRORS])

    @property
    def is_failing(self) -> bool:
        return _mean(self.now, ERRORS, RUNS) > _mean(self.usual, ERRORS, RUNS) + _FAILING

    @property
    def is_repeated(self) -> bool:
        return bool(self.now[RUNS] > max(_REPEATED * self.usual[RUNS], self.usual[RUNS] + _MORE_CALLS))

    @property
    def is_backed_up(self) -> bool:
        usual = _mean(self.usual, SECONDS, RUNS)
        return not self.is_new and _mean(self.now, SECONDS, RUNS) > max(_BACKED_UP * usual, usual + _BACKED_UP_SECONDS)


class Arithmetic:
    """Over the ticks since one moment."""

    def __init__(self, flows: Flows, since: int) -> None:
        self.flows, self.now, self.usual = flows, flows.since(since), flows.ledger["usual"]
        self._slowed: dict[str, tuple[set[str], int]] = {}
        self._done: dict[tuple[Callable[[int], Shares], int], Shares] = {}

    def callees(self, route: int) -> dict[str, Callee]:
        def per_run(sums: Array, calls: list[Call]) -> Array:
            result: Array = sums[[each.row for each in calls]].sum(axis=0) / max(sums[route, RUNS], TINY)
            return result

        found = self.flows.calls[route].items()
        return {target: Callee(calls, per_run(self.now, calls), per_run(self.usual, calls)) for target, calls in found}

    def slowed(self, workload: str) -> tuple[set[str], int]:
        """The workloads that it takes much longer to reach, apart from their own time, and how many it has called."""
        if workload not in self._slowed:
            rows: dict[str, list[int]] = defaultdict(list)
            for target, calls in (
                pair for route in self.flows.routes_of(workload) for pair in self.flows.calls[route].items()
            ):
                rows[target] += [
                    each.row for each in calls if self.now[each.row, RUNS] and self.usual[each.row, RUNS] >= 1
                ]
            means = {
                target: [
                    _mean(s := sums[each].sum(axis=0), SECONDS, RUNS) - _mean(s, ANSWER_SECONDS, RUNS)
                    for sums in (self.now, self.usual)
                ]
                for target, each in rows.items()
                if target and each
            }
            slowed = {target for target, (now, usual) in means.items() if now > _SLOWED * usual + _SLOWED_SECONDS}
            self._slowed[workload] = slowed, len(means)
        return self._slowed[workload]

    def excess(self, route: int, column: int) -> float:
        """For each run."""
        known = self.now[route, RUNS] and self.usual[route, RUNS]
        return _mean(self.now[route], column, RUNS) - _mean(self.usual[route], column, RUNS) if known else 0

    def time(self, route: int) -> Shares:
        return self._once(self._time, route, SECONDS)

    def failures(self, route: int) -> Shares:
        return self._once(self._failures, route, ERRORS)

    def _once(self, split: Callable[[int], Shares], route: int, column: int) -> Shares:
        if (split, route) not in self._done:
            self._done[split, route] = {}  # A route that calls itself, by however long a way, ends here.
            self._done[split, route] = _scaled(split(route), 1) if self.excess(route, column) > 0 else {}
        return self._done[split, route]

    def _down(self, split: Callable[[int], Shares], route: int, below: int | None, amount: float) -> Shares:
        found = split(below) if below is not None and amount > 0 else {}
        return {term._replace(above=(*term.above, route)): amount * share for term, share in found.items()}

    def _slowest(self, target: str, callee: Callee) -> int | None:
        """The one that has slowed most, of the callee's routes that usually answer."""
        rows = [row for each in callee.calls if (row := self.flows.route(target, each.operation)) is not None]
        rows = rows or self.flows.routes_of(target)
        return max(rows, key=lambda row: self.excess(row, SECONDS), default=None)

    def _unanswered(self, route: int, target: str, callee: Callee, amount: float, wait: float) -> Shares:
        """Calls that were given up after `wait` seconds are the doing of whatever has made the callee slow."""
        slowest = self._slowest(target, callee)
        waited = slowest is not None and self.excess(slowest, SECONDS) > _EXPLAINS * wait * _mean(
            callee.now, ERRORS, RUNS
        )
        is_slow = waited and wait > _BACKED_UP * _mean(callee.usual, SECONDS, RUNS)
        return (is_slow and self._down(self.time, route, slowest, amount)) or {
            Term(Evidence.UNANSWERED, route, target): amount
        }

    def _failing(self, route: int, target: str, callee: Callee, amount: float) -> Shares:
        """Whose doing it is that calls fail."""
        if callee.is_new and target:
            return {Term(Evidence.WRONG_ADDRESS, route, target): amount}
        shares, calls = _Sum(), [each for each in callee.calls if self.now[each.row, ERRORS]] or callee.calls
        sizes = np.array([self.now[each.row, ERRORS] or self.usual[each.row, RUNS] for each in calls]) + TINY
        for each, size in zip(calls, (amount * sizes / sizes.sum()).tolist(), strict=True):
            below, sums = self.flows.route(target, each.operation), self.now[each.row]
            answered = _mean(sums, FATAL_ANSWERS, FATAL) if sums[FATAL] else 1
            found = self._down(self.failures, route, below, size * answered)
            wait = _mean(sums, SECONDS, RUNS)
            shares.add(found)
            shares.add(self._unanswered(route, target, callee, size - sum(found.values()), wait))
        return shares

    def _failures(self, route: int) -> Shares:
        shares, own, callees = _Sum(), self.excess(route, ERRORS), self.callees(route)
        shunned = {
            target: float(callee.usual[RUNS] - callee.now[RUNS])
            for target, callee in callees.items()
            if callee.now[RUNS] < _SHUNNED * callee.usual[RUNS]
        }
        for target, callee in callees.items():
            if (amount := float(callee.now[FATAL] - callee.usual[FATAL])) > 0 and (target or len(shunned) == 1):
                # A call with no address went to the one workload that the route seems to have stopped calling.
                target = target or next(iter(shunned))
                shares.add(self._failing(route, target, callees[target], amount))
                own -= amount
        broken = self.flows.ledger["broken"]
        for target in (each for each in shunned if broken[callees[each].calls[0].row] > _BROKEN):
            if own > 0:
                shares.add(self._failing(route, target, callees[target], own))
                own = 0
        shares.add({Term(Evidence.OWN_FAILURES, route): max(own, 0)})
        return shares

    def _slower(self, route: int, target: str, callee: Callee) -> Shares:
        """The terms of calls that each take longer than usual."""
        shares, runs = _Sum(), self.now[route, RUNS]
        for each in callee.calls:
            now, usual = self.now[each.row], self.usual[each.row] if self.usual[each.row, RUNS] >= 1 else callee.usual
            amount = float(now[SECONDS] - now[RUNS] * _mean(usual, SECONDS, RUNS)) / runs
            answers = float(now[ANSWER_SECONDS] - now[ANSWERS] * _mean(usual, ANSWER_SECONDS, ANSWERS)) / runs
            if amount <= 0:
                continue
            if now[ERRORS] > now[RUNS] / 2 and not now[ANSWERS]:
                shares.add(self._unanswered(route, target, callee, amount, _mean(now, SECONDS, RUNS)))
                continue
            below = self.flows.route(target, each.operation)
            if not now[ANSWERS]:  # The callee's view has not come, or it is not joined to the call.
                below = self._slowest(target, callee)
                answers = 0 if below is None else self.excess(below, SECONDS) * now[RUNS] / runs
            shares.add(found := self._down(self.time, route, below, min(answers, amount)))
            shares.add({Term(Evidence.SLOW_CALLS, route, target): amount - sum(found.values())})
        return shares

    def _time(self, route: int) -> Shares:
        shares, callees = _Sum(), {target: each for target, each in self.callees(route).items() if target}
        own = self.excess(route, SECONDS) - sum(
            float(each.now[SECONDS] - each.usual[SECONDS]) for each in callees.values()
        )
        culprits: list[Shares] = []
        """What the route's own time is a consequence of: pauses between retries, or a queue for connections."""
        for target, callee in callees.items():
            slower = {} if callee.is_new else self._slower(route, target, callee)
            more = max(float(callee.now[SECONDS] - callee.usual[SECONDS]) - sum(slower.values()), 0)
            if callee.is_failing and (callee.now[RUNS] > callee.usual[RUNS]):
                culprits.append(rest := self._failing(route, target, callee, more + TINY))
            elif callee.is_repeated:
                if not callee.is_backed_up:  # The extra calls are of another sort, or they load the callee.
                    more, slower = more + sum(slower.values()), {}
                culprits.append(rest := {Term(Evidence.MORE_CALLS, route, target): more + TINY})
            else:
                rest = {Term(Evidence.OWN_DELAY, route): more}
            if slower and callee.is_backed_up and self.slowed(self.flows.ledger.names[route][0])[0] <= {target}:
                culprits.append(slower)
            if callee.now[RUNS] < callee.usual[RUNS] and sum(slower.values()) < own:
                # A caller that gave up has ended before its call, which is then missing from it.
                slowest = self._slowest(target, callee)
                if slowest is not None and self.excess(slowest, SECONDS) > own > 0:
                    culprits.append(self._down(self.time, route, slowest, 1))
            shares.add(slower)
            shares.add(rest)
        for found in culprits or [{Term(Evidence.OWN_DELAY, route): 1.0}]:
            shares.add(_scaled(found, max(own, 0) / max(len(culprits), 1)))
        return shares
