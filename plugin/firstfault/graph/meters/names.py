"""Finds the workloads that a metric's labels name."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property

from firstfault.baseline.roster import ALIVE, Entry
from firstfault.conventions.hosts import is_at, service_at
from firstfault.conventions.instance import SERVICE, Instance
from firstfault.summary.directory.deployments import track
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
            for name in {first.owner, first.service}:
                named[name].append(first)
        return named

    def workload(self, name: str, namespace: str) -> str:
        """`name` is a Deployment, a service or a host. It gives '' for one that is outside."""
        found = self._named.get(name) or self._named.get(track(name)[0])
        found = found or [each for each in self._named.get(service_at(name)[0], ()) if is_at(name, each)]
        ranked = sorted(found, key=lambda each: (each.namespace != namespace, -len(self.members[each.workload])))
        return ranked[0].workload if ranked else ""
