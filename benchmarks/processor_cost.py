"""What the firstfault processor costs a Collector in CPU time, against a second stock OTLP exporter.

Five Collectors run collector-config/firstfault.yaml side by side: one with no copy, and one for each way of copying at
each compression. In every round each takes the same spans, in a shuffled order. The cost of a copy is the CPU time that
it adds to the Collector with no copy. Run collector-config/build first.
"""

import argparse
import os
import random
import socket
import statistics
import subprocess
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import grpc
import psutil
import yaml
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from firstfault.v1.incidents_pb2 import OpenIncidents

ROOT = Path(__file__).parents[1]
TRACES = "opentelemetry.proto.collector.trace.v1.TraceService"
SPANS_PER_REQUEST = 512
WINDOW = 16 * SPANS_PER_REQUEST
ONCE_PER_SPAN = "http.request.method"
COMPRESSIONS = ("none", "gzip")
TARGET = 1.2


def make_request(rng: random.Random) -> bytes:
    """Server spans with the usual HTTP attributes, from one pod."""
    request = ExportTraceServiceRequest()
    resource = request.resource_spans.add()
    for key in "service.name", "service.version", "k8s.namespace.name", "k8s.pod.name", "k8s.node.name":
        resource.resource.attributes.add(key=key).value.string_value = rng.randbytes(6).hex()
    spans = resource.scope_spans.add().spans
    for _ in range(SPANS_PER_REQUEST):
        route, start = rng.choice(["/cart", "/checkout", "/products", "/search"]), time.time_ns()
        span = spans.add(
            trace_id=rng.randbytes(16),
            span_id=rng.randbytes(8),
            parent_span_id=rng.randbytes(8),
            name=f"GET {route}",
            kind="SPAN_KIND_SERVER",
            start_time_unix_nano=start,
            end_time_unix_nano=start + rng.randrange(10**8),
        )
        for key, text in {
            ONCE_PER_SPAN: "GET",
            "http.route": route,
            "url.path": f"{route}/{rng.randrange(10**6)}",
            "url.scheme": "https",
            "server.address": "shop.example",
            "client.address": f"192.0.2.{rng.randrange(256)}",
            "user_agent.original": "Mozilla/5.0 (X11; Linux x86_64) Firefox/140.0",
        }.items():
            span.attributes.add(key=key).value.string_value = text
        span.attributes.add(key="http.response.status_code").value.int_value = 200
    return request.SerializeToString()


class Sink:
    """A backend, or a sidecar with no open incident, that only counts spans."""

    def __init__(self, stack: ExitStack) -> None:
        self._spans = 0
        self._changed = threading.Condition()
        server = grpc.server(ThreadPoolExecutor(4))
        services = {
            TRACES: {"Export": grpc.unary_unary_rpc_method_handler(self._export)},
            "firstfault.v1.Incidents": {"Watch": grpc.unary_stream_rpc_method_handler(self._watch)},
        }
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(*each) for each in services.items()])
        self.address = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
        server.start()
        stack.callback(server.stop, None)

    def _export(self, body: bytes, _: Any) -> bytes:
        with self._changed:
            self._spans += body.count(ONCE_PER_SPAN.encode())
            self._changed.notify_all()
        return b""

    def _watch(self, _: bytes, context: Any) -> Iterator[bytes]:
        ended = threading.Event()
        context.add_callback(ended.set)
        while context.is_active():
            yield OpenIncidents(ttl_seconds=30).SerializeToString()
            ended.wait(10)

    def wait_for(self, spans: int) -> None:
        with self._changed:
            if not self._changed.wait_for(lambda: self._spans >= spans, 60):
                raise SystemExit(f"only {self._spans} of {spans} spans arrived, so the costs cannot be compared")


def make_config(copier: str, compression: str, sidecar: str) -> str:
    config = yaml.safe_load((ROOT / "collector-config" / "firstfault.yaml").read_text())
    traces = config["service"]["pipelines"]["traces"]
    config["service"]["pipelines"] = {"traces": traces}
    # Compressing for the backend would add the same time to every Collector, and noise with it.
    config["exporters"]["otlp_grpc/backend"]["compression"] = "none"
    client = {"endpoint": sidecar, "compression": compression, "tls": {"insecure": True}}
    config["processors"]["firstfault"] = client
    if copier != "processor":
        traces["processors"].remove("firstfault")
    if copier == "exporter":
        config["exporters"]["otlp_grpc/second"] = client
        traces["exporters"].append("otlp_grpc/second")
    return yaml.safe_dump(config)


class Collector:
    def __init__(self, stack: ExitStack, copier: str, compression: str) -> None:
        backend, sidecar = Sink(stack), Sink(stack)
        self._sinks = [backend] if copier == "nothing" else [backend, sidecar]
        self._sent = 0
        with ExitStack() as held:
            ports = [held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(3)]
        environment = os.environ | {
            "OTLP_GRPC_LISTEN": f"127.0.0.1:{ports[0]}",
            "OTLP_HTTP_LISTEN": f"127.0.0.1:{ports[1]}",
            "COLLECTOR_METRICS_PORT": str(ports[2]),
            "BACKEND_ENDPOINT": backend.address,
            "BACKEND_INSECURE": "true",
        }
        command = [
            ROOT / "dist" / "otelcol-firstfault",
            f"--config=yaml:{make_config(copier, compression, sidecar.address)}",
            "--set=service.telemetry.logs.level=error",
        ]
        process = stack.enter_context(subprocess.Popen(command, env=environment))
        stack.callback(process.terminate)
        self._process = psutil.Process(process.pid)
        channel = stack.enter_context(grpc.insecure_channel(environment["OTLP_GRPC_LISTEN"]))
        self._export = channel.unary_unary(f"/{TRACES}/Export")

    def cost(self, requests: list[bytes]) -> float:
        """Microseconds of CPU time per span, user and system, until every sink has every span."""
        before = sum(self._process.cpu_times()[:2])
        for request in requests:
            for sink in self._sinks:
                sink.wait_for(self._sent - WINDOW)
            self._export(request, timeout=60, wait_for_ready=True)
            self._sent += SPANS_PER_REQUEST
        for sink in self._sinks:
            sink.wait_for(self._sent)
        return (sum(self._process.cpu_times()[:2]) - before) * 1e6 / (len(requests) * SPANS_PER_REQUEST)


def measure(rounds: int, requests_per_round: int) -> dict[tuple[str, str], list[float]]:
    rng = random.Random(0)
    requests = rng.choices([make_request(rng) for _ in range(32)], k=requests_per_round)
    setups = [("nothing", "none"), *((copier, each) for each in COMPRESSIONS for copier in ("exporter", "processor"))]
    costs: dict[tuple[str, str], list[float]] = {setup: [] for setup in setups}
    with ExitStack() as stack:
        collectors = {setup: Collector(stack, *setup) for setup in setups}
        for collector in collectors.values():
            collector.cost(requests[:100])
        for _ in range(rounds):
            for setup in rng.sample(setups, len(setups)):
                costs[setup].append(collectors[setup].cost(requests))
    return costs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--requests", type=int, default=600, help=f"per round, of {SPANS_PER_REQUEST} spans each")
    arguments = parser.parse_args()
    costs = measure(arguments.rounds, arguments.requests)

    alone = costs["nothing", "none"]
    print(f"CPU time per span, the mean of {arguments.rounds} rounds. With no copy: {statistics.mean(alone):.2f} µs")
    for compression in COMPRESSIONS:
        added = {
            copier: [cost - base for cost, base in zip(costs[copier, compression], alone, strict=True)]
            for copier in ("exporter", "processor")
        }
        exporter, processor = statistics.mean(added["exporter"]), statistics.mean(added["processor"])
        error = {copier: statistics.stdev(each) / len(each) ** 0.5 for copier, each in added.items()}
        print(
            f"compression {compression}: a second exporter adds {exporter:.2f} ± {error['exporter']:.2f} µs, "
            f"the processor {processor:.2f} ± {error['processor']:.2f} µs (standard errors); "
            f"ratio {processor / exporter:.2f}, target {TARGET} or less"
        )


if __name__ == "__main__":
    main()
