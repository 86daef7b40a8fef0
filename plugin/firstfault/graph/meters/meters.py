"""Chooses the request metrics that count for each workload, and finds who is at the other end of its calls."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from zlib import crc32

import numpy as np

from firstfault.base.columns import Coded, same, zipped
from firstfault.base.time import MINUTE, SECOND
from firstfault.baseline.roster import Entry
from firstfault.conventions.exchanges import meters
from firstfault.conventions.instance import dependency, identify
from firstfault.graph.meters import rows
from firstfault.graph.meters.names import Names
from firstfault.summary.keys import Key, Keys
from firstfault.summary.summary import WEIGHT, Channel, Summary, concatenate

_SPANS = "spans"
_TRUSTED_FOR = 5 * MINUTE
"""A lesser source of a workload's requests is used only when a better one has been silent for this long."""
_MISSING_AFTER = 75 * SECOND
"""What has not been heard in this time, which covers one export a minute, is taken not to be there."""
_MOST_AWAITED = 1000
_CALLERS_EACH = 8
"""An instance that is called gets edges from about so many instances of each calling workload."""
_METER, _ABOUT, _OTHER = range(3)


def _said(part: Summary, place: int) -> Coded[str]:
    return part.keys.subject.compacted().map(lambda text: text.split("\t")[place])


def _owned(part: Summary, names: Names) -> Summary:
    """A row that is about a service, and not about its sender, is shared out among that service's instances."""
    about = _said(part, _ABOUT)
    parts = [part.take(~about.test(bool))]
    for name in filter(None, about.used()):
        found = part.take(about.test(name.__eq__))
        members = names.members.get(names.workload(name, "")) or [
            identify({"service.name": name}, "metrics")._replace(clues=None)
        ]
        for each in members:
            keys = replace(found.keys, instance=same(each.id, len(found.keys)))
            parts.append(Summary(part.end, {each.id: each}, keys, found.values / len(members)))
    return concatenate(parts)


def _links(calls: Iterable[tuple[str, ...]], names: Names) -> Iterator[Key]:
    """Metrics do not say which instance answered, so each caller has an edge to its turn of them."""
    for caller, workload, target in calls:
        callees = names.members[target]
        turns = min(max(len(names.members[workload]) // _CALLERS_EACH, 1), len(callees))
        turn = crc32(caller.encode()) % turns
        yield from (Key(caller, Channel.LINK, "", each.id) for each in callees[turn::turns] if each.id != caller)


class Meters:
    def __init__(self) -> None:
        self._heard: dict[str, dict[str, int]] = defaultdict(dict)
        """When each workload last sent spans, and each meter."""
        self._awaited: dict[str, tuple[int, int]] = {}
        """When something that has not been heard was first and last looked for."""
        self._now = 0

    def read(self, summary: Summary, entries: Mapping[str, Entry]) -> tuple[Summary, Summary | None]:
        """The summary with edges in place of its request metrics, and the rows of requests and calls for harm."""
        self._advance(summary.end)
        for workload in summary.take(summary.keys.channel == Channel.REQUESTS).workloads().used():
            self._heard[workload][_SPANS] = self._now
        if not (metered := summary.keys.channel >= Channel.METERED).any():
            return summary, None
        names, rest = Names(entries, summary), summary.take(~metered)
        if not len((part := self._chosen(_owned(summary.take(metered), names))).keys):
            return rest, None
        asked = _said(part, _METER).test(lambda name: meters()[name].side == "asked")
        served, (calls, targets) = part.take(~asked), self._placed(part.take(asked), names)
        # A proxy that reports only its calls, as a gateway does, answers just those.
        relayed = calls.take(zipped(calls.workloads(), _said(calls, _METER)).test(self._only_relays))
        requests = concatenate(
            rows.requests(served, _said(served, _OTHER))
            + rows.requests(relayed, _said(relayed, _OTHER).map("to {}".format))
        )
        links = list(_links(zipped(calls.keys.instance, calls.workloads(), targets).values, names))
        # Some instances are known only by a name in a label.
        named = (*part.instances.values(), *(names.members[target][0] for target in targets.used()))
        unsent = {each.id: each for each in named if each.name == each.service}
        edges = Summary(summary.end, unsent, Keys.of(links), np.outer(np.ones(len(links)), [1.0, 1, 0, 0, 0]))
        return concatenate([rest, edges]), concatenate(
            [requests, *rows.calls(calls, targets, _said(calls, _OTHER), requests)]
        )

    def _advance(self, now: int) -> None:
        if now // MINUTE != self._now // MINUTE:
            live = {key: each for key, each in self._heard.items() if now - max(each.values()) < _TRUSTED_FOR}
            self._heard = defaultdict(dict, live)
            self._awaited = {key: times for key, times in self._awaited.items() if now - times[1] < _TRUSTED_FOR}
        self._now = now

    def _chosen(self, part: Summary) -> Summary:
        timed = part.keys.channels.map(Channel.METERED_TIME.__eq__)
        sources = zipped(part.workloads(), _said(part, _METER), timed)
        for workload, name, _ in sources.values:
            self._heard[workload][name] = self._now
        return part.take(sources.test(self._is_best) & (part.values[:, WEIGHT] > 0))

    def _is_best(self, source: tuple[str, ...]) -> bool:
        """Whether a workload's meter is the one that counts its requests, or the one that times them."""
        workload, name, timed = source
        live, own = (
            {each for each, last in self._heard[workload].items() if self._now - last < _TRUSTED_FOR},
            meters()[name],
        )
        rivals = (
            key
            for key, each in meters().items()
            if key in live and each.side == own.side and (each.seconds or not timed)
            if each.of == own.of or "all" in (each.of, own.of)
        )
        return _SPANS not in live and next(rivals, "") == name

    def _is_missing(self, name: str) -> bool:
        if len(self._awaited) >= _MOST_AWAITED and name not in self._awaited:
            return False
        first, _ = self._awaited[name] = self._awaited.get(name, (self._now,))[0], self._now
        return self._now - first >= _MISSING_AFTER

    def _only_relays(self, source: tuple[str, ...]) -> bool:
        workload, name = source
        sides = {meters()[each].side for each in self._heard[workload] if each != _SPANS}
        return meters()[name].of == "all" and sides == {"asked"} and self._is_missing(f"requests to {workload}")

    def _placed(self, calls: Summary, names: Names) -> tuple[Summary, Coded[str]]:
        """The calls whose callee is known, and the workload of each. One that sends nothing is a dependency."""

        def target(call: tuple[str, ...]) -> str:
            if (workload := names.workload(*call)) or not self._is_missing(call[0]):
                return workload
            outside = dependency(call[0])
            names.members[outside.workload] = [outside]
            return outside.workload

        namespaces = calls.keys.instance.compacted().map(lambda key: calls.instances[key].namespace)
        targets = zipped(_said(calls, _OTHER), namespaces).map(target)
        return calls.take(known := targets.test(bool)), targets.take(known)
