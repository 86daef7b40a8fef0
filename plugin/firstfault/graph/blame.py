"""From the deviations of series to the evidence against each instance."""

import numpy as np

from firstfault.base.columns import Array, distinct, largest, totals
from firstfault.base.time import SECOND
from firstfault.baseline.deviation import ODD, VIEWS, Deviations, bent
from firstfault.baseline.roster import Entry
from firstfault.baseline.series import Series
from firstfault.graph.edges import blame_failed_calls, blame_nodes, blame_transit
from firstfault.graph.evidence import Evidence
from firstfault.graph.places import Places
from firstfault.graph.scores import CAPS
from firstfault.summary.summary import Channel

WARM_UP = 180 * SECOND
"""For this long, a process has just started."""
_WHILE_STARTING = np.array([*(kind.row.while_starting for kind in Evidence), 1])
_REPORTED = {Evidence.REPORTED_LATENCY: Evidence.LATENCY, Evidence.REPORTED_ERRORS: Evidence.ERRORS}
_OPERATIONS_ALIKE = 0.4
"""How far the operations of one process slow down together by chance. So many agreeing prove only so much."""


def _all_own_time(z: Array, owner: Array, size: int) -> Array:
    """A starved process is a little slower at everything, which no single operation may show."""
    operations = np.bincount(owner, minlength=size)[:, None]
    mean = totals(z, owner, size) / np.maximum(operations, 1)
    result: Array = mean.clip(0) * np.sqrt(operations / (1 - _OPERATIONS_ALIKE + _OPERATIONS_ALIKE * operations))
    return result


def blame(
    series: Series, deviations: Deviations, entries: list[Entry], places: Places, now: int
) -> tuple[Array, Array, Array, Array]:
    """The evidence and mask of each instance, the timed edges, and the deviation of each."""
    size, kinds, workload = len(entries), len(Evidence), places.workloads.codes
    watched = deviations.known & (places.owner >= 0)
    new = np.array([*(now - entry.started < WARM_UP for entry in entries), False])
    counts = np.where(new[places.owner] | new[places.peer], cold := _WHILE_STARTING.take(series.evidence), 1)
    # A job starts from nothing in each run, and uses what it needs.
    counts[np.array([*(entry.instance.job for entry in entries), False])[places.owner] & (cold < 1)] = 0
    z = (deviations.z * counts).T

    rows = np.flatnonzero(watched & (series.peer < 0))
    cells = places.owner[rows] * kinds + series.evidence[rows]
    evidence = largest(z[rows], cells, size * kinds).reshape(size, kinds, len(VIEWS))
    known = np.bincount(cells, minlength=size * kinds).reshape(size, kinds) > 0

    # Spans say whose fault a slow or failed request is, so where there are some, a metric of requests is a symptom.
    traced = np.isin(workload, workload[known[:, Evidence.OWN_TIME]])
    for reported, symptom in _REPORTED.items():
        evidence[:, symptom] = np.maximum(evidence[:, symptom], evidence[:, reported])
        evidence[traced, reported], known[traced, reported] = 0, False

    rows = np.flatnonzero(watched & (series.evidence == Evidence.OWN_TIME))
    evidence[:, Evidence.ALL_OWN_TIME] = _all_own_time(z[rows], places.owner[rows], size)
    known[:, Evidence.ALL_OWN_TIME] = known[:, Evidence.OWN_TIME]

    # Logs that stop may only be lost, and work that ends sooner may only be better. Both at once is work skipped.
    skipped = np.minimum(evidence[:, Evidence.LOG_SILENCE], 2 * evidence[:, Evidence.HASTE] - ODD)
    evidence[:, Evidence.MISSING_LOGS] = np.maximum(evidence[:, Evidence.MISSING_LOGS], skipped)
    known[:, Evidence.MISSING_LOGS] |= known[:, Evidence.LOG_SILENCE]

    # The chance of no request at all, where `missed` were due, is that of a deviation of the root of twice as many.
    rows = np.flatnonzero(watched & (series.channel == Channel.TRAFFIC))
    owner = places.owner[rows]
    missed = (np.exp(deviations.usual[rows]) - series.offset[rows] - 1).clip(0) * [entries[i].idle for i in owner]
    evidence[owner, Evidence.SILENCE], known[owner, Evidence.SILENCE] = np.sqrt(2 * missed)[:, None], True

    rows = np.flatnonzero(watched & (series.evidence == Evidence.FAILED_CALLS) & (places.target >= 0))
    if len(rows):
        blame_failed_calls(evidence, rows, z[rows], deviations.count[rows], places)
        known[np.isin(workload, places.target[rows]), Evidence.FAILED_CALLS] = True

    rows = np.flatnonzero(watched & (series.evidence == Evidence.TRANSIT) & (places.peer >= 0))
    calls, transit = np.zeros((0, 2), int), np.zeros((0, len(VIEWS)))
    if len(rows):
        first, edge = distinct(places.owner[rows], places.peer[rows])
        calls = np.column_stack([places.owner[rows[first]], places.peer[rows[first]]])
        transit = largest(z[rows], edge, len(first))
        blame_transit(evidence, calls, transit, np.bincount(edge, deviations.count[rows]))
        known[calls.ravel(), Evidence.TRANSIT] = True
        known[calls[:, 0], Evidence.TRANSIT_OUT] = known[calls[:, 1], Evidence.TRANSIT_IN] = True

    if len(places.hosts):
        blame_nodes(evidence, known, calls, transit, places)
    return bent(evidence, CAPS[:, None]).astype(np.float32), known, calls, transit
