"""Whatever happens to the sidecar, the user's own telemetry is unharmed."""

import signal
from collections import Counter
from pathlib import Path

import grpc
import pytest
from collector_traffic import Application, running_backend
from collectors import Collector, needs_collector, running_collector

from running import Sidecar, eventually, free_addresses, serving, total

pytestmark = needs_collector

# A Collector that kept the copies of one outage would pass the limit. Batches are just over 4 MiB, the size at
# which the Collector's pooled buffers waste the most.
OUTAGE_MIB = 512
GROWTH_LIMIT_MIB = 384


def memory_mib(server: Collector, field: str) -> float:
    status = dict(line.split(":", 1) for line in Path(f"/proc/{server.process.pid}/status").read_text().splitlines())
    return int(status[field].split()[0]) / 1024


def spans_received(sidecar: Sidecar) -> float:
    return total(sidecar.web, "firstfault_received_records_total", signal="traces")


@pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="reads peak memory from /proc")
@pytest.mark.parametrize(
    ("config", "sender"), [("firstfault.yaml", "firstfault"), ("stock.yaml", "otlp_grpc/firstfault")]
)
def test_a_killed_then_hung_sidecar_harms_nothing(config: str, sender: str, tmp_path) -> None:
    [address] = free_addresses(1)
    # As columns, the spans of a whole outage would fit in the default queue.
    smaller = ["--set=processors.firstfault.queue_mib=8"] * (sender == "firstfault")
    with (
        running_backend() as backend,
        running_collector(config, backend.address, address, *smaller) as collector,
        grpc.insecure_channel(collector.address) as channel,
    ):
        application = Application(channel, backend)

        def dropped() -> float:
            return total(collector.metrics, "otelcol_exporter_enqueue_failed_spans_total", exporter=sender)

        def drained() -> bool:
            return total(collector.metrics, "otelcol_exporter_queue_size", exporter=sender) == 0

        with serving(tmp_path, "--grpc", address) as sidecar:
            application.send(mib=4)
            eventually(lambda: spans_received(sidecar) == application.sent)
            healthy_mib = memory_mib(collector, "VmRSS")
            sidecar.process.kill()
            application.send(OUTAGE_MIB)
        dropped_while_dead = dropped()
        assert dropped_while_dead > 0

        with serving(tmp_path, "--grpc", address) as sidecar:
            eventually(drained)
            application.send(mib=4)
            eventually(lambda: spans_received(sidecar) > 0 and drained())

            sidecar.process.send_signal(signal.SIGSTOP)
            application.send(OUTAGE_MIB)
            assert dropped() > dropped_while_dead

            sidecar.process.send_signal(signal.SIGCONT)
            eventually(drained)
            if sender == "firstfault":
                lost = dropped() + total(collector.metrics, "otelcol_exporter_send_failed_spans_total", exporter=sender)
                eventually(
                    lambda: total(sidecar.web, "firstfault_dropped_total", reason="collector_queue") >= lost,
                )

        growth_mib = memory_mib(collector, "VmHWM") - healthy_mib
        # A clean stop flushes whatever the Collector still holds, duplicates included.
        collector.process.terminate()
        assert collector.process.wait(timeout=30) == 0

    print(f"{config}: {application.sent} spans; memory grew by {growth_mib:.0f} MiB from {healthy_mib:.0f}")
    assert application.refusals == 0
    assert backend.arrivals == Counter(range(1, application.sent + 1))
    assert growth_mib < GROWTH_LIMIT_MIB


def test_without_its_batch_processor_the_stock_recipe_would_duplicate_spans() -> None:
    [address] = free_addresses(1)
    unbatched = "--set=service.pipelines.traces/firstfault.processors=[]"
    with (
        running_backend() as backend,
        running_collector("stock.yaml", backend.address, address, unbatched) as collector,
        grpc.insecure_channel(collector.address) as channel,
    ):
        application = Application(channel, backend)
        application.send(mib=32)
    assert application.refusals > 0
    assert max(backend.arrivals.values()) > 1
