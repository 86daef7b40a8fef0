"""The CPU that analysis adds to a Collector which already sends its spans to a backend.

Three Collectors get the same spans at the same time, at their real pace. One only passes them on, one also has both
connectors, and one has the processor, with `firstfault serve` behind it.
"""

import random
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import grpc
import psutil
import yaml

from running import ROOT, eventually, free_addresses, serving, started, total
from speed import loads
from speed.ingest import CONNECTORS, DEMO, service_of

RATE, WARM_UP, MEASURED = 20_000, 30, 40
LEAD = 45
"""Seconds that are allowed for making the requests, whose times must be real."""


def _backend(stack):
    server = grpc.server(ThreadPoolExecutor(2), options=[("grpc.max_receive_message_length", -1)])
    handlers = {"Export": grpc.unary_unary_rpc_method_handler(lambda *_: b"")}
    server.add_generic_rpc_handlers(
        [grpc.method_handlers_generic_handler(service_of(signal), handlers) for signal in ("traces", "metrics")]
    )
    address = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    stack.callback(server.stop, None)
    return address


def _collector(stack, backend, connectors=(), sidecar=None):
    (address,) = free_addresses(1)
    plain = {"compression": "none", "tls": {"insecure": True}}
    pipelines = {"traces": {"receivers": ["otlp"], "exporters": ["otlp_grpc", *connectors]}}
    config = {
        "receivers": {"otlp": {"protocols": {"grpc": {"endpoint": address}}}},
        "exporters": {"otlp_grpc": {"endpoint": backend} | plain},
        "service": {"telemetry": {"metrics": {"level": "none"}, "logs": {"level": "error"}}, "pipelines": pipelines},
    }
    if connectors:  # They flush as often as firstfault scores.
        config["connectors"] = {name: CONNECTORS[name] | {"metrics_flush_interval": "10s"} for name in connectors}
        pipelines["metrics"] = {"receivers": list(connectors), "exporters": ["otlp_grpc"]}
    if sidecar:
        config["processors"], pipelines["traces"]["processors"] = (
            {"firstfault": {"endpoint": sidecar} | plain},
            ["firstfault"],
        )
    process = stack.enter_context(
        started([ROOT / "dist/otelcol-peer", f"--config=yaml:{yaml.safe_dump(config)}"], address)
    )
    channel = stack.enter_context(grpc.insecure_channel(address))
    return process, channel.unary_unary(f"/{service_of('traces')}/Export")


def _costs(source, replicas, size):
    """Microseconds for each span: the three Collectors', and the sidecar's."""
    start, seconds = int(time.time()) + LEAD, WARM_UP + MEASURED
    load = loads.spans(source, RATE * seconds, RATE, replicas, size, start)
    with ExitStack() as stack:
        folder, backend = Path(stack.enter_context(tempfile.TemporaryDirectory())), _backend(stack)
        sidecar = stack.enter_context(serving(folder, "--state-dir", folder / "state"))
        setups = [{}, {"connectors": list(CONNECTORS)}, {"sidecar": sidecar.grpc}]
        processes, exports = zip(*(_collector(stack, backend, **each) for each in setups), strict=True)
        clocks = [psutil.Process(each.pid).cpu_times for each in (*processes, sidecar.process)]
        first, before = len(load.requests) * WARM_UP // seconds, None
        for number, request in enumerate(load.requests):
            time.sleep(max(start + 1 + seconds * number / len(load.requests) - time.time(), 0))
            before = [sum(each()[:2]) for each in clocks] if number == first else before
            for export in random.sample(exports, len(exports)):  # The first to get a request finds the caches cold.
                export(request, timeout=60)
        spans = load.records - first * size
        used = [(sum(each()[:2]) - earlier) / spans * 1e6 for each, earlier in zip(clocks, before, strict=True)]
        eventually(lambda: total(sidecar.web, "firstfault_received_records_total") == load.records)
        if dropped := total(sidecar.web, "firstfault_dropped_total"):
            raise SystemExit(f"the sidecar dropped {dropped:,.0f} spans")
    return used


def added(options):
    demo = loads.recorded("traces", options.data / DEMO)
    boutique = loads.instrumented(loads.nezha(options, "2022-08-22", "traces")[:100_000])
    for name, *case in (
        ("The Demo, 110 pods", demo, 10, 512),
        ("Online Boutique*, 100 pods", boutique, 10, 512),
        ("The same, 64 spans a request", boutique, 10, 64),
    ):
        alone, connected, tapped, sidecar = _costs(*case)
        ours, theirs = tapped - alone + sidecar, connected - alone
        yield {
            "Input": name,
            "The Collector alone": f"{alone:.2f} µs",
            "The processor adds": f"{tapped - alone:.2f} µs",
            "The sidecar adds": f"{sidecar:.2f} µs",
            "Both connectors add": f"{theirs:.2f} µs ({theirs / ours:.1f}x)",
        }
