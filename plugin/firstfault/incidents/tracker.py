"""One incident per fault: who belongs to it, and what its verdict is. `states` decides how long it lasts."""

from collections.abc import Sequence

import numpy as np
from msgspec import convert
from msgspec.structs import replace

from firstfault.base.columns import Array
from firstfault.base.packing import State as Stored
from firstfault.base.time import SECOND, format_time
from firstfault.baseline.deviation import ODD, SUSTAINED
from firstfault.graph.case import Case, Frame, gather
from firstfault.graph.evidence import Evidence
from firstfault.graph.graph import Graph
from firstfault.graph.scores import OWN_WEIGHTS
from firstfault.incidents import impact, states
from firstfault.incidents.explain import (
    ON_AND_OFF,
    Story,
    error_lines,
    evidence_of,
    explain,
    incident_id,
    is_plain_and_unseen,
)
from firstfault.incidents.incident import Incident, explains
from firstfault.incidents.mutes import Mutes
from firstfault.incidents.ranking import Ranking
from firstfault.incidents.reach import METRICS_LAG, claim, echoes, is_visible, possible_causes, sight
from firstfault.incidents.reasons import renewed
from firstfault.incidents.recent import Recent
from firstfault.incidents.states import Sight, State
from firstfault.incidents.verdict import Verdict
from firstfault.models.runtime import Judge

OPENS_AT_ONCE, OPENS = 0.97, 0.9
"""The anomaly probabilities that open an incident in one tick, and in two ticks running."""
CASE_TICKS = 30
"""A cause is chosen from so many of the incident's latest ticks."""
UNDETECTED_FOR = 240 * SECOND
"""How long a fault can go on before it is detected."""
_PLAIN_FOR = 40 * SECOND
"""Where harm could not be seen, a fault is critical only once it has shown for this long."""


def _confirmed(frames: Sequence[Frame]) -> Array:
    (graph, anomaly), before = frames[-1], np.zeros(len(frames[-1].anomaly))
    if len(frames) > 1 and (anomaly >= OPENS).any():
        here, there = graph.rows_in(frames[-2].graph)
        before[here] = frames[-2].anomaly[there]
    result: Array = (anomaly >= OPENS_AT_ONCE) | (np.minimum(anomaly, before) >= OPENS)
    return result


def case_of(frames: Sequence[Frame], detected: int) -> Case:
    """The last CASE_TICKS of an incident."""
    since = max(detected - 1, frames[-CASE_TICKS - 1].graph.end if len(frames) > CASE_TICKS else 0)
    return gather(frames, since, (detected - UNDETECTED_FOR, frames[-1].graph.end))


class Tracker:
    def __init__(self, judge: Judge, recent: Recent, mutes: Mutes, accept_after: int) -> None:
        self.open: list[Incident] = []
        self._judge, self._recent, self._failures, self._mutes = judge, recent, recent.failures, mutes
        self._accept_after = accept_after
        self._cases: dict[int, Case] = {}
        self._calmed: dict[str, int] = {}
        """When each workload that has lately been in an incident was last hurt by it."""

    def case(self, frames: Sequence[Frame], incident: Incident) -> Case:
        """`case_of`, gathered once in a tick."""
        if (detected := incident.course.detected) not in self._cases:
            self._cases[detected] = case_of(frames, detected)
        return self._cases[detected]

    def update(self, frames: Sequence[Frame]) -> list[Incident]:
        """Takes in the newest of `frames`, and returns the incidents that it opened, revised or closed."""
        graph, changed, self._cases = frames[-1].graph, [], {}
        abnormal = _confirmed(frames) & graph.ready
        self._assign(graph, abnormal)
        self._calmed = {name: end for name, end in self._calmed.items() if graph.end - end < 2 * UNDETECTED_FOR}
        for incident in list(self.open):
            course = incident.course = states.advanced(
                incident.course, sight(incident, frames[-1], self.open, self._accept_after), graph.end
            )
            if course.state.is_showing:
                changed.append(self._grow(incident, frames, abnormal))
                continue
            self._calmed |= dict.fromkeys(incident.workloads(graph), incident.harmed or course.active)
            if course.is_fresh(graph.end):
                abnormal &= ~claim(incident, frames, abnormal, self._failures)
            abnormal &= ~echoes(incident, frames)
            if course.state.is_closed:
                changed.append(self._close(incident))
        while abnormal.any():
            row = int(np.argmax(abnormal * graph.strength[:, SUSTAINED]))
            seed, abnormal[row] = graph.instances[row].id, False
            incident = Incident(incident_id(graph.end, seed), states.opened(graph.end), graph.end, seed, {seed})
            self._grow(incident, frames, abnormal)
            settling = [each for each in self.open if each.course.state == State.SETTLING]
            # A call that no span joins can hide a victim, whose trail then leads to another victim.
            if known := next((each for each in settling if incident.suspect in each.members), None):
                known.members |= incident.members
            else:
                self.open.append(incident)
                changed.append(incident)
        return changed

    def _assign(self, graph: Graph, abnormal: Array) -> None:
        """Gives each material harm to the incident that explains it, or to a new one."""
        for each in self.open:
            each.count(graph)
        known_keys = {key for each in self.open for key in each.harms}
        for harm in sorted(graph.harms, key=lambda each: each.key not in known_keys):
            # A harm that is coming back cannot wait to be material, or its owner would open a second incident.
            if not (harm.material or (harm.key in known_keys and abnormal[graph.index[harm.first_owner]])):
                continue
            known = [each for each in self.open if explains(each, harm, graph, self._failures)]
            incident = max(known, key=lambda each: (harm.key in each.harms, each.course.active), default=None)
            if not harm.material and not (incident and harm.key in incident.harms):
                continue
            if not incident:
                seed = harm.first_owner
                incident = Incident(incident_id(graph.end, seed), states.opened(graph.end), harm.since, seed, {seed})
                self.open.append(incident)
            incident.note(harm, graph.end, self._failures)
        # On its way up, a harm thins out among other requests. What is left of it still shows whom it reaches.
        for harm in (each for each in graph.harms if each.at_entry and not each.material):
            for incident in self.open:
                if incident.harmed == graph.end and any(
                    each.path[0] == harm.path[0] for each in incident.harms.values()
                ):
                    incident.note(harm, graph.end, self._failures)

    def abandon(self) -> list[Incident]:
        """Closes every incident, because no telemetry has come for `states.LOST_AFTER`."""
        for incident in self.open:
            incident.course = states.advanced(incident.course, Sight(), incident.course.active + states.LOST_AFTER)
        return list(map(self._close, list(self.open)))

    def _close(self, incident: Incident) -> Incident:
        self.open.remove(incident)
        if verdict := incident.verdict:
            lost = incident.course.state == State.LOST_SIGHT
            blind = verdict.blind + ["its telemetry stopped, so it is not known to have recovered"] * lost
            incident.verdict = replace(
                verdict, ended_at=format_time(incident.course.active), blind=blind, outcome=incident.course.state.value
            )
        return incident

    def _grow(self, incident: Incident, frames: Sequence[Frame], abnormal: Array) -> Incident:
        """Revises the verdict, and takes what the incident explains out of `abnormal`."""
        suspect, told = incident.suspect, incident.verdict and not incident.muted
        abnormal &= ~claim(incident, frames, abnormal, self._failures)
        self._revise(incident, frames)
        if incident.suspect != suspect:  # A deeper suspect explains more.
            abnormal &= ~claim(incident, frames, abnormal, self._failures)
        if self._mutes and not told:  # Once people have been told, they must also hear of the end.
            incident.muted = self._mutes.reason(self.case(frames, incident), incident.suspect)
        return incident

    def _revise(self, incident: Incident, frames: Sequence[Frame]) -> None:
        graph, course = frames[-1].graph, incident.course
        # When the signal that showed the cause is lost, a victim would be the worst that can still be seen.
        unseen = incident.suspect in graph.index and incident.harmed < graph.end and not is_visible(incident, graph)
        if incident.verdict and (unseen or 0 < incident.harmed < graph.end - METRICS_LAG):
            return
        if incident.verdict and incident.is_settled(graph.end) and not self._has_turned(incident, frames):
            self._add_up(incident, incident.verdict, graph)
            return
        case = self.case(frames, incident).within(possible_causes(incident, graph, self.open))
        ranking = Ranking.of(case, self._judge, self._recent.changes.posted_for(incident.started))
        ranking = ranking.led_by(graph.index.get(incident.suspect) if incident.verdict else None)
        first, former = ranking.rows[0], incident.suspect
        lead = [*Evidence][(case.graph.evidence[first, :, SUSTAINED] * OWN_WEIGHTS).argmax()]
        if incident.verdict and incident.is_spent(graph.end) and lead.row.signal != "metrics":
            return  # Only metrics come late enough to tell more of a harm that is over.
        incident.suspect, incident.lead = graph.instances[first].id, lead.name
        incident.members.add(incident.suspect)
        if course.state == State.SETTLING:  # Later windows lie wholly inside the fault, and place its start too late.
            harmed = (each.since - METRICS_LAG for each in incident.harms.values())
            earliest = min(harmed, default=course.detected - UNDETECTED_FOR)
            calmed = self._calmed.get(graph.instances[first].workload, 0)
            onset = ranking.onset(calmed if calmed <= incident.started else 0)
            incident.started = min(incident.started, max(onset or incident.started, earliest))
        incident.critical |= graph.end - course.detected >= _PLAIN_FOR and is_plain_and_unseen(case, first)
        # While its onset can still move, everything is counted anew. The ticks since then are all remembered.
        young = course.is_young(graph.end)
        errors = [] if young or incident.suspect != former else incident.errors
        since = max(incident.started, max(incident.turned, course.detected) - UNDETECTED_FOR)
        incident.errors = self._failures.followed(errors, incident.counted, graph.answered_for(first), since)
        incident.evidence = evidence_of(ranking, {} if young else incident.evidence, self._recent, incident.started)
        incident.counted = graph.end
        story = Story(
            *(incident.id, incident.started, course.detected, incident.whole_harms()),
            *(incident.critical, incident.errors, incident.evidence, incident.recurrences),
        )
        incident.verdict = explain(ranking, story, self._recent)

    def _has_turned(self, incident: Incident, frames: Sequence[Frame]) -> bool:
        """Whether a warning has become a plain fault where harm cannot be seen. An old verdict has no tallies."""
        graph = frames[-1].graph
        if (row := graph.index.get(incident.suspect)) is None:
            return False
        if not incident.critical and is_plain_and_unseen(self.case(frames, incident), row):
            incident.turned = graph.end
        return incident.turned == graph.end or not incident.evidence

    def _add_up(self, incident: Incident, verdict: Verdict, graph: Graph) -> None:
        """Renews the figures of a verdict whose cause is settled."""
        causes = list(verdict.causes)
        for place, (name, before) in enumerate(incident.evidence.items()):
            found = [each for each in graph.findings.get(name, ()) if each.weight >= ODD]
            now = incident.evidence[name] = self._recent.tallies(before, found, incident.started)
            told = renewed(causes[place].evidence, name, before, now, incident.started)
            causes[place] = replace(causes[place], evidence=told)
        incident.errors, incident.counted = self._failures.added(incident.errors, incident.counted), graph.end
        row, summary = graph.index.get(incident.suspect), verdict.summary
        incident.verdict = replace(
            verdict,
            summary=summary
            if ON_AND_OFF in summary
            else summary.replace(" since ", f"{ON_AND_OFF * bool(incident.recurrences)} since ", 1),
            causes=causes,
            impact=list(map(impact.describe, impact.gravest(incident.whole_harms()))) or verdict.impact,
            errors=verdict.errors if row is None else error_lines(graph, graph.answered_for(row), incident.errors),
            recurrences=incident.recurrences,
        )

    def state(self) -> Stored:
        return {"open": self.open}

    def restore(self, state: Stored) -> None:
        self.open = convert(state["open"], list[Incident])
