"""Decides, from the data's own times and the wall clock, which ticks may close. All times are nanoseconds."""

from collections import deque
from statistics import median_high

import numpy as np

from firstfault.otlp.columns import MINUTE, SECOND, Array

LEAP = 3600 * SECOND
"""A jump in time of more than this is believed only when most of what arrives agrees with it."""
LONGEST_DELAY = 30 * SECOND
STALE = MINUTE
PAUSE = 3 * SECOND
LONGEST_HOLD = 60 * SECOND
WIDEST_MARGIN = 600 * SECOND


class Pacer:
    def __init__(self, lateness: int) -> None:
        self._lateness = lateness
        self._delays: dict[int, int] = {}
        self._marks: deque[int] = deque(maxlen=5)
        self._newest = self._newest_arrived = 0
        self._stale_arrived = self._holding_since = self._held_from = 0

    def delayed(self, times: Array, wall: int) -> None:
        """Notes how long spans or logs took to get here. Much longer delays are backlogs or wrong clocks."""
        delays = wall - times
        longest = int(delays.max(initial=0, where=delays < LONGEST_DELAY))
        self._delays[wall // MINUTE] = max(self._delays.get(wall // MINUTE, 0), longest)
        self._delays = {minute: delay for minute, delay in self._delays.items() if wall // MINUTE - minute < 10}

    @property
    def wait(self) -> int:
        """`lateness`, or longer if data has lately been slower than that."""
        return max(self._lateness, max(self._delays.values(), default=0) + SECOND)

    def saw(self, times: Array, wall: int) -> None:
        """Notes the times of records that have just arrived."""
        if not len(times):
            return
        ordered = np.sort(times)
        typical = int(ordered[(len(times) - 1) * 9 // 10])
        self._marks.append(typical)
        # The wall clock is the limit, so that one host's clock running ahead cannot make everyone else late.
        believed = wall if wall - typical < LEAP else max(median_high(self._marks), self._newest)
        # Records that follow one another with no leap between them carry that belief along.
        leaps = np.flatnonzero((np.diff(ordered, prepend=believed) > LEAP) & (ordered > believed))
        credible = ordered[: leaps[0]] if len(leaps) else ordered
        newest = int(credible.max(initial=0, where=credible <= wall))
        if newest > self._newest:
            self._newest, self._newest_arrived = newest, wall
        if typical < wall - self._lateness - STALE:
            if not self.pouring(wall):
                self._holding_since, self._held_from = wall, typical
            self._stale_arrived = wall

    def pouring(self, wall: int) -> bool:
        """Whether a backlog is coming in."""
        return wall - self._stale_arrived < PAUSE

    def until(self, wall: int) -> int:
        """Ticks that end by this time may close."""
        # When data stops, time goes on.
        due = min(self._newest + wall - self._newest_arrived, wall) - self.wait
        if not self.pouring(wall):
            return due
        # A backlog comes in any order, and one signal at a time, so nothing closes while it pours in. If it never
        # stops, ticks close with a margin that is nothing for a steady delay, and more the faster the data runs.
        held = wall - self._holding_since
        return due - min(max(self._newest - self._held_from - held, 0), WIDEST_MARGIN) if held > LONGEST_HOLD else 0

    def pause(self, busy: int) -> None:
        """Time spent scoring is no sign that the senders have stopped: their requests were waiting in the queue."""
        self._newest_arrived += busy
        self._stale_arrived += busy
        self._holding_since += busy
