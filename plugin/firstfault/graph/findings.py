"""The series that stand out, in real units, for the verdict to quote."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np

from firstfault.base.columns import Array
from firstfault.baseline.baselines import Baselines
from firstfault.baseline.deviation import NOTABLE, PEAK, Deviations, bent
from firstfault.baseline.history import SUM, TINY, History, N
from firstfault.baseline.series import METRIC, SHARE, TIMING, Series
from firstfault.baseline.usual import SOME
from firstfault.graph.evidence import Evidence
from firstfault.graph.graph import Finding
from firstfault.graph.places import Places
from firstfault.summary.keys import Key

PER_KIND = 2
"""The most findings of one kind against one instance."""


def _since_onset(rows: Array, series: Series, history: History, usual: Array) -> tuple[Array, Array, Array]:
    """How many ticks ago each series changed, and its samples and their mean since then.

    That is the window whose excess is the least likely to be chance.
    """
    n, total = history.recent[:, N, rows].cumsum(axis=0), history.recent[:, SUM, rows].cumsum(axis=0)
    age = (series.direction[rows] * (total - n * usual) / np.sqrt(np.maximum(n, SOME))).argmax(axis=0)
    n, total = (each[age, np.arange(len(rows))] for each in (n, total))
    return age + 1, n, total / np.maximum(n, TINY)


def findings(
    baselines: Baselines, found: Deviations, places: Places, unit: Callable[[Key], str], most: int
) -> dict[str, list[Finding]]:
    series, history, instances = baselines.series, baselines.history, places.instances
    z = found.z[PEAK]
    rows = np.flatnonzero((z > NOTABLE) & (places.owner >= 0) & (series.evidence != Evidence.TRAFFIC))
    weights = bent(z[rows], series.cap[rows]) * series.weight[rows]
    rows = rows[np.argsort(-weights.round(6), kind="stable")[:most]]
    (ticks, samples, mean), form = _since_onset(rows, series, history, found.usual[rows]), series.form[rows]
    # A window that reaches back before the change understates it. A metric is already at its worst sample.
    fresh = (form != METRIC) & (samples > 0) & (series.direction[rows] * (mean - found.mean[rows]) > 0)
    since, samples = baselines.end - baselines.tick * ticks, np.where(fresh, samples, found.count[rows])
    observed, usual = (
        (np.exp(each, where=form == TIMING, out=each) - (form != SHARE) * series.offset[rows]).clip(0)
        for each in (np.where(fresh, mean, found.mean[rows]), found.usual[rows])
    )
    result: dict[str, list[Finding]] = defaultdict(list)
    for place, row in enumerate(rows.tolist()):
        kind, owner = Evidence(series.evidence[row]), instances[places.owner[row]]
        ends = [(owner, "")]
        if places.peer[row] >= 0:
            peer = instances[places.peer[row]]
            ends = [(owner, peer.title), (peer, owner.title)]
        elif places.target[row] >= 0:
            called = [instances[i] for i in np.flatnonzero(places.workloads.codes == places.target[row])]
            ends = [(owner, called[0].service), *((peer, owner.title) for peer in called)]
        measures = (
            float(z[row]),
            float(observed[place]),
            float(usual[place]),
            round(samples[place]),
            int(since[place]),
            unit(series.keys[row]),
        )
        for end, other in ends:
            if sum(finding.evidence == kind for finding in result[end.id]) < PER_KIND:
                result[end.id].append(Finding(kind, series.keys[row], *measures, other))
    return dict(result)
