"""One incident per fault: opened, revised while it lasts, and closed."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from firstfault.graph.case import Case, Frame, gather
from firstfault.graph.evidence import ALARM, NOW, ODD, SUSTAINED, WEIGHTS, Evidence
from firstfault.graph.graph import Graph
from firstfault.incidents.explain import Ranking, explain, incident_id
from firstfault.incidents.labels import format_time
from firstfault.incidents.requests import Requests
from firstfault.incidents.verdict import Verdict
from firstfault.models.runtime import Judge
from firstfault.otlp.columns import SECOND, Array

SURE, OPEN, KEEP = 0.97, 0.9, 0.4
"""The anomaly probabilities that open an incident at once, open one in two ticks running, and keep one going."""
HOLD = 0.7
"""What a victim needs to keep an incident going."""
CASE_TICKS = 30
LEAD_IN = 240 * SECOND
"""How long a fault can go on before it is detected."""
SETTLING = 180 * SECOND
"""For this long after it is detected, an incident can still turn out to have another cause."""
AFTERSHOCK = 30 * SECOND
CALM = 120 * SECOND
RESUME = 300 * SECOND
BLIND = 900 * SECOND


class Incident(Struct):
    id: str
    detected: int
    started: int
    active: int
    """When it was last seen to be going on."""
    suspect: str
    members: set[str]
    """The instances that turned abnormal with it."""
    lead: int = 0
    """The kind of evidence that shows it best."""
    calm_ticks: int = 0
    verdict: Verdict | None = None
    muted: bool = False


def _visible(incident: Incident, graph: Graph) -> bool:
    """Whether the evidence that showed the fault could show it now. If not, calm proves nothing."""
    if (row := graph.index.get(incident.suspect)) is None:
        return bool(graph.known[:, incident.lead].any())
    return bool(graph.known[graph.siblings(row), incident.lead].any())


def _confirmed(frames: Sequence[Frame]) -> Array:
    (graph, anomaly), before = frames[-1], np.zeros(len(frames[-1].anomaly))
    if len(frames) > 1 and (anomaly >= OPEN).any():
        here, there = graph.rows_in(frames[-2].graph)
        before[here] = frames[-2].anomaly[there]
    result: Array = (anomaly >= SURE) | (np.minimum(anomaly, before) >= OPEN)
    return result


def _members(incident: Incident, graph: Graph) -> Array:
    return np.array([instance.id in incident.members for instance in graph.instances], bool)


def _echoes(incident: Incident, frames: Sequence[Frame]) -> Array:
    """The members of a calmed incident that are getting no worse. Their long windows still show its fault."""
    graph, earlier = frames[-1].graph, frames[-min(len(frames), 4)].graph
    (here, there), rise = graph.rows_in(earlier), graph.evidence[:, :, SUSTAINED].copy()
    rise[here] -= earlier.evidence[there, :, SUSTAINED]
    result: Array = _members(incident, graph) & ((rise * WEIGHTS).max(axis=1) < ODD / 2)
    return result


def case_of(frames: Sequence[Frame], detected: int) -> Case:
    """The last CASE_TICKS of an incident."""
    since = max(detected - 1, frames[-CASE_TICKS - 1].graph.end if len(frames) > CASE_TICKS else 0)
    return gather(frames, since, (detected - LEAD_IN, frames[-1].graph.end))


class Tracker:
    def __init__(self, judge: Judge, requests: Requests) -> None:
        self.open: list[Incident] = []
        self._judge, self._requests = judge, requests
        self._cases: dict[int, Case] = {}

    def case(self, frames: Sequence[Frame], detected: int) -> Case:
        """`case_of`, gathered once in a tick."""
        if detected not in self._cases:
            self._cases[detected] = case_of(frames, detected)
        return self._cases[detected]

    def update(self, frames: Sequence[Frame]) -> list[Verdict]:
        """Takes in the newest of `frames`, and returns the verdicts that it opened, revised or closed."""
        graph, anomaly = frames[-1]
        abnormal = _confirmed(frames) & graph.ready
        if not self.open and not abnormal.any():
            return []
        changed, self._cases = [], {}
        for incident in list(self.open):
            if self._goes_on(incident, graph, anomaly):
                incident.active, incident.calm_ticks = graph.end, 0
                changed.append(self._grow(incident, frames, abnormal))
                continue
            if graph.end - incident.active <= AFTERSHOCK:
                abnormal &= ~self._claim(incident, frames[-1], abnormal)
            abnormal &= ~_echoes(incident, frames)
            incident.calm_ticks += _visible(incident, graph)
            quiet = graph.end - incident.active
            if quiet >= BLIND or (quiet >= CALM and incident.calm_ticks >= 2):
                changed += self._close(incident, seen=incident.calm_ticks >= 2)
        while abnormal.any():
            row = int(np.argmax(abnormal * graph.strength[:, SUSTAINED]))
            seed, abnormal[row] = graph.instances[row].id, False
            incident = Incident(incident_id(graph.end, seed), graph.end, graph.end, graph.end, seed, {seed})
            verdict = self._grow(incident, frames, abnormal)
            young = [each for each in self.open if each.active == graph.end <= each.detected + SETTLING]
            # A call that no span joins can hide a victim, whose trail then leads to another victim.
            if known := next((each for each in young if incident.suspect in each.members), None):
                known.members |= incident.members
            else:
                self.open.append(incident)
                changed.append(verdict)
        return changed

    def abandon(self) -> list[Verdict]:
        """Closes every incident, because no telemetry has come for BLIND. Returns their verdicts."""
        return [verdict for each in list(self.open) for verdict in self._close(each, seen=each.calm_ticks >= 2)]

    def _close(self, incident: Incident, seen: bool) -> list[Verdict]:
        """`seen` is whether it was seen to be calm."""
        self.open.remove(incident)
        if not (verdict := incident.verdict):
            return []
        verdict.ended_at = format_time(incident.active)
        if not seen:
            verdict.blind = [*verdict.blind, "its telemetry stopped, so it is not known to have recovered"]
        return [verdict]

    def _grow(self, incident: Incident, frames: Sequence[Frame], abnormal: Array) -> Verdict:
        """Revises the verdict, and takes what the incident explains out of `abnormal`."""
        suspect = incident.suspect
        abnormal &= ~self._claim(incident, frames[-1], abnormal)
        verdict = self._revise(incident, frames)
        if incident.suspect != suspect:  # A deeper suspect explains more.
            abnormal &= ~self._claim(incident, frames[-1], abnormal)
        return verdict

    def _goes_on(self, incident: Incident, graph: Graph, anomaly: Array) -> bool:
        def chance(instance: str) -> float:
            return float(anomaly[graph.index[instance]]) if instance in graph.index else 0

        quiet = graph.end - incident.active
        unbroken = quiet <= AFTERSHOCK or (incident.calm_ticks == 0 and quiet <= CALM)
        if chance(incident.suspect) >= KEEP:
            # After a pause or a spell of blindness, it is the same fault only if it is back soon and in the same way.
            alike = graph.evidence[graph.index[incident.suspect], incident.lead, NOW] > ODD
            return unbroken or (quiet <= RESUME and bool(alike))
        # Once it has let up, trouble in a former victim is a new incident.
        return unbroken and any(chance(each) >= HOLD for each in incident.members)

    def _claim(self, incident: Incident, frame: Frame, abnormal: Array) -> Array:
        """The abnormal instances that the incident explains."""
        graph = frame.graph
        claimed: Array = _members(incident, graph) & abnormal
        if (row := graph.index.get(incident.suspect)) is None:
            return claimed
        if incident.active == graph.end and graph.end - incident.detected <= SETTLING:
            joining = (frame.anomaly >= KEEP) & graph.relations.scope(row)
            incident.members |= {graph.instances[each].id for each in np.flatnonzero(joining).tolist()}
            return claimed | joining
        # Waiting on a suspect does not use up a caller's CPU: that is a fault of its own.
        starved = graph.evidence[:, Evidence.CPU, SUSTAINED] > ALARM
        # Nobody hears of a muted incident, so a neighbour's later trouble must not vanish into it.
        victims = graph.relations.reach(row) & ~starved & (not incident.muted)
        result: Array = claimed | (abnormal & (graph.siblings(row) | victims))
        return result

    def _revise(self, incident: Incident, frames: Sequence[Frame]) -> Verdict:
        graph = frames[-1].graph
        # When the signal that showed the cause is lost, a victim would be the worst that can still be seen.
        if incident.verdict and incident.suspect in graph.index and not _visible(incident, graph):
            return incident.verdict
        scope = graph.relations.scope(*(graph.index[each] for each in incident.members if each in graph.index))
        for other in self.open:
            rival = graph.end - other.active <= AFTERSHOCK and other.suspect != incident.suspect
            if rival and other.suspect in graph.index:
                scope[graph.index[other.suspect]] = False
        settling = graph.end - incident.detected <= SETTLING
        if not settling:  # A later fault elsewhere must not take over this one's verdict.
            scope &= _members(incident, graph)
        ranking = Ranking.of(self.case(frames, incident.detected).within(scope), self._judge)
        first = ranking.rows[0]
        incident.suspect = graph.instances[first].id
        incident.members.add(incident.suspect)
        incident.lead = int((ranking.case.graph.evidence[first, :, SUSTAINED] * WEIGHTS).argmax())
        if settling:
            # Later windows lie wholly inside the fault, and can only place its start too late.
            incident.started = min(incident.started, ranking.onset() or incident.started)
        incident.verdict = explain(ranking, self._requests, incident.id, incident.started, incident.detected)
        return incident.verdict
