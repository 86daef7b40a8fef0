"""The engine as people use it: with their mutes, and with a dossier for each incident."""

from statistics import fmean

import numpy as np
from msgspec.structs import replace

from firstfault.graph.case import Case
from firstfault.graph.evidence import ODD, PEAK, Evidence
from firstfault.graph.graph import Finding, Graph
from firstfault.incidents.charts import Recent, outline
from firstfault.incidents.dossier import Chart, Dossier, Sibling
from firstfault.incidents.engine import Engine
from firstfault.incidents.labels import parse_time
from firstfault.incidents.mutes import Mutes
from firstfault.incidents.novelties import Novelties
from firstfault.incidents.surroundings import surroundings
from firstfault.incidents.timeline import ranked, timeline
from firstfault.incidents.tracker import Incident
from firstfault.incidents.verdict import Verdict
from firstfault.models.runtime import Judge
from firstfault.models.suspects import suspicion
from firstfault.otlp.columns import SECOND
from firstfault.otlp.instance import NODE, Instance
from firstfault.settings import Settings
from firstfault.summary.keys import Key
from firstfault.summary.summary import Channel, Summary

MAX_CHARTS = 4
MAX_SIBLINGS = 7
_FELT = (Channel.REQUEST_ERRORS, Channel.REQUEST_TIME)


def affected(incident: Incident, graph: Graph) -> list[Instance]:
    """The instances that suffer from an incident, other than its suspect."""
    ids = set(incident.members)
    if (row := graph.index.get(incident.suspect)) is not None:
        hurt = graph.evidence[:, [Evidence.LATENCY, Evidence.ERRORS], PEAK].max(axis=1) > ODD
        ids |= {graph.instances[each].id for each in np.flatnonzero(hurt & graph.relations.reach(row)).tolist()}
    return [each for each in graph.instances if each.id in ids and each.id != incident.suspect]


def _leading(found: list[tuple[float, Finding]]) -> list[Finding]:
    """The best finding of each kind, for the kinds that matter beside the strongest."""
    best = {each.evidence: each for weight, each in reversed(found) if weight >= min(ODD, found[0][0] / 2)}
    return [each for _, each in found if best.get(each.evidence) is each]


def _outlines(case: Case, suspect: Instance, siblings: list[Instance], felt: list[Instance]) -> list[Chart]:
    """`felt` are the instances at the top of the path."""
    leading = _leading(ranked(case, suspect))
    charts = [outline(each, "cause", suspect, siblings) for each in leading[:MAX_CHARTS]]
    # The evidence against a node is in what runs on it.
    tenants = [each for each in case.graph.instances if suspect.role == NODE and each.node == suspect.name]
    worst = [(weight, finding, each) for each in tenants for weight, finding in ranked(case, each)[:1] if weight > ODD]
    for _, finding, tenant in sorted(worst, key=lambda entry: -entry[0])[: MAX_CHARTS - len(charts)]:
        charts.append(outline(finding, "impact", tenant, []))
    found = [(each, instance) for instance in felt for each in case.findings(instance.id)]
    for channel in _FELT:
        if pairs := [pair for pair in found if pair[0].key.channel == channel]:
            finding, instance = max(pairs, key=lambda pair: pair[0].z)
            charts.append(outline(finding, "impact", instance, []))
    unique: dict[Key, Chart] = {}
    for chart in filter(None, charts):
        unique.setdefault(chart.lines[0].key, chart)
    return list(unique.values())


def _mean(chart: Chart, name: str, started: float) -> float | None:
    points = (
        pair for line in chart.lines if line.instance == name for pair in zip(chart.times, line.values, strict=True)
    )
    values = [value for time, value in points if time > started and value is not None]
    return fmean(values) if values else None


class Chronicler(Engine):
    def __init__(self, settings: Settings, judge: Judge) -> None:
        super().__init__(settings, judge)
        self.dossiers: dict[str, Dossier] = {}
        """By incident. Each is replaced and never changed, and stays until the caller takes it away."""
        self.novelties = Novelties()
        self._mutes, self._recent = Mutes(settings.mutes), Recent()

    def learn(self, summary: Summary) -> Graph:
        summary = self._mutes.filtered(summary)
        self._recent.add(summary)
        self.novelties.add(summary)
        return super().learn(summary)

    def step(self, summary: Summary) -> list[Verdict]:
        was_open = {incident.id for incident in self.tracker.open}
        changed = super().step(summary)
        graph = self.graphs[-1]
        going = {incident.id: incident for incident in self.tracker.open if incident.active == graph.end}
        calm = [incident.verdict for incident in self.tracker.open if incident.verdict and incident.id not in going]
        for verdict in changed + calm:
            if verdict.id in going:
                self.dossiers[verdict.id] = self._gather(going[verdict.id], verdict, verdict.id in was_open)
                going[verdict.id].muted = bool(self.dossiers[verdict.id].muted)
            elif dossier := self.dossiers.get(verdict.id):  # Its charts go on, to show the recovery.
                started = parse_time(verdict.started_at) / SECOND
                charts = [self._recent.drawn(chart, started, dossier.charts) for chart in dossier.charts]
                self.dossiers[verdict.id] = replace(dossier, charts=charts)
        return changed

    def _gather(self, incident: Incident, verdict: Verdict, was_open: bool) -> Dossier:
        case, old = self.tracker.case(self.frames, incident.detected), self.dossiers.get(incident.id)
        graph, started = case.graph, incident.started / SECOND
        suspect, level = graph.instances[graph.index[incident.suspect]], suspicion(graph)
        hurt = affected(incident, self.graphs[-1])
        siblings = [each for each in graph.instances if each.workload == suspect.workload and each != suspect]
        siblings.sort(key=lambda each: -level[graph.index[each.id]])
        shown, odd = siblings[:MAX_SIBLINGS], max(ODD, level[graph.index[suspect.id]] / 2)
        felt = [each for each in (suspect, *hurt) if each.service in verdict.path[-1:]]
        charts = [
            self._recent.drawn(chart, started, old.charts if old else [])
            for chart in _outlines(case, suspect, shown, felt)
        ]
        charts = [chart for chart in charts if any(value is not None for value in chart.lines[0].values)]
        table = [
            Sibling(
                each.name,
                each.node,
                each.version,
                each == suspect or bool(level[graph.index[each.id]] > odd),
                [_mean(chart, each.name, started) for chart in charts if chart.role == "cause"],
            )
            for each in (suspect, *shown)
        ]
        told = was_open and not (old and old.muted)  # Once people have been told, they must also hear of the end.
        rows = timeline(case, suspect, hurt, incident.started, old.timeline if old else [])
        earlier = {name for row in rows for name in (row.instance, *row.others)}
        ids = {each.id for each in (suspect, *hurt)} | {each.id for each in graph.instances if each.name in earlier}
        return Dossier(
            map=surroundings(self.graphs[-1], suspect, verdict.path, ids),
            muted="" if told else self._mutes.reason(suspect, ranked(case, suspect), graph.end),
            timeline=rows,
            charts=charts,
            siblings=table if shown else [],
            more_siblings=len(siblings) - len(shown),
            new_logs=self.novelties.since(incident.started, ids, suspect.name, old.new_logs if old else []),
            names=(old.names if old else {}) | {each.name: each.service for each in graph.instances},
        )
