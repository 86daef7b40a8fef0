"""Decides whose records are turned away when there are too many: those of the workloads that send the most."""

from collections.abc import Callable

from firstfault.base.time import SECOND
from firstfault.summary.buffer import DISTINCT, Buffer

SHARED = 0.7
"""The part of the room that is shared out. The rest is for what is on its way, and for workloads that grow later."""
BEHIND = 3 * SECOND
LEAST = 20_000
_CUT, _EASE = 0.7, 1.05


def _level(sizes: list[int], room: float) -> float:
    """The most that each may hold, if those that hold less keep all of theirs."""
    for number, size in enumerate(sorted(sizes)):
        if size >= (level := room / (len(sizes) - number)):
            return level
        room -= size
    return float("inf")


class Shedder:
    def __init__(self, limit: int) -> None:
        self.wanted: Callable[[str], bool] | None = None
        """Whether to take a workload's records. None takes everybody's. Any thread may call it."""
        self._limit, self._room = limit, SHARED * limit
        self._kept_up = self._adjusted = 0

    def update(self, buffer: Buffer, fresh: int, behind: bool, wall: int) -> None:
        """Ticks that end before `fresh` are a backlog. They can be closed early, and so are never shed."""
        if not behind or not self._kept_up:
            self._kept_up = wall
        sizes = buffer.held(fresh) if behind or buffer.size * (1 + DISTINCT) > self._room else None
        # Where time runs short before memory does, the room shrinks until the scoring thread keeps up.
        if wall - self._adjusted >= SECOND:
            self._adjusted = wall
            if sizes and wall - self._kept_up >= BEHIND:
                self._room = max(_CUT * min(self._room, sizes.total()), LEAST)
            elif not behind:
                self._room = min(_EASE * self._room, SHARED * self._limit)
        if not sizes or sizes.total() < self._room:
            self.wanted = None
        elif buffer.size > self._limit:
            self.wanted = lambda _: False
        else:
            level = _level(list(sizes.values()), self._room)
            self.wanted = lambda workload: sizes[workload] < level
