"""The instances that have been seen, and their ages."""

from dataclasses import dataclass

from firstfault.base.packing import State
from firstfault.base.time import SECOND
from firstfault.conventions.instance import NODE, SERVICE, Instance, node
from firstfault.summary.summary import Channel, Summary

ALIVE = 600 * SECOND
"""An instance stays in the graph for this long after it was last heard."""
_ROLL_CALL = 70 * SECOND
"""Instances that are first heard within this time of each other were all there from the start."""


@dataclass
class Entry:
    instance: Instance
    first: int
    seen: int
    started: int = 0
    """When it joined a system that was already being watched, or changed version. Otherwise 0."""
    replaces: str = ""
    """The version that its workload ran before, if that was another."""
    idle: int = 0
    """Ticks with traces since its last request."""


def _replaced(old: Instance, new: Instance) -> str:
    """The old one's version, if the same source now tells of another."""
    return old.version if old.version_voice == new.version_voice and old.version != new.version else ""


class Roster:
    def __init__(self) -> None:
        self.entries: dict[str, Entry] = {}

    def update(self, summary: Summary) -> None:
        now, entries = summary.end, self.entries
        arrived = [instance for instance in summary.instances.values() if instance.id not in entries]
        elders = self._elders(now) if arrived else {}
        # Several versions can run side by side for good. One more instance of such a version is no release.
        living = (each for each in entries.values() if now - each.seen < ALIVE and not each.replaces) if arrived else ()
        established = {(each.instance.workload, each.instance.version) for each in living}
        for instance in summary.instances.values():
            if entry := entries.get(instance.id):
                was, entry.instance = entry.instance, entry.instance.merged(instance)
                if replaced := _replaced(was, entry.instance):
                    entry.started, entry.replaces = now, replaced
                elif was.version_voice != entry.instance.version_voice and entry.started == entry.first:
                    # A new pod's metrics often come before its spans, which may be the first to tell its version.
                    elders = elders or self._elders(now)
                    entry.replaces = _replaced(elders.get(entry.instance.workload, entry).instance, entry.instance)
                entry.seen = now
            else:
                entry = entries[instance.id] = Entry(instance, now, now)
                if (elder := elders.get(instance.workload)) and now - elder.first > _ROLL_CALL:
                    is_new = (instance.workload, instance.version) not in established
                    entry.started, entry.replaces = now, _replaced(elder.instance, instance) * is_new
        if serving := set(summary.keys.instance.take(summary.keys.channel == Channel.REQUESTS).used()):
            for name, entry in entries.items():
                entry.idle = 0 if name in serving else entry.idle + 1

    def _elders(self, now: int) -> dict[str, Entry]:
        """The living entry that has been there the longest speaks for a workload. A job may have only dead ones."""
        known = sorted(self.entries.values(), key=lambda entry: (now - entry.seen < ALIVE, -entry.first))
        return {entry.instance.workload: entry for entry in known}

    def alive(self, now: int, called: set[str]) -> list[Entry]:
        """The instances in the graph. A workload that has gone silent stays for as long as it is `called`."""
        last: dict[str, int] = {}
        for entry in self.entries.values():
            last[entry.instance.workload] = max(last.get(entry.instance.workload, 0), entry.seen)
        alive = {
            key: entry
            for key, entry in self.entries.items()
            if (last[entry.instance.workload] if entry.instance.workload in called else now) - entry.seen < ALIVE
        }
        # A machine that sends nothing is still worth a place if it can explain several workloads at once.
        hosted: dict[str, set[str]] = {}
        for entry in alive.values():
            if entry.instance.role == SERVICE and entry.instance.node:
                hosted.setdefault(entry.instance.node, set()).add(entry.instance.workload)
        for name, workloads in hosted.items():
            if len(workloads) > 1 and len(hosted) > 1:
                alive.setdefault(f"{NODE}:{name}", Entry(node(name), now, now))
        return [alive[key] for key in sorted(alive)]

    def state(self) -> State:
        return {"entries": list(self.entries.values())}

    def restore(self, state: State) -> None:
        for fields in state["entries"]:
            entry = Entry(**fields | {"instance": Instance(*fields["instance"])})
            self.entries[entry.instance.id] = entry
