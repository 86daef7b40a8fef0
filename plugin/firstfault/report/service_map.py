"""The part of the system that is worth drawing."""

from collections import Counter
from collections.abc import Collection, Sequence

from firstfault.conventions.instance import NODE, Instance
from firstfault.graph.graph import Graph
from firstfault.report.dossier import Box, Map
from firstfault.report.overview import Service

MAX_BOXES, MAX_IN_OVERVIEW = 14, 30


def whole(graph: Graph, services: Sequence[Service]) -> Map:
    """The first of `services` that have any call, and as many of their dependencies as there is room for."""
    known, calls = {each.workload: each for each in graph.instances}, sorted(graph.relations.calls())
    linked, by_workload = {end for call in calls for end in call}, {each.workload: each for each in services}
    shown = [each.workload for each in services if each.workload in linked][:MAX_IN_OVERVIEW]
    shown += dict.fromkeys(callee for caller, callee in calls if caller in shown and callee not in by_workload)
    place, boxes = {each: number for number, each in enumerate(shown[:MAX_IN_OVERVIEW])}, []
    for workload in place:
        state, size = (each.state, each.instances) if (each := by_workload.get(workload)) else ("normal", 1)
        boxes.append(Box(known[workload].service, known[workload].role, state.replace("affected", "abnormal"), size, 0))
    arrows = [(place[a], place[b], False) for a, b in calls if a != b and a in place and b in place]
    return Map(boxes, arrows, len(linked | by_workload.keys()) - len(place))


def surroundings(graph: Graph, suspect: Instance, path: Sequence[str], hurt: Collection[str]) -> Map:
    """`path` is the verdict's services, and `hurt` the ids of the instances that suffer with the suspect."""
    known = {each.workload: each for each in graph.instances if each.role != NODE or each.id == suspect.id}
    known[suspect.workload] = suspect
    calls = {(caller, callee) for caller, callee in graph.relations.calls() if caller in known and callee in known}
    if suspect.role == NODE:
        calls |= {(each.workload, suspect.workload) for each in graph.instances if each.node == suspect.name}
    calls = {(caller, callee) for caller, callee in calls if caller != callee}
    chain = [suspect.workload]
    for service in path[1:]:
        chain += sorted(a for a, b in calls if b == chain[-1] and known[a].service == service)[:1]
    sizes = Counter(each.workload for each in graph.instances)
    abnormal = Counter(each.workload for each in graph.instances if each.id in hurt or each.id == suspect.id)

    # The drawing grows outwards from the path, so that it stays connected: first the hurt, then the suspect's own.
    shown, beside = dict.fromkeys(chain), {end for call in calls if suspect.workload in call for end in call}
    while len(shown) < MAX_BOXES:
        near = {end for a, b in calls if a in shown or b in shown for end in (a, b)} | set(abnormal)
        # A hub's many healthy neighbours would only bury the path.
        if len(known) > MAX_BOXES:
            near &= beside | set(abnormal)
        if not (near := (near & known.keys()) - shown.keys()):
            break
        shown[min(near, key=lambda each: (not abnormal[each], each not in beside, each))] = None

    def state(workload: str) -> str:
        if workload in chain:
            return "suspect" if workload == suspect.workload else "path"
        return "abnormal" if abnormal[workload] else "normal"

    place, steps = {each: number for number, each in enumerate(shown)}, set(zip(chain[1:], chain, strict=False))
    return Map(
        [Box(known[each].service, known[each].role, state(each), sizes[each], abnormal[each]) for each in shown],
        sorted((place[a], place[b], (a, b) in steps) for a, b in calls if a in place and b in place),
        len(known) - len(shown),
    )
