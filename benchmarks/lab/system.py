"""The running lab: the Collector, the dependencies, the services and their traffic."""

import contextlib
import socket
import tempfile
import time
from collections import Counter
from pathlib import Path

from examples.shop import database, pipeline, registry
from examples.shop.process import Process, free_port
from psycopg2.extensions import parse_dsn

from . import broker, live, scraper
from .cache import Cache
from .instance import STABLE, Instance, own_module
from .kinds import PAYMENTS, REPLICAS
from .periodic import every

DRAIN_SECONDS = 2.0
SDK_SETTINGS = {
    "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf",
    "OTEL_TRACES_EXPORTER": "otlp",
    "OTEL_METRICS_EXPORTER": "otlp",
    "OTEL_LOGS_EXPORTER": "otlp",
    # The cloud detectors would call metadata addresses. Python's and Go's are separate packages, and not installed.
    "OTEL_NODE_RESOURCE_DETECTORS": "host,os,process,env",
    "OTEL_RESOURCE_PROVIDERS_AWS_ENABLED": "false",
    "OTEL_RESOURCE_PROVIDERS_AZURE_ENABLED": "false",
    "OTEL_RESOURCE_PROVIDERS_GCP_ENABLED": "false",
}


class System:
    """Starts everything, and leaves to `stack` the stopping of it. With `sidecar`, that command serves live."""

    def __init__(
        self,
        stack: contextlib.ExitStack,
        folder: Path,
        seed: int,
        collector: Path,
        sidecar: str | None = None,
        metric_interval: float | None = None,
    ) -> None:
        self._home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="lab-")))
        self._output = folder / "output"
        self._output.mkdir()
        self._registry_file = self._home / "registry.json"
        self._numbers: Counter[str] = Counter()
        self._started: list[Instance] = []
        self._serving: list[Instance] = []

        endpoint = self._start_pipeline(stack, folder, collector, sidecar)
        self._env = {**SDK_SETTINGS, "OTEL_EXPORTER_OTLP_ENDPOINT": endpoint, **self._start_dependencies(stack)}
        self._env |= {"LAB_REGISTRY": str(self._registry_file), "LAB_SHIPPED": str(folder / "shipped.csv")}
        self._env |= {"LAB_HOSTS": str(self._write_hosts()), "LAB_SPOOL": str(self._home / "spool"), "PYTHONPATH": ""}
        if metric_interval:
            self._env["OTEL_METRIC_EXPORT_INTERVAL"] = str(round(metric_interval * 1000))
        (self._home / "spool").mkdir()

        stack.callback(self._stop_instances)
        self._serving = [self.launch(service) for service, count in REPLICAS.items() for _ in range(count)]
        for instance in self._serving:
            instance.wait()
        self._publish()
        command = own_module("traffic", self._registry_file, folder / "visits.csv", seed)
        self.traffic = Process("traffic", command, self._output)
        stack.callback(self.traffic.stop)

        agent = scraper.Scraper(endpoint)
        stack.enter_context(every(scraper.QUEUE_INTERVAL, lambda: agent.queue(self.broker)))
        interval = metric_interval or scraper.DISK_INTERVAL
        stack.enter_context(every(interval, lambda: agent.disk(self.instances("fulfilment")[0], self.spool)))

    @property
    def spool(self) -> Path:
        """The consumer's own file system, as seen from outside it."""
        return Path(f"/proc/{self.instances('fulfilment')[0].process.pid}/root{self._home}/spool")

    def instances(self, service: str) -> list[Instance]:
        return [each for each in self._serving if each.service == service]

    def launch(self, service: str, version: str = STABLE) -> Instance:
        self._numbers[service] += 1
        self._started.append(Instance(service, f"{service}-{self._numbers[service]}", version, self._env, self._output))
        return self._started[-1]

    def successor(self, old: Instance, version: str = STABLE) -> Instance:
        """A new instance of the same service, which is ready and has no traffic yet."""
        new = self.launch(old.service, version)
        new.wait()
        return new

    def route(self, old: Instance, new: Instance) -> None:
        """Send the old instance's traffic to the new one."""
        self._serving[self._serving.index(old)] = new
        self._publish()

    def retire(self, old: Instance) -> None:
        time.sleep(DRAIN_SECONDS)
        old.stop()

    def _start_pipeline(self, stack: contextlib.ExitStack, folder: Path, binary: Path, sidecar: str | None) -> str:
        ports = pipeline.Ports()
        if sidecar:
            # With no endpoint for its results, all its settings are the defaults.
            server = pipeline.start_sidecar(ports, {"otlp_endpoint": None}, self._output, sidecar)
            stack.callback(server.stop)
            server.wait_for(ports.web)
            stack.enter_context(live.watch(ports.web, folder))
        (folder / "telemetry").mkdir()
        files = {name: folder / "telemetry" / f"{name}.jsonl" for name in pipeline.SIGNALS}
        collector = pipeline.start_collector(binary, ports, files, bool(sidecar), self._output)
        stack.callback(collector.stop)
        collector.wait_for(ports.collector_http)
        return f"http://127.0.0.1:{ports.collector_http}"

    def _start_dependencies(self, stack: contextlib.ExitStack) -> dict[str, str]:
        schema = (Path(__file__).parent / "schema.sql").read_text()
        self.dsn = stack.enter_context(database.serve(self._output, schema))
        self.broker = stack.enter_context(broker.serve(self._home / "rabbitmq", self._output))
        self.cache = Cache(self._home, self._output)
        self.cache.start()
        stack.callback(self.cache.kill)
        self._payments_port = free_port()
        self.payments = Process("payments", own_module("payments", self._payments_port), self._output)
        stack.callback(self.payments.stop)
        self.payments.wait_for(self._payments_port)
        jdbc = "jdbc:postgresql://postgresql:{port}/{dbname}?user={user}&password={password}"
        return {
            # The DSN's hostaddr keeps libpq from looking the host up.
            "LAB_DSN": self.dsn.replace("host=localhost", "host=postgresql"),
            "LAB_JDBC": jdbc.format_map(parse_dsn(self.dsn)),
            "LAB_BROKER": self.broker.url,
            "LAB_CACHE": self.cache.url,
        }

    def _write_hosts(self) -> Path:
        names = ["localhost", socket.gethostname(), "postgresql", "redis", "rabbitmq", PAYMENTS, *REPLICAS]
        (self._home / "hosts").write_text("".join(f"127.0.0.1 {name}\n" for name in names))
        return self._home / "hosts"

    def _publish(self) -> None:
        addresses = {service: [each.address for each in self.instances(service)] for service in REPLICAS}
        registry.write(self._registry_file, {**addresses, PAYMENTS: [f"{PAYMENTS}:{self._payments_port}"]})

    def _stop_instances(self) -> None:
        for instance in self._started:
            instance.process.ask_to_stop()
        for instance in self._started:
            instance.stop()
