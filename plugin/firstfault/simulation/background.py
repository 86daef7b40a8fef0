"""What pods do apart from users' requests: idle log lines, health probes, scanners' requests and CronJobs' runs."""

import numpy as np

from firstfault.conventions.spans import INTERNAL, SERVER
from firstfault.simulation import replies
from firstfault.simulation.conditions import Condition
from firstfault.simulation.middleware import framework_spans
from firstfault.simulation.playback import Playback
from firstfault.simulation.records import Context, SpanShape
from firstfault.simulation.world import Effect

_PROBE_PERIOD = 10
_SCANNED_PATHS = ("/.env", "/wp-login.php", "/admin", "/.git/config", "/actuator/env", "/phpinfo.php")


def chatter(play: Playback) -> None:
    """The lines that are written outside any request."""
    world, rng = play.world, play.rng
    for number, pod in enumerate(world.pods):
        serving = pod.effects[Effect.ROUTED] * (1 - pod.effects[Effect.DOWN])
        for level, text, each in (
            ("ERROR", pod.complaint, pod.effects[Effect.COMPLAINTS]),
            ("INFO", "health check passed in", 0 if pod.job else 0.05),
        ):
            time = np.repeat(np.arange(world.seconds), rng.poisson(each * serving))
            none = np.zeros(len(time), np.uint64)
            play.log(level, text, Context(none, none, np.full(len(time), number)), time + rng.random(len(time)))


def probes(play: Playback) -> None:
    world, route = play.world, play.world.system.style.probe_route
    if not route:
        return
    alive, beats = world.alive(), np.arange(0, world.seconds, _PROBE_PERIOD)
    for service in world.system.replicas:
        pods = play.pods_of(service)
        pod, start = np.repeat(pods, len(beats)), (play.rng.uniform(0, _PROBE_PERIOD, (len(pods), 1)) + beats).ravel()
        answered = alive[pod, play.second(start)]
        pod, start = pod[answered], start[answered]
        end = start + play.vary(0.0006, 0.4, len(pod)) * np.exp(play.at(Effect.SLOWDOWN, pod, start))
        end += play.level(Condition.LOOP_DELAY, None, pod, start) * play.rng.random(len(pod))
        reply = np.where(play.level(Condition.STARTING, None, pod, start), replies.UNAVAILABLE, replies.OK)
        root = play.roots(pod)
        at = play.child(root)
        play.span(SpanShape(f"GET {route}", SERVER, route), at, root.span, start, end, reply)
        if names := world.system.stack(service).middleware:
            framework_spans(play, names, route, at, play.child(at), start, end)


def scans(play: Playback) -> None:
    # A scanner comes in by the users' way, so it stops when they cannot get in.
    reachable = (play.effects[Effect.ROUTED] > play.effects[Effect.DOWN]) & play.world.mix.any(axis=0)
    for reply, rates in play.levels[Condition.SCANNED].items():
        for number in np.flatnonzero(rates.any(axis=1)):
            for path in _SCANNED_PATHS:
                start = play.arrivals(rates[number] * reachable[number] / len(_SCANNED_PATHS))
                root, end = play.roots(np.full(len(start), number)), start + play.vary(0.0008, 0.4, len(start))
                play.span(SpanShape("GET", SERVER, path, "unrouted"), play.child(root), root.span, start, end, reply)
                play.count(root, start, end, np.zeros(len(start), bool))


def job_runs(play: Playback) -> None:
    for number, pod in enumerate(play.world.pods):
        if pod.job:
            seconds = np.flatnonzero(pod.effects[Effect.ROUTED])
            root, start, end = play.roots(np.array([number])), seconds[:1] + 0.5, seconds[-1:] + 0.5
            at = play.child(root)
            play.span(SpanShape(f"run {pod.service}", INTERNAL, "", "job"), at, root.span, start, end)
            play.log("INFO", "started the scheduled run", at, start)
            play.log("INFO", "finished the scheduled run", at, end)
