"""The built Collector and the real sidecar, as processes on loopback."""

import os
import socket
import subprocess
import sysconfig
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

ROOT = Path(__file__).parents[2]
COLLECTOR = ROOT / "dist" / "otelcol-firstfault"
CONFIGS = ROOT / "collector-config"

needs_collector = pytest.mark.skipif(not COLLECTOR.exists(), reason="run collector-config/build first (it needs Go)")


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def wait_until(what: str, condition: Callable[[], object], seconds: float = 60) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"timed out waiting until {what}"
        time.sleep(0.05)


@dataclass
class Server:
    process: subprocess.Popen[bytes]
    address: str
    metrics_port: int

    def measured(self, name: str, **labels: str) -> float:
        """A metric, summed over the series that have these labels."""
        with urllib.request.urlopen(f"http://127.0.0.1:{self.metrics_port}/metrics", timeout=30) as page:
            families = text_string_to_metric_families(page.read().decode())
        return sum(
            sample.value
            for family in families
            for sample in family.samples
            if sample.name.removesuffix("_total") == name and labels.items() <= sample.labels.items()
        )


@contextmanager
def _serving(command: list[str | Path], port: int, metrics_port: int, **environment: str) -> Iterator[Server]:
    def listening() -> bool:
        assert process.poll() is None, f"{command[0]} exited with status {process.returncode}"
        with socket.socket() as first, socket.socket() as second:
            return not first.connect_ex(("127.0.0.1", port)) and not second.connect_ex(("127.0.0.1", metrics_port))

    with subprocess.Popen(command, env=os.environ | environment) as process:
        try:
            wait_until(f"{command[0]} listens", listening)
            yield Server(process, f"127.0.0.1:{port}", metrics_port)
        finally:
            process.kill()


@contextmanager
def running_sidecar(port: int, *options: str) -> Iterator[Server]:
    http, web = free_ports(2)
    listeners = [f"--{name}=127.0.0.1:{each}" for name, each in {"grpc": port, "http": http, "web": web}.items()]
    with _serving(
        [Path(sysconfig.get_path("scripts")) / "firstfault", "serve", *listeners, *options], port, web
    ) as server:
        yield server


@contextmanager
def running_collector(config: str, backend: str, sidecar_port: int, *options: str) -> Iterator[Server]:
    """One of the committed configs, given its addresses through the environment."""
    grpc, http, metrics = free_ports(3)
    with _serving(
        [COLLECTOR, "--config", CONFIGS / config, *options],
        grpc,
        metrics,
        OTLP_GRPC_LISTEN=f"127.0.0.1:{grpc}",
        OTLP_HTTP_LISTEN=f"127.0.0.1:{http}",
        COLLECTOR_METRICS_PORT=str(metrics),
        FIRSTFAULT_ENDPOINT=f"127.0.0.1:{sidecar_port}",
        BACKEND_ENDPOINT=backend,
        BACKEND_INSECURE="true",
    ) as server:
        yield server
