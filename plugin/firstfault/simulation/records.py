"""What played requests leave behind, as lists of columns."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from firstfault.base.columns import Array
from firstfault.simulation.replies import CANCELLED

Rows = list[tuple[Array, ...]]


class SpanShape(NamedTuple):
    name: str
    kind: int
    target: str
    """The route of a server span, the peer of a client span, or a queue's topic."""
    protocol: str = "http"
    """Decides which attributes the span has."""
    broker: str = ""


class Context(NamedTuple):
    """Where each of some requests is."""

    trace: Array
    span: Array
    pod: Array
    entry: int = 0
    """Which of the system's entries they came in by."""

    def take(self, rows: Array) -> "Context":
        return Context(self.trace[rows], self.span[rows], self.pod[rows], self.entry)


@dataclass
class Records:
    """The first column of every table is the trace."""

    spans: Rows = field(default_factory=list)
    """Trace, id, parent, pod, shape, start, end and reply."""
    lines: Rows = field(default_factory=list)
    """Trace, span, pod, message and time."""
    links: Rows = field(default_factory=list)
    """Trace, span, and the trace and span that it links to."""
    sent: Rows = field(default_factory=list)
    """Trace, the producer's span, queue and time, for every message, sampled or not."""
    runs: Rows = field(default_factory=list)
    """Trace, cell of `Playback.served`, duration and failure, for the runs that are yet to be counted there."""

    def extend(self, other: "Records", without: Array | None = None) -> None:
        """Adds the records of `other`, but for those of the traces in `without`."""
        for name, parts in vars(other).items():
            for part in parts:
                kept = slice(None) if without is None or not len(without) else ~np.isin(part[0], without)
                getattr(self, name).append(tuple(column[kept] for column in part))

    def cancel(self, spans: Array, time: Array) -> None:
        """Cuts short each of `spans`, and the span that answers it."""
        order = np.argsort(spans)
        for _, span, parent, _, _, start, end, reply in self.spans if len(spans) else ():
            for key in (span, parent):
                place = order[np.searchsorted(spans, key, sorter=order).clip(max=len(spans) - 1)]
                cut = (spans[place] == key) & (end > time[place])
                end[cut], reply[cut] = np.maximum(time[place], start)[cut], CANCELLED
