"""Where the telemetry goes: the Collector, and the firstfault sidecar beside it."""

import shutil
import signal
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import yaml

from .process import ROOT, Process, ShopError, free_port, is_free

COLLECTOR = ROOT / "dist" / "otelcol-firstfault"
SIGNALS = ("traces", "logs", "metrics")


@dataclass(frozen=True)
class Ports:
    """All on 127.0.0.1. Those not given are chosen free."""

    collector_grpc: int = field(default_factory=free_port)
    collector_http: int = field(default_factory=free_port)
    sidecar_grpc: int = field(default_factory=free_port)
    sidecar_http: int = field(default_factory=free_port)
    web: int = field(default_factory=free_port)

    def check(self) -> None:
        for name in (each.name for each in fields(self)):
            port = getattr(self, name)
            if not 0 < port < 65536 or not is_free(port):
                raise ShopError(f"Cannot listen on port {port} ({name}).")


def start_collector(binary: Path, ports: Ports, files: Mapping[str, Path], sidecar: bool, folder: Path) -> Process:
    """Each signal goes to its entry in `files`; a signal without one is only counted in the Collector's output."""
    if not binary.is_file():
        raise ShopError(f"There is no Collector at {binary}. Build one with collector-config/build.")
    protocols = {
        "grpc": {"endpoint": f"127.0.0.1:{ports.collector_grpc}"},
        "http": {"endpoint": f"127.0.0.1:{ports.collector_http}"},
    }
    processors: dict[str, Any] = {"batch": {}}
    if sidecar:
        processors["firstfault"] = {"endpoint": f"127.0.0.1:{ports.sidecar_grpc}", "tls": {"insecure": True}}
    exporters: dict[str, Any] = {}
    pipelines = {}
    for name in SIGNALS:
        exporter, settings = (f"file/{name}", {"path": str(files[name])}) if name in files else ("debug", {})
        exporters[exporter] = settings
        pipelines[name] = {"receivers": ["otlp"], "processors": list(processors), "exporters": [exporter]}
    config = {
        "receivers": {"otlp": {"protocols": protocols}},
        "processors": processors,
        "exporters": exporters,
        # The Collector's own metrics would claim the fixed port 8888.
        "service": {"telemetry": {"metrics": {"level": "none"}}, "pipelines": pipelines},
    }
    path = folder / "collector.yaml"
    path.write_text(yaml.safe_dump(config, sort_keys=False))
    return Process("collector", [binary, "--config", path], folder, stop_signal=signal.SIGTERM)


def installed_command() -> str:
    program = shutil.which("firstfault", path=Path(sys.executable).parent) or shutil.which("firstfault")
    if not program:
        raise ShopError("The firstfault command is not installed. Run `pip install '.[shop]'`.")
    return program


def start_sidecar(ports: Ports, settings: Mapping[str, object], folder: Path, program: str | None = None) -> Process:
    """Its results go back to the Collector, unless `settings` names another `otlp_endpoint`."""
    path = folder / "sidecar.yaml"
    path.write_text(yaml.safe_dump({"otlp_endpoint": f"http://127.0.0.1:{ports.collector_http}", **settings}))
    command: list[object] = [program or installed_command(), "serve", "--config", path]
    for flag, port in (("--grpc", ports.sidecar_grpc), ("--http", ports.sidecar_http), ("--web", ports.web)):
        command += [flag, f"127.0.0.1:{port}"]
    return Process("sidecar", command, folder, stop_signal=signal.SIGTERM, cwd=folder)
