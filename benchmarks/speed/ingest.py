"""Requests to summaries. Each server is a process of its own, gets the same requests, and must count every record."""

import gzip
import http.client
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median

import grpc
import psutil
import yaml

from running import ROOT, eventually, free_addresses, started
from speed import loads
from telemetry import MESSAGES, as_json

DEMO, HOSTS = "otlp/captures/astronomy-oteltraces.pb.zst", "otlp/captures/hostandcollector-otelmetrics.pb.zst"
# With its default of 1,000 waiting spans, service_graph would drop most edges at these rates.
CONNECTORS = {"span_metrics": {}, "service_graph": {"store": {"max_items": 100_000}}}


def service_of(signal):
    return next(iter(MESSAGES[signal].DESCRIPTOR.file.services_by_name.values())).full_name


def over_grpc(addresses, load, compression=None):
    with grpc.insecure_channel(addresses[0], compression=compression) as channel:
        export = channel.unary_unary(f"/{service_of(load.signal)}/Export")
        for request in load.requests:
            export(request, timeout=60)


def over_http(addresses, load, headers=None):
    connection = http.client.HTTPConnection(addresses[1])
    for body in load.requests:
        connection.request(
            "POST", f"/v1/{load.signal}", body, {"Content-Type": "application/x-protobuf", **(headers or {})}
        )
        if (response := connection.getresponse()).read() and response.status != 200:
            raise SystemExit(f"a request was answered with {response.status}")


over_gzip = partial(over_grpc, compression=grpc.Compression.Gzip)


@contextmanager
def in_python(name, addresses):
    def counted(_):
        process.terminate()
        return int(process.stdout.readline())

    command = [sys.executable, Path(__file__).with_name("servers.py"), name, *addresses]
    listening = addresses if name == "firstfault" else addresses[:1]
    with started(command, *listening, log=subprocess.DEVNULL, output=subprocess.PIPE) as process:
        yield process, counted


@contextmanager
def collector(connectors, addresses):
    calls, lock = {}, threading.Lock()

    def export(body, _):
        with lock:
            for resource, metric in loads.items("metrics", [body]):
                if metric.name.endswith(".calls"):
                    calls[resource] = sum(point.as_int for point in metric.sum.data_points)
        return b""

    def counted(expected):
        def total():
            with lock:
                return sum(calls.values())

        eventually(lambda: total() >= expected)
        return total()

    sink = grpc.server(ThreadPoolExecutor(1), options=[("grpc.max_receive_message_length", -1)])
    handlers = {"Export": grpc.unary_unary_rpc_method_handler(export)}
    sink.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(service_of("metrics"), handlers)])
    sink.add_insecure_port(addresses[1])
    sink.start()
    config = {
        "receivers": {"otlp": {"protocols": {"grpc": {"endpoint": addresses[0]}}}},
        # Its default is a minute. These runs take less than that to send minutes of data.
        "connectors": {name: CONNECTORS[name] | {"metrics_flush_interval": "2s"} for name in connectors},
        "exporters": {"otlp_grpc": {"endpoint": addresses[1], "compression": "none", "tls": {"insecure": True}}},
        "service": {
            "telemetry": {"metrics": {"level": "none"}, "logs": {"level": "error"}},
            "pipelines": {
                "traces": {"receivers": ["otlp"], "exporters": connectors},
                "metrics": {"receivers": list(connectors), "exporters": ["otlp_grpc"]},
            },
        },
    }
    with started([ROOT / "dist/otelcol-peer", f"--config=yaml:{yaml.safe_dump(config)}"], addresses[0]) as process:
        yield process, counted
    sink.stop(None)


ours = partial(in_python, "firstfault")


def rate(server, load, send):
    """Records for each second of the server's CPU time, in all its threads."""
    with server(addresses := free_addresses(3)) as (process, counted):
        used = psutil.Process(process.pid).cpu_times
        before = sum(used()[:2])
        send(addresses, load)
        if (found := counted(load.records)) != load.records:
            raise SystemExit(f"{server} counted {found:,} of {load.records:,} records")
        return load.records / (sum(used()[:2]) - before)


def rates(options, load, send, *servers):
    """The servers take turns, so that they meet the same noise from the machine's other tenants."""
    rounds = [[rate(server, load, send) for server in servers] for _ in range(options.rounds)]
    return [median(each) for each in zip(*rounds, strict=True)]


def _row(name, load, own, peers):
    row = {"Input": name, "Bytes each": sum(map(len, load.requests)) // load.records, "firstfault": f"{own:,.0f}"}
    return row | {peer: f"{speed:,.0f} ({own / speed:.1f}x)" for peer, speed in peers.items()}


def span_loads(options):
    demo = loads.recorded("traces", options.data / DEMO)
    yield "The Demo, 11 pods, 5,000 a second", loads.spans(demo, 500_000, 5000)
    yield "The Demo, 550 pods, 25,000 a second", loads.spans(demo, 750_000, 25_000, replicas=50)
    boutique = loads.instrumented(loads.nezha(options, "2022-08-22", "traces")[:100_000])
    yield "Online Boutique*, 100 pods, 10,000 a second", loads.spans(boutique, 500_000, 10_000, replicas=10)


def spans(options):
    both, alone = partial(collector, list(CONNECTORS)), partial(collector, ["span_metrics"])
    for name, load in span_loads(options):
        for suffix, send in (("", over_grpc), (", gzip", over_gzip)):
            own, *peers = rates(options, load, send, ours, both, alone)
            yield _row(name + suffix, load, own, dict(zip(["Both connectors", "span_metrics"], peers, strict=True)))


def log_loads(options):
    yield "Train Ticket, 1,000 a second", loads.logs(loads.nezha(options, "2023-01-29", "logs"), 1000)
    yield "The same twice, 20,000 a second", loads.logs(loads.nezha(options, "2023-01-29", "logs"), 20_000, 2)
    yield "Its other day*, 1,000 a second", loads.logs(loads.nezha(options, "2023-01-30", "logs"), 1000)
    lines = loads.simulated("logs", 100, 2000, 180, logs="json")
    yield "100 simulated services' JSON*, 5,000 a second", loads.logs(lines, 5000)


def logs(options):
    for name, load in log_loads(options):
        own, peer = rates(options, load, over_grpc, ours, partial(in_python, "drain3"))
        yield _row(name, load, own, {"drain3": peer})


def point_loads(options):
    hosts = loads.with_histograms(loads.recorded("metrics", options.data / HOSTS))
    gauges = loads.nezha(options, "2023-01-30", "metrics")
    for size in (512, 8192):
        yield (
            f"Host, Collector and HTTP metrics of 10 nodes, {size:,} a request",
            loads.points(hosts, 800_000, 10, size),
        )
        yield f"The same of 100 nodes, {size:,} a request", loads.points(hosts, 1_500_000, 100, size)
        yield f"Train Ticket's gauges*, 920 pods, {size:,} a request", loads.points(gauges, 800_000, 20, size)


def points(options):
    for name, load in point_loads(options):
        own, peer = rates(options, load, over_grpc, ours, partial(in_python, "loop"))
        yield _row(name, load, own, {"Plain loop": peer})


def _cut(load, count, convert):
    """The first requests of a load, in another encoding."""
    signal, requests = load.signal, load.requests[:count]
    records = loads.count(signal, requests)
    return loads.Load(signal, list(map(convert, requests)), records)


def ways(options):
    demo, lines = loads.recorded("traces", options.data / DEMO), loads.nezha(options, "2023-01-29", "logs")
    hosts = loads.with_histograms(loads.recorded("metrics", options.data / HOSTS))
    makers = {
        "Spans": partial(loads.spans, demo, 200_000, 5000),
        "Logs": partial(loads.logs, lines, 5000, 2),
        "Points": partial(loads.points, hosts, 300_000, 10),
    }
    for name, make in makers.items():
        load, small = make(), make(size=32)
        json, zipped = (
            _cut(load, 150, partial(as_json, load.signal)),
            _cut(load, None, partial(gzip.compress, compresslevel=6)),
        )
        cases = {
            "gRPC": (load, over_grpc),
            "HTTP": (load, over_http),
            "HTTP, gzip": (zipped, partial(over_http, headers={"Content-Encoding": "gzip"})),
            "HTTP, JSON": (json, partial(over_http, headers={"Content-Type": "application/json"})),
            "gRPC, 32 a request": (small, over_grpc),
            "HTTP, 32 a request": (small, over_http),
        }
        yield {"Records": name} | {way: f"{rates(options, *case, ours)[0]:,.0f}" for way, case in cases.items()}
