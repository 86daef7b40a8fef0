"""The series that stand out, in real units, for the verdict to quote."""

from collections import defaultdict

import numpy as np

from firstfault.graph.blame import Places
from firstfault.graph.deviation import Deviations
from firstfault.graph.evidence import PEAK, Evidence, weighed
from firstfault.graph.graph import Finding
from firstfault.graph.history import SUM, History, N
from firstfault.graph.series import SHARE, TIMING, Series
from firstfault.otlp.columns import Array
from firstfault.otlp.instance import Instance

NOTABLE = 2.0
MAX_FINDINGS = 2000
PER_KIND = 2


def _onsets(rows: Array, series: Series, history: History, usual: Array) -> Array:
    """How many ticks ago each series changed: the window whose excess is the least likely to be chance."""
    n = history.recent[:, N, rows]
    excess = series.direction[rows] * (history.recent[:, SUM, rows] - n * usual)
    ticks: Array = (excess.cumsum(axis=0) / np.sqrt(np.maximum(n.cumsum(axis=0), 0.5))).argmax(axis=0) + 1
    return ticks


def findings(
    series: Series, history: History, found: Deviations, instances: list[Instance], places: Places, now: int, tick: int
) -> dict[str, list[Finding]]:
    z = found.z[PEAK]
    rows = np.flatnonzero((z > NOTABLE) & (places.owner >= 0) & (series.evidence != Evidence.TRAFFIC))
    rows = rows[np.argsort(-weighed(z[rows], series.evidence[rows]).round(6), kind="stable")[:MAX_FINDINGS]]
    since = now - tick * _onsets(rows, series, history, found.usual[rows])
    form = series.form[rows]
    observed, usual = (
        (np.exp(mean[rows], where=form == TIMING, out=mean[rows]) - (form != SHARE) * series.offset[rows]).clip(0)
        for mean in (found.mean, found.usual)
    )
    result: dict[str, list[Finding]] = defaultdict(list)
    for place, row in enumerate(rows.tolist()):
        kind, owner = Evidence(series.evidence[row]), instances[places.owner[row]]
        ends = [(owner, "")]
        if places.peer[row] >= 0:
            peer = instances[places.peer[row]]
            ends = [(owner, peer.name), (peer, owner.name)]
        elif places.target[row] >= 0:
            called = [instances[i] for i in np.flatnonzero(places.workload == places.target[row])]
            ends = [(owner, called[0].service), *((peer, owner.name) for peer in called)]
        measures = (
            float(z[row]),
            float(observed[place]),
            float(usual[place]),
            round(found.count[row]),
            int(since[place]),
        )
        for end, other in ends:
            if sum(finding.evidence == kind for finding in result[end.id]) < PER_KIND:
                result[end.id].append(Finding(kind, series.keys[row], *measures, other))
    return dict(result)
