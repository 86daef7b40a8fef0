"""The system at one tick."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from firstfault.base.columns import Array, Coded
from firstfault.baseline.deviation import ODD, PEAK
from firstfault.conventions.instance import SERVICE, Instance
from firstfault.graph.evidence import Evidence
from firstfault.graph.harm.record import Ending, Harm
from firstfault.graph.relations import Relations
from firstfault.graph.scores import FROM_HARM, ranking_score, strength, weighed
from firstfault.summary.keys import Key


class Finding(NamedTuple):
    """One deviant series, in its real unit."""

    evidence: Evidence
    key: Key
    z: float
    observed: float
    usual: float
    samples: int
    since: int
    unit: str
    other: str = ""
    """The name of the instance at the other end of an edge."""
    time_left: float = 0
    """Seconds until something that is filling up is full."""

    @property
    def weight(self) -> float:
        return weighed(self.z, self.evidence)


class Change(NamedTuple):
    at: int
    replaces: str


@dataclass(frozen=True)
class Graph:
    end: int
    instances: list[Instance]
    workloads: Coded[str]
    evidence: Array
    """(instances, kinds of evidence, views), in standard deviations and never negative."""
    known: Array
    """(instances, kinds of evidence): the mask. Missing is not zero."""
    calls: Array
    """(edges, 2): caller and callee."""
    transit: Array
    """(edges, views)"""
    hosts: Array
    """(edges, 2): an instance and its node."""
    changes: dict[str, Change]
    """The instances that started, or changed version, in the last few minutes."""
    routines: dict[str, int]
    """The workloads whose deviations are excused as a routine, and the period of each."""
    findings: dict[str, list[Finding]]
    harms: list[Harm]
    ready: bool
    """Whether any signal has enough history for an incident to be raised."""
    learning: bool
    endings: dict[str, Ending] = field(default_factory=dict)

    @cached_property
    def strength(self) -> Array:
        return strength(self.evidence)

    @cached_property
    def index(self) -> dict[str, int]:
        return {instance.id: row for row, instance in enumerate(self.instances)}

    @cached_property
    def suspicion(self) -> Array:
        return ranking_score(self.evidence)

    @property
    def symptoms(self) -> Array:
        """(instances, 2): how far the failures and the latency of each one's requests are from usual."""
        return self.evidence[:, [Evidence.ERRORS, Evidence.LATENCY], PEAK]

    @cached_property
    def relations(self) -> Relations:
        is_service = np.array([instance.role == SERVICE for instance in self.instances], bool)
        return Relations(self.workloads, is_service, self.calls, self.hosts)

    def siblings(self, row: int) -> Array:
        """Whether each instance is of the same workload as this one, itself included."""
        result: Array = self.workloads.codes == self.workloads.codes[row]
        return result

    def tenants(self, row: int) -> list[int]:
        """The rows of what runs on a node."""
        result: list[int] = self.hosts[self.hosts[:, 1] == row, 0].tolist()
        return result

    def are_adjacent(self, one: int, other: int) -> bool:
        """Whether either one's workload calls the other's."""
        ends = np.sort(self.workloads.codes[self.calls])
        return bool((ends == np.sort(self.workloads.codes[[one, other]])).all(axis=1).any())

    def others_like(self, row: int) -> list[int]:
        """The rows of its siblings."""
        return [each for each in np.flatnonzero(self.siblings(row)).tolist() if each != row]

    @cached_property
    def measured(self) -> Array:
        """`known`, for only the evidence that comes from an instance's own series."""
        result: Array = self.known & ~np.isin([*Evidence], FROM_HARM)
        return result

    def answered_for(self, row: int) -> set[str]:
        """An instance's workload and, for a node, those that run on it."""
        return {self.instances[each].workload for each in (row, *self.tenants(row))}

    def abnormal_beside(self, row: int) -> Array:
        """Whether each instance is suspect enough to be called abnormal, in a case against this one."""
        result: Array = self.suspicion > max(ODD, self.suspicion[row] / 2)
        return result

    def rows_in(self, other: "Graph") -> tuple[Array, Array]:
        """The instances that both graphs have: their rows here, and their rows in `other`."""
        if self.instances == other.instances:
            return (np.arange(len(self.instances)),) * 2
        there = np.array([other.index.get(instance.id, -1) for instance in self.instances], int)
        return np.flatnonzero(there >= 0), there[there >= 0]
