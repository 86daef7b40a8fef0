"""What the pods of several Deployments say about each other: a name that is no service's, and a canary."""

import re
from collections import defaultdict

from firstfault.conventions.instance import Instance, standing

_TRACK = re.compile(r"(.+?)(?:-(?:(canary|preview|baseline)|primary|stable|blue|green|new|next|v\d+))?")
"""How rollout tools, and people, name the Deployments of one service. The inner group is a trial of a release."""


def _track(pod: Instance) -> tuple[str, bool]:
    """The name of its Deployment less the track, and whether that is a trial."""
    found = _TRACK.fullmatch(pod.owner)
    return (found[1], bool(found[2])) if found else ("", False)


def without_shared_names(senders: list[Instance]) -> list[Instance]:
    """A name that an agent gives to unrelated Deployments is that of a Helm release, or the like."""
    guessed = [each for each in senders if each.is_pod and standing(each.voice) == 1]
    stems = defaultdict[tuple[str, str], set[str]](set)
    for each in guessed:
        stems[each.scope, each.service].add(_track(each)[0])
    shared = {each for each in guessed if len(stems[each.scope, each.service]) > 1}
    return [each._replace(service=each.owner) if each in shared else each for each in senders]


def with_canaries(senders: list[Instance]) -> list[Instance]:
    """The tracks of one service take the workload of the stable one, and so are compared with it."""
    pods = {each.workload: each for each in sorted(senders, key=lambda each: each.traced) if each.is_pod}
    tracks = defaultdict[tuple[str, str], list[tuple[bool, str]]](list)
    for workload, pod in pods.items():
        stem, is_trial = _track(pod)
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
