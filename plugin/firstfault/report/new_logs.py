"""Log templates that a workload had never written before."""

from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from firstfault.base.columns import zipped
from firstfault.base.time import SECOND
from firstfault.conventions.instance import Instance
from firstfault.conventions.lines import ERROR, INFO, WARNING
from firstfault.conventions.quoting import message_of
from firstfault.incidents.tally import NEVER_BEFORE, Tally
from firstfault.report.dossier import NewLog
from firstfault.summary.quota import OTHER
from firstfault.summary.summary import COUNT, LINE_LEVELS, Summary

MAX_SHOWN = 8
MAX_REMEMBERED = 200_000
NEW_FOR = 3600 * SECOND
_LEVELS = {ERROR: "error", WARNING: "warning", INFO: "info"}


class _Written(NamedTuple):
    first: int
    """When its workload first wrote it, or 0 for one that is not new."""
    end: int
    instance: Instance
    level: str
    template: str
    lines: int


class NewLogs:
    def __init__(self) -> None:
        self._first: dict[tuple[str, str], int] = {}
        self._began: set[str] = set()
        self._written: deque[_Written] = deque(maxlen=50_000)
        self.followed: set[str] = set()
        """The lines that open incidents list. They are counted for as long as those last."""

    def know(self, workload: str, template: str) -> None:
        """Marks a template as old."""
        self._first[workload, template] = 0
        self._began.add(workload)

    def add(self, summary: Summary) -> None:
        if len(self._first) + len(self._began) > MAX_REMEMBERED:
            self._first, self._began = {}, set()
        if len(rows := np.flatnonzero(summary.keys.among(LINE_LEVELS))):
            self._note(summary.take(rows))
        self._began.update(instance.workload for instance in summary.instances.values())

    def _note(self, lines: Summary) -> None:
        def first_written(template: tuple[str, str]) -> int:
            if not template[0] or template[1] == OTHER:
                return 0
            # All that a workload writes in its first tick is new to us, but not to it.
            return self._first.setdefault(template, lines.end * (template[0] in self._began))

        first = zipped(lines.workloads(), lines.keys.detail).map(first_written).array(np.int64)
        followed = bool(self.followed) and lines.keys.detail.test(lambda each: message_of(each) in self.followed)
        new = lines.take(rows := np.flatnonzero((lines.end - first < NEW_FOR) | followed))
        for key, count, time in zip(new.keys, new.values[:, COUNT].tolist(), first[rows].tolist(), strict=True):
            owner, level = new.instances[key.instance], _LEVELS[LINE_LEVELS[key.channel]]
            self._written.append(_Written(time, lines.end, owner, level, key.detail, int(count)))

    def since(
        self,
        started: int,
        instances: Collection[str],
        suspect: str,
        earlier: Sequence[NewLog],
        quoted: Sequence[NewLog],
    ) -> list[NewLog]:
        """What these instances have written that is new with an incident: the suspect's first, then the gravest.

        The verdict has `quoted` some lines as new. Those are listed, with the verdict's own counts.
        """
        found = {(each.instance, each.template): each for each in earlier}
        counted = {key: each.counted for key, each in found.items()}
        for each in (each for each in self._written if each.end > started and each.instance.id in instances):
            key = each.instance.name, message_of(each.template)
            is_new = each.first > started and self._first.get((each.instance.workload, each.template))
            if each.end > counted[key] if key in counted else is_new:
                old = found.get(key) or NewLog(key[0], each.level, key[1], 0, each.end / SECOND)
                found[key] = replace(old, count=old.count + each.lines, counted=each.end)
        found |= {(each.instance, each.template): each for each in quoted}
        order = list(_LEVELS.values())
        ranked = sorted(found.values(), key=lambda log: (log.instance != suspect, order.index(log.level), -log.count))
        return ranked[:MAX_SHOWN]


def as_quoted(instance: str, tallies: Iterable[Tally]) -> Iterator[NewLog]:
    """The new lines among the evidence against an instance."""
    for each in tallies:
        if (level := LINE_LEVELS.get(each.key.channel, INFO)) != INFO and each.usual < NEVER_BEFORE:
            count = round(each.observed * each.samples)
            yield NewLog(
                instance, _LEVELS[level], message_of(each.key.detail), count, each.since / SECOND, each.counted
            )
