"""What the pods of several Deployments say about each other: a name that is no service's, and a canary."""

import re
from collections import defaultdict

from firstfault.conventions.instance import Instance, standing

_TRACK = re.compile(r"(.+?)(?:-(?:(canary|preview|baseline)|primary|stable|blue|green|new|next|v\d+))?")
"""How rollout tools, and people, name the Deployments of one service. The inner group is a trial of a release."""
_VERSIONED = re.compile(r"(.+)-(v\d+)")


def track(deployment: str) -> tuple[str, bool]:
    """Its name less the track, and whether that is a trial."""
    found = _TRACK.fullmatch(deployment)
    return (found[1], bool(found[2])) if found else ("", False)


def without_shared_names(senders: list[Instance]) -> list[Instance]:
    """A name that an agent gives to unrelated Deployments is that of a Helm release, or the like."""
    guessed = [each for each in senders if each.is_pod and standing(each.voice) == 1]
    stems = defaultdict[tuple[str, str], set[str]](set)
    for each in guessed:
        stems[each.scope, each.service].add(track(each.owner)[0])
    shared = {each for each in guessed if len(stems[each.scope, each.service]) > 1}
    return [each._replace(service=each.owner) if each in shared else each for each in senders]


def without_versions(senders: list[Instance]) -> list[Instance]:
    """Deployments such as cart-v1 and cart-v2 are versions of one service, unless their pods say otherwise."""
    declared = {each.id for each in senders if each.named}

    def plain(pod: Instance) -> Instance:
        if pod.id in declared or not (found := _VERSIONED.fullmatch(pod.owner)):
            return pod
        return pod._replace(service=found[1], workload=f"{pod.scope}/{found[1]}", version=pod.version or found[2])

    return [plain(each) if each.is_pod else each for each in senders]


def with_canaries(senders: list[Instance]) -> list[Instance]:
    """The tracks of one service take the workload of the stable one, and so are compared with it."""
    pods = {each.workload: each for each in sorted(senders, key=lambda each: each.traced) if each.is_pod}
    tracks = defaultdict[tuple[str, str], list[tuple[bool, str]]](list)
    for workload, pod in pods.items():
        stem, is_trial = track(pod.owner)
        tracks[pod.scope, stem].append((is_trial, workload))
    stable = {}
    for (first_is_trial, first), *others in map(sorted, tracks.values()):
        for is_trial, workload in others if not first_is_trial else ():
            if pods[workload].service == pods[first].service if pods[workload].traced else is_trial:
                stable[workload] = pods[first]
    return [
        each._replace(workload=elder.workload, service=elder.service) if (elder := stable.get(each.workload)) else each
        for each in senders
    ]
