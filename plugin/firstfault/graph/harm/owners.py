"""From the terms of a harm to the instances whose doing it is, and to evidence against them."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from firstfault.base.columns import Array
from firstfault.baseline.deviation import PEAK
from firstfault.baseline.history import TINY
from firstfault.conventions.instance import DEPENDENCY
from firstfault.graph.evidence import Evidence
from firstfault.graph.graph import Finding
from firstfault.graph.harm.flows import ERRORS, FATAL, RUNS, SECONDS, WHOLE
from firstfault.graph.harm.record import Harm, Hurt
from firstfault.graph.harm.terms import Arithmetic, Shares, Term
from firstfault.graph.places import Places
from firstfault.summary.keys import Key
from firstfault.summary.summary import Channel

_DECISIVE = 4
"""Between the two ends of an edge, blame goes by their evidence to this power."""
_DEPENDENCY_FIRST = 1.3
"""A dependency cannot speak for itself, so its evidence counts this many times."""
_COMMON_CALLER = 2
"""A caller that is slow to reach most of what it calls outweighs each of those by this much."""
_SLOWED = 1.0
"""A backlog is the doing of what has slowed its consumer, if each message takes this share longer than usual."""
_TELLING_CALLS, _SPARED = 5, 0.2
"""A caller that has made so many calls is spared if it has under this share of the worst caller's excess."""
_ANY_REQUEST = "its work"
_ENDS = {Evidence.SLOW_CALLS: Evidence.TRANSIT, Evidence.UNANSWERED: Evidence.FAILED_CALLS}
_FAILED = (Evidence.UNANSWERED, Evidence.WRONG_ADDRESS)
_ITS_OWN = {
    Hurt.STOPPED: (Evidence.NO_WORK, Channel.REQUESTS),
    Hurt.STALLED: (Evidence.NOT_CONSUMING, Channel.HANDLED),
    Hurt.WAITING: (Evidence.BACKLOG, Channel.WAIT_BUCKET),
    Hurt.REDELIVERED: (Evidence.REDELIVERIES, Channel.REDELIVERED),
}
"""The harms that are a workload's own doing unless its calls explain them."""


class Blamed(NamedTuple):
    row: int
    share: float
    finding: Finding
    path: list[str]


class Owners:
    def __init__(self, sums: Arithmetic, since: int, places: Places, evidence: Array) -> None:
        self._sums, self._since, self._places, self._evidence = sums, since, places, evidence
        self._splits: dict[Term, dict[int, float]] = {}
        self._served = cache(lambda route: sums.flows.by_instance([route], since))

    def of(self, harm: Harm) -> Iterator[Blamed]:
        names, instances = self._sums.flows.ledger.names, self._places.instances
        if not (shares := self._terms(harm)) and harm.hurt not in _ITS_OWN:
            return
        for term, share in shares.items():
            if term._replace(above=()) not in self._splits:
                self._splits[term._replace(above=())] = self._split(term)
            for row, part in self._splits[term._replace(above=())].items():
                path = [instances[row].workload, *(names[route][0] for route in (term.route, *term.above))]
                yield Blamed(row, share * part, self._finding(harm, term, row, share * part), list(dict.fromkeys(path)))
        rows = self._places.rows_of(harm.workload)
        if harm.hurt in _ITS_OWN and (not shares or all(names[term.route][0] == harm.workload for term in shares)):
            way, channel = _ITS_OWN[harm.hurt]
            for row in rows:
                observed, usual = (
                    harm.seconds[1:] if harm.hurt == Hurt.WAITING else (harm.bad / harm.total, harm.usual_share)
                )
                key, unit = (
                    Key(instances[row].id, channel, harm.route),
                    "seconds" if harm.hurt == Hurt.WAITING else "share",
                )
                finding = Finding(way, key, harm.z, observed, usual, round(harm.total), harm.since, unit)
                yield Blamed(row, (TINY if shares else 1) / len(rows), finding, [harm.workload])

    def _terms(self, harm: Harm) -> Shares:
        sums = self._sums
        if (route := sums.flows.route(harm.workload, harm.route)) is None or harm.hurt in (Hurt.STALLED, Hurt.STOPPED):
            return {}
        if harm.hurt == Hurt.WAITING:
            slowed = sums.excess(route, SECONDS) * sums.usual[route, RUNS] > _SLOWED * sums.usual[route, SECONDS]
            return sums.time(route) if slowed else {}
        return sums.time(route) if harm.hurt in (Hurt.SLOW, Hurt.VERY_SLOW) else sums.failures(route)

    def _split(self, term: Term) -> dict[int, float]:
        """Each instance's part of a term."""
        places = self._places
        if term.way in _ENDS:
            parts = self._ends(term)
        else:
            parts = {places.index[name]: size for name, size in self._own(term).items() if name in places.index}
        total = sum(size for size in parts.values() if size > 0)
        return {row: size / total for row, size in parts.items() if size > 0}

    def _ends(self, term: Term) -> dict[int, float]:
        """How much of a term that lies on an edge comes from each instance at its two ends."""
        flows, places = self._sums.flows, self._places
        workload, operation, _ = flows.ledger.names[term.route]
        callers, callees = places.rows_of(workload), places.rows_of(term.target)
        if operation == WHOLE:  # Metrics have no edge for each pair of instances, and so no evidence of those.
            if some := self._some_callers(term):
                return some
            callees = self._called(term, callees)
        sizes = self._evidence[callers + callees, _ENDS[term.way], PEAK].astype(float)
        sizes[len(callers) :] = (sizes[len(callers) :] + 1) * (
            _DEPENDENCY_FIRST if term.target.startswith(DEPENDENCY) else 1
        )
        slowed, called = self._sums.slowed(workload)
        if len(slowed) > 1 and 2 * len(slowed) >= called and term.target in slowed:
            own = self._evidence[callers, Evidence.TRANSIT, PEAK] + 1
            sizes[: len(callers)] = _COMMON_CALLER * sizes.max() * own / own.max()
        return dict(zip(callers + callees, (sizes**_DECISIVE).tolist(), strict=True))

    def _some_callers(self, term: Term) -> dict[int, float]:
        """The callers that have trouble on an edge, if others have none."""
        sums, column = self._sums, ERRORS if term.way in _FAILED else SECONDS
        rows = [each.row for each in sums.flows.calls[term.route][term.target]]
        usual = sums.usual[rows, column].sum() / max(sums.usual[rows, RUNS].sum(), TINY)
        excess = {
            self._places.index[name]: float(made[column] / made[RUNS] - usual)
            for name, made in sums.flows.by_instance(rows, self._since).items()
            if made[RUNS] >= _TELLING_CALLS and name in self._places.index
        }
        return excess if excess and min(excess.values()) < _SPARED * max(excess.values()) else {}

    def _called(self, term: Term, callees: list[int]) -> list[int]:
        """Those of the Deployment that the worst calls name. If those calls are only slow, they were answered."""
        sums, instances, column = self._sums, self._places.instances, ERRORS if term.way in _FAILED else SECONDS
        worst = max(sums.flows.calls[term.route][term.target], key=lambda each: sums.excess(each.row, column))
        callees = [row for row in callees if instances[row].name.startswith(f"{worst.operation}-")] or callees
        if term.way in _FAILED or (route := sums.flows.row(term.target, WHOLE)) is None:
            return callees
        served = sums.flows.by_instance([route], self._since)
        return [row for row in callees if instances[row].id in served] or callees

    def _own(self, term: Term) -> dict[str, float]:
        """How much of a term that is a route's own doing comes from each of its instances."""
        sums, route = self._sums, term.route
        callees = sums.flows.calls[route]
        rows = [
            each.row for target, calls in callees.items() for each in calls if target == (term.target or target or None)
        ]
        served, made = self._served(route), sums.flows.by_instance(rows, self._since)

        def own(requests: Array, calls: Array) -> float:
            if term.target:
                return float(calls[RUNS])
            failures = term.way == Evidence.OWN_FAILURES
            return float(requests[ERRORS] - calls[FATAL] if failures else requests[SECONDS] - calls[SECONDS])

        usual = own(sums.usual[route], sums.usual[rows].sum(axis=0)) / max(sums.usual[route, RUNS], TINY)
        excess = {name: own(requests, made[name]) - usual * requests[RUNS] for name, requests in served.items()}
        return excess if max(excess.values(), default=0) > 0 else {name: each[RUNS] for name, each in served.items()}

    def _finding(self, harm: Harm, term: Term, row: int, share: float) -> Finding:
        sums, instance = self._sums, self._places.instances[row]
        workload, operation, _ = sums.flows.ledger.names[term.route]
        operation = operation or _ANY_REQUEST
        key, observed, usual, unit, other = Key(instance.id, Channel.CALL_TIME, operation), 0.0, 0.0, "share", ""
        runs = sums.now[term.route, RUNS]
        if term.target:
            callee, far = (
                sums.callees(term.route)[term.target],
                term.target if instance.workload == workload else workload,
            )
            busiest = max(callee.calls, key=lambda each: sums.now[each.row, ERRORS if term.way in _FAILED else SECONDS])
            other = next((self._places.instances[each].service for each in self._places.rows_of(far)), "")
            key = Key(
                instance.id if instance.workload == workload else "", Channel.CALL_TIME, operation, busiest.operation
            )
            column, unit = (ERRORS, "share") if term.way in _FAILED else (SECONDS, "seconds")
            observed, usual = (float(each[column] / max(each[RUNS], TINY)) for each in callee[1:])
            if term.way == Evidence.MORE_CALLS:
                observed, usual, unit = float(callee.now[RUNS]), float(callee.usual[RUNS]), ""
        else:
            column, unit = (ERRORS, "share") if term.way == Evidence.OWN_FAILURES else (SECONDS, "seconds")
            own = self._served(term.route)[instance.id]
            observed, usual = (float(each[column] / max(each[RUNS], TINY)) for each in (own, sums.usual[term.route]))
            runs = own[RUNS]
        return Finding(term.way, key, harm.z * share, observed, usual, round(runs), harm.since, unit, other)
