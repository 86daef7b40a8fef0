"""Evidence that lies between instances: which end of a slow or failing edge is at fault, or which node."""

import numpy as np

from firstfault.base.columns import Array, distinct, largest, totals
from firstfault.baseline.deviation import ODD, PEAK
from firstfault.baseline.history import TINY
from firstfault.conventions.instance import QUEUE, Instance
from firstfault.graph.evidence import Evidence
from firstfault.graph.graph import Finding
from firstfault.graph.places import Places

_HALF_VOTE = 2
"""An edge with this many samples has half a vote on whether its end is at fault."""
_CALLEE_FIRST = 0.9
"""Where both ends of a slow edge look alike, the caller's evidence is cut to this share."""
_LONE_SLOW_EDGE = 0.5
"""What the slowest edge of an instance is worth when none of its other edges agree."""
_EACH_DOUBLING, _MOST_EDGES = 0.15, 4
"""Twice as many slow edges add this share, up to this many edges."""
_ONLY_INBOUND = 0.9
"""A slow proxy in front of an instance leaves its own calls alone, so its inbound edges alone are worth this much."""

_LONE_CALLER = 0.7
"""What one caller's failed calls are worth against a workload whose other callers succeed."""
_STILL_SERVING = 0.9
"""The share of the blame that an instance is spared when a sibling has gone silent and it has not."""
_CANNOT_REACH_ANYONE = 1.1
"""A caller whose calls to several workloads all fail outweighs each of those workloads by this much."""

_NODE_FIRST = 1.3
"""A node outweighs each of its slow tenants by this much, since it explains them all."""
_TENANTS_NEEDED = 3
"""A node gets all of the blame when this many of its workloads are slow, and none for one."""
_SHARED_BY_TENANTS = [Evidence.OWN_TIME, Evidence.ALL_OWN_TIME, Evidence.TRANSIT]


def _agreement(z: Array, samples: Array, where: Array, size: int) -> tuple[Array, Array, Array]:
    """For each end: its worst edge, the share of its edges that agree with that one, and how many are deviant."""
    worst = largest(z, where, size)
    agrees = (z / worst[where].clip(ODD, 2 * ODD)).clip(0, 1)
    weight = (samples / (samples + _HALF_VOTE))[:, None]
    share = totals(agrees * weight, where, size) / np.maximum(totals(weight, where, size), TINY)
    return worst, share, totals(((z - ODD + 1) / 2).clip(0, 1), where, size)


def _at_least(least: float, share: Array) -> Array:
    return least + (1 - least) * share


def blame_transit(evidence: Array, calls: Array, z: Array, samples: Array) -> None:
    """Blames the end that the slow edges share."""
    size, (caller, callee) = len(evidence), calls.T
    for kind, end in ((Evidence.TRANSIT_OUT, caller), (Evidence.TRANSIT_IN, callee)):
        worst, share, _ = _agreement(z, samples, end, size)
        evidence[:, kind] = worst * share
    worst, share, count = _agreement(np.r_[_CALLEE_FIRST * z, z], np.r_[samples, samples], np.r_[caller, callee], size)
    both_ways = worst * _at_least(_LONE_SLOW_EDGE, share) * (1 + _EACH_DOUBLING * np.log2(count.clip(1, _MOST_EDGES)))
    evidence[:, Evidence.TRANSIT] = np.maximum(both_ways, _ONLY_INBOUND * evidence[:, Evidence.TRANSIT_IN])


def blame_failed_calls(evidence: Array, rows: Array, z: Array, samples: Array, places: Places) -> None:
    """Blames the workload that does not answer, and most of all those of its instances that have gone silent."""
    size, workload = len(evidence), places.workloads.codes
    worst, share, _ = _agreement(z, samples, places.target[rows], size)
    silent = (evidence[:, Evidence.SILENCE] / ODD - 0.5).clip(0, 1)
    excused = largest(silent, workload, size)[workload] - silent
    called = (worst * _at_least(_LONE_CALLER, share))[workload] * (1 - _STILL_SERVING * excused)
    worst, share, count = _agreement(z, samples, places.owner[rows], size)
    cut_off = worst * share * (count - 1).clip(0, 1) * _CANNOT_REACH_ANYONE
    evidence[:, Evidence.FAILED_CALLS] = np.maximum(called, cut_off)


def blame_nodes(evidence: Array, known: Array, calls: Array, transit: Array, places: Places) -> None:
    """Blames a node when most of what runs on it is slow, and most of what runs elsewhere is not."""
    watched = known[:, _SHARED_BY_TENANTS].sum(axis=1) > 0
    tenant, host = places.hosts[watched[places.hosts[:, 0]]].T
    # One pod with a slow network makes all its neighbours' edges slow, and that is no sign against their node.
    size, worst_end = len(evidence), evidence[:, Evidence.TRANSIT, PEAK].argmax()
    apart = (calls != worst_end).all(axis=1)
    network = largest(np.tile(transit[apart], (2, 1)), calls[apart].T.ravel(), size)
    network[worst_end] = np.inf
    slow = evidence[:, [Evidence.OWN_TIME, Evidence.ALL_OWN_TIME]].max(axis=1)
    slow = np.maximum(slow, np.minimum(evidence[:, Evidence.TRANSIT], network))
    row, group = distinct(host, places.workloads.codes[tenant])
    worst, share, count = _agreement(largest(slow[tenant], group, len(row)), np.ones(len(row)), host[row], size)
    odd, others = (slow > ODD).astype(float), np.maximum(watched.sum() - np.bincount(host, minlength=size), 1)
    elsewhere = (odd.sum(axis=0) - totals(odd[tenant], host, size)) / others[:, None]
    enough = ((count - 1) / (_TENANTS_NEEDED - 1)).clip(0, 1)
    evidence[:, Evidence.TENANTS] = _NODE_FIRST * worst * (share - elsewhere / 2).clip(0, 1) * enough
    known[host, Evidence.TENANTS] = True


def blame_consumers(
    evidence: Array, known: Array, findings: dict[str, list[Finding]], links: Array, instances: list[Instance]
) -> None:
    """A queue's lag counts against those who take from it, and first against one that its labels name."""
    for row in np.flatnonzero(evidence[:, Evidence.QUEUE_LAG].any(axis=1)).tolist():
        queue, consumers = instances[row], links[links[:, 0] == row, 1].tolist()
        if queue.role == QUEUE and consumers:
            found = [
                e._replace(other=queue.name) for e in findings.pop(queue.id, ()) if e.evidence == Evidence.QUEUE_LAG
            ]
            named = [each for each in consumers if any(instances[each].service in one.key.detail for one in found)]
            for each in named or consumers:
                evidence[each, Evidence.QUEUE_LAG] = evidence[[each, row], Evidence.QUEUE_LAG].max(axis=0)
                known[each, Evidence.QUEUE_LAG] = True
                findings[instances[each].id] = [*findings.get(instances[each].id, ()), *found]
            evidence[row] = 0
