"""One incident per fault: who belongs to it. `states` decides how long it lasts, and `revision` what it says."""

from collections.abc import Sequence

import numpy as np
from msgspec import convert
from msgspec.structs import replace

from firstfault.base.columns import Array
from firstfault.base.packing import State as Stored
from firstfault.base.time import format_time
from firstfault.baseline.deviation import SUSTAINED
from firstfault.graph.case import Frame
from firstfault.graph.graph import Graph
from firstfault.incidents import states
from firstfault.incidents.explain import (
    incident_id,
)
from firstfault.incidents.incident import Incident, explains
from firstfault.incidents.mutes import Mutes
from firstfault.incidents.reach import ECHOES_FOR, claim, echoes, sight
from firstfault.incidents.recent import Recent
from firstfault.incidents.revision import Reviser
from firstfault.incidents.states import Sight, State
from firstfault.models.runtime import Judge

OPENS_AT_ONCE, OPENS = 0.97, 0.9
"""The anomaly probabilities that open an incident in one tick, and in two ticks running."""


def _confirmed(frames: Sequence[Frame]) -> Array:
    (graph, anomaly), before = frames[-1], np.zeros(len(frames[-1].anomaly))
    if len(frames) > 1 and (anomaly >= OPENS).any():
        here, there = graph.rows_in(frames[-2].graph)
        before[here] = frames[-2].anomaly[there]
    result: Array = (anomaly >= OPENS_AT_ONCE) | (np.minimum(anomaly, before) >= OPENS)
    return result


class Tracker:
    def __init__(self, judge: Judge, recent: Recent, mutes: Mutes, accept_after: int) -> None:
        self.open: list[Incident] = []
        self._echoing: list[Incident] = []
        self.reviser, self._failures, self._mutes = Reviser(judge, recent), recent.failures, mutes
        self._accept_after = accept_after

    def update(self, frames: Sequence[Frame]) -> list[Incident]:
        """Takes in the newest of `frames`, and returns the incidents that it opened, revised or closed."""
        graph, changed = frames[-1].graph, []
        abnormal = _confirmed(frames) & graph.ready
        self._assign(graph, abnormal)
        self.reviser.begin(graph.end)
        self._echoing = [each for each in self._echoing if graph.end - each.course.active <= ECHOES_FOR]
        for incident in self._echoing:
            abnormal &= ~echoes(incident, frames)
        for incident in list(self.open):
            course = incident.course = states.advanced(
                incident.course, sight(incident, frames[-1], self.open, self._accept_after), graph.end
            )
            if course.state.is_showing:
                changed.append(self._grow(incident, frames, abnormal))
                continue
            self.reviser.note_calm(incident, graph)
            if course.is_fresh(graph.end):
                abnormal &= ~claim(incident, frames, abnormal, self._failures)
            abnormal &= ~echoes(incident, frames)
            if course.state.is_closed:
                changed.append(self._close(incident))
                self._echoing.append(incident)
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
                if self.reviser.is_aftermath(harm):
                    continue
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
        self.reviser.revise(incident, frames, self.open)
        if incident.suspect != suspect:  # A deeper suspect explains more.
            abnormal &= ~claim(incident, frames, abnormal, self._failures)
        if self._mutes and not told:  # Once people have been told, they must also hear of the end.
            incident.muted = self._mutes.reason(self.reviser.case(frames, incident), incident.suspect)
        return incident

    def state(self) -> Stored:
        return {"open": self.open}

    def restore(self, state: Stored) -> None:
        self.open = convert(state["open"], list[Incident])
