"""The core: summaries in, incidents out. Serving, replay, evaluation and training all use it."""

import gc
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from firstfault.base.time import SECOND
from firstfault.graph.builder import GraphBuilder
from firstfault.graph.case import Frame
from firstfault.graph.graph import Graph
from firstfault.incidents.incident import Incident
from firstfault.incidents.mutes import Mutes
from firstfault.incidents.recent import Recent
from firstfault.incidents.tracker import Tracker
from firstfault.incidents.verdict import Verdict
from firstfault.models.inputs import WINDOW_TICKS
from firstfault.models.runtime import Judge
from firstfault.settings import Settings
from firstfault.summary.summary import Summary

REMEMBERED_TICKS = 48
"""The ticks that the engine remembers beyond its baselines."""


class Update(NamedTuple):
    """An incident that was opened, revised or closed."""

    verdict: Verdict
    muted: str


def _updates(incidents: list[Incident]) -> list[Update]:
    return [Update(each.verdict, each.muted) for each in incidents if each.verdict]


class Engine:
    def __init__(self, settings: Settings, judge: Judge, build: Callable[[Summary], Graph] | None = None) -> None:
        """`build` stands in for the engine's own builder, where the graphs exist already."""
        self.builder, self.judge, self.mutes = GraphBuilder(settings), judge, Mutes(settings.mutes)
        self._build = build or self.builder.build
        self.recent = Recent(REMEMBERED_TICKS, round(settings.tick * SECOND))
        self.tracker = Tracker(judge, self.recent, self.mutes, round(settings.accept_after * SECOND))
        self.graphs: deque[Graph] = deque(maxlen=WINDOW_TICKS)
        self.frames: deque[Frame] = deque(maxlen=REMEMBERED_TICKS)
        self.summary: Summary | None = None
        """The last that was learned, less what the mutes leave out."""

    def learn(self, summary: Summary) -> Graph:
        """Takes in a tick without running a model."""
        gc.collect(1)  # The last tick's few cycles hold large arrays, and are too few to set a collection off.
        self.summary = summary = self.mutes.filtered(summary)
        self.recent.add(summary)
        self.graphs.append(self._build(summary))
        return self.graphs[-1]

    def score(self) -> Frame:
        """Runs GSTGPT on the tick that was last learned."""
        self.frames.append(Frame(self.graphs[-1], self.judge.anomaly(self.graphs)))
        return self.frames[-1]

    def step(self, summary: Summary) -> list[Update]:
        self.learn(summary)
        self.score()
        return _updates(self.tracker.update(self.frames))

    def abandon(self) -> list[Update]:
        return _updates(self.tracker.abandon())
