"""The resources that have been heard lately, and the instance that each of them stands for."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from msgspec import convert

from firstfault.base.packing import State
from firstfault.base.time import MINUTE
from firstfault.conventions.instance import NODE, Instance
from firstfault.conventions.points import Points
from firstfault.conventions.records import Records
from firstfault.conventions.spans import Spans
from firstfault.summary.directory.churn import Churn
from firstfault.summary.directory.deployments import with_canaries, without_shared_names, without_versions
from firstfault.summary.directory.environments import apart
from firstfault.summary.directory.exporters import Exporters
from firstfault.summary.directory.joining import clues_of, joined
from firstfault.summary.lifetimes import Lifetimes

_REMEMBERED = 10 * MINUTE
"""A sender that has been silent for longer no longer has a say."""
_MOST_SENDERS = 64
"""Of one id. Past this, a voice that has been heard already says nothing new."""


def _resolved(senders: list[Instance]) -> list[Instance]:
    """It depends on nothing but the senders, so workers that hear the same ones come to agree."""
    for step in (without_shared_names, apart, joined, without_versions, with_canaries):
        senders = step(senders)
    return [each._replace(clues=None) for each in senders]


class Directory:
    """A sender is an instance as one resource alone describes it."""

    def __init__(self, lifetimes: Lifetimes) -> None:
        self._lifetimes, self._swept = lifetimes, 0
        self.churn, self._exporters = Churn(), Exporters()
        self._heard: dict[Instance, int] = {}
        """When each sender was last heard, in the order in which they came."""
        self._instances: dict[Instance, Instance] = {}

    def resolve(self, parts: list[Records], now: int) -> tuple[list[Records], frozenset[str]]:
        """One tick's records under their instances, and the ids of earlier ticks that have proved to be others'."""
        parts = [replace(part, instance=part.instance.compacted()) for part in parts]
        senders, pooled = {each for part in parts for each in part.instance.values}, self.churn.pooled
        passed = [each for each in self._heard if pooled(each) != each] if self.churn.note(senders, now) else []
        for sender in passed:
            del self._heard[sender]
        speakers = self._speakers(set(map(pooled, senders)))
        mistaken = self._hear(set(speakers.values()), now) | {each.id for each in passed}
        peers = (peer for part in parts if isinstance(part, Spans) for peer in part.peer.used())
        mistaken |= self._exporters.note([part for part in parts if isinstance(part, Points)], peers, now)
        parts = [self._under_instances(part, speakers) for part in parts]
        return [part for part in parts if len(part.time)], mistaken

    def _speakers(self, senders: set[Instance]) -> dict[Instance, Instance]:
        """The sender that is remembered for each. It is another where there would be one for every process."""
        found, new = {each: each for each in senders}, senders - self._heard.keys()
        if not new:
            return found
        marks = {mark for each in (*self._heard, *new) if each.role != NODE for mark in clues_of(each).marks}
        for each in [each for each in new if each.role == NODE and marks.isdisjoint(clues_of(each).marks)]:
            found[each] = each._replace(clues=None)
            new.remove(each)
        counts, latest = Counter(each.id for each in self._heard), {(e.id, e.voice): e for e in self._heard}
        for each in sorted(new, key=repr):
            if counts[each.id] < _MOST_SENDERS or (each.id, each.voice) not in latest or each.role == NODE:
                latest[each.id, each.voice] = each
                counts[each.id] += 1
            found[each] = latest[each.id, each.voice]
        return found

    def _under_instances(self, part: Records, speakers: dict[Instance, Instance]) -> Records:
        instances = part.instance.map(lambda sender: self._instances[speakers[self.churn.pooled(sender)]])
        if isinstance(part, Points):
            return self._exporters.redirected(part, instances)
        return replace(part, instance=instances)

    def _hear(self, senders: set[Instance], now: int) -> frozenset[str]:
        heard, before = self._heard, self._instances
        if abs(now - self._swept) >= MINUTE:
            self._swept = now
            for sender in set(self._departed(now)) - senders:
                del heard[sender]
        # A sender without clues compares with none that has them, so they are ordered as text.
        heard.update(dict.fromkeys([*sorted(senders - heard.keys(), key=repr), *senders], now))
        if heard.keys() == before.keys():
            return frozenset()
        self._instances = after = dict(zip(heard, _resolved(list(heard)), strict=True))
        return frozenset({before[each].id for each in before.keys() & heard} - {each.id for each in after.values()})

    def _departed(self, now: int) -> Iterable[Instance]:
        """The last sender of spans stays while its instance sends anything: it may have stopped because of a fault."""
        by_age = sorted(self._heard, key=self._heard.__getitem__)
        spokesmen = {self._instances[each].id: each for each in by_age if each.traced}
        for sender, last in self._heard.items():
            name = self._instances[sender].id
            if self._lifetimes.has_finished(name) or (now - last > _REMEMBERED and spokesmen.get(name) != sender):
                yield sender

    def state(self) -> State:
        return {"heard": list(self._heard.items())}

    def restore(self, state: State) -> None:
        self._heard = dict(convert(state["heard"], list[tuple[Instance, int]]))
        self._instances = dict(zip(self._heard, _resolved(list(self._heard)), strict=True))
