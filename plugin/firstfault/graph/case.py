"""The evidence of a stretch of trouble, gathered from its ticks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from firstfault.graph.evidence import NOW, PEAK, strength
from firstfault.graph.graph import Change, Finding, Graph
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


def _lowest(last: Graph, graphs: Sequence[Graph]) -> Array:
    """The least that each piece of evidence was in any of `graphs`, or 0 where it was never seen."""
    lowest = np.full(last.known.shape, np.inf, np.float32)
    for graph in graphs:
        here, there = last.rows_in(graph)
        lowest[here] = np.minimum(lowest[here], np.where(graph.known[there], graph.evidence[there, :, NOW], np.inf))
    return np.where(np.isinf(lowest), 0, lowest)


def gather(frames: Sequence[Frame], before: Sequence[Graph] = (), around: Sequence[Graph] = ()) -> Case:
    """Evidence that never let up `around` the onset may be old news, and surely is if it was there `before`."""
    last = frames[-1].graph
    evidence, ticks = np.zeros_like(last.evidence), np.zeros(last.known.shape, np.float32)
    anomaly = np.zeros(len(ticks), np.float32)
    changes: dict[str, Change] = {}
    for graph, probability in frames:
        here, there = last.rows_in(graph)
        evidence[here, :, NOW] += graph.evidence[there, :, NOW]
        evidence[here, :, PEAK:] = np.maximum(evidence[here, :, PEAK:], graph.evidence[there, :, PEAK:])
        ticks[here] += graph.known[there]
        anomaly[here] = np.maximum(anomaly[here], probability[there])
        changes |= graph.changes
    evidence[:, :, NOW] /= np.maximum(ticks, 1)
    old = _lowest(last, [*before, *around])
    sure = np.where(_lowest(last, before) > 0, 0.85, 0.25)
    evidence *= 1 - (sure * (old / np.maximum(evidence[:, :, NOW], 1)).clip(0, 1))[:, :, None]
    graph = replace(last, evidence=evidence, known=ticks > 0, changes=changes)
    return Case(graph, anomaly, strength(old[:, :, None])[:, 0], frames)
