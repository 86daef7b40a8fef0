"""The scorer's side of scale-out: the workers' reports, and when a tick has enough of them."""

import threading
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from statistics import fmean

import msgspec

from firstfault.base.packing import State, decode
from firstfault.base.time import MINUTE, SECOND
from firstfault.conventions.records import Records
from firstfault.doctor.parentage import Tracing
from firstfault.errors import InputError
from firstfault.otlp.compression import inflate
from firstfault.receiver.feed import Inflow, surviving
from firstfault.settings import Settings
from firstfault.summary.buffer import Counts
from firstfault.summary.lifetimes import Lifetimes
from firstfault.summary.pooling import pool
from firstfault.summary.summary import Summary
from firstfault.summary.templates import Templates
from firstfault.v1.workers_pb2 import Receipt, WorkerReport

FORMAT = 3
STOPPING = 2**63 - 1
ROLL_CALL = 5 * SECOND
"""A worker that is silent for this long is not waited for. After a start, the scorer listens this long for them all."""
DEADLINE = 30 * SECOND
"""How long a tick waits for a slow worker, and how long a silent one counts as missing."""
BACKLOG = 10 * MINUTE
"""A tick older than this is in no hurry, and waits as long again."""
MAX_WORKERS = 1000


@dataclass
class _Tick:
    deadline: int
    parts: dict[str, bytes] = field(default_factory=dict)


@dataclass
class _Worker:
    heard: int
    through: int
    inflow: Inflow


class Coordinator:
    def __init__(self, settings: Settings, clock: Callable[[], int], take: Callable[[Summary], None]) -> None:
        self.counts, self.templates = Counts(), Templates(settings.limits, Lifetimes())
        self._take, self._tick, self._closed = take, round(settings.tick * SECOND), 0
        self.reported, self.missing = 0, 0
        """How many workers were in time for the last tick, and how many were not."""
        self._limit, self._clock = settings.limits.request, clock
        self._log_text, self._ticks = settings.log_text, dict[int, _Tick]()
        self._workers: dict[str, _Worker] = {}
        self._heard: dict[str, float] = {}
        self._throttled = self._called = 0
        self._dropped = Counter[str]()
        self._lock = threading.Lock()

    def hear(self, report: WorkerReport) -> Receipt:
        """Any thread may call it."""
        wall = self._clock()
        if report.format != FORMAT:
            raise InputError(f"the worker sends format {report.format} and the scorer reads {FORMAT}: run one release")
        if report.tick != self._tick:
            raise InputError(f"tick is {report.tick / SECOND:g} s here, and {self._tick / SECOND:g} s on the scorer")
        if report.log_text != self._log_text:
            raise InputError(f"log_text is {report.log_text} here, and {self._log_text} on the scorer".lower())
        try:
            inflow = msgspec.msgpack.decode(report.inflow, type=Inflow)
        except msgspec.MsgspecError as error:
            raise InputError(f"the report is damaged: {error}") from error
        with self._lock:
            known = self._workers.get(report.worker)
            if not known and len(self._workers) >= MAX_WORKERS:
                raise InputError(f"the scorer has {MAX_WORKERS:,} workers already")
            if not self._workers:
                self._called = wall
            self._workers[report.worker] = _Worker(wall, report.through, inflow)
            for end, data in report.summaries.items():
                if end > self._closed:
                    patience = DEADLINE if wall - end < BACKLOG else BACKLOG
                    self._ticks.setdefault(end, _Tick(wall + patience)).parts[report.worker] = data
                elif known and end > known.through:
                    self._dropped["late_summary"] += 1
            self.counts.accepted.update(inflow.received)
            self._dropped.update(inflow.dropped)
            self._throttled += inflow.throttled
            for signal, seconds in inflow.silent_for.items():
                self._heard[signal] = max(self._heard.get(signal, 0), wall - seconds * SECOND)
        return Receipt(closed=self._closed)

    def close(self) -> None:
        """Hands on every tick that is due. Workers keep their summaries until then, so a restart loses none."""
        while due := self._due():
            end, parts = due
            with surviving(self.counts):
                summaries = [Summary.restore(decode(inflate(data, "zstd", self._limit))) for data in parts]
                self._take(pool(summaries, self.templates))
            with self._lock:
                self._closed = end
                del self._ticks[end]

    def _due(self) -> tuple[int, list[bytes]] | None:
        wall = self._clock()
        with self._lock:
            self._workers = {name: each for name, each in self._workers.items() if wall - each.heard < DEADLINE}
            if not self._ticks or (end := min(self._ticks)) > wall or wall - self._called < ROLL_CALL:
                return None
            behind = [each for each in self._workers.values() if each.through < end]
            if wall < self._ticks[end].deadline and any(wall - each.heard < ROLL_CALL for each in behind):
                return None
            self.reported = sum(end <= each.through < STOPPING for each in self._workers.values())
            self.missing = len(behind)
            return end, [data for _, data in sorted(self._ticks[end].parts.items())]

    def tracing(self) -> Tracing:
        """No span reaches a scorer."""
        return Tracing(Counter(), Counter(), {})

    def learned(self) -> tuple[int, int]:
        return self.templates.learned(), 0

    def state(self) -> State:
        return {"templates": self.templates.state(), "routes": {}}

    def resume(self, state: State | None, closed: int, waiting: Iterable[Records]) -> None:
        if state:
            self.templates.restore(state["templates"])
        self._closed = closed

    def inflow(self) -> Inflow:
        """That of all the workers together."""
        wall = self._clock()
        with self._lock:
            flows = [each.inflow for each in self._workers.values() if wall - each.heard < ROLL_CALL]
            sources = {source for each in flows for source in each.arrived}
            return Inflow(
                received=dict(self.counts.accepted),
                dropped=dict(self._dropped + self.counts.dropped),
                throttled=self._throttled,
                arrived={source: fmean(each.arrived.get(source, 1) for each in flows) for source in sources},
                silent_for={signal: (wall - heard) / SECOND for signal, heard in self._heard.items()},
                wait=max((each.wait for each in flows), default=0),
            )
