"""From the deviations of series to the evidence against each instance."""

from dataclasses import dataclass

import numpy as np

from firstfault.graph.deviation import Deviations
from firstfault.graph.evidence import ODD, PEAK, Evidence, capped
from firstfault.graph.roster import Entry
from firstfault.graph.series import NOTHING, TRAFFIC, Series
from firstfault.otlp.columns import SECOND, Array, distinct
from firstfault.otlp.instance import NODE, SERVICE
from firstfault.summary.summary import Channel

WARM_UP = 180 * SECOND
_SLOW_WHEN_NEW = [Evidence.CPU, Evidence.MEMORY, Evidence.DISK, Evidence.TASKS, Evidence.OTHER_METRIC]
_SLOW_WHEN_NEW += [Evidence.OWN_TIME, Evidence.TRANSIT, Evidence.LATENCY, Evidence.REPORTED_LATENCY]
_IS_SLOW_WHEN_NEW = np.isin([*Evidence, NOTHING], _SLOW_WHEN_NEW)
_REPORTED = {Evidence.REPORTED_LATENCY: Evidence.LATENCY, Evidence.REPORTED_ERRORS: Evidence.ERRORS}
_SHARED_BY_TENANTS = [Evidence.OWN_TIME, Evidence.ALL_OWN_TIME, Evidence.TRANSIT]


@dataclass(frozen=True)
class Places:
    """Where each series and instance sits in the graph. -1 is nowhere."""

    owner: Array
    peer: Array
    target: Array
    """For each series of calls, the workload called."""
    workload: Array
    hosts: Array

    @staticmethod
    def of(series: Series, entries: list[Entry]) -> "Places":
        index = {entry.instance.id: row for row, entry in enumerate(entries)}
        workloads: dict[str, int] = {}
        workload = np.array([workloads.setdefault(entry.instance.workload, len(workloads)) for entry in entries], int)
        rows, groups = (np.array([*(table.get(name, -1) for name in series.names), -1]) for table in (index, workloads))
        calls = (series.channel == Channel.CALLS) | (series.channel == Channel.FAILED_CALLS)
        hosts = [
            (row, index[host])
            for row, entry in enumerate(entries)
            if entry.instance.role == SERVICE and (host := f"{NODE}:{entry.instance.node}") in index
        ]
        return Places(
            rows[series.owner],
            np.where(calls, -1, rows[series.peer]),
            np.where(calls, groups[series.peer], -1),
            workload,
            np.array(hosts, int).reshape(-1, 2),
        )


def largest(z: Array, where: Array, size: int) -> Array:
    """The largest of the rows of `z` that go to each place, and at least 0."""
    result = np.zeros((size, z.shape[1]))
    for view in range(z.shape[1]):
        np.maximum.at(result[:, view], where, z[:, view])
    return result


def _total(z: Array, where: Array, size: int) -> Array:
    return np.stack([np.bincount(where, column, size) for column in z.T], axis=1)


def _agreement(z: Array, samples: Array, where: Array, size: int) -> tuple[Array, Array, Array]:
    """For each end: its worst edge, the share of its edges that agree with that one, and how many are deviant."""
    worst = largest(z, where, size)
    agrees = (z / worst[where].clip(ODD, 2 * ODD)).clip(0, 1)
    weight = (samples / (samples + 2))[:, None]
    share = _total(agrees * weight, where, size) / np.maximum(_total(weight, where, size), 1e-9)
    return worst, share, _total(((z - ODD + 1) / 2).clip(0, 1), where, size)


def _transit(evidence: Array, calls: Array, z: Array, samples: Array) -> None:
    """Blames the end that the slow edges share. Where both ends are alike, that is the callee."""
    size, (caller, callee) = len(evidence), calls.T
    for kind, end in ((Evidence.TRANSIT_OUT, caller), (Evidence.TRANSIT_IN, callee)):
        worst, share, _ = _agreement(z, samples, end, size)
        evidence[:, kind] = worst * share
    worst, share, count = _agreement(np.r_[0.9 * z, z], np.r_[samples, samples], np.r_[caller, callee], size)
    both_ways = worst * (0.5 + 0.5 * share) * (1 + 0.15 * np.log2(count.clip(1, 4)))
    # A slow proxy in front of an instance leaves its own calls alone.
    evidence[:, Evidence.TRANSIT] = np.maximum(both_ways, 0.9 * evidence[:, Evidence.TRANSIT_IN])


def _failed_calls(evidence: Array, rows: Array, z: Array, samples: Array, places: Places) -> None:
    """Blames the workload that does not answer, and most of all those of its instances that have gone silent."""
    size, workload = len(evidence), places.workload
    worst, share, _ = _agreement(z, samples, places.target[rows], size)
    silent = (evidence[:, Evidence.SILENCE] / (2 * ODD)).clip(0, 1)
    excused = largest(silent, workload, size)[workload] - silent
    called = (worst * (0.7 + 0.3 * share))[workload] * (1 - 0.5 * excused)
    worst, share, count = _agreement(z, samples, places.owner[rows], size)
    evidence[:, Evidence.FAILED_CALLS] = np.maximum(called, worst * share * (count - 1).clip(0, 1) * 1.1)


def _tenants(evidence: Array, known: Array, calls: Array, transit: Array, places: Places) -> None:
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
    row, group = distinct(host, places.workload[tenant])
    worst, share, count = _agreement(largest(slow[tenant], group, len(row)), np.ones(len(row)), host[row], size)
    odd = (slow > ODD).astype(float)
    elsewhere = (odd.sum(axis=0) - _total(odd[tenant], host, size)) / np.maximum(
        watched.sum() - np.bincount(host, minlength=size), 1
    )[:, None]
    evidence[:, Evidence.TENANTS] = 1.3 * worst * (share - elsewhere / 2).clip(0, 1) * ((count - 1) / 2).clip(0, 1)
    known[host, Evidence.TENANTS] = True


def blame(
    series: Series, deviations: Deviations, entries: list[Entry], places: Places, now: int
) -> tuple[Array, Array, Array, Array]:
    """The evidence and mask of each instance, the timed edges, and the deviation of each."""
    size, kinds = len(entries), len(Evidence)
    watched = deviations.known & (places.owner >= 0)
    # A process that has just started is slow and hungry for a while.
    new = np.array([*(now - entry.started < WARM_UP for entry in entries), False])
    excused = _IS_SLOW_WHEN_NEW.take(series.evidence) & (new[places.owner] | new[places.peer])
    z = (deviations.z * np.where(excused, 0.25, 1)).T

    rows = np.flatnonzero(watched & (series.peer < 0))
    cells = places.owner[rows] * kinds + series.evidence[rows]
    evidence = largest(z[rows], cells, size * kinds).reshape(size, kinds, 3)
    known = np.bincount(cells, minlength=size * kinds).reshape(size, kinds) > 0

    # Spans say whose fault a slow or failed request is, so where there are some, a metric of requests is a symptom.
    traced = np.isin(places.workload, places.workload[known[:, Evidence.OWN_TIME]])
    for reported, symptom in _REPORTED.items():
        evidence[:, symptom] = np.maximum(evidence[:, symptom], evidence[:, reported])
        evidence[traced, reported], known[traced, reported] = 0, False

    # A starved process is a little slower at everything, which no single operation may show.
    rows = np.flatnonzero(watched & (series.evidence == Evidence.OWN_TIME))
    operations = np.bincount(places.owner[rows], minlength=size)[:, None]
    mean = _total(z[rows], places.owner[rows], size) / np.maximum(operations, 1)
    evidence[:, Evidence.ALL_OWN_TIME] = mean.clip(0) * np.sqrt(operations / (0.6 + 0.4 * operations))
    known[:, Evidence.ALL_OWN_TIME] = known[:, Evidence.OWN_TIME]

    # Logs that stop may only be lost, and work that ends sooner may only be better. Both at once is work skipped.
    skipped = np.minimum(evidence[:, Evidence.LOG_SILENCE], 2 * evidence[:, Evidence.HASTE] - ODD)
    evidence[:, Evidence.MISSING_LOGS] = np.maximum(evidence[:, Evidence.MISSING_LOGS], skipped)
    known[:, Evidence.MISSING_LOGS] |= known[:, Evidence.LOG_SILENCE]

    rows = np.flatnonzero(watched & (series.channel == TRAFFIC))
    owner = places.owner[rows]
    missed = (np.exp(deviations.usual[rows]) - series.offset[rows] - 1).clip(0) * [entries[i].idle for i in owner]
    evidence[owner, Evidence.SILENCE], known[owner, Evidence.SILENCE] = np.sqrt(2 * missed)[:, None], True

    rows = np.flatnonzero(watched & (series.evidence == Evidence.FAILED_CALLS) & (places.target >= 0))
    if len(rows):
        _failed_calls(evidence, rows, z[rows], deviations.count[rows], places)
        known[np.isin(places.workload, places.target[rows]), Evidence.FAILED_CALLS] = True

    rows = np.flatnonzero(watched & (series.evidence == Evidence.TRANSIT) & (places.peer >= 0))
    calls, transit = np.zeros((0, 2), int), np.zeros((0, 3))
    if len(rows):
        first, edge = distinct(places.owner[rows], places.peer[rows])
        calls = np.column_stack([places.owner[rows[first]], places.peer[rows[first]]])
        transit = largest(z[rows], edge, len(first))
        _transit(evidence, calls, transit, np.bincount(edge, deviations.count[rows]))
        known[calls.ravel(), Evidence.TRANSIT] = True
        known[calls[:, 0], Evidence.TRANSIT_OUT] = known[calls[:, 1], Evidence.TRANSIT_IN] = True

    if len(places.hosts):
        _tenants(evidence, known, calls, transit, places)
    return capped(evidence, np.arange(kinds)[:, None]).astype(np.float32), known, calls, transit
