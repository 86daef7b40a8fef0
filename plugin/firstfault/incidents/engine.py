"""The core: summaries in, incidents out. Serving, replay, evaluation and training all use it."""

from collections import deque
from collections.abc import Callable

from firstfault.graph.builder import GraphBuilder
from firstfault.graph.case import Frame
from firstfault.graph.graph import Graph
from firstfault.incidents.requests import Requests
from firstfault.incidents.tracker import Tracker
from firstfault.incidents.verdict import Verdict
from firstfault.models.inputs import TICKS
from firstfault.models.runtime import Judge
from firstfault.settings import Settings
from firstfault.summary.summary import Summary

MEMORY = 48
"""The ticks that the engine remembers beyond its baselines."""


class Engine:
    def __init__(self, settings: Settings, judge: Judge, build: Callable[[Summary], Graph] | None = None) -> None:
        """`build` stands in for the engine's own builder, where the graphs exist already."""
        self.builder, self.judge = GraphBuilder(settings), judge
        self._build = build or self.builder.build
        self.requests = Requests(MEMORY)
        self.tracker = Tracker(judge, self.requests)
        self.graphs: deque[Graph] = deque(maxlen=TICKS)
        self.frames: deque[Frame] = deque(maxlen=MEMORY)

    def learn(self, summary: Summary) -> Graph:
        """Takes in a tick without running a model."""
        self.requests.add(summary)
        self.graphs.append(self._build(summary))
        return self.graphs[-1]

    def score(self) -> Frame:
        """Runs GSTGPT on the tick that was last learned."""
        self.frames.append(Frame(self.graphs[-1], self.judge.anomaly(self.graphs)))
        return self.frames[-1]

    def step(self, summary: Summary) -> list[Verdict]:
        """Takes in a tick, and returns the verdicts that it opened, revised or closed."""
        self.learn(summary)
        self.score()
        return self.tracker.update(self.frames)
