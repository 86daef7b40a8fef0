"""Log templates that a workload had never written before."""

from collections import Counter, deque
from collections.abc import Collection, Sequence
from typing import NamedTuple

from firstfault.incidents.dossier import NewLog
from firstfault.otlp.columns import SECOND
from firstfault.otlp.instance import Instance
from firstfault.otlp.masking import WILDCARD
from firstfault.summary.quota import OTHER
from firstfault.summary.summary import COUNT, Channel, Summary

MAX_SHOWN = 8
MAX_REMEMBERED = 200_000
NEW_FOR = 3600 * SECOND
_LEVELS: dict[int, str] = {
    Channel.ERROR_LINE: "error",
    Channel.WARNING_LINE: "warning",
    Channel.UNTRACED_LINE: "info",
    Channel.WROTE: "info",
}


class _Written(NamedTuple):
    first: int
    """When its workload first wrote it."""
    instance: Instance
    level: str
    template: str
    lines: int


class Novelties:
    def __init__(self) -> None:
        self._first: dict[tuple[str, str], int] = {}
        self._began: dict[str, int] = {}
        self._written: deque[_Written] = deque(maxlen=50_000)

    def know(self, workload: str, template: str) -> None:
        """Marks a template as old."""
        self._first[workload, template] = self._began[workload] = 0

    def add(self, summary: Summary) -> None:
        if len(self._first) + len(self._began) > MAX_REMEMBERED:
            self._first, self._began = {}, {}
        now = summary.end
        for key, count in zip(summary.keys, summary.values[:, COUNT].tolist(), strict=True):
            if key.channel in _LEVELS and key.detail != OTHER and (owner := summary.instances.get(key.instance)):
                # All that a workload writes in its first tick is new to us, but not to it.
                began = self._began.setdefault(owner.workload, now)
                first = self._first.setdefault((owner.workload, key.detail), now if now > began else 0)
                if now - first < NEW_FOR:
                    self._written.append(_Written(first, owner, _LEVELS[key.channel], key.detail, int(count)))
        for instance in summary.instances.values():
            self._began.setdefault(instance.workload, now)

    def since(self, started: int, instances: Collection[str], suspect: str, earlier: Sequence[NewLog]) -> list[NewLog]:
        """What these instances have written that is new with an incident: the suspect's first, then the gravest."""
        counts = Counter[tuple[str, str, str, int]]()
        for each in self._written:
            new = each.first > started and self._first.get((each.instance.workload, each.template))
            if new and each.instance.id in instances:
                text = each.template.removeprefix(WILDCARD).strip()
                counts[each.instance.name, each.level, text, each.first] += each.lines
        found = {(each.instance, each.template): each for each in earlier}
        for (name, level, text, first), count in counts.items():
            if count > (found[name, text].count if (name, text) in found else 0):
                found[name, text] = NewLog(name, level, text, count, first / SECOND)
        order = list(_LEVELS.values())
        ranked = sorted(found.values(), key=lambda log: (log.instance != suspect, order.index(log.level), -log.count))
        return ranked[:MAX_SHOWN]
