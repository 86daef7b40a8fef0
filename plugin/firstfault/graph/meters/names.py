"""Finds the workloads that a metric's labels name."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property

from firstfault.baseline.roster import ALIVE, Entry
from firstfault.conventions.instance import SERVICE, Instance
from firstfault.summary.summary import Summary


class Names:
    def __init__(self, entries: Mapping[str, Entry], summary: Summary) -> None:
        self._entries, self._summary = entries, summary

    @cached_property
    def members(self) -> dict[str, list[Instance]]:
        heard = {key: each.instance for key, each in self._entries.items() if self._summary.end - each.seen < ALIVE}
        members = defaultdict(list)
        for _, instance in sorted((self._summary.instances | heard).items()):
            members[instance.workload].append(instance)
        return members

    @cached_property
    def _named(self) -> dict[str, list[Instance]]:
        named = defaultdict(list)
        for first, *_ in (each for each in self.members.values() if each[0].role == SERVICE):
            for name in {first.workload.rpartition("/")[2], first.service}:
                named[name].append(first)
        return named

    def workload(self, name: str, namespace: str) -> str:
        """A host such as cart.shop.svc.cluster.local names a service and its namespace. Any other is outside."""
        host, within, *rest = *name.split("."), ""
        found = self._named.get(name) or [
            each for each in self._named.get(host, ()) if within == each.namespace or rest[:1] == ["svc"]
        ]
        near = within if within and name not in self._named else namespace
        ranked = sorted(found, key=lambda each: (each.namespace != near, -len(self.members[each.workload])))
        return ranked[0].workload if ranked else ""
