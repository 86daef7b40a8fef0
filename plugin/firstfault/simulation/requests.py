"""Plays every request of a world. Each step runs for all the requests that reach it at once."""

import numpy as np

from firstfault.base.columns import Array
from firstfault.conventions.spans import SERVER
from firstfault.simulation import background, clients, queues, replies
from firstfault.simulation.conditions import Condition, Refusal
from firstfault.simulation.middleware import framework_spans
from firstfault.simulation.playback import EMPTY, FAILED, FINE, Playback, Result
from firstfault.simulation.records import Context, SpanShape
from firstfault.simulation.system import Call, Operation, Publish, Say
from firstfault.simulation.world import Effect, World, wander


class Player(Playback):
    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._drift = wander(self.rng, world.seconds, 90) * world.system.style.noise

    def play(self) -> None:
        world = self.world
        for entry, (operation, rate) in enumerate(world.system.entries):
            time = self.arrivals(rate * world.traffic * world.mix[entry])
            pod = self.route(operation.service, time)
            up = self.at(Effect.DOWN, pod, time) == 0
            self.serve(operation, self.roots(pod, entry).take(up), time[up])
        for queue in world.queues:
            queues.consume(self, queue)
        for activity in (background.chatter, background.probes, background.scans, background.job_runs):
            activity(self)

    def _happens(self, effect: Effect, operation: Operation, pod: Array, time: Array) -> Array:
        applies = np.array([each.only.get(effect, operation) is operation for each in self.world.pods])
        result: Array = applies[pod] & (self.rng.random(len(pod)) < self.at(effect, pod, time))
        return result

    def _confess(self, operation: Operation, at: Context, time: Array, throws: Array, returns: Array) -> None:
        complaints = np.array([pod.complaint for pod in self.world.pods], object)[at.pod]
        for text in np.unique(complaints[throws]).tolist() if operation.manners.logs_throws else ():
            says = throws & (complaints == text)
            self.log("ERROR", text, at.take(says), time[says])
        if operation.manners.logs_returns:  # The branch that it wrongly takes has a complaint of its own.
            self.log("ERROR", f"nothing found for {operation.name}", at.take(returns), time[returns])

    def _admit(self, operation: Operation, at: Context, time: Array, refusal: Refusal | None) -> Result:
        """How runs stand before their first step: some have waited, and some are over."""
        count, reply = len(time), np.full(len(time), replies.OK)
        for wait, shares in self.levels[Condition.WAITS].items():
            rows = self.struck(shares, at.pod, time)
            done = np.minimum(time[rows] + wait.seconds * self.rng.uniform(1, 1.3, len(rows)), wait.released)
            time[rows] = np.maximum(time[rows], done)
        if operation.not_found:
            reply[self.rng.random(count) < operation.not_found] = replies.NOT_FOUND
        refused = [(each, self.struck(shares, at.pod, time)) for each, shares in self.levels[Condition.REFUSES].items()]
        for each, rows in [(refusal, np.arange(count))] if refusal else refused:
            reply[rows] = each.reply
            if each.level and len(rows):
                self.log(each.level, each.text, at.take(rows), time[rows])
        outcome = np.where(reply == replies.OK, FINE, np.where(reply == replies.NOT_FOUND, EMPTY, FAILED))
        return Result(time, outcome, reply)

    def _call(self, operation: Operation, step: Call, at: Context, taken: Array, began: Array, run: Result) -> None:
        """Makes a step's calls for the runs in `taken`, and moves `run` on."""
        manners, (time, outcome, reply) = operation.manners, run
        times = np.full(len(time), step.repeat)
        if step in self.levels[Condition.EXTRA_CALLS]:
            times += self.rng.poisson(self.level(Condition.EXTRA_CALLS, step, at.pod, time))
        for turn in range(times.max(initial=step.repeat)):
            rows = np.flatnonzero(taken & (outcome == FINE) & (turn < times))
            start = began if operation.parallel and turn < step.repeat else time
            end, result, answer = clients.call(self, step, at.take(rows), start[rows])
            time[rows] = np.maximum(time[rows], end)
            if manners.complains_at:
                bad = rows[result >= (EMPTY if manners.complains_of_empty and step.needed else FAILED)]
                self.log(manners.complains_at, manners.complaint, at.take(bad), time[bad])
            if step.needed:
                outcome[rows] = np.minimum(result, EMPTY if manners.hides_failures else FAILED)
                if manners.forwards_refusals and not manners.hides_failures:
                    reply[rows] = np.where(np.isin(answer, replies.REFUSALS), answer, replies.OK)

    def _server_shape(self, operation: Operation) -> SpanShape:
        if operation.grpc:
            return SpanShape(operation.name.lstrip("/"), SERVER, operation.name, "grpc")
        route = f"/{operation.service}" if self.world.system.style.one_route else operation.name
        return SpanShape(f"POST {route}", SERVER, route)

    def serve(
        self,
        operation: Operation,
        caller: Context,
        start: Array,
        shape: SpanShape | None = None,
        refusal: Refusal | None = None,
    ) -> tuple[Result, Context]:
        rng, count, pod, steps = self.rng, len(start), caller.pod, operation.steps
        shape, server = shape or self._server_shape(operation), self.child(caller)
        middleware = self.world.system.stack(operation.service).middleware if shape.protocol == "http" else ()
        at = self.child(server) if middleware else server
        strain = np.maximum(self.world.traffic[self.second(start)], 1) ** 0.2
        own = (
            self.vary(operation.median, operation.spread, count) * np.exp(self.at(Effect.SLOWDOWN, pod, start)) * strain
        )
        own += self.at(Effect.STALL, pod, start) * rng.gamma(2, 0.5, count)
        throws, returns = (self._happens(effect, operation, pod, start) for effect in (Effect.THROW, Effect.RETURN))
        manners, drift = operation.manners, self._drift[self.second(start)]
        # An opening line is written whatever goes wrong after it.
        stops_at = min(
            int(manners.reach * len(steps)) + bool(steps and isinstance(steps[0], Say)), max(len(steps) - 1, 0)
        )
        run = self._admit(operation, at, start + own * np.where(throws | returns, manners.reach, 0.5), refusal)
        (time, outcome, reply), began = run, run.end.copy()
        for place, step in enumerate([*steps, None]):
            if place == stops_at:
                outcome[returns & (outcome == FINE)], outcome[throws & (outcome == FINE)] = EMPTY, FAILED
                self._confess(operation, at, time, throws, returns)
            if not step or (step.entries and not step.entries[at.entry]):
                continue
            taken = (rng.random(count) < step.chance * (1 + 0.3 * (1 - step.chance) * drift)) & (outcome == FINE)
            if isinstance(step, Say):
                self.log("INFO", step.text, at.take(taken), time[taken])
            elif isinstance(step, Publish):
                time[taken] = queues.publish(self, step.queue, at.take(taken), time[taken])
            else:
                self._call(operation, step, at, taken, began, run)
        routine = rng.random(count) < operation.routine_errors * np.exp(0.3 * drift)
        self.log("ERROR", "rejected a malformed request from client", at.take(routine), time[routine])
        time += np.where(outcome == FINE, own / 2, own / 20)
        reply[(reply == replies.OK) & (routine | (outcome == FAILED))] = replies.BROKEN
        self.span(shape, server, caller.span, start, time, reply)
        if middleware:
            framework_spans(self, middleware, shape.target, server, at, start, time)
        self.count(server, start, time, reply >= replies.SERVER_FAILS_FROM)
        return run, server
