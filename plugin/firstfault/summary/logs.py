"""The rows that one tick's logs give."""

from dataclasses import dataclass, replace

import numpy as np

from firstfault.base.columns import Array, Coded, Table, distinct, fairly, find, same, zipped
from firstfault.base.limits import Limits
from firstfault.conventions.events import SUBJECT
from firstfault.conventions.instance import SERVICE
from firstfault.conventions.lines import ERROR, EVENT, INFO, WARNING
from firstfault.conventions.logs import Logs
from firstfault.summary.failures import FailureRows
from firstfault.summary.joins import HORIZON
from firstfault.summary.keys import Key
from firstfault.summary.lifetimes import Lifetimes
from firstfault.summary.losses import Losses
from firstfault.summary.quota import OTHER
from firstfault.summary.rows import Rows
from firstfault.summary.summary import SLOT, Channel, by_id
from firstfault.summary.templates import Templates
from firstfault.summary.traces import Traced


@dataclass(frozen=True)
class _Written(Table):
    """Lines that wait for their span to end."""

    span: Array
    template: Coded[str]
    time: Array


class LogRows:
    def __init__(self, limits: Limits, losses: Losses, lifetimes: Lifetimes, shared: bool) -> None:
        self.templates, self._shared = Templates(limits, lifetimes), shared
        self._losses, self._most = losses, limits.records // 4
        self._waiting = _Written(np.zeros(0, np.uint64), same("", 0), np.zeros(0, np.int64))
        self._waiting_since, self._failures = 0, FailureRows(limits, lifetimes)

    def summarize(self, parts: list[Logs], traced: Traced | None, rows: Rows) -> None:
        lines: dict[str, tuple[int, int, int]] = {}
        written = self._waiting.take(self._waiting.time >= rows.end - 2 * HORIZON)
        if parts and len((logs := _without_events(Logs.concatenate(parts), rows)).time):
            rows.instances += logs.instance.values
            written = _Written.concatenate([written, self._count(logs, traced, rows)])
            lines = _extents(logs)
        counts = {}
        for instance in by_id(rows.instances).values():
            # Silence from a workload that usually logs is a gap. From one that never does, it is a sign of health.
            habit = self.templates.habit(instance.workload)
            if instance.id in lines or (instance.role == SERVICE and habit == "quiet"):
                counts[Key(instance.id, Channel.LINES, habit)] = lines.get(instance.id, (0,))[0]
        for name, (_, first, last) in lines.items() if self._shared else ():
            counts[Key(name, Channel.WRITING, "", f"{(first - rows.end) // SLOT} {(last - rows.end) // SLOT}")] = 1
        rows.put(counts)
        if traced and (len(written.span) or self._shared):
            # Where lines are being lost, a span without any shows nothing.
            lossy = self._losses.of("logs", traced.spans.instance.map(lambda instance: instance.workload))
            # Nor does one that came so late that its lines have stopped waiting for it.
            lossy |= (traced.spans.start > 0) & (traced.spans.start < self._waiting_since)
            traced = replace(traced, judged=traced.judged[: len(lossy)] & ~lossy)
            alone, silent = _join(written, traced, lines, rows)
            written = written.take(alone)
            if self._shared:
                self._pass_on(silent, traced, rows)
        self._waiting_since = rows.end - HORIZON
        young = np.flatnonzero(written.time >= self._waiting_since)[::-1]
        self._waiting = written.take(young[fairly(written.template.codes[young], self._most)])

    def _pass_on(self, silent: Array, traced: Traced, rows: Rows) -> None:
        """Another worker may have seen the instance's lines while these spans ran."""
        spans = traced.spans
        logging = spans.instance.test(lambda instance: self.templates.ordinary[instance.workload] > 0)
        if len(chosen := np.flatnonzero(silent & logging)):
            start, end = ((times[chosen] - rows.end).clip(-HORIZON) // SLOT for times in (spans.start, spans.time))
            first, codes = distinct(start - start.min(), end - end.min())
            when = Coded(codes, [f"{start[row]} {end[row]}" for row in first.tolist()])
            owner, operation = spans.instance.take(chosen), traced.operation.take(chosen)
            rows.add(Channel.SILENT, np.arange(len(chosen)), owner, operation, when, weight=spans.weight[chosen])

    def _count(self, logs: Logs, traced: Traced | None, rows: Rows) -> _Written:
        workload = logs.instance.map(lambda instance: instance.workload)
        pairs = zipped(workload, logs.line)
        names = self.templates.name(list(pairs.values), np.bincount(pairs.codes).tolist(), rows.end)
        template = pairs.map(names.__getitem__)
        level = logs.line.map(lambda line: line.level).array(int)
        known = template.test(lambda name: name != OTHER)
        # A line whose span was lost may well be about a failed callee.
        own = (logs.span == 0) | ~self._losses.of("traces", workload)
        if traced:
            span = find(traced.spans.key, logs.span)
            own = np.where(span < 0, own, ~traced.relayed[span])
        habit = logs.instance.map(lambda instance: self.templates.habit(instance.workload))
        rows.add(Channel.ERROR_LINE, own & (level == ERROR), logs.instance, habit, template)
        self._failures.add(own, logs.instance, same("", len(own)), logs.thrown, rows)
        rows.add(Channel.WARNING_LINE, own & (level == WARNING), logs.instance, habit, template)
        rows.add(Channel.UNTRACED_LINE, known & (level == INFO) & (logs.span == 0), logs.instance, habit, template)
        # Only ordinary lines are missed. An error line that stops is good news.
        return _Written(logs.span, template, logs.time).take(known & (level == INFO) & (logs.span != 0))


def _without_events(logs: Logs, rows: Rows) -> Logs:
    """Counts Kubernetes's events. They are not a share of their object's own log."""
    if not (events := logs.line.test(lambda line: line.level == EVENT)).any():
        return logs
    rows.instances += logs.instance.take(events).used()
    says = logs.line.map(lambda line: line.message)
    rows.add(Channel.LEVEL, events, logs.instance, same(SUBJECT, len(events)), says, value=np.ones(len(events)))
    return Logs.concatenate([logs.take(~events)])


def _extents(logs: Logs) -> dict[str, tuple[int, int, int]]:
    """For each instance, its number of lines and the times of its first and last."""
    owner = logs.instance.map(lambda instance: instance.id)
    first, last = np.full(len(owner.values), np.iinfo(np.int64).max), np.zeros(len(owner.values), np.int64)
    np.minimum.at(first, owner.codes, logs.time)
    np.maximum.at(last, owner.codes, logs.time)
    extents = zip(np.bincount(owner.codes).tolist(), first.tolist(), last.tolist(), strict=True)
    return dict(zip(owner.values, extents, strict=True))


def _join(written: _Written, traced: Traced, lines: dict[str, tuple[int, int, int]], rows: Rows) -> tuple[Array, Array]:
    """Counts the spans that wrote each template. Returns the lines that have no span, and the spans not counted."""
    spans = traced.spans
    span = find(spans.key, written.span)
    joined = np.flatnonzero((span >= 0) & traced.judged[span])
    joined = joined[distinct(span[joined], written.template.codes[joined])[0]]
    logged = np.zeros(len(spans.key), bool)
    logged[span[joined]] = True
    # A span shows that it wrote nothing only if its instance's logs were arriving while it ran.
    extent = np.array([lines.get(instance.id, (0, 1, 0)) for instance in spans.instance.values])[spans.instance.codes]
    loggable = logged | (traced.judged & (spans.time >= extent[:, 1]) & (spans.start <= extent[:, 2]))
    rows.add(Channel.LOGGABLE, loggable, spans.instance, traced.operation, weight=spans.weight)
    rows.add(Channel.LOGGED, logged, spans.instance, traced.operation, weight=spans.weight)
    owner, operation = spans.instance.take(span), traced.operation.take(span)
    rows.add(Channel.WROTE, joined, owner, operation, written.template, weight=spans.weight[span])
    return span < 0, traced.judged & ~loggable
