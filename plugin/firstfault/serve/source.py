"""Where the sidecar's summaries come from: its own receiver or, on a scorer, the workers."""

from collections.abc import Iterable
from typing import Protocol

from firstfault.base.packing import State
from firstfault.conventions.records import Records
from firstfault.doctor.parentage import Tracing
from firstfault.receiver.feed import Inflow
from firstfault.summary.buffer import Counts
from firstfault.summary.templates import Templates


class Source(Protocol):
    counts: Counts
    templates: Templates

    def inflow(self) -> Inflow: ...

    def tracing(self) -> Tracing: ...

    def learned(self) -> tuple[int, int]:
        """Changes whenever `state` gains something that a restart must not lose."""

    def state(self) -> State: ...

    def resume(self, state: State | None, closed: int, waiting: Iterable[Records]) -> None:
        """Goes on after a restart. `closed` is the end of the last tick, and `waiting` the records of the open ones."""
