"""Span ingest through gRPC, beside a plain Python loop that reads the same attributes and does the same joins.

Each runs as a server in a process of its own, is sent the same requests, and is timed by its CPU time from the first
request to the last finished tick. Scoring is left out of both.

    python benchmarks/ingest.py [CAPTURE]

CAPTURE is a recording of real spans. Without one, spans of the simulator's shop get typical SDK attributes.
"""

import math
import multiprocessing
import statistics
import sys
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import numpy as np
import pyzstd
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from firstfault.otlp import spans as wanted
from firstfault.otlp.recording import frames
from firstfault.settings import Settings
from firstfault.simulation.emit import emit
from firstfault.simulation.system import shop
from firstfault.simulation.world import EPOCH, World
from firstfault.summary.summary import COUNT, Channel
from firstfault.web import grpc_server
from firstfault.web.live import Live

SERVICE = "opentelemetry.proto.collector.trace.v1.TraceService"
SPANS, PER_REQUEST, PER_SECOND, ROUNDS = 600_000, 512, 5000, 5
SECOND = 10**9
TICK, LATENESS = 10 * SECOND, 6 * SECOND
KEYS = {key.decode() for key in wanted.KEYS}
ROUTE, HTTP, RPC, HOST, PORT, URL, SYSTEM = (
    [key.decode() for key in keys]
    for keys in (
        wanted.ROUTE,
        wanted.HTTP_STATUS,
        wanted.RPC_STATUS,
        wanted.HOST,
        wanted.PORT,
        wanted.URL,
        wanted.SYSTEM,
    )
)


def first(found, keys):
    for key in keys:
        if key in found:
            return found[key]
    return ""


class PlainLoop:
    """The generated classes, and a dictionary for each join."""

    def __init__(self):
        self.ticks, self.orphans, self.rows, self.lock = defaultdict(dict), [], {}, threading.Lock()

    def export(self, request, _):
        with self.lock:
            for group in request.resource_spans:
                names = {pair.key: pair.value.string_value for pair in group.resource.attributes}
                instance = names.get("k8s.pod.name") or names.get("host.name") or names.get("service.name")
                for scope in group.scope_spans:
                    for span in scope.spans:
                        self.add(instance, span)
            while self.ticks and (min(self.ticks) + 1) * TICK < max(self.ticks) * TICK - LATENESS:
                self.close()
        return b""

    def add(self, instance, span):
        found = {}
        for pair in span.attributes:
            if (key := pair.key) in KEYS:
                value = pair.value
                found[key] = value.string_value or value.int_value
        kind, end, trace, peer = span.kind, span.end_time_unix_nano, span.trace_id, None
        if kind == wanted.CLIENT:
            url = first(found, URL)
            peer = (first(found, HOST) or (url and url.split("/", 3)[2]), first(found, PORT), first(found, SYSTEM))
        failed = (
            span.status.code == 2 or str(first(found, HTTP))[:1] == "5" or first(found, RPC) in (2, 4, 12, 13, 14, 15)
        )
        name = first(found, ROUTE) or span.name
        record = (instance, name, kind, span.start_time_unix_nano, end, failed, peer, trace + span.parent_span_id)
        self.ticks[end // TICK][trace + span.span_id] = record

    def count(self, key, seconds=None):
        row = self.rows.get(key)
        if row is None:
            row = self.rows[key] = [0, 0.0, 0.0, 0.0]
        row[0] += 1
        if seconds is not None:
            log = math.log(seconds + 0.001)
            row[1] += seconds
            row[2] += log
            row[3] += log * log

    def close(self):
        tick = min(self.ticks)
        spans, children, orphans = self.ticks.pop(tick), defaultdict(list), []
        for record in (*spans.values(), *self.orphans):
            if record[7] in spans:
                children[record[7]].append(record)
            elif len(record[7]) > 16 and record[4] > (tick - 5) * TICK:
                orphans.append(record)
        self.orphans = orphans
        for key, (instance, name, kind, start, end, failed, peer, parent) in spans.items():
            covered, reached, relayed, below = 0, start, False, children.get(key, ())
            for child in sorted(below, key=lambda child: child[3]) if len(below) > 1 else below:
                covered += max(child[4] - max(child[3], reached), 0)
                reached, relayed = max(reached, child[4]), relayed or child[5]
            own, seconds = max(end - start - covered, 0) / SECOND, (end - start) / SECOND
            if kind == wanted.CLIENT:
                callee = below[0][0] if below else peer
                self.count(("transit", instance, callee), own)
                if failed and not relayed:
                    self.count(("failed call", instance, callee))
                continue
            self.count(("own", instance, name), own)
            if failed and not relayed:
                self.count(("own error", instance, name))
            for called in {child[1] for child in below if child[0] == instance}:
                self.count(("called", instance, name, called))
            if kind == wanted.SERVER or len(parent) == 16:
                self.count(("request", instance, name), seconds)
                self.count(("bucket", instance, name, int(3 * math.log2(1000 * seconds + 1))))
                if failed:
                    self.count(("error", instance, name))


def plain_server(pipe):
    loop, server = PlainLoop(), grpc.server(ThreadPoolExecutor(4))
    handler = grpc.unary_unary_rpc_method_handler(loop.export, ExportTraceServiceRequest.FromString)
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(SERVICE, {"Export": handler})])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()

    def finish():
        while loop.ticks:
            loop.close()
        return sum(row[0] for key, row in loop.rows.items() if key[0] == "request")

    measure(pipe, port, finish)


class Unscored(Live):
    """The sidecar as it serves, up to the summary."""

    requests = 0

    def _score(self, summary):
        self.requests += summary.values[[key.channel == Channel.REQUESTS for key in summary.keys], COUNT].sum()


def firstfault_server(pipe):
    live, stop = Unscored(Settings()), threading.Event()
    server, port = grpc_server.start(live, "127.0.0.1:0")
    worker = threading.Thread(target=live.run, args=[stop])
    worker.start()

    def finish():
        stop.set()
        worker.join()
        server.stop(0)
        return int(live.requests)

    measure(pipe, port, finish)


def measure(pipe, port, finish):
    began = time.process_time()
    pipe.send(port)
    pipe.recv()
    requests = finish()
    pipe.send((time.process_time() - began, requests))


def with_typical_attributes():
    """The attributes that an SDK's HTTP and database instrumentation add."""
    message = ExportTraceServiceRequest.FromString(
        b"".join(each.data for each in emit(World(shop(), 600, np.random.default_rng(0))) if each.signal == "traces")
    )
    for group in message.resource_spans:
        for number, span in enumerate(group.scope_spans[0].spans):
            path = f"/items/{span.span_id.hex()}"
            more = {
                "network.protocol.version": "1.1",
                "server.port": 8080,
                "network.peer.address": f"10.0.0.{number % 50}",
            }
            if span.name.startswith("SELECT"):
                more |= {"db.namespace": "shop", "db.query.text": "SELECT id, name, price FROM items WHERE id = $1"}
            elif span.kind == wanted.CLIENT:
                more |= {"url.full": f"http://shop:8080{path}", "http.response.status_code": 200}
            else:
                more |= {"url.path": path, "url.scheme": "http", "http.response.status_code": 200}
                more |= {"client.address": "10.0.1.9", "user_agent.original": "python-requests/2.32.3"}
            for key, value in (more | {"thread.id": number % 16}).items():
                setattr(
                    span.attributes.add(key=key).value, "int_value" if isinstance(value, int) else "string_value", value
                )
    return [message]


def captured(path):
    with pyzstd.open(path) as file:
        return [ExportTraceServiceRequest.FromString(data) for _, data in frames(file)]


def requests_of(messages):
    """Copies of the source under new trace ids, overlaid to PER_SECOND spans a second, and batched."""
    source = [
        (group.resource.SerializeToString(), span)
        for message in messages
        for group in message.resource_spans
        for scope in group.scope_spans
        for span in scope.spans
    ]
    began = min(span.end_time_unix_nano for _, span in source)
    source = [each for each in source if each[1].end_time_unix_nano < began + SPANS // PER_SECOND * SECOND]
    copies = [
        (span.end_time_unix_nano // SECOND, resource, copy, span)
        for resource, span in source
        for copy in range(SPANS // len(source))
    ]
    copies.sort(key=lambda each: each[:3])
    requests = []
    for start in range(0, len(copies), PER_REQUEST):
        request, groups = ExportTraceServiceRequest(), {}
        for _, resource, copy, span in copies[start : start + PER_REQUEST]:
            if resource not in groups:
                group = request.resource_spans.add()
                group.resource.ParseFromString(resource)
                groups[resource] = group.scope_spans.add().spans
            groups[resource].append(span)
            added = groups[resource][-1]
            added.trace_id = copy.to_bytes(2) + span.trace_id[2:]
            added.start_time_unix_nano += EPOCH * SECOND - began
            added.end_time_unix_nano += EPOCH * SECOND - began
        requests.append(request.SerializeToString())
    return requests, len(copies), sum(len(span.attributes) for _, span in source) / len(source)


def run(server, requests):
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=server, args=[theirs])
    process.start()
    with grpc.insecure_channel(f"127.0.0.1:{ours.recv()}") as channel:
        export = channel.unary_unary(f"/{SERVICE}/Export")
        for request in requests:
            export(request, timeout=30)
    ours.send("done")
    result = ours.recv()
    process.join()
    return result


def main():
    requests, spans, attributes = requests_of(
        captured(Path(sys.argv[1])) if sys.argv[1:] else with_typical_attributes()
    )
    print(f"{spans:,} spans with {attributes:.1f} attributes and {sum(map(len, requests)) / spans:.0f} bytes each")
    ratios = []
    for _ in range(ROUNDS):
        (plain, expected), (ours, counted) = run(plain_server, requests), run(firstfault_server, requests)
        if counted != expected:
            raise SystemExit(f"the two disagree: {counted} requests against {expected}")
        ratios.append(plain / ours)
        print(f"plain loop {spans / plain:9,.0f}/s   firstfault {spans / ours:9,.0f}/s   {ratios[-1]:.2f}x", flush=True)
    print(f"median {statistics.median(ratios):.2f}x")


if __name__ == "__main__":
    main()
