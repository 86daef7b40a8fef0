"""What a tick shows of an open incident, and which abnormal instances are its own."""

from collections.abc import Sequence

import numpy as np

from firstfault.base.columns import Array
from firstfault.base.time import SECOND
from firstfault.baseline.deviation import ALARM, NOW, ODD, SUSTAINED
from firstfault.graph.case import Frame
from firstfault.graph.evidence import Evidence
from firstfault.graph.graph import Graph
from firstfault.graph.scores import METRICS, OWN_WEIGHTS
from firstfault.incidents.failures import Failures
from firstfault.incidents.incident import Incident, explains
from firstfault.incidents.states import Sight, State

SUSPECT_KEEPS_IT_OPEN, VICTIM_KEEPS_IT_OPEN = 0.4, 0.7
_WORSENS_BY, _WORSENS_WITHIN = ODD / 2, 4
"""A former member has new trouble if its evidence rises by this much within so many ticks."""
METRICS_LAG = 90 * SECOND
"""For this long after a fault, its metrics can still be rising."""
ECHOES_FOR = 210 * SECOND
"""For this long, the longest windows can still show a fault. Its incident may close sooner."""


def is_visible(incident: Incident, graph: Graph) -> bool:
    hurt = {harm.workload for harm in incident.harms.values()}
    if hurt and graph.known[graph.workloads.test(hurt.__contains__), Evidence.LATENCY].any():
        return True
    row = graph.index.get(incident.suspect)
    return bool(graph.known[slice(None) if row is None else graph.siblings(row), Evidence[incident.lead]].any())


def sight(incident: Incident, frame: Frame, others: Sequence[Incident], accept_after: int) -> Sight:
    (graph, anomaly), row = frame, frame.graph.index.get(incident.suspect)
    spent = incident.is_spent(graph.end)
    taken = {row for each in others if each.harmed == graph.end for row in each.owners(graph)}
    return Sight(
        suspect_abnormal=row is not None and bool(anomaly[row] >= SUSPECT_KEEPS_IT_OPEN),
        in_the_same_way=row is not None
        and not incident.harms
        and bool(graph.evidence[row, Evidence[incident.lead], NOW] > ODD),
        victim_abnormal=not spent and bool((anomaly[incident.is_among(graph)] >= VICTIM_KEEPS_IT_OPEN).any()),
        visible=is_visible(incident, graph),
        harm=incident.harmed == graph.end,
        returned=incident.returned == graph.end,
        superseded=spent and row in taken,
        learned=incident.was_learned(accept_after),
    )


def _touched(incident: Incident, graph: Graph) -> Array:
    """Its members, and the workloads through which it did harm."""
    result: Array = incident.is_among(graph) | graph.workloads.test(incident.passes_through)
    return result


def echoes(incident: Incident, frames: Sequence[Frame]) -> Array:
    """The members of a calmed incident that are getting no worse. Their long windows still show its fault."""
    graph, earlier = frames[-1].graph, frames[-min(len(frames), _WORSENS_WITHIN)].graph
    (here, there), rise = graph.rows_in(earlier), graph.evidence[:, :, SUSTAINED].copy()
    rise[here] -= earlier.evidence[there, :, SUSTAINED]
    if graph.end - (incident.harmed or incident.course.active) <= METRICS_LAG:
        rise[:, METRICS] = 0
    result: Array = _touched(incident, graph) & ((rise * OWN_WEIGHTS).max(axis=1) < _WORSENS_BY)
    return result


def claim(incident: Incident, frames: Sequence[Frame], abnormal: Array, failures: Failures) -> Array:
    """The abnormal instances that the incident explains."""
    graph, anomaly = frames[-1]
    claimed: Array = incident.is_among(graph) & abnormal
    if (row := graph.index.get(incident.suspect)) is None:
        return claimed
    if incident.is_spent(graph.end):
        return echoes(incident, frames) | (graph.siblings(row) & incident.course.state.is_showing)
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


def possible_causes(incident: Incident, graph: Graph, others: Sequence[Incident]) -> Array:
    """The instances that can be its cause."""
    scope = graph.relations.scope(*(graph.index[each] for each in incident.members if each in graph.index))
    if owners := incident.owners(graph):
        scope = graph.relations.below(*owners) | (graph.workloads.test(incident.passes_through) & scope)
    for other in others:
        rival = other is not incident and other.course.is_fresh(graph.end) and other.suspect != incident.suspect
        if rival and (row := graph.index.get(other.suspect)) is not None and row not in owners:
            scope[row] = False
    if incident.course.state != State.SETTLING:  # A later fault elsewhere must not take over this one's verdict.
        scope &= incident.is_among(graph)
    return scope
