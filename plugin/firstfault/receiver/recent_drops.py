"""What has been dropped in the last few minutes, from counts that only grow."""

from collections import Counter, deque
from collections.abc import Mapping
from typing import NamedTuple

from firstfault.base.time import MINUTE, SECOND
from firstfault.doctor.drops import WHOLE
from firstfault.summary.buffer import Dropper

WINDOW = 2 * MINUTE
_STEP = 10 * SECOND
_MATERIAL = 0.01
"""A few records are always late. Dropping more than this share of them means that firstfault sees only in part."""


class Drops(NamedTuple):
    received: int
    reasons: Counter[str]
    sources: Counter[Dropper]

    @property
    def material(self) -> bool:
        return any(reason in WHOLE for reason in self.reasons) or self.reasons.total() > _MATERIAL * self.received


class RecentDrops:
    def __init__(self) -> None:
        self._before = deque([(0, Drops(0, Counter(), Counter()))])

    def update(self, received: int, reasons: Mapping[str, int], sources: Mapping[Dropper, int], wall: int) -> Drops:
        """Takes the totals since the start, and returns those of the last WINDOW."""
        now = Drops(received, Counter(reasons), Counter(sources))
        while len(self._before) > 1 and wall - self._before[1][0] >= WINDOW:
            self._before.popleft()
        if wall - self._before[-1][0] >= _STEP:
            self._before.append((wall, now))
        then = self._before[0][1]
        return Drops(now.received - then.received, now.reasons - then.reasons, now.sources - then.sources)
