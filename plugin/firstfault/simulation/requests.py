"""Plays every request of a world. Each step runs for all the requests that reach it at once."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from firstfault.base.columns import Array
from firstfault.conventions.spans import CLIENT, SERVER
from firstfault.simulation.system import Call, Operation, Say
from firstfault.simulation.variety import between
from firstfault.simulation.world import Effect, World, wander

FINE, EMPTY, FAILED = range(3)
_TIMEOUT = 3.0


class SpanShape(NamedTuple):
    name: str
    kind: int
    target: str
    """The route of a server span, or the peer of a client span."""
    database: bool = False


class Context(NamedTuple):
    """Where each of some requests is."""

    trace: Array
    span: Array
    pod: Array
    entry: int = 0
    """Which of the system's entries they came in by."""

    def take(self, rows: Array) -> "Context":
        return Context(self.trace[rows], self.span[rows], self.pod[rows], self.entry)


class Player:
    def __init__(self, world: World) -> None:
        self.world, self.rng = world, world.rng
        self.shapes: dict[SpanShape, int] = {}
        self.messages: dict[tuple[str, str], int] = {}
        """Numbers each level and text."""
        self.spans: list[tuple[Array, ...]] = []
        """Trace, id, parent, pod, shape, start, end and error."""
        self.lines: list[tuple[Array, ...]] = []
        """Trace, span, pod, message and time."""
        self.served = np.zeros((3, len(world.pods), world.seconds), np.float32)
        """Each pod's requests in each second: how many, the sum of their durations, and how many failed."""
        self._effects = np.stack([pod.effects for pod in world.pods], axis=1)  # (effects, pods, seconds)
        self._usual: dict[object, float] = defaultdict(lambda: between(self.rng, 0.0004, 0.006))
        self._drift = wander(self.rng, world.seconds, 90) * world.system.style.noise

    def play(self) -> None:
        world, rng = self.world, self.rng
        for entry, (operation, rate) in enumerate(world.system.entries):
            counts = rng.poisson(rate * world.traffic * world.mix[entry])
            time = np.repeat(np.arange(world.seconds), counts) + rng.random(counts.sum())
            pod = self._route(operation.service, time)
            up = self._at(Effect.DOWN, pod, time) == 0
            self._serve(
                operation, Context(self._ids(len(time)), np.zeros(len(time), np.uint64), pod, entry).take(up), time[up]
            )
        self._chatter()

    def _chatter(self) -> None:
        """The lines that are written outside any request."""
        world, rng = self.world, self.rng
        for number, pod in enumerate(world.pods):
            serving = pod.effects[Effect.ROUTED] * (1 - pod.effects[Effect.DOWN])
            for level, text, each in (
                ("ERROR", pod.complaint, pod.effects[Effect.COMPLAINTS]),
                ("INFO", "health check passed in", 0.05),
            ):
                time = np.repeat(np.arange(world.seconds), rng.poisson(each * serving))
                none = np.zeros(len(time), np.uint64)
                self._log(level, text, Context(none, none, np.full(len(time), number)), time + rng.random(len(time)))

    def _ids(self, count: int) -> Array:
        return self.rng.integers(1, 2**63, count, np.uint64)

    def _second(self, time: Array) -> Array:
        return time.astype(int).clip(max=self.world.seconds - 1)

    def _at(self, effect: Effect, pod: Array, time: Array) -> Array:
        result: Array = self._effects[effect, pod, self._second(time)]
        return result

    def _happens(self, effect: Effect, operation: Operation, pod: Array, time: Array) -> Array:
        applies = np.array([each.only.get(effect, operation) is operation for each in self.world.pods])
        result: Array = applies[pod] & (self.rng.random(len(pod)) < self._at(effect, pod, time))
        return result

    def _route(self, service: str, time: Array) -> Array:
        pods = np.array([number for number, pod in enumerate(self.world.pods) if pod.service == service])
        routed = self._effects[Effect.ROUTED, pods][:, self._second(time)]
        result: Array = pods[(routed * self.rng.uniform(1, 2, routed.shape)).argmax(axis=0)]
        return result

    def _vary(self, median: float, spread: float, count: int) -> Array:
        """Log-normal, with a tail of much slower ones."""
        tail = self.rng.random(count) < 0.02 * self.world.system.style.noise
        result: Array = median * np.exp(self.rng.normal(0, spread, count) + tail * self.rng.uniform(1, 4, count))
        return result

    def _log(self, level: str, text: str, at: Context, time: Array) -> None:
        if level != "INFO" or self.world.system.style.verbose:
            message = self.messages.setdefault((level, text), len(self.messages))
            self.lines.append((*at[:3], np.full(len(time), message), time.copy()))

    def _span(self, shape: SpanShape, at: Context, parent: Array, start: Array, end: Array, error: Array) -> None:
        number = np.full(len(start), self.shapes.setdefault(shape, len(self.shapes)))
        style = self.world.system.style
        kept = np.flatnonzero(style.traces & (at.trace < style.sampling * 2**63))
        self.spans.append(tuple(each[kept] for each in (at.trace, at.span, parent, at.pod, number, start, end, error)))

    def _confess(self, operation: Operation, at: Context, time: Array, throws: Array, returns: Array) -> None:
        complaints = np.array([pod.complaint for pod in self.world.pods], object)[at.pod]
        for text in np.unique(complaints[throws]).tolist() if operation.manners.logs_throws else ():
            says = throws & (complaints == text)
            self._log("ERROR", text, at.take(says), time[says])
        if operation.manners.logs_returns:  # The branch that it wrongly takes has a complaint of its own.
            self._log("ERROR", f"nothing found for {operation.name}", at.take(returns), time[returns])

    def _serve(self, operation: Operation, caller: Context, start: Array) -> tuple[Array, Array]:
        """Runs an operation on the pods in `caller`, and returns when each run ended, and how."""
        rng, count, pod = self.rng, len(start), caller.pod
        at, steps = caller._replace(span=self._ids(count)), operation.steps
        strain = np.maximum(self.world.traffic[self._second(start)], 1) ** 0.2
        own = (
            self._vary(operation.median, operation.spread, count)
            * np.exp(self._at(Effect.SLOWDOWN, pod, start))
            * strain
        )
        own += self._at(Effect.STALL, pod, start) * rng.gamma(2, 0.5, count)
        throws, returns = (self._happens(effect, operation, pod, start) for effect in (Effect.THROW, Effect.RETURN))
        manners, drift = operation.manners, self._drift[self._second(start)]
        # An opening line is written whatever goes wrong after it.
        stops_at = min(
            int(manners.reach * len(steps)) + bool(steps and isinstance(steps[0], Say)), max(len(steps) - 1, 0)
        )
        time, outcome = start + own * np.where(throws | returns, manners.reach, 0.5), np.zeros(count, int)
        began = time.copy()
        for place, step in enumerate([*steps, None]):
            if place == stops_at:
                outcome[returns & (outcome == FINE)], outcome[throws & (outcome == FINE)] = EMPTY, FAILED
                self._confess(operation, at, time, throws, returns)
            if not step or (step.entries and not step.entries[at.entry]):
                continue
            taken = rng.random(count) < step.chance * (1 + 0.3 * (1 - step.chance) * drift)
            if isinstance(step, Say):
                taken &= outcome == FINE
                self._log("INFO", step.text, at.take(taken), time[taken])
                continue
            for _ in range(step.repeat):
                rows = np.flatnonzero(taken & (outcome == FINE))
                end, result = self._call(step, at.take(rows), (began if operation.parallel else time)[rows])
                time[rows] = np.maximum(time[rows], end)
                if manners.complains_at:
                    bad = rows[result >= (EMPTY if manners.complains_of_empty and step.needed else FAILED)]
                    self._log(manners.complains_at, manners.complaint, at.take(bad), time[bad])
                if step.needed:
                    outcome[rows] = np.minimum(result, EMPTY if manners.hides_failures else FAILED)
        routine = rng.random(count) < operation.routine_errors * np.exp(0.3 * drift)
        self._log("ERROR", "rejected a malformed request from client", at.take(routine), time[routine])
        time += np.where(outcome == FINE, own / 2, own / 20)
        route = f"/{operation.service}" if self.world.system.style.one_route else operation.name
        failed, cell = routine | (outcome == FAILED), pod * self.world.seconds + self._second(time)
        self._span(SpanShape(f"POST {route}", SERVER, route), at, caller.span, start, time, failed)
        for total, each in zip(self.served, (np.ones(count), time - start, failed), strict=True):
            np.add.at(total.reshape(-1), cell, each.astype(np.float32))
        return time, outcome

    def _call(self, call: Call, caller: Context, start: Array) -> tuple[Array, Array]:
        rng, count, target = self.rng, len(start), call.target
        at, outcome = caller._replace(span=self._ids(count)), np.zeros(count, int)
        transit = self._at(Effect.DELAY_OUT, at.pod, start) * rng.uniform(0.6, 1.4, count)
        loss = self._at(Effect.LOSS, at.pod, start)
        if isinstance(target, str):
            transit += self.world.databases[target][self._second(start)] * rng.gamma(4, 0.25, count)
            shape = SpanShape(f"SELECT {target}", CLIENT, target, database=True)
        else:
            pod = self._route(target.service, start)
            transit += self._at(Effect.DELAY_IN, pod, start) * rng.uniform(0.6, 1.4, count)
            loss = np.maximum(loss, self._at(Effect.LOSS, pod, start))
            outcome[self._at(Effect.DOWN, pod, start) > 0] = FAILED
            shape = SpanShape(f"call {target.name}" if len(self.world.pods) % 2 else "POST", CLIENT, target.service)
        resends = rng.geometric(1 - np.minimum(loss, 0.9)) - 1
        transit += self._vary(self._usual[shape.target], 0.4, count) + np.minimum(0.2 * (2.0**resends - 1), _TIMEOUT)
        outcome[resends > 3] = FAILED
        end = start + transit
        if isinstance(target, Operation):
            rows = np.flatnonzero(outcome == FINE)
            done, outcome[rows] = self._serve(target, at._replace(pod=pod).take(rows), (start + transit / 2)[rows])
            end[rows] = done + transit[rows] / 2
            outcome[end - start > 3 * _TIMEOUT] = FAILED
            end = np.minimum(end, start + 3 * _TIMEOUT)
        self._span(shape, at, caller.span, start, end, outcome == FAILED)
        return end, outcome
