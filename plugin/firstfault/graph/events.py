"""Kubernetes's events as evidence. A healthy pod has none, so they need no baseline."""

from collections.abc import Iterator

from msgspec import Struct, convert

from firstfault.base.packing import State
from firstfault.base.time import MINUTE, SECOND
from firstfault.baseline.deviation import ODD
from firstfault.conventions.events import SUBJECT, troubles
from firstfault.graph.evidence import Evidence
from firstfault.graph.graph import Finding
from firstfault.summary.keys import Key
from firstfault.summary.summary import COUNT, Channel, Summary

_WINDOW = 6 * MINUTE
"""Kubernetes repeats an event that goes on as seldom as every five minutes."""
_STRENGTH = 15.0
"""Enough for an incident, and less than a clear fault that spans show. Too few events only support a verdict."""


class _Run(Struct):
    """Events of one kind about one instance, with no longer break than the window."""

    key: Key
    first: int
    recent: list[tuple[int, int]]
    """The end of each tick in the window that had some, and how many."""


class Events:
    def __init__(self, accept_after: int, limit: int) -> None:
        self._accept_after, self._limit = accept_after, limit
        self._runs: dict[Key, _Run] = {}

    def update(self, summary: Summary) -> list[Finding]:
        """The strongest come last."""
        now, keys = summary.end, summary.keys
        for run in self._runs.values():
            run.recent = [each for each in run.recent if now - each[0] < _WINDOW]
        self._runs = {key: run for key, run in self._runs.items() if run.recent}
        part = summary.take((keys.channel == Channel.LEVEL) & keys.subject.test(SUBJECT.__eq__))
        for key, count in zip(part.keys, part.values[:, COUNT].tolist(), strict=True):
            if key in self._runs or len(self._runs) < self._limit:
                self._runs.setdefault(key, _Run(key, now, [])).recent.append((now, round(count)))
        return sorted(self._findings(now), key=lambda finding: finding.z)

    def _findings(self, now: int) -> Iterator[Finding]:
        for key, run in self._runs.items():
            if (trouble := troubles().get(key.detail)) and now - run.first < self._accept_after:
                count = sum(count for _, count in run.recent)
                is_fault = count >= trouble.enough and run.recent[-1][0] - run.first >= trouble.lasting * SECOND
                kind = Evidence[trouble.evidence.upper()]
                yield Finding(kind, key, _STRENGTH if is_fault else ODD, count, 0, count, run.first, "")

    def state(self) -> State:
        return {"runs": list(self._runs.values())}

    def restore(self, state: State) -> None:
        self._runs = {run.key: run for run in convert(state["runs"], list[_Run])}
