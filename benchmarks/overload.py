"""Floods `serve` in real time, while one pod of a quiet service turns slow.

    python benchmarks/overload.py spans|logs RECORDS_A_SECOND [MEMORY_LIMIT] [SECONDS]

The flood is one service's spans, or log lines that are all different. The quiet services' records travel in the same
batches. They are sent as the processor sends them: four at a time from a queue of 32 MiB, with its losses reported.
"""

import queue
import re
import sys
import tempfile
import threading
import time
from collections import Counter, defaultdict
from pathlib import Path

import grpc
import numpy as np

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from bombs import peak
from firstfault.otlp.schema import REQUESTS
from firstfault.simulation.emit import emit
from firstfault.simulation.world import Effect
from firstfault.v1.incidents_pb2 import Loss
from running import get, samples, serving
from stories import trio
from telemetry import CLIENT, SERVER, at, line, logs, span, traces

BATCH = 2048
_MARK = 0x7E7D7C7B7A797877
_ATTRIBUTES = {"http.request.method": "GET", "url.scheme": "http", "http.response.status_code": 200}
_ATTRIBUTES |= {"url.path": "/items/0123456789abcdef", "user_agent.original": "python-requests/2.32.3"}
_ATTRIBUTES |= {"network.protocol.version": "1.1", "server.port": 8080, "client.address": "10.0.1.9", "thread.id": 7}


class Flood:
    """One encoded batch, whose ids, times and words are written anew for each use."""

    def __init__(self, signal):
        self._rng, self._signal = np.random.default_rng(0), signal
        if signal == "traces":
            pair = [(1, 0, "GET /items", SERVER), (2, 1, "SELECT", CLIENT)] * (BATCH // 2)
            spans = [span(n, 0, 1, *rest, attributes=_ATTRIBUTES, trace=_MARK) for n, *rest in pair]
            data = traces("noisy", *spans)[1]
        else:
            data = logs("noisy", *[line(" ".join(["~" * 8] * 10), 1)] * BATCH)[1]
        marks = {"start": at(0).to_bytes(8, "little"), "end": at(1).to_bytes(8, "little")}
        marks |= {"trace": _MARK.to_bytes(8), "word": b"~" * 8}
        self._data, self._places = np.frombuffer(data, np.uint8), {}
        for name, mark in marks.items():
            starts = np.array([found.start() for found in re.finditer(re.escape(mark), data)], int)
            self._places[name] = (starts[:, None] + np.arange(8)).ravel()

    def batch(self, now):
        data, places, rng = self._data.copy(), self._places, self._rng
        data[places["end"]] = np.full(BATCH, now).view(np.uint8)
        if self._signal == "traces":
            data[places["start"]] = (now - np.tile([9_000_000, 4_000_000], BATCH // 2)).view(np.uint8)
            data[places["trace"]] = rng.integers(1, 2**62, BATCH // 2).repeat(2).view(np.uint8)
        else:
            data[places["word"]] = rng.integers(ord("g"), ord("z"), len(places["word"]), np.uint8)
        return data.tobytes()


def _send(channel, waiting, counts, stop):
    while not stop.is_set():
        try:
            signal, data, records, deadline = waiting.get(timeout=0.1)
        except queue.Empty:
            continue
        (service,) = REQUESTS[signal].file.services_by_name.values()
        while not stop.is_set():
            try:
                channel.unary_unary(f"/{service.full_name}/Export")(data, timeout=max(deadline - time.time(), 0))
                counts["delivered"] += records
                break
            except grpc.RpcError as error:
                if error.code() != grpc.StatusCode.UNAVAILABLE:
                    counts["lost"] += records
                    break
                stop.wait(2)


def _probe(sidecar, waits, named, stop):
    while not stop.wait(0.25):
        began = time.perf_counter()
        get(sidecar.web, "/healthz")
        waits.append(time.perf_counter() - began)
        if len(waits) % 4 == 0:
            for each in sidecar.incidents():
                named.setdefault((each["id"], each["causes"][0]["instance"]), time.time())


def run(folder, signal, rate, memory_limit, seconds):
    """The flood begins after a fifth of the time, and the fault after two thirds."""
    flood, counts, waits, named, stop = Flood(signal), Counter(), [], {}, threading.Event()
    with (
        serving(folder, "--state-dir", folder, FIRSTFAULT_MEMORY_LIMIT=memory_limit) as sidecar,
        grpc.insecure_channel(sidecar.grpc) as channel,
    ):
        world, begins, fails = trio(seconds=seconds, start=int(time.time()) + 1), seconds // 5, 2 * seconds // 3
        (culprit := world.running("payment", 0)[0]).effects[Effect.STALL, fails:] += 0.3
        quiet, room = defaultdict(bytes), (32 << 20) // len(flood.batch(0))
        for each in emit(world, 1):
            quiet[each.second, each.signal] = each.data
        queues = {name: queue.Queue(room) for name in REQUESTS}
        threads = [threading.Thread(target=_probe, args=[sidecar, waits, named, stop])]
        threads += [
            threading.Thread(target=_send, args=[channel, each, counts, stop]) for each in [*queues.values()] * 4
        ]
        for thread in threads:
            thread.start()
        try:
            for second in range(1, seconds + 1):
                batches = round(rate / BATCH) if second > begins else 0
                for number in range(max(batches, 1)):
                    time.sleep(max(world.start + second + number / max(batches, 1) - time.time(), 0))
                    for name, waiting in queues.items():
                        data = quiet[second, name] if number == second * 7919 % max(batches, 1) else b""
                        records = BATCH * bool(batches and name == signal)
                        counts["offered"] += records
                        if waiting.full():
                            counts["lost"] += records
                        elif data or records:
                            data = (flood.batch(time.time_ns()) if records else b"") + data
                            waiting.put((name, data, records, time.time() + 30))
                loss = Loss(**{"spans" if signal == "traces" else "logs": counts.pop("lost", 0)})
                channel.unary_unary("/firstfault.v1.Incidents/ReportLoss")(loss.SerializeToString())
        finally:
            stop.set()
            for thread in threads:
                thread.join()
        lasted = time.time() - world.start - begins
        coverage = samples(sidecar.web, "firstfault_coverage_ratio")
        return {
            "offered a second": round(counts["offered"] / lasted),
            "delivered a second": round(counts["delivered"] / lasted),
            "dropped": {each.labels["reason"]: each.value for each in samples(sidecar.web, "firstfault_dropped_total")},
            "coverage": {e.labels["service_name"]: round(e.value, 2) for e in coverage if e.labels["signal"] == signal},
            "peak MiB": peak(sidecar.process),
            "slowest /healthz": round(max(waits), 2),
            "culprit": culprit.name,
            "named, seconds after the fault": {key: round(when - world.start - fails) for key, when in named.items()},
        }


def main(kind, rate, memory_limit="2GiB", seconds=150):
    with tempfile.TemporaryDirectory() as folder:
        signal = {"spans": "traces", "logs": "logs"}[kind]
        for name, value in run(Path(folder), signal, int(rate), memory_limit, int(seconds)).items():
            print(f"{name}: {value}")


if __name__ == "__main__":
    main(*sys.argv[1:])
