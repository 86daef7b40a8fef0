"""Keeps the verdict of an open incident up to date: its cause at first, and its figures for as long as it lasts."""

from collections.abc import Sequence

from cachetools import LRUCache
from msgspec.structs import replace

from firstfault.base.time import SECOND
from firstfault.baseline.deviation import ODD, SUSTAINED
from firstfault.graph.case import Case, Frame, gather
from firstfault.graph.evidence import Evidence
from firstfault.graph.graph import Graph
from firstfault.graph.harm.record import Harm
from firstfault.graph.scores import OWN_WEIGHTS
from firstfault.incidents import impact
from firstfault.incidents.explain import (
    ON_AND_OFF,
    Story,
    error_lines,
    evidence_of,
    explain,
    is_plain_and_unseen,
)
from firstfault.incidents.incident import MAX_HARMS, Incident
from firstfault.incidents.ranking import Ranking
from firstfault.incidents.reach import METRICS_LAG, is_visible, possible_causes
from firstfault.incidents.reasons import renewed
from firstfault.incidents.recent import Recent
from firstfault.incidents.states import LOST_AFTER, State
from firstfault.incidents.verdict import Verdict
from firstfault.models.runtime import Judge

CASE_TICKS = 30
"""A cause is chosen from so many of the incident's latest ticks."""
UNDETECTED_FOR = 240 * SECOND
"""How long a fault can go on before it is detected."""
_PLAIN_FOR = 40 * SECOND
"""Where harm could not be seen, a fault is critical only once it has shown for this long."""
_GROWN = 1.5
"""What is left of an earlier incident opens another once it has this many times as many bad requests."""


def case_of(frames: Sequence[Frame], detected: int) -> Case:
    """The last CASE_TICKS of an incident."""
    since = max(detected - 1, frames[-CASE_TICKS - 1].graph.end if len(frames) > CASE_TICKS else 0)
    return gather(frames, since, (detected - UNDETECTED_FOR, frames[-1].graph.end))


class Reviser:
    def __init__(self, judge: Judge, recent: Recent) -> None:
        self._judge, self._recent, self._failures = judge, recent, recent.failures
        self._cases: dict[int, Case] = {}
        self._calmed: dict[str, int] = {}
        """When each workload that has lately been in an incident was last hurt by it."""
        self._aftermaths = LRUCache[tuple[str, int], float](MAX_HARMS)
        """The bad requests that each such harm had when it became material."""

    def begin(self, now: int) -> None:
        """Begins a tick."""
        self._cases = {}
        self._calmed = {name: end for name, end in self._calmed.items() if now - end < LOST_AFTER}

    def note_calm(self, incident: Incident, graph: Graph) -> None:
        """No later incident of the same workloads may reach back into this one."""
        self._calmed |= dict.fromkeys(incident.workloads(graph), incident.harmed or incident.course.active)

    def is_aftermath(self, harm: Harm) -> bool:
        """Whether a harm is mostly an earlier incident's. On a quiet route, a stray can make it sure much later."""
        if not any(harm.since < self._calmed.get(each, 0) for each in harm.path):
            return False
        return harm.bad < _GROWN * self._aftermaths.setdefault((harm.key, harm.since), harm.bad)

    def case(self, frames: Sequence[Frame], incident: Incident) -> Case:
        """`case_of`, gathered once in a tick."""
        if (detected := incident.course.detected) not in self._cases:
            self._cases[detected] = case_of(frames, detected)
        return self._cases[detected]

    def revise(self, incident: Incident, frames: Sequence[Frame], others: Sequence[Incident]) -> None:
        graph, course = frames[-1].graph, incident.course
        # When the signal that showed the cause is lost, a victim would be the worst that can still be seen.
        unseen = incident.suspect in graph.index and incident.harmed < graph.end and not is_visible(incident, graph)
        if incident.verdict and (unseen or 0 < incident.harmed < graph.end - METRICS_LAG):
            return
        if incident.verdict and incident.is_settled(graph.end) and not self._has_turned(incident, frames):
            self._add_up(incident, incident.verdict, graph)
            return
        case = self.case(frames, incident).within(possible_causes(incident, graph, others))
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
        told, verdict = incident.verdict, explain(ranking, story, self._recent)
        if told and not young and incident.suspect == former:  # What came before the onset is no longer in sight.
            verdict.changed = max(told.changed, verdict.changed, key=len)
            verdict.other_changes = max(told.other_changes, verdict.other_changes, key=len)
        incident.verdict = verdict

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
