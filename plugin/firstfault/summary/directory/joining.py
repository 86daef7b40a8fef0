"""Senders that are one instance, although their resources name it differently.

A sender of spans never takes another's id, because the Collector's processor knows spans by their own resource alone.
"""

from collections import defaultdict

from firstfault.conventions.instance import Clues, Instance, standing


def clues_of(sender: Instance) -> Clues:
    return sender.clues or Clues()


def _rank(sender: Instance) -> tuple[bool, bool, bool, int]:
    """The higher of two senders names both."""
    return sender.traced, sender.is_pod, sender.named, standing(sender.voice)


def _as(sender: Instance, holder: Instance) -> Instance:
    if sender[:4] == holder[:4]:
        return sender
    # Where the spans of two services come from one pod, each keeps its name.
    service = sender.service if sender.traced else holder.service
    return sender._replace(
        id=holder.id, name=holder.name, service=service, workload=holder.workload, role=holder.role, named=holder.named
    )


def _by_marks(senders: list[Instance]) -> list[Instance]:
    """A pod's or a container's own records go to the service that runs in it."""
    holders: dict[str, Instance] = {}
    for sender in sorted(senders, key=_rank):  # Of equals, the newest holds: a process may have restarted.
        holders.update(dict.fromkeys(clues_of(sender).marks, sender))
    found: dict[Instance | str, Instance] = {}
    for sender in senders:
        # Two services that name themselves can share a container.
        if not sender.traced and (sender.is_pod or not sender.named or standing(sender.voice) == 1):
            above = (holders[mark] for mark in clues_of(sender).marks if _rank(holders[mark]) > _rank(sender))
            if (holder := next(above, None)) and holder.id != sender.id:
                found[sender.id if sender.is_pod else sender] = holder
    traced = {sender.id for sender in senders if sender.traced}
    result = []
    for sender in senders:
        holder = found.get(sender) or (None if sender.id in traced else found.get(sender.id))
        result.append(_as(sender, found.get(holder.id, holder) if not holder.traced else holder) if holder else sender)
    return result


def _scopes(namesakes: list[Instance]) -> dict[str, str]:
    """Among the pods of one name and namespace, the scope that each of the others should have."""
    ranks: dict[str, tuple[bool, bool]] = {}
    clusters, nodes = dict[str, str](), defaultdict[str, set[str]](set)
    for each in namesakes:
        clusters[each.scope] = clues_of(each).cluster
        ranks[each.scope] = max(ranks.get(each.scope, (False, False)), (each.traced, bool(clusters[each.scope])))
        nodes[each.scope] |= {each.node} - {""}

    def may_be_one(scope: str, other: str) -> bool:
        apart = nodes[scope] and nodes[other] and nodes[scope].isdisjoint(nodes[other])
        return scope != other and not apart and len({clusters[scope], clusters[other]} - {""}) < 2

    moves = {}
    for scope, rank in ranks.items():
        alike = [other for other in ranks if may_be_one(scope, other)]
        if not rank[0] and len(alike) == 1 and ranks[target := alike[0]] > rank:
            moves[scope] = target
    # Pods of two clusters cannot both be the one that names no cluster.
    return {scope: target for scope, target in moves.items() if [*moves.values()].count(target) == 1}


def _by_pod_names(senders: list[Instance]) -> list[Instance]:
    """Often only some of the Collectors add the cluster's name."""
    pods = defaultdict[tuple[str, str], list[Instance]](list)
    for sender in senders:
        if sender.is_pod:
            pods[sender.namespace, sender.name].append(sender)
    moves, habits, settled = dict[str, str](), defaultdict[str, set[str]](set), set[str]()
    for namesakes in pods.values():
        scopes = _scopes(namesakes) if (several := len({each.id for each in namesakes}) > 1) else {}
        for each in namesakes:
            if each.scope in scopes:
                moves[each.id] = scopes[each.scope]
            if each.traced or several:
                settled.add(each.id)
                habits[each.workload].add(scopes.get(each.scope, each.scope))
    # A pod that has sent no span, such as one that cannot start, goes where its siblings went.
    for sender in senders if moves else ():
        if sender.is_pod and sender.id not in settled and len(habit := habits[sender.workload]) == 1:
            moves[sender.id] = min(habit)
    return [each.moved(moves[each.id]) if each.id in moves else each for each in senders]


def joined(senders: list[Instance]) -> list[Instance]:
    """Each sender with the id, name, service and workload of its instance."""
    senders = _by_pod_names(_by_marks(senders))
    holders: dict[str, Instance] = {}
    for sender in senders:
        holders[sender.id] = max(holders.get(sender.id, sender), sender, key=_rank)
    return [_as(each, holders[each.id]) for each in senders]
