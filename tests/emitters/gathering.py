"""Real exporters of a machine, a PostgreSQL and a Redis, and a real Collector that records them, all on loopback."""

import socket
import subprocess
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import pytest
import yaml
from examples.shop import database
from psycopg2.extensions import parse_dsn

from running import ROOT, free_addresses, program, started

COLLECTOR = ROOT / "dist/otelcol-emitters"
INTERVAL = "1s"


class Servers(NamedTuple):
    postgresql: str
    """Its connection string."""
    redis: tuple[str, int]


def _config(targets, recording):
    jobs = [
        {"job_name": job, "scrape_interval": INTERVAL, "static_configs": [{"targets": [address]}]}
        for job, address in targets.items()
    ]
    scrapers = ["cpu", "memory", "load", "disk", "filesystem", "network", "paging", "processes", "process"]
    options = {name: {"mute_process_all_errors": True} if name == "process" else {} for name in scrapers}
    receivers = {
        "prometheus": {"config": {"scrape_configs": jobs}},
        "host_metrics": {"collection_interval": INTERVAL, "initial_delay": "0s", "scrapers": options},
    }
    pipeline = {"receivers": list(receivers), "exporters": ["file"]}
    return {
        "receivers": receivers,
        "exporters": {"file": {"path": str(recording), "format": "proto", "flush_interval": "200ms"}},
        "service": {"pipelines": {"metrics": pipeline}, "telemetry": {"metrics": {"level": "none"}}},
    }


@contextmanager
def recorded(folder, recording):
    """Runs everything, and writes the metrics to the file `recording`."""
    if not COLLECTOR.exists():
        pytest.skip("build it first, as tests/emitters/manifest.yaml says")
    exporters = {job: program(f"prometheus-{job}-exporter") for job in ("node", "postgres", "redis")}
    redis, *addresses = free_addresses(4)
    targets, (host, _, port) = dict(zip(exporters, addresses, strict=True)), redis.partition(":")
    with ExitStack() as stack:

        def start(command, *addresses, **environment):
            quiet = {"log": subprocess.DEVNULL, "output": subprocess.DEVNULL}
            return stack.enter_context(started(command, *addresses, **quiet, **environment))

        start([program("redis-server"), "--bind", host, "--port", port, "--save", "", "--dir", folder], redis)
        dsn = stack.enter_context(database.serve(folder))
        url = "postgresql://{user}:{password}@{hostaddr}:{port}/{dbname}?sslmode=disable".format_map(parse_dsn(dsn))
        # Debian turns on collectors that ask the machine's own daemons.
        flags = {"node": ["--no-collector.systemd", "--no-collector.textfile"], "redis": [f"--redis.addr={redis}"]}
        for job, address in targets.items():
            start(
                [exporters[job], f"--web.listen-address={address}", *flags.get(job, [])], address, DATA_SOURCE_NAME=url
            )
        (folder / "collector.yaml").write_text(yaml.safe_dump(_config(targets, recording)))
        collector = start([COLLECTOR, "--config", folder / "collector.yaml"])
        yield Servers(dsn, (host, int(port)))
        collector.terminate()
        collector.wait()


def ask_redis(address, *words):
    with socket.create_connection(address) as connection:
        connection.sendall(" ".join(words).encode() + b"\r\n")
        return connection.recv(100)
