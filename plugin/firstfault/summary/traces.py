"""The rows that one tick's spans give."""

from dataclasses import dataclass

import numpy as np

from firstfault.base.columns import Array, Coded, distinct, same, zipped
from firstfault.base.limits import Limits
from firstfault.conventions.instance import DEPENDENCY, Instance
from firstfault.conventions.outcomes import REFUSED
from firstfault.conventions.spans import INTERNAL, Spans
from firstfault.summary import calls
from firstfault.summary.failures import FailureRows
from firstfault.summary.joins import Family, Joiner
from firstfault.summary.lifetimes import Lifetimes
from firstfault.summary.losses import Broods, Losses
from firstfault.summary.messages import MessageRows
from firstfault.summary.quota import Quota
from firstfault.summary.roles import Roles
from firstfault.summary.routes import Routes
from firstfault.summary.rows import Rows
from firstfault.summary.summary import FAILURE_OUTWEIGHS, Channel, buckets
from firstfault.summary.traits import TraitRows

MAX_OPERATIONS = 500


@dataclass(frozen=True)
class Traced:
    """What the logs of a tick need to know about its spans."""

    spans: Spans
    operation: Coded[str]
    judged: Array
    """Spans that ran code of their own, and were short enough for all their logs to be joined."""
    relayed: Array
    """Spans with a failure below them, whose error lines are somebody else's fault."""


class Traces:
    def __init__(self, limits: Limits, losses: Losses, lifetimes: Lifetimes) -> None:
        self.routes, self._messages = Routes(limits, lifetimes), MessageRows(limits, lifetimes)
        self._joiner, self._calls = Joiner(limits.records // 8), calls.RouteCalls(limits.records // 8)
        self._operations = Quota(lifetimes, limits.series, MAX_OPERATIONS)
        self._failures, self._traits = FailureRows(limits, lifetimes), TraitRows(limits, lifetimes)
        self._losses, self._near, self._far = losses, Broods(limits.series), Broods(limits.series)

    def summarize(self, parts: list[Spans], rows: Rows) -> Traced:
        family = self._joiner.join(parts, rows.end)
        spans = family.spans
        rows.instances += spans.instance.take(slice(family.count)).used()
        workload = spans.instance.map(lambda instance: instance.workload)
        pairs = self._operations.capped(zipped(workload, spans.operation), rows.end)
        operation, roles = pairs.map(lambda pair: pair[1]), Roles(family, lambda: pairs.test(self.routes.knows))
        call, error, whole, near, far = roles.call, roles.error, roles.whole, roles.near, roles.far

        def add(channel: Channel, where: Array, *parts: Coded[str], value: Array | None = None) -> None:
            rows.add(channel, where, spans.instance, *parts, weight=spans.weight, value=value)

        _requests(spans, operation, roles, rows)
        self._traits.add(spans, roles.work, roles.hurt, roles.busy, rows)
        targets = self._targets(spans, operation, roles, rows)
        placed = targets.test(bool)
        outside = targets.test(lambda target: target.startswith(DEPENDENCY + ":"))
        relayed = self._route_calls(family, operation, roles, targets, outside, rows)
        callee = spans.instance.map(lambda instance: instance.id).take(roles.answer)
        add(Channel.CALLS, placed, targets)
        add(Channel.FAILED_CALLS, self._failed(spans, targets, placed, placed & error & ~relayed, far > 0), targets)
        add(Channel.TRANSIT, call & whole & roles.timed & (far > 0), same("", len(call)), callee, value=roles.own)
        add(Channel.TRANSIT, outside & roles.timed, operation, targets, value=roles.seconds)
        _links(family, roles.direct, self._messages.summarize(spans, operation, roles.work, rows), rows)
        self._failures.add(roles.work & roles.hurt & ~relayed, spans.instance, targets, spans.failure, rows)

        # A failed span stays, since the child that failed before it was nearly always in the same request.
        sound = self._near.complete(pairs, near, whole, self._losses.of("traces", workload))
        sound &= self._far.complete(pairs, far, whole, np.full(len(far), bool(self._losses)))
        whole &= sound | error
        judged = whole & ~call
        # A call to nobody that we can name, such as a query without attributes, counts as the caller's own work.
        working = judged | (whole & ~placed & (near + far == 0))
        add(Channel.SPANS, working, operation)
        add(Channel.OWN_TIME, working & roles.timed & sound, operation, value=roles.own)
        add(Channel.OWN_ERRORS, working & roles.hurt & ~relayed & (spans.outcome != REFUSED), operation)
        # Only calls seen on the caller's own instance count: a callee's spans can be lost or sampled apart.
        made = family.child[judged[family.parent[family.child]] & roles.local_work[family.child]]
        made = made[distinct(family.parent[made], operation.codes[made])[0]]
        add(Channel.CALLED, made, operation.take(family.parent), operation)
        return Traced(spans.take(slice(family.count)), operation.take(slice(family.count)), judged, relayed)

    def _route_calls(
        self, family: Family, operation: Coded[str], roles: Roles, targets: Coded[str], outside: Array, rows: Rows
    ) -> Array:
        """Counts each route's calls. Returns whether each span has a failure below it, however deep."""
        spans, direct = family.spans, roles.direct
        made = np.flatnonzero(roles.leaf & (targets.test(bool) | roles.error))
        at, answer, asked = np.r_[made, family.parent[direct]], np.r_[roles.answer[made], direct], np.r_[made, direct]
        target = Coded.concatenate([targets.take(made), spans.instance.take(direct).map(lambda each: each.workload)])
        # A dependency has no spans of its own, so its operation is the name of the call.
        named = np.where(answer >= 0, operation.codes[answer], np.where(outside[asked], operation.codes[asked], -1))
        new = calls.Calls(
            above=spans.key[at],
            callee=zipped(target, Coded(named, [*operation.values, ""])).map("\t".join),
            time=spans.time[asked],
            seconds=roles.seconds[asked],
            answer_seconds=np.where(answer >= 0, roles.seconds[answer], np.nan),
            failed=roles.hurt[asked],
            answer_failed=(answer >= 0) & roles.hurt[answer],
        )
        found, under = self._calls.placed(new, at, family, roles.top, rows.end)
        counted = roles.request[roles.top[under]]
        calls.count(found.take(counted), roles.top[under[counted]], family, operation, roles.hurt, rows)
        relayed = family.children(roles.hurt) > 0
        # A framework's own steps, which did not fail, can lie between a failed request and its failed call.
        has_failed_call = np.bincount(roles.top[under[found.failed]], minlength=len(relayed)) > 0
        relayed |= has_failed_call[roles.top] & ~roles.leaf
        relayed[roles.top[roles.hurt & roles.local_work]] = True
        return relayed

    def _failed(self, spans: Spans, targets: Coded[str], placed: Array, failed: Array, answered: Array) -> Array:
        """Where answers are being lost, a callee's routine errors look unanswered. Most of its calls failing do not."""
        if not self._losses:
            return failed
        group = distinct(spans.instance.codes, targets.codes)[1]
        mostly = (2 * np.bincount(group, failed) > np.bincount(group, placed))[group]
        result: Array = failed & (answered | mostly | ~self._losses.of("traces", targets))
        return result

    def _targets(self, spans: Spans, operation: Coded[str], roles: Roles, rows: Rows) -> Coded[str]:
        """The workload at the other end of each call, or '' where it is unknown."""
        made = np.flatnonzero(roles.leaf)
        workload = spans.instance.map(lambda instance: instance.workload)
        answerer = Coded(np.where(roles.answer >= 0, workload.codes[roles.answer], -1), [*workload.values, ""])
        cases = zipped(*(column.take(made) for column in (workload, operation, spans.peer, answerer)))
        return cases.map(self.routes.resolve(cases.values, rows).__getitem__).spread(made, len(roles.leaf), "")


def _requests(spans: Spans, operation: Coded[str], roles: Roles, rows: Rows) -> None:
    def add(channel: Channel, where: Array, *parts: Coded[str], value: Array | None = None) -> None:
        rows.add(channel, where, spans.instance, operation, *parts, weight=spans.weight, value=value)

    request, error = roles.request, roles.error
    add(Channel.PROBES, roles.probe)
    add(Channel.PROBE_ERRORS, roles.probe & spans.error)
    add(Channel.REQUESTS, request)
    add(Channel.BACKGROUND, request & (spans.kind == INTERNAL))
    add(Channel.REQUEST_ERRORS, request & error)
    add(Channel.REFUSALS, request & (spans.outcome == REFUSED) & ~error)
    add(Channel.REQUEST_TIME, request & roles.timed, value=roles.busy)
    add(Channel.REQUEST_BUCKET, request & (spans.start > 0), buckets(roles.busy))
    _examples(spans, np.flatnonzero(request & roles.timed), roles.busy + FAILURE_OUTWEIGHS * roles.hurt, rows)


def _links(family: Family, direct: Array, queued: Array, rows: Rows) -> None:
    """Edges with no client span to time them: messages in no known queue, and callers that trace no calls."""
    instance = family.spans.instance
    sender: Coded[Instance] = Coded.concatenate([family.sender, instance.take(family.parent[direct])])
    received = np.r_[family.receiver, direct]
    receiver = instance.take(received).map(lambda each: each.id)
    other = sender.map(lambda sent: sent.id).array(object) != receiver.array(object)
    rows.add(Channel.LINK, other & ~np.isin(received, queued), sender, same("", len(other)), receiver)


def _examples(spans: Spans, requests: Array, badness: Array, rows: Rows) -> None:
    owner, badness = spans.instance.codes[requests], badness[requests]
    worst = np.zeros(len(spans.instance.values))
    np.maximum.at(worst, owner, badness)
    tied = np.flatnonzero(badness == worst[owner])
    for row in tied[distinct(owner[tied])[0]].tolist():
        if (ids := spans.ids[requests[row]]).any():
            example = float(badness[row]), ids.astype(">u8").tobytes().hex()
            rows.examples[spans.instance.values[owner[row]].id] = example
