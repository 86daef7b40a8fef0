"""Who has finished and who has only just come. A table that is filling up decides by it who keeps a place."""

from collections.abc import Iterable

from firstfault.base.time import MINUTE, SECOND
from firstfault.conventions.instance import Instance

CROWDED = 0.6
"""A table that is fuller than this takes back the places of whatever has finished."""
RESERVED = 0.8
"""A table that is fuller than this takes no new workload, so that short jobs cannot crowd out a lasting service."""
RECLAIM_EVERY = 30 * SECOND
BRIEF = 2 * MINUTE
"""Whatever has sent for less than this may be a short job."""
_BRIEF_SILENCE = 90 * SECOND
"""A short job has finished after this silence. It is longer than the minute between two exports of metrics."""
_LONG_SILENCE = 10 * MINUTE
"""Anything has finished after this silence."""


class Lifetimes:
    def __init__(self) -> None:
        self._first: dict[str, int] = {}
        self._last: dict[str, int] = {}
        """Both are by instance id and by workload."""
        self._began = self._now = self._swept = 0

    def note(self, instances: Iterable[Instance], now: int) -> None:
        if now - self._now > _BRIEF_SILENCE:  # Silence from everybody says nothing about any one of them.
            self._began = now
        self._now = now = max(now, self._now)
        for instance in instances:
            for name in (instance.id, instance.workload):
                self._first.setdefault(name, now)
                self._last[name] = now
        if now - self._swept > MINUTE:
            self._last = {name: last for name, last in self._last.items() if now - last < _LONG_SILENCE}
            self._first, self._swept = {name: self._first[name] for name in self._last}, now

    def has_finished(self, name: str) -> bool:
        """`name` is an instance's id or a workload."""
        last = self._last.get(name)
        was_brief = last is not None and last - self._first[name] < BRIEF
        return self._now - max(last or 0, self._began) > (_BRIEF_SILENCE if was_brief else _LONG_SILENCE)

    def is_newcomer(self, workload: str) -> bool:
        """Those that were there from the start are not newcomers."""
        first = self._first.get(workload, self._now)
        return self._now - first < BRIEF and first - self._began > _BRIEF_SILENCE
