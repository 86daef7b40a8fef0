"""Joins each span to its parent, across ticks."""

from collections import deque
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from firstfault.base.columns import Array, Coded, fairly, find
from firstfault.base.time import SECOND
from firstfault.conventions.instance import Instance
from firstfault.conventions.spans import CONSUMER, PRODUCER, SERVER, Spans

HORIZON = 60 * SECOND
"""How far apart a span and its parent, or its logs, may end and still be joined."""


@dataclass(frozen=True)
class Family:
    """The spans that ended in one tick, in the order of their keys, followed by earlier ones that await a parent."""

    spans: Spans
    count: int
    """How many ended in this tick."""
    parent: Array
    """The row of each span's parent, or -1."""
    remote: Array
    """Whether that parent ran on another instance."""
    child: Array
    """The rows whose parent waited for them, which leaves out messages."""
    sender: Coded[Instance]
    receiver: Array
    """Rows whose parent, `sender`, ran on another instance and did not wait for them."""

    @cached_property
    def unfinished(self) -> Array:
        """Whether each span is a step of a request whose own span has yet to come."""
        entered = (self.spans.kind == SERVER) | (self.spans.kind == CONSUMER)
        result: Array = (self.parent < 0) & (self.spans.parent != 0) & ~entered
        return result

    def children(self, where: Array) -> Array:
        """For each span, how many of the children that it waited for are chosen by `where`."""
        parents = self.parent.take(self.child[where.take(self.child)])
        return np.bincount(parents, minlength=len(self.parent)).astype(np.int32)

    def covered(self) -> Array:
        """For each span, the nanoseconds during which at least one child ran."""
        child = self.child[self.spans.start.take(self.child) > 0]
        parent = self.parent.take(child)
        start, end = (self._on_axis(times, child, parent) for times in (self.spans.start, self.spans.time))
        order = np.argsort(start)
        start, end = start.take(order), np.maximum.accumulate(end.take(order))
        np.maximum(start[1:], end[:-1], out=start[1:])
        return np.bincount(parent.take(order), end - start, len(self.parent)) * 100.0

    def _on_axis(self, times: Array, child: Array, parent: Array) -> Array:
        """Each parent gets its own stretch of one axis, so that one running maximum serves them all."""
        began, local = self.spans.start.take(parent), ~self.remote.take(child)
        place: Array = (times.take(child) - began).clip(-2 * HORIZON, 2 * HORIZON)
        # Another host's clock may be off, so only a child on the parent's own instance is cut to fit it.
        np.clip(place, 0, np.minimum(self.spans.time.take(parent) - began, HORIZON), out=place, where=local)
        place //= 100
        place += parent * (4 * HORIZON // 100 + 1)
        return place


def _once_each(keys: Array) -> Array:
    """The rows in the order of their keys, less those that a retry sent twice."""
    keys = keys.take(order := np.argsort(keys))
    result: Array = order[np.r_[True, (keys[1:] != keys[:-1]) | (keys[1:] == 0)]]
    return result


class Joiner:
    def __init__(self, most: int) -> None:
        """`most` is how many spans may wait for a parent."""
        self._most = most
        self._orphans: list[Spans] = []
        self._recent: deque[tuple[int, Array, Coded[Instance]]] = deque()

    def _repeats(self, spans: Spans, rows: Array) -> Array:
        """The places among `rows` of late spans that an earlier tick has counted."""
        late = np.flatnonzero(spans.time.take(rows) < (self._recent[-1][0] if self._recent else 0))
        keys, repeated = spans.key.take(rows.take(late)), np.zeros(len(late), bool)
        for _, earlier, _ in self._recent if len(late) else ():
            repeated |= find(earlier, keys) >= 0
        result: Array = late[repeated]
        return result

    def join(self, parts: list[Spans], end: int) -> Family:
        """It empties `parts`, so that a busy tick's spans are not held three times over."""
        spans = Spans.concatenate([*parts, *self._orphans])
        arrived = sum(len(part.key) for part in parts)
        parts.clear()
        order = _once_each(spans.key[:arrived])
        order = np.delete(order, self._repeats(spans, order))
        waiting = arrived + np.flatnonzero(spans.time[arrived:] >= end - 2 * HORIZON)
        spans, count = spans.take(np.r_[order, waiting]), len(order)

        wanted = np.where(spans.parent == spans.key, 0, spans.parent)
        parent = find(spans.key[:count], wanted)
        owner = spans.instance.map(lambda instance: instance.id).codes
        remote = (parent >= 0) & (owner != owner[parent])
        message = (spans.kind == CONSUMER) | (spans.kind[parent] == PRODUCER)
        receivers = [np.flatnonzero(remote & message)]
        senders = [spans.instance.take(parent[receivers[0]])]

        orphan = (parent < 0) & (wanted != 0)
        while self._recent and self._recent[0][0] < end - HORIZON:
            self._recent.popleft()
        for _, earlier, instances in self._recent:
            rows = np.flatnonzero(orphan[:count])
            place = find(earlier, wanted[rows])
            receivers.append(rows[place >= 0])
            senders.append(instances.take(place[place >= 0]))
            orphan[receivers[-1]] = False
        codes = spans.instance.codes[:count].astype(np.min_scalar_type(len(spans.instance.values)))
        self._recent.append((end, spans.key[:count].copy(), Coded(codes, spans.instance.values)))
        rows = np.flatnonzero(orphan & (spans.time >= end - HORIZON))
        self._orphans = [spans.take(rows[fairly(owner[rows], self._most)])]
        child = np.flatnonzero((parent >= 0) & ~message)
        return Family(spans, count, parent, remote, child, Coded.concatenate(senders), np.concatenate(receivers))
