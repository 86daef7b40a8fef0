"""Finds where work has stopped: requests that no longer come in, and messages that are sent and not handled.

Lost telemetry looks just the same. So a stop needs a witness that telemetry still arrives, and nothing against it.
"""

from collections.abc import Callable, Iterator

import numpy as np

from firstfault.base.columns import Array, Coded, same
from firstfault.base.time import MINUTE, SECOND
from firstfault.baseline.history import HALF_LIFE, TINY
from firstfault.baseline.ledger import Ledger
from firstfault.conventions.instance import QUEUE
from firstfault.graph.harm.flows import Flows
from firstfault.graph.harm.record import Harm, Hurt
from firstfault.summary.summary import COUNT, Channel, Summary

_RATE_HALF_LIFE = 18
"""Ticks. The usual rate follows the time of day."""
_HISTORY_TICKS = 12
"""A flow that has had work in fewer ticks is not missed."""
_TRICKLE, _RESUMED = 0.03, 0.25
"""Work has stopped below this share of what is due, and goes on again above that one."""
_LEAST_TICKS, _LEAST_DUE = 2, 15
_GRAVE_DUE, _GRAVE_AFTER = 80, MINUTE
"""A lull can pass for a stop, until this much was due, or for this long."""
_BEYOND_PAUSES = 3
"""A stop lasts this many times as long as the flow's longest ordinary pause."""
_MOSTLY = 0.5
_FEW_LINES = 5
"""Fewer log lines in a usual tick say nothing of whether a workload is working."""
_WORK, _LINES = "work", "lines"
_FIELDS = ("done", "asked", "ticks", "pause", "since", "silent", "due", "got", "told")


class Stops:
    """A row is a workload's requests, its log lines, or its messages from one queue."""

    def __init__(self, limit: int, tick: int, accept_after: int) -> None:
        self.ledger, self._tick, self._accept_after = Ledger(limit, dict.fromkeys(_FIELDS, ())), tick, accept_after

    def _counts(self, summary: Summary) -> Array:
        signs = {Channel.REQUESTS: 1, Channel.BACKGROUND: -1, Channel.HANDLED: -1}
        work, lines, handled = (
            summary.take(summary.keys.among(each)) for each in (list(signs), [Channel.LINES], [Channel.HANDLED])
        )
        parts = [
            (work, same(_WORK, len(work.keys))),
            (lines, same(_LINES, len(lines.keys))),
            (handled, handled.keys.detail),
        ]
        workloads, names = (
            Coded.concatenate([part.workloads() for part, _ in parts]),
            Coded.concatenate([n for _, n in parts]),
        )
        counts = np.concatenate([part.values[:, COUNT] for part, _ in parts])
        counts[: len(work.keys)] *= np.where(work.keys.channel == Channel.REQUESTS, 1, -1)
        rows = self.ledger.rows(summary.end, workloads, names, same("", len(counts)))
        return np.bincount(rows + 1, counts, len(self.ledger.names) + 1)[1:]

    def update(self, summary: Summary, flows: Flows, idle: Callable[[int], bool]) -> Iterator[Harm]:
        """`idle` tells whether metrics of traffic that were taken since a moment say that the system has no work."""
        got, s, now, keys = self._counts(summary), self.ledger, summary.end, summary.keys
        sending = set(summary.workloads().take(keys.channel < Channel.LINES).used())
        sent = summary.take(keys.channel == Channel.SENT)
        totals = np.bincount(sent.keys.subject.codes, sent.values[:, COUNT]).tolist()
        queues = dict(zip(sent.keys.subject.values, totals, strict=False))
        # A workload is asked for work once a tick, and a consumer once for each message that is sent.
        asked = np.array(
            [queues.get(name, 0) if name.startswith(QUEUE) else bool(name) for _, name, _ in s.names], float
        )
        due = asked * s["done"] / np.maximum(s["asked"], TINY)
        low = (got <= np.where(s["told"], _RESUMED, _TRICKLE) * due) & (s["ticks"] > 0)
        s["since"][low & (s["since"] == 0)] = now - self._tick
        if not sending:  # Only metrics can tell a system without work from one whose spans are lost.
            rows = np.flatnonzero(low & (s["since"] > 0))
            if not (len(rows) and idle(int(s["since"][rows].max()))):
                return
            s["silent"][rows] = (now - s["since"][rows]) // self._tick
            s["due"][rows] = due[rows] * s["silent"][rows]
        else:
            self._learn(got, asked, due, low)
        stopped = (s["silent"] >= np.maximum(_LEAST_TICKS, _BEYOND_PAUSES * s["pause"])) & (s["due"] >= _LEAST_DUE)
        for row in np.flatnonzero(stopped & (s["ticks"] >= _HISTORY_TICKS)).tolist():
            workload, name, _ = s.names[row]
            told, missed = s["told"][row], float(s["due"][row])
            if name == _LINES or not (told or self._is_believed(workload, name, sending, flows, got)):
                continue
            if name == _WORK and not told and missed * self._busyness(flows, got, due, low) < _LEAST_DUE:
                continue
            s["told"][row] = 1
            hurt, route = (Hurt.STOPPED, "") if name == _WORK else (Hurt.STALLED, name.partition(":")[2])
            since, z = round(s["since"][row] / SECOND) * SECOND, float(np.sqrt(2 * missed))
            done, sure = float(s["got"][row]), missed >= _GRAVE_DUE or now - since >= _GRAVE_AFTER
            grave = hurt == Hurt.STALLED or (sure and done <= _TRICKLE * missed)
            yield Harm(workload, "", route, hurt, since, z, True, grave, True, missed, missed - done)
        s.free(np.flatnonzero((s["since"] > 0) & (now - s["since"] > self._accept_after)))

    def _learn(self, got: Array, asked: Array, due: Array, low: Array) -> None:
        s = self.ledger
        s["silent"][low] += asked[low] > 0
        s["due"][low] += due[low]
        s["got"][low] += got[low]
        rows = np.flatnonzero(~low & (got > 0))
        ordinary = s["silent"][rows] * (1 - s["told"][rows])
        pause = s["due"][rows] * s["asked"][rows] / np.maximum(s["done"][rows], TINY) * (1 - s["told"][rows])
        s["pause"][rows] = np.maximum(s["pause"][rows] * 0.5 ** (1 / HALF_LIFE), ordinary)
        fading = 0.5 ** ((1 + ordinary) / _RATE_HALF_LIFE)
        s["done"][rows], s["asked"][rows] = (
            s["done"][rows] * fading + got[rows],
            s["asked"][rows] * fading + asked[rows] + pause,
        )
        s["ticks"][rows] += 1
        for name in ("since", "silent", "due", "got", "told"):
            s[name][rows] = 0

    def _busyness(self, flows: Flows, got: Array, due: Array, low: Array) -> float:
        """The share of their usual requests that the entries which go on are getting. In a lull, less is due at all."""
        names = self.ledger.names
        rows = [
            row
            for row in np.flatnonzero(~low & (got > 0) & (due > 0)).tolist()
            if names[row][1] == _WORK and flows.called_share(flows.routes_of(names[row][0])) < _MOSTLY
        ]
        return min(float(got[rows].sum() / due[rows].sum()), 1) if rows else 1

    def _goes_on(self, workload: str, name: str, got: Array, least: float = 0) -> bool:
        if (row := self.ledger.index.get((workload, name, ""))) is None:
            return False
        usual = self.ledger["done"][row] / max(self.ledger["asked"][row], TINY)
        return bool(usual >= least and got[row] > _RESUMED * usual)

    def _is_believed(self, workload: str, name: str, sending: set[str], flows: Flows, got: Array) -> bool:
        routes = flows.routes_of(workload)
        if name == _WORK and flows.called_share(routes) >= _MOSTLY:  # Its callers tell whether anybody is hurt.
            return False
        if workload in sending:
            return True
        callees = {target for route in routes for target in flows.calls[route]}
        dependants = [each for each in callees if flows.called_share(flows.routes_of(each), workload) >= _MOSTLY]
        if self._goes_on(workload, _LINES, got, _FEW_LINES) or any(
            self._goes_on(each, _WORK, got) for each in dependants
        ):
            return False
        # A service that falls silent all alone may have been retired. A queue's sender shows that work is still due.
        return name != _WORK or bool(dependants)
