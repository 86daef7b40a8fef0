"""Draws up a dossier for each incident. It only reads the engine."""

from collections.abc import Callable, Iterable, Sequence
from statistics import fmean

import numpy as np
from msgspec.structs import replace

from firstfault.base.time import SECOND, parse_time
from firstfault.baseline.deviation import ODD
from firstfault.conventions.instance import NODE, Instance
from firstfault.graph.case import Case
from firstfault.graph.graph import Finding, Graph
from firstfault.graph.scores import FORECASTS, KINDS_OF
from firstfault.incidents.engine import Engine, Update
from firstfault.incidents.incident import Incident
from firstfault.incidents.tally import leading
from firstfault.incidents.verdict import Verdict
from firstfault.report.charts import drawn, outline
from firstfault.report.dossier import Chart, Dossier, Map, Sibling
from firstfault.report.new_logs import NewLogs, as_quoted
from firstfault.report.overview import Overview, Service
from firstfault.report.service_map import surroundings, whole
from firstfault.report.timeline import timeline
from firstfault.summary.keys import Key
from firstfault.summary.summary import Channel

MAX_CHARTS = 4
MAX_SIBLINGS = 7
_FELT = (Channel.REQUEST_ERRORS, Channel.REQUEST_TIME)


def affected(incident: Incident, graph: Graph) -> list[Instance]:
    """The instances that suffer from an incident, other than its suspect."""
    ids = set(incident.members)
    if (row := graph.index.get(incident.suspect)) is not None:
        hurt = graph.symptoms.max(axis=1) > ODD
        ids |= {graph.instances[each].id for each in np.flatnonzero(hurt & graph.relations.reach(row)).tolist()}
    return [each for each in graph.instances if each.id in ids and each.id != incident.suspect]


def _outlines(
    case: Case, own: list[Finding], suspect: Instance, siblings: list[Instance], felt: list[Instance]
) -> list[Chart]:
    """`own` is the evidence against the suspect, and `felt` are the instances at the top of the path."""
    own = [each for each in own if not each.evidence.row.from_harm and each.evidence not in FORECASTS]
    charts = [outline(each, "cause", suspect, siblings) for each in own[:MAX_CHARTS]]
    # The evidence against a node is in what runs on it.
    tenants = [each for each in case.graph.instances if suspect.role == NODE and each.node == suspect.name]
    worst = [(finding, each) for each in tenants for finding in case.findings(each.id)[:1] if finding.weight > ODD]
    for finding, tenant in sorted(worst, key=lambda pair: -pair[0].weight)[: MAX_CHARTS - len(charts)]:
        chart = outline(finding, "impact", tenant, [])
        charts.append(replace(chart, title=f"{tenant.name}: {chart.title}"))
    found = [(each, instance) for instance in felt for each in case.findings(instance.id)]
    for channel in _FELT:
        if pairs := [pair for pair in found if pair[0].key.channel == channel]:
            finding, instance = max(pairs, key=lambda pair: pair[0].z)
            charts.append(outline(finding, "impact", instance, []))
    return charts


def _with_earlier(charts: list[Chart], earlier: Sequence[Chart]) -> list[Chart]:
    """A harm keeps its first chart, also when that harm has since given way to another."""
    felt = {each.lines[0].key.channel: each for each in earlier if each.role == "impact"}
    kept = [felt[channel] for channel in _FELT if channel in felt]
    later = [each for each in charts if each.role == "cause" or each.lines[0].key.channel not in {*felt} & {*_FELT}]
    unique: dict[Key, Chart] = {}
    for chart in (*later, *kept):
        unique.setdefault(chart.lines[0].key, chart)
    return list(unique.values())


def _mean(chart: Chart, name: str, started: float, until: float) -> float | None:
    points = (
        pair for line in chart.lines if line.instance == name for pair in zip(chart.times, line.values, strict=True)
    )
    values = [value for time, value in points if started < time <= until and value is not None]
    return fmean(values) if values else None


class Reporter:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._recent, self._new_logs = engine, engine.recent, NewLogs()
        self._open: dict[str, Dossier] = {}
        self._overview = Overview(engine.recent.tick)

    def resume(
        self, stored: Callable[[str], Dossier | None], templates: Iterable[tuple[str, str]]
    ) -> dict[str, Dossier]:
        """After a restart, takes up the open incidents' dossiers, and each workload's known log templates."""
        self._open = {each.id: dossier for each in self._engine.tracker.open if (dossier := stored(each.id))}
        for workload, template in templates:
            self._new_logs.know(workload, template)
        return self._open

    def observe(self) -> None:
        """Remembers the tick that the engine has just learned."""
        if summary := self._engine.summary:
            self._new_logs.followed = {log.template for each in self._open.values() for log in each.new_logs}
            self._new_logs.add(summary)
            self._overview.add(summary, self._engine.builder.served(), self._states())

    def _states(self) -> dict[str, str]:
        """Of the workloads in incidents that still show."""
        graph, states = self._engine.graphs[-1], dict[str, str]()
        for incident in (each for each in self._engine.tracker.open if each.course.is_fresh(graph.end)):
            for each in affected(incident, graph):
                states.setdefault(each.workload, "affected")
            if (row := graph.index.get(incident.suspect)) is not None:
                states[graph.instances[row].workload] = "suspect"
        return states

    def system(self) -> tuple[list[Service], Map]:
        if not self._engine.graphs:
            return [], Map([], [], 0)
        services = self._overview.services(graph := self._engine.graphs[-1], self._states())
        return services, whole(graph, services)

    def update(self, changed: list[Update]) -> dict[str, Dossier]:
        """Follows a step of the engine. Returns the dossiers of the incidents that are open, or have just closed."""
        self.observe()
        incidents, dossiers = self._engine.tracker.open, {}
        there = self._engine.graphs[-1].index
        showing = {each.id: each for each in incidents if each.course.state.is_showing and each.suspect in there}
        calm = [each.verdict for each in incidents if each.verdict and each.id not in showing]
        for verdict in [*(each.verdict for each in changed), *calm]:
            if verdict.id in showing:
                dossiers[verdict.id] = self._gather(showing[verdict.id], verdict)
            elif dossier := self._open.get(verdict.id):  # Its charts go on, to show the recovery.
                started = parse_time(verdict.started_at)
                charts = [drawn(chart, self._recent.rows, started, dossier.charts) for chart in dossier.charts]
                dossiers[verdict.id] = replace(dossier, charts=charts)
        self._open = {each.id: dossiers[each.id] for each in incidents if each.id in dossiers}
        return dossiers

    def _gather(self, incident: Incident, verdict: Verdict) -> Dossier:
        case, old = self._engine.tracker.reviser.case(self._engine.frames, incident), self._open.get(incident.id)
        graph, started, row = case.graph, incident.started / SECOND, case.graph.index[incident.suspect]
        suspect, abnormal = graph.instances[row], graph.abnormal_beside(row)
        hurt = affected(incident, self._engine.graphs[-1])
        siblings = sorted(graph.others_like(row), key=lambda each: -graph.suspicion[each])
        shown = [graph.instances[each] for each in siblings[:MAX_SIBLINGS]]
        felt = [each for each in (suspect, *hurt) if each.service in verdict.path[-1:]]
        own, drawn_before = incident.evidence.get(suspect.id, []), old.charts if old else []
        charts = _outlines(case, [each.finding for each in leading(own)], suspect, shown, felt)
        charts = charts if incident.course.is_young(graph.end) else _with_earlier(charts, drawn_before)
        charts = [drawn(chart, self._recent.rows, incident.started, drawn_before) for chart in charts]
        charts = [chart for chart in charts if any(value is not None for value in chart.lines[0].values)]
        until = (incident.harmed or graph.end) / SECOND
        table = [
            Sibling(
                each.name,
                each.node,
                each.version,
                each == suspect or bool(abnormal[graph.index[each.id]]),
                [_mean(chart, each.name, started, until) for chart in charts if chart.role == "cause"],
            )
            for each in (suspect, *shown)
        ]
        rows = timeline(case, verdict, hurt, self._recent, old.timeline if old else [])
        earlier = {name for each in rows for name in (each.instance, *each.others)}
        ids = {each.id for each in (suspect, *hurt)} | {each.id for each in graph.instances if each.name in earlier}
        names = {each.id: each.name for each in graph.instances if each.id in incident.evidence}
        quoted = [log for key, name in names.items() for log in as_quoted(name, incident.evidence[key])]
        logging = graph.measured[[graph.index[each] for each in ids if each in graph.index]][:, KINDS_OF["logs"]]
        return Dossier(
            map=surroundings(graph, suspect, verdict.path, ids),
            muted=incident.muted,
            timeline=rows,
            charts=charts,
            siblings=table if shown else [],
            more_siblings=len(siblings) - len(shown),
            new_logs=self._new_logs.since(incident.started, ids, suspect.name, old.new_logs if old else [], quoted),
            has_logs=bool(logging.any()),
            names=(old.names if old else {}) | {each.name: each.service for each in graph.instances},
        )
