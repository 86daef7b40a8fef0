"""Records in, one summary per tick out."""

from collections.abc import Iterator

from firstfault.otlp.columns import SECOND
from firstfault.otlp.logs import Logs
from firstfault.otlp.points import Points
from firstfault.otlp.spans import Spans
from firstfault.packing import State
from firstfault.summary.buffer import Buffer, Counts
from firstfault.summary.logs import LogRows
from firstfault.summary.metrics import MetricRows
from firstfault.summary.rows import Rows
from firstfault.summary.summary import Summary
from firstfault.summary.traces import Traces


class Summarizer:
    """A summary depends only on the records of its tick and of earlier ones, not on how they arrived."""

    def __init__(self, tick: float) -> None:
        self.counts = Counts()
        self.buffer = Buffer(round(tick * SECOND), self.counts)
        self._traces, self._logs, self._metrics = Traces(), LogRows(), MetricRows(self.counts)
        self.templates = self._logs.templates

    def close(self, until: float, keep: int = 0) -> Iterator[Summary]:
        """Closes ticks that end by `until`, oldest first, while more than `keep` records wait. Skips empty ticks."""
        if self.buffer.size <= keep:
            return
        for end in sorted(self.buffer.parts):
            if end > until or self.buffer.size <= keep:
                return
            parts, rows = self.buffer.pop(end), Rows(end)
            spans = [part for part in parts if isinstance(part, Spans)]
            traced = self._traces.summarize(spans, rows) if spans else None
            if points := [part for part in parts if isinstance(part, Points)]:
                self._metrics.summarize(points, rows)
            self._logs.summarize([part for part in parts if isinstance(part, Logs)], traced, rows)
            yield rows.summary()

    def learned(self) -> tuple[int, int]:
        """Changes whenever `state` gains something that a restart must not lose."""
        return self.templates.counts.total() + self.templates.ordinary.total(), len(self._traces.routes.known)

    def state(self) -> State:
        return {"templates": self.templates.state(), "routes": self._traces.routes.known}

    def restore(self, state: State) -> None:
        self.templates.restore(state["templates"])
        self._traces.routes.known = {route: (workload, seen) for route, (workload, seen) in state["routes"].items()}
