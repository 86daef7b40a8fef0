"""Summaries in, and out the harms of each tick, with each instance's share of them as evidence."""

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Callable

import numpy as np
from msgspec.structs import replace

from firstfault.base.columns import Array, same
from firstfault.base.packing import State
from firstfault.base.time import SECOND
from firstfault.baseline.deviation import ODD, PEAK, bent
from firstfault.baseline.history import RECENT
from firstfault.graph.evidence import Evidence
from firstfault.graph.graph import Finding
from firstfault.graph.harm.flows import WHOLE, Flows
from firstfault.graph.harm.owners import Blamed, Owners
from firstfault.graph.harm.record import Harm, Hurt
from firstfault.graph.harm.stops import Stops
from firstfault.graph.harm.stretches import Stretches
from firstfault.graph.harm.terms import Arithmetic
from firstfault.graph.places import Places
from firstfault.graph.scores import CAPS, FROM_HARM
from firstfault.settings import Settings
from firstfault.summary.summary import Summary, concatenate

MAX_HARMS = 200
"""The most that are followed in one tick. The surest come first."""
_CALLED = 0.5
"""Work enters the system at a route if less than this share of its requests come from a traced caller."""
_AN_OWNER = 0.05
"""The least share of a harm that is worth noting."""
_OF_QUEUES = (Evidence.BACKLOG, Evidence.REDELIVERIES)
"""These describe the harm, and so count beside whatever explains it."""


class Harms:
    def __init__(self, settings: Settings) -> None:
        limit, self._tick = settings.limits.routes, round(settings.tick * SECOND)
        times = self._tick, round(settings.accept_after * SECOND)
        self.stretches, self._stops, self.flows = Stretches(limit, *times), Stops(limit, *times), Flows(4 * limit)
        self._blamed: dict[str, tuple[list[str], list[Blamed]]] = {}
        """The last owners of each harm, with their ids. A quiet route has none in most ticks."""

    def update(
        self,
        summary: Summary,
        metered: Summary | None,
        thinned: bool,
        idle: Callable[[int], bool],
        places: Places,
        evidence: Array,
        known: Array,
    ) -> tuple[list[Harm], dict[str, list[Finding]]]:
        """Fills in the kinds of `evidence` that come from harm, and returns the harms and those kinds' findings.

        `metered` has the requests and calls of the workloads that tell of those only in metrics.
        """
        routes, flows = self.stretches.routes, self.flows
        self.stretches.update(concatenate([summary, metered]) if metered else summary, thinned)
        flows.note(concatenate([summary, _as_one_route(metered)]) if metered else summary)
        found = [*self.stretches.found(summary.end), *self._stops.update(summary, flows, idle)]
        found = sorted({each.key: each for each in sorted(found, key=_rank)}.values(), key=_rank, reverse=True)[
            :MAX_HARMS
        ]
        recent = np.flatnonzero(summary.end - routes["last"] <= RECENT * self._tick)
        judged = {routes.names[row][0] for row in recent[self.stretches.is_judged(recent)].tolist()}
        known[:, Evidence.HARM] = places.workloads.test(judged.__contains__)

        owners: dict[int, Owners] = {}
        before, self._blamed, harms = self._blamed, {}, []
        findings: dict[str, dict[Evidence, Finding]] = defaultdict(dict)
        for harm in found:
            if (since := max(harm.since, summary.end - RECENT * self._tick)) not in owners:
                owners[since] = Owners(Arithmetic(flows, since), since, places, evidence)
            blamed = list(owners[since].of(harm)) or [
                each._replace(row=places.index[name])
                for name, each in zip(*before.get(harm.key, ()), strict=True)
                if name in places.index
            ]
            self._blamed[harm.key] = [places.instances[each.row].id for each in blamed], blamed
            if blamed:
                harms.append(self._completed(harm, blamed, places))
                _note(harms[-1], blamed, places, evidence, findings)
        doubted = (routes.names[row] for row in np.flatnonzero(routes["since"].any(axis=1)).tolist())
        flows.learn(doubted, ((each.workload, each.route, "") for each in found))
        known[:, FROM_HARM] |= evidence[:, FROM_HARM, PEAK] > 0
        return harms, {name: list(each.values()) for name, each in findings.items()}

    def _completed(self, harm: Harm, blamed: list[Blamed], places: Places) -> Harm:
        shares, workloads = Counter[int](), Counter[str]()
        for each in blamed:
            shares[each.row] += each.share  # type: ignore[assignment]
            workloads[each.path[0]] += each.share  # type: ignore[assignment]
        order = sorted(shares, key=lambda row: (-workloads[places.instances[row].workload], -shares[row]))
        first = max((each for each in blamed if each.row == order[0]), key=lambda each: each.share)
        route = self.flows.route(harm.workload, harm.route)
        called = route is not None and harm.hurt != Hurt.WAITING and self.flows.called_share([route]) >= _CALLED
        return replace(
            harm,
            service=next((places.instances[row].service for row in places.rows_of(harm.workload)), harm.workload),
            at_entry=harm.at_entry and not called,
            owners={
                places.instances[row].id: float(shares[row])
                for row in order
                if shares[row] >= _AN_OWNER * shares[order[0]]
            },
            way=first.finding.evidence.name,
            path=first.path,
        )

    def state(self) -> State:
        return {
            "routes": self.stretches.routes.state(),
            "stops": self._stops.ledger.state(),
            "flows": self.flows.ledger.state(),
        }

    def restore(self, state: State) -> None:
        for name, ledger in {
            "routes": self.stretches.routes,
            "stops": self._stops.ledger,
            "flows": self.flows.ledger,
        }.items():
            if name in state:
                ledger.restore(state[name])


def _as_one_route(metered: Summary) -> Summary:
    return dataclasses.replace(metered, keys=dataclasses.replace(metered.keys, subject=same(WHOLE, len(metered.keys))))


def _rank(harm: Harm) -> tuple[bool, float]:
    return harm.material, harm.z


def _note(
    harm: Harm, blamed: list[Blamed], places: Places, evidence: Array, findings: dict[str, dict[Evidence, Finding]]
) -> None:
    """An instance is charged with its workload's share, as far as it is no better than its worst sibling."""
    size, workload = float(bent(np.array(harm.z), CAPS[Evidence.HARM])), places.workloads.codes
    rows, parts = np.array([each.row for each in blamed]), np.array([each.share for each in blamed])
    share = np.bincount(rows, parts, len(workload))
    worst = np.zeros(len(workload))
    np.maximum.at(worst, workload[rows], share[rows])
    charged = size * np.bincount(workload, share)[workload] * share / np.where(share, worst[workload], 1)
    # A node answers for its tenants' shares, as far as the tenants' own evidence says that they are slow together.
    tenant, host = places.hosts.T
    together = (evidence[:, Evidence.TENANTS, PEAK] / ODD - 1).clip(0, 1)
    charged += size * together * np.bincount(host, share[tenant], len(workload))
    evidence[:, Evidence.HARM] = np.maximum(evidence[:, Evidence.HARM], charged[:, None])
    passed_on = Counter[str]()
    for each in blamed:
        way, name = each.finding.evidence, places.instances[each.row].id
        z = charged[each.row] * (each.share / share[each.row] if way not in _OF_QUEUES else 1)
        if z > max(evidence[each.row, way, PEAK], ODD / 2):
            evidence[each.row, way], findings[name][way] = z, each.finding._replace(z=float(z))
        passed_on.update(dict.fromkeys(each.path[1:], each.share))
    for name, part in passed_on.items():
        victims = places.rows_of(name)
        evidence[victims, Evidence.VICTIM] = np.maximum(evidence[victims, Evidence.VICTIM], size * part)
