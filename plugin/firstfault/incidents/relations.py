"""Who can be hurt by whom."""

from collections import defaultdict

import numpy as np

from firstfault.graph.graph import Graph
from firstfault.otlp.columns import Array
from firstfault.otlp.instance import SERVICE


class Relations:
    """Calls between workloads, and the workloads on each node."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self.callers: dict[str, set[str]] = defaultdict(set)
        self.callees: dict[str, set[str]] = defaultdict(set)
        for caller, callee in graph.calls.tolist():
            self.callers[graph.instances[callee].workload].add(graph.instances[caller].workload)
            self.callees[graph.instances[caller].workload].add(graph.instances[callee].workload)

    def _closure(self, workloads: set[str], step: dict[str, set[str]]) -> set[str]:
        found, pending = set(workloads), list(workloads)
        while pending:
            new = step[pending.pop()] - found
            found |= new
            pending += new
        return found

    def _connected(self, workload: str) -> bool:
        return bool(self.callers[workload] or self.callees[workload])

    def _mask(self, workloads: set[str]) -> Array:
        return np.array([instance.workload in workloads for instance in self._graph.instances], bool)

    def _with_tenants(self, rows: list[int]) -> set[str]:
        tenant, host = self._graph.hosts.T
        return {self._graph.instances[each].workload for each in (*rows, *tenant[np.isin(host, rows)].tolist())}

    def reach(self, *rows: int) -> Array:
        """The instances that a fault here can disturb: siblings, every caller above, direct callees, and its node."""
        own, (tenant, host) = self._with_tenants(list(rows)), self._graph.hosts.T
        mask = self._mask(self._closure(own, self.callers).union(*(self.callees[workload] for workload in own)))
        mask[host[np.isin(tenant, rows)]] = True
        return mask

    def scope(self, *rows: int) -> Array:
        """The instances in which the cause of a disturbance here can lie. One without edges is never ruled out."""
        own, (tenant, host) = self._with_tenants(list(rows)), self._graph.hosts.T
        if not any(map(self._connected, own)):
            return np.ones(len(self._graph.instances), bool)
        mask = self.reach(*rows) | self._mask(self._closure(own, self.callees))
        mask |= [each.role == SERVICE and not self._connected(each.workload) for each in self._graph.instances]
        mask[host[mask[tenant]]] = True
        return mask

    def path(self, row: int, hurt: Array) -> list[int]:
        """From an instance up through its most hurt callers."""
        (caller, callee), path = self._graph.calls.T, [row]
        while True:
            visited = {self._graph.instances[each].workload for each in path}
            above = [
                each
                for each in caller[callee == path[-1]].tolist()
                if self._graph.instances[each].workload not in visited
            ]
            if not above or hurt[best := max(above, key=lambda each: hurt[each])] <= 0:
                return path
            path.append(best)
