"""`serve` learns from the backends at its first start."""

import threading
import time
from collections import defaultdict

import pytest
from servers import Gateway, Jaeger, Prometheus

from firstfault.cli import warm_up
from firstfault.offline.playback import Playback
from firstfault.simulation.emit import emit
from running import eventually, get, serving, total
from standins import Receiver
from stories import Sidecar, broken, trio
from telemetry import MESSAGES, T0, line, logs, metrics, point, span, traces, write

START, FAULT = 1020, 1100
"""Seconds. Sixteen minutes come before the start, less those that the backends are still receiving."""


def stored(exports):
    """The simulated metrics, as a Collector's remote write leaves them."""
    series = defaultdict(list)
    for export in exports:
        for group in MESSAGES["metrics"].FromString(export.data).resource_metrics:
            labels = {pair.key.replace(".", "_"): pair.value.string_value for pair in group.resource.attributes}
            for metric in group.scope_metrics[0].metrics:
                name = metric.name.replace(".", "_") + {"s": "_seconds", "By": "_bytes"}.get(metric.unit, "")
                for each in [*metric.gauge.data_points, *metric.sum.data_points]:
                    key = name + "_total" * metric.HasField("sum"), frozenset(labels.items())
                    series[key].append((each.time_unix_nano / 1e9, each.as_double))
    return [(name, dict(labels), samples) for (name, labels), samples in series.items()]


def test_after_a_warm_up_a_fault_is_caught_with_no_learning_period(tmp_path):
    world = trio(seconds=FAULT + 100)
    world.system.entries = [(entry, 2) for entry, _ in world.system.entries]
    culprit, exports = broken(world, during=slice(FAULT, None))
    past = [each for each in exports if each.second <= START]
    elsewhere = [
        ("go_goroutines", {"job": f"other-{n}"}, [(T0 + t, 5) for t in range(0, START, 15)]) for n in range(20)
    ]
    with Prometheus(tmp_path / "prometheus") as prometheus, Jaeger(tmp_path) as jaeger:
        prometheus.write([*stored(each for each in past if each.signal == "metrics"), *elsewhere])
        jaeger.send(b"".join(each.data for each in past if each.signal == "traces"))
        sidecar = Sidecar(START, prometheus_url=prometheus.url, jaeger_url=jaeger.url)
        warm_up.warm_up(sidecar.live, threading.Event())
    # The logs are new to it, and twenty services that Prometheus has are never sent to it. Neither is trouble.
    assert {sidecar.play(exports, second, second + 10).state for second in range(START, FAULT, 10)} == {"healthy"}
    (incident,) = sidecar.play(exports, FAULT).incidents
    assert incident.causes[0].instance == culprit


def test_only_a_first_start_warms_up_and_probes_are_answered_meanwhile(tmp_path):
    now, released = int(time.time()), threading.Event()

    def becomes(sidecar, state):
        sidecar.post([metrics("cart", "go_goroutines", "gauge", [point(time.time() - T0, as_int=5)])])
        return f'"{state}"' in get(sidecar.web, "/healthz")

    with Prometheus(tmp_path / "prometheus") as server, Gateway(server, lambda _: not released.wait(60)) as gateway:
        server.write([("go_goroutines", {"job": "cart"}, [(now - age, 5) for age in range(1200, 0, -10)])])
        flags = ["--prometheus", gateway.url, "--state-dir", tmp_path / "state", "--tick", "2s"]
        with serving(tmp_path, *flags, FIRSTFAULT_LATENESS="1s") as sidecar:
            assert becomes(sidecar, "blind")
            released.set()
            eventually(lambda: becomes(sidecar, "healthy"))
            eventually(lambda: total(sidecar.web, "firstfault_tick_duration_seconds"))
        gateway.taken.clear()
        with serving(tmp_path, *flags) as sidecar:
            eventually(lambda: becomes(sidecar, "healthy"))
        assert gateway.taken == []


def test_error_lines_that_a_service_always_writes_are_not_new_after_a_warm_up(tmp_path):
    def requests(second):
        return traces("cart", *(span(100 * second + n, second - 1, second - 0.99) for n in range(30)))

    sidecar = Sidecar(START)
    playback = Playback([write(tmp_path, list(map(requests, range(5, START, 10))))], sidecar.live.settings)
    sidecar.live.learn(playback, playback.summarizer)
    for second in range(START + 5, START + 200, 10):
        complaints = logs("cart", *(line("ERROR rejected a malformed request", second - 1) for _ in range(20)))
        assert sidecar.at(second, requests(second), complaints).state == "healthy"


@pytest.mark.parametrize(("trouble", "told"), [("refuses", "HTTP 401"), ("hangs", "stopped fetching after 0.2 s")])
def test_trouble_with_a_backend_leaves_the_usual_learning(trouble, told, caplog, monkeypatch):
    monkeypatch.setattr(warm_up, "LONGEST_FETCH", 0.2 if trouble == "hangs" else 60)
    with Receiver() as server:
        server.refusals = [(401, {})] * (trouble == "refuses")
        server.answering.clear()
        sidecar = Sidecar(jaeger_url=server.url)
        warm_up.warm_up(sidecar.live, threading.Event())
    assert told in caplog.text
    assert sidecar.play(emit(trio(seconds=60))).state == "learning"
