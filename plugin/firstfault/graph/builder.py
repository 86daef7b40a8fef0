"""Summaries in, one graph per tick out."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from firstfault.base.columns import Array, distinct
from firstfault.base.packing import State
from firstfault.base.time import MINUTE, SECOND
from firstfault.baseline.baselines import DEPARTED, LEARNING, Baselines
from firstfault.baseline.coverage.presence import Presence
from firstfault.baseline.deviation import VIEWS
from firstfault.baseline.roster import ALIVE
from firstfault.baseline.schedules import Excusable, Schedules
from firstfault.conventions.hosts import is_at, service_at
from firstfault.conventions.instance import DEPENDENCY, NODE, SERVICE, Instance
from firstfault.graph.blame import blame
from firstfault.graph.edges import blame_consumers
from firstfault.graph.events import Events
from firstfault.graph.evidence import Evidence
from firstfault.graph.filling import Filling
from firstfault.graph.findings import findings
from firstfault.graph.graph import Change, Graph
from firstfault.graph.harm.harms import Harms
from firstfault.graph.meters.meters import Meters
from firstfault.graph.places import Places
from firstfault.graph.scores import METRICS
from firstfault.graph.watching import Watching
from firstfault.settings import Settings
from firstfault.summary.summary import Summary

_TICKS_UNTIL_READY, _SAMPLES_UNTIL_READY = 6, 3
"""No incident opens before so many ticks with data. Metrics come seldom, so with them fewer are enough."""
_SLOWEST_EDGE = 40
"""The most that an edge's deviation can be for GSTGPT."""
_EXCUSABLE = [
    Excusable(kind.name, kind, kind.row.weight, up_to) for kind in Evidence if (up_to := kind.row.routine_up_to)
]


def _namesakes(instances: list[Instance]) -> Array:
    """Edges from each dependency to the instances of that name: a database's pods send metrics, but no spans."""
    outside: dict[str, list[int]] = {}
    for row, each in enumerate(instances):
        if each.role == DEPENDENCY:
            outside.setdefault(service_at(each.name)[0], []).append(row)
    edges = [
        (called, row)
        for row, each in enumerate(instances)
        for called in outside.get(each.service, ())
        if each.role == SERVICE and is_at(instances[called].name, each)
    ]
    return np.array(edges, int).reshape(-1, 2)


class GraphBuilder:
    def __init__(self, settings: Settings) -> None:
        self._watching, self._most_findings = Watching(settings.metrics), settings.limits.findings
        self.baselines, self._schedules = Baselines(settings, self._watching.kind), Schedules(_EXCUSABLE)
        self._harms, self._filling = Harms(settings), Filling(settings.limits.routes)
        self.presence, self._meters = Presence(round(settings.accept_after * SECOND)), Meters()
        self._events = Events(round(settings.accept_after * SECOND), settings.limits.instances)

    @property
    def end(self) -> int:
        """That of the last tick, or 0."""
        return self.baselines.end

    def served(self) -> dict[str, Array]:
        return self._harms.flows.served()

    def build(self, summary: Summary) -> Graph:
        now, baselines = summary.end, self.baselines
        if now // MINUTE != self.end // MINUTE:
            self._schedules.forget(now)
        summary, metered = self._meters.read(summary, baselines.roster.entries)
        self.presence.update(summary)
        deviations = baselines.update(summary)
        series, entries = baselines.series, baselines.roster.alive(now, baselines.called(now))
        if baselines.unwatched:  # An instance that found no room for any series would only take memory.
            entries = [each for each in entries if each.instance.id in series.names or each.instance.role == NODE]
        places = Places.of(series, instances := [entry.instance for entry in entries])
        evidence, known, calls, transit = blame(series, deviations, entries, places, now)
        found = findings(baselines, deviations, places, self._watching.unit, self._most_findings)
        for each in (*self._filling.update(summary), *self._events.update(summary)):
            if (row := places.index.get(each.key.instance)) is not None:
                counted = each.evidence.row.while_starting if now - entries[row].started < ALIVE else 1
                evidence[row, each.evidence], known[row, each.evidence] = counted * each.z, True
                found[each.key.instance] = [*found.get(each.key.instance, ()), *[each] * bool(counted)]
        others = np.flatnonzero((now - baselines.history.seen < DEPARTED) & (places.owner >= 0) & (places.peer >= 0))
        links = np.column_stack([places.owner[others], places.peer[others]])
        blame_consumers(evidence, known, found, links, instances)
        harms, of_harm = self._harms.update(
            summary, metered, deviations.thinned, partial(baselines.is_idle, deviations), places, evidence, known
        )
        for name, more in of_harm.items():
            found[name] = [*found.get(name, ()), *more]
        routines = self._schedules.excuse(evidence, places.workloads, now)

        # Edges that have no deviation to show still say who depends on whom.
        calls = np.r_[links, _namesakes(instances), calls]
        last = distinct(*calls.T)[0]
        transit = np.r_[np.zeros((len(calls) - len(transit), len(VIEWS))), transit][last]
        return Graph(
            end=now,
            instances=instances,
            workloads=places.workloads,
            evidence=evidence,
            known=known,
            calls=calls[last],
            transit=transit.clip(0, _SLOWEST_EDGE).astype(np.float32),
            hosts=places.hosts,
            changes={e.instance.id: Change(e.started, e.replaces) for e in entries if now - e.started < ALIVE},
            routines=routines,
            findings=found,
            harms=harms,
            ready=baselines.ticks > (_SAMPLES_UNTIL_READY if known[:, METRICS].any() else _TICKS_UNTIL_READY),
            learning=baselines.watched < LEARNING,
            endings=self._harms.stretches.endings,
        )

    def state(self) -> State:
        return self.baselines.state() | {
            "routines": self._schedules.state(),
            "presence": self.presence.state(),
            "harms": self._harms.state() | {"filling": self._filling.ledger.state(), "events": self._events.state()},
        }

    def restore(self, state: State) -> None:
        self.baselines.restore(state)
        self._schedules.restore(state["routines"])
        self.presence.restore(state["presence"])
        self._harms.restore(state["harms"])
        if filling := state["harms"].get("filling"):
            self._filling.ledger.restore(filling)
        if events := state["harms"].get("events"):
            self._events.restore(events)


def graphs_of(summaries: Iterable[Summary], settings: Settings) -> Iterator[Graph]:
    return filter(lambda graph: graph.instances, map(GraphBuilder(settings).build, summaries))
