"""A world while it is played: what ails a pod at a given time, and what has been recorded so far."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from firstfault.base.columns import Array
from firstfault.simulation.conditions import Condition, Refusal
from firstfault.simulation.records import Context, Records, SpanShape
from firstfault.simulation.replies import OK
from firstfault.simulation.system import Operation, Queue
from firstfault.simulation.variety import between
from firstfault.simulation.world import Effect, World

FINE, EMPTY, FAILED = range(3)


class Result(NamedTuple):
    """How each of some runs or calls ended."""

    end: Array
    outcome: Array
    """FINE, EMPTY or FAILED: what the caller can do with it."""
    reply: Array

    def put(self, rows: Array, other: "Result") -> None:
        for column, values in zip(self, other, strict=True):
            column[rows] = values


class Playback(ABC):
    def __init__(self, world: World) -> None:
        self.world, self.rng = world, world.rng
        self.shapes: dict[SpanShape, int] = {}
        self.messages: dict[tuple[str, str], int] = {}
        """Numbers each level and text."""
        self.records = self._final = Records()
        self.spans, self.lines = self.records.spans, self.records.lines
        self.served = np.zeros((3, len(world.pods), world.seconds), np.float32)
        """Each pod's requests in each second: how many, the sum of their durations, and how many failed."""
        self.lag: dict[tuple[Queue, int], Array] = {}
        """The messages that wait for a pod in each second."""
        self.effects = np.stack([pod.effects for pod in world.pods], axis=1)  # (effects, pods, seconds)
        self.levels = {condition: world.levels(condition) for condition in Condition}
        self.usual_transit: dict[str, float] = defaultdict(lambda: between(self.rng, 0.0004, 0.006))

    @abstractmethod
    def serve(
        self,
        operation: Operation,
        caller: Context,
        start: Array,
        shape: SpanShape | None = None,
        refusal: Refusal | None = None,
    ) -> tuple[Result, Context]:
        """Runs an operation on the pods in `caller`, in SERVER spans unless `shape` is given.

        With `refusal`, every run ends in it. The context that is returned has the new spans.
        """

    def ids(self, count: int) -> Array:
        return self.rng.integers(1, 2**63, count, np.uint64)

    def roots(self, pod: Array, entry: int = 0) -> Context:
        """A new trace on each of `pod`."""
        return Context(self.ids(len(pod)), np.zeros(len(pod), np.uint64), pod, entry)

    def child(self, parent: Context) -> Context:
        return parent._replace(span=self.ids(len(parent.pod)))

    def arrivals(self, rate: Array) -> Array:
        """Random times, given their rate in each second."""
        counts = self.rng.poisson(rate)
        result: Array = np.repeat(np.arange(self.world.seconds), counts) + self.rng.random(counts.sum())
        return result

    def second(self, time: Array) -> Array:
        result: Array = np.minimum(time.astype(int), self.world.seconds - 1)
        return result

    def at(self, effect: Effect, pod: Array, time: Array) -> Array:
        result: Array = self.effects[effect, pod, self.second(time)]
        return result

    def level(self, condition: Condition, subject: object, pod: Array, time: Array) -> Array:
        levels = self.levels[condition].get(subject)
        return np.zeros(len(pod)) if levels is None else levels[pod, self.second(time)]

    def struck(self, shares: Array, pod: Array, time: Array) -> Array:
        """The rows that a condition hits, when its level is a share."""
        return np.flatnonzero(self.rng.random(len(pod)) < shares[pod, self.second(time)])

    def pods_of(self, service: str) -> Array:
        return np.array([number for number, pod in enumerate(self.world.pods) if pod.service == service])

    def route(self, service: str, time: Array) -> Array:
        pods = self.pods_of(service)
        routed = self.effects[Effect.ROUTED, pods][:, self.second(time)]
        result: Array = pods[(routed * self.rng.uniform(1, 2, routed.shape)).argmax(axis=0)]
        return result

    def vary(self, median: float, spread: float, count: int) -> Array:
        """Log-normal, with a tail of much slower ones."""
        tail = self.rng.random(count) < 0.02 * self.world.system.style.noise
        result: Array = median * np.exp(self.rng.normal(0, spread, count) + tail * self.rng.uniform(1, 4, count))
        return result

    def sampled(self, trace: Array) -> Array:
        style = self.world.system.style
        result: Array = style.traces & (trace < style.sampling * 2**63)
        return result

    def log(self, level: str, text: str, at: Context, time: Array) -> None:
        if level != "INFO" or self.world.system.style.verbose:
            message = self.messages.setdefault((level, text), len(self.messages))
            self.records.lines.append((*at[:3], np.full(len(time), message), time.copy()))

    def span(
        self, shape: SpanShape, at: Context, parent: Array, start: Array, end: Array, reply: Array | int = OK
    ) -> None:
        number = np.full(len(start), self.shapes.setdefault(shape, len(self.shapes)))
        columns = at.trace, at.span, parent, at.pod, number, start, end, np.full(len(start), reply, np.int16)
        kept = np.flatnonzero(self.sampled(at.trace))
        self.records.spans.append(tuple(each[kept] for each in columns))

    def count(self, at: Context, start: Array, end: Array, failed: Array) -> None:
        self.records.runs.append((at.trace, at.pod * self.world.seconds + self.second(end), end - start, failed))
        self._settle()

    @contextmanager
    def draft(self) -> Iterator[Records]:
        """Records apart what may turn out not to have happened. Only what is passed to `keep` stays."""
        outer, self.records = self.records, Records()
        yield self.records
        self.records = outer

    def keep(self, draft: Records, without: Array | None = None) -> None:
        self.records.extend(draft, without)
        self._settle()

    def _settle(self) -> None:
        while self._final.runs:
            _, cell, duration, failed = self._final.runs.pop()
            for total, each in zip(self.served, (np.ones(len(cell)), duration, failed), strict=True):
                np.add.at(total.reshape(-1), cell, each.astype(np.float32))
