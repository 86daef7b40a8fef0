"""Who can be hurt by whom."""

import numpy as np

from firstfault.base.columns import Array, Coded, distinct


def _closure(reached: Array, source: Array, target: Array) -> Array:
    """`reached`, and all that the edges lead to from there."""
    reached = reached.copy()
    while len(new := target[reached[source] & ~reached[target]]):
        reached[new] = True
    return reached


class Relations:
    """Calls between workloads, and the workloads on each node. Rows are those of a graph's instances."""

    def __init__(self, workloads: Coded[str], is_service: Array, calls: Array, hosts: Array) -> None:
        self._workload, self._is_service = workloads.codes, is_service
        self._tenant, self._host = hosts.T
        ends = workloads.codes[calls]
        self._caller, self._callee = ends[distinct(*ends.T)[0]].T
        self._connected = np.bincount(ends.ravel(), minlength=len(workloads.values)) > 0
        self._names = workloads.values

    def calls(self) -> list[tuple[str, str]]:
        """Each workload that calls another, with that one."""
        return list(zip(*(Coded(end, self._names).tolist() for end in (self._caller, self._callee)), strict=True))

    def _with_tenants(self, rows: tuple[int, ...]) -> Array:
        own = np.zeros(len(self._names), bool)
        own[self._workload[[*rows, *self._tenant[np.isin(self._host, rows)].tolist()]]] = True
        return own

    def reach(self, *rows: int) -> Array:
        """The instances that a fault here can disturb: siblings, every caller above, direct callees, and its node."""
        own = self._with_tenants(rows)
        reached = _closure(own, self._callee, self._caller)
        reached[self._callee[own[self._caller]]] = True
        mask: Array = reached[self._workload]
        mask[self._host[np.isin(self._tenant, rows)]] = True
        return mask

    def below(self, *rows: int) -> Array:
        """The instances that can have caused what these do: siblings, all that they call, and the nodes of those."""
        mask: Array = _closure(self._with_tenants(rows), self._caller, self._callee)[self._workload]
        mask |= self._is_service & ~self._connected[self._workload]
        mask[self._host[mask[self._tenant]]] = True
        return mask

    def scope(self, *rows: int) -> Array:
        """The instances in which the cause of a disturbance here can lie. One without edges is never ruled out."""
        own = self._with_tenants(rows)
        if not (own & self._connected).any():
            return np.ones(len(self._workload), bool)
        mask: Array = self.reach(*rows) | self.below(*rows)
        mask[self._host[mask[self._tenant]]] = True
        return mask
