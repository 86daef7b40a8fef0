"""Decides, from the data's own times and the wall clock, which ticks may close. All times are nanoseconds."""

from collections import Counter, deque
from dataclasses import dataclass
from statistics import median_high, median_low

import numpy as np

from firstfault.base.columns import Array
from firstfault.base.time import MINUTE, SECOND
from firstfault.conventions.records import SIGNALS, Records

LEAP = 3600 * SECOND
"""A jump in time of more than this is believed only when most of what arrives agrees with it."""
LONGEST_JITTER = 30 * SECOND
"""A delay of up to this, which two senders have had in the last ten minutes, is waited for in case it comes again."""
LONGEST_WAIT = 180 * SECOND
"""A longer delay is waited for while most senders of spans, or of logs, have it. Past this they are given up."""
STALE = MINUTE
"""Data that is this much older than `lateness` allows may be a backlog."""
PAUSE = 3 * SECOND
"""A backlog is over when none of it has come for this long."""
LONGEST_HOLD = 60 * SECOND
"""For this long, a backlog keeps every tick open."""
WIDEST_MARGIN = 600 * SECOND
"""After that, ticks close at most this far behind it."""
_SDK_BATCH = 5 * SECOND
"""The oldest span of an export is about this much older than the newest."""
_PRESENT = STALE + _SDK_BATCH
"""A sender has a say for this long after it was heard, which covers the minute between two exports of metrics."""


@dataclass(slots=True)
class _Sender:
    """One signal of one instance."""

    heard: int
    lag: int
    """How old its newest record was then."""
    stale_at: int
    """When it last sent what may be a backlog."""


class Watermark:
    """No one sender decides anything: its records join a later tick, or are dropped."""

    def __init__(self, lateness: int) -> None:
        self.wait = self._lateness = lateness
        """`lateness`, or longer if data has lately been slower than that."""
        self.spans_held = False
        """Whether most senders' spans come later than an SDK's own batching explains."""
        self._senders: dict[tuple[str, str], _Sender] = {}
        self._jitter: dict[int, Counter[str]] = {}
        """For each minute, the two instances with the longest delays."""
        self._marks: deque[int] = deque(maxlen=5)
        self._newest = self._newest_arrived = self._counted = 0
        self._stale_arrived = self._holding_since = self._held_from = self._held_to = 0

    def saw(self, records: Records, closed: int, wall: int, lingered: int = 0) -> None:
        """Notes records that have just been read. `closed` is the end of the last tick that has closed.

        They may have `lingered` in our own queue, which is no reason to wait longer.
        """
        self.advance(records.time, wall)
        signal, codes, size = SIGNALS[type(records)], records.instance.codes, len(records.instance.values)
        newest, jitter, delays = np.zeros(size, np.int64), np.zeros(size, np.int64), wall - records.time
        np.maximum.at(newest, codes, records.time)
        if signal != "metrics":  # A point is as good in the next tick, since it joins nothing.
            np.maximum.at(jitter, codes, (delays - lingered) * (delays < LONGEST_JITTER))
        slowest, stale = self._jitter.setdefault(wall // MINUTE, Counter()), []
        for instance, time, delay in zip(records.instance.values, newest.tolist(), jitter.tolist(), strict=True):
            if time:
                sender = self._senders.setdefault((signal, instance.id), _Sender(0, 0, 0))
                sender.heard, sender.lag = wall, wall - time
                slowest[instance.id] = max(slowest[instance.id], delay)
                if closed <= time < wall - self._lateness - STALE:
                    sender.stale_at = wall
                    stale.append(time)
        self._jitter[wall // MINUTE] = Counter(dict(slowest.most_common(2)))
        if stale and self._mostly_stale(wall):
            if not self.pouring(wall):
                self._holding_since, self._held_from, self._held_to = wall, max(stale), 0
            self._stale_arrived, self._held_to = wall, max(self._held_to, *stale)

    def advance(self, times: Array, wall: int) -> None:
        """Moves the data's own clock on to the newest of some times that can be believed."""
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

    def _mostly_stale(self, wall: int) -> bool:
        """A sender whose backlog has just reached the present counts as stale, since its next signal may follow."""
        present = [each for each in self._senders.values() if wall - each.heard < _PRESENT]
        return 2 * sum(wall - each.stale_at < _PRESENT for each in present) > len(present)

    def _needed(self, wall: int) -> int:
        self._senders = {key: each for key, each in self._senders.items() if wall - each.heard < _PRESENT}
        self._jitter = {minute: slowest for minute, slowest in self._jitter.items() if wall // MINUTE - minute < 10}
        delays: dict[str, int] = {}
        for slowest in self._jitter.values():
            delays |= {name: max(delay, delays.get(name, 0)) for name, delay in slowest.items()}
        waits = [self._lateness, min(sorted(delays.values())[-2:], default=0) + SECOND]
        for signal in ("traces", "logs"):
            lags = [each.lag for key, each in self._senders.items() if key[0] == signal]
            if signal == "traces" and lags:
                self.spans_held = 1.5 * _SDK_BATCH < median_low(lags) <= LONGEST_WAIT
            if len(lags) > 1 and LONGEST_JITTER / 2 < (lag := median_low(lags)) <= LONGEST_WAIT:
                waits.append(lag + 2 * _SDK_BATCH)
        return max(waits)

    def pouring(self, wall: int) -> bool:
        """Whether a backlog is coming in."""
        return wall - self._stale_arrived < PAUSE

    def until(self, wall: int) -> int:
        """Ticks that end by this time may close."""
        if abs(wall - self._counted) >= SECOND:
            self.wait, self._counted = self._needed(wall), wall
        # When data stops, time goes on.
        due = min(self._newest + wall - self._newest_arrived - self._lateness, wall - self.wait)
        if not self.pouring(wall):
            return due
        # A backlog comes in any order, and one signal at a time, so nothing closes while it pours in. If it never
        # stops, ticks close with a margin that is nothing for a steady delay, and more the faster the data runs.
        held = wall - self._holding_since
        return due - min(max(self._held_to - self._held_from - held, 0), WIDEST_MARGIN) if held > LONGEST_HOLD else 0

    def pause(self, busy: int) -> None:
        """Time spent scoring is no sign that the senders have stopped: their requests were waiting in the queue."""
        self._newest_arrived += busy
        self._stale_arrived += busy
        self._holding_since += busy
