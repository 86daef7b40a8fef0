"""The evidence of a stretch of trouble, gathered from its ticks."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from firstfault.base.columns import Array
from firstfault.base.time import SECOND
from firstfault.baseline.deviation import NOTABLE, NOW, ODD
from firstfault.graph.evidence import Evidence
from firstfault.graph.graph import Change, Finding, Graph
from firstfault.graph.scores import FROM_HARM, METRICS

_OLD_TROUBLE = 0.85
"""The share that is taken off evidence which was there before the trouble, and has not risen since."""
_TOO_LATE = 0.3
"""What evidence is worth that was calm until after the trouble had begun."""
_BEGINS_AT = 0.3
"""A piece of evidence begins when it passes this share of its worst."""
_EARLIER_SHARES = 0.7
"""A harm's first ticks can blame the wrong instance. So each tick that shows it as well fades them to this."""
_SEEN_AFRESH = 2.5
"""Long windows still show a fault that has ended. Evidence counts up to this many times its largest latest value."""


class Frame(NamedTuple):
    graph: Graph
    anomaly: Array
    """GSTGPT's probability for each instance."""


@dataclass(frozen=True)
class Case:
    graph: Graph
    """The last graph, with evidence of the whole stretch: the mean of NOW, and the largest of the other views."""
    anomaly: Array
    before: Array
    """(instances, kinds): how strong the evidence already was before the trouble."""
    onsets: Array
    """(instances, kinds): the seconds from the first frame until each piece of evidence stood out, or infinity."""
    frames: Sequence[Frame]

    def findings(self, instance: str) -> list[Finding]:
        """Each deviant series of an instance, at its worst, but dated by its start. The weightiest comes first."""
        seen: dict[object, list[Finding]] = defaultdict(list)
        for frame in self.frames:
            for finding in frame.graph.findings.get(instance, ()):
                seen[finding.key].append(finding)
        worst = (max(found, key=lambda each: each.z) for found in seen.values())
        dated = (
            each._replace(since=min(one.since for one in seen[each.key] if one.z >= _BEGINS_AT * each.z))
            for each in worst
        )
        return sorted(dated, key=lambda finding: -finding.weight)

    def by_kind(self, instance: str) -> list[Finding]:
        """The weightiest finding of each kind."""
        best: dict[Evidence, Finding] = {}
        return [each for each in self.findings(instance) if best.setdefault(each.evidence, each) is each]

    def within(self, scope: Array) -> "Case":
        """The case without any evidence against instances outside `scope`."""
        graph = replace(self.graph, evidence=self.graph.evidence * scope[:, None, None])
        return replace(self, graph=graph, anomaly=self.anomaly * scope)


def _latest(last: Graph, graphs: Sequence[Graph]) -> Array:
    """(ticks, instances of `last`, kinds): the NOW view of each graph, with NaN where it is masked."""
    latest = np.full((len(graphs), *last.known.shape), np.nan, np.float32)
    for tick, graph in enumerate(graphs):
        here, there = last.rows_in(graph)
        latest[tick, here] = np.where(graph.known, graph.evidence[:, :, NOW], np.nan).take(there, axis=0)
    return latest


def _timeliness(latest: Array, times: Array, earliest: int, last_onset: int) -> tuple[Array, Array]:
    """How much each piece of evidence counts, given when the trouble began, and how large it was before that."""
    first = max(int(np.searchsorted(times, earliest, "right")) - 1, 0)
    before = np.nan_to_num(latest[first]) * (times[first] <= earliest)
    # What was abnormal before, and has not risen since, is another fault's.
    lowest, rise = latest[first], np.zeros_like(before)
    for level in latest[first:]:
        rise = np.fmax(rise, level - (lowest := np.fmin(lowest, level)))
    weight = 1 - _OLD_TROUBLE * ((before - rise) / np.maximum(before, ODD)).clip(0, 1)
    # So is what was calm until too late. Metrics are spared, since they can be minutes behind.
    early = np.fmax.reduce(latest[times <= last_onset], initial=np.nan)
    in_time = np.nan_to_num(2 * early / np.maximum(np.fmax.reduce(latest), ODD), nan=1).clip(0, 1)
    in_time[:, METRICS] = 1
    return weight * (_TOO_LATE + (1 - _TOO_LATE) * in_time if times[-1] > last_onset else 1), before


def _onsets(latest: Array, times: Array) -> Array:
    """When the run of ticks began that holds each piece of evidence at its worst."""
    onsets = np.full(latest.shape[1:], np.inf)
    odd = np.fmax.reduce(latest) > ODD
    level, ticks = np.nan_to_num(latest[:, odd]), np.arange(len(times))[:, None]
    calm = (level < np.maximum(_BEGINS_AT * level.max(axis=0), NOTABLE)) & (ticks < level.argmax(axis=0))
    onsets[odd] = (times[(calm * (ticks + 1)).max(axis=0)] - times[0]) / SECOND
    return onsets


def gather(frames: Sequence[Frame], since: int, onset: tuple[int, int]) -> Case:
    """The case of the frames after `since`, for trouble that began between the two times of `onset`."""
    last, times = frames[-1].graph, np.array([frame.graph.end for frame in frames])
    latest, during = (
        _latest(last, [frame.graph for frame in frames]),
        [each for each in frames if each.graph.end > since],
    )
    evidence, anomaly = np.zeros_like(last.evidence), np.zeros(len(last.instances), np.float32)
    changes: dict[str, Change] = {}
    routines: dict[str, int] = {}
    for graph, probability in during:
        here, there = last.rows_in(graph)
        evidence[here] = np.maximum(evidence[here], graph.evidence[there])
        anomaly[here] = np.maximum(anomaly[here], probability[there])
        changes |= graph.changes
        routines |= graph.routines
    evidence = np.minimum(evidence, _SEEN_AFRESH * evidence[:, :, NOW, None])
    ticks = np.isfinite(latest[-len(during) :]).sum(axis=0)
    evidence[:, :, NOW] = np.nansum(latest[-len(during) :], axis=0) / np.maximum(ticks, 1)
    summed, top = np.zeros((len(evidence), len(FROM_HARM))), evidence[:, Evidence.HARM].max(initial=0)
    for shares in np.nan_to_num(latest[-len(during) :, :, FROM_HARM]):
        summed = summed * _EARLIER_SHARES ** min(shares.max(initial=0) / max(top, 1), 1) + shares
    evidence[:, FROM_HARM] = (summed * top / max(summed[:, FROM_HARM.index(Evidence.HARM)].max(initial=0), 1))[
        ..., None
    ]
    weight, before = _timeliness(latest, times, *onset)
    evidence *= weight[:, :, None]
    graph = replace(last, evidence=evidence, known=ticks > 0, changes=changes, routines=routines)
    return Case(graph, anomaly, before, _onsets(latest, times), during)
