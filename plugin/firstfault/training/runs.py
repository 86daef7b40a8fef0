"""A system's graphs over time, with what is known about its incidents."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from firstfault.base.time import SECOND
from firstfault.graph.graph import Graph
from firstfault.graph.scores import detection_score
from firstfault.incidents.engine import Engine
from firstfault.incidents.labels import Label
from firstfault.models.inputs import CALM_BELOW, WINDOW_TICKS
from firstfault.models.runtime import Judge
from firstfault.offline.evaluation import Evaluation, evaluate
from firstfault.settings import Settings
from firstfault.summary.keys import Keys
from firstfault.summary.summary import Summary

UNKNOWN, NORMAL, ABNORMAL = -1, 0, 1
_AFTERMATH, _ECHO = 60 * SECOND, 300 * SECOND


@dataclass(frozen=True)
class Run:
    graphs: list[Graph]
    labels: Sequence[Label]
    """The faults. One that names nobody is a stretch about which nothing is known, and all other times are healthy."""

    @property
    def faults(self) -> list[Label]:
        return [label for label in self.labels if label.is_fault]

    def between(self, start: float, end: float) -> "Run":
        labels = [label for label in self.labels if label.start <= end and label.end > start]
        return Run([graph for graph in self.graphs if start < graph.end <= end], labels)

    def lean(self) -> "Run":
        """Without the findings, which only the wording of verdicts needs."""
        return Run([replace(graph, findings={}) for graph in self.graphs], self.labels)

    def window(self, tick: int) -> list[Graph]:
        return self.graphs[max(tick + 1 - WINDOW_TICKS, 0) : tick + 1]

    def targets(self) -> Iterator[tuple[int, int, int]]:
        """The tick, row and label of each instance that is not calm. As in the paper, a victim's label is unknown."""
        tainted: set[str] = set()
        for tick, graph in enumerate(self.graphs):
            during = [label for label in self.labels if label.start < graph.end <= label.end]
            ago = min((graph.end - label.end for label in self.labels if label.start < graph.end), default=np.inf)
            rows = np.flatnonzero(detection_score(graph.evidence) > CALM_BELOW).tolist()
            stirred = {graph.instances[row].id for row in rows}
            # Metrics and long windows go on showing a fault for a while after it ends.
            tainted = stirred if ago <= _AFTERMATH else tainted & stirred if ago <= _ECHO else set()
            for row in rows:
                instance = graph.instances[row]
                cause = any(label.names(instance.service, instance.name) for label in during)
                yield tick, row, ABNORMAL if cause else UNKNOWN if instance.id in tainted else NORMAL

    def evaluate(self, judge: Judge) -> Evaluation:
        """What `firstfault evaluate` would say, without building the graphs again."""
        graphs = {graph.end: graph for graph in self.graphs}
        engine = Engine(Settings(), judge, lambda summary: graphs[summary.end])
        return evaluate((Summary(end, {}, Keys.of([]), np.zeros((0, 5))) for end in graphs), engine, self.labels)
