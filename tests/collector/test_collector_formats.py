"""What the real Collector compresses is read, or its loss is shown."""

from contextlib import contextmanager

import grpc
import pytest
import yaml
from collectors import needs_collector, running_collector

from firstfault.offline.playback import Playback
from firstfault.otlp.schema import REQUESTS
from firstfault.settings import Settings
from running import eventually, free_addresses, serving, total
from telemetry import Seen, assert_same, oddities, span, traces

pytestmark = needs_collector


@contextmanager
def exporting(exporters, requests, *options):
    """A Collector that has been sent the requests, and gives them to these exporters alone."""
    pipelines = {signal: {"processors": [], "exporters": list(exporters)} for signal in REQUESTS}
    config = yaml.safe_dump({"exporters": exporters, "service": {"pipelines": pipelines}})
    with (
        running_collector("firstfault.yaml", *free_addresses(2), "--config", f"yaml:{config}", *options) as collector,
        grpc.insecure_channel(collector.address) as channel,
    ):
        for signal, data in requests:
            (service,) = REQUESTS[signal].file.services_by_name.values()
            channel.unary_unary(f"/{service.full_name}/Export")(data, timeout=10)
        yield collector


@pytest.mark.parametrize("gate", "+-", ids=["native", "each message"])
def test_the_file_exporters_compressed_files_are_read_under_any_name(gate, tmp_path):
    files = {
        "a.jsonl": {"format": "json"},
        "b.zst": {"format": "json", "rotation": {"max_megabytes": 1}},
        "c.zst": {"format": "proto"},
        "d": {"format": "proto", "rotation": {"max_megabytes": 1}},
    }
    exporters = {
        f"file/{name}": {"path": str(tmp_path / name), "compression": "zstd"} | more for name, more in files.items()
    }
    with exporting(exporters, oddities(), f"--feature-gates={gate}exporter.file.nativeCompression") as collector:
        collector.process.terminate()
        collector.process.wait(20)
    expected = Seen(*oddities()).ticks
    assert {"KeyError: no such rank", "out of stock", "sold the last one"} <= {key.detail for key in expected[0].keys}
    for name in files:
        assert (tmp_path / name).read_bytes().startswith(b"\x28\xb5\x2f\xfd") == (gate == "+")
        assert_same(list(playing := Playback([tmp_path / name], Settings())), expected)
        assert playing.problems == []


def test_a_compression_that_cannot_be_read_is_counted_and_explained(tmp_path):
    def counted(name, **labels):
        return total(sidecar.web, f"firstfault_{name}_total", **labels)

    request = [traces("web", span(1, 1, 2))]
    with serving(tmp_path) as sidecar:
        over_grpc = {"endpoint": sidecar.grpc, "tls": {"insecure": True}}
        over_http = {"endpoint": f"http://{sidecar.http}"}
        for lost, compression in ((1, "zstd"), (3, "snappy")):
            both = {"otlp_grpc": over_grpc, "otlp_http": over_http}
            with exporting({name: each | {"compression": compression} for name, each in both.items()}, request):
                eventually(lambda lost=lost: counted("dropped", reason="unreadable") == lost, 20)
                eventually(lambda: counted("received_records", signal="traces") == 1)  # zstd, over HTTP.
        assert "set `compression: gzip`" in sidecar.log.read_text()
