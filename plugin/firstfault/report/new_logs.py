"""Log templates that a workload had never written before."""

from collections import Counter, deque
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from firstfault.base.columns import zipped
from firstfault.base.time import SECOND
from firstfault.conventions.instance import Instance
from firstfault.conventions.lines import ERROR, INFO, WARNING
from firstfault.incidents.wording import line_of
from firstfault.report.dossier import NewLog
from firstfault.summary.quota import OTHER
from firstfault.summary.summary import COUNT, LINE_LEVELS, Summary

MAX_SHOWN = 8
MAX_REMEMBERED = 200_000
NEW_FOR = 3600 * SECOND
_LEVELS = {ERROR: "error", WARNING: "warning", INFO: "info"}


class _Written(NamedTuple):
    first: int
    """When its workload first wrote it."""
    instance: Instance
    level: str
    template: str
    lines: int


class NewLogs:
    def __init__(self) -> None:
        self._first: dict[tuple[str, str], int] = {}
        self._began: set[str] = set()
        self._written: deque[_Written] = deque(maxlen=50_000)

    def know(self, workload: str, template: str) -> None:
        """Marks a template as old."""
        self._first[workload, template] = 0
        self._began.add(workload)

    def add(self, summary: Summary) -> None:
        if len(self._first) + len(self._began) > MAX_REMEMBERED:
            self._first, self._began = {}, set()
        if len(rows := np.flatnonzero(np.isin(summary.keys.channel, list(LINE_LEVELS)))):
            self._note(summary.take(rows))
        self._began.update(instance.workload for instance in summary.instances.values())

    def _note(self, lines: Summary) -> None:
        def first_written(template: tuple[str, str]) -> int:
            if not template[0] or template[1] == OTHER:
                return 0
            # All that a workload writes in its first tick is new to us, but not to it.
            return self._first.setdefault(template, lines.end * (template[0] in self._began))

        first = zipped(lines.workloads(), lines.keys.detail).map(first_written).array(np.int64)
        new = lines.take(rows := np.flatnonzero(lines.end - first < NEW_FOR))
        for key, count, time in zip(new.keys, new.values[:, COUNT].tolist(), first[rows].tolist(), strict=True):
            owner, level = new.instances[key.instance], _LEVELS[LINE_LEVELS[key.channel]]
            self._written.append(_Written(time, owner, level, key.detail, int(count)))

    def since(self, started: int, instances: Collection[str], suspect: str, earlier: Sequence[NewLog]) -> list[NewLog]:
        """What these instances have written that is new with an incident: the suspect's first, then the gravest."""
        counts = Counter[tuple[str, str, str, int]]()
        for each in self._written:
            new = each.first > started and self._first.get((each.instance.workload, each.template))
            if new and each.instance.id in instances:
                text = line_of(each.template)
                counts[each.instance.name, each.level, text, each.first] += each.lines
        found = {(each.instance, each.template): each for each in earlier}
        for (name, level, text, first), count in counts.items():
            if count > (found[name, text].count if (name, text) in found else 0):
                found[name, text] = NewLog(name, level, text, count, first / SECOND)
        order = list(_LEVELS.values())
        ranked = sorted(found.values(), key=lambda log: (log.instance != suspect, order.index(log.level), -log.count))
        return ranked[:MAX_SHOWN]
