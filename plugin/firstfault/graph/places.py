"""Where each series and instance sits in the graph."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from firstfault.base.columns import Array, Coded
from firstfault.baseline.series import TO_WORKLOADS, Series
from firstfault.conventions.instance import SERVICE, Instance, node


@dataclass(frozen=True)
class Places:
    """-1 is nowhere."""

    instances: list[Instance]
    workloads: Coded[str]
    index: dict[str, int]
    hosts: Array
    owner: Array
    """For each series, the row of its instance."""
    peer: Array
    """For each series of an edge, the row of the callee."""
    target: Array
    """For each series of calls, the code of the workload called."""

    @cached_property
    def _members(self) -> dict[str, list[int]]:
        members: dict[str, list[int]] = {}
        for row, instance in enumerate(self.instances):
            members.setdefault(instance.workload, []).append(row)
        return members

    def rows_of(self, workload: str) -> list[int]:
        return self._members.get(workload, [])

    @staticmethod
    def of(series: Series, instances: list[Instance]) -> "Places":
        index = {instance.id: row for row, instance in enumerate(instances)}
        workloads = Coded.of(instance.workload for instance in instances)
        codes = {workload: code for code, workload in enumerate(workloads.values)}
        rows, groups = (np.array([*(table.get(name, -1) for name in series.names), -1]) for table in (index, codes))
        nodes = {name: index.get(node(name).id) for name in {instance.node for instance in instances}}
        hosts = [
            (row, host)
            for row, instance in enumerate(instances)
            if instance.role == SERVICE and (host := nodes[instance.node]) is not None
        ]
        calls = np.isin(series.channel, TO_WORKLOADS)
        peer, target = np.where(calls, -1, rows[series.peer]), np.where(calls, groups[series.peer], -1)
        return Places(
            instances, workloads, index, np.array(hosts, int).reshape(-1, 2), rows[series.owner], peer, target
        )
