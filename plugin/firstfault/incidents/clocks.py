"""Clocks that are a minute or more off, found by comparing records with those that came just before and after them.

Unlike `parentage`, it needs no calls between instances, and so it also serves those that send only logs or metrics.
"""

from collections import defaultdict, deque
from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from firstfault.incidents.parentage import REMEMBERED, Tracing
from firstfault.otlp.columns import MINUTE, SECOND, Array, Coded, Table
from firstfault.otlp.instance import Instance
from firstfault.otlp.records import Records

MAX_RUNS, MAX_LOTS, MAX_NAMED = 20_000, 2000, 50
NEIGHBOURS, ENOUGH, AGREEING = 25, 5, 0.8


@dataclass(frozen=True)
class _Runs(Table):
    """Each row is a stretch of records from one instance, in the order of arrival."""

    instance: Coded[Instance]
    newest: Array
    arrival: Array


def _worst(runs: _Runs) -> tuple[int, float] | None:
    """The instance whose times are furthest from their neighbours', time after time, and by how many seconds."""
    time = runs.newest.astype(float)
    around = np.median(sliding_window_view(np.pad(time, NEIGHBOURS, "reflect"), 2 * NEIGHBOURS + 1), axis=1)
    # Nothing can arrive before it has happened, even if all its neighbours say so.
    lead, found = time - np.where(runs.arrival > 0, np.minimum(around, runs.arrival), around), []
    codes = runs.instance.codes
    for side in (lead > MINUTE, lead < -MINUTE):
        off = np.bincount(codes, side)
        for code in np.flatnonzero((off >= ENOUGH) & (off >= AGREEING * np.bincount(codes))).tolist():
            found.append((code, float(np.median(lead[codes == code])) / SECOND))
    return max(found, key=lambda pair: abs(pair[1]), default=None)


class Clocks:
    def __init__(self) -> None:
        self._lots: dict[type, deque[_Runs]] = defaultdict(deque)
        self._sizes: dict[type, int] = defaultdict(int)

    def add(self, records: Records, arrival: int = 0) -> None:
        """A recording has no times of arrival."""
        instance, lots, signal = records.instance, self._lots[type(records)], type(records)
        first = np.flatnonzero(np.diff(instance.codes, prepend=-1))[-MAX_RUNS:]
        newest = np.maximum.reduceat(records.time, first)
        runs = _Runs(instance.take(first), newest, np.full(len(first), arrival)).take(newest > 0)
        if len(runs.newest):
            lots.append(runs)
            self._sizes[signal] += len(runs.newest)
        while lots and (
            self._sizes[signal] > MAX_RUNS or len(lots) > MAX_LOTS or lots[0].arrival[0] < arrival - 2 * REMEMBERED
        ):
            self._sizes[signal] -= len(lots.popleft().newest)

    def completed(self, tracing: Tracing) -> Tracing:
        """With the clocks that the calls did not show. It may be called from any thread."""
        skews: dict[str, tuple[Instance, float]] = {}
        for lots in filter(None, map(list, list(self._lots.values()))):
            runs = _Runs.concatenate(lots)
            # One wrong clock drags its neighbours' median along, so the worst is taken out before the next is judged.
            while len(runs.newest) >= ENOUGH and len(skews) < MAX_NAMED and (worst := _worst(runs)):
                instance = runs.instance.values[worst[0]]
                skews.setdefault(instance.id, (instance, round(worst[1])))
                runs = runs.take(runs.instance.codes != worst[0])
        known = {instance.id for instance in tracing.skews}
        return replace(tracing, skews=tracing.skews | dict(pair for key, pair in skews.items() if key not in known))
