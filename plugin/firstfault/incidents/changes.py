"""What changed shortly before an incident: releases, instances that came and went, and what pipelines have posted."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from firstfault.base.time import MINUTE, SECOND, format_time
from firstfault.baseline.deviation import ODD, PEAK
from firstfault.conventions.instance import SERVICE
from firstfault.graph.case import Case
from firstfault.graph.evidence import Evidence
from firstfault.summary.summary import Summary

BEFORE, AFTER = 10 * MINUTE, 30 * SECOND
"""A change within these times of the onset is told of."""
MAX_POSTED, MAX_SHOWN = 500, 4
_STEADY_TICKS, _GONE_TICKS = 12, 3
"""An instance that was heard in so many ticks running has left when it then misses that many."""


class Posted(Struct):
    """A change that a pipeline has told of."""

    at: int
    service: str
    text: str


class Change(NamedTuple):
    routine: bool
    """Whether it is of a kind that happens all day. Those are the first to be left out."""
    at: int
    service: str
    text: str

    def line(self, own: str = "") -> str:
        whose = f"{self.service}: " if self.service.casefold() not in ("", own.casefold()) else ""
        return f"{format_time(self.at, '%H:%M:%S')} {whose}{self.text}"


def _is_near(moment: int, onset: int) -> bool:
    return -BEFORE <= moment - onset <= AFTER


class Changes:
    def __init__(self, tick: int) -> None:
        self.posted: list[Posted] = []
        """It is replaced and never changed, so another thread may post."""
        self._tick, self._now = tick, 0
        self._heard: dict[str, tuple[str, int, int]] = {}
        """For each instance: its service, and the first and the last of the ticks running in which it was heard."""

    def post(self, change: Posted) -> None:
        if change not in self.posted:  # A pipeline may try again.
            self.posted = [*self.posted, change][-MAX_POSTED:]

    def add(self, summary: Summary) -> None:
        before, now, self._now = self._now, summary.end, summary.end
        for name, each in summary.instances.items():
            if each.role == SERVICE:
                _, first, last = self._heard.get(name, ("", 0, -1))
                self._heard[name] = each.service, first if last == before else now, now
        steady = _STEADY_TICKS * self._tick
        self._heard = {
            name: each
            for name, each in self._heard.items()
            if each[2] == now or (each[2] - each[1] >= steady and now - each[2] <= 2 * BEFORE)
        }

    def posted_for(self, onset: int) -> set[str]:
        """The services, in lower case, of which a change was posted for shortly before an onset."""
        return {each.service.casefold() for each in self.posted if _is_near(each.at, onset)}

    def _of_instances(self, case: Case, suspect: int) -> Iterator[tuple[int, str, str]]:
        """The time, the service, and what one instance did."""
        graph = case.graph
        for name, change in graph.changes.items():
            if (row := graph.index.get(name)) not in (None, suspect) and (each := graph.instances[row]).role == SERVICE:
                yield change.at, each.service, f"started{release(each.version, change.replaces)}"
        for row in np.flatnonzero(graph.evidence[:, Evidence.RESTARTS, PEAK] > ODD).tolist():
            found = case.by_kind(graph.instances[row].id) if row != suspect else []
            for finding in (each for each in found if each.evidence == Evidence.RESTARTS):
                yield finding.since, graph.instances[row].service, "restarted"
        going_on = {service for service, _, last in self._heard.values() if last == self._now}
        for name, (service, _, last) in self._heard.items():
            gone = self._now - last >= _GONE_TICKS * self._tick and name != graph.instances[suspect].id
            if gone and service in going_on:
                yield last, service, "stopped"

    def around(self, case: Case, suspect: int, onset: int) -> list[Change]:
        """Those near an onset, other than the suspect's own start. The likeliest to matter comes first."""
        times = defaultdict[tuple[str, str], list[int]](list)
        for moment, service, what in self._of_instances(case, suspect):
            if _is_near(moment, onset):
                times[service, what].append(moment)
        found = [Change(False, each.at, each.service, each.text) for each in self.posted if _is_near(each.at, onset)]
        for (service, what), moments in times.items():
            count = f"{len(moments)} {'other ' * (service == case.graph.instances[suspect].service)}instance"
            found.append(Change(" " not in what, min(moments), service, f"{count}{'s' * (len(moments) > 1)} {what}"))
        return sorted(found, key=lambda each: (each.routine, -each.at, each.service))


def release(version: str, replaces: str) -> str:
    return f" running {version}, after {replaces}" if version and replaces else ""
