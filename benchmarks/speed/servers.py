"""The servers in Python that the ingest rows time. Each prints how many records it counted when it is told to stop.

python servers.py firstfault|drain3|loop GRPC HTTP WEB
"""

import os
import signal
import sys
import threading
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor

import grpc
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest

SECOND = 10**9
TICK = 10 * SECOND


def firstfault(grpc_address, http, web):
    """`firstfault serve`, scoring included."""
    from firstfault.cli.app import main
    from firstfault.serve.live import Live

    def close(live):
        inflow = live.feed.inflow()
        waiting = sum(len(part.time) for parts in live.feed.summarizer.buffer.parts.values() for part in parts)
        finish(sum(inflow.received.values()) - sum(inflow.dropped.values()) - waiting)

    Live.close = close
    sys.argv[1:] = ["serve", "--grpc", grpc_address, "--http", http, "--web", web]
    main()


def _names(resource):
    return {pair.key: pair.value.string_value for pair in resource.attributes}


class Drain3:
    """A stock miner for each service, with one ordinary mask for numbers. It sees as much of a line as firstfault."""

    request = ExportLogsServiceRequest

    def __init__(self):
        from drain3 import TemplateMiner
        from drain3.masking import MaskingInstruction
        from drain3.template_miner_config import TemplateMinerConfig

        config = TemplateMinerConfig()
        config.masking_instructions = [MaskingInstruction(r"\b\w*\d\w*\b", "*")]
        self.miners, self.counts = defaultdict(lambda: TemplateMiner(config=config)), Counter()

    def export(self, request):
        for group in request.resource_logs:
            names = _names(group.resource)
            miner, pod = self.miners[names.get("service.name")], names.get("k8s.pod.name")
            for scope in group.scope_logs:
                for line in scope.log_records:
                    template = miner.add_log_message(line.body.string_value[:480])["cluster_id"]
                    self.counts[line.time_unix_nano // TICK, pod, template] += 1

    def total(self):
        return self.counts.total()


class Loop:
    """Each stream's levels, rates or means, summed by tick, from the generated classes and two dictionaries."""

    request = ExportMetricsServiceRequest

    def __init__(self):
        self.last, self.ticks, self.count = {}, defaultdict(dict), 0

    def export(self, request):
        for group in request.resource_metrics:
            names = _names(group.resource)
            instance = names.get("k8s.pod.name") or names.get("host.name") or names.get("service.name")
            for scope in group.scope_metrics:
                for metric in scope.metrics:
                    data, name = getattr(metric, kind := metric.WhichOneof("data")), metric.name
                    level = kind == "gauge" or (kind == "sum" and not data.is_monotonic)
                    for point in data.data_points:
                        self.add(instance, name, kind, level, point)
        while len(self.ticks) > 3:
            del self.ticks[min(self.ticks)]

    def add(self, instance, name, kind, level, point):
        self.count += 1
        labels = sorted([(pair.key, pair.value.string_value or pair.value.int_value) for pair in point.attributes])
        key, time = (instance, name, *labels), point.time_unix_nano
        value, count = (point.sum, point.count) if kind == "histogram" else (point.as_double or point.as_int, 0)
        if not level:
            before, self.last[key] = self.last.get(key), (time, value, count)
            if not before or time <= before[0] or value < before[1]:
                return
            value = (value - before[1]) / (count - before[2] or (time - before[0]) / SECOND)
        rows = self.ticks[time // TICK]
        if row := rows.get(key):
            row[0] += 1
            row[1] += value
        else:
            rows[key] = [1, value]

    def total(self):
        return self.count


def peer(counter, address):
    def export(request, _):
        with lock:
            counter.export(request)
        return b""

    server, lock = grpc.server(ThreadPoolExecutor(4)), threading.Lock()
    (service,) = counter.request.DESCRIPTOR.file.services_by_name.values()
    handlers = {"Export": grpc.unary_unary_rpc_method_handler(export, counter.request.FromString)}
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(service.full_name, handlers)])
    server.add_insecure_port(address)
    signal.signal(signal.SIGTERM, lambda *_: finish(counter.total()))
    server.start()
    server.wait_for_termination()


def finish(records):
    print(records, flush=True)
    os._exit(0)


if __name__ == "__main__":
    name, *addresses = sys.argv[1:]
    if name == "firstfault":
        firstfault(*addresses)
    else:
        peer({"drain3": Drain3, "loop": Loop}[name](), addresses[0])
