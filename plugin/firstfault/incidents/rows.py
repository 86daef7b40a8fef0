"""The latest values of every series."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from firstfault.base.columns import Array
from firstfault.baseline.history import IDLE_LINES
from firstfault.baseline.series import BASES
from firstfault.summary.keys import Key, Keys
from firstfault.summary.summary import LOG_SUM, WEIGHT, Channel, Summary

KEPT_TICKS = 90
"""The ticks of which every series is remembered."""


class _Tick(NamedTuple):
    end: int
    hashes: Array
    values: Array
    """The columns WEIGHT to LOG_SUM, in the order of the hashes."""

    def rows(self, wanted: Array) -> Array:
        place = np.searchsorted(self.hashes, wanted).clip(max=len(self.hashes) - 1)
        result: Array = self.values[place] * (self.hashes[place] == wanted)[:, None]
        return result


class RecentRows:
    """Keys are kept as hashes, which take a tenth of the room."""

    def __init__(self) -> None:
        self._ticks: deque[_Tick] = deque(maxlen=KEPT_TICKS)

    def add(self, summary: Summary) -> None:
        if summary.keys:
            order = np.argsort(hashes := summary.keys.hashes())
            values = summary.values[:, WEIGHT : LOG_SUM + 1].astype(np.float32).take(order, axis=0)
            self._ticks.append(_Tick(summary.end, hashes[order], values))

    def ends(self, after: int) -> list[int]:
        return [tick.end for tick in self._ticks if tick.end > after]

    def read(self, keys: Sequence[Key], after: int, column: int = WEIGHT) -> Array:
        """(keys, ticks that ended after a moment), with 0 where a tick has no such key."""
        hashes = Keys.of(keys).hashes()
        found = [tick.rows(hashes)[:, column - WEIGHT] for tick in self._ticks if tick.end > after]
        return np.array(found, float).reshape(len(found), len(keys)).T

    def bases(self, keys: Sequence[Key], after: int) -> Array:
        """The same for what some shares are shares of. They are of one channel."""
        base = BASES[keys[0].channel]
        counts = self.read([Key(key.instance, base.value, key.subject) for key in keys], after)
        result: Array = counts + IDLE_LINES * (base == Channel.LINES) * (counts > 0)
        return result
