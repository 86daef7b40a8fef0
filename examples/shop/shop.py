"""The running shop, as a context manager."""

import contextlib
import tempfile
import time
from collections import Counter
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

from . import database, pipeline, registry
from .faults import Fault, add_label, checked_size, start_labels
from .instance import Instance
from .process import Process, ShopError, module

REPLICAS = {"frontend": 1, "checkout": 1, "cart": 1, "catalog": 3, "payment": 2, "shipping": 1}
DRAIN_SECONDS = 2.0
LARGEST_LOAD = 20


class Shop:
    """Entering starts everything and returns once visitors are arriving. Leaving stops it and flushes the files.

    `record` is a folder for the Collector's files and the labels. `settings` is the sidecar's configuration.
    `flush_interval` (spans and logs; the SDK's own by default) and `metric_interval` are in seconds.
    """

    def __init__(
        self,
        record: Path | None = None,
        *,
        sidecar: bool = True,
        settings: Mapping[str, object] | None = None,
        flush_interval: float | None = None,
        metric_interval: float = 10,
        collector: Path = pipeline.COLLECTOR,
        ports: pipeline.Ports | None = None,
    ) -> None:
        self.ports = ports or pipeline.Ports()
        self.web = f"http://127.0.0.1:{self.ports.web}" if sidecar else None
        self.files = {name: record.resolve() / f"{name}.jsonl" for name in pipeline.SIGNALS} if record else {}
        self.labels = record.resolve() / "labels.csv" if record else None
        self.faults: dict[str, Fault] = {}
        self._settings = settings or {}
        self._collector = collector.resolve()
        self._env = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{self.ports.collector_http}",
            "OTEL_METRIC_EXPORT_INTERVAL": str(round(metric_interval * 1000)),
        }
        if flush_interval is not None:
            for name in ("OTEL_BSP_SCHEDULE_DELAY", "OTEL_BLRP_SCHEDULE_DELAY"):
                self._env[name] = str(round(flush_interval * 1000))
        self._numbers: Counter[str] = Counter()
        self._started: list[Instance] = []
        self._serving: list[Instance] = []

    def __enter__(self) -> Self:
        self.ports.check()
        for path in self.files.values():
            if path.exists() and path.stat().st_size:
                raise ShopError(f"{path.parent} already holds a recording. Choose another folder.")
        with contextlib.ExitStack() as stack:
            self._start(stack)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @property
    def url(self) -> str:
        return f"http://{registry.read(self._registry_file)['frontend'][0]}"

    def instances(self, service: str | None = None) -> list[str]:
        return [each.name for each in self._serving if service in (None, each.service)]

    def inject(self, kind: str, instance: str, size: float | None = None) -> Fault:
        """Start a fault, which lasts until it is cleared. An instance has one fault at a time."""
        size = checked_size(kind, size)
        targets = [database.NAME] if kind == "dependency" else self.instances()
        if instance not in targets:
            raise ShopError(f"Cannot inject {kind} into {instance!r}. Choose from: {', '.join(targets)}.")
        if instance in self.faults:
            raise ShopError(f"{instance} already has a fault ({self.faults[instance].kind}). Clear it first.")
        start = datetime.now(UTC)
        if kind == "dependency":
            service = database.NAME
            self._locks = database.TableLocks(self._dsn, size)
        else:
            service = self._find(instance).service
            self._find(instance).set_fault(kind, size)
        self.faults[instance] = Fault(kind, service, instance, size, start)
        return self.faults[instance]

    def clear(self, instance: str | None = None) -> None:
        """End the fault on one instance, or all faults, and write their labels."""
        if instance is not None and instance not in self.faults:
            raise ShopError(f"{instance} has no fault.")
        for fault in [each for each in self.faults.values() if instance in (None, each.instance)]:
            if fault.kind != "dependency":
                self._find(fault.instance).set_fault(fault.kind, 0)
            self._close(fault)

    def set_load(self, factor: float) -> None:
        """Set the traffic to a multiple of the usual."""
        if not 0 <= factor <= LARGEST_LOAD:
            raise ShopError(f"The load must be between 0 and {LARGEST_LOAD} times the usual.")
        self._load.tell(str(factor))

    def restart(self, service: str | None = None) -> None:
        """Replace the instances of one service, or of all, one at a time and without failing a request."""
        if service is not None and service not in REPLICAS:
            raise ShopError(f"There is no service called {service!r}. Choose from: {', '.join(REPLICAS)}.")
        for old in [each for each in self._serving if service in (None, each.service)]:
            new = self._launch(old.service)
            new.wait()
            self._serving[self._serving.index(old)] = new
            self._publish()
            time.sleep(DRAIN_SECONDS)
            old.stop()
            if old.name in self.faults:
                self._close(self.faults[old.name])

    def _start(self, stack: contextlib.ExitStack) -> None:
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="shop-")))
        self._registry_file = self.folder / "registry.json"
        if self.labels:
            self.labels.parent.mkdir(parents=True, exist_ok=True)
            start_labels(self.labels)

        collector = pipeline.start_collector(self._collector, self.ports, self.files, bool(self.web), self.folder)
        stack.callback(collector.stop)
        collector.wait_for(self.ports.collector_http)
        if self.web:
            # It stops before the Collector, which can then still take its last results.
            sidecar = pipeline.start_sidecar(self.ports, self._settings, self.folder)
            stack.callback(sidecar.stop)
            sidecar.wait_for(self.ports.sidecar_grpc)
            sidecar.wait_for(self.ports.web)
        self._dsn = stack.enter_context(database.serve(self.folder))

        stack.callback(self._stop_instances)
        self._serving = [self._launch(service) for service, count in REPLICAS.items() for _ in range(count)]
        for instance in self._serving:
            instance.wait()
        self._publish()
        self._load = Process("load", module("load", self._registry_file), self.folder)
        stack.callback(self._load.stop)

    def _stop_instances(self) -> None:
        for fault in list(self.faults.values()):
            self._close(fault)
        # Callers go first, so that requests in flight can finish.
        for service in REPLICAS:
            replicas = [each for each in self._started if each.service == service]
            for instance in replicas:
                instance.ask_to_stop()
            for instance in replicas:
                instance.stop()

    def _launch(self, service: str) -> Instance:
        self._numbers[service] += 1
        instance = Instance(service, self._numbers[service], self._registry_file, self._dsn, self._env, self.folder)
        self._started.append(instance)
        return instance

    def _find(self, name: str) -> Instance:
        return next(each for each in self._serving if each.name == name)

    def _publish(self) -> None:
        addresses = {name: [each.address for each in self._serving if each.service == name] for name in REPLICAS}
        registry.write(self._registry_file, addresses)

    def _close(self, fault: Fault) -> None:
        if fault.kind == "dependency":
            self._locks.stop()
        del self.faults[fault.instance]
        if self.labels:
            add_label(self.labels, fault)
