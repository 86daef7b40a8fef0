"""Pods that send telemetry, each from a loopback address of its own."""

import json
import select
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress

from pods import PROGRAMS

import telemetry
from running import free_addresses, started

SIGNALS = ("traces", "logs", "metrics")


def schedule(cluster, where, name, address, labels=None, host_network=False):
    """Makes a pod, gives it an address as a kubelet would, and returns the attributes that name it."""
    # With only one container, a resource would gain that container's image too.
    containers = [{"name": each, "image": "none"} for each in ("first", "second")]
    spec = {"nodeName": "node-1", "hostNetwork": host_network, "serviceAccountName": "firstfault"}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "labels": labels}}
    made = json.loads(cluster.create(pod | {"spec": spec | {"containers": containers}}, "--output=json", *where))
    report(cluster, where, name, podIP=address, podIPs=[{"ip": address}])
    keys = {"pod.name": "name", "pod.uid": "uid", "pod.start_time": "creationTimestamp", "namespace.name": "namespace"}
    return {f"k8s.{key}": made["metadata"][field] for key, field in keys.items()} | {"k8s.node.name": spec["nodeName"]}


def report(cluster, where, name, **status):
    patch = json.dumps({"status": status})
    cluster.run("kubectl", "patch", "pod", name, "--subresource=status", "--type=merge", f"--patch={patch}", *where)


@contextmanager
def relayed(source, target):
    """An address whose connections go on to `target` unchanged, and arrive there from `source`."""
    host, _, port = target.rpartition(":")

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with suppress(OSError), socket.create_connection((host, int(port)), source_address=(source, 0)) as onward:
                other = {self.request: onward, onward: self.request}
                while data := (end := select.select(other, [], [])[0][0]).recv(65536):
                    other[end].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()


@contextmanager
def agent(grpc, http):
    """The address of a real Collector, which forwards all that it gets both ways."""
    (address,) = free_addresses(1)
    exporters = {
        "otlp_grpc": {"endpoint": grpc, "tls": {"insecure": True}},
        "otlp_http": {"endpoint": f"http://{http}"},
    }
    pipelines = {signal: {"receivers": ["otlp"], "exporters": list(exporters)} for signal in SIGNALS}
    config = {
        "receivers": {"otlp": {"protocols": {"http": {"endpoint": address}}}},
        "exporters": exporters,
        "service": {"pipelines": pipelines, "telemetry": {"metrics": {"level": "none"}}},
    }
    with started([PROGRAMS["otelcol-firstfault"], f"--config=yaml:{json.dumps(config)}"], address):
        yield address


def of_every_signal(resource):
    """Pairs of a signal and a request."""
    return [
        telemetry.traces(resource, telemetry.span(1, 0, 1)),
        telemetry.logs(resource, telemetry.line("hello")),
        telemetry.metrics(resource, "system.cpu.utilization", "gauge", [telemetry.point(1, as_double=0.9)]),
    ]


def resources(bodies):
    """The attributes of each resource in these requests of OTLP JSON."""
    return [
        {pair["key"]: pair["value"].get("stringValue", pair["value"]) for pair in group["resource"]["attributes"]}
        for body in list(bodies)
        for groups in body.values()
        for group in groups
    ]
