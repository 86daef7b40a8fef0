"""Who was at the other end of a call that nobody answered."""

from collections.abc import Iterable

from firstfault.base.limits import Limits
from firstfault.conventions.instance import dependency
from firstfault.conventions.spans import Peer
from firstfault.summary.lifetimes import CROWDED, Lifetimes
from firstfault.summary.quota import EXPIRY, Quota
from firstfault.summary.rows import Rows

MAX_DEPENDENCIES = 50

Call = tuple[str, str, Peer, str]
"""The caller's workload, its operation, its peer, and the workload that answered or ''."""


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
        services = {instance.service: instance.workload for instance in sorted(rows.instances)}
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
            elif answer := answer or services.get(peer.name.partition(".")[0], ""):
                if len(self.known) < self._most:
                    self.known[route] = (answer, now)
            elif peer.name and self._dependencies.admit((caller,), peer.name, now):
                rows.instances.append(dependency(peer.name))
                answer = dependency(peer.name).workload
            # A call that cannot connect often has no address. Its operation may always have gone to one workload.
            if answer and (peer.address or peer.name) and len(self.known) < self._most:
                usual, _ = self.known.get(route := f"{caller} {operation}", (answer, now))
                self.known[route] = (usual if usual == answer else "", now)
            targets[call] = answer
        return targets
