"""Which group of requests is hurt more than the others, and which feature flag changed as the trouble began."""

import math
from collections import defaultdict, deque
from collections.abc import Collection, Iterator

import numpy as np

from firstfault.base.columns import Array
from firstfault.base.quantities import duration, percent
from firstfault.base.time import MINUTE, SECOND, format_time
from firstfault.baseline.history import TINY
from firstfault.conventions.traits import FLAG
from firstfault.summary.quota import OTHER
from firstfault.summary.summary import COUNT, LOG_SQUARES, LOG_SUM, TIME_FLOOR, WEIGHT, Channel, Summary

MAX_SHOWN = 2
_SURE = 5.5
"""In standard deviations. It is high because every value of every key is tried."""
_TIMES_AS_BAD, _LEAST_REQUESTS, _LEAST_DELAY = 3, 10, 0.05
"""A group stands out if it is this many times as bad as the rest, with so many requests on each side."""
_FLIPS_BY = 0.3
"""A flag has changed when a variant gains this share of its evaluations."""
_BEFORE, _AFTER = 5 * MINUTE, 30 * SECOND
"""A change within these times of the onset is told of."""
_FAILED = -1

_Tick = dict[tuple[str, str], dict[str, Array]]
"""For each workload and key, each value's row of the summary, with its failures as a last column."""


def _failing(one: Array, rest: Array) -> float:
    """How surely one group fails more than the rest, by the likelihood ratio."""
    bad = np.array([one[_FAILED] / one[WEIGHT], rest[_FAILED] / rest[WEIGHT]]).clip(TINY, 1 - TINY)
    seen = np.array([one[COUNT], rest[COUNT]])
    both = seen @ bad / seen.sum()
    gain = seen @ (bad * np.log(bad / both) + (1 - bad) * np.log((1 - bad) / (1 - both)))
    return math.sqrt(2 * max(gain, 0)) if bad[0] >= _TIMES_AS_BAD * bad[1] else 0


def _typical(sums: Array) -> float:
    return math.exp(sums[LOG_SUM] / sums[WEIGHT]) - TIME_FLOOR


def _slower(one: Array, rest: Array) -> float:
    """The same for slowness, by the logarithms of the times."""
    both = np.array([one, rest])
    mean = both[:, LOG_SUM] / both[:, WEIGHT]
    spread = math.sqrt(max(((both[:, LOG_SQUARES] / both[:, WEIGHT] - mean**2) / both[:, COUNT]).sum(), TINY))
    is_slow = _typical(one) >= max(_TIMES_AS_BAD * _typical(rest), _typical(rest) + _LEAST_DELAY)
    return float(mean[0] - mean[1]) / spread if is_slow else 0


def _standing_out(key: str, groups: dict[str, Array]) -> Iterator[tuple[float, str]]:
    whole = np.sum(list(groups.values()), axis=0)
    for value, one in groups.items():
        if value != OTHER and min(one[COUNT], (rest := whole - one)[COUNT]) >= _LEAST_REQUESTS:
            name, share = f"{key}={value}", percent(one[WEIGHT] / whole[WEIGHT])
            failures = percent(one[_FAILED] / max(whole[_FAILED], TINY))
            yield _failing(one, rest), f"{failures} of the failures have {name}, which is {share} of requests"
            times = f"{duration(_typical(one))}, and the others {duration(_typical(rest))}"
            yield _slower(one, rest), f"the {share} of requests that have {name} typically take {times}"


class Groups:
    def __init__(self, ticks: int, tick: int) -> None:
        self._tick = tick
        self._ticks: deque[tuple[int, _Tick]] = deque(maxlen=ticks)

    def add(self, summary: Summary) -> None:
        part = summary.take(summary.keys.among([Channel.TRAITS, Channel.TRAIT_ERRORS]))
        tick: _Tick = defaultdict(dict)
        for key, values in zip(part.keys, part.values, strict=True):
            row = np.r_[values, 0] if key.channel == Channel.TRAITS else np.r_[0 * values, values[WEIGHT]]
            groups = tick[summary.instances[key.instance].workload, key.subject]
            groups[key.detail] = groups.get(key.detail, 0) + row.astype(np.float32)
        self._ticks.append((summary.end, tick))

    def hurt(self, workloads: Collection[str], since: int) -> list[str]:
        """A sentence for each key that sets the bad requests of some workloads apart. There is seldom any."""
        sums: _Tick = defaultdict(dict)
        for tick in (tick for end, tick in self._ticks if end > since):
            for place in (each for each in tick if each[0] in workloads):
                for value, row in tick[place].items():
                    sums[place][value] = sums[place].get(value, 0) + row.astype(float)
        found = sorted((*each, key) for (_, key), groups in sums.items() for each in _standing_out(key, groups))
        surest = {key: (z, text) for z, text, key in found if z >= _SURE}
        return [text for _, text in sorted(surest.values(), reverse=True)[:MAX_SHOWN]]

    def flipped(self, workloads: Collection[str], onset: int) -> list[str]:
        """A sentence for each flag of some workloads that changed just before an onset."""
        flags = {
            each for _, found in self._ticks for each in found if each[0] in workloads and each[1].startswith(FLAG)
        }
        return sorted({text for flag in flags for text in self._flips(flag, onset)})[:MAX_SHOWN]

    def _flips(self, flag: tuple[str, str], onset: int) -> Iterator[str]:
        ticks = [(end, found[flag]) for end, found in self._ticks if flag in found]
        variants = sorted({value for _, groups in ticks for value in groups})
        counts = np.array([[groups[each][COUNT] if each in groups else 0 for each in variants] for _, groups in ticks])
        before = counts.cumsum(axis=0)[:-1]
        after = counts.sum(axis=0) - before
        sizes = before.sum(axis=1, keepdims=True), after.sum(axis=1, keepdims=True)
        gain = (after / sizes[1] - before / sizes[0]) * (np.minimum(*sizes) >= _LEAST_REQUESTS)
        # The likeliest moment of a change is that at which the two sides differ most surely.
        sureness = gain * np.sqrt(sizes[0] * sizes[1] / counts.sum())
        if gain.size and sureness.max() >= _SURE / 2:
            place, new = np.unravel_index(sureness.argmax(), gain.shape)
            at, old = ticks[place + 1][0] - self._tick, variants[gain[place].argmin()]
            if gain[place, new] >= _FLIPS_BY and -_BEFORE <= at - onset <= _AFTER:
                yield f"{format_time(at, '%H:%M:%S')} {flag[1]} changed from {old} to {variants[new]}"
