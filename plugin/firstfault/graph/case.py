"""The evidence of a stretch of trouble, gathered from its ticks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from firstfault.graph.evidence import NOW, PEAK, strength
from firstfault.graph.graph import Finding, Graph
from firstfault.otlp.columns import Array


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
    """(instances,): how strong the evidence already was before the trouble."""
    frames: Sequence[Frame]

    def findings(self, instance: str) -> list[Finding]:
        """Each deviant series of an instance, at its worst."""
        worst: dict[object, Finding] = {}
        for frame in self.frames:
            for finding in frame.graph.findings.get(instance, ()):
                if finding.key not in worst or finding.z > worst[finding.key].z:
                    worst[finding.key] = finding
        return list(worst.values())

    def within(self, scope: Array) -> "Case":
        """The case without any evidence against instances outside `scope`."""
        graph = replace(self.graph, evidence=self.graph.evidence * scope[:, None, None])
        return replace(self, graph=graph, anomaly=self.anomaly * scope)


def gather(frames: Sequence[Frame], earlier: Sequence[Graph]) -> Case:
    """`earlier` are graphs from around the onset. Evidence that none of them lacks is old news, and counts half."""
    last = frames[-1].graph
    evidence, ticks = np.zeros_like(last.evidence), np.zeros(last.known.shape, np.float32)
    anomaly, changes = np.zeros(len(ticks), np.float32), {}
    for graph, probability in frames:
        here, there = last.rows_in(graph)
        evidence[here, :, NOW] += graph.evidence[there, :, NOW]
        evidence[here, :, PEAK:] = np.maximum(evidence[here, :, PEAK:], graph.evidence[there, :, PEAK:])
        ticks[here] += graph.known[there]
        anomaly[here] = np.maximum(anomaly[here], probability[there])
        changes |= graph.changes
    evidence[:, :, NOW] /= np.maximum(ticks, 1)
    before = np.full(ticks.shape, np.inf, np.float32)
    for graph in earlier:
        here, there = last.rows_in(graph)
        before[here] = np.minimum(before[here], np.where(graph.known[there], graph.evidence[there, :, NOW], np.inf))
    before[np.isinf(before)] = 0
    evidence *= 1 - 0.5 * (before / np.maximum(evidence[:, :, PEAK], 1)).clip(0, 1)[:, :, None]
    graph = replace(last, evidence=evidence, known=ticks > 0, changes=changes)
    return Case(graph, anomaly, strength(before[:, :, None])[:, 0], frames)
