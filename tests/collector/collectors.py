"""The built Collector, as a process on loopback."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import pytest

from running import ROOT, free_addresses, started

COLLECTOR = ROOT / "dist" / "otelcol-firstfault"
CONFIGS = ROOT / "collector-config"

needs_collector = pytest.mark.skipif(not COLLECTOR.exists(), reason="run collector-config/build first (it needs Go)")


@dataclass
class Collector:
    process: subprocess.Popen[bytes]
    address: str
    metrics: str


@contextmanager
def running_collector(config: str, backend: str, sidecar: str, *options: str, **more: str) -> Iterator[Collector]:
    """One of the committed configs, given its addresses through the environment."""
    grpc, http, metrics = free_addresses(3)
    with started(
        [COLLECTOR, "--config", CONFIGS / config, *options],
        grpc,
        metrics,
        OTLP_GRPC_LISTEN=grpc,
        OTLP_HTTP_LISTEN=http,
        COLLECTOR_METRICS_PORT=metrics.rpartition(":")[2],
        FIRSTFAULT_ENDPOINT=sidecar,
        BACKEND_ENDPOINT=backend,
        BACKEND_INSECURE="true",
        **more,
    ) as process:
        yield Collector(process, grpc, metrics)
