"""The rows that one tick's spans give."""

from dataclasses import dataclass

import numpy as np

from firstfault.base.columns import Array, Coded, distinct, same, zipped
from firstfault.base.limits import Limits
from firstfault.base.time import SECOND
from firstfault.conventions.instance import DEPENDENCY, Instance
from firstfault.conventions.spans import CLIENT, CONSUMER, PRODUCER, SERVER, UNSPECIFIED, Spans
from firstfault.summary.joins import HORIZON, Family, Joiner
from firstfault.summary.lifetimes import Lifetimes
from firstfault.summary.losses import Broods, Losses
from firstfault.summary.quota import OTHER, Quota
from firstfault.summary.routes import Routes
from firstfault.summary.rows import Rows
from firstfault.summary.summary import BUCKETS, BUCKETS_PER_DOUBLING, TIME_FLOOR, Channel

MAX_OPERATIONS = 500
STREAM = 300 * SECOND
"""A span that lasts longer is a stream: its duration is no latency, and its closing error no failure."""
_BUCKETS = [str(bucket) for bucket in range(BUCKETS)]


@dataclass(frozen=True)
class Traced:
    """What the logs of a tick need to know about its spans."""

    spans: Spans
    operation: Coded[str]
    judged: Array
    """Spans that ran code of their own, and were short enough for all their logs to be joined."""
    relayed: Array
    """Spans with a failed child, whose error lines are somebody else's fault."""


class Traces:
    def __init__(self, limits: Limits, losses: Losses, lifetimes: Lifetimes) -> None:
        self.routes = Routes(limits, lifetimes)
        self._joiner = Joiner(limits.records // 8)
        self._operations = Quota(lifetimes, limits.series, MAX_OPERATIONS)
        self._losses, self._near, self._far = losses, Broods(limits.series), Broods(limits.series)

    def summarize(self, parts: list[Spans], rows: Rows) -> Traced:
        family = self._joiner.join(parts, rows.end)
        spans, kind = family.spans, family.spans.kind
        fresh = np.arange(len(kind)) < family.count
        rows.instances += spans.instance.take(fresh).used()
        workload = spans.instance.map(lambda instance: instance.workload)
        pairs = self._capped(zipped(workload, spans.operation), rows.end)
        operation = pairs.map(lambda pair: pair[1])
        lasted = np.where(spans.start > 0, spans.time - spans.start, 0)
        timed = (spans.start > 0) & (lasted < STREAM)
        error = spans.error & (lasted < STREAM)
        whole = fresh & (lasted < HORIZON)
        own, seconds = np.maximum(lasted - family.covered(), 0) / SECOND, lasted / SECOND
        del lasted

        near, far = family.children(~family.remote), family.children(family.remote)
        relayed = family.children(error) > 0
        # Without span kinds, a call is a span inside a request whose only child is on another instance.
        call = (kind == CLIENT) | (kind == PRODUCER)
        call |= (kind == UNSPECIFIED) & (far == 1) & (near == 0) & (spans.parent != 0) & ~family.remote
        call |= self._usually_calls(pairs, (kind == UNSPECIFIED) & (near + far == 0))
        request = fresh & ((kind == SERVER) | (kind == CONSUMER) | ((spans.parent == 0) & ~call))
        request |= (kind == UNSPECIFIED) & family.remote

        def add(channel: Channel, where: Array, *parts: Coded[str], value: Array | None = None) -> None:
            rows.add(channel, where, spans.instance, *parts, weight=spans.weight, value=value)

        bucket = (np.log2(seconds / TIME_FLOOR + 1) * BUCKETS_PER_DOUBLING).clip(0, BUCKETS - 1).astype(np.int8)
        add(Channel.REQUESTS, request, operation)
        add(Channel.REQUEST_ERRORS, request & error, operation)
        add(Channel.REQUEST_TIME, request & timed, operation, value=seconds)
        add(Channel.REQUEST_BUCKET, request & timed, operation, Coded(bucket, _BUCKETS))
        _examples(spans, np.flatnonzero(request & timed), seconds + 1000 * error, rows)

        answered = family.child[family.remote[family.child]]
        callee = np.zeros(len(kind), np.int32)
        callee[family.parent[answered]] = spans.instance.codes[answered]
        targets = self._targets(spans, operation, call & fresh & (near == 0), far > 0, callee, rows)
        placed = targets.test(bool)
        outside = targets.test(lambda target: target.startswith(DEPENDENCY + ":"))
        ids = [instance.id for instance in spans.instance.values]
        add(Channel.CALLS, placed, targets)
        add(Channel.FAILED_CALLS, self._failed(spans, targets, placed, placed & error & ~relayed, far > 0), targets)
        add(Channel.TRANSIT, call & whole & timed & (far > 0), same("", len(kind)), Coded(callee, ids), value=own)
        add(Channel.TRANSIT, outside & timed, operation, targets, value=seconds)
        _links(family, answered[~call[family.parent[answered]]], ids, rows)

        # A failed span stays, since the child that failed before it was nearly always in the same request.
        sound = self._near.complete(pairs, near, whole, self._losses.of("traces", workload))
        sound &= self._far.complete(pairs, far, whole, np.full(len(far), bool(self._losses)))
        whole &= sound | error
        judged = whole & ~call
        # A call to nobody that we can name, such as a query without attributes, counts as the caller's own work.
        working = judged | (whole & ~placed & (near + far == 0))
        add(Channel.SPANS, working, operation)
        add(Channel.OWN_TIME, working & timed & sound, operation, value=own)
        add(Channel.OWN_ERRORS, working & error & ~relayed, operation)
        # Only calls seen on the caller's own instance count: a callee's spans can be lost or sampled apart.
        made = family.child[judged[family.parent[family.child]] & ~family.remote[family.child]]
        made = made[distinct(family.parent[made], operation.codes[made])[0]]
        add(Channel.CALLED, made, operation.take(family.parent), operation)
        return Traced(spans.take(slice(family.count)), operation.take(slice(family.count)), judged, relayed)

    def _capped(self, pairs: Coded[tuple[str, ...]], now: int) -> Coded[tuple[str, ...]]:
        busiest = sorted(zip((-np.bincount(pairs.codes)).tolist(), pairs.values, strict=True))
        admitted = {pair for _, pair in busiest if self._operations.admit(pair[:1], pair[1], now)}
        return pairs.map(lambda pair: pair if pair in admitted else (pair[0], OTHER))

    def _failed(self, spans: Spans, targets: Coded[str], placed: Array, failed: Array, answered: Array) -> Array:
        """Where answers are being lost, a callee's routine errors look unanswered. Most of its calls failing do not."""
        if not self._losses:
            return failed
        group = distinct(spans.instance.codes, targets.codes)[1]
        mostly = (2 * np.bincount(group, failed) > np.bincount(group, placed))[group]
        result: Array = failed & (answered | mostly | ~self._losses.of("traces", targets))
        return result

    def _usually_calls(self, pairs: Coded[tuple[str, ...]], childless: Array) -> Array:
        """A call whose answer was lost is still a call, and the wait is not the caller's own time."""
        if not childless.any():
            return childless
        result: Array = childless & pairs.test(lambda pair: self.routes.knows(*pair))
        return result

    def _targets(
        self, spans: Spans, operation: Coded[str], call: Array, answered: Array, callee: Array, rows: Rows
    ) -> Coded[str]:
        """The workload at the other end of each call, or '' where it is unknown."""
        calls = np.flatnonzero(call)
        workload = spans.instance.map(lambda instance: instance.workload)
        answerer = Coded(np.where(answered, callee, -1), [*(i.workload for i in spans.instance.values), ""])
        cases = zipped(*(column.take(calls) for column in (workload, operation, spans.peer, answerer)))
        found = cases.map(self.routes.resolve(cases.values, rows).__getitem__)
        codes = np.full(len(call), len(found.values), np.int32)
        codes[calls] = found.codes
        return Coded(codes, [*found.values, ""])


def _links(family: Family, direct: Array, ids: list[str], rows: Rows) -> None:
    """Edges with no client span to time them: messages, and callers that trace only their own requests."""
    instance = family.spans.instance
    sender: Coded[Instance] = Coded.concatenate([family.sender, instance.take(family.parent[direct])])
    receiver = Coded(instance.codes[np.r_[family.receiver, direct]], ids)
    other = sender.map(lambda sent: sent.id).array(object) != receiver.array(object)
    rows.add(Channel.LINK, other, sender, same("", len(other)), receiver)


def _examples(spans: Spans, requests: Array, badness: Array, rows: Rows) -> None:
    owner, badness = spans.instance.codes[requests], badness[requests]
    worst = np.zeros(len(spans.instance.values))
    np.maximum.at(worst, owner, badness)
    tied = np.flatnonzero(badness == worst[owner])
    for row in tied[distinct(owner[tied])[0]].tolist():
        if (ids := spans.ids[requests[row]]).any():
            rows.examples[spans.instance.values[owner[row]].id] = (
                float(badness[row]),
                ids.astype(">u8").tobytes().hex(),
            )
