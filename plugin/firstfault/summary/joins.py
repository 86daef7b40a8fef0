"""Joins each span to its parent, across ticks."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from firstfault.otlp.columns import SECOND, Array, Coded, fairly, find
from firstfault.otlp.instance import Instance
from firstfault.otlp.spans import CONSUMER, PRODUCER, Spans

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

    def children(self, where: Array) -> Array:
        """For each span, how many of the children that it waited for are chosen by `where`."""
        return np.bincount(self.parent[self.child[where[self.child]]], minlength=len(self.parent))

    def covered(self) -> Array:
        """For each span, the nanoseconds during which at least one child ran."""
        spans = self.spans
        child = self.child[spans.start[self.child] > 0]
        parent = self.parent[child]
        start, end = spans.start[child] - spans.start[parent], spans.time[child] - spans.start[parent]
        # Another host's clock may be off, so only a child on the parent's own instance is cut to fit it.
        low = np.where(self.remote[child], -2 * HORIZON, 0)
        high = np.where(self.remote[child], 2 * HORIZON, np.minimum(spans.time[parent] - spans.start[parent], HORIZON))
        # Each parent gets its own stretch of one axis, so that one running maximum serves them all.
        offset = parent * (4 * HORIZON // 100 + 1)
        start, end = start.clip(low, high) // 100 + offset, end.clip(low, high) // 100 + offset
        order = np.argsort(start)
        start, end, parent = start[order], np.maximum.accumulate(end[order]), parent[order]
        start[1:] = np.maximum(start[1:], end[:-1])
        return np.bincount(parent, (end - start) * 100.0, len(self.parent))


class Joiner:
    def __init__(self, most: int) -> None:
        """`most` is how many spans may wait for a parent."""
        self._most = most
        self._orphans: list[Spans] = []
        self._recent: deque[tuple[int, Array, Coded[Instance]]] = deque()

    def join(self, parts: list[Spans], end: int) -> Family:
        """It empties `parts`, so that a busy tick's spans are not held three times over."""
        spans = Spans.concatenate([*parts, *self._orphans])
        arrived = sum(len(part.key) for part in parts)
        parts.clear()
        order = np.argsort(spans.key[:arrived])
        keys = spans.key[order]
        order = order[np.r_[True, (keys[1:] != keys[:-1]) | (keys[1:] == 0)]]  # A retry sends a span twice.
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
