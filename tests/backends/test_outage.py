"""Real services with a fault, into a real Prometheus and a real Jaeger, and afterwards one command."""

import json
import re
import subprocess
import threading
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
import requests
import yaml
from examples.shop.shop import Shop
from servers import Jaeger, Prometheus

from running import ROOT, eventually, free_addresses, get, post, program, run, started
from telemetry import from_json

EXPORTER = ROOT / "dist/otelcol-prometheus"
CULPRIT, HEALTHY_SECONDS, FAULTY_SECONDS = "payment-2", 40, 20
LEAK = 20
"""MiB a second. A leak shows in the metrics of its own instance alone, however busy the machine is."""
SETTINGS = {"tick": "2s", "lateness": "6s"}


@contextmanager
def exporter(folder):
    """A Collector with the prometheus exporter. Gives the addresses for OTLP and for scrapes."""
    intake, scraped = free_addresses(2)
    pipeline = {"receivers": ["otlp"], "exporters": ["prometheus"]}
    config = {
        "receivers": {"otlp": {"protocols": {"http": {"endpoint": intake}}}},
        "exporters": {"prometheus": {"endpoint": scraped, "send_timestamps": True}},
        "service": {"pipelines": {"metrics": pipeline}, "telemetry": {"metrics": {"level": "none"}}},
    }
    (folder / "exporter.yaml").write_text(yaml.safe_dump(config))
    with started([EXPORTER, "--config", folder / "exporter.yaml"], intake, scraped, log=subprocess.DEVNULL):
        yield intake, scraped


@contextmanager
def forwarding(path, address):
    """Passes on the metrics that the shop's Collector writes, as it writes them."""
    stop = threading.Event()

    def follow():
        with path.open("rb") as file:
            rest = b""
            while not stop.wait(0.2):
                *whole, rest = (rest + file.read()).split(b"\n")
                for line in whole:
                    assert post(address, "/v1/metrics", line, Content_Type="application/json")[0] == 200

    (thread := threading.Thread(target=follow)).start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def leaks_told_by(shop):
    incidents = json.loads(get(shop.web.removeprefix("http://"), "/api/v1/incidents"))
    return [each for each in incidents if each["kind"] == "memory"]


def test_one_command_names_the_suspect_that_the_live_sidecar_named(tmp_path):
    if not EXPORTER.exists() or not (ROOT / "dist/otelcol-firstfault").exists():
        pytest.skip("the Collectors are not built: run collector-config/build, also with tests/backends/manifest.yaml")
    program("initdb", *map(str, Path("/usr/lib/postgresql").glob("*/bin/initdb")))
    prometheus = Prometheus(tmp_path / "prometheus")
    with ExitStack() as stack:
        intake, scraped = stack.enter_context(exporter(tmp_path))
        prometheus.scrape("collector", scraped)
        stack.enter_context(prometheus)
        jaeger = stack.enter_context(Jaeger(tmp_path))
        shop = Shop(tmp_path / "shop", settings=SETTINGS, flush_interval=0.5, metric_interval=2)
        with shop, forwarding(shop.files["metrics"], intake):
            time.sleep(HEALTHY_SECONDS)
            began = shop.inject("memory", CULPRIT, LEAK).start.timestamp()
            time.sleep(FAULTY_SECONDS)
            (live,) = eventually(lambda: leaks_told_by(shop))
            ended = time.time()
        jaeger.send(b"".join(from_json("traces", line) for line in shop.files["traces"].read_text().splitlines()))

        def diagnose(*sources):
            times = ["--at", f"{began:.0f}", "--window", f"{ended - began - 2:.0f}s"]
            done = run("diagnose", *sources, *times, "--tick", SETTINGS["tick"], "--json")
            return json.loads(done.stdout), done.stderr

        both, notes = diagnose("--prometheus", prometheus.url, "--jaeger", jaeger.url)
        alone, _ = diagnose("--prometheus", prometheus.url)
        named = [(each["causes"][0]["instance"], each["kind"]) for each in (live, both, alone)]
        assert named == [(CULPRIT, "memory")] * 3, (both, alone)

        # The link opens the UI, which then asks for the trace that the link names.
        link = re.search(rf"{jaeger.url}/trace/(\w+)\?uiFind=(\w+)", notes)
        assert requests.get(link[0], timeout=30).ok
        (trace,) = json.loads(jaeger.download(link[1]))["data"]
        (found,) = [each for each in trace["spans"] if each["spanID"] == link[2]]
        tags = {tag["key"]: tag["value"] for tag in trace["processes"][found["processID"]]["tags"]}
        assert tags["service.instance.id"] == CULPRIT
