"""How well spans join their parents, and whose clock is off, from a bounded sample of whole traces."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from statistics import median_low
from typing import NamedTuple

import numpy as np

from firstfault.base.columns import MIX, Array, distinct, find, same
from firstfault.base.time import SECOND
from firstfault.conventions.instance import Instance
from firstfault.conventions.records import Records
from firstfault.conventions.spans import CLIENT, SERVER, UNSPECIFIED, Peer, Spans

MAX_SPANS = 50_000
REMEMBERED = 180 * SECOND
SETTLED = 30 * SECOND
"""A live span that arrived later than this may still be waiting for its parent."""
SKEW = 0.05
"""Seconds. Hosts that run a time service are much closer than this."""
DRIFT = 0.2
"""The share by which a skew may vary and still be one skew."""


class Estimate(float):
    """A skew that no calls prove. It is good enough to name a clock, but never to correct one."""


@dataclass(frozen=True)
class Tracing:
    sampled: Counter[str]
    """By service, the sampled spans that name a parent."""
    joined: Counter[str]
    """Those whose parent arrived too."""
    skews: dict[Instance, float]
    """Seconds by which each clock is ahead of most."""
    compared: tuple[frozenset[str], ...] = ()
    """The ids in each group of instances whose clocks the calls measure against each other."""


class _Lot(NamedTuple):
    arrival: int
    halvings: int
    spans: Spans


def _sampled(spans: Spans, halvings: int) -> Spans:
    """The same traces from every lot, and one in 2 ** halvings of them."""
    drawn = ((spans.ids[:, 0] ^ spans.ids[:, 1] * MIX) * MIX) >> np.uint64(32)
    return spans.take(np.flatnonzero(drawn < 2**32 >> halvings))


def _leads(spans: Spans, child: Array, parent: Array) -> dict[Instance, dict[Instance, float]]:
    """For each two instances, how far the second's clock is ahead of the first's."""
    kinds = spans.kind[parent], spans.kind[child]
    waited = ((kinds[0] == CLIENT) & (kinds[1] == SERVER)) | ((kinds[0] == UNSPECIFIED) & (kinds[1] == UNSPECIFIED))
    early, late = spans.start[child] - spans.start[parent], spans.time[child] - spans.time[parent]
    owner = spans.instance.codes
    calls = waited & (owner[child] != owner[parent]) & (spans.start[child] > 0) & (spans.start[parent] > 0)
    calls &= (late <= early) & ~spans.error[parent]  # A caller that gave up did not wait for the answer.
    early, late = early[calls] / SECOND, late[calls] / SECOND
    # An answer lies within its call. Only the least shift that puts it there is sure to be the clock's.
    shift = np.minimum(early, 0) + np.maximum(late, 0)
    callers, callees = owner[parent][calls], owner[child][calls]
    leads: dict[Instance, dict[Instance, float]] = defaultdict(dict)
    first, pair = distinct(callers, callees)
    for number in np.flatnonzero(np.bincount(pair) >= 3).tolist():
        caller, callee = (spans.instance.values[ends[first[number]]] for ends in (callers, callees))
        lead = float(np.median(shift[rows := pair == number]))
        # One shift must suit nearly all the calls. Work that waits in a queue is late by a different time each.
        if not lead or np.quantile(late[rows], 0.9) - np.quantile(early[rows], 0.1) < SKEW + DRIFT * abs(lead):
            leads[caller][callee], leads[callee][caller] = lead, -lead
    return leads


def _skews(leads: dict[Instance, dict[Instance, float]]) -> tuple[dict[Instance, float], tuple[frozenset[str], ...]]:
    """With the connected groups. Within each, most clocks are taken to be right. Of two, the caller's is."""
    skews: dict[Instance, float] = {}
    groups = []
    for root in leads:
        if root not in skews:
            offsets, pending = {root: 0.0}, [root]
            for here in pending:
                for there in leads[here].keys() - offsets.keys():
                    offsets[there] = median_low(
                        offsets[by] - lead for by, lead in leads[there].items() if by in offsets
                    )
                    pending.append(there)
            ordered = sorted(offsets.values())
            usual = min(ordered[(len(ordered) - 1) // 2], ordered[len(ordered) // 2], key=abs)
            skews |= {instance: offset - usual for instance, offset in offsets.items()}
            groups.append(frozenset(instance.id for instance in offsets))
    return {instance: skew for instance, skew in skews.items() if abs(skew) >= SKEW}, tuple(groups)


class Parentage:
    def __init__(self) -> None:
        self._lots: list[_Lot] = []
        self._halvings = self._size = self._eased = 0

    def add(self, records: Records, arrival: int = 0) -> None:
        """A recording has no times of arrival, and is sampled from end to end."""
        if not isinstance(records, Spans):
            return
        lots, spans = self._lots, _sampled(records, self._halvings)
        # Names are not needed here, and a sample would hold those of the whole lot.
        size, instance = len(spans.key), spans.instance.compacted()
        spans = replace(
            spans, instance=instance, operation=same("", size), peer=same(Peer("", ""), size), failure=same("", size)
        )
        if lots and lots[0].arrival < arrival - REMEMBERED - SETTLED:
            lots = [lot for lot in lots if lot.arrival >= arrival - REMEMBERED]
            self._size = sum(len(lot.spans.key) for lot in lots)
        lots, self._size = [*lots, _Lot(arrival, self._halvings, spans)], self._size + len(spans.key)
        if self._halvings and self._size < MAX_SPANS // 8 and arrival - self._eased > SETTLED:  # Traffic has fallen.
            self._halvings, self._eased = self._halvings - 1, arrival
        while self._size > MAX_SPANS:
            halvings = self._halvings = self._halvings + 1
            lots = [_Lot(lot.arrival, max(halvings, lot.halvings), _sampled(lot.spans, halvings)) for lot in lots]
            self._size = sum(len(lot.spans.key) for lot in lots)
        self._lots = [lot for lot in lots if len(lot.spans.key)]

    def examine(self, now: int | None = None) -> Tracing:
        """It may be called from any thread."""
        lots = [lot for lot in self._lots if now is None or now - lot.arrival <= REMEMBERED + SETTLED]
        halvings = max((lot.halvings for lot in lots), default=0)
        parts = [(lot.arrival, _sampled(lot.spans, halvings)) for lot in lots]
        if not any(len(part.key) for _, part in parts):
            return Tracing(Counter(), Counter(), {})
        spans = Spans.concatenate([part for _, part in parts])
        settled = np.concatenate([np.full(len(part.key), now is None or now - at > SETTLED) for at, part in parts])
        order = np.argsort(spans.key)
        place = find(spans.key[order], spans.parent)
        service = spans.instance.map(lambda instance: instance.service)
        named, child = settled & (spans.parent != 0), np.flatnonzero(place >= 0)
        return Tracing(
            Counter(service.array(object)[named].tolist()),
            Counter(service.array(object)[named & (place >= 0)].tolist()),
            *_skews(_leads(spans, child, order[place[child]])),
        )
