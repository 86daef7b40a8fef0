"""How long `diagnose --prometheus` takes on a cluster's metrics, and in how much memory.

    python benchmarks/from_prometheus.py [PODS]

It fills a real Prometheus with two hours of made-up samples, under the names and labels that kube-prometheus-stack
gives them. One pod leaks memory in the last three minutes. Then it diagnoses the last half hour, hour and two hours.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
sys.path.insert(0, str(Path(__file__).parent.parent / "tests/backends"))
from servers import Prometheus

from running import COMMAND
from telemetry import T0

INTERVAL, SECONDS, LEAK_FOR, LOADED_AT_ONCE = 15, 7200, 180, 300
PODS_PER_NODE, REPLICAS = 20, 5
CONTAINER = {
    **dict.fromkeys((f"container_cpu_{part}_seconds_total" for part in ("usage", "user", "system")), 0.2),
    **dict.fromkeys(("container_memory_working_set_bytes", "container_memory_rss"), 3e8),
    **dict.fromkeys(("container_fs_reads_bytes_total", "container_fs_writes_bytes_total"), 1e5),
    **{
        f"container_network_{way}_{what}_total": level
        for way in ("receive", "transmit")
        for what, level in (("bytes", 1e5), ("errors", 0), ("packets_dropped", 0))
    },
    **{f"container_{what}": 20 for what in ("processes", "threads", "sockets", "file_descriptors")},
}
"""The level of each metric or, for a counter, its rate."""
PROCESS = {"process_cpu_seconds_total": 0.2, "process_resident_memory_bytes": 3e8, "process_open_fds": 20}
PROCESS |= {"go_goroutines": 50, "up": 1}
STATE = {"job": "kube-state-metrics", "instance": "10.2.0.1:8080", "namespace": "monitoring", "pod": "state-0"}


def _series(pods):
    yield "up", STATE, 1
    for number in range(pods):
        node, service = number // PODS_PER_NODE, f"service{number // REPLICAS}"
        pod = {"namespace": "shop", "pod": f"{service}-7d9f8c6b5-x2k4{number % REPLICAS}", "container": "app"}
        kubelet = {"job": "kubelet", "instance": f"10.0.0.{node}:10250", "node": f"node-{node}"}
        kubelet |= {"endpoint": "https-metrics", "metrics_path": "/metrics/cadvisor", "service": "kubelet"}
        cgroup = {"name": f"{number:064x}", "image": f"example.org/shop/{service}:1.4.0"}
        cgroup["id"] = f"/kubepods.slice/kubepods-burstable-pod{number:032x}.slice/cri-containerd-{number:064x}.scope"
        if not number % PODS_PER_NODE:
            yield "up", kubelet | {"namespace": "kube-system"}, 1
        yield from ((name, kubelet | pod | cgroup, level) for name, level in CONTAINER.items())
        own = {"job": service, "instance": f"10.1.{node}.{number % PODS_PER_NODE}:8080"} | pod
        yield from ((name, own, level) for name, level in PROCESS.items())
        yield "kube_pod_container_status_restarts_total", STATE | pod | {"uid": f"{number:032x}"}, 0


def fill(prometheus, pods):
    """Gives the pod that leaks, and the number of series that are evidence."""
    series, rng = list(_series(pods)), np.random.default_rng(0)
    culprit = series[len(series) // 2][1]["pod"]
    times = np.arange(INTERVAL, SECONDS + 1, INTERVAL)
    values = np.array([level for *_, level in series])[:, None] * rng.lognormal(0, 0.03, (len(series), len(times)))
    for row, (name, labels, _) in zip(values, series, strict=True):
        if name.endswith("_total"):
            row[:] = row.cumsum() * INTERVAL
        else:
            row[:] = row.round()
        if "memory" in name and labels["pod"] == culprit:
            row += 5e6 * np.maximum(times - (SECONDS - LEAK_FOR), 0)
    for start in range(0, SECONDS, LOADED_AT_ONCE):
        due = (times > start) & (times <= start + LOADED_AT_ONCE)
        stamps, rows = (T0 + times[due]).tolist(), values[:, due].tolist()
        prometheus.write((*each[:2], zip(stamps, row, strict=True)) for each, row in zip(series, rows, strict=True))
    return culprit, sum(name != "up" for name, *_ in series)


def diagnose(prometheus, seconds):
    """The first suspect, the wall time, the CPU seconds of the command and of Prometheus, and the peak memory."""
    end, server = T0 + SECONDS, psutil.Process(prometheus.process.pid)
    flags = ["--prometheus", prometheus.url, "--from", str(end - seconds), "--at", str(end - LEAK_FOR), "--json"]
    began, served, used, peak = time.perf_counter(), sum(server.cpu_times()[:2]), sum(os.times()[2:4]), 0
    with subprocess.Popen([COMMAND, "diagnose", *flags], stdout=subprocess.PIPE) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, psutil.Process(process.pid).memory_info().rss)
            time.sleep(0.05)
        suspect = json.load(process.stdout)["causes"][0]["instance"]
    wall = time.perf_counter() - began
    return suspect, wall, sum(os.times()[2:4]) - used, sum(server.cpu_times()[:2]) - served, peak


def main(pods=1000):
    with tempfile.TemporaryDirectory() as folder, Prometheus(Path(folder)) as prometheus:
        culprit, series = fill(prometheus, int(pods))
        print(f"{pods} pods, {series:,} series, {os.cpu_count()} cores")
        print("| Fetched | Samples | Wall time | CPU time | Prometheus's CPU time | Peak memory | Right | Load |")
        print("|---" * 8 + "|")
        for seconds in (SECONDS // 4, SECONDS // 2, SECONDS):
            suspect, wall, cpu, served, peak = diagnose(prometheus, seconds)
            cells = [f"{seconds // 60} minutes", f"{series * seconds // INTERVAL:,}"]
            cells += [*(f"{each:.0f} s" for each in (wall, cpu, served)), f"{peak >> 20} MiB"]
            cells += ["yes" if suspect == culprit else "no", f"{os.getloadavg()[0]:.1f}"]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
