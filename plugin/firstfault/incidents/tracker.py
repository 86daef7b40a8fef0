"""One incident per fault: who belongs to it, and what its verdict is. `states` decides how long it lasts."""

from collections.abc import Sequence

import numpy as np
from msgspec import convert
from msgspec.structs import replace

from firstfault.base.columns import Array
from firstfault.base.packing import State as Stored
from firstfault.base.time import SECOND, format_time
from firstfault.baseline.deviation import ALARM, NOW, ODD, SUSTAINED
from firstfault.graph.case import Case, Frame, gather
from firstfault.graph.evidence import Evidence
from firstfault.graph.graph import Graph
from firstfault.graph.scores import METRICS, OWN_WEIGHTS
from firstfault.incidents import states
from firstfault.incidents.explain import Ranking, Story, explain, incident_id, is_plain_and_unseen
from firstfault.incidents.failures import Failures
from firstfault.incidents.incident import Incident, explains
from firstfault.incidents.latencies import Requests
from firstfault.incidents.mutes import Mutes
from firstfault.incidents.states import Sight, State
from firstfault.models.runtime import Judge

OPENS_AT_ONCE, OPENS = 0.97, 0.9
"""The anomaly probabilities that open an incident in one tick, and in two ticks running."""
SUSPECT_KEEPS_IT_OPEN, VICTIM_KEEPS_IT_OPEN = 0.4, 0.7
CASE_TICKS = 30
"""A verdict is drawn from so many of the incident's latest ticks."""
UNDETECTED_FOR = 240 * SECOND
"""How long a fault can go on before it is detected."""
_WORSENS_BY, _WORSENS_WITHIN = ODD / 2, 4
"""A former member has new trouble if its evidence rises by this much within so many ticks."""
_METRICS_LAG = 90 * SECOND
"""For this long after a fault, its metrics can still be rising."""
_PLAIN_FOR = 40 * SECOND
"""Where harm could not be seen, a fault is critical only once it has shown for this long."""


def _is_visible(incident: Incident, graph: Graph) -> bool:
    hurt = {harm.workload for harm in incident.harms.values()}
    if hurt and graph.known[graph.workloads.test(hurt.__contains__), Evidence.LATENCY].any():
        return True
    row = graph.index.get(incident.suspect)
    return bool(graph.known[slice(None) if row is None else graph.siblings(row), Evidence[incident.lead]].any())


def _sight(incident: Incident, frame: Frame, others: Sequence[Incident]) -> Sight:
    (graph, anomaly), row = frame, frame.graph.index.get(incident.suspect)
    spent = incident.is_spent(graph.end)
    taken = {row for each in others if each.harmed == graph.end for row in each.owners(graph)}
    return Sight(
        suspect_abnormal=row is not None and bool(anomaly[row] >= SUSPECT_KEEPS_IT_OPEN),
        in_the_same_way=row is not None
        and not incident.harms
        and bool(graph.evidence[row, Evidence[incident.lead], NOW] > ODD),
        victim_abnormal=not spent and bool((anomaly[incident.is_among(graph)] >= VICTIM_KEEPS_IT_OPEN).any()),
        visible=_is_visible(incident, graph),
        harm=incident.harmed == graph.end,
        returned=incident.returned == graph.end,
        superseded=spent and row in taken,
    )


def _confirmed(frames: Sequence[Frame]) -> Array:
    (graph, anomaly), before = frames[-1], np.zeros(len(frames[-1].anomaly))
    if len(frames) > 1 and (anomaly >= OPENS).any():
        here, there = graph.rows_in(frames[-2].graph)
        before[here] = frames[-2].anomaly[there]
    result: Array = (anomaly >= OPENS_AT_ONCE) | (np.minimum(anomaly, before) >= OPENS)
    return result


def _touched(incident: Incident, graph: Graph) -> Array:
    """Its members, and the workloads through which it did harm."""
    result: Array = incident.is_among(graph) | graph.workloads.test(incident.passes_through)
    return result


def _echoes(incident: Incident, frames: Sequence[Frame]) -> Array:
    """The members of a calmed incident that are getting no worse. Their long windows still show its fault."""
    graph, earlier = frames[-1].graph, frames[-min(len(frames), _WORSENS_WITHIN)].graph
    (here, there), rise = graph.rows_in(earlier), graph.evidence[:, :, SUSTAINED].copy()
    rise[here] -= earlier.evidence[there, :, SUSTAINED]
    if graph.end - (incident.harmed or incident.course.active) <= _METRICS_LAG:
        rise[:, METRICS] = 0
    result: Array = _touched(incident, graph) & ((rise * OWN_WEIGHTS).max(axis=1) < _WORSENS_BY)
    return result


def _claim(incident: Incident, frames: Sequence[Frame], abnormal: Array, failures: Failures) -> Array:
    """The abnormal instances that the incident explains."""
    graph, anomaly = frames[-1]
    claimed: Array = incident.is_among(graph) & abnormal
    if (row := graph.index.get(incident.suspect)) is None:
        return claimed
    if incident.is_spent(graph.end):
        return _echoes(incident, frames) | (graph.siblings(row) & incident.course.state.is_showing)
    # An instance that does a harm which the incident does not explain has a fault of its own.
    free = np.ones(len(abnormal), bool)
    for harm in (each for each in graph.harms if not explains(incident, each, graph, failures)):
        free[graph.siblings(graph.index[harm.first_owner])] = False
    if incident.course.state == State.SETTLING:
        joining = (anomaly >= SUSPECT_KEEPS_IT_OPEN) & graph.relations.scope(row) & free
        incident.members |= {graph.instances[each].id for each in np.flatnonzero(joining).tolist()}
        return claimed | joining
    # Waiting on a suspect does not use up a caller's CPU: that is a fault of its own.
    starved = graph.evidence[:, Evidence.CPU, SUSTAINED] > ALARM
    # Nobody hears of a muted incident, so a neighbour's later trouble must not vanish into it.
    victims = graph.relations.reach(row) & free & ~starved & (not incident.muted)
    result: Array = claimed | (abnormal & (graph.siblings(row) | victims))
    return result


def case_of(frames: Sequence[Frame], detected: int) -> Case:
    """The last CASE_TICKS of an incident."""
    since = max(detected - 1, frames[-CASE_TICKS - 1].graph.end if len(frames) > CASE_TICKS else 0)
    return gather(frames, since, (detected - UNDETECTED_FOR, frames[-1].graph.end))


class Tracker:
    def __init__(self, judge: Judge, requests: Requests, failures: Failures, mutes: Mutes) -> None:
        self.open: list[Incident] = []
        self._judge, self._requests, self._failures, self._mutes = judge, requests, failures, mutes
        self._cases: dict[int, Case] = {}

    def case(self, frames: Sequence[Frame], incident: Incident) -> Case:
        """`case_of`, gathered once in a tick."""
        if (detected := incident.course.detected) not in self._cases:
            self._cases[detected] = case_of(frames, detected)
        return self._cases[detected]

    def update(self, frames: Sequence[Frame]) -> list[Incident]:
        """Takes in the newest of `frames`, and returns the incidents that it opened, revised or closed."""
        graph, changed, self._cases = frames[-1].graph, [], {}
        abnormal = _confirmed(frames) & graph.ready
        self._assign(graph)
        for incident in list(self.open):
            course = incident.course = states.advanced(
                incident.course, _sight(incident, frames[-1], self.open), graph.end
            )
            if course.state.is_showing:
                changed.append(self._grow(incident, frames, abnormal))
                continue
            if course.is_fresh(graph.end):
                abnormal &= ~_claim(incident, frames, abnormal, self._failures)
            abnormal &= ~_echoes(incident, frames)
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

    def _assign(self, graph: Graph) -> None:
        """Gives each material harm to the incident that explains it, or to a new one."""
        known_keys = {key for each in self.open for key in each.harms}
        for harm in sorted(
            (each for each in graph.harms if each.material), key=lambda each: each.key not in known_keys
        ):
            known = [each for each in self.open if explains(each, harm, graph, self._failures)]
            if not (
                incident := max(known, key=lambda each: (harm.key in each.harms, each.course.active), default=None)
            ):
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
        abnormal &= ~_claim(incident, frames, abnormal, self._failures)
        self._revise(incident, frames)
        if incident.suspect != suspect:  # A deeper suspect explains more.
            abnormal &= ~_claim(incident, frames, abnormal, self._failures)
        if self._mutes and not told:  # Once people have been told, they must also hear of the end.
            incident.muted = self._mutes.reason(self.case(frames, incident), incident.suspect)
        return incident

    def _scope(self, incident: Incident, graph: Graph) -> Array:
        """The instances that can be its cause."""
        scope = graph.relations.scope(*(graph.index[each] for each in incident.members if each in graph.index))
        if owners := incident.owners(graph):
            scope = graph.relations.below(*owners) | (graph.workloads.test(incident.passes_through) & scope)
        for other in self.open:
            rival = other is not incident and other.course.is_fresh(graph.end) and other.suspect != incident.suspect
            if rival and (row := graph.index.get(other.suspect)) is not None and row not in owners:
                scope[row] = False
        if incident.course.state != State.SETTLING:  # A later fault elsewhere must not take over this one's verdict.
            scope &= incident.is_among(graph)
        return scope

    def _revise(self, incident: Incident, frames: Sequence[Frame]) -> None:
        graph, course = frames[-1].graph, incident.course
        # When the signal that showed the cause is lost, a victim would be the worst that can still be seen.
        unseen = incident.suspect in graph.index and incident.harmed < graph.end and not _is_visible(incident, graph)
        if incident.verdict and (unseen or 0 < incident.harmed < graph.end - _METRICS_LAG):
            return
        ranking = Ranking.of(self.case(frames, incident).within(self._scope(incident, graph)), self._judge)
        first, case = ranking.rows[0], ranking.case
        lead = [*Evidence][(case.graph.evidence[first, :, SUSTAINED] * OWN_WEIGHTS).argmax()]
        if incident.verdict and incident.is_spent(graph.end) and lead.row.signal != "metrics":
            return  # Only metrics come late enough to tell more of a harm that is over.
        incident.suspect, incident.lead = graph.instances[first].id, lead.name
        incident.members.add(incident.suspect)
        if course.state == State.SETTLING:  # Later windows lie wholly inside the fault, and place its start too late.
            earliest = course.detected - UNDETECTED_FOR if not incident.harms else incident.started - _METRICS_LAG
            incident.started = min(incident.started, max(ranking.onset() or incident.started, earliest))
        incident.critical |= graph.end - course.detected >= _PLAIN_FOR and is_plain_and_unseen(case, first)
        story = Story(incident.id, incident.started, course.detected, list(incident.harms.values()), incident.critical)
        incident.verdict = explain(ranking, story, self._requests, self._failures)

    def state(self) -> Stored:
        return {"open": self.open}

    def restore(self, state: Stored) -> None:
        self.open = convert(state["open"], list[Incident])
