"""The Collector lines that `doctor` gives mend what it found, in the built Collector."""

import json
import time

import grpc
import yaml
from collectors import needs_collector, running_collector
from opentelemetry.proto.collector.trace.v1.trace_service_pb2_grpc import TraceServiceStub

from firstfault.conventions.instance import identify
from firstfault.doctor import remedies
from firstfault.otlp.schema import REQUESTS
from running import eventually, free_addresses, get, lines, serving
from stories import calls
from telemetry import MESSAGES, at, line, logs, span, traces, write

pytestmark = needs_collector

ODD_NAME = 'cart "" ${env:HOME} \\'


def pasted(folder, paste, pipelines):
    (file := folder / "pasted.yaml").write_text(f"{paste}\n{yaml.safe_dump({'service': {'pipelines': pipelines}})}")
    return ["--config", file]


def test_the_lines_for_clocks_and_for_ids_in_logs_mend_both(tmp_path):
    written = [
        line(f"loaded cart trace_id={trace:032x} SpanID: {3:016x}", trace / 10 + 0.02) for trace in range(1, 201)
    ]
    requests = [*calls(1, 200, ahead=3, callee=ODD_NAME), logs(ODD_NAME, *written, line("no ids here", 5))]
    (before := tmp_path / "before").mkdir()
    (report,) = lines("doctor", write(before, requests))
    assert (list(report["skews"]), report["lacking"]["traced logs"]) == ([ODD_NAME], [ODD_NAME])
    pastes = [advice["paste"] for advice in report["advice"] if "transform/" in advice["paste"]]
    after, (nowhere,) = tmp_path / "after.jsonl", free_addresses(1)
    options = [part for paste in pastes for part in ("--config", f"yaml:{paste}")]
    pipelines = {"traces": ["transform/clocks"], "logs": ["transform/ids"]}
    options += pasted(
        tmp_path,
        f"exporters: {{file: {{path: {after}}}}}",
        {signal: {"processors": processors, "exporters": ["file"]} for signal, processors in pipelines.items()},
    )
    with (
        running_collector("firstfault.yaml", nowhere, nowhere, *options) as collector,
        grpc.insecure_channel(collector.address) as channel,
    ):
        for signal, data in requests:
            (service,) = REQUESTS[signal].file.services_by_name.values()
            channel.unary_unary(f"/{service.full_name}/Export")(data, timeout=10)
        eventually(lambda: after.read_text().count("\n") == len(requests))
    (report,) = lines("doctor", after)
    assert (report["logs"], report["skews"], report["lacking"]["traced logs"]) == (201, {}, [])


def test_the_lines_for_logs_read_a_pods_file(tmp_path):
    (folder := tmp_path / "pods/shop_cart-0_0c1f2a3b-0000-4000-8000-00000000abcd/app").mkdir(parents=True)
    (file := folder / "0.log").touch()
    paste = remedies.LOGS.replace("/var/log", str(tmp_path))
    options = pasted(tmp_path, paste, {"logs": {"receivers": ["otlp", "file_log"]}})
    with serving(tmp_path) as sidecar, running_collector("firstfault.yaml", *free_addresses(1), sidecar.grpc, *options):

        def seen():
            with file.open("a") as log:
                log.write(time.strftime("%Y-%m-%dT%H:%M:%S.000000000Z stdout F loaded cart\n", time.gmtime()))
            return json.loads(get(sidecar.web, "/api/v1/doctor"))["instances"]

        assert eventually(seen) == [{"service": "cart", "instance": "cart-0", "role": "service", "signals": ["logs"]}]


def test_the_lines_for_clocks_shift_each_instance_once_and_spare_its_namesakes(tmp_path):
    wrong = [
        {"k8s.pod.name": "db-0", "k8s.namespace.name": "shop"},
        {"service.name": "cart", "host.name": "west"},
        {"service.name": "unknown_service:node", "process.executable.name": "node", "host.name": "west"},
        {"service.name": "mail", "service.instance.id": "a"},
        {"service.name": "stock"},
    ]
    right = [
        {"k8s.pod.name": "db-0", "k8s.namespace.name": "test"},
        {"service.name": "web", "service.instance.id": "a"},
        {"service.name": "stock", "host.name": "east"},
    ]
    after, (nowhere,) = tmp_path / "after.jsonl", free_addresses(1)
    paste = remedies.clocks({identify(each): 3.0 for each in wrong}) + f"\nexporters: {{file: {{path: {after}}}}}"
    options = pasted(tmp_path, paste, {"traces": {"processors": ["transform/clocks"], "exporters": ["file"]}})
    request = b"".join(traces(each, span(1, 10, 11))[1] for each in wrong + right)
    with (
        running_collector("firstfault.yaml", nowhere, nowhere, *options) as collector,
        grpc.insecure_channel(collector.address) as channel,
    ):
        TraceServiceStub(channel).Export(MESSAGES["traces"].FromString(request), timeout=10)
        eventually(lambda: after.read_text().endswith("\n"))
    spans = [each["scopeSpans"][0]["spans"][0] for each in json.loads(after.read_text())["resourceSpans"]]
    assert [int(each["endTimeUnixNano"]) for each in spans] == [at(8)] * len(wrong) + [at(11)] * len(right)
