"""Every service as it is now, beside how it usually is."""

from collections import Counter, deque
from collections.abc import Collection, Mapping

import numpy as np
from msgspec import Struct

from firstfault.base.columns import Array, distinct
from firstfault.base.time import MINUTE, SECOND
from firstfault.baseline.history import HALF_LIFE
from firstfault.baseline.roster import ALIVE
from firstfault.conventions.instance import SERVICE
from firstfault.graph.graph import Graph
from firstfault.graph.harm.flows import COLUMNS, ERRORS, RUNS, SECONDS
from firstfault.summary.summary import Channel, Summary

NOW = 2 * MINUTE
"""The present is this long, so that it holds some metrics even where those come once a minute."""
_SIGNALS = ("traces", "logs", "metrics")


class Load(Struct):
    rate: float
    """Requests a second."""
    errors: float | None
    """The share that failed or was refused."""
    latency: float | None
    """The mean, in seconds."""


class Service(Struct):
    name: str
    workload: str
    instances: int
    state: str
    """'suspect' or 'affected' in an open incident, and otherwise 'normal'."""
    now: Load | None
    usual: Load | None
    """Either is None if none of its requests are seen."""
    signals: dict[str, float]
    """For each signal, the seconds by which its latest record is older than the newest data."""


def _load(sums: Array, seconds: float) -> Load:
    runs = float(sums[RUNS])
    return Load(runs / seconds, *(float(sums[each]) / runs if runs else None for each in (ERRORS, SECONDS)))


class Overview:
    def __init__(self, tick: int) -> None:
        self._tick = tick / SECOND
        self._latest: deque[tuple[Mapping[str, Array], Collection[str]]] = deque(maxlen=max(NOW // tick, 1))
        """Each tick's requests by workload, and the workloads that were in trouble."""
        self._usual: dict[str, tuple[Array, float]] = {}
        """The fading sums of the ticks before those, and of how many they were."""
        self._heard: dict[tuple[str, int], int] = {}

    def add(self, summary: Summary, served: Mapping[str, Array], troubled: Collection[str]) -> None:
        if len(self._latest) == self._latest.maxlen:
            (oldest, held), fading = self._latest[0], 0.5 ** (1 / HALF_LIFE)
            # Trouble is noticed late, so the ticks just before it are left out too.
            for workload in oldest.keys() - {*held, *troubled}:
                sums, ticks = self._usual.get(workload, (0, 0))
                self._usual[workload] = fading * sums + oldest[workload], fading * ticks + 1
            self._usual = {workload: each for workload, each in self._usual.items() if workload in served}
        self._latest.append((served, troubled))
        workloads, signal = summary.workloads(), np.digitize(summary.keys.channel, [Channel.LINES, Channel.LEVEL])
        rows = distinct(workloads.codes, signal)[0]
        self._heard = {key: end for key, end in self._heard.items() if summary.end - end <= ALIVE}
        self._heard |= dict.fromkeys(
            zip(workloads.take(rows).tolist(), signal[rows].tolist(), strict=True), summary.end
        )

    def services(self, graph: Graph, states: Mapping[str, str]) -> list[Service]:
        """Those in trouble come first, and then the busiest. `states` has the state of each workload in trouble."""
        found = []
        for (workload, name), size in Counter(
            (i.workload, i.service) for i in graph.instances if i.role == SERVICE
        ).items():
            ticks = [served[workload] for served, _ in self._latest if workload in served]
            sums, count = self._usual.get(workload, (np.zeros(len(COLUMNS)), 0))
            now = _load(np.sum(ticks, axis=0), len(ticks) * self._tick) if ticks else None
            heard = {signal: self._heard.get((workload, number)) for number, signal in enumerate(_SIGNALS)}
            ages = {signal: (graph.end - end) / SECOND for signal, end in heard.items() if end}
            usual = _load(sums, count * self._tick) if count else None
            found.append(Service(name, workload, size, states.get(workload, "normal"), now, usual, ages))
        order = ["suspect", "affected", "normal"].index
        return sorted(found, key=lambda each: (order(each.state), -each.now.rate if each.now else 0, each.name))
