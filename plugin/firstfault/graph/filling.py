"""Disks and memories that will run out, or just have."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from firstfault.base.columns import zipped
from firstfault.base.time import HOUR, MINUTE, SECOND
from firstfault.baseline.history import TINY
from firstfault.baseline.ledger import Ledger
from firstfault.conventions.capacities import PARTS, capacities, part_of
from firstfault.conventions.instance import is_node
from firstfault.graph.evidence import Evidence
from firstfault.graph.graph import Finding
from firstfault.summary.keys import Key
from firstfault.summary.summary import TOTAL, WEIGHT, Channel, Summary


class _Scale(NamedTuple):
    step: int
    """The least time between two of the points that are kept."""
    least_full: float
    within: int
    """It is a warning when the rise over the points would fill the rest within this time."""


_SCALES = (_Scale(25 * SECOND, 0.7, 10 * MINUTE), _Scale(10 * MINUTE, 0.8, 4 * HOUR))
_POINTS, _RISES = 8, 4
"""Of the points that are kept, so many in a row must each be above the one before. One leap is no trend."""
_FULL, _WAS_NOT = 0.98, 0.9
"""A disk or a node's memory that is this full, and was not as full as that a moment ago, has run out.

A process's memory is often meant to be full.
"""
_FRESH = 150 * SECOND
_STRENGTH = 15.0
"""A forecast has no deviation. This one is enough for a warning, and less than any clear fault."""


class Filling:
    def __init__(self, limit: int) -> None:
        points = (len(_SCALES), _POINTS)
        self.ledger = Ledger(
            limit, {"parts": (len(PARTS),), "has": (len(PARTS),), "full": points, "time": points, "disk": ()}
        )

    def _note(self, summary: Summary) -> None:
        keys, s = summary.keys, self.ledger
        part = summary.take(
            (keys.channel == Channel.LEVEL) & keys.subject.test(lambda name: name.partition("\t")[0] in capacities())
        )
        found = zipped(part.keys.subject, part.keys.detail).map(part_of)
        part, found = part.take(kept := found.test(lambda each: each[0])), found.take(kept).compacted()
        what, labels = (
            found.map(lambda each: f"{each[0].evidence} {each[0].title}" if each[0] else ""),
            found.map(lambda e: e[1]),
        )
        rows = s.rows(summary.end, part.keys.instance, what, labels)
        at = rows[rows >= 0], found.map(lambda each: each[0] and each[0].column).array(int)[rows >= 0]
        s["parts"][at], s["has"][at] = (part.values[:, TOTAL] / part.values[:, WEIGHT])[rows >= 0], 1
        s["disk"][at[0]] = (what.test(lambda name: name.startswith("disk")) | part.keys.instance.test(is_node))[
            rows >= 0
        ]

    def update(self, summary: Summary) -> Iterator[Finding]:
        self._note(summary)
        s, now = self.ledger, summary.end
        (used, free, limit, share), has = s["parts"].T, s["has"].T > 0
        size = np.where(has[2], limit, used + free)
        full = np.where(has[3], share, np.where(has[0], used, size - free) / np.maximum(size, TINY))
        measured = (has[3] | ((has[:3].sum(axis=0) > 1) & (size > 0))) & (now - s["seen"] < _FRESH)
        told = np.zeros(len(full), bool)
        for scale, levels, times in zip(_SCALES, s["full"].swapaxes(0, 1), s["time"].swapaxes(0, 1), strict=True):
            due = measured & (s["seen"] == now) & (now - times[:, 0] >= scale.step)
            for array, newest in ((levels, full[due]), (times, now)):
                array[due, 1:] = array[due, :-1]
                array[due, 0] = newest
            rising = (levels[:, :_RISES] > levels[:, 1 : _RISES + 1]).all(axis=1) & (times[:, _RISES] > 0)
            # The slower of the whole rise and its latest half, since what fills a cache levels off.
            rate = np.min(
                [
                    (levels[:, 0] - levels[:, n]) / np.maximum(times[:, 0] - times[:, n], 1)
                    for n in (_RISES // 2, _RISES)
                ],
                axis=0,
            )
            left, lowest = (1 - full).clip(0) / np.maximum(rate, TINY**3), np.where(times > 0, levels, 1).argmin(axis=1)
            was = levels[np.arange(len(full)), lowest]
            ran_out = (s["disk"] > 0) & (full >= _FULL) & (was < _WAS_NOT)
            warned = measured & ~told & (ran_out | (rising & (full >= scale.least_full) & (left < scale.within)))
            told |= warned
            # What ran out in one leap did so after the last point at which it had room.
            began = np.where(rising, np.minimum(lowest, _RISES), ((levels < _WAS_NOT).argmax(axis=1) - 1).clip(0))
            for row in np.flatnonzero(warned).tolist():
                (instance, what, labels), since = (
                    s.names[row],
                    round(times[row, began[row]] / SECOND) * SECOND,
                )
                evidence, _, title = what.partition(" ")
                key, time_left = (
                    Key(instance, Channel.LEVEL, f"{title}\t", labels),
                    float(left[row] / SECOND * ~ran_out[row]),
                )
                yield Finding(
                    Evidence[evidence.upper()],
                    key,
                    _STRENGTH,
                    float(full[row]),
                    float(was[row]),
                    1,
                    since,
                    "share",
                    "",
                    time_left,
                )
