"""One replica of a service, started under its language's OpenTelemetry instrumentation."""

import sys
from collections.abc import Mapping
from pathlib import Path

from examples.shop.process import Process, free_port, module

from .install import BUILT

STABLE = "1.4.0"
SPOOL_MEGABYTES = 32
# The gateway's callers send no telemetry and nobody calls fulfilment, so neither has a link worth delaying.
WITHOUT_PROXY = ("gateway", "fulfilment", "report")

NODE = ["node", "--require", "@opentelemetry/auto-instrumentations-node/register"]
PYTHON = [BUILT / "python/venv/bin/opentelemetry-instrument", BUILT / "python/venv/bin/python"]
JAVA = ["java", "-javaagent:agent.jar", "-Xms192m", "-Xmx192m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
# A small file system that only this process sees, and that goes away with it.
MOUNT = f'mount -t tmpfs -o size={SPOOL_MEGABYTES}m tmpfs "$LAB_SPOOL" && exec "$@"'
WITH_SPOOL = ["unshare", "--map-root-user", "--mount", "sh", "-c", MOUNT, "sh"]


def command(service: str, hosts: str) -> tuple[str, list[object]]:
    """The service's language, and what starts it."""
    match service:
        case "gateway":
            return "node", [*NODE, "gateway.js"]
        case "orders":
            return "java", [*JAVA, f"-Djdk.net.hosts.file={hosts}", "-cp", ".:target/dependency/*", "Orders"]
        case "fulfilment":
            return "python", [*WITH_SPOOL, *PYTHON, "fulfilment.py"]
        case "catalog" | "report":
            return "python", [*PYTHON, f"{service}.py"]
    return "go", [BUILT / "go/service"]


def own_module(name: str, *arguments: object) -> list[object]:
    return [sys.executable, "-m", f"{__package__}.{name}", *arguments]


class Instance:
    def __init__(self, service: str, name: str, version: str, env: Mapping[str, str], output: Path) -> None:
        self.service, self.name, self.version = service, name, version
        self._port = free_port()
        self._public_port = self._port if service in WITHOUT_PROXY else free_port()
        self.address = f"{service}:{self._public_port}"
        self._env = {
            **env,
            "LAB_PORT": str(self._port),
            "OTEL_SERVICE_NAME": service,
            "OTEL_RESOURCE_ATTRIBUTES": f"service.version={version},service.instance.id={name}",
        }
        self._output = output
        self.start()

    def start(self) -> None:
        language, words = command(self.service, self._env["LAB_HOSTS"])
        self.process = Process(self.name, words, self._output, env=self._env, cwd=BUILT / language)
        self._proxy: Process | None = None

    def wait(self) -> None:
        self.process.wait_for(self._port)
        if self._public_port != self._port:
            self._proxy = Process(f"{self.name}-proxy", module("proxy", self._public_port, self._port), self._output)
            self._proxy.wait_for(self._public_port)

    def switch(self, kind: str, size: float) -> None:
        """A size of zero ends the fault."""
        if kind == "network_delay":
            assert self._proxy
            self._proxy.tell(str(size))
        else:
            self.process.tell(f"{kind} {size}")

    def kill(self) -> None:
        # The proxy goes too, so that callers are refused as they would be by the dead process.
        if self._proxy:
            self._proxy.kill()
        self.process.kill()

    def stop(self) -> None:
        self.process.stop()
        if self._proxy:
            self._proxy.stop()
