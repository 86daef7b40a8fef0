"""Who was at the other end of a call that nobody answered."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from firstfault.base.limits import Limits
from firstfault.conventions.hosts import is_at, service_at
from firstfault.conventions.instance import Instance, dependency
from firstfault.conventions.spans import Peer
from firstfault.summary.lifetimes import CROWDED, Lifetimes
from firstfault.summary.quota import EXPIRY, Quota
from firstfault.summary.rows import Rows

MAX_DEPENDENCIES = 50

Call = tuple[str, str, Peer, str]
"""The caller's workload, its operation, its peer, and the workload that answered or ''."""


def _by_port(caller: str, peer: Peer) -> str:
    return f"{caller} :{peer.address.rpartition(':')[2]}"


class Routes:
    def __init__(self, limits: Limits, lifetimes: Lifetimes) -> None:
        self.known: dict[str, tuple[str, int]] = {}
        """The workload that answers each route, or '' if several do, and when the route was last used."""
        self._dependencies = Quota(lifetimes, limits.instances, MAX_DEPENDENCIES)
        self._lifetimes, self._most = lifetimes, limits.series

    def knows(self, call: tuple[str, ...]) -> bool:
        """Whether a workload's operation has been a call before."""
        return " ".join(call) in self.known

    def resolve(self, calls: Iterable[Call], rows: Rows) -> dict[Call, str]:
        """The workload called by each. A named peer that never sends a span is a dependency."""
        now, targets = rows.end, {}
        self.known = {route: use for route, use in self.known.items() if now - use[1] < 6 * EXPIRY}
        if len(self.known) > CROWDED * self._most:
            finished = self._lifetimes.has_finished
            self.known = {route: use for route, use in self.known.items() if not finished(route.partition(" ")[0])}
        services = defaultdict[str, list[Instance]](list)
        for instance in sorted(set(rows.instances)):
            services[instance.service].append(instance)
        for call in sorted(
            calls, key=lambda call: (not call[3], not any(call[2]), call)
        ):  # Answered calls teach the rest.
            caller, operation, peer, answer = call
            route = f"{caller} {peer.address or peer.name or operation}"
            if route in self.known:
                usual, used = self.known[route]
                # A route that two workloads answer stays unknown until it expires.
                self.known[route] = (usual, now) if usual and answer in ("", usual) else ("", used)
                answer = answer or usual
            elif answer := answer or self._presumed(caller, peer, services):
                if len(self.known) < self._most:
                    self.known[route] = (answer, now)
            elif peer.name and self._dependencies.admit((caller,), peer.name, now):
                rows.instances.append(dependency(peer.name))
                answer = dependency(peer.name).workload
            # A call that cannot connect often has no address. Its operation may always have gone to one workload.
            if answer and (peer.address or peer.name) and len(self.known) < self._most:
                usual, _ = self.known.get(route := f"{caller} {operation}", (answer, now))
                self.known[route] = (usual if usual == answer else "", now)
            if call[3] and peer.is_bare and len(self.known) < self._most:
                usual, _ = self.known.get(route := _by_port(caller, peer), (answer, now))
                self.known[route] = (usual if usual == answer else "", now)
            targets[call] = answer
        return targets

    def _presumed(self, caller: str, peer: Peer, services: Mapping[str, list[Instance]]) -> str:
        """The workload that a peer which has never answered must be, or ''."""
        if peer.is_bare:  # A caller that picks pods itself meets a new address with each new pod.
            return self.known.get(_by_port(caller, peer), ("", 0))[0]
        found = [each for each in services.get(service_at(peer.name)[0], ()) if is_at(peer.name, each)]
        return max(found, key=lambda each: caller.startswith(f"{each.scope}/")).workload if found else ""
