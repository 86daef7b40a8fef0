"""The committed and the documented configs work in the built Collector."""

import os
import re
import subprocess
import time

import grpc
import pytest
import yaml
from collector_traffic import Application, running_backend
from collectors import COLLECTOR, CONFIGS, needs_collector, running_collector
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.logs.v1.logs_service_pb2_grpc import LogsServiceStub
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2_grpc import MetricsServiceStub

from running import ROOT, eventually, free_addresses, serving, total

pytestmark = needs_collector


def validate(*options: str) -> subprocess.CompletedProcess[str]:
    command = [COLLECTOR, "validate", "--config", CONFIGS / "firstfault.yaml", *options]
    environment = os.environ | {"BACKEND_ENDPOINT": "127.0.0.1:1", "FIRSTFAULT_TOKEN": "example"}
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


def test_every_documented_config_is_valid() -> None:
    examples = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs" / "collector.md").read_text(), re.DOTALL)
    assert examples
    for example in examples:
        result = validate("--config", f"yaml:{example}")
        assert result.returncode == 0, result.stderr


def test_a_compression_that_the_sidecar_cannot_read_is_refused_at_start() -> None:
    result = validate("--set=processors.firstfault.compression=zstd")
    assert result.returncode != 0
    assert "compression must be gzip or none" in result.stderr


def send_a_log_and_a_point(channel: grpc.Channel) -> None:
    logs, metrics = ExportLogsServiceRequest(), ExportMetricsServiceRequest()
    logged, measured = logs.resource_logs.add(), metrics.resource_metrics.add()
    for each in logged, measured:
        each.resource.attributes.add(key="service.name").value.string_value = "checkout"
    logged.scope_logs.add().log_records.add(time_unix_nano=time.time_ns()).body.string_value = "order placed"
    gauge = measured.scope_metrics.add().metrics.add(name="process.cpu.utilization").gauge
    gauge.data_points.add(time_unix_nano=time.time_ns(), as_double=0.25)
    LogsServiceStub(channel).Export(logs, timeout=10)
    MetricsServiceStub(channel).Export(metrics, timeout=10)


@pytest.mark.parametrize(
    ("config", "options"),
    [
        ("firstfault.yaml", []),
        ("firstfault.yaml", ["--set=processors.firstfault.compression=gzip"]),
        ("stock.yaml", []),
    ],
    ids=["processor", "processor-gzip", "stock"],
)
def test_all_three_signals_reach_the_sidecar(config: str, options: list[str], tmp_path) -> None:
    [address] = free_addresses(1)
    with (
        serving(tmp_path, "--grpc", address) as sidecar,
        running_backend() as backend,
        running_collector(config, backend.address, address, *options) as collector,
        grpc.insecure_channel(collector.address) as channel,
    ):
        application = Application(channel, backend)
        application.send(mib=1)
        send_a_log_and_a_point(channel)
        sent = {"traces": application.sent, "logs": 1, "metrics": 1}
        eventually(
            lambda: (
                {signal: total(sidecar.web, "firstfault_received_records_total", signal=signal) for signal in sent}
                == sent
            ),
        )


def test_the_compose_recipes_config_is_valid_but_for_the_receiver_that_our_collector_lacks(tmp_path):
    config = yaml.safe_load((CONFIGS.parent / "examples/compose/collector.yaml").read_text())
    del config["receivers"]["docker_stats"]
    config["service"]["pipelines"]["metrics"]["receivers"].remove("docker_stats")
    (tmp_path / "collector.yaml").write_text(yaml.safe_dump(config))
    command = [COLLECTOR, "validate", "--config", tmp_path / "collector.yaml"]
    done = subprocess.run(command, capture_output=True, text=True, env={"FIRSTFAULT_TOKEN": "token"})
    assert done.returncode == 0, done.stderr
