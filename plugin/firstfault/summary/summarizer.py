"""Records in, one summary per tick out."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

from firstfault.base.limits import Limits
from firstfault.base.packing import State
from firstfault.base.time import SECOND
from firstfault.conventions.logs import UNREAD, Logs
from firstfault.conventions.points import Points
from firstfault.conventions.records import Records
from firstfault.conventions.spans import Spans
from firstfault.summary.buffer import Buffer, Counts, tally
from firstfault.summary.directory.directory import Directory
from firstfault.summary.lifetimes import Lifetimes
from firstfault.summary.logs import LogRows
from firstfault.summary.losses import Losses, Source
from firstfault.summary.metrics import MetricRows
from firstfault.summary.rows import Rows
from firstfault.summary.summary import Summary
from firstfault.summary.traces import Traces


class Summarizer:
    """A summary depends only on the records of its tick and of earlier ones, not on how they arrived."""

    def __init__(self, tick: float, limits: Limits | None = None, shared: bool = False) -> None:
        """With `shared`, it gets only some of the traces, and its summaries are to be pooled."""
        self.counts, self.losses, self._limits = Counts(), Losses(), (limits := limits or Limits())
        self._lifetimes = lifetimes = Lifetimes()
        self._directory = Directory(lifetimes)
        self.buffer = Buffer(round(tick * SECOND), self.counts, limits, lifetimes, self._directory.churn)
        self._traces = Traces(limits, self.losses, lifetimes)
        self._logs = LogRows(limits, self.losses, lifetimes, shared)
        self._metrics = MetricRows(self.counts, limits, lifetimes)
        self.templates = self._logs.templates

    def close(self, until: float, keep: int = 0) -> Iterator[Summary]:
        """Closes ticks that end by `until`, oldest first, while more than `keep` records wait. Skips empty ticks."""
        if self.buffer.size <= keep:
            return
        for end in sorted(self.buffer.parts):
            if end > until or self.buffer.size <= keep:
                return
            yield self._summarize(end)

    def _summarize(self, end: int) -> Summary:
        rows, kept, parts = Rows(end), Counter[Source](), defaultdict[type, list[Any]](list)
        sent = [part for part in map(self._read, self.buffer.pop(end)) if len(part.time)]
        if self.losses:
            kept = sum(map(tally, sent), kept)
        sent, mistaken = self._directory.resolve(sent, end)
        while sent:  # Nothing else may hold the spans, which are let go once they are joined.
            parts[type(sent[0])].append(sent.pop(0))
        self._lifetimes.note({each for part in chain(*parts.values()) for each in part.instance.used()}, end)
        traced = self._traces.summarize(parts[Spans], rows) if parts[Spans] else None
        if parts[Points]:
            self._metrics.summarize(parts[Points], rows)
        self._logs.summarize(parts[Logs], traced, rows)
        if self.losses:
            self.losses.close(kept)
        summary, excess = rows.summary(self._limits.series)
        self.counts.dropped += Counter(too_many_series=excess)
        return replace(summary, mistaken=mistaken)

    def _read(self, part: Records) -> Records:
        """Lines that there was no time to parse wait with the rest, so that they count against their workload."""
        if not isinstance(part, Logs) or UNREAD not in part.line.values:
            return part
        unread = part.line.test(UNREAD.__eq__)
        self.counts.drop("log_storm", part, unread)
        for source, lines in tally(part.take(unread)).items():
            self.losses.note(source, lines, 2)
        return part.take(~unread)

    def learned(self) -> tuple[int, int]:
        """Changes whenever `state` gains something that a restart must not lose."""
        return self.templates.learned(), len(self._traces.routes.known)

    def state(self) -> State:
        routes = self._traces.routes.known
        return {"templates": self.templates.state(), "routes": routes, "directory": self._directory.state()}

    def restore(self, state: State) -> None:
        self.templates.restore(state["templates"])
        self._traces.routes.known = {route: (workload, seen) for route, (workload, seen) in state["routes"].items()}
        if directory := state.get("directory"):
            self._directory.restore(directory)
