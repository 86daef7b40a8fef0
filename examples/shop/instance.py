"""One replica of a service: its process, and the proxy through which its callers reach it."""

from collections.abc import Mapping
from pathlib import Path

from .process import Process, free_port, module

VERSION = "1.4.0"


class Instance:
    def __init__(
        self, service: str, number: int, registry_file: Path, dsn: str, env: Mapping[str, str], folder: Path
    ) -> None:
        self.service = service
        self.name = f"{service}-{number}"
        self._port, self._proxy_port = free_port(), free_port()
        self.address = f"127.0.0.1:{self._proxy_port}"
        self._command = module("services", service, self._port, registry_file, dsn)
        self._env = {
            **env,
            "OTEL_SERVICE_NAME": service,
            "OTEL_RESOURCE_ATTRIBUTES": f"service.version={VERSION},service.instance.id={self.name}",
        }
        self._folder = folder
        self._start()

    def wait(self) -> None:
        self._server.wait_for(self._port)
        self._proxy.wait_for(self._proxy_port)

    def set_fault(self, kind: str, size: float) -> None:
        """A size of zero ends the fault. A crashed replica comes back with the same name and address."""
        if kind == "network":
            self._proxy.tell(str(size))
        elif kind != "crash":
            self._server.tell(f"{kind} {size}")
        elif size:
            # The proxy goes too, so that callers are refused as they would be by the dead process.
            self._proxy.kill()
            self._server.kill()
        else:
            self._start()
            self.wait()

    def ask_to_stop(self) -> None:
        self._server.ask_to_stop()

    def stop(self) -> None:
        self._server.stop()
        self._proxy.stop()

    def _start(self) -> None:
        self._server = Process(self.name, self._command, self._folder, env=self._env)
        self._proxy = Process(f"{self.name}-proxy", module("proxy", self._proxy_port, self._port), self._folder)
