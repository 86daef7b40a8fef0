"""Summaries to verdicts, and what the web port then serves, by the size of the system."""

import gc
import multiprocessing
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median

import psutil

from firstfault.base.packing import pack, unpack
from firstfault.base.time import SECOND
from firstfault.simulation.emit import emit
from firstfault.simulation.world import EPOCH
from firstfault.summary.summary import Summary
from running import get
from speed import loads, systems
from stories import Sidecar
from telemetry import metrics, point

PATHS = ("/", "/metrics", "/api/v1/doctor")
WINDOW = {"traces": 8265, "logs": 6012}


def spent(action, *arguments):
    began = time.process_time()
    action(*arguments)
    return time.process_time() - began


def _milliseconds(seconds):
    return f"{1000 * seconds:,.0f} ms"


def _score(pods, packed, culprit, rounds):
    """It has a process of its own, so that its memory is its own."""
    gc.set_threshold(20_000)  # As the command does.
    with tempfile.TemporaryDirectory() as folder:
        sidecar = Sidecar(systems.SECONDS, state_dir=Path(folder), memory_limit="32GiB", max_instances=2 * pods)
        live, calm, troubled = sidecar.live, [], []
        live.feed._heard["traces"] = live.clock()
        for data in packed:
            seconds = spent(live._score, summary := Summary.restore(unpack(data)))
            (troubled if live.status.open else calm).append(seconds)
        if culprit not in [each.verdict.causes[0].instance for each in live.status.open] or live.status.dropped:
            raise SystemExit(f"at {pods} pods the fault was not named, or rows were dropped")
        row = {"Pods": f"{pods:,}", "Rows a tick": f"{len(summary.keys):,}", "Calm tick": _milliseconds(median(calm))}
        row |= {"In an incident": _milliseconds(median(troubled)), "Slowest": _milliseconds(max(calm + troubled))}
        row["Memory"] = f"{psutil.Process().memory_info().rss >> 20:,} MiB"
        with sidecar.listening() as address:
            return row | {
                f"`{path}`": _milliseconds(median(spent(get, address, path) for _ in range(rounds))) for path in PATHS
            }


def scoring(options):
    for pods in (100, 1000, 5000, 10_000):
        packed = [pack(summary.state()) for summary in systems.ticks(pods)]
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            yield pool.submit(_score, pods, packed, systems.culprit(), options.rounds).result()


def _window_requests():
    """For each tick, the paper's numbers of spans, logs and points, in requests of up to 512."""
    world, ticks = systems.world(40, 1090), {}
    for export in emit(world, 10):
        if export.signal in WINDOW:
            found = loads.items(export.signal, [export.data])
            found = loads.instrumented(found) if export.signal == "traces" else found
            # Lines are cut or repeated to the paper's number. Spans only come near it, so that traces stay whole.
            rows = found if export.signal == "traces" else (found * 9)[: WINDOW["logs"]]
            load = loads.batched(export.signal, rows, 512)
            ticks.setdefault(export.second, []).extend((load.signal, data) for data in load.requests)
    names = ["k8s.pod.cpu.usage", "k8s.pod.memory.working_set", *(f"app.gauge.{n}" for n in range(23))]
    for second, requests in ticks.items():
        gauges = [
            metrics(who, name, "gauge", [point(second - 5, as_double=1 + world.rng.random() / 10)])[1]
            for who in ({"k8s.namespace.name": "shop", "k8s.pod.name": pod.name} for pod in world.pods)
            for name in names
        ]
        load = loads.batched("metrics", loads.items("metrics", gauges), 512)
        requests += [(load.signal, data) for data in load.requests]
    return ticks


def window(_):
    sidecar, times = Sidecar(), {False: [], True: []}
    live, ticks = sidecar.live, _window_requests()

    def tick(requests):
        for request in requests:
            live.feed.intake.accept(*request)
        live.work(live.feed.intake.queue.take(0))

    for sidecar.now, requests in ticks.items():
        seconds = spent(tick, requests)
        times[bool(live.status.open)].append(seconds)
    if live.status.dropped or live.status.frame.graph.end < (EPOCH + systems.SECONDS - 20) * SECOND:
        raise SystemExit("not every tick was scored whole")
    received = {signal.title(): f"{count // len(ticks):,}" for signal, count in live.status.received.items()}
    yield received | {"Calm": _milliseconds(median(times[False])), "In an incident": _milliseconds(median(times[True]))}
