"""Instance ids that change with each request, as those of PHP and of some functions do. They name no instance."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from firstfault.base.time import MINUTE, SECOND
from firstfault.conventions.instance import SERVICE, Instance

_LASTS = 30 * SECOND
"""An id that is heard for this long is an instance's. One that is silent for as long before that has passed."""
_LEAST_PASSED = 20
"""Fewer ids that passed may be processes that failed to start."""
_OUTNUMBER = 2
"""The ids that passed must be this many times the others. Among many quiet instances, some always seem to pass."""
_REMEMBERED, _MOST_REMEMBERED = 10 * MINUTE, 1000
"""The ids of each workload."""


class _Life(NamedTuple):
    first: int
    last: int
    traced: bool

    @property
    def has_lasted(self) -> bool:
        return self.last - self.first >= _LASTS


class Churn:
    def __init__(self) -> None:
        self._lives: dict[str, dict[str, _Life]] = defaultdict(dict)
        self._churning: dict[str, int] = {}
        """When each workload was last found to churn."""

    def note(self, senders: Iterable[Instance], now: int) -> bool:
        """Returns whether a workload has just been found to churn."""
        for each in senders:
            if each.role == SERVICE and not each.is_pod and each.name != each.service:
                lives = self._lives[each.workload]
                if (life := lives.get(each.id)) or len(lives) < _MOST_REMEMBERED:
                    first, _, traced = life or (now, now, False)
                    lives[each.id] = _Life(first, now, traced or each.traced)
        before = self._churning
        self._churning = {workload: last for workload, last in before.items() if now - last < _REMEMBERED}
        for workload, lives in list(self._lives.items()):
            self._lives[workload] = lives = {key: each for key, each in lives.items() if now - each.last < _REMEMBERED}
            passed = Counter(
                not each.has_lasted and now - each.last >= _LASTS
                for each in lives.values()
                if each.traced and (each.has_lasted or each.last == now or now - each.last >= _LASTS)
            )
            if passed[True] >= max(_LEAST_PASSED, _OUTNUMBER * passed[False]):
                self._churning[workload] = now
            if not lives:
                del self._lives[workload]
        return not self._churning.keys() <= before.keys()

    def pooled(self, sender: Instance) -> Instance:
        """In a workload that churns, one instance stands for every id that has yet to last."""
        if sender.workload not in self._churning:
            return sender
        life = self._lives.get(sender.workload, {}).get(sender.id)
        return sender if life and life.has_lasted else sender.pooled()
