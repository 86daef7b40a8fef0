"""Tells telemetry that is lost from a rollout, a scale-down or a service that was retired."""

from collections import Counter, defaultdict
from collections.abc import Mapping

from firstfault.base.time import MINUTE
from firstfault.baseline.coverage.answers import Answers
from firstfault.baseline.coverage.sources import LEAST_PATIENCE, Source
from firstfault.conventions.instance import NODE, SERVICE

RETIRED = 5 * MINUTE
"""After this silence, a service that nobody calls has been retired, and a node's pods have gone with their node."""
SCALED_DOWN = 10 * MINUTE
"""After this silence, many instances that left at once have been scaled down."""
_MANY = 0.25
"""The share of all instances that is many."""
GIVEN_UP = 24 * 60 * MINUTE
"""A service that is still called, or most of the system, is missed for this long."""


def _unreplaced(members: list[Source], silent: set[str]) -> list[Source]:
    """The silent instances of a workload in whose place no other has started."""
    if not (gone := [each for each in members if each.instance.id in silent]):
        return []
    since = max(min(each.last for each in gone) - RETIRED, min(each.first for each in gone) + LEAST_PATIENCE / 2)
    return gone[sum(each.first > since for each in members if each.instance.id not in silent) :]


class Absences:
    """What is known at one tick about the instances that have `overdue` signals."""

    def __init__(self, sources: Mapping[str, Source], overdue: Mapping[str, list[str]], now: int) -> None:
        self._overdue, self._now = overdue, now
        self.silent = {key for key, signals in overdue.items() if sources[key].is_silent(signals)}
        heard = [source for key, source in sources.items() if key not in self.silent]
        self._hosts = {source.instance.node for source in heard}
        self._sending = {
            (source.instance.workload, signal)
            for source in heard
            for signal in source.streams
            if signal not in overdue.get(source.instance.id, ())
        }
        workloads: dict[str, list[Source]] = defaultdict(list)
        for source in sources.values():
            if source.instance.role == SERVICE:
                workloads[source.instance.workload].append(source)
        steady = [each for members in workloads.values() for each in members if each.is_steady]
        gone = [each.instance for members in workloads.values() for each in _unreplaced(members, self.silent)]
        self._unreplaced, self._many = {each.id for each in gone}, len(gone) > max(1, _MANY * len(steady))
        self._left_on = Counter(each.node for each in gone if each.node and each.node not in self._hosts)
        dark = {each.instance.workload for each in steady if self._is_dark(each)}
        self._most = dark if len(dark) > max(1, len({each.instance.workload for each in steady}) / 2) else set()

    def _is_dark(self, source: Source) -> bool:
        """Whether it has lost a signal that no sibling sends either."""
        instance = source.instance
        return any((instance.workload, each) not in self._sending for each in self._overdue.get(instance.id, ()))

    def _serves_unseen(self, source: Source, answers: Answers | None) -> bool:
        key, workload = source.instance.id, source.instance.workload
        if not answers or "traces" not in self._overdue[key]:
            return False
        if (workload, "traces") not in self._sending:
            return answers.last_called > source.streams["traces"].last + LEAST_PATIENCE / 2
        return answers.too_few and (key in self._unreplaced or key not in self.silent)

    def missed_for(self, source: Source, signal: str, answers: Answers | None, accept_after: int) -> int:
        """For how long after it was last heard an overdue signal counts as missing."""
        instance, stream = source.instance, source.streams[signal]
        if instance.role == NODE and instance.name not in self._hosts:
            return 0
        if self._serves_unseen(source, answers) or instance.workload in self._most:
            return GIVEN_UP
        if instance.role == NODE or source.is_working(self._now):
            return max(min(accept_after, stream.last - stream.first), RETIRED)
        if instance.id in self._unreplaced and self._many:
            return SCALED_DOWN
        with_its_node = instance.id in self._unreplaced and self._left_on[instance.node] > 1
        return RETIRED if with_its_node or (instance.workload, signal) not in self._sending else 0
