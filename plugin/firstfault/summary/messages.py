"""The rows of queues: what is sent to each, how long it waits there, and what is handled more than once."""

from dataclasses import dataclass

import numpy as np

from firstfault.base.columns import Array, Coded, Table, distinct, fairly, find, mixed, same, zipped
from firstfault.base.limits import Limits
from firstfault.base.time import MINUTE, SECOND
from firstfault.conventions.instance import queue
from firstfault.conventions.spans import CONSUMER, PRODUCER, Spans
from firstfault.summary.lifetimes import Lifetimes
from firstfault.summary.quota import Quota
from firstfault.summary.rows import Rows
from firstfault.summary.summary import Channel, buckets

MAX_QUEUES = 50
"""That one workload may use."""
_REMEMBERED = 15 * MINUTE
"""A message that waits for longer has no known wait."""
_REDELIVERED_WITHIN = 2 * MINUTE


@dataclass(frozen=True)
class _Seen(Table):
    key: Array
    time: Array
    queue: Coded[str]


class _Recent:
    """Spans by their keys, a tick at a time, so that nothing is sorted twice."""

    def __init__(self, most: int, keep: int) -> None:
        self._most, self._keep, self._ticks = most, keep, list[_Seen]()

    def add(self, seen: _Seen, now: int) -> None:
        seen = seen.take(fairly(seen.queue.codes, self._most))
        self._ticks += [seen.take(np.argsort(seen.key))] if len(seen.key) else []
        sizes = np.cumsum([len(each.key) for each in reversed(self._ticks)])[::-1]
        self._ticks = [
            each
            for each, size in zip(self._ticks, sizes, strict=True)
            if size <= self._most and now - each.time[0] < self._keep
        ]

    def find(self, keys: Array) -> tuple[Array, Coded[str]]:
        """The time and the queue of each key, or 0 and ''."""
        time, names = np.zeros(len(keys), np.int64), [same("", 1)]
        codes, sought = np.zeros(len(keys), np.intp), np.flatnonzero(keys)
        for tick in reversed(self._ticks):
            if not len(sought):
                break
            place = find(tick.key, keys[sought])
            found, place, sought = sought[place >= 0], place[place >= 0], sought[place < 0]
            time[found], codes[found] = tick.time[place], sum(len(each.codes) for each in names) + np.arange(len(place))
            names.append(tick.queue.take(place))
        return time, Coded.concatenate(names).take(codes)


class MessageRows:
    def __init__(self, limits: Limits, lifetimes: Lifetimes) -> None:
        self._queues = Quota(lifetimes, limits.instances, MAX_QUEUES)
        self._sent = _Recent(limits.records // 8, _REMEMBERED)
        self._handled = _Recent(limits.records // 8, _REDELIVERED_WITHIN)

    def summarize(self, spans: Spans, operation: Coded[str], work: Array, rows: Rows) -> Array:
        """`work` are this tick's spans that count. Returns the rows of the consumers whose queue is known."""
        if len(sent := np.flatnonzero(work & (spans.kind == PRODUCER) & ~spans.error)):
            self._send(spans.take(sent), rows)
        if not len(taken := np.flatnonzero(work & (spans.kind == CONSUMER))):
            return taken
        return taken[self._handle(spans.take(taken), operation.take(taken), rows)]

    def _ids(self, spans: Spans, names: Coded[str], rows: Rows) -> Coded[str]:
        def admitted(pair: tuple[str, str]) -> str:
            if not (pair[1] and self._queues.admit(pair[:1], pair[1], rows.end)):
                return ""
            rows.instances.append(queue(pair[1]))
            return queue(pair[1]).id

        return zipped(spans.instance.map(lambda each: each.workload), names).map(admitted)

    def _send(self, spans: Spans, rows: Rows) -> None:
        names = spans.peer.map(lambda peer: peer.queue)
        ids = self._ids(spans, names, rows)
        rows.add(Channel.SENT, ids.test(bool), spans.instance, ids, weight=spans.weight)
        rows.add(Channel.LINK, ids.test(bool), spans.instance, same("", len(spans.key)), ids)
        self._sent.add(_Seen(spans.key, spans.time, names), rows.end)

    def _handle(self, spans: Spans, operation: Coded[str], rows: Rows) -> Array:
        sent_at, sent_to = self._sent.find(spans.parent)
        # The sender's name for the queue comes first. A consumer may know it by another, such as its subscription's.
        names = zipped(sent_to, spans.peer).map(lambda pair: pair[0] or pair[1].queue)
        ids, again = self._ids(spans, names, rows), self._repeats(spans, operation, rows.end)
        known, waited = ids.test(bool), ((spans.start - sent_at) / SECOND).clip(0)

        def add(channel: Channel, where: Array, *parts: Coded[str]) -> None:
            rows.add(channel, where, spans.instance, operation, *parts, weight=spans.weight)

        add(Channel.HANDLED, known, ids)
        add(Channel.REDELIVERED, again)
        add(Channel.WAIT_BUCKET, (sent_at > 0) & (spans.start > 0) & ~again, buckets(waited))
        receiver = spans.instance.map(lambda each: each.id)
        rows.add(Channel.LINK, known, names.map(queue), same("", len(known)), receiver)
        return known

    def _repeats(self, spans: Spans, operation: Coded[str], now: int) -> Array:
        """Whether the same handler has had each message before."""
        handler = mixed(spans.instance.map(lambda each: each.workload).hashes(), operation.hashes())
        keys = np.where(spans.parent == 0, 0, mixed(spans.parent, handler))
        again: Array = np.ones(len(keys), bool)
        again[distinct(keys)[0]] = False
        again |= self._handled.find(keys)[0] > 0
        again &= keys != 0
        self._handled.add(_Seen(keys, spans.time, same("", len(keys))), now)
        return again
